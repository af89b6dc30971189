"""One view of pandas, polars, Arrow and NumPy data: named columns, read on demand."""

import copy
import difflib
import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like
from scipy import sparse

from ogive.arrays import Array, Codes, Mask, floats
from ogive.chunked import is_chunked
from ogive.data.levels import TRUTH, Factor, factorise, plain
from ogive.errors import DataError, listing

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"datetime64", "datetime", "date", "period"}
_DURATIONS = {"timedelta64", "timedelta"}


class Views(NamedTuple):
    """A file's columns in other forms than the types that they were given."""

    #: The cells as the file has them.
    written: "Table"
    #: The same, for a format that has types.
    stored: "Table"
    #: As factors. The code 1.10 is not the number 1.1.
    levels: "Table"


class Table:
    """Columns by name, as numbers or as factors, with errors that point at rows."""

    views: Views | None = None
    #: Whether the spellings of one level count as one, as they do in a file.
    respelt = False
    is_in_memory = True

    def __init__(self, names: Sequence[str], read: Callable[[str], "pd.Series[Any]"], index: "pd.Index[Any]") -> None:
        self.names = list(names)
        self.index = index
        #: Columns that have a role elsewhere, and so are never automatic covariates.
        self.reserved: frozenset[str] = frozenset()
        self._read = read
        #: Whether the numbers are known to be finite and complete.
        self.is_trusted = False
        #: For a chunk of larger data, where it comes from.
        self.origin = ""
        self._raw: Mapping[str, Callable[[], Any]] = {}
        self._columns: dict[str, pd.Series[Any]] = {}
        self._numbers: dict[str, Array] = {}
        self._inferred: dict[str, str] = {}
        self._factors: dict[str, Factor] = {}
        self._distinct: dict[str, tuple[Codes, Array]] = {}

    @classmethod
    def computed(cls, columns: Mapping[str, Callable[[], Any]], rows: int) -> "Table":
        """Columns of ogive's own making, whose numbers need no checks."""
        table = cls(list(columns), lambda name: pd.Series(columns[name](), copy=False), pd.RangeIndex(rows))
        table._raw, table.is_trusted = columns, True
        return table

    def __len__(self) -> int:
        return len(self.index)

    def __copy__(self) -> "Table":
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the columns themselves, since it may not be able to read them."""
        columns: dict[str, Any] = {}
        for name in self.names:
            try:
                columns[name] = self.column(name)
            except DataError as error:
                columns[name] = error
        return (
            Table,
            (self.names, partial(_sent_column, columns), self.index),
            {"reserved": self.reserved, "respelt": self.respelt},
        )

    def column(self, name: str) -> "pd.Series[Any]":
        if name not in self._columns:
            self.require_column(name)
            self._columns[name] = self._read(name)
        return self._columns[name]

    def require_column(self, name: str) -> None:
        if name not in self.names:
            close = difflib.get_close_matches(str(name), self.names, 1)
            hint = f"Did you mean '{close[0]}'?" if close else f"The columns are {listing(self.names, 12)}."
            raise DataError(f"Column '{name}' is not in the data. {hint}")

    def dtype(self, name: str) -> Any:
        return self.column(name).dtype

    def series(self, name: str) -> "pd.Series[Any]":
        """A column of numbers, in the form that a model takes as `y`."""
        return pd.Series(self.numbers(name), name=name, copy=False)

    def in_memory(self) -> "Table":
        return self

    def is_numeric(self, name: str) -> bool:
        """Whether a bare column is a number, a date or a duration, rather than a factor."""
        return self._holds(name) in _NUMERIC | _DATES | _DURATIONS

    def _holds(self, name: str) -> str:
        if name not in self._inferred:
            text = isinstance(self.dtype(name), pd.StringDtype) and len(self)
            kind = "string" if text else infer_dtype(self.column(name), skipna=True)
            if kind in ("mixed", "unknown-array") and self.column(name).iloc[:1000].map(is_list_like).any():
                kind = "list"
            self._inferred[name] = kind
        return self._inferred[name]

    def is_date(self, name: str) -> bool:
        return self._holds(name) in _DATES

    def is_duration(self, name: str) -> bool:
        return self._holds(name) in _DURATIONS

    def holds_lists(self, name: str) -> bool:
        return self._holds(name) == "list"

    def numbers(self, name: str) -> Array:
        """Finite values, and NaN where missing. A date is in years, a duration in days, and yes and no are 1 and 0."""
        if name not in self._numbers:
            values = self._raw[name]() if name in self._raw else None
            if values is None or values.dtype != np.float64:
                values = self._convert(name)
                self.require(name, ~np.isinf(values), "is infinite")
            self._numbers[name] = values
        return self._numbers[name]

    def _convert(self, name: str) -> Array:
        column = self.column(name)
        if column.dtype.kind in "biuf":
            return np.ascontiguousarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
        if column.dtype.kind == "c":
            raise DataError(f"Complex data not supported: column '{name}' holds complex numbers.")
        if self.is_date(name):
            return 1970 + _days(_moments(column) - np.datetime64(0, "us")) / 365.2425
        if self.is_duration(name):
            return _days(pd.to_timedelta(column).to_numpy())
        values = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
        if np.isnan(values).all() and not self.holds_lists(name):
            factor = self.factor(name)
            values = floats([TRUTH.get(str(level).strip().lower(), np.nan) for level in factor.levels])[factor.codes]
            if not np.isnan(values).all():
                self.require(name, ~np.isnan(values) | column.isna().to_numpy(), "is not a number, nor yes or no,")
        self.require(name, ~np.isnan(values) | column.isna().to_numpy(), "is not a number")
        return values

    def factor(self, name: str) -> Factor:
        if name not in self._factors:
            source = self.views.levels if self.views and name in self.views.levels.names else self
            if source.holds_lists(name):
                raise DataError(f"Column '{name}' holds lists. A rating factor has one value in each row.")
            self._factors[name] = factorise(source.column(name))
        return self._factors[name]

    def distinct(self, name: str) -> tuple[Codes, Array]:
        """A number as a code per row, and the sorted values that the codes stand for, with NaN last."""
        if name not in self._distinct:
            x = self.numbers(name)
            if (
                len(x) > 1000
                and self.dtype(name) in (np.int16, np.int32, np.int64)
                and 0 <= x.min() <= x.max() < 10_000
            ):
                # Counting is quicker than hashing.
                codes, values = self.factor(name).codes, floats(self.factor(name).levels)
            else:
                codes, values = pd.factorize(x, sort=True, use_na_sentinel=False)
            self._distinct[name] = codes.astype(np.int32, copy=False), values
        return self._distinct[name]

    def few_values(self, name: str, most: int) -> Array | None:
        """The values of `distinct`, or None if there are more than `most`."""
        x = self.numbers(name)
        if len(x) > 2 * most and len(pd.unique(x[:: len(x) // (2 * most)])) > most:
            return None
        values = self.distinct(name)[1]
        return values if len(values) <= most else None

    def derived(self, names: Sequence[str], read: Callable[[str], "pd.Series[Any]"], index: "pd.Index[Any]") -> "Table":
        table = Table(names, read, index)
        table.reserved, table.origin, table.respelt = self.reserved, self.origin, self.respelt
        return table

    def mapped(self, read: Callable[[str], "pd.Series[Any]"]) -> "Table":
        """The same rows and names, with other columns."""
        return self.derived(self.names, read, self.index)

    def _views(self, change: Callable[["Table"], "Table"]) -> Views | None:
        return None if self.views is None else Views(*map(change, self.views))

    def take(self, rows: Codes | slice) -> "Table":
        part = self.derived(self.names, lambda name: self.column(name).iloc[rows], self.index[rows])
        part.views = self._views(lambda view: view.take(rows))
        part._numbers = {name: values[rows] for name, values in self._numbers.items()}
        part._factors = {name: factor.take(rows) for name, factor in self._factors.items()}
        return part

    def with_column(self, name: str, column: "pd.Series[Any]") -> "Table":
        names = self.names if name in self.names else [*self.names, name]
        table = self.derived(names, lambda wanted: column if wanted == name else self.column(wanted), self.index)
        table.views = self._views(lambda view: view.without({name}))
        table._numbers = {own: values for own, values in self._numbers.items() if own != name}
        table._factors = {own: factor for own, factor in self._factors.items() if own != name}
        return table

    def reserving(self, names: Collection[str]) -> "Table":
        twin = copy.copy(self)
        twin.reserved = self.reserved | set(names)
        return twin

    def without(self, names: Collection[str]) -> "Table":
        table = self.derived([name for name in self.names if name not in names], self.column, self.index)
        table.views = self._views(lambda view: view.without(names))
        return table

    def with_aliases(self, aliases: Mapping[str, str]) -> "Table":
        """With some columns also under other names."""
        table = self.derived([*self.names, *aliases], lambda name: self.column(aliases.get(name, name)), self.index)
        table.views = self._views(lambda view: view.with_aliases(aliases))
        return table

    def require(self, name: str, good: Mask, fault: str, remedy: str = "Correct or remove those rows.") -> None:
        if not good.all():
            self.refuse([name], ~good, fault, remedy)

    def refuse(self, names: Sequence[str], bad: Mask, fault: str, remedy: str) -> NoReturn:
        rows = np.flatnonzero(bad)
        cells = [
            f"row {self.index[i]}: " + " and ".join(_show(self.column(name).iloc[i]) for name in names)
            for i in rows[:6]
        ]
        subject = "Column " + " with ".join(f"'{name}'" for name in names)
        count = f"{len(rows):,} row{'s' * (len(rows) > 1)}"
        count += f" of {self.origin}" if self.origin else ""
        raise DataError(f"{subject} {fault} in {count} ({listing(cells)}). {remedy}")


def _moments(column: "pd.Series[Any]") -> np.ndarray:
    """Dates in microseconds, which unlike nanoseconds reach the year 9999. A period counts from its start."""
    if column.dtype.kind == "M":
        return pd.to_datetime(column, utc=True).to_numpy(dtype="datetime64[us]")
    codes, distinct = pd.factorize(column)
    starts = (
        own.asfreq("us", "start").ordinal if isinstance(own, pd.Period) else pd.Timestamp(own).asm8 for own in distinct
    )
    # A code of -1, for a missing value, picks the last entry.
    return np.array([*(np.datetime64(start, "us") for start in starts), "NaT"], dtype="datetime64[us]")[codes]


def _days(durations: np.ndarray) -> Array:
    return floats(durations / np.timedelta64(1, "D"))


def _sent_column(columns: Mapping[str, Any], name: str) -> Any:
    if isinstance(columns[name], DataError):
        raise columns[name]
    return columns[name]


def _show(cell: Any) -> str:
    return "NaN or null" if np.ndim(cell) == 0 and pd.isna(cell) else repr(plain(cell))


def as_table(data: Any) -> Table:
    """Any frame, Parquet path, mapping or matrix as a Table. A matrix's columns are named x0, x1, ..."""
    if isinstance(data, Table):
        return data
    if _is_partitioned(data):
        from ogive.data import partitions

        return partitions.read_parquet(data) if isinstance(data, str | os.PathLike) else partitions.read_dask(data)
    if sparse.issparse(data):
        raise TypeError("A sparse matrix is not supported. Pass a frame, with each factor as one column.")
    if isinstance(data, Mapping):
        data = pd.DataFrame([data] if all(np.ndim(value) == 0 for value in data.values()) else data)
    elif isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        frame, keys = data, {key if isinstance(key, str) else f"x{key}": key for key in data.columns}
        if len(keys) < frame.shape[1]:
            repeated = [name for name, count in Counter(map(str, frame.columns)).items() if count > 1]
            raise DataError(f"More than one column is named {listing(repeated)}. Rename or remove the others.")
        return Table(list(keys), lambda name: frame[keys[name]], frame.index)
    if is_frame(data):
        import narwhals as nw

        other = nw.from_native(data)
        eager = other.collect() if isinstance(other, nw.LazyFrame) else other
        return Table(eager.columns, lambda name: _from_narwhals(eager.get_column(name)), pd.RangeIndex(len(eager)))
    return as_table(pd.DataFrame(_matrix(data)))


