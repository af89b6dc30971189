"""A formula's columns as a network's inputs: piecewise-linear numbers, and codes for embeddings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ogive.arrays import Array, Codes, constant, floats, sum_by
from ogive.data.book import Book, observations
from ogive.data.table import Table
from ogive.data.weighted import quantiles
from ogive.terms.factors import Levels
from ogive.terms.inputs import input_columns
from ogive.terms.numbers import FEW_VALUES, Numeric
from ogive.terms.spec import Formula

#: A number's value gets an embedding of its own if it has this many rows.
_FREQUENT = 100


@dataclass(frozen=True)
class Quantity:
    """A number, as its position among its own quantiles: 0 at the first edge, 1 at the second, and so on."""

    number: Numeric
    edges: Array
    #: Where a missing value is placed, if training had any.
    filler: float | None
    #: The frequent values, sorted.
    frequent: Array
    #: Piece k is the position less k, clipped to [0, 1], less its mean, times the weight.
    piece_means: Array
    piece_weight: float

    @classmethod
    def fit(cls, number: Numeric, book: Book, bins: int) -> Quantity:
        values, totals, has_missing = number.distinct(book, observations)
        # Square roots keep a very common value from taking most of the edges.
        edges = np.unique(quantiles(values, np.sqrt(totals), np.linspace(0, 1, bins + 1)))
        frequent = values[:0]
        if bins > 1 and len(edges) < len(values) <= FEW_VALUES:
            frequent = values[number.distinct(book, lambda rows: constant(len(rows), 1.0))[1] >= _FREQUENT]
        middle = float(quantiles(values, totals, np.array([0.5]))[0])
        plain, pieces = cls(number, edges, middle if has_missing else None, frequent, values[:0], 1.0), len(edges) - 1
        positions = book.weighted(lambda table: plain.read(table)[0], observations).kept()
        means = positions.total(lambda own, weights: _piece_sums(own, weights, pieces)) / positions.mass
        # The pieces sum to the position, which then has variance 1 over the square root of their number.
        return replace(plain, piece_means=means, piece_weight=pieces**0.25 / (positions.moments()[1] or 1.0))

    @property
    def levels(self) -> int:
        return len(self.frequent) + (self.filler is not None)

    def read(self, table: Table) -> tuple[Array, Codes]:
        """Each row's position, and its code: a frequent value, then missing, or else -1."""
        x = self.number.read(table)
        missing, codes = np.isnan(x), np.full(len(x), -1)
        if self.filler is None:
            self.number.require_known(table, missing)
        x = np.clip(np.where(missing, self.filler or 0.0, x), self.edges[0], self.edges[-1])
        if len(self.frequent):
            slack = 1e-9 * (self.edges[-1] - self.edges[0])
            nearest = np.minimum(np.searchsorted(self.frequent, x - slack), len(self.frequent) - 1)
            codes = np.where(abs(self.frequent[nearest] - x) <= slack, nearest, -1)
        positions = floats(np.interp(x, self.edges, np.arange(len(self.edges))))
        return positions, np.where(missing, len(self.frequent), codes)


def _piece_sums(position: Array, share: Array, pieces: int) -> Array:
    piece = position.astype(np.intp)
    inside, beyond = sum_by(piece, share * (position - piece), pieces + 1), sum_by(piece, share, pieces + 1)
    return inside[:-1] + np.cumsum(beyond[::-1])[::-1][1:]


@dataclass(frozen=True)
class Encoder:
    quantities: tuple[Quantity, ...]
    factors: tuple[Levels, ...]
    take_new_levels: tuple[bool, ...]

    @classmethod
    def fit(cls, formula: Formula, book: Book, bins: int) -> Encoder:
        numbers, lenient = input_columns(formula, book.data)
        quantities = tuple(Quantity.fit(Numeric.of(variable, book.data), book, bins) for variable in numbers)
        return cls(quantities, tuple(Levels.fit(variable, book) for variable in lenient), tuple(lenient.values()))

    @cached_property
    def pieces(self) -> Array:
        """A column for each piece: a row per number that marks its own, then its start, mean and weight."""
        pieces = [
            (j, k, mean, own.piece_weight)
            for j, own in enumerate(self.quantities)
            for k, mean in enumerate(own.piece_means)
        ]
        owners, *rest = floats(pieces).reshape(-1, 4).T
        return np.vstack([owners == np.arange(len(self.quantities))[:, None], *rest])

    @property
    def sizes(self) -> list[int]:
        """The number of levels behind each code."""
        return [q.levels for q in self.quantities if q.levels] + [len(factor.levels) for factor in self.factors]

    def read(self, table: Table) -> tuple[Array, Codes]:
        """The positions, and the rows of the embedding table. Row 0 stays zero, for values with no embedding."""
        positions, codes = np.empty((len(table), len(self.quantities))), []
        for j, quantity in enumerate(self.quantities):
            positions[:, j], own = quantity.read(table)
            if quantity.levels:
                codes.append(own)
        codes += [factor.codes(table, allow) for factor, allow in zip(self.factors, self.take_new_levels, strict=True)]
        out, start = np.empty((len(table), len(codes)), dtype=np.int32), 1
        for j, (own, size) in enumerate(zip(codes, self.sizes, strict=True)):
            out[:, j], start = np.where(own < 0, 0, own + start), start + size
        return positions, out
