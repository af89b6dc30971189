"""Whether the predicted distributions have the right shape."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import special

from ogive.arrays import Array, floats
from ogive.distributions.base import probability
from ogive.models import Model
from ogive.predictors import Recorded
from ogive.scoring import pit, pit_below, pit_range


class Predicting(Protocol):
    """A fitted model or forecaster."""

    def recorded(self, data: Any, /) -> Recorded: ...


def quantile_residuals(recorded: Recorded, random_state: int | None) -> Array:
    return special.ndtri(np.clip(pit(recorded.law, recorded.outcome, random_state), 1e-16, 1 - 1e-16))


def _share_below(model: Predicting, data: Any, levels: Array) -> tuple[Array, int]:
    recorded = model.recorded(data)
    ends = pit_range(recorded.law, recorded.outcome)
    return floats([1.0 if p == 1 else pit_below(*ends, p).mean() if p else 0.0 for p in levels]), len(recorded.rows)


def pit_histogram(model: Predicting, data: Any, bins: int = 20) -> pd.DataFrame:
    """The density of the probability integral transform, which is 1 throughout for a calibrated model."""
    edges = np.linspace(0, 1, bins + 1)
    below, rows = _share_below(model, data, edges)
    table = {"lower": edges[:-1], "upper": edges[1:], "density": np.diff(below) * bins}
    return pd.DataFrame(table).assign(standard_error=np.sqrt((bins - 1) / rows))


def pp(model: Predicting, data: Any, points: int = 101) -> pd.DataFrame:
    """The share of the responses below each predicted quantile."""
    levels = np.linspace(0, 1, points)
    return pd.DataFrame({"predicted": levels, "observed": _share_below(model, data, levels)[0]})


def qq(model: Predicting, data: Any, points: int = 300, random_state: int | None = 0) -> pd.DataFrame:
    """Quantile residuals, which are standard normal for a calibrated model, against the normal's quantiles."""
    residuals = np.sort(quantile_residuals(model.recorded(data), random_state))
    normal = special.ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    # Evenly along the axis, so that the tails keep all their points.
    shown = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], points)))
    return pd.DataFrame({"normal": normal[shown], "residual": residuals[shown]})


def coverage(model: Predicting, data: Any, levels: Sequence[float] = (0.5, 0.8, 0.9, 0.95, 0.99)) -> pd.DataFrame:
    """The share of the responses inside each central interval. An atom on an interval's end counts in proportion."""
    nominal = probability("levels", levels)
    below, rows = _share_below(model, data, np.concatenate([(1 + nominal) / 2, (1 - nominal) / 2]))
    table = {
        "observed": below[: len(nominal)] - below[len(nominal) :],
        "standard_error": np.sqrt(nominal * (1 - nominal) / rows),
    }
    return pd.DataFrame(table, pd.Index(nominal, name="nominal"))


def layer_costs(model: Predicting, data: Any, edges: Sequence[float] | None = None) -> pd.DataFrame:
    """The observed and the predicted cost per row of layers between `edges`, by default the claims' quantiles."""
    recorded = model.recorded(data)
    y, multiple = recorded.rows.y, recorded.multiple
    if edges is None:
        edges = [
            *np.unique([min(y.min(), 0), *np.quantile(y[y != 0], [0.5, 0.9, 0.97, 0.99, 0.997], method="lower")]),
            np.inf,
        ]
    results = []
    for attachment, limit in zip(edges, np.diff(edges), strict=False):
        observed = np.clip(y - attachment, 0, limit)
        predicted = recorded.law.layer(attachment * multiple, limit * multiple) / multiple
        error = (observed - predicted).std() / np.sqrt(len(y))
        results.append((attachment, limit, np.count_nonzero(observed), observed.mean(), predicted.mean(), error))
    return pd.DataFrame(results, columns=["attachment", "limit", "claims", "observed", "predicted", "standard_error"])


def densities(model: Model, data: Any, points: int = 400) -> pd.DataFrame:
    """The predicted density of each row of `data`, in long form. Where `atom` is true, `density` is a mass."""
    table = model.fitted_.read(data)
    if len(table) > 50:
        raise ValueError(f"Choose up to 50 rows to show, not {len(table):,}.")
    parts = []
    for name, law in zip(table.in_memory().index, model.predict_distribution(data), strict=True):
        # Quantiles put points where the law is peaked, and an even grid covers its tail.
        inner = law.ppf(np.linspace(0.005, 0.98 if law.atoms() is not None else 0.9995, points // 2))
        grid = np.linspace(inner[0], inner[-1], points // 2)
        y = np.unique(np.concatenate([inner, grid if law.atoms() is not None else np.round(grid)]))
        low, high = pit_range(law, y)
        parts.append(pd.DataFrame({"row": [name] * len(y), "y": y, "density": law.pdf(y), "atom": high > low}))
    return pd.concat(parts, ignore_index=True)
