"""A summary of a book that is enough for the law of its total, and that adds up over chunks of policies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Codes, dot, floats, sum_by
from ogive.distributions import NegativeBinomial, Poisson
from ogive.pricing.policies import Policies
from ogive.pricing.portfolio import cells, counts
from ogive.threads import ranges, threaded

_MOST_GROUPS = 32
_MOST_KNOTS = 3000


@dataclass(frozen=True)
class Book:
    sizes: dict[type, cells.Cells]
    counts: counts.Counts
    variance: float
    #: The total falls t below its mean with chance at most exp(-t^2 / (2 * lower_variance)).
    lower_variance: float
    log_no_payment: float

    @classmethod
    def of(cls, policies: Policies) -> Book:
        policies.require_positive_sizes()
        keys = counts.group_keys(policies)
        # The bound takes the variance of an infinitely divisible total, and the mean square of any other.
        squares = 0.0 if isinstance(policies.counts, Poisson | NegativeBinomial) else float((policies.premium**2).sum())
        sizes = cells.pool(each for _, each in cells.entries(policies, keys))
        variance = sum(float(each.sums[2].sum()) for each in sizes.values())
        variance += dot(policies.counts.var() - policies.count, policies.payment**2)
        return cls(
            sizes, counts.summarise(policies, keys), variance, variance + squares, float(policies.log_no_payment.sum())
        )

    def __add__(self, other: Book) -> Book:
        return Book(
            cells.pool(iter([*self.sizes.values(), *other.sizes.values()])),
            self.counts + other.counts,
            self.variance + other.variance,
            self.lower_variance + other.lower_variance,
            self.log_no_payment + other.log_no_payment,
        )

    @property
    def mean(self) -> float:
        return float(self.counts.paid.sum())

    @cached_property
    def _merged(self) -> Codes:
        """The group of each key: neighbours are merged until few are left."""
        keys, width = self.counts.keys, 1
        # The policies that together pay under a billionth of the total join the lowest group of the others.
        keys = np.maximum(keys, keys[np.argmax(np.cumsum(self.counts.paid) > 1e-9 * self.mean)])
        while len(np.unique(keys // width)) > _MOST_GROUPS:
            width += 1 + width // 4
        return np.unique(keys // width, return_inverse=True)[1]

    def group_of(self, keys: Codes) -> Codes:
        return np.asarray(self._merged[np.searchsorted(self.counts.keys, keys)])

    @cached_property
    def claims(self) -> Array:
        """The expected number of claims in each group."""
        return np.maximum(sum_by(self._merged, self.counts.claims), 1e-300)

    @cached_property
    def payment(self) -> Array:
        """Each group's mean payment."""
        return np.maximum(sum_by(self._merged, self.counts.paid) / self.claims, 1e-300)

    @cached_property
    def damping(self) -> Array:
        return sum_by(self._merged, self.counts.damping)

    def rescaled(self, series: Array, keys: Codes) -> Array:
        """Series for these keys, in terms of the u of their groups."""
        return floats(
            series * (np.exp(counts.WIDTH * keys) / self.payment[self.group_of(keys)]).clip(0, 1e9) ** counts.POWERS
        )

    @cached_property
    def series(self) -> Array:
        """The coefficients of u, u^2, ... in the log transform, with a column per group."""
        higher = [sum_by(self._merged, row) for row in self.rescaled(self.counts.series, self.counts.keys)]
        return np.vstack([self.claims, *higher])

    @cached_property
    def _weights(self) -> list[Any]:
        """For each kind of law, the expected payments by cell and group."""
        return [
            sparse.csr_array(
                (each.sums[1], (each.cell, self.group_of(each.keys[4]))), (each.cell.max() + 1, len(self.claims))
            )
            for each in self.sizes.values()
        ]

    def above(self, amounts: Array) -> Array:
        """The expected excess of the payments over each amount, and the number of those payments, by group."""

        def at(part: slice) -> Array:
            pairs = zip(self.sizes.values(), self._weights, strict=True)
            return floats(sum(np.stack([x @ weights for x in each.above(amounts[part])]) for each, weights in pairs))

        return np.concatenate(threaded(at, ranges(0, len(amounts), 32)), axis=1)

    @cached_property
    def typical_payment(self) -> float:
        return self.mean / float(self.above(np.zeros(1))[1].sum())

    @cached_property
    def stop_losses(self) -> list[Any]:
        """Each group's `above` as a cubic spline, with knots added wherever it was not yet right."""
        from scipy.interpolate import CubicHermiteSpline

        x = np.append(0, self.typical_payment * 4.0 ** np.arange(-14, 28))
        values = self.above(x)
        left = np.arange(len(x) - 1)
        while len(left) and len(x) < _MOST_KNOTS:
            width = x[left + 1] - x[left]
            middle = x[left] + width / 2
            found = self.above(middle)
            (a, slope_a), (b, slope_b), (value, slope) = (
                v.sum(axis=2) for v in (values[:, left], values[:, left + 1], found)
            )
            errors = abs((a + b) / 2 + width * (slope_b - slope_a) / 8 - value)
            errors += abs(1.5 * (a - b) - width * ((slope_a + slope_b) / 4 + slope)) / 4
            rough = (errors > 3e-7 * width * slope_a + 1e-13 * a + 1e-14 * self.mean) & (width > 1e-6 * middle)
            order = np.argsort(joined := np.append(x, middle))
            x, values = joined[order], np.concatenate([values, found], axis=1)[:, order]
            placed = np.searchsorted(x, middle[rough])
            left = np.concatenate([placed - 1, placed])
        end = min(int(np.count_nonzero(values[0].sum(axis=1) > 1e-15 * self.mean)) + 1, len(x))
        return [CubicHermiteSpline(x[:end], level[:end], -slope[:end]) for level, slope in values.transpose(2, 0, 1)]
