"""How well a model sorts risks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, dot, padded_sum, sum_by
from ogive.data.weighted import Weighted
from ogive.diagnostics.calibration import Predicting
from ogive.diagnostics.groups import by_group, equal_bins, expected_rate, ranks
from ogive.errors import DataError
from ogive.sources import InMemory, Source

#: Of rows that are not in memory, those between two of so many quantiles count as tied, which barely moves the index.
_STEPS = 2048


def gini(actual: Array, predicted: Array, volume: Array) -> float:
    """The normalised Gini index: 0 for a constant prediction, and 1 for one that sorts the actual rates perfectly."""
    return gini_of(InMemory((actual, predicted, volume)))


def gini_of(batches: Source[tuple[Array, Array, Array]]) -> float:
    """`gini`, from batches of its arguments."""
    mean = Weighted(batches.map(lambda own: (own[0], own[2]))).mean_of(lambda actual: actual)

    def concentration(by: int) -> float:
        rank = (
            ranks
            if isinstance(batches, InMemory)
            else _rough_ranks(Weighted(batches.map(lambda own: (own[by], own[2]))))
        )

        def sums(own: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            codes = rank(own[by])
            return sum_by(codes, own[2]), sum_by(codes, own[2] * (own[0] - mean))

        totals, excess = batches.reduce(sums, lambda a, b: tuple(map(padded_sum, a, b, strict=True)))
        return dot(excess, np.cumsum(totals) - totals / 2 - totals.sum() / 2)

    return concentration(1) / (concentration(0) or np.nan)


def _rough_ranks(values: Weighted) -> Callable[[Array], Codes]:
    edges = values.quantiles(np.linspace(0, 1, _STEPS + 1))
    edges = edges[np.unique(ranks(edges), return_index=True)[1]]
    slack = 1e-12 * abs(edges)
    return lambda own: np.searchsorted(edges - slack, own, "right") + np.searchsorted(edges + slack, own)


def lift(model: Predicting, data: Any, bins: int = 10) -> pd.DataFrame:
    """Actual and expected rates in bins of equal volume, from the lowest predicted rate to the highest."""
    recorded = model.recorded(data)
    rate, rows = expected_rate(recorded), recorded.rows
    table = by_group(equal_bins(rate, rows.volume, bins), rows, expected=rate)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="bin"))


def double_lift(first: Predicting, second: Predicting, data: Any, bins: int = 10) -> pd.DataFrame:
    """Actual rates and both models' rates, in bins sorted by how far the first model prices above the second."""
    one, two = first.recorded(data), second.recorded(data)
    if not (np.array_equal(one.rows.y, two.rows.y) and np.array_equal(one.rows.volume, two.rows.volume)):
        raise DataError("The two models must have the same response, exposure and weights.")
    a, b = expected_rate(one), expected_rate(two)
    table = by_group(equal_bins(a / b if (b > 0).all() else a - b, one.rows.volume, bins), one.rows, first=a, second=b)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="bin"))
