"""A table that is read one chunk of rows at a time."""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, Mask
from ogive.chunked import Bundle, Chunked, each, positions, stream, total
from ogive.data.levels import Factor, Level, identity, in_order, label
from ogive.data.table import Table


class ChunkedTable(Table, Bundle):
    """Its numbers and codes are chunked, and `each` gives a function one plain Table at a time.

    Only `column` gathers rows in memory, for the models that need them all at once.
    """

    is_in_memory = False

    def __init__(self, names: Sequence[str], chunks: Any, respelt: bool = False) -> None:
        self.names, self.chunks, self.reserved, self.is_trusted, self.origin = (
            list(names),
            chunks,
            frozenset(),
            False,
            "",
        )
        #: Whether spellings of one level are merged, as they are within each chunk of a file.
        self.respelt = respelt
        self._columns, self._factors, self._distinct = {}, {}, {}
        self._kinds: dict[str, tuple[bool, Any]] = {}

    def __len__(self) -> int:
        return len(self.chunks)

    @cached_property
    def index(self) -> "pd.Index[Any]":  # type: ignore[override]
        first, *rest = stream(operator.attrgetter("index"), self.chunks)
        return first.append(rest)  # type: ignore[no-any-return]

    def _read(self, name: str) -> "pd.Series[Any]":
        if not self.is_numeric(name):
            factor = self.factor(name)
            codes = np.concatenate(list(stream(np.asarray, factor.codes)))
            levels = [level for level in factor.levels if level is not None]
            values = pd.Categorical.from_codes(
                np.where(codes < len(levels), codes, -1),
                pd.Index(levels, dtype=object),
                getattr(self.dtype(name), "ordered", False),
            )
            return pd.Series(values, self.index, name=name)
        return pd.Series(np.concatenate(list(stream(Table.numbers, self.chunks, name))), self.index, name=name)

    def in_memory(self) -> Table:
        table = Table(self.names, self.column, self.index)
        return table.reserving(self.reserved)

    def _kind(self, name: str) -> tuple[bool, Any]:
        self.require_column(name)
        if name not in self._kinds:
            # A chunk in which the column is empty has no say.
            kinds = total(
                lambda part: [(part.is_numeric(name), part.dtype(name))] * bool(part.column(name).notna().any()),
                self.chunks,
            )
            self._kinds[name] = min(kinds, key=operator.itemgetter(0), default=(True, np.dtype(float)))
        return self._kinds[name]

    def is_numeric(self, name: str) -> bool:
        return self._kind(name)[0]

    def dtype(self, name: str) -> Any:
        return self._kind(name)[1]

    def numbers(self, name: str) -> Array:
        self.require_column(name)
        return each(Table.numbers, self.chunks, name)

    def constant(self, value: float) -> Array:
        return each(Table.constant, self.chunks, value)

    def factor(self, name: str) -> Factor:
        if name not in self._factors:
            dtype, key = self.dtype(name), identity if self.respelt else label

            def own(part: Table) -> dict[str, Level]:
                return {key(level): level for level in part.factor(name).levels}

            levels = in_order(total(own, self.chunks, merge=lambda a, b: b | a).values())
            if getattr(dtype, "ordered", False):
                rank = {str(level): i for i, level in enumerate(dtype.categories)}
                levels.sort(key=lambda level: rank.get(label(level), len(rank)))
            position = {key(level): i for i, level in enumerate(levels)}
            self._factors[name] = Factor(each(_codes, self.chunks, name, position, key), levels)
        return self._factors[name]

    def distinct(self, name: str) -> tuple[Codes, Array]:
        if name not in self._distinct:
            values = total(lambda part: part.distinct(name)[1], self.chunks, merge=np.union1d)
            self._distinct[name] = np.searchsorted(values, self.numbers(name)).astype(np.int32), values
        return self._distinct[name]

    def _but(self, names: Sequence[str], function: Callable[..., Table], *arguments: Any) -> "ChunkedTable":
        table = ChunkedTable(names, each(function, self.chunks, *arguments), self.respelt)
        table.reserved = self.reserved
        return table

    def take(self, rows: Any) -> Table:
        return self._but(self.names, Table.take, rows) if isinstance(rows, Chunked) else self.in_memory().take(rows)

    def with_column(self, name: str, column: Any) -> Table:
        if not isinstance(column, Chunked):
            raise TypeError(f"For data that are read in chunks, '{name}' must be a column of the data. Give its name.")
        return self._but(
            [*self.names, *[name] * (name not in self.names)], Table.with_column, name, each(pd.Series, column)
        )

    def without(self, names: Collection[str]) -> Table:
        return self._but([name for name in self.names if name not in names], Table.without, names)

    def refuse(self, names: Sequence[str], bad: Mask, fault: str, remedy: str) -> NoReturn:
        total(lambda part, own: part.refuse(names, own, fault, remedy) if own.any() else 0, self.chunks, bad)
        raise AssertionError("No chunk had the fault.")


def _codes(part: Table, name: str, position: dict[str, int], key: Callable[[Level], str]) -> Codes:
    factor = part.factor(name)
    return np.array([position[key(level)] for level in factor.levels], dtype=np.int32)[factor.codes]


def scattered(rows: Codes, seed: int | None) -> Array:
    """A uniform number for each position, the same however the rows are cut into chunks."""
    # SplitMix64's mixing function.
    x = rows.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.random.default_rng(seed).integers(
        2**63, dtype=np.uint64
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return (x >> np.uint64(11)) / 2.0**53


def sample_rows(table: Table, about: int, seed: int | None) -> Table:
    """About this many rows at random, or all if there are no more, in memory."""
    if len(table) <= about:
        return table.in_memory()
    return table.take(np.flatnonzero(scattered(positions(table), seed) < about / len(table))).in_memory()
