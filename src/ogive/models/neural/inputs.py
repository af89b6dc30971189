"""A formula's columns as a network's inputs: piecewise-linear numbers, and codes for embeddings."""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from ogive.arrays import Array, Codes, floats, moments, sum_by
from ogive.chunked import each, filled, kept, summed
from ogive.data.rows import Rows
from ogive.data.table import Table
from ogive.models.flexible import input_columns
from ogive.quantiles import quantiles
from ogive.terms.factors import Levels
from ogive.terms.numbers import FEW_VALUES, Steps, read_numbers, require_known, spread_of
from ogive.terms.spec import Formula, Variable

#: A number's value gets an embedding of its own if it has this many rows.
_FREQUENT = 100


@dataclass(frozen=True)
class Quantity:
    """A number, as its position among its own quantiles: 0 at the first edge, 1 at the second, and so on."""

    variable: Variable
    #: For an ordered factor, what turns its levels into ranks.
    ranks: Steps | None
    edges: Array
    #: Where a missing value is placed, if training had any.
    filler: float | None
    #: The frequent values, sorted.
    frequent: Array

    @classmethod
    def fit(cls, variable: Variable, table: Table, weights: Array, bins: int) -> "Quantity":
        ranks = Steps.fit(variable, table, weights) if variable.function == "fused" else None
        x = read_numbers(variable, table) if ranks is None else ranks.read(table)
        values, totals, has_missing = spread_of(variable, table, x, weights)
        # Square roots keep a very common value from taking most of the edges.
        edges = np.unique(quantiles(values, np.sqrt(totals), np.linspace(0, 1, bins + 1)))
        frequent = values[:0]
        if bins > 1 and len(edges) < len(values) <= FEW_VALUES:
            frequent = values[spread_of(variable, table, x, filled(x, 1.0))[1] >= _FREQUENT]
        middle = float(quantiles(values, totals, np.array([0.5]))[0])
        return cls(variable, ranks, edges, middle if has_missing else None, frequent)

    @property
    def levels(self) -> int:
        return len(self.frequent) + (self.filler is not None)

    def read(self, table: Table) -> tuple[Array, Codes]:
        """Each row's position, and its code: a frequent value, then missing, or else -1."""
        x = read_numbers(self.variable, table) if self.ranks is None else self.ranks.read(table)
        missing, codes = np.isnan(x), np.full(len(x), -1)
        if self.filler is None:
            require_known(self.variable, table, missing)
        x = np.clip(np.where(missing, self.filler or 0.0, x), self.edges[0], self.edges[-1])
        if len(self.frequent):
            slack = 1e-9 * (self.edges[-1] - self.edges[0])
            nearest = np.minimum(np.searchsorted(self.frequent, x - slack), len(self.frequent) - 1)
            codes = np.where(abs(self.frequent[nearest] - x) <= slack, nearest, -1)
        return floats(np.interp(x, self.edges, np.arange(len(self.edges)))), np.where(
            missing, len(self.frequent), codes
        )


@summed
def _piece_means(position: Array, share: Array, pieces: int) -> Array:
    piece = position.astype(np.intp)
    inside, beyond = sum_by(piece, share * (position - piece), pieces + 1), sum_by(piece, share, pieces + 1)
    return inside[:-1] + np.cumsum(beyond[::-1])[::-1][1:]


@dataclass(frozen=True)
class Encoder:
    quantities: tuple[Quantity, ...]
    #: Each factor, and whether it accepts unseen levels.
    factors: tuple[tuple[Levels, bool], ...]
    #: A column for each piece of each number: a row per number that marks its own, then its start, mean and weight.
    pieces: Array

    @classmethod
    def fit(cls, formula: Formula, table: Table, rows: Rows, bins: int) -> "Encoder":
        numbers, lenient = input_columns(formula, table)
        weights = rows.weights * rows.repeats
        quantities = tuple(Quantity.fit(variable, table, weights, bins) for variable in numbers)
        pieces, share = [], weights / weights.sum()
        for j, quantity in enumerate(quantities):
            position = kept(each(itemgetter(0), each(quantity.read, table)))
            # The pieces sum to the position, which then has variance 1 over the square root of their number.
            weight = 1 / (moments(position, share)[1] or 1.0) * (len(quantity.edges) - 1) ** 0.25
            pieces += [
                (j, k, mean, weight) for k, mean in enumerate(_piece_means(position, share, len(quantity.edges) - 1))
            ]
        factors = tuple((Levels.fit(variable, table, rows.volume), allow) for variable, allow in lenient.items())
        owners, *rest = floats(pieces).reshape(-1, 4).T
        return cls(quantities, factors, np.vstack([owners == np.arange(len(quantities))[:, None], *rest]))

    @property
    def sizes(self) -> list[int]:
        """The number of levels behind each code."""
        return [q.levels for q in self.quantities if q.levels] + [len(factor.levels) for factor, _ in self.factors]

    def read(self, table: Table) -> tuple[Array, Codes]:
        """The positions, and the rows of the embedding table. Row 0 stays zero, for values with no embedding."""
        positions, codes = np.empty((len(table), len(self.quantities))), []
        for j, quantity in enumerate(self.quantities):
            positions[:, j], own = quantity.read(table)
            codes += [own] * bool(quantity.levels)
        codes += [factor.codes(table, allow) for factor, allow in self.factors]
        out, start = np.empty((len(table), len(codes)), dtype=np.int32), 1
        for j, (own, size) in enumerate(zip(codes, self.sizes, strict=True)):
            out[:, j], start = np.where(own < 0, 0, own + start), start + size
        return positions, out
