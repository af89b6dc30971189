"""What the solvers minimise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ogive.arrays import NUMPY, Array, moments
from ogive.chunked import Bundle
from ogive.data.rows import Rows
from ogive.families import Family


class Loss(Protocol):
    """A sum over rows of a smooth function of each row's linear predictor."""

    @property
    def rows(self) -> Rows: ...

    @property
    def unit(self) -> float:
        """A change in the linear predictor that counts as large."""

    @property
    def quadratic(self) -> bool: ...

    @property
    def unbounded(self) -> bool:
        """Whether the minimum may lie at an infinite coefficient."""

    def derivatives(self, part: slice, eta: Array, expected: bool = False) -> tuple[float, Array, Array]: ...

    @property
    def scale_is_known(self) -> bool: ...

    def scale(self, eta: Array, freedom: float) -> float:
        """The dispersion by which the loss is too large to be a log-likelihood."""


@dataclass(frozen=True)
class Deviance(Bundle):
    """Half the deviance."""

    family: Family
    rows: Rows
    #: Whether the family's dispersion is known, rather than to be estimated.
    known: bool = False
    cautious: bool = False

    def __post_init__(self) -> None:
        # Computed once here, so that each chunk gets a view.
        _ = self.rows.rate, self.rows.volume

    @cached_property
    def unit(self) -> float:
        if not self.family.link.has_units:
            return 1.0
        mean, sd = moments(self.rows.rate - self.rows.offset, self.rows.volume)
        return max(sd, 1e-6 * abs(mean)) or 1.0

    @property
    def quadratic(self) -> bool:
        return self.family.quadratic

    @property
    def unbounded(self) -> bool:
        return self.family.has_zero and not self.family.link.has_units

    def derivatives(self, part: slice, eta: Array, expected: bool = False) -> tuple[float, Array, Array]:
        return self.family.derivatives(self.rows.take(part), eta, expected)

    @property
    def scale_is_known(self) -> bool:
        return self.known or not self.family.scaled

    def scale(self, eta: Array, freedom: float) -> float:
        if not self.family.scaled:
            return 1.0
        if self.known:
            return self.family.dispersion
        estimate = self.family.cautious_scale if self.cautious else self.family.error_scale
        return estimate(self.rows, self.family.link.rate(NUMPY, eta), freedom)


@dataclass(frozen=True)
class DispersionLoss(Bundle):
    """Minus the log-likelihood, as a function of each row's log dispersion, at fixed expected rates."""

    family: Family
    rows: Rows
    mu: Array

    unit = 1.0
    quadratic = False
    unbounded = False
    scale_is_known = True

    def derivatives(self, part: slice, eta: Array, expected: bool = False) -> tuple[float, Array, Array]:
        rows, h = self.rows.take(part), 2e-4
        low, value, high = (
            -rows.repeats * self.family.log_density(NUMPY, rows, self.mu[part], np.exp(eta + shift))
            for shift in (-h, 0, h)
        )
        slope = (high - low) / (2 * h)
        return float(value.sum()), slope, np.maximum((high - 2 * value + low) / h**2, 0.05 * abs(slope))

    def scale(self, eta: Array, freedom: float) -> float:
        return 1.0
