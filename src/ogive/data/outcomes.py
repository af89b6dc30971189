"""Responses beside their expected rates: what a family's dispersion and shape are estimated from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from ogive.arrays import Array, Mask, dot
from ogive.data.rows import Rows
from ogive.data.weighted import Weighted
from ogive.sources import InMemory, Source, add
from ogive.threads import ranges, threaded

#: So many rows stay in the processor's cache through the steps of a density.
_RUN = 32_768


@dataclass(frozen=True)
class Outcomes:
    rows: Source[Rows]
    #: The expected rates.
    mu: Source[Array]

    @classmethod
    def of(cls, rows: Rows, mu: Array) -> Outcomes:
        """Of rows in memory."""
        return cls(InMemory(rows), InMemory(mu))

    def total[T](self, function: Callable[[Rows, Array], T]) -> T:
        """The sum over all rows, of which the function gives some rows' part."""
        state = np.geterr()

        def by_runs(rows: Rows, mu: Array) -> T:
            if len(rows) <= _RUN:
                return function(rows, mu)
            each = np.errstate(**state)(lambda part: function(rows.take(part), mu[part]))
            return reduce(add, threaded(each, ranges(0, len(rows), _RUN)))

        return (self.rows & self.mu).reduce(by_runs)

    def weighted(self, function: Callable[[Rows, Array], tuple[Array, Array]]) -> Weighted:
        """Values and their weights, worked out once."""
        return Weighted((self.rows & self.mu).map(function).keep())

    def where(self, marked: Source[Mask]) -> Outcomes:
        return Outcomes(
            (self.rows & marked).map(Rows.take).keep(), (self.mu & marked).map(lambda mu, some: mu[some]).keep()
        )

    @cached_property
    def claims(self) -> Outcomes:
        """The rows whose response is positive."""
        return self.where(self.rows.map(lambda rows: rows.y > 0))

    @cached_property
    def count(self) -> float:
        """The number of rows, with their repeats."""
        return count_of(self.rows)

    def actual_over_expected(self) -> float:
        actual, expected = self.total(lambda rows, mu: (dot(rows.volume, rows.rate), dot(rows.volume, mu)))
        return actual / (expected or np.nan)


def count_of(rows: Source[Rows]) -> float:
    return rows.reduce(lambda own: float(own.repeats.sum()))


def observations_in(rows: Source[Rows]) -> float:
    return rows.reduce(lambda own: dot(own.weights, own.repeats))


def by_volume(rows: Source[Rows], values: Callable[[Rows], Array]) -> Weighted:
    return Weighted(rows.map(lambda own: (values(own), own.volume)))


def mean_rate(rows: Source[Rows]) -> float:
    claims, volume = rows.reduce(lambda own: (dot(own.volume, own.rate), float(own.volume.sum())))
    return claims / volume


def dispersed(rows: Source[Rows], relative: Source[Array]) -> Source[Rows]:
    """With these relative dispersions."""
    return (rows & relative).map(lambda own, values: own.but(relative_dispersion=values))


def gathered(rows: Source[Rows]) -> Rows:
    return Rows.joined(list(rows.stream(lambda own: own)))
