"""A table that is read one chunk of rows at a time."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn, cast

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, Mask
from ogive.chunked import Bundle, Chunked, each, gathered, kept, stream, total
from ogive.data.levels import Factor, Level, in_order, label, merged_spellings
from ogive.data.table import Table, as_column
from ogive.errors import DataError

MOST_LEVELS = 5_000_000


class ChunkedTable(Table, Bundle):
    """Its numbers and codes are chunked, and `each` gives a function one plain Table at a time.

    Only `column` gathers rows in memory, for the models that need them all at once.
    """

    is_in_memory = False

    def __init__(self, names: Sequence[str], chunks: Any, respelt: bool = False) -> None:
        self.names, self.chunks = list(names), chunks
        self.reserved, self.is_trusted, self.origin = frozenset(), False, ""
        self.respelt = respelt
        self._columns, self._numbers, self._factors, self._distinct = {}, {}, {}, {}
        self._few: dict[tuple[str, int], Array | None] = {}
        self._kinds: dict[str, tuple[bool, Any]] = {}

    def __len__(self) -> int:
        return len(self.chunks)

    @cached_property
    def index(self) -> "pd.Index[Any]":  # type: ignore[override]
        first, *rest = stream(operator.attrgetter("index"), self.chunks)
        return first.append(rest)  # type: ignore[no-any-return]

    def _read(self, name: str) -> "pd.Series[Any]":
        if not self.is_numeric(name) and not self.holds_lists(name):
            factor = self.factor(name)
            codes = gathered(factor.codes)
            levels = [level for level in factor.levels if level is not None]
            values = pd.Categorical.from_codes(
                np.where(codes < len(levels), codes, -1),
                pd.Index(levels, dtype=object),
                getattr(self.dtype(name), "ordered", False),
            )
            return pd.Series(values, self.index, name=name)
        if self.is_date(name) or self.holds_lists(name):
            return cast("pd.Series[Any]", pd.concat(list(stream(Table.column, self.chunks, name))))
        return pd.Series(gathered(self.numbers(name)), self.index, name=name)

    def in_memory(self) -> Table:
        return self.derived(self.names, self.column, self.index)

    def _kind(self, name: str) -> tuple[bool, Any]:
        self.require_column(name)

        if name not in self._kinds:
            # Reading may be slow, so a column's numbers are kept while its kind is found.
            read: Any = kept(each(_kind_and_numbers, self.chunks, name))
            kinds = total(
                operator.itemgetter(0), read, merge=lambda a, b: sorted(a + b, key=operator.itemgetter(0))[:1]
            )
            self._kinds[name] = kinds[0] if kinds else (True, np.dtype(float))
            if self._kinds[name][0]:
                self._hold(name, each(operator.itemgetter(1), read))
        return self._kinds[name]

    def is_numeric(self, name: str) -> bool:
        return self._kind(name)[0]

    def is_date(self, name: str) -> bool:
        return bool(self.dtype(name).kind == "M")

    def holds_lists(self, name: str) -> bool:
        return bool(self.dtype(name).kind == "V")

    def dtype(self, name: str) -> Any:
        return self._kind(name)[1]

    def numbers(self, name: str) -> Array:
        if not self.is_numeric(name) and name not in self._numbers:
            self._hold(name, kept(each(Table.numbers, self.chunks, name)))
        return self._numbers[name]

    def _hold(self, name: str, numbers: Any) -> None:
        numbers._sizes, self._numbers[name] = self.chunks.sizes, numbers

    def series(self, name: str) -> "pd.Series[Any]":
        column: Any = each(np.asarray, self.numbers(name))
        column.name = name
        return column  # type: ignore[no-any-return]

    def factor(self, name: str) -> Factor:
        if name not in self._factors:
            dtype = self.dtype(name)
            factors: Any = kept(each(Table.factor, self.chunks, name))

            def merge(a: dict[str, Level], b: dict[str, Level]) -> dict[str, Level]:
                if len(merged := a | b) > MOST_LEVELS:
                    raise DataError(f"Column '{name}' has over {MOST_LEVELS:,} levels, which is the limit.")
                return merged

            found = total(lambda own: {label(level): level for level in own.levels}, factors, merge=merge)
            # The chunks of a file may differ in how they spell a level.
            usual = merged_spellings(name, list(found)) if self.respelt else dict(zip(found, found, strict=True))
            levels = in_order(found[own] for own in dict.fromkeys(usual.values()))
            if getattr(dtype, "ordered", False):
                rank = {str(level): i for i, level in enumerate(dtype.categories)}
                levels.sort(key=lambda level: rank.get(label(level), len(rank)))
            position = {label(level): i for i, level in enumerate(levels)}
            codes = each(_codes, factors, {own: position[usual[own]] for own in found})
            self._factors[name] = Factor(kept(codes), levels)
        return self._factors[name]

    def distinct(self, name: str) -> tuple[Codes, Array]:
        if name not in self._distinct:
            known = [own for (column, _), own in self._few.items() if column == name and own is not None]
            values = known[0] if known else total(_sorted_values, self.numbers(name), merge=np.union1d)
            self._distinct[name] = kept(each(_positions, self.numbers(name), values)), values
        return self._distinct[name]

    def few_values(self, name: str, most: int) -> Array | None:
        def merge(a: Array, b: Array) -> Array:
            return np.union1d(a, b)[: most + 1]

        if (name, most) not in self._few:
            values = total(lambda x: _sorted_values(x)[: most + 1], self.numbers(name), merge=merge)
            self._few[name, most] = values if len(values) <= most else None
        return self._few[name, most]

    def _but(self, names: Sequence[str], function: Callable[..., Table], *arguments: Any) -> "ChunkedTable":
        table = ChunkedTable(names, each(function, self.chunks, *arguments), self.respelt)
        table.reserved = self.reserved
        table.chunks._sizes = self.chunks._sizes if function is not Table.take else arguments[0]._sizes
        return table

    def take(self, rows: Any) -> Table:
        return (
            self._but(self.names, Table.take, kept(rows)) if isinstance(rows, Chunked) else self.in_memory().take(rows)
        )

    def with_column(self, name: str, column: Any) -> Table:
        column = as_column(column, self, name, False)
        return self._but(
            [*self.names, *[name] * (name not in self.names)], Table.with_column, name, each(pd.Series, column)
        )

    def without(self, names: Collection[str]) -> Table:
        return self._but([name for name in self.names if name not in names], Table.without, names)

    def with_aliases(self, aliases: Mapping[str, str]) -> Table:
        return self._but([*self.names, *aliases], Table.with_aliases, aliases)

    def refuse(self, names: Sequence[str], bad: Mask, fault: str, remedy: str) -> NoReturn:
        total(lambda part, own: part.refuse(names, own, fault, remedy) if own.any() else 0, self.chunks, bad)
        raise AssertionError("No chunk had the fault.")


def _kind_and_numbers(part: Table, name: str) -> tuple[list[tuple[bool, Any]], Array | None]:
    """A chunk in which the column is empty has no say in its kind."""
    if part.column(name).isna().all():
        return [], np.full(len(part), np.nan)
    dtype = np.dtype("M8[us]") if part.is_date(name) else np.dtype("V") if part.holds_lists(name) else part.dtype(name)
    return [(part.is_numeric(name), dtype)], part.numbers(name) if part.is_numeric(name) else None


def _codes(factor: Factor, position: dict[str, int]) -> Codes:
    return np.array([position[label(level)] for level in factor.levels], dtype=np.int32)[factor.codes]


def _sorted_values(x: Array) -> Array:
    return np.sort(pd.unique(x))


def _positions(x: Array, values: Array) -> Codes:
    codes, own = pd.factorize(x, use_na_sentinel=False)
    return np.searchsorted(values, own).astype(np.int32)[codes]
