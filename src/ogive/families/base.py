"""What a family gives the learners."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ogive.arrays import NUMPY, Array, Namespace, Number, dot, is_constant
from ogive.data.outcomes import Outcomes
from ogive.data.rows import Roles, Rows
from ogive.data.table import Table
from ogive.distributions import Distribution
from ogive.families.likelihood import DISPERSION, MEAN, Parameters
from ogive.families.links import LOG, Link
from ogive.families.support import Support

#: Variances are estimated against a dispersion of at least this share of the mean deviance. Pearson's statistic
#: barely sees small claims, so alone it would let levels of one row explain themselves away.
_DEVIANCE_FLOOR = 0.9
#: The step of a central difference on the link scale. It balances rounding against the error of the formula.
_STEP = 2e-4
#: A curvature is at least this share of the slope's size, so that no row asks for a step of over 20.
_LEAST_CURVATURE = 0.05


class Derivatives(NamedTuple):
    """The total loss, and each row's slope and positive curvature in a linear predictor."""

    loss: float
    slope: Array
    curvature: Array


@dataclass(frozen=True)
class Family(ABC):
    """A kind of response, with its link and its fitted shape.

    A row's `rate` is y / exposure, and `mu` is the expected rate. The mean's loss is half the deviance.
    """

    link: Link = LOG
    dispersion: float = 1.0

    name: ClassVar[str]
    support: ClassVar[Support] = Support.POSITIVE
    links: ClassVar[tuple[str, ...]] = ("log", "identity")
    has_dispersion: ClassVar[bool] = True
    #: Whether the variance is proportional to the dispersion, which then leaves the coefficients alone.
    dispersion_is_scale: ClassVar[bool] = True
    #: Whether the loss is convex under the log link. If not, its curvature is bent upwards to stay positive.
    _is_convex: ClassVar[bool] = True

    # What a family defines.

    @abstractmethod
    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> Distribution: ...

    @abstractmethod
    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array: ...

    @abstractmethod
    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array: ...

    @abstractmethod
    def variance(self, rows: Rows, mu: Array) -> Number:
        """The variance function."""

    @abstractmethod
    def variance_trend(self, rows: Rows, mu: Array) -> Number:
        """The derivative of the log of the variance function."""

    @property
    def shape(self) -> dict[str, float]:
        """The fitted parameters other than the coefficients and the dispersion."""
        return {}

    @property
    def shape_moves_mean(self) -> bool:
        """Whether the dispersion or shape changes the mean's loss, so that the two must be found in turn."""
        return False

    @property
    def estimated(self) -> int:
        """How many parameters besides the coefficients the likelihood is maximised over."""
        return int(self.has_dispersion)

    @property
    def is_canonical(self) -> bool:
        """Whether the observed and the expected curvature are the same."""
        return False

    @property
    def is_quadratic(self) -> bool:
        """Whether one Newton step is exact."""
        return False

    @property
    def lightgbm_objective(self) -> str | None:
        """LightGBM's name for this very loss, where it has one that is worth using."""
        return None

    # Predicting.

    @property
    def parameter_links(self) -> dict[str, Link]:
        """The parameters that `law` and `log_density` take, in order."""
        return {MEAN: self.link, DISPERSION: LOG}

    def parameters(self, etas: Mapping[str, Array]) -> Parameters:
        """A parameter that has no predictor is the family's own, for all rows."""
        links = self.parameter_links
        return {name: links[name].rate(NUMPY, etas[name]) if name in etas else getattr(self, name) for name in links}

    def distribution(self, parameters: Parameters, exposure: Array, weights: Number) -> Distribution:
        return self.law(**_as_arguments(parameters), exposure=exposure, weights=weights)

    @property
    def description(self) -> str:
        return self.name + "".join(f", {name} {value:.4g}" for name, value in self.shape.items())

    def law_with_error(self, mu: Array, error: Array, exposure: Array, weights: Number) -> Distribution:
        """`law`, widened to include this variance in the estimate of the rate."""
        variance = self.law(mu, self.dispersion, exposure, weights).var()
        return self.law(mu, self.dispersion * (1 + error * exposure**2 / variance), exposure, weights)

    def check(self, table: Table, roles: Roles, rows: Rows) -> None:
        """Refuse a response that the family cannot produce."""
        if self.support is not Support.REAL:
            good, fault = (rows.y >= 0, "negative") if self.support.has_zero else (rows.y > 0, "zero or negative")
            table.require(
                roles.response, good | ~rows.informative, f"is {fault}, which the {self.name} family does not allow,"
            )

    def check_exposure(self, table: Table, name: str, exposure: Array) -> None:  # noqa: B027
        """Refuse an exposure that has no meaning for the family."""

    # Losses, summed over the rows given.

    def weight(self, rows: Rows) -> Array:
        relative = rows.relative_dispersion
        return rows.volume if is_constant(relative) and relative[0] == 1 else rows.volume / relative

    def derivatives(self, rows: Rows, eta: Array, expected: bool = False) -> Derivatives:
        """Of half the deviance, in the mean's predictor."""
        mu, weight = self.link.rate(NUMPY, eta), self.weight(rows)
        slope = self.link.slope(mu)
        pull = weight * (slope / self.variance(rows, mu))
        gradient, information = pull * (mu - rows.rate), pull * slope
        loss = dot(weight, self.unit_deviance(NUMPY, rows, mu)) / 2
        if expected or self.is_canonical:
            return Derivatives(loss, gradient, information)
        observed = information + gradient * (self.link.bend(mu) - self.variance_trend(rows, mu) * slope)
        if self._is_convex and self.link is LOG:
            return Derivatives(loss, gradient, np.maximum(observed, 1e-12 * information))
        return Derivatives(loss, gradient, (observed + np.hypot(observed, information / 2)) / 2)

    def derivatives_in(self, parameter: str, rows: Rows, others: Parameters, eta: Array) -> Derivatives:
        """Of minus the log-likelihood, in any parameter's predictor. The rest are `others`, or the family's."""

        def losses(at: Array) -> Array:
            parameters = {name: others.get(name, getattr(self, name, None)) for name in self.parameter_links}
            parameters[parameter] = self.parameter_links[parameter].rate(NUMPY, at)
            return -rows.repeats * self.log_density(NUMPY, rows, **_as_arguments(parameters))

        low, value, high = losses(eta - _STEP), losses(eta), losses(eta + _STEP)
        slope, curvature = (high - low) / (2 * _STEP), (high - 2 * value + low) / _STEP**2
        return Derivatives(float(value.sum()), slope, np.maximum(curvature, _LEAST_CURVATURE * abs(slope)))

    def deviance(self, rows: Rows, mu: Array) -> float:
        return dot(self.weight(rows), self.unit_deviance(NUMPY, rows, mu))

    def log_likelihood(self, rows: Rows, mu: Array) -> float:
        rows = rows.collapsed()
        return dot(rows.repeats, self.log_density(NUMPY, rows, mu, self.dispersion * rows.relative_dispersion))

    def pearson(self, rows: Rows, mu: Array) -> float:
        """Pearson's statistic."""
        return dot(self.weight(rows), (rows.rate - mu) ** 2 / self.variance(rows, mu))

    # Estimates, from all the rows.

    def error_scale(self, outcomes: Outcomes, freedom: float) -> float:
        """What multiplies the inverse curvature to give the covariance of the coefficients."""
        return max(outcomes.total(self.pearson) / max(freedom, 1e-9), self._least_dispersion(outcomes))

    def shrinkage_scale(self, outcomes: Outcomes, freedom: float) -> float:
        """The same, for a fit whose variances are estimated against it."""
        floor = _DEVIANCE_FLOOR * outcomes.total(self.deviance) / max(freedom, 1e-9)
        return max(self.error_scale(outcomes, freedom), floor)

    def unfitted(self) -> Self:
        """The family with its dispersion forgotten."""
        return self.with_dispersion(type(self)().dispersion)

    def with_dispersion(self, dispersion: float) -> Self:
        return replace(self, dispersion=dispersion)

    def fit_shape(self, outcomes: Outcomes, hold_dispersion: bool = False) -> Self:
        """The family with the maximum-likelihood dispersion and shape."""
        return self if hold_dispersion or not self.has_dispersion else self.fit_dispersion(outcomes)

    def fit_dispersion(self, outcomes: Outcomes) -> Self:
        """The same, with the shape held."""
        least = self._least_dispersion(outcomes)
        return self.with_dispersion(max(self._best_dispersion(outcomes, least), least))

    def restricted_dispersion(self, outcomes: Outcomes, freedom: float) -> float:
        """The fitted dispersion, allowing for the noise that a fit with only `freedom` left has absorbed."""
        return self.dispersion * outcomes.count / freedom

    def _best_dispersion(self, outcomes: Outcomes, least: float) -> float:
        return outcomes.total(self.deviance) / outcomes.count

    def _least_dispersion(self, outcomes: Outcomes) -> float:
        """A perfect fit still needs a law: one whose standard deviation is about 1e-7 of the response."""
        size = outcomes.total(lambda rows, mu: dot(self.weight(rows), rows.rate**2 / self.variance(rows, mu)))
        return 1e-14 * size / outcomes.count + 1e-300


def _as_arguments(parameters: Parameters) -> Parameters:
    return {"mu" if name == MEAN else name: value for name, value in parameters.items()}


@dataclass(frozen=True)
class WithError:
    """A family whose laws include the error of the estimate. Its predictor gives the rate and that variance."""

    family: Family

    def parameters(self, etas: Mapping[str, Array]) -> Parameters:
        return dict(zip((MEAN, "error"), etas[MEAN], strict=True))

    def distribution(self, parameters: Parameters, exposure: Array, weights: Number) -> Distribution:
        return self.family.law_with_error(parameters[MEAN], parameters["error"], exposure, weights)

    @property
    def description(self) -> str:
        return self.family.description
