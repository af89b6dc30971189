"""How well a model sorts risks."""

from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, dot, sum_by
from ogive.chunked import is_chunked, kept
from ogive.diagnostics.calibration import Predictor
from ogive.diagnostics.groups import by_group, equal_bins, expected_rate, ranks
from ogive.errors import DataError
from ogive.quantiles import quantiles


def gini(actual: Array, predicted: Array, volume: Array) -> float:
    """The normalised Gini index: 0 for a constant prediction, and 1 for one that sorts the actual rates perfectly."""
    excess = volume * (actual - dot(volume, actual) / volume.sum())

    def concentration(order: Array) -> float:
        codes: Codes
        if is_chunked(order):
            # Rows between two of these quantiles count as tied, which barely moves the index.
            edges = quantiles(order, volume, np.linspace(0, 1, 2049))
            edges = edges[np.unique(ranks(edges), return_index=True)[1]]
            slack = 1e-12 * abs(edges)
            codes = kept(np.searchsorted(edges - slack, order, "right") + np.searchsorted(edges + slack, order))
        else:
            codes = ranks(order)
        totals = sum_by(codes, volume)
        return dot(sum_by(codes, excess), np.cumsum(totals) - totals / 2 - totals.sum() / 2)

    return concentration(predicted) / (concentration(actual) or np.nan)


def lift(model: Predictor, data: Any, bins: int = 10) -> pd.DataFrame:
    """Actual and expected rates in bins of equal volume, from the lowest predicted rate to the highest."""
    recorded = model._recorded(data)
    rate, rows = expected_rate(recorded), recorded.rows
    table = by_group(equal_bins(rate, rows.volume, bins), rows, expected=rate)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="bin"))


def double_lift(first: Predictor, second: Predictor, data: Any, bins: int = 10) -> pd.DataFrame:
    """Actual rates and both models' rates, in bins sorted by how far the first model prices above the second."""
    one, two = first._recorded(data), second._recorded(data)
    if not (np.array_equal(one.rows.y, two.rows.y) and np.array_equal(one.rows.volume, two.rows.volume)):
        raise DataError("The two models must have the same response, exposure and weights.")
    a, b = expected_rate(one), expected_rate(two)
    table = by_group(equal_bins(a / b if (b > 0).all() else a - b, one.rows.volume, bins), one.rows, first=a, second=b)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="bin"))
