"""Actual and expected rates in groups of rows."""

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, sum_by
from ogive.data.levels import compact
from ogive.data.rows import Rows
from ogive.predictors import Recorded


def expected_rate(recorded: Recorded) -> Array:
    return recorded.law.mean() / (recorded.multiple * recorded.rows.exposure)


def equal_bins(values: Array, volume: Array, bins: int) -> Codes:
    """Bins of about equal volume, in order of the values. Equal values share a bin."""
    if bins < 1:
        raise ValueError(f"bins is 1 or more, not {bins}.")
    codes = ranks(values)
    totals = sum_by(codes, volume)
    middles = (np.cumsum(totals) - totals / 2) / totals.sum()
    return compact(np.minimum(middles * bins, bins - 1).astype(np.intp)[codes], bins)[0]


def ranks(values: Array) -> Codes:
    """Codes in order of the values, with those that differ only by rounding tied."""
    distinct, codes = np.unique(values, return_inverse=True)
    return np.asarray(np.append(0, np.cumsum(np.diff(distinct) > 1e-12 * abs(distinct[1:])))[codes])


def by_group(groups: Codes, rows: Rows, **rates: Array) -> pd.DataFrame:
    """Each group's volume, its actual rate with a standard error, and the average of each of `rates`."""
    volume = sum_by(groups, rows.volume)
    table = {"volume": volume} | {
        name: sum_by(groups, rows.volume * v) / volume for name, v in {"actual": rows.rate, **rates}.items()
    }
    squares = sum_by(groups, (rows.volume * (rows.rate - table["actual"][groups])) ** 2)
    return pd.DataFrame(table).assign(standard_error=np.sqrt(squares) / volume)
