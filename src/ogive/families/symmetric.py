"""Families of responses on the whole real line."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from ogive import distributions as laws
from ogive.arrays import NUMPY, Array, Namespace, Number, dot
from ogive.data.outcomes import Outcomes
from ogive.data.rows import Rows
from ogive.distributions import densities
from ogive.families.base import Derivatives, Family
from ogive.families.links import IDENTITY, Link
from ogive.families.peaks import joint_peak, maximise
from ogive.families.support import Support

#: The range of the log of Student's degrees of freedom less 2: from 2.05 to where it is as good as normal.
_LOG_EXCESS_DF = -3.0, 7.0


@dataclass(frozen=True)
class _Symmetric(Family):
    link: Link = IDENTITY

    links = ("identity", "log")
    support = Support.REAL
    _is_convex = False

    def variance(self, rows: Rows, mu: Array) -> Number:
        return 1.0

    def variance_trend(self, rows: Rows, mu: Array) -> Number:
        return 0.0


@dataclass(frozen=True)
class Normal(_Symmetric):
    name = "normal"

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        return laws.Normal(mu * exposure, np.sqrt(dispersion * exposure / weights))

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        return densities.normal(xp, rows.y, mu * rows.exposure, xp.sqrt(dispersion * rows.exposure / rows.weights))

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        return (rows.rate - mu) ** 2

    def _least_dispersion(self, outcomes: Outcomes) -> float:
        # Residuals here are differences, so they stay meaningful until rounding.
        return 1e-14 * super()._least_dispersion(outcomes) + 1e-300

    @property
    def is_canonical(self) -> bool:
        return self.link is IDENTITY

    @property
    def is_quadratic(self) -> bool:
        return self.link is IDENTITY


@dataclass(frozen=True)
class StudentT(_Symmetric):
    """The dispersion is the squared scale. The degrees of freedom stay above 2, so that the variance is finite."""

    #: Until it is fitted the scale is infinite, so no row is an outlier and the loss is the normal one.
    dispersion: float = np.inf
    df: float = 10.0

    name = "student_t"

    @property
    def shape_moves_mean(self) -> bool:
        return True

    @property
    def shape(self) -> dict[str, float]:
        return {"df": self.df}

    @property
    def estimated(self) -> int:
        return 2

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        return laws.StudentT(mu * exposure, np.sqrt(dispersion * exposure / weights), self.df)

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        scale = xp.sqrt(dispersion * rows.exposure / rows.weights)
        return densities.student_t(xp, rows.y, mu * rows.exposure, scale, self.df)

    def _width(self, rows: Rows) -> Array:
        return self.df * self.dispersion * rows.relative_dispersion / (rows.exposure * rows.weights)

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        if xp is NUMPY and self.dispersion == np.inf:
            return (1 + 1 / self.df) * (rows.rate - mu) ** 2
        width = self._width(rows)
        return (1 + 1 / self.df) * width * xp.log1p((rows.rate - mu) ** 2 / width)

    def derivatives(self, rows: Rows, eta: Array, expected: bool = False) -> Derivatives:
        mu, weight = self.link.rate(NUMPY, eta), self.weight(rows)
        slope, far = self.link.slope(mu), (rows.rate - mu) ** 2 / self._width(rows)
        pull = weight * (1 + 1 / self.df) / (1 + far) * slope
        # The observed curvature is negative at outliers. This one is positive, and has the same mean.
        curvature = (weight * slope if expected else pull) * slope * (self.df + 1) / (self.df + 3)
        return Derivatives(self.deviance(rows, mu) / 2, pull * (mu - rows.rate), curvature)

    def pearson(self, rows: Rows, mu: Array) -> float:
        return super().pearson(rows, mu) * (self.df - 2) / self.df

    def error_scale(self, outcomes: Outcomes, freedom: float) -> float:
        if self.dispersion == np.inf:
            return super().error_scale(outcomes, freedom)
        # Pearson's statistic would measure the outliers that this family is there to discount.
        return self.dispersion * outcomes.count / max(freedom, 1e-9)

    def shrinkage_scale(self, outcomes: Outcomes, freedom: float) -> float:
        return self.error_scale(outcomes, freedom)

    def fit_shape(self, outcomes: Outcomes, hold_dispersion: bool = False) -> Self:
        latest, (low, high) = self if hold_dispersion else self.fit_dispersion(outcomes), _LOG_EXCESS_DF

        def at(log_excess: float, log_dispersion: float) -> Family:
            return replace(self, df=2 + float(np.exp(log_excess)), dispersion=float(np.exp(log_dispersion)))

        if not hold_dispersion:
            x = np.log([self.df - 2, latest.dispersion])
            bounds = np.array([low, x[1] - 1.5]), np.array([high, x[1] + 1.5])
            if (peak := joint_peak(lambda *x: outcomes.total(at(*x).log_likelihood), x, *bounds)) is not None:
                return cast(Self, at(*peak))

        def likelihood(log_excess: float) -> float:
            nonlocal latest
            family = replace(latest, df=2 + float(np.exp(log_excess)))
            latest = family if hold_dispersion else family.fit_dispersion(outcomes)
            return outcomes.total(latest.log_likelihood)

        likelihood(maximise(likelihood, np.log(self.df - 2), low, high))
        return latest

    def _best_dispersion(self, outcomes: Outcomes, least: float) -> float:
        squares = outcomes.weighted(
            lambda rows, mu: (self.weight(rows) / rows.repeats * (rows.rate - mu) ** 2, rows.repeats)
        )
        # With many tied responses the likelihood has no peak, so the scale stays above a thousandth of the errors.
        least = max(least, 1e-6 * squares.row_quantile(0.95))

        def likelihood(log_dispersion: float) -> float:
            tails = squares.total(lambda x, repeats: dot(repeats, np.log1p(x / (self.df * np.exp(log_dispersion)))))
            return -squares.mass * log_dispersion / 2 - (self.df + 1) / 2 * tails

        start = min(self.dispersion, max(squares.mean_of(lambda x: x), least))
        return float(np.exp(maximise(likelihood, np.log(start), np.log(least), 700)))
