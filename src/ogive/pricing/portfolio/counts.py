"""What claim counts add to a book's total by not being Poisson.

Policies are grouped by their mean payment. If a group's payments have the transform 1 + u, a policy's total has the
log transform K(ratio * u), where K is the log generating function of its count, and `ratio` is its mean payment over
the group's. That keeps every mean and variance exact. Most policies' K is a short power series, and those add up.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.arrays import Array, Codes, Mask, floats, sum_by
from ogive.distributions import Distribution, Poisson
from ogive.pricing.policies import Policies
from ogive.threads import ranges, threaded

#: The finest width of a group, in the log of the mean payment.
WIDTH = 0.01
#: A transform below exp(-NEGLIGIBLE) of its peak counts as 0.
NEGLIGIBLE = 40.0
POWERS = np.arange(2, 13)[:, None]


@dataclass(frozen=True)
class Singles:
    """Policies whose series converges too slowly, so that their K is evaluated as it stands."""

    counts: Distribution
    payment: Array
    groups: Codes

    def parts(self, frequencies: int) -> Iterator[Singles]:
        for part in ranges(0, len(self.groups), max(1, 2**17 // frequencies)):
            yield Singles(self.counts[part], self.payment[part], self.groups[part])

    def excess(self, u: Any) -> Any:
        """K(u) less its linear term, with a column per policy."""
        with np.errstate(all="ignore"):
            return self.counts.log_pgf(u) - self.counts.mean() * u


@dataclass(frozen=True)
class Counts:
    """Sums by group. A key may be listed more than once."""

    keys: Codes
    claims: Array
    paid: Array
    #: The group's transform is at most exp(damping * Re u).
    damping: Array
    #: The coefficients of u^2, u^3, ..., for a mean payment of exp(key * WIDTH).
    series: Array
    singles: tuple[Singles, ...]

    def __add__(self, other: Counts) -> Counts:
        keys, codes = np.unique(np.append(self.keys, other.keys), return_inverse=True)
        joined = np.hstack([np.vstack([c.claims, c.paid, c.damping, c.series]) for c in (self, other)])
        sums = floats([sum_by(codes, row) for row in joined])
        return Counts(keys, sums[0], sums[1], sums[2], sums[3:], self.singles + other.singles)


def group_keys(policies: Policies) -> Codes:
    if isinstance(policies.counts, Poisson):
        return np.zeros(len(policies), dtype=np.int32)
    # Policies that pay next to nothing need no groups of their own.
    return np.round(np.log(np.maximum(policies.payment, 1e-100)) / WIDTH).astype(np.int32)


def expand(policies: Policies, keys: Codes) -> tuple[Array, Array, Mask]:
    """Each policy's damping and series, and whether it is single, in which case its series is 0."""
    counts, rows = policies.counts, len(policies)
    if isinstance(counts, Poisson):
        return policies.count, np.broadcast_to(0.0, (len(POWERS), rows)), np.zeros(rows, dtype=bool)
    none, one = counts.pdf(0), counts.pdf(1)
    damping, codes = none * one / (none + one + 1e-300), np.unique(keys, return_inverse=True)[1]
    # Beyond this size of u, the group's own transform is negligible.
    reach = 1.2 * np.sqrt(2 * NEGLIGIBLE / np.maximum(sum_by(codes, damping), NEGLIGIBLE / 2))[codes]
    series = np.empty((len(POWERS) + 1, rows))

    def fill(part: slice) -> None:
        with np.errstate(all="ignore"):
            plain, logs = counts[part].pgf_series(len(series)), series[:, part]
            for k in range(len(series)):
                logs[k] = plain[k] - sum((j + 1) * logs[j] * plain[k - 1 - j] for j in range(k)) / (k + 1)

    threaded(fill, ranges(0, rows, 8192))
    with np.errstate(all="ignore"):
        single = ~((abs(series[-2:]) * reach ** (POWERS[-2:] - 1)).sum(axis=0) <= 1e-7 * policies.count)
    ratio = policies.payment * np.exp(-WIDTH * keys)
    return damping, np.where(single, 0, series[1:]) * ratio**POWERS, single


def summarise(policies: Policies, keys: Codes) -> Counts:
    damping, series, single = expand(policies, keys)
    distinct, codes = np.unique(keys, return_inverse=True)
    sums = floats([sum_by(codes, row, len(distinct)) for row in (policies.count, policies.premium, damping, *series)])
    rows = np.flatnonzero(single & (policies.payment > 0))
    singles = (Singles(policies.counts[rows], policies.payment[rows], keys[rows]),) if len(rows) else ()
    return Counts(distinct, sums[0], sums[1], sums[2], sums[3:], singles)
