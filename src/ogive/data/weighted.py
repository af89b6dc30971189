"""A number with a weight for each row, and its exact summaries, wherever the rows are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ogive.arrays import Array, Codes, Mask, constant, dot, floats, sum_by
from ogive.sources import InMemory, Source

#: Up to this many rows in memory, it is quickest to find quantiles by sorting them all.
_SORTED = 100_000


@dataclass(frozen=True)
class Weighted:
    batches: Source[tuple[Array, Array]]

    @classmethod
    def of(cls, x: Array, weights: Array | None = None) -> Weighted:
        """Of arrays in memory."""
        return cls(InMemory((x, constant(len(x), 1.0) if weights is None else weights)))

    def total[T](self, function: Callable[[Array, Array], T]) -> T:
        """The sum over all rows, of which the function gives some rows' part."""
        return self.batches.reduce(lambda pair: function(*pair))

    def mapped(self, function: Callable[[Array, Array], tuple[Array, Array]]) -> Weighted:
        return Weighted(self.batches.map(lambda pair: function(*pair)))

    def kept(self) -> Weighted:
        return Weighted(self.batches.keep())

    def where(self, test: Callable[[Array], Mask]) -> Weighted:
        return self.mapped(lambda x, weights: (x[(some := test(x))], weights[some]))

    @cached_property
    def count(self) -> int:
        return self.total(lambda x, _: len(x))

    @cached_property
    def mass(self) -> float:
        return self.total(lambda _, weights: float(weights.sum()))

    def mean_of(self, function: Callable[[Array], Array]) -> float:
        return self.total(lambda x, weights: dot(function(x), weights)) / self.mass

    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        mean = self.mean_of(lambda x: x)
        return mean, self.mean_of(lambda x: (x - mean) ** 2) ** 0.5

    def extent(self) -> tuple[float, float]:
        """The lowest and the highest value that is not missing."""

        def ends(pair: tuple[Array, Array]) -> tuple[float, float]:
            return float(np.fmin.reduce(pair[0], initial=np.inf)), float(np.fmax.reduce(pair[0], initial=-np.inf))

        return self.batches.reduce(ends, lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))

    def tally(self) -> tuple[Array, Array]:
        """The distinct values in order, and the weight at each."""
        return self.batches.reduce(lambda pair: tally(*pair), merged_tallies)

    def quantiles(self, p: Array) -> Array:
        """Quantiles that are values of x, so that a weight of 2 acts as a repeated row."""
        if isinstance(self.batches, InMemory) and self.count <= _SORTED:
            x, weights = self.batches.values[0]
        else:
            x, weights = self._near_quantiles(p)
        order = np.argsort(x, kind="stable")
        return floats(x[order[_reaching(weights[order], p)]])

    def row_quantile(self, p: float) -> float:
        """The value at or just below the quantile in which each row counts once."""
        if isinstance(self.batches, InMemory):
            return float(np.quantile(self.batches.values[0][0], p, method="lower"))
        rank = np.floor((self.count - 1) * p) + 1
        return float(self.mapped(lambda x, _: (x, np.ones(len(x)))).quantiles(np.array([rank / self.count]))[0])

    def _near_quantiles(self, p: Array) -> tuple[Array, Array]:
        """Few values with the same quantiles: the line is cut into cells, and one with no quantile becomes a value."""
        step = self.count // int(np.clip(self.count // 1000, 16 * len(p), 2**20)) + 1
        samples = self.batches.stream(lambda pair: pair[0][::step].copy())
        edges = np.unique(np.concatenate([[self.extent()[0]], *samples]))
        cells = self.batches.map(lambda pair: np.searchsorted(edges[1:], pair[0], "right").astype(np.int32)).keep()
        masses = (self.batches & cells).reduce(lambda pair, codes: sum_by(codes, pair[1], len(edges)))
        wanted = np.zeros(len(edges), dtype=bool)
        wanted[_reaching(masses, p)] = True
        inside = (self.batches & cells).stream(lambda pair, codes: tally(*(own[wanted[codes]] for own in pair)))
        values, totals = zip(*inside, strict=True)
        return np.concatenate([*values, edges[~wanted]]), np.concatenate([*totals, masses[~wanted]])


def tally(x: Array, weights: Array) -> tuple[Array, Array]:
    values, codes = np.unique(x, return_inverse=True)
    return values, sum_by(codes, weights)


def merged_tallies(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    return tally(np.append(a[0], b[0]), np.append(a[1], b[1]))


def quantiles(x: Array, weights: Array, p: Array) -> Array:
    return Weighted.of(x, weights).quantiles(p)


def moments(x: Array, weights: Array) -> tuple[float, float]:
    return Weighted.of(x, weights).moments()


def _reaching(weights: Array, p: Array) -> Codes:
    cumulative = np.cumsum(weights)
    # The nudge keeps rounding in the sum from moving a quantile that falls on a step.
    return np.asarray(np.searchsorted(cumulative, p * cumulative[-1] * (1 - 1e-11)))
