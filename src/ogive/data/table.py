"""Named columns, read on demand."""

import difflib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from ogive.arrays import Array, Codes, Mask, floats
from ogive.data.levels import TRUTH, Factor, Level, factorise, plain
from ogive.errors import DataError, listing
from ogive.sources import InMemory, Source

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"datetime64", "datetime", "date", "period"}
_DURATIONS = {"timedelta64", "timedelta"}


class Views(NamedTuple):
    """A file's columns in other forms than the types that they were given."""

    #: The cells as the file has them.
    written: Table
    #: The same, for a format that has types.
    stored: Table
    #: As factors. The code 1.10 is not the number 1.1.
    levels: Table


class Dataset(ABC):
    """Named columns, in memory or in chunks. It knows each column as a whole, and gives out its rows as Tables."""

    names: list[str]
    #: Columns that have a role elsewhere, and so are never automatic covariates.
    reserved: frozenset[str] = frozenset()
    #: Whether the spellings of one level count as one, as they do in a file.
    respelt = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def batches(self, numbers: Collection[str] = (), factors: Collection[str] = ()) -> Source[Table]:
        """The columns that are named are read once for all passes, and a factor's codes are among its `levels`."""

    @abstractmethod
    def positions(self) -> Source[Codes]:
        """0, 1, 2, ... along the rows."""

    @abstractmethod
    def in_memory(self) -> Table: ...

    @abstractmethod
    def dtype(self, name: str) -> Any: ...

    @abstractmethod
    def holds(self, name: str) -> str:
        """What kind of value a column has, as pandas names it."""

    @abstractmethod
    def levels(self, name: str) -> list[Level]: ...

    @abstractmethod
    def few_values(self, name: str, most: int) -> Array | None:
        """A number's distinct values in order, with NaN last, or None if there are more than `most`."""

    @abstractmethod
    def subset(self, rows: Source[Codes]) -> Dataset:
        """The rows at these positions within each batch."""

    @abstractmethod
    def changed(self, names: Sequence[str], change: Callable[[Table], Table]) -> Dataset:
        """The same rows, with the columns `names` that `change` gives each batch."""

    def computing(self, name: str, values: Callable[[Table], Array]) -> Dataset:
        """With a column that is worked out from the others."""
        names = list(dict.fromkeys([*self.names, name]))
        return self.changed(names, lambda part: part.with_column(name, pd.Series(values(part), copy=False)))

    def without(self, names: Collection[str]) -> Dataset:
        return self.changed([name for name in self.names if name not in names], lambda part: part.without(names))

    def with_aliases(self, aliases: Mapping[str, str]) -> Dataset:
        """With some columns also under other names."""
        return self.changed([*self.names, *aliases], lambda part: part.with_aliases(aliases))

    def reserving(self, names: Collection[str]) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, reserved=self.reserved | set(names))
        return twin

    @property
    def rows_in_memory(self) -> int | None:
        return None

    def require_column(self, name: str) -> None:
        if name not in self.names:
            close = difflib.get_close_matches(str(name), self.names, 1)
            hint = f"Did you mean '{close[0]}'?" if close else f"The columns are {listing(self.names, 12)}."
            raise DataError(f"Column '{name}' is not in the data. {hint}")

    def is_numeric(self, name: str) -> bool:
        """Whether a bare column is a number, a date or a duration, rather than a factor."""
        return self.holds(name) in _NUMERIC | _DATES | _DURATIONS

    def is_date(self, name: str) -> bool:
        return self.holds(name) in _DATES

    def is_duration(self, name: str) -> bool:
        return self.holds(name) in _DURATIONS

    def holds_lists(self, name: str) -> bool:
        return self.holds(name) == "list"


