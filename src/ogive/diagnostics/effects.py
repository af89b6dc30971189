"""A model against one column at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array
from ogive.data.levels import compact, label
from ogive.diagnostics.calibration import Predicting
from ogive.diagnostics.groups import by_group, equal_bins, expected_rate
from ogive.models import Model

#: Partial dependence averages over at most this many rows, evenly spaced.
_MOST_ROWS = 2_000


def actual_vs_expected(model: Predicting, data: Any, by: str, bins: int = 20) -> pd.DataFrame:
    """Actual and expected rates for each level of a column. A number with over `bins` values is cut into bands."""
    recorded = model.recorded(data)
    table, rows = recorded.table, recorded.rows
    if table.is_numeric(by) and len(table.distinct(by)[1]) > bins:
        x = table.numbers(by)
        given, keys = ~np.isnan(x), np.full(len(x), bins)
        keys[given] = equal_bins(x[given], rows.volume[given], bins)
        groups = compact(keys, bins + 1)[0]
        ends = pd.Series(x).groupby(groups).agg(["min", "max"]).to_numpy()
        shown = _briefly(ends)
        names = [label(None) if np.isnan(a) else " to ".join(dict.fromkeys([shown[a], shown[b]])) for a, b in ends]
    else:
        groups, names = table.factor(by).codes, [label(level) for level in table.factor(by).levels]
    result = by_group(groups, rows, expected=expected_rate(recorded)).set_axis(pd.Index(names, name=by))
    return result.assign(actual_over_expected=result["actual"] / result["expected"])


def _briefly(ends: Array) -> dict[float, str]:
    """The ends of bands, with as few digits as keep the bands apart."""
    for digits in range(3, 18):
        shown = {x: f"{x:.0f}" if x % 1 == 0 else f"{float(f'{x:.{digits}g}'):.15g}" for x in ends.ravel().tolist()}
        starts = [shown[x] for x in ends[:, 0] if not np.isnan(x)]
        if len(set(starts)) == len(starts):
            break
    return shown


def partial_dependence(
    model: Model, data: Any, column: str, quantiles: Sequence[float] = (), values: Sequence[Any] | None = None
) -> pd.DataFrame:
    """The mean and any quantiles for one unit of exposure, averaged over the rows, as one column is varied."""
    table = model.fitted_.read(data).in_memory()
    own = table.column(column)
    if values is None:
        distinct = own.dropna().sort_values()
        spread = table.is_numeric(column) and distinct.nunique() > 40
        values = (
            (distinct.iloc[(np.linspace(0.005, 0.995, 40) * len(distinct)).astype(int)] if spread else distinct)
            .unique()
            .tolist()
        )
    table = table.take(slice(None, None, -(-len(table) // _MOST_ROWS)))
    results = []
    for value in values:
        law = model.fitted_.law(table.with_column(column, pd.Series([value] * len(table))), np.ones(len(table)))
        results.append([law.mean().mean(), *(law.ppf(p).mean() for p in quantiles)])
    return pd.DataFrame(results, pd.Index(values, name=column), ["mean", *(f"quantile_{p:g}" for p in quantiles)])
