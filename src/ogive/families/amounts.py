"""Families of amounts: positive, or with a mass at zero."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from ogive import distributions as laws
from ogive.arrays import NUMPY, Array, Namespace, Number, dot
from ogive.data.outcomes import Outcomes, mean_rate
from ogive.data.rows import Rows
from ogive.data.weighted import tally
from ogive.distributions import densities
from ogive.distributions.tweedie import log_density as tweedie_log_density
from ogive.distributions.tweedie import series as tweedie_series
from ogive.families.base import Derivatives, Family
from ogive.families.peaks import joint_peak, maximise
from ogive.families.support import Support

#: The range of the logit of the Tweedie power less 1. Near 1 the likelihood has a spike at every common divisor of
#: the amounts, so the search stops short, at 1.05.
_POWER_LOGITS = -3.0, 4.6


@dataclass(frozen=True)
class Gamma(Family):
    name = "gamma"

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        return laws.Gamma(mu * exposure, dispersion / (exposure * weights))

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        return densities.gamma(xp, rows.y, mu * rows.exposure, dispersion / (rows.exposure * rows.weights))

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        ratio = rows.rate / mu
        return 2 * (ratio - 1 - xp.log(ratio))

    def variance(self, rows: Rows, mu: Array) -> Number:
        return mu * mu

    def variance_trend(self, rows: Rows, mu: Array) -> Number:
        return 2 / mu

    def _best_dispersion(self, outcomes: Outcomes, least: float) -> float:
        # The likelihood needs only the deviance, and how many rows have each precision.
        half = outcomes.total(self.deviance) / 2
        precisions = outcomes.weighted(lambda rows, _: tally(self.weight(rows) / rows.repeats, rows.repeats))

        def likelihood(log_dispersion: float) -> float:
            def constant(precision: Array, count: Array) -> float:
                shape = precision * np.exp(-log_dispersion)
                return dot(count, 0.5 * np.log(shape) - densities.stirling_error(NUMPY, shape))

            return precisions.total(constant) - half * float(np.exp(-log_dispersion))

        start = np.log(max(2 * half / precisions.mass, least))
        return float(np.exp(maximise(likelihood, start, np.log(least), start + 1)))


@dataclass(frozen=True)
class InverseGaussian(Family):
    name = "inverse_gaussian"
    _is_convex = False

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        return laws.InverseGaussian(mu * exposure, dispersion / (exposure**2 * weights))

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        return densities.inverse_gaussian(
            xp, rows.y, mu * rows.exposure, dispersion / (rows.exposure**2 * rows.weights)
        )

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        return (rows.rate / mu - 1) ** 2 / rows.rate

    def variance(self, rows: Rows, mu: Array) -> Number:
        return mu**3

    def variance_trend(self, rows: Rows, mu: Array) -> Number:
        return 3 / mu


@dataclass(frozen=True)
class LogNormal(Family):
    """The link is to the mean, not the median. The dispersion is the variance of log y."""

    #: Until it is fitted, it is too small to part the mean from the median.
    dispersion: float = 1e-300

    name = "lognormal"
    links = ("log",)

    @property
    def shape_moves_mean(self) -> bool:
        return True

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        variance = dispersion / (exposure * weights)
        return laws.LogNormal(np.log(mu * exposure) - variance / 2, np.sqrt(variance))

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        variance = dispersion / (rows.exposure * rows.weights)
        return densities.lognormal(xp, rows.y, xp.log(mu * rows.exposure) - variance / 2, xp.sqrt(variance))

    def law_with_error(self, mu: Array, error: Array, exposure: Array, weights: Number) -> laws.Distribution:
        return self.law(mu, self.dispersion + np.log1p(error / mu**2) * exposure * weights, exposure, weights)

    def _residual(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        return xp.log(rows.rate / mu) + self.dispersion * rows.relative_dispersion / (2 * rows.exposure * rows.weights)

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        return self._residual(xp, rows, mu) ** 2

    def variance(self, rows: Rows, mu: Array) -> Number:
        return mu * mu

    def variance_trend(self, rows: Rows, mu: Array) -> Number:
        return 2 / mu

    @property
    def is_quadratic(self) -> bool:
        return True

    def derivatives(self, rows: Rows, eta: Array, expected: bool = False) -> Derivatives:
        weight, residual = self.weight(rows), self._residual(NUMPY, rows, np.exp(eta))
        return Derivatives(dot(weight, residual**2) / 2, -weight * residual, weight)

    def pearson(self, rows: Rows, mu: Array) -> float:
        return self.deviance(rows, mu)

    def _best_dispersion(self, outcomes: Outcomes, least: float) -> float:
        return self.restricted_dispersion(outcomes, outcomes.count)

    def restricted_dispersion(self, outcomes: Outcomes, freedom: float) -> float:
        def sums(rows: Rows, mu: Array) -> tuple[float, float]:
            weight = self.weight(rows)
            return dot(weight, np.log(rows.rate / mu) ** 2), dot(rows.repeats**2, 1 / weight)

        # The root of a quadratic, since the dispersion also moves the mean of log y.
        squares, slack = outcomes.total(sums)
        return max(2 * squares / (freedom + float(np.sqrt(freedom**2 + squares * slack))), 1e-14)


@dataclass(frozen=True)
class Tweedie(Family):
    power: float = 1.5
    power_is_given: bool = False

    name = "tweedie"
    support = Support.TOTALS

    def __repr__(self) -> str:
        return f"tweedie(power={self.power:g})"

    @property
    def shape_moves_mean(self) -> bool:
        return not self.power_is_given

    @property
    def shape(self) -> dict[str, float]:
        return {"power": self.power}

    @property
    def estimated(self) -> int:
        return 1 if self.power_is_given else 2

    def _of_total(self, dispersion: Number, exposure: Array, weights: Number) -> Array:
        return dispersion * exposure ** (1 - self.power) / weights

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        return laws.Tweedie(mu * exposure, self._of_total(dispersion, exposure, weights), self.power)

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        mean, total = mu * rows.exposure, self._of_total(dispersion, rows.exposure, rows.weights)
        if xp is NUMPY:
            return tweedie_log_density(rows.y, mean, total, self.power)
        series = densities.tweedie_series(xp, xp.where(rows.y > 0, rows.y, mean), total, self.power)
        return densities.tweedie_exponent(rows.y, mean, total, self.power) + xp.where(rows.y > 0, series, 0.0)

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        p = self.power
        saturated = xp.where(rows.rate > 0, xp.where(rows.rate > 0, rows.rate, 1.0) ** (2 - p), 0.0) / (
            (1 - p) * (2 - p)
        )
        return 2 * (saturated - densities.tweedie_exponent(rows.rate, mu, 1.0, p))

    def variance(self, rows: Rows, mu: Array) -> Number:
        return mu**self.power

    def variance_trend(self, rows: Rows, mu: Array) -> Number:
        return self.power / mu

    def fit_shape(self, outcomes: Outcomes, hold_dispersion: bool = False) -> Self:
        if self.power_is_given:
            return super().fit_shape(outcomes, hold_dispersion)

        def at(power: float) -> Family:
            return replace(self, power=power, power_is_given=True).fit_shape(outcomes, hold_dispersion)

        start, (low, high) = np.log((self.power - 1) / (2 - self.power)), _POWER_LOGITS
        if not hold_dispersion:
            # Measured at the typical rate, the dispersion barely moves with the power.
            size, first = np.log(mean_rate(outcomes.rows)), at(self.power)

            def family(logit: float, level: float) -> Family:
                return replace(self, power=_power(logit), dispersion=float(np.exp(level - _power(logit) * size)))

            x = np.array([start, np.log(first.dispersion) + self.power * size])
            bounds = np.array([low, x[1] - 5]), np.array([high, x[1] + 5])
            if (peak := joint_peak(lambda *x: outcomes.total(family(*x).log_likelihood), x, *bounds)) is not None:
                return cast(Self, family(*peak))
        best = maximise(lambda logit: outcomes.total(at(_power(logit)).log_likelihood), start, low, high)
        return replace(self, power=_power(best), dispersion=at(_power(best)).dispersion)

    def _best_dispersion(self, outcomes: Outcomes, least: float) -> float:
        claims, p = outcomes.claims, self.power
        exponent = outcomes.total(
            lambda rows, mu: dot(self.weight(rows), densities.tweedie_exponent(rows.rate, mu, 1.0, p))
        )

        def likelihood(log_dispersion: float) -> float:
            dispersion = float(np.exp(log_dispersion))

            def series(rows: Rows, _: Array) -> float:
                own = dispersion * (rows.relative_dispersion / (rows.exposure * rows.weights))
                return dot(rows.repeats, tweedie_series(rows.rate, own, np.full(len(rows), p)))

            return exponent / dispersion + claims.total(series)

        # The saddlepoint estimate, which is too high where most rows have no claim.
        start = max(outcomes.total(self.deviance) / claims.count, least)
        if start < 1e6 * least:
            return start
        if outcomes.total(lambda rows, _: 2 * np.count_nonzero(rows.y) - len(rows)) < 0:
            start *= (p - 1) / 2
        if self.dispersion != 1 and 0.1 < self.dispersion / start < 10:
            start = self.dispersion
        return float(np.exp(maximise(likelihood, np.log(start), np.log(least), np.log(start) + 20)))


def _power(logit: float) -> float:
    return 1 + 1 / (1 + float(np.exp(-logit)))
