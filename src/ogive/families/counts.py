"""Families of counts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ogive import distributions as laws
from ogive.arrays import Array, Namespace, Number, dot
from ogive.data.outcomes import Outcomes
from ogive.data.rows import Roles, Rows
from ogive.data.table import Table
from ogive.distributions import densities
from ogive.families.base import Derivatives, Family
from ogive.families.links import LOG, LOGIT, Link
from ogive.families.peaks import maximise
from ogive.families.support import Support

#: A negative binomial with this dispersion is the Poisson, to rounding.
_POISSON_LIMIT = 1e-15


@dataclass(frozen=True)
class _Counts(Family):
    support: ClassVar[Support] = Support.COUNTS
    has_dispersion: ClassVar[bool] = False
    dispersion_is_scale = False
    #: Whether it can be fitted to counts that are not whole, such as developed ones.
    takes_fractions: ClassVar[bool] = False

    def law_with_error(self, mu: Array, error: Array, exposure: Array, weights: Number) -> laws.Distribution:
        own = self.dispersion / weights if self.has_dispersion else 0.0
        return laws.NegativeBinomial(mu * exposure * weights, 1 / (own + (1 + own) * error / mu**2 + _POISSON_LIMIT))

    def check(self, table: Table, roles: Roles, rows: Rows) -> None:
        super().check(table, roles, rows)
        if roles.weights is None and not self.takes_fractions:
            remedy = "For an average, name its weights; for an amount, use the tweedie family."
            table.require(roles.response, (rows.y == np.round(rows.y)) | ~rows.informative, "is not a count", remedy)

    def error_scale(self, outcomes: Outcomes, freedom: float) -> float:
        return 1.0

    def shrinkage_scale(self, outcomes: Outcomes, freedom: float) -> float:
        return 1.0


@dataclass(frozen=True)
class Poisson(_Counts):
    name = "poisson"
    takes_fractions = True

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        return laws.Poisson(mu * exposure * weights)

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        return densities.poisson(xp, rows.y * rows.weights, mu * rows.exposure * rows.weights)

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        return 2 * (xp.xlog(rows.rate, rows.rate / mu) - rows.rate + mu)

    def variance(self, rows: Rows, mu: Array) -> Number:
        return mu

    def variance_trend(self, rows: Rows, mu: Array) -> Number:
        return 1 / mu

    def derivatives(self, rows: Rows, eta: Array, expected: bool = False) -> Derivatives:
        if self.link is not LOG:
            return super().derivatives(rows, eta, expected)
        # The commonest fit of all. Only the rows with claims need a log.
        claims, curvature = rows.volume * rows.rate, rows.volume * np.exp(eta)
        gradient, hit = curvature - claims, np.flatnonzero(claims > 0)
        claims = claims.take(hit)
        return Derivatives(
            float(gradient.sum()) + dot(claims, np.log(claims / curvature.take(hit))), gradient, curvature
        )

    @property
    def is_canonical(self) -> bool:
        return self.link is LOG

    @property
    def lightgbm_objective(self) -> str | None:
        return "poisson" if self.link is LOG else None


@dataclass(frozen=True)
class Binomial(_Counts):
    link: Link = LOGIT

    name = "binomial"
    links = ("logit", "cloglog", "log")
    support = Support.SUCCESSES
    _is_convex = False

    def check(self, table: Table, roles: Roles, rows: Rows) -> None:
        super().check(table, roles, rows)
        remedy = "Name the column of trials as the exposure, or correct those rows."
        table.require(roles.response, (rows.y <= rows.exposure) | ~rows.informative, "exceeds the trials", remedy)

    def law_with_error(self, mu: Array, error: Array, exposure: Array, weights: Number) -> laws.Distribution:
        # Two equally likely chances, placed to have the given mean and variance within (0, 1).
        step = np.minimum(np.sqrt(error), np.minimum(mu, 1 - mu))
        return laws.Mixture([self.law(mu + sign * step, 1.0, exposure, weights) for sign in (-1, 1)])

    def check_exposure(self, table: Table, name: str, exposure: Array) -> None:
        remedy = "For time at risk, use the poisson family, or link='cloglog' with its log as the offset."
        table.require(name, exposure == np.round(exposure), "is not a whole number of trials", remedy)

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        return laws.Binomial(np.round(exposure * weights, 6), mu)

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        return densities.binomial(xp, rows.y * rows.weights, rows.exposure * rows.weights, mu)

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        return 2 * (xp.xlog(rows.rate, rows.rate / mu) + xp.xlog(1 - rows.rate, (1 - rows.rate) / (1 - mu)))

    def variance(self, rows: Rows, mu: Array) -> Number:
        return mu * (1 - mu)

    def variance_trend(self, rows: Rows, mu: Array) -> Number:
        return 1 / mu - 1 / (1 - mu)

    @property
    def is_canonical(self) -> bool:
        return self.link is LOGIT


@dataclass(frozen=True)
class NegativeBinomial(_Counts):
    """The dispersion is 1 / size, whatever the exposure: each row has its own gamma-distributed risk level."""

    dispersion: float = _POISSON_LIMIT

    name = "negative_binomial"
    has_dispersion = True

    @property
    def shape_moves_mean(self) -> bool:
        return True

    @property
    def shape(self) -> dict[str, float]:
        return {"size": 1 / self.dispersion if self.dispersion > 10 * _POISSON_LIMIT else np.inf}

    def _excess(self, rows: Rows) -> Array:
        return self.dispersion * rows.relative_dispersion * rows.exposure

    def weight(self, rows: Rows) -> Array:
        return rows.volume

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        return laws.NegativeBinomial(mu * exposure * weights, weights / dispersion)

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        mean = mu * rows.exposure * rows.weights
        return densities.negative_binomial(xp, rows.y * rows.weights, mean, rows.weights / dispersion)

    def unit_deviance(self, xp: Namespace, rows: Rows, mu: Array) -> Array:
        rate, size = rows.rate, 1 / self._excess(rows)
        return 2 * (xp.xlog(rate, rate / mu) - (rate + size) * xp.log1p((rate - mu) / (mu + size)))

    def variance(self, rows: Rows, mu: Array) -> Number:
        return mu * (1 + self._excess(rows) * mu)

    def variance_trend(self, rows: Rows, mu: Array) -> Number:
        return 1 / mu + 1 / (mu + 1 / self._excess(rows))

    def _least_dispersion(self, outcomes: Outcomes) -> float:
        return _POISSON_LIMIT

    def _best_dispersion(self, outcomes: Outcomes, least: float) -> float:
        return self.restricted_dispersion(outcomes, outcomes.count)

    def restricted_dispersion(self, outcomes: Outcomes, freedom: float) -> float:
        used = max(outcomes.count - freedom, 0.0)

        def information(dispersion: float) -> float:
            def part(rows: Rows, mu: Array) -> float:
                mean = mu * rows.exposure * rows.weights
                return dot(rows.repeats, mean / (1 + dispersion * rows.relative_dispersion * mean / rows.weights))

            return outcomes.total(part) if used else 1.0

        poisson_information = information(0)

        def slope_and_curvature(rows: Rows, mu: Array) -> tuple[float, float]:
            count, mean = rows.y * rows.weights, mu * rows.exposure * rows.weights
            share = rows.repeats * rows.relative_dispersion / rows.weights
            slope = dot(share, (count - mean) ** 2 - count + used * mean**2 / poisson_information)
            return slope, dot(share * rows.relative_dispersion / rows.weights, mean**2)

        # The Poisson limit is the peak if the likelihood slopes down from there.
        slope, curvature = outcomes.total(slope_and_curvature)
        if slope <= 0:
            return _POISSON_LIMIT
        start = self.dispersion if self.dispersion > _POISSON_LIMIT else slope / curvature

        def likelihood(log_dispersion: float) -> float:
            # Cox and Reid's adjustment, with the degrees of freedom spread over the rows by their information.
            dispersion = float(np.exp(log_dispersion))
            plain = outcomes.total(self.with_dispersion(dispersion).log_likelihood)
            return plain - used / 2 * float(np.log(information(dispersion)))

        return float(np.exp(maximise(likelihood, np.log(start), np.log(_POISSON_LIMIT), 30)))
