"""Families of counts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ogive import distributions as laws
from ogive.arrays import Array, Namespace, Number, dot
from ogive.data.rows import Roles, Rows
from ogive.data.table import Table
from ogive.distributions import densities
from ogive.families.base import Family
from ogive.families.links import LOG, LOGIT, Link
from ogive.families.peaks import maximise


@dataclass(frozen=True)
class _Counts(Family):
    has_zero = True
    counts = True
    dispersed: ClassVar[bool] = False
    scaled = False
    #: Whether it can be fitted to counts that are not whole, such as developed ones.
    takes_fractions: ClassVar[bool] = False

    def law_with_error(self, mu: Array, error: Array, exposure: Array, weights: Number) -> laws.Distribution:
        own = self.dispersion / weights if self.dispersed else 0.0
        return laws.NegativeBinomial(mu * exposure * weights, 1 / (own + (1 + own) * error / mu**2 + 1e-15))

    def check(self, table: Table, roles: Roles, rows: Rows) -> None:
        super().check(table, roles, rows)
        if roles.weights is None and not self.takes_fractions:
            remedy = "For an average, name its weights; for an amount, use the tweedie family."
            table.require(roles.response, (rows.y == np.round(rows.y)) | ~rows.informative, "is not a count", remedy)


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

    def derivatives(self, rows: Rows, eta: Array, expected: bool = False) -> tuple[float, Array, Array]:
        if self.link is not LOG:
            return super().derivatives(rows, eta, expected)
        # The commonest fit of all. Only the rows with claims need a log.
        claims, curvature = rows.volume * rows.rate, rows.volume * np.exp(eta)
        gradient, hit = curvature - claims, np.flatnonzero(claims > 0)
        claims = claims.take(hit)
        return float(gradient.sum()) + dot(claims, np.log(claims / curvature.take(hit))), gradient, curvature

    @property
    def canonical(self) -> bool:
        return self.link is LOG

    @property
    def lightgbm_objective(self) -> str | None:
        return "poisson" if self.link is LOG else None


@dataclass(frozen=True)
class Binomial(_Counts):
    link: Link = LOGIT

    name = "binomial"
    links = ("logit", "cloglog", "log")
    ceiling = 1.0
    convex = False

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
    def canonical(self) -> bool:
        return self.link is LOGIT


@dataclass(frozen=True)
class NegativeBinomial(_Counts):
    """The dispersion is 1 / size, whatever the exposure: each row has its own gamma-distributed risk level."""

    dispersion: float = 1e-15

    name = "negative_binomial"
    dispersed = True
    coupled = True

    @property
    def shape(self) -> dict[str, float]:
        return {"size": 1 / self.dispersion if self.dispersion > 1e-14 else np.inf}

    def _excess(self, rows: Rows) -> Array:
        return self.dispersion * rows.spread * rows.exposure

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

    def _least_dispersion(self, rows: Rows, mu: Array) -> float:
        return 1e-15

    def _best_dispersion(self, rows: Rows, mu: Array, least: float) -> float:
        return self.restricted_dispersion(rows, mu, float(rows.repeats.sum()))

    def restricted_dispersion(self, rows: Rows, mu: Array, freedom: float) -> float:
        count, mean, least = rows.y * rows.weights, mu * rows.exposure * rows.weights, self._least_dispersion(rows, mu)
        share, used = rows.repeats * rows.spread / rows.weights, max(float(rows.repeats.sum()) - freedom, 0.0)

        def information(dispersion: float) -> float:
            return dot(rows.repeats, mean / (1 + dispersion * rows.spread * mean / rows.weights)) if used else 1.0

        # Twice the slope of the likelihood at the Poisson limit, which is the peak if the slope is downhill.
        excess = dot(share, (count - mean) ** 2 - count + used * mean**2 / information(0))
        if excess <= 0:
            return least
        start = (
            self.dispersion if self.dispersion > least else excess / dot(share * rows.spread / rows.weights, mean**2)
        )

        def likelihood(log_dispersion: float) -> float:
            # Cox and Reid's adjustment, with the degrees of freedom spread over the rows by their information.
            dispersion = float(np.exp(log_dispersion))
            plain = self.with_dispersion(dispersion).log_likelihood(rows, mu)
            return plain - used / 2 * float(np.log(information(dispersion)))

        return float(np.exp(maximise(likelihood, np.log(start), np.log(least), 30)))
