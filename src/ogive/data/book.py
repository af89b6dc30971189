"""The rows that terms are fitted to, as summaries of their columns."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ogive.arrays import Array, Mask, constant, sum_by
from ogive.data.levels import Level
from ogive.data.outcomes import count_of, gathered
from ogive.data.rows import Rows, read_amount
from ogive.data.sampling import random_rows
from ogive.data.table import Dataset, Table
from ogive.data.weighted import Weighted, merged_tallies
from ogive.sources import InMemory, Source, add

#: How much each row counts.
Weigh = Callable[[Rows], Array]


@dataclass(frozen=True)
class Book:
    """Covariates, with each row's response and volume."""

    data: Dataset
    rows: Source[Rows]

    @classmethod
    def of(cls, table: Table, rows: Rows) -> Book:
        return cls(table, InMemory(rows))

    @classmethod
    def by_exposure(cls, data: Dataset, exposure: str | None) -> Book:
        """Rows with no response. Where the data lack the exposure, each counts once."""
        name = exposure if exposure in data.names else None
        rows = data.batches().map(
            lambda part: Rows.plain(constant(len(part), 0.0)).but(exposure=read_amount(part, name))
        )
        return cls(data, rows.keep())

    def in_memory(self) -> tuple[Table, Rows]:
        return self.data.in_memory(), gathered(self.rows)

    @cached_property
    def count(self) -> float:
        """The number of rows, with their repeats."""
        return count_of(self.rows)

    def total[T](
        self,
        function: Callable[[Table, Rows], T],
        numbers: Collection[str] = (),
        factors: Collection[str] = (),
        merge: Callable[[Any, Any], Any] = add,
    ) -> T:
        """The sum over all rows, of which the function gives some rows' part from the columns named."""
        return (self.data.batches(numbers, factors) & self.rows).reduce(function, merge)

    def weighted(
        self, read: Callable[[Table], Array], weigh: Weigh, numbers: Collection[str] = (), factors: Collection[str] = ()
    ) -> Weighted:
        batches = self.data.batches(numbers, factors) & self.rows
        return Weighted(batches.map(lambda table, rows: (read(table), weigh(rows))))

    def level_totals(self, name: str, weigh: Weigh) -> tuple[list[Level], Array]:
        """A factor's levels, and the weight at each."""
        size = len(levels := self.data.levels(name))
        return levels, self.total(lambda table, rows: sum_by(table.factor(name).codes, weigh(rows), size), (), [name])

    def value_totals(self, name: str, weigh: Weigh) -> tuple[Array, Array]:
        """A number's distinct values in order, with NaN last, and the weight at each."""

        def part(table: Table, rows: Rows) -> tuple[Array, Array]:
            codes, values = table.distinct(name)
            return values, sum_by(codes, weigh(rows))

        return self.total(part, [name], merge=merged_tallies)

    def where(self, marked: Source[Mask]) -> Book:
        some = marked.map(np.flatnonzero).keep()
        return Book(self.data.subset(some), (self.rows & some).map(Rows.take).keep())

    def informative(self) -> Book:
        """The rows that have exposure and weight."""
        return self.where(self.rows.map(lambda rows: rows.informative))

    def sample(self, about: int, seed: int | None) -> Book:
        """About this many rows at random, or all if there are no more."""
        return self if len(self.data) <= about else self.where(random_rows(self.data, about, seed))


def volume(rows: Rows) -> Array:
    return rows.volume


def observations(rows: Rows) -> Array:
    return rows.observations


def repeats(rows: Rows) -> Array:
    return rows.repeats
