"""What the solvers minimise: a sum over rows of a smooth function of each row's linear predictor."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from ogive.arrays import NUMPY, Array, constant
from ogive.data.outcomes import Outcomes, by_volume
from ogive.data.rows import Rows
from ogive.families import MEAN, Family
from ogive.families.base import Derivatives
from ogive.sources import Source


@dataclass(frozen=True)
class BatchLoss:
    offset: Array
    #: From a run of the batch's rows, their predictor, and whether the expected curvature is wanted.
    derivatives: Callable[[slice, Array, bool], Derivatives]


class Loss(ABC):
    rows: Source[Rows]

    @property
    @abstractmethod
    def batches(self) -> Source[BatchLoss]: ...

    @property
    def unit(self) -> float:
        """A change in the linear predictor that counts as large."""
        return 1.0

    @property
    def is_quadratic(self) -> bool:
        return False

    @property
    def is_unbounded(self) -> bool:
        """Whether the minimum may lie at an infinite coefficient."""
        return False

    @property
    def known_scale(self) -> float | None:
        """The dispersion by which the loss is too large to be a log-likelihood, unless it must be estimated."""
        return 1.0

    def scale(self, eta: Source[Array], freedom: float) -> float:
        return 1.0


@dataclass(frozen=True)
class Deviance(Loss):
    """Half the deviance, in the mean's predictor."""

    family: Family
    rows: Source[Rows]
    dispersion_is_given: bool = False
    #: Whether variances are estimated against its scale.
    is_shrunk: bool = False

    @cached_property
    def batches(self) -> Source[BatchLoss]:
        family = self.family

        def loss(rows: Rows) -> BatchLoss:
            # Computed once here, so that each run gets a view.
            _ = rows.rate, rows.volume
            return BatchLoss(
                rows.offset, lambda part, eta, expected: family.derivatives(rows.take(part), eta, expected)
            )

        return self.rows.map(loss)

    @cached_property
    def unit(self) -> float:
        if not self.family.link.has_units:
            return 1.0
        mean, sd = by_volume(self.rows, lambda rows: rows.rate - rows.offset).moments()
        return max(sd, 1e-6 * abs(mean)) or 1.0

    @property
    def is_quadratic(self) -> bool:
        return self.family.is_quadratic

    @property
    def is_unbounded(self) -> bool:
        return self.family.support.has_zero and not self.family.link.has_units

    @property
    def known_scale(self) -> float | None:
        if not self.family.dispersion_is_scale:
            return 1.0
        return self.family.dispersion if self.dispersion_is_given else None

    def scale(self, eta: Source[Array], freedom: float) -> float:
        if self.known_scale is not None:
            return self.known_scale
        estimate = self.family.shrinkage_scale if self.is_shrunk else self.family.error_scale
        return estimate(Outcomes(self.rows, rates(self.family, eta)), freedom)


@dataclass(frozen=True)
class ParameterLoss(Loss):
    """Minus the log-likelihood, in the predictor of another parameter than the mean, at fixed expected rates."""

    family: Family
    parameter: str
    rows: Source[Rows]
    mu: Source[Array]

    @cached_property
    def batches(self) -> Source[BatchLoss]:
        family, parameter = self.family, self.parameter

        def loss(rows: Rows, mu: Array) -> BatchLoss:
            def derivatives(part: slice, eta: Array, expected: bool) -> Derivatives:
                return family.derivatives_in(parameter, rows.take(part), {MEAN: mu[part]}, eta)

            return BatchLoss(constant(len(rows), 0.0), derivatives)

        return (self.rows & self.mu).map(loss)


def rates(family: Family, eta: Source[Array]) -> Source[Array]:
    return eta.map(lambda own: family.link.rate(NUMPY, own))
