"""What a family gives the learners."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, ClassVar, Self

import numpy as np

from ogive.arrays import NUMPY, Array, Namespace, Number, dot
from ogive.chunked import is_chunked, total
from ogive.data.rows import Roles, Rows
from ogive.data.table import Table
from ogive.distributions import Distribution
from ogive.families.links import LOG, Link
from ogive.threads import ranges, threaded

_RUN = 32_768


def _over_runs(method: Callable[[Any, Rows, Array], float]) -> Callable[[Any, Rows, Array], float]:
    """For a sum over rows: it is taken by chunk, and within one by runs that fit in the cache, on all cores."""

    @wraps(method)
    def run(self: Any, rows: Rows, mu: Array) -> float:
        if is_chunked(rows):
            return total(run, self, rows, mu)
        if len(rows) <= _RUN:
            return method(self, rows, mu)
        every, state = np.broadcast_to(mu, len(rows)), np.geterr()
        each = np.errstate(**state)(lambda part: method(self, rows.take(part), every[part]))
        return sum(threaded(each, ranges(0, len(rows), _RUN)))

    return run


@dataclass(frozen=True)
class Family(ABC):
    """A kind of response, with its link and its fitted shape.

    A row's `rate` is y / exposure, and `mu` is the expected rate. The loss is half the deviance.
    """

    link: Link = LOG
    dispersion: float = 1.0

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]] = ("log", "identity")
    #: Whether the response may be negative.
    real: ClassVar[bool] = False
    #: Whether zero has mass, so that a level may have no claims.
    has_zero: ClassVar[bool] = False
    #: Whether `y * weights` is a count, which `law` then describes.
    counts: ClassVar[bool] = False
    #: The highest possible rate.
    ceiling: ClassVar[float] = np.inf
    #: Whether there is a dispersion to estimate.
    dispersed: ClassVar[bool] = True
    #: Whether the variance is proportional to the dispersion, which then leaves the coefficients alone.
    scaled: ClassVar[bool] = True
    #: Whether the fitted shape changes the loss, so that the two must be found in turn.
    coupled: ClassVar[bool] = False
    #: Whether the loss is convex under the log link. If not, its curvature is bent upwards to stay positive.
    convex: ClassVar[bool] = True

    @abstractmethod
    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> Distribution:
        """The law of the average of `weights` totals over `exposure` or, for counts, of their sum."""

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

    def law_with_error(self, mu: Array, error: Array, exposure: Array, weights: Number) -> Distribution:
        """`law`, widened to include this variance in the estimate of the rate."""
        variance = self.law(mu, self.dispersion, exposure, weights).var()
        return self.law(mu, self.dispersion * (1 + error * exposure**2 / variance), exposure, weights)

    def check(self, table: Table, roles: Roles, rows: Rows) -> None:
        """Refuse a response that the family cannot produce."""
        if not self.real:
            good = (rows.y >= 0 if self.has_zero else rows.y > 0) | ~rows.informative
            fault = "is negative" if self.has_zero else "is zero or negative"
            table.require(roles.response, good, f"{fault}, which the {self.name} family does not allow,")

    def check_exposure(self, table: Table, name: str, exposure: Array) -> None:  # noqa: B027
        """Refuse an exposure that has no meaning for the family."""

    @property
    def shape(self) -> dict[str, float]:
        """The fitted parameters other than the coefficients and the dispersion."""
        return {}

    @property
    def estimated(self) -> int:
        """How many parameters besides the coefficients the likelihood is maximised over."""
        return int(self.dispersed)

    @property
    def quadratic(self) -> bool:
        """Whether one Newton step is exact."""
        return False

    @property
    def lightgbm_objective(self) -> str | None:
        """LightGBM's name for this very loss, where it has one that is worth using."""
        return None

    def weight(self, rows: Rows) -> Array:
        return rows.volume if _is_one(rows.spread) else rows.volume / rows.spread

    def derivatives(self, rows: Rows, eta: Array, expected: bool = False) -> tuple[float, Array, Array]:
        """The total loss, and each row's slope and positive curvature in the linear predictor."""
        mu, weight = self.link.rate(NUMPY, eta), self.weight(rows)
        slope = self.link.slope(mu)
        pull = weight * (slope / self.variance(rows, mu))
        gradient, information = pull * (mu - rows.rate), pull * slope
        loss = dot(weight, self.unit_deviance(NUMPY, rows, mu)) / 2
        if expected or self.canonical:
            return loss, gradient, information
        observed = information + gradient * (self.link.bend(mu) - self.variance_trend(rows, mu) * slope)
        if self.convex and self.link is LOG:
            return loss, gradient, np.maximum(observed, 1e-12 * information)
        return loss, gradient, (observed + np.hypot(observed, information / 2)) / 2

    @property
    def canonical(self) -> bool:
        """Whether the observed and the expected curvature are the same."""
        return False

    @_over_runs
    def deviance(self, rows: Rows, mu: Array) -> float:
        return dot(self.weight(rows), self.unit_deviance(NUMPY, rows, mu))

    @_over_runs
    def log_likelihood(self, rows: Rows, mu: Array) -> float:
        rows = rows.collapsed()
        return dot(rows.repeats, self.log_density(NUMPY, rows, mu, self.dispersion * rows.spread))

    @_over_runs
    def pearson(self, rows: Rows, mu: Array) -> float:
        """Pearson's statistic."""
        return dot(self.weight(rows), (rows.rate - mu) ** 2 / self.variance(rows, mu))

    def error_scale(self, rows: Rows, mu: Array, freedom: float) -> float:
        """What multiplies the inverse curvature to give the covariance of the coefficients."""
        return max(self.pearson(rows, mu) / max(freedom, 1e-9), self._least_dispersion(rows, mu))

    def cautious_scale(self, rows: Rows, mu: Array, freedom: float) -> float:
        """The same, against which variances are estimated.

        Pearson's statistic barely sees small claims, so alone it would let levels of one row explain themselves away.
        The deviance sets a floor.
        """
        return max(self.error_scale(rows, mu, freedom), 0.9 * self.deviance(rows, mu) / max(freedom, 1e-9))

    def average(self, rows: Rows) -> float:
        """A rate from which a search can start."""
        return dot(rows.volume, rows.rate) / float(rows.volume.sum())

    def half_claim(self, rows: Rows) -> float:
        """Half a claim, in the units of `volume * rate`."""
        return 0.5

    def unfitted(self) -> Self:
        """The family with its dispersion forgotten."""
        return self.with_dispersion(type(self)().dispersion)

    def with_dispersion(self, dispersion: float) -> Self:
        return replace(self, dispersion=dispersion)

    def fit_shape(self, rows: Rows, mu: Array, hold_dispersion: bool = False) -> Self:
        """The family with the maximum-likelihood dispersion and shape, for these expected rates."""
        return self if hold_dispersion or not self.dispersed else self.fit_dispersion(rows, mu)

    def fit_dispersion(self, rows: Rows, mu: Array) -> Self:
        """The same, with the shape held."""
        least = self._least_dispersion(rows, mu)
        return self.with_dispersion(max(self._best_dispersion(rows, mu, least), least))

    def restricted_dispersion(self, rows: Rows, mu: Array, freedom: float) -> float:
        """The fitted dispersion, allowing for the noise that a fit with only `freedom` left has absorbed."""
        return self.dispersion * float(rows.repeats.sum()) / freedom

    def _best_dispersion(self, rows: Rows, mu: Array, least: float) -> float:
        return self.deviance(rows, mu) / float(rows.repeats.sum())

    def _least_dispersion(self, rows: Rows, mu: Array) -> float:
        """A perfect fit still needs a law: one whose spread is about 1e-7 of the response."""
        size = dot(self.weight(rows), rows.rate**2 / self.variance(rows, mu)) / float(rows.repeats.sum())
        return 1e-14 * size + 1e-300


def _is_one(values: Array) -> bool:
    return values.strides == (0,) and bool((values[:1] == 1).all())
