"""Row-by-row scores of several predictions of the same rows, and their summary."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, Codes, dot, sum_by
from ogive.data.rows import Rows
from ogive.diagnostics.ranking import gini
from ogive.distributions import Distribution
from ogive.families import Family
from ogive.quantiles import quantile
from ogive.scoring import crps, differ_in_atoms, log_score, pit_below, pit_range

#: What `score_rows` gives for a mean alone, and for a law.
MEAN_SCORES = ("mean", "deviance")
SCORES = (*MEAN_SCORES, "log_score", "crps", "coverage_90", "exceed_99", "layer_predicted")
COLUMNS = [
    "log_score",
    "log_score_se",
    "crps",
    "crps_se",
    "deviance",
    "deviance_se",
    "actual_over_expected",
    "actual_over_expected_se",
    "coverage_90",
    "exceed_99",
    "exceed_99_se",
    "layer_observed",
    "layer_predicted",
    "layer_se",
    "tail_ok",
    "gini",
]


@dataclass(frozen=True)
class Prediction:
    """The expected response, and if there is one, the law of `outcome`, which is the response times `multiple`."""

    mean: Array
    law: Distribution | None = None
    outcome: Array | None = None
    multiple: Array | float = 1.0


def tail_layer(y: Array) -> tuple[float, float]:
    """The attachment and limit of a layer that the top 2% of the claims reach, or in a small sample the top 10%."""
    claims = y[y != 0] if y.min() == 0 and y.any() else y
    share = float(np.clip(30 / len(claims), 0.02, 0.1))
    attachment = quantile(claims, 1 - share)
    if attachment == y.max():
        attachment = float(y[y < attachment].max(initial=y.min()))
    return attachment, 4 * (attachment - min(float(y.min()), 0.0)) or 1.0


def needs_resolution(predictions: Mapping[str, Prediction]) -> bool:
    return differ_in_atoms([p.law for p in predictions.values() if p.law is not None])


def score_rows(
    prediction: Prediction, rows: Rows, family: Family, layer: tuple[float, float], resolution: Array | None
) -> dict[str, Array]:
    with np.errstate(divide="ignore", invalid="ignore"):
        deviance = rows.volume * family.unit_deviance(NUMPY, rows, prediction.mean / rows.exposure)
    scores = {"mean": prediction.mean, "deviance": deviance}
    law, outcome, multiple = prediction.law, prediction.outcome, prediction.multiple
    if law is None or outcome is None:
        return scores
    ends = pit_range(law, outcome)
    return scores | {
        "log_score": log_score(law, outcome, None if resolution is None else resolution * multiple),
        "crps": crps(law, outcome) / multiple,
        "coverage_90": pit_below(*ends, 0.95) - pit_below(*ends, 0.05),
        "exceed_99": 1 - pit_below(*ends, 0.99),
        "layer_predicted": law.layer(layer[0] * multiple, layer[1] * multiple) / multiple,
    }


def summarise(
    scores: Mapping[str, Mapping[str, Array]], rows: Rows, layer: tuple[float, float], clusters: Codes | None
) -> pd.DataFrame:
    """Means of the rows' scores. The standard error of a score is that of its difference from the best model's."""

    def error(values: Array) -> float:
        with np.errstate(invalid="ignore"):
            centred = values - values.mean()
        sums = centred if clusters is None else sum_by(clusters, centred)
        return float(np.sqrt(dot(sums, sums) * len(sums) / max(len(sums) - 1, 1))) / len(values)

    table = pd.DataFrame(np.nan, pd.Index(list(scores), name="model"), COLUMNS)
    losses = np.clip(rows.y - layer[0], 0, layer[1])
    for column in ("log_score", "crps", "deviance"):
        values = {
            name: own[column] / (rows.weights.mean() if column == "deviance" else 1)
            for name, own in scores.items()
            if column in own
        }
        best = min(values.values(), key=lambda each: np.nan_to_num(each.mean(), nan=np.inf))
        for name, each in values.items():
            with np.errstate(invalid="ignore"):
                table.loc[name, [column, f"{column}_se"]] = [each.mean(), error(each - best)]
    for name, own in scores.items():
        expected = dot(rows.weights, own["mean"]) or np.nan
        ratio = dot(rows.weights, rows.y) / expected
        spread = error(rows.weights * (rows.y - ratio * own["mean"])) * len(rows) / abs(expected)
        ranking = gini(rows.rate, own["mean"] / rows.exposure, rows.volume)
        table.loc[name, ["actual_over_expected", "actual_over_expected_se", "gini"]] = [ratio, spread, ranking]
        if "exceed_99" in own:
            figures = {column: own[column].mean() for column in ("coverage_90", "exceed_99", "layer_predicted")}
            figures |= {"exceed_99_se": np.sqrt(0.0099 / len(rows)), "layer_observed": losses.mean()}
            figures["layer_se"] = error(losses - own["layer_predicted"])
            table.loc[name, list(figures)] = list(figures.values())
    return table.assign(tail_ok=_tail_ok(table, has_tail=not ((rows.y == 0) | (rows.y == 1)).all()))


def far_behind(table: pd.DataFrame) -> "pd.Series[bool]":
    """The models whose log score is behind the best by far more than chance, and by enough to matter."""
    gap: pd.Series[float] = table["log_score"] - table["log_score"].min()
    matters = min(0.01, 0.02 * abs(float(table["log_score"].min())))
    return gap.gt(4 * table["log_score_se"]) & gap.gt(matters)


def _tail_ok(table: pd.DataFrame, has_tail: bool) -> "pd.Series[bool]":
    """A tail fails only by an error that is both beyond chance and large enough to matter. 0 or 1 has no tail."""
    exceedances = (abs(table["exceed_99"] - 0.01) <= 3 * table["exceed_99_se"]) | table["exceed_99"].between(
        0.005, 0.015
    )
    gap = abs(table["layer_predicted"] - table["layer_observed"])
    layer = (gap <= 3 * table["layer_se"]) | (gap <= 0.15 * table["layer_observed"])
    return ((exceedances & layer) | (not has_tail)).astype("boolean").mask(table["exceed_99"].isna())