class Table(Dataset):
    """Columns in memory, as numbers or as factors, with errors that point at rows."""

    views: Views | None = None

    def __init__(self, names: Sequence[str], read: Callable[[str], "pd.Series[Any]"], index: "pd.Index[Any]") -> None:
        self.names = list(names)
        self.index = index
        self._read = read
        #: Whether the numbers are known to be finite and complete.
        self.is_trusted = False
        #: For a chunk of larger data, where it comes from.
        self.origin = ""
        self._raw: Mapping[str, Callable[[], Any]] = {}
        self._columns: dict[str, "pd.Series[Any]"] = {}
        self._numbers: dict[str, Array] = {}
        self._inferred: dict[str, str] = {}
        self._factors: dict[str, Factor] = {}
        self._distinct: dict[str, tuple[Codes, Array]] = {}

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Table:
        keys = {key if isinstance(key, str) else f"x{key}": key for key in frame.columns}
        if len(keys) < frame.shape[1]:
            repeated = [name for name, count in Counter(map(str, frame.columns)).items() if count > 1]
            raise DataError(f"More than one column is named {listing(repeated)}. Rename or remove the others.")
        return cls(list(keys), lambda name: frame[keys[name]], frame.index)

    @classmethod
    def computed(cls, columns: Mapping[str, Callable[[], Any]], rows: int) -> Table:
        """Columns of ogive's own making, whose numbers need no checks."""
        table = cls(list(columns), lambda name: pd.Series(columns[name](), copy=False), pd.RangeIndex(rows))
        table._raw, table.is_trusted = columns, True
        return table

    def __len__(self) -> int:
        return len(self.index)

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

    def dtype(self, name: str) -> Any:
        return self.column(name).dtype

    def batches(self, numbers: Collection[str] = (), factors: Collection[str] = ()) -> Source[Table]:
        return InMemory(self)

    def positions(self) -> Source[Codes]:
        return InMemory(np.arange(len(self)))

    def in_memory(self) -> Table:
        return self

    @property
    def rows_in_memory(self) -> int:
        return len(self)

    def subset(self, rows: Source[Codes]) -> Table:
        return rows.reduce(self.take)

    def changed(self, names: Sequence[str], change: Callable[[Table], Table]) -> Table:
        return change(self)

    def levels(self, name: str) -> list[Level]:
        return self.factor(name).levels

    def knowing(self, numbers: Mapping[str, Array], factors: Mapping[str, Factor]) -> Table:
        """Spares a new table reading columns that have been read before."""
        self._numbers |= numbers
        self._factors |= factors
        return self

    def holds(self, name: str) -> str:
        if name not in self._inferred:
            text = isinstance(self.dtype(name), pd.StringDtype) and len(self)
            kind = "string" if text else infer_dtype(self.column(name), skipna=True)
            if kind in ("mixed", "unknown-array") and self.column(name).iloc[:1000].map(is_list_like).any():
                kind = "list"
            self._inferred[name] = kind
        return self._inferred[name]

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
        x = self.numbers(name)
        if len(x) > 2 * most and len(pd.unique(x[:: len(x) // (2 * most)])) > most:
            return None
        values = self.distinct(name)[1]
        return values if len(values) <= most else None

    def derived(self, names: Sequence[str], read: Callable[[str], "pd.Series[Any]"], index: "pd.Index[Any]") -> Table:
        table = Table(names, read, index)
        table.reserved, table.origin, table.respelt = self.reserved, self.origin, self.respelt
        return table

    def mapped(self, read: Callable[[str], "pd.Series[Any]"]) -> Table:
        """The same rows and names, with other columns."""
        return self.derived(self.names, read, self.index)

    def _views(self, change: Callable[[Table], Table]) -> Views | None:
        return None if self.views is None else Views(*map(change, self.views))

    def take(self, rows: Codes | slice) -> Table:
        part = self.derived(self.names, lambda name: self.column(name).iloc[rows], self.index[rows])
        part.views = self._views(lambda view: view.take(rows))
        return part.knowing(
            {name: values[rows] for name, values in self._numbers.items()},
            {name: factor.take(rows) for name, factor in self._factors.items()},
        )

    def with_column(self, name: str, column: "pd.Series[Any]") -> Table:
        names = self.names if name in self.names else [*self.names, name]
        table = self.derived(names, lambda wanted: column if wanted == name else self.column(wanted), self.index)
        table.views = self._views(lambda view: view.without({name}))
        return table.knowing(
            {own: values for own, values in self._numbers.items() if own != name},
            {own: factor for own, factor in self._factors.items() if own != name},
        )

    def without(self, names: Collection[str]) -> Table:
        table = self.derived([name for name in self.names if name not in names], self.column, self.index)
        table.views = self._views(lambda view: view.without(names))
        return table

    def with_aliases(self, aliases: Mapping[str, str]) -> Table:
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
