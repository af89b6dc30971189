"""The rows as credibility sees them, and their sums by group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.arrays import NUMPY, Array, Codes, constant, dot, sum_by
from ogive.data.outcomes import mean_rate
from ogive.data.rows import Rows, read_complete
from ogive.data.table import Table
from ogive.models.sample import Sample
from ogive.sources import Source
from ogive.terms.term import Cells, columns_read


class Observed(NamedTuple):
    #: The rate or, with a prior, its ratio to that or its difference from it.
    y: Array
    volume: Array
    repeats: Array
    #: The number of a slope.
    x: Array
    #: Each row's group at each depth.
    codes: list[Codes]


@dataclass(frozen=True)
class Experience:
    batches: Source[Observed]
    sizes: list[int]
    count: float
    #: The variance within groups, where the family fixes it.
    within: float | None

    @classmethod
    def of(cls, sample: Sample, groups: Sequence[Cells], slope: str | None) -> Experience:
        family, has_prior, book = sample.family, sample.has_start, sample.book
        is_ratio = has_prior and not family.link.has_units

        def observed(table: Table, rows: Rows) -> Observed:
            y, volume = rows.rate, rows.volume
            if has_prior:
                prior = family.link.rate(NUMPY, rows.offset)
                y, volume = (
                    (y / prior, volume * (prior**2 / family.variance(rows, prior))) if is_ratio else (y - prior, volume)
                )
            return Observed(
                y, volume, rows.repeats, read_complete(table, slope, 0.0), [own.codes(table, False) for own in groups]
            )

        def variances(rows: Rows) -> Array:
            # Without a prior, the collective stands in for it.
            level = family.link.rate(NUMPY, rows.offset) if has_prior else constant(len(rows), collective)
            return np.array([dot(rows.volume, family.variance(rows, level) * np.ones(1)), rows.volume.sum()])

        within = None if family.has_dispersion else 1.0
        if within is not None and not is_ratio:
            collective = mean_rate(book.rows)
            within = float(np.divide(*book.rows.reduce(variances)))
        tables = book.data.batches(*columns_read([factor for cells in groups for factor in cells.factors]))
        return cls((tables & book.rows).map(observed).keep(), [len(cells) for cells in groups], book.count, within)

    def sums(self, *values: Callable[[Observed], Array | float]) -> Array:
        """For each of these, a row of its volume-weighted sums by lowest group."""
        size = self.sizes[-1]
        return self.batches.reduce(
            lambda own: np.array([sum_by(own.codes[-1], own.volume * value(own), size) for value in values])
        )

    def within_variance(self, expected: Callable[[Observed], Array], freedom: float) -> float:
        """A perfect fit gets a variance at the rounding of y, so that precisions stay finite."""
        squares, size = self.batches.reduce(
            lambda own: (dot(own.volume, (own.y - expected(own)) ** 2), dot(own.volume, own.y**2))
        )
        return max(squares, 1e-26 * size + 1e-150) / freedom
