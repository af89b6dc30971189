"""A user's series, checked and put in order, and the steps that are modelled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array, floats
from ogive.data.cells import as_dates
from ogive.data.frames import as_dataset, is_frame
from ogive.data.rows import read_complete
from ogive.data.table import Table
from ogive.errors import DataError
from ogive.forecast.calendar import Calendar

TRANSFORMS = ("levels", "differences", "returns")


@dataclass(frozen=True)
class History:
    """Rows in order of time. Row i was row `order[i]` of the data."""

    table: Table
    name: str
    values: Array
    index: "pd.Index[Any]"
    order: np.ndarray
    calendar: Calendar

    def __len__(self) -> int:
        return len(self.values)

    def first(self, count: int) -> History:
        index = self.index[:count]
        calendar = Calendar.of(index, self.name)
        return History(
            self.table.take(slice(count)), self.name, self.values[:count], index, self.order[:count], calendar
        )


def read_history(data: Any, target: str | None, date: str | None) -> History:
    if isinstance(data, History):
        return data
    if not is_frame(data):
        own = getattr(data, "name", None)
        target = target or (own if isinstance(own, str) and own else "series")
        if np.ndim(data) != 1 and np.shape(data)[1:] != (1,):
            raise DataError("A series has one value per step. For several columns, pass a frame and name the target.")
        data, date = (data if isinstance(data, pd.Series) else pd.Series(np.ravel(data))).to_frame(target), None
    table = as_dataset(data).in_memory()
    if target is None:
        if len(others := [name for name in table.names if name != date and name not in table.reserved]) != 1:
            raise DataError("The data have several columns. Name the one to forecast with target=.")
        target = others[0]
    if not len(table):
        raise DataError("The series is empty.")
    name = date or str(table.index.name or "index")
    index = _times(table, date, name)
    dated = Table([name], lambda _: pd.Series(index.astype(str)), table.index)
    dated.require(name, ~np.asarray(index.isna()), "has no date")
    dated.require(name, ~index.duplicated(keep=False), "repeats a date", "Keep one row for each date.")
    values = table.numbers(target)
    table.require(
        target, ~np.isnan(values), "is missing", "A series may have no holes: fill them, or start after them."
    )
    order = index.argsort()
    table, index = table.take(order), index[order]
    return History(table, target, read_complete(table, target, 0.0), index, order, Calendar.of(index, name))


def _times(table: Table, date: str | None, name: str) -> "pd.Index[Any]":
    index = table.index if date is None else pd.Index(table.column(date))
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return index.rename(name)
    if date is None and index.dtype.kind in "iuf":
        # Row labels that a filter or a sort has left uneven say nothing about time.
        even = index.dtype.kind == "i" and len(set(np.diff(index))) <= 1 and index.is_monotonic_increasing
        return index if even and index.is_unique else pd.RangeIndex(len(index))
    column = pd.Series(index, table.index)
    if index.dtype.kind in "iuf":
        numbers = floats(column)
        table.require(name, numbers == np.round(numbers), "is not a date or a whole number")
        column = column.astype(np.int64)
        # Whole numbers count the steps, unless they spell dates, as 20240131 and 202401 do.
        spelt = column.astype(str).str.extract(r"^((?:19|20)\d\d)(0[1-9]|1[012])([0-3]\d)?$")
        if spelt[0].isna().any():
            return pd.Index(column, name=name)
        column = spelt[0] + "-" + spelt[1] + "-" + spelt[2].fillna("01")
    dates = as_dates(Table([name], lambda _: column, table.index), name, required=date is not None)
    return pd.RangeIndex(len(index)) if dates is None else pd.DatetimeIndex(dates, name=name)


def to_steps(on: str, history: History, before: float | None) -> tuple[Array, Array]:
    """What is modelled, and the level that each step starts from. Both are NaN where that level is unknown."""
    y = history.values
    previous = np.append(np.nan if before is None else before, y[:-1])
    if on == "returns":
        history.table.require(history.name, y > 0, "is zero or negative, so has no return,", "Use differences.")
    return {"levels": y, "differences": y - previous, "returns": y / np.where(previous, previous, 1) - 1}[on], previous


def to_level(on: str, previous: Array) -> tuple[Array | float, Array | float]:
    """The shift and scale that turn a step into the next level."""
    return (0.0, 1.0) if on == "levels" else (previous, previous if on == "returns" else 1.0)


def likely_transform(y: Array) -> str:
    """Levels if an augmented Dickey-Fuller test finds, at 5%, that they revert to a mean."""
    changes, extra = np.diff(y), int(np.clip(len(y) // 50, 0, 2))
    lagged = [changes[extra - k : len(changes) - k] for k in range(1, extra + 1)]
    x = np.column_stack([y[extra:-1], *lagged])
    x, change = (x - x.mean(axis=0)) / y.std(), (changes[extra:] - changes[extra:].mean()) / y.std()
    inverse = np.linalg.pinv(x.T @ x)
    slopes = inverse @ (x.T @ change)
    error = np.sqrt(((change - x @ slopes) ** 2).sum() / max(len(x) - x.shape[1] - 1, 1) * inverse[0, 0])
    if slopes[0] < -(2.86 + 2.9 / len(y)) * error - 1e-9:
        return "levels"
    # Returns suit a positive series that never comes within a few of its own steps of zero.
    return "returns" if y.min() > 0 and (abs(changes) < y[:-1]).all() else "differences"