def _from_narwhals(column: Any) -> "pd.Series[Any]":
    from ogive.data.arrow import to_series

    # narwhals goes through NumPy, which gives a dictionary's nulls a real level, and long whole numbers fewer digits.
    if column.implementation.is_pyarrow() or (column.dtype.is_integer() and column.null_count()):
        return to_series(column.to_native() if column.implementation.is_pyarrow() else column.to_arrow())
    return column.to_pandas()  # type: ignore[no-any-return]


def _is_partitioned(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or (hasattr(data, "npartitions") and hasattr(data, "columns"))


def is_frame(data: Any) -> bool:
    """Whether the data's columns have names of their own."""
    if _is_partitioned(data):
        return True
    records = isinstance(data, list) and bool(data) and isinstance(data[0], Mapping)
    if isinstance(data, pd.DataFrame):
        return any(isinstance(name, str) for name in data.columns)
    return (
        records or isinstance(data, Table | Mapping) or hasattr(data, "collect_schema") or hasattr(data, "column_names")
    )


def _matrix(data: Any) -> Any:
    from sklearn.utils import check_array

    if getattr(getattr(data, "dtype", None), "names", None):
        return data
    # NumPy would turn the numbers in a list of mixed rows into text.
    kind = object if isinstance(data, list | tuple) else None
    return check_array(data, dtype=kind, ensure_all_finite=False, ensure_min_samples=0)


def names_of(column: Any) -> set[str]:
    """The name of a separate vector, if it has one."""
    name = getattr(column, "name", None)
    return set() if name is None else {str(name)}


def as_column(values: Any, table: Table, what: str, indexed: bool) -> "pd.Series[Any]":
    """A separate vector, such as y, checked against the table that it goes with."""
    if not table.is_in_memory:
        if not is_chunked(values):
            raise TypeError(f"With Parquet or Dask data, {what} must be a column that the formula or a role names.")
        return values  # type: ignore[no-any-return]
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series):
        if indexed and len(values) == len(table) and not values.index.equals(table.index):
            raise DataError(f"The index of {what} differs from that of the data. Align them, or pass an array.")
        column = values
    else:
        from sklearn.utils import column_or_1d

        name = getattr(values, "name", None) or None
        column = pd.Series(column_or_1d(np.asarray(values), warn=True), name=name)
    if len(column) != len(table):
        raise DataError(f"{what} has {len(column):,} values, but the data have {len(table):,} rows.")
    return column
