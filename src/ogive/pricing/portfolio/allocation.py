"""Each policy's expected claims in the years when the book's total passes its value at risk."""

from typing import Any

import numpy as np

from ogive.arrays import Array, floats
from ogive.distributions import Distribution
from ogive.pricing.policies import Policies
from ogive.pricing.portfolio import cells, counts
from ogive.pricing.portfolio.book import Book
from ogive.pricing.portfolio.lattice import Lattice, lowest_total


class Allocator:
    """With Poisson counts, a claim of y lies in the tail if the rest of the year, which has the total's own law, passes
    the value at risk less y. Other counts add a term for the company that a claim keeps, read off the transform.
    """

    def __init__(self, book: Book, law: Distribution, level: float) -> None:
        self.book, self.level = book, level
        at_risk = float(law.ppf(level)[0])
        tail = np.geomspace(1e-7, 0.5, 60)
        near = np.append(
            at_risk - law.ppf(np.concatenate([tail, 1 - tail, np.linspace(0, 1, 60)[1:-1]])), at_risk * (1 - 1e-6)
        )
        y = np.unique(
            np.concatenate(
                [[0], near[near > 0], max(at_risk, book.typical_payment) * np.geomspace(1e-7, 1, 100), [at_risk]]
            )
        )
        # E[g(Y)] from stop-losses, for the broken line through g(y) = y * P(total > at_risk - y).
        values = np.where(y >= at_risk, y, y * law.sf(at_risk - y))
        bends = np.diff(np.append(np.diff(values) / np.diff(y), 1), prepend=0)
        self.shares = {kind: bends @ each.above(y)[0] for kind, each in book.sizes.items()}
        self.lattice = None
        if at_risk > 0 and (book.counts.singles or book.series[1:].any()):
            low = lowest_total(book)
            self.lattice = lattice = Lattice(book, low + 1.5 * max(at_risk - low, book.mean - low if low else 0), True)
            weights = lattice.weights_up_to(at_risk)
            self.pulls: Any = np.column_stack([weights * lattice.size_biased(g) for g in range(len(book.claims))])
            u = lattice.u[: len(weights)]
            self.moments = floats([(k * u ** (k - 1) * self.pulls).sum(axis=0).real for k in counts.POWERS[:, 0]])

    def __call__(self, policies: Policies) -> Array:
        keys, out = counts.group_keys(policies), np.zeros(len(policies))
        for rows, each in cells.entries(policies, keys):
            kind = type(each.kind)
            out[rows] += each.sums[1] * self.shares[kind][self.book.sizes[kind].cells_of(each)]
        return policies.spread((out - self._company(policies, keys)) / (1 - self.level))

    def _company(self, policies: Policies, keys: Any) -> Array | float:
        """The higher terms of the counts sum to 0 over all years, so their sum below the tail is minus that in it."""
        if self.lattice is None:
            return 0.0
        _, series, single = counts.expand(policies, keys)
        out = floats((self.book.rescaled(series, keys) * self.moments[:, self.book.group_of(keys)]).sum(axis=0))
        rows, done = np.flatnonzero(single & (policies.payment > 0)), 0
        for part in counts.Singles(policies.counts[rows], policies.payment[rows], keys[rows]).parts(len(self.pulls)):
            u, groups = self.lattice.own_u(part, slice(len(self.pulls))), self.book.group_of(part.groups)
            with np.errstate(all="ignore"):
                change = part.counts.log_pgf(u * (1 + 1e-6)) - part.counts.log_pgf(u * (1 - 1e-6))
                # A jump of a whole turn in the logarithm is no change.
                change = change.real + 1j * np.arcsin(np.sin(change.imag))
                slope = np.nan_to_num(change / (2e-6 * u) - part.counts.mean())
            ratio = part.payment / self.book.payment[groups]
            out[rows[done : (done := done + len(groups))]] = ratio * (slope * self.pulls[:, groups]).sum(axis=0).real
        return out
