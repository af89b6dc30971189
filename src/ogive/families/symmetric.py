"""Families of responses on the whole real line."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from ogive import distributions as laws
from ogive.arrays import NUMPY, Array, Namespace, Number, dot
from ogive.chunked import kept
from ogive.data.rows import Rows
from ogive.distributions import densities
from ogive.families.base import Family
from ogive.families.links import IDENTITY, Link
from ogive.families.peaks import joint_peak, maximise
from ogive.quantiles import quantile


@dataclass(frozen=True)
class _Symmetric(Family):
    link: Link = IDENTITY

    links = ("identity", "log")
    real = True
    convex = False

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

    def _least_dispersion(self, rows: Rows, mu: Array) -> float:
        # Residuals here are differences, so they stay meaningful until rounding.
        return 1e-14 * super()._least_dispersion(rows, mu) + 1e-300

    @property
    def canonical(self) -> bool:
        return self.link is IDENTITY

    @property
    def quadratic(self) -> bool:
        return self.link is IDENTITY


@dataclass(frozen=True)
class StudentT(_Symmetric):
    """The dispersion is the squared scale. The degrees of freedom stay above 2, so that the variance is finite."""

    #: Until it is fitted, the loss is the normal one.
    dispersion: float = 1e200
    df: float = 10.0

    name = "student_t"
    coupled = True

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
        return self.df * self.dispersion * rows.spread / (rows.exposure * rows.weights)

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        width = self._width(rows)
        return (1 + 1 / self.df) * width * xp.log1p((rows.rate - mu) ** 2 / width)

    def derivatives(self, rows: Rows, eta: Array, expected: bool = False) -> tuple[float, Array, Array]:
        mu, weight = self.link.rate(NUMPY, eta), self.weight(rows)
        slope, far = self.link.slope(mu), (rows.rate - mu) ** 2 / self._width(rows)
        pull = weight * (1 + 1 / self.df) / (1 + far) * slope
        # The observed curvature is negative at outliers. This one is positive, and has the same mean.
        curvature = (weight * slope if expected else pull) * slope * (self.df + 1) / (self.df + 3)
        return self.deviance(rows, mu) / 2, pull * (mu - rows.rate), curvature

    def error_scale(self, rows: Rows, mu: Array, freedom: float) -> float:
        # Pearson's statistic would measure the outliers that this family is there to discount.
        if self.dispersion == 1e200:
            return super().error_scale(rows, mu, freedom)
        return self.dispersion * float(rows.repeats.sum()) / max(freedom, 1e-9)

    def cautious_scale(self, rows: Rows, mu: Array, freedom: float) -> float:
        return self.error_scale(rows, mu, freedom)

    def pearson(self, rows: Rows, mu: Array) -> float:
        return super().pearson(rows, mu) * (self.df - 2) / self.df

    def fit_shape(self, rows: Rows, mu: Array, hold_dispersion: bool = False) -> Self:
        latest = [self if hold_dispersion else self.fit_dispersion(rows, mu)]

        def at(log_excess: float, log_dispersion: float) -> Family:
            return replace(self, df=2 + float(np.exp(log_excess)), dispersion=float(np.exp(log_dispersion)))

        if not hold_dispersion:
            x = np.log([self.df - 2, latest[0].dispersion])
            bounds = np.array([-3.0, x[1] - 1.5]), np.array([7.0, x[1] + 1.5])
            if (peak := joint_peak(lambda *x: at(*x).log_likelihood(rows, mu), x, *bounds)) is not None:
                return cast(Self, at(*peak))

        def likelihood(log_excess: float) -> float:
            family = replace(latest[0], df=2 + float(np.exp(log_excess)))
            latest[0] = family if hold_dispersion else family.fit_dispersion(rows, mu)
            return latest[0].log_likelihood(rows, mu)

        likelihood(maximise(likelihood, np.log(self.df - 2), -3.0, 7.0))
        return latest[0]

    def _best_dispersion(self, rows: Rows, mu: Array, least: float) -> float:
        squares, count = kept(self.weight(rows) / rows.repeats * (rows.rate - mu) ** 2), float(rows.repeats.sum())
        # With many tied responses the likelihood has no peak, so the scale stays above a thousandth of the errors.
        least = max(least, 1e-6 * quantile(squares, 0.95))

        def likelihood(log_dispersion: float) -> float:
            tails = dot(rows.repeats, np.log1p(squares / (self.df * np.exp(log_dispersion))))
            return -count * log_dispersion / 2 - (self.df + 1) / 2 * tails

        start = min(self.dispersion, max(dot(rows.repeats, squares) / count, least))
        return float(np.exp(maximise(likelihood, np.log(start), np.log(least), 700)))
