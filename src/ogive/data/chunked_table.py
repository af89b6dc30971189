"""Columns that are read one chunk of rows at a time."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes
from ogive.data.levels import Factor, Level, in_order, label, merged_spellings
from ogive.data.table import Dataset, Table
from ogive.errors import DataError
from ogive.sources import Source, concatenated
from ogive.sources.chunks import Chunks

MOST_LEVELS = 5_000_000


class _Kind(NamedTuple):
    is_numeric: bool
    holds: str
    dtype: Any


class ChunkedTable(Dataset):
    def __init__(self, names: Sequence[str], chunks: Chunks[Table], sizes: list[int], like: Dataset | None = None):
        self.names, self.chunks, self.sizes = list(names), chunks, sizes
        if like is not None:
            self.reserved, self.respelt = like.reserved, like.respelt
        self._kinds: dict[str, _Kind] = {}
        self._numbers: dict[str, Source[Array]] = {}
        self._factors: dict[str, tuple[list[Level], Source[Codes]]] = {}
        self._few: dict[tuple[str, int], Array | None] = {}

    def __len__(self) -> int:
        return sum(self.sizes)

    def batches(self, numbers: Collection[str] = (), factors: Collection[str] = ()) -> Source[Table]:
        tables: Source[Table] = self.chunks
        for name in numbers:
            tables = (tables & self._held_numbers(name)).map(partial(_knowing_numbers, name))
        for name in factors:
            levels, codes = self._held_factor(name)
            tables = (tables & codes).map(partial(_knowing_codes, name, levels))
        return tables

    def positions(self) -> Source[Codes]:
        ends = np.cumsum([0, *self.sizes]).tolist()
        return (Chunks.of(self.chunks.workers, ends[:-1]) & Chunks.of(self.chunks.workers, ends[1:])).map(np.arange)

    def subset(self, rows: Source[Codes]) -> Dataset:
        rows = rows.keep()
        return ChunkedTable(self.names, (self.chunks & rows).map(Table.take), list(rows.stream(len)), self)

    def changed(self, names: Sequence[str], change: Callable[[Table], Table]) -> Dataset:
        return ChunkedTable(names, self.chunks.map(change), self.sizes, self)

    def dtype(self, name: str) -> Any:
        return self._kind(name).dtype

    def holds(self, name: str) -> str:
        return self._kind(name).holds

    def levels(self, name: str) -> list[Level]:
        return self._held_factor(name)[0]

    def few_values(self, name: str, most: int) -> Array | None:
        if (name, most) not in self._few:
            values = self._held_numbers(name).reduce(
                lambda x: np.sort(pd.unique(x))[: most + 1], lambda a, b: np.union1d(a, b)[: most + 1]
            )
            self._few[name, most] = values if len(values) <= most else None
        return self._few[name, most]

    def in_memory(self) -> Table:
        """Each column is gathered when it is first used."""
        table = Table(self.names, self._gathered, self._index)
        table.reserved, table.respelt = self.reserved, self.respelt
        return table

    @cached_property
    def _index(self) -> "pd.Index[Any]":
        first, *rest = self.chunks.stream(lambda part: part.index)
        return first.append(rest)

    def _gathered(self, name: str) -> "pd.Series[Any]":
        if self.is_date(name) or self.is_duration(name) or self.holds_lists(name):
            return cast("pd.Series[Any]", pd.concat(list(self.chunks.stream(lambda part: part.column(name)))))
        if self.is_numeric(name):
            return pd.Series(concatenated(self._held_numbers(name)), self._index, name=name)
        levels, codes = [level for level in self.levels(name) if level is not None], self._held_factor(name)[1]
        known = concatenated(codes.map(lambda own: np.where(own < len(levels), own, -1)))
        ordered = getattr(self.dtype(name), "ordered", False)
        values = pd.Categorical.from_codes(known, pd.Index(levels, dtype=object), ordered)
        return pd.Series(values, self._index, name=name)

    def _kind(self, name: str) -> _Kind:
        self.require_column(name)
        if name not in self._kinds:
            # Reading may be slow, so a column's numbers are kept while its kind is found.
            read = self.chunks.map(lambda part: _kind_and_numbers(part, name)).keep()
            kinds = [kind for kind in read.stream(lambda own: own[0]) if kind is not None]
            # One chunk of text makes the column a factor.
            self._kinds[name] = min(
                kinds, key=lambda kind: kind.is_numeric, default=_Kind(True, "empty", np.dtype(float))
            )
            if self._kinds[name].is_numeric:
                self._numbers[name] = read.map(lambda own: own[1])
        return self._kinds[name]

    def _held_numbers(self, name: str) -> Source[Array]:
        if not self.is_numeric(name) and name not in self._numbers:
            self._numbers[name] = self.chunks.map(lambda part: part.numbers(name)).keep()
        return self._numbers[name]

    def _held_factor(self, name: str) -> tuple[list[Level], Source[Codes]]:
        if name not in self._factors:
            dtype, factors = self.dtype(name), self.chunks.map(lambda part: part.factor(name)).keep()
            found = factors.reduce(lambda own: {label(level): level for level in own.levels}, partial(_joined, name))
            # The chunks of a file may differ in how they spell a level.
            usual = merged_spellings(name, list(found)) if self.respelt else dict(zip(found, found, strict=True))
            levels = in_order(found[own] for own in dict.fromkeys(usual.values()))
            if getattr(dtype, "ordered", False):
                rank = {str(level): i for i, level in enumerate(dtype.categories)}
                levels.sort(key=lambda level: rank.get(label(level), len(rank)))
            position = {label(level): i for i, level in enumerate(levels)}
            self._factors[name] = (
                levels,
                factors.map(partial(_codes, {own: position[usual[own]] for own in found})).keep(),
            )
        return self._factors[name]


def _kind_and_numbers(part: Table, name: str) -> tuple[_Kind | None, Array]:
    """A chunk in which the column is empty has no say in its kind."""
    if part.column(name).isna().all():
        return None, np.full(len(part), np.nan)
    kind = _Kind(part.is_numeric(name), part.holds(name), part.dtype(name))
    return kind, part.numbers(name) if kind.is_numeric else np.zeros(0)


def _joined(name: str, a: dict[str, Level], b: dict[str, Level]) -> dict[str, Level]:
    if len(merged := a | b) > MOST_LEVELS:
        raise DataError(f"Column '{name}' has over {MOST_LEVELS:,} levels, which is the limit.")
    return merged


def _codes(position: dict[str, int], factor: Factor) -> Codes:
    return np.array([position[label(level)] for level in factor.levels], dtype=np.int32)[factor.codes]


def _knowing_numbers(name: str, part: Table, values: Array) -> Table:
    return part.knowing({name: values}, {})


def _knowing_codes(name: str, levels: list[Level], part: Table, codes: Codes) -> Table:
    return part.knowing({}, {name: Factor(codes, levels)})
