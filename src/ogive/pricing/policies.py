"""Policies as laws: how many claims each has, how large they are, and what is paid of each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ogive.arrays import Array, Mask, constant, floats
from ogive.data.frames import as_column
from ogive.data.rows import read_amount
from ogive.data.table import Table
from ogive.distributions import Distribution
from ogive.errors import DataError
from ogive.predictors import Fitted

#: A number for all policies, the name of a column, or a value for each policy.
Term = Any


@dataclass(frozen=True)
class Policies:
    """The rows that have exposure. A claim of X pays min(max(X - deductible, 0), limit)."""

    counts: Distribution
    sizes: Distribution
    deductible: Array
    limit: Array
    #: Which rows of the data these are.
    exposed: Mask

    @classmethod
    def of(cls, frequency: Fitted, severity: Fitted, table: Table, deductible: Term, limit: Term) -> Policies:
        terms = read_term(table, "deductible", deductible, 0.0), read_term(table, "limit", limit, np.inf)
        exposure = frequency.exposed(table)[1]
        if not (exposed := exposure > 0).all():
            rows = np.flatnonzero(exposed)
            table, exposure, terms = table.take(rows), exposure[rows], (terms[0][rows], terms[1][rows])
        sizes = severity.law(table, constant(len(table), 1.0))
        return cls(frequency.law(table, exposure), sizes, *terms, exposed)

    def __len__(self) -> int:
        return len(self.deductible)

    @cached_property
    def count(self) -> Array:
        return self.counts.mean()

    @cached_property
    def payment(self) -> Array:
        """The mean payment per claim, counting claims below the deductible as 0."""
        if not _is_whole(self.deductible, self.limit):
            self.require_positive_sizes()
        return mean_payment(self.sizes, self.deductible, self.limit)

    def require_positive_sizes(self) -> None:
        if self.sizes.lowest < 0 and (chance := float(self.sizes.cdf(-1e-300).max(initial=0))) > 1e-5:
            raise DataError(
                f"The severity model gives a negative claim a chance of up to {chance:.2g}, so it cannot price a "
                "deductible, a limit or a portfolio. Give it a family of amounts, such as gamma."
            )

    @property
    def premium(self) -> Array:
        return self.count * self.payment

    @cached_property
    def variance(self) -> Array:
        square = mean_square(self.sizes, self.deductible, self.limit)
        return np.maximum(self.count * square + (self.counts.var() - self.count) * self.payment**2, 0)

    @cached_property
    def log_no_payment(self) -> Array:
        """The log of the chance that nothing is paid."""
        paying = self.sizes.sf(self.deductible) * (self.limit > 0)
        if self.sizes.lowest < 0 and _is_whole(self.deductible, self.limit):
            paying = np.ones(len(self))
        with np.errstate(all="ignore"):
            return floats(self.counts.log_pgf(-paying))

    def spread(self, values: Array) -> Array:
        """Values for all the rows of the data, with 0 for those that have no exposure."""
        out = np.zeros(len(self.exposed))
        out[self.exposed] = values
        return out


def _is_whole(deductible: Array, limit: Array) -> bool:
    return not deductible.any() and bool(np.isinf(limit).all())


def mean_payment(sizes: Distribution, deductible: Array, limit: Array) -> Array:
    return sizes.mean() if _is_whole(deductible, limit) else sizes.layer(deductible, limit)


def mean_square(sizes: Distribution, deductible: Array, limit: Array) -> Array:
    if _is_whole(deductible, limit):
        return sizes.var() + sizes.mean() ** 2
    return sizes.layer_square(deductible, limit)


def read_term(table: Table, what: str, term: Term, default: float) -> Array:
    if term is None or (np.ndim(term) == 0 and not isinstance(term, str)):
        value = default if term is None else float(term)
        if not (0 <= value < np.inf or value == default):
            raise DataError(f"The {what} must be zero or more{', and finite' * (default == 0)}, not {term!r}.")
        return constant(len(table), value)
    name = term if isinstance(term, str) else what
    column = table.column(term) if isinstance(term, str) else as_column(term, table, what, True)
    if column.dtype.kind == "O":
        column = column.astype(object).mask(column.astype(str).str.lower() == "inf", np.inf)
    unlimited = (column == np.inf).to_numpy(dtype=bool, na_value=False) & (default == np.inf)
    finite = table.with_column(name, column.mask(unlimited, 0) if unlimited.any() else column)
    remedy = "For no limit, write inf." if default == np.inf else f"For no {what}, write 0."
    finite.require(name, ~np.isnan(finite.numbers(name)), "is missing", remedy)
    return floats(np.where(unlimited, np.inf, read_amount(finite, name)))
