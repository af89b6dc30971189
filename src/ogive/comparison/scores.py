"""Row-by-row scores of several predictions of the same rows, and their summary."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, Codes, dot, padded_sum, sum_by
from ogive.data.outcomes import by_volume
from ogive.data.rows import Rows
from ogive.diagnostics.ranking import gini_of
from ogive.distributions import Distribution
from ogive.families import Family
from ogive.scoring import crps, differ_in_atoms, log_score, pit_below, pit_range
from ogive.sources import Source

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


def tail_layer(rows: Source[Rows]) -> tuple[float, float]:
    """The attachment and limit of a layer that the top 2% of the claims reach, or in a small sample the top 10%."""
    responses = by_volume(rows, lambda own: own.y)
    low, high = responses.extent()
    claims = responses.where(lambda y: y != 0) if low == 0 < high else responses
    attachment = claims.row_quantile(1 - float(np.clip(30 / claims.count, 0.02, 0.1)))
    if attachment == high:
        attachment = max(responses.where(lambda y: y < high).extent()[1], low)
    return attachment, 4 * (attachment - min(low, 0.0)) or 1.0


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


@dataclass(frozen=True)
class Scored:
    """Held-out rows, each model's scores for them, and the cluster of each."""

    rows: Rows
    scores: Mapping[str, Mapping[str, Array]]
    clusters: Codes | None


def summarise(batches: Source[Scored], layer: tuple[float, float], is_clustered: bool) -> pd.DataFrame:
    """Means of the rows' scores. The standard error of a score is that of its difference from the best model's."""
    count, weight, claims, fractions = batches.reduce(lambda own: _totals(own.rows))
    sums = batches.reduce(lambda own: _sums(own, layer), lambda a, b: {name: a[name] + b[name] for name in a})

    def error(values: Callable[[Scored], Array]) -> float:
        with np.errstate(invalid="ignore"):
            rows = batches.map(lambda own: (values(own), own.clusters))
            mean = rows.reduce(lambda own: own[0].sum()) / count
            if is_clustered:
                totals = rows.reduce(lambda own: sum_by(cast(Codes, own[1]), own[0] - mean), padded_sum)
                squares, units = dot(totals, totals), len(totals)
            else:
                squares, units = rows.reduce(lambda own: float(np.square(own[0] - mean).sum())), count
        return float(np.sqrt(squares * units / max(units - 1, 1))) / count

    def figures(name: str) -> dict[str, float]:
        expected = sums[name]["expected"] or np.nan
        ratio, found = claims / expected, dict(sums[name].reindex(COLUMNS) / count)
        for column in [own for own in ("log_score", "crps", "deviance") if own in sums[name]]:
            best = min(
                (own for own in sums if column in sums[own]),
                key=lambda own: np.nan_to_num(sums[own][column], nan=np.inf),
            )
            found[f"{column}_se"] = error(partial(_gap, column, name, best))
        found |= {own: found[own] * count / weight for own in ("deviance", "deviance_se")}
        unexplained = error(lambda own: own.rows.weights * (own.rows.y - ratio * own.scores[name]["mean"]))
        found |= {"actual_over_expected": ratio, "actual_over_expected_se": unexplained * count / abs(expected)}
        found["gini"] = gini_of(
            batches.map(lambda own: (own.rows.rate, own.scores[name]["mean"] / own.rows.exposure, own.rows.volume))
        )
        if "exceed_99" in sums[name]:
            found["exceed_99_se"] = np.sqrt(0.0099 / count)
            found["layer_se"] = error(lambda own: _in_layer(own.rows, layer) - own.scores[name]["layer_predicted"])
        return found

    table = pd.DataFrame([figures(name) for name in sums], pd.Index(list(sums), name="model"), COLUMNS)
    table = table.assign(tail_ok=_tail_ok(table, has_tail=fractions > 0))
    table.attrs["rows"] = count
    return table


def _totals(rows: Rows) -> tuple[int, float, float, int]:
    """The rows, their weight, their claims, and how many responses are neither 0 nor 1."""
    return (
        len(rows),
        float(rows.weights.sum()),
        dot(rows.weights, rows.y),
        int(np.count_nonzero((rows.y != 0) & (rows.y != 1))),
    )


def _sums(scored: Scored, layer: tuple[float, float]) -> dict[str, "pd.Series[float]"]:
    sums = {}
    for name, own in scored.scores.items():
        totals = {column: values.sum() for column, values in own.items()} | {
            "expected": dot(scored.rows.weights, own["mean"])
        }
        sums[name] = pd.Series(
            totals | ({"layer_observed": _in_layer(scored.rows, layer).sum()} if "exceed_99" in own else {})
        )
    return sums


def _in_layer(rows: Rows, layer: tuple[float, float]) -> Array:
    return np.clip(rows.y - layer[0], 0, layer[1])


def _gap(column: str, name: str, best: str, scored: Scored) -> Array:
    return scored.scores[name][column] - scored.scores[best][column]


def far_behind(table: pd.DataFrame) -> "pd.Series[bool]":
    """The models whose log score is behind the best by far more than chance, and by enough to matter."""
    gap: "pd.Series[float]" = table["log_score"] - table["log_score"].min()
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
