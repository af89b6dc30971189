"""From a network's outputs to a mixture. JAX trains and NumPy predicts through the same lines."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ogive import distributions as laws
from ogive.arrays import NUMPY, Array, Namespace, Number
from ogive.data.rows import Rows
from ogive.distributions import densities
from ogive.families.amounts import InverseGaussian
from ogive.families.base import Family
from ogive.families.catalogue import FAMILIES, family_named
from ogive.families.likelihood import MEAN, Parameters
from ogive.families.support import Support
from ogive.families.symmetric import StudentT
from ogive.threads import ranges, threaded

LOMAX = "lomax"
#: A total with zeros is a count of claims and a mixture for their sizes, so the Tweedie family is no component.
KINDS = (*(name for name, family in FAMILIES.items() if family.support is not Support.TOTALS), LOMAX)
#: So many rows of a mixture stay in the processor's cache.
_RUN = 4096


def family_of(kind: str) -> Family:
    """The family whose support a kind of component has."""
    return family_named("gamma" if kind == LOMAX else kind)


@dataclass(frozen=True)
class Limits:
    """What keeps a mixture sound, whatever a network's outputs are."""

    #: No component is narrower than this share of its size or, on the real line, of the response's standard deviation.
    least_spread: float = 0.02
    #: A Lomax component's shape is this, which keeps its variance finite, plus `tail_gain` over its squared spread.
    least_shape: float = 2.1
    tail_gain: float = 0.1
    #: The degrees of freedom of a Student t component.
    df: float = 4.0
    #: How far covariates may move the logits of the weights, and the output that stretches all the components.
    logit_reach: float = 10.0
    stretch_reach: float = 4.0
    #: The share of a base's mean that spikes and atoms may hold.
    fixed_share: float = 0.9


@dataclass(frozen=True)
class _LomaxTail:
    """A component that has a family's `law` and `log_density`."""

    limits: Limits

    def _shape_and_scale(self, mean: Array, dispersion: Number) -> tuple[Number, Array]:
        shape = self.limits.least_shape + self.limits.tail_gain / dispersion
        return shape, mean * (shape - 1)

    def law(self, mu: Array, dispersion: Number, exposure: Array, weights: Number) -> laws.Distribution:
        return laws.Lomax(*self._shape_and_scale(mu * exposure, dispersion))

    def log_density(self, xp: Namespace, rows: Rows, mu: Array, dispersion: Number) -> Array:
        return densities.lomax(xp, rows.y, *self._shape_and_scale(mu * rows.exposure, dispersion))


class Constants(NamedTuple):
    """What the covariate-free start hands to training. Each array has a row per component, or per weight."""

    #: The logits of the components' and the atoms' weights, then the log rate of claims if zero has mass.
    logits: Array
    locations: Array
    spreads: Array
    #: Whether a component moves with the outputs that shift and stretch the whole mixture. A spike does not.
    follows: Array
    #: Whether the network may change a component's location and spread.
    free: Array
    atoms: Array
    #: The range of the locations, the widest spread, and the centre.
    extent: Array

    def packed(self) -> Array:
        return np.concatenate([part.ravel() for part in self])


class Parts(NamedTuple):
    log_weights: Array
    #: The components' means and spreads, for one claim if zero has mass.
    means: Array
    spreads: Array
    #: The rate of claims if zero has mass, and otherwise 1.
    frequency: Number
    rate: Array


@dataclass(frozen=True)
class MixtureHead:
    """Everything is in standardised units. `rows.offset` scales each row's rate or, on the real line, shifts it."""

    kinds: tuple[str, ...]
    atoms: int
    zero: bool
    #: Whether the mean is the base's.
    tied: bool
    limits: Limits = Limits()

    @property
    def support(self) -> Support:
        """That of the components."""
        return family_of(self.kinds[0]).support

    @property
    def logits(self) -> int:
        return len(self.kinds) + self.atoms + self.zero

    @property
    def outputs(self) -> int:
        return self.logits + 2 * len(self.kinds) + 2

    @property
    def sizes(self) -> list[int]:
        return [self.logits, *[len(self.kinds)] * 4, self.atoms, 4]

    def unpack(self, constants: Array) -> Constants:
        ends = np.cumsum([0, *self.sizes])
        return Constants(*(constants[ends[i] : ends[i + 1], None] for i in range(len(self.sizes))))

    def _is(self, *kinds: str) -> np.ndarray:
        return np.isin(self.kinds, kinds)[:, None]

    def spread(self, xp: Namespace, raw: Array, widest: Number) -> Array:
        return self.limits.least_spread * xp.exp(xp.log(widest / self.limits.least_spread) * xp.expit(raw))

    def parts(self, xp: Namespace, outputs: Array, offset: Array, start: Constants) -> Parts:
        k, n, limits = len(self.kinds), self.logits, self.limits
        low, high, widest, centre = start.extent
        odds, moves, widenings, shift, stretch = xp.split(outputs, (n, n + k, n + 2 * k, n + 2 * k + 1))
        shift = start.follows * shift
        stretch = start.follows * limits.stretch_reach * xp.tanh(stretch / limits.stretch_reach)
        # A narrow component moves in small steps, and a rare one keeps the shape that the whole sample gave it.
        own = start.free * (1.0 if self.support.is_count else self.spread(xp, start.spreads, widest)) * moves
        # Components may close up on the centre, where covariates explain much, but never fly apart.
        locations = xp.clip(
            centre + xp.exp(xp.minimum(stretch, 0.0)) * (start.locations - centre) + shift + own, low, high
        )
        spreads = self.spread(xp, start.spreads + stretch + start.free * widenings, widest)
        reach = xp.concatenate(
            [1 + (limits.logit_reach - 1) * start.free, np.full((n - k, 1), limits.logit_reach, dtype=np.float32)]
        )
        logits = start.logits + reach * xp.tanh(odds / reach)
        log_weights = logits[: k + self.atoms] - xp.log_sum_exp(logits[: k + self.atoms])
        if self.support is Support.REAL:
            means = locations + offset
            error = (xp.exp(log_weights) * xp.concatenate([means, start.atoms + 0 * offset])).sum(axis=0)
            if self.tied:
                return Parts(
                    log_weights, means - (error - offset) / xp.exp(log_weights[:k]).sum(axis=0), spreads, 1.0, offset
                )
            return Parts(log_weights, means, spreads, 1.0, error)
        if self.support is Support.SUCCESSES:
            means = xp.clip(xp.expit(locations + offset), 1e-7, 1 - 1e-7)
            return Parts(log_weights, means, spreads, 1.0, (xp.exp(log_weights) * means).sum(axis=0))
        level = xp.exp(offset)
        frequency = xp.exp(logits[-1]) * level if self.zero else 1.0
        means = xp.exp(locations + self._is("lognormal") * spreads**2 / 2)
        if self.tied:
            log_weights, means = self._tie(xp, log_weights, means, level / frequency, start)
        elif not self.zero:
            means = means * level
        weights = xp.exp(log_weights)
        rate = (weights[:k] * means).sum(axis=0) + (weights[k:] * start.atoms).sum(axis=0)
        return Parts(log_weights, means, spreads, frequency, rate * frequency)

    def _tie(
        self, xp: Namespace, log_weights: Array, means: Array, target: Array, start: Constants
    ) -> tuple[Array, Array]:
        """Scale the mixture to the base's mean. Spikes and atoms stay, and lose weight if they alone pass it."""
        k, every = len(self.kinds), 0 * target * log_weights[:1]
        moves = xp.concatenate([start.follows, 0 * start.atoms])
        weights, values = xp.exp(log_weights), xp.concatenate([means + every, start.atoms + every])
        fixed = ((1 - moves) * weights * values).sum(axis=0)
        log_kept = -xp.log1p((fixed / (self.limits.fixed_share * target)) ** 4) / 4
        gain = 1 - xp.expm1(log_kept) * ((1 - moves) * weights).sum(axis=0) / (moves * weights).sum(axis=0)
        factor = (target - fixed * xp.exp(log_kept)) / (gain * (moves * weights * values).sum(axis=0))
        return log_weights + moves * xp.log(gain) + (1 - moves) * log_kept, means * xp.where(moves[:k] > 0, factor, 1.0)

    def _sizes(
        self, xp: Namespace, parts: Parts, exposure: Array, weights: Number
    ) -> tuple[Array, Array, Number, Array]:
        """The means, exposure and weights of the components, and the expected number of claims."""
        claims = parts.frequency * exposure * weights
        if not self.zero:
            return parts.means, exposure, weights, claims
        # Given a claim, the total is that of this many claims on average.
        return parts.means / weights, claims / -xp.expm1(-claims), 1.0, claims

    def _component(self, kind: str) -> Family | _LomaxTail:
        if kind == LOMAX:
            return _LomaxTail(self.limits)
        return StudentT(df=self.limits.df) if kind == StudentT.name else family_named(kind)

    @staticmethod
    def _dispersion(kind: str, mean: Array, spread: Array) -> Array:
        return spread**2 / mean if kind == InverseGaussian.name else spread**2

    def log_density(self, xp: Namespace, parts: Parts, rows: Rows, start: Constants) -> Array:
        means, exposure, weights, claims = self._sizes(xp, parts, rows.exposure, rows.weights)
        own = rows.but(y=xp.where(rows.y > 0, rows.y, 1.0) if self.zero else rows.y, exposure=exposure, weights=weights)  # type: ignore[arg-type]
        each, first = [], 0
        for kind, run in groupby(self.kinds):
            part = slice(first, first := first + len(list(run)))
            mean, spread = means[part], parts.spreads[part]
            each.append(self._component(kind).log_density(xp, own, mean, self._dispersion(kind, mean, spread)))
        density = xp.log_sum_exp(parts.log_weights[:first] + xp.concatenate(each))
        if self.atoms:
            hit = rows.y == start.atoms
            density = xp.where(hit.any(axis=0), (hit * parts.log_weights[first:]).sum(axis=0), density)
        return xp.where(rows.y > 0, density + xp.log(-xp.expm1(-claims)), -claims) if self.zero else density

    def losses(self, xp: Namespace, outputs: Array, rows: Rows, constants: Array) -> Array:
        start = self.unpack(constants)
        return -self.log_density(xp, self.parts(xp, outputs, rows.offset, start), rows, start)

    def law(self, parts: Parts, exposure: Array, weights: Number, units: Units) -> laws.Distribution:
        """The mixture in the user's units."""
        weights = weights / units.weights
        means, size, averaged, claims = self._sizes(NUMPY, parts, exposure / units.exposure, weights)
        means = means * units.y + units.centre * units.exposure
        components: list[laws.Distribution] = []
        for kind, mean, spread in zip(self.kinds, means, parts.spreads, strict=True):
            dispersion = self._dispersion(kind, mean, spread * (units.y if self.support is Support.REAL else 1))
            components.append(self._component(kind).law(mean, dispersion, size, averaged))
        shares, k = np.exp(parts.log_weights), len(self.kinds)
        masses, points = shares[k:], list(units.atoms)
        if self.zero:
            shares = shares * -np.expm1(-claims)
            masses, points = np.vstack([shares[k:], np.exp(-claims)]), [*points, 0.0]
        if not points:
            return laws.Mixture(components, shares.T)
        fixed = laws.Empirical(points, masses.T + 1e-300)
        return laws.Mixture([*components, fixed], np.vstack([shares[:k], masses.sum(axis=0)]).T)


@dataclass(frozen=True)
class Units:
    """A standardised response is (y - centre * exposure) / y, over exposure / exposure, with weights / weights."""

    y: float
    centre: float
    exposure: float
    weights: float
    #: The mean of the offset, which is taken out of it.
    offset: float
    atoms: tuple[float, ...]

    def standardised(self, rows: Rows, support: Support) -> Rows:
        y, offset = (rows.y - self.centre * rows.exposure) / self.y, self.standard_offset(rows.offset, support)
        return rows.but(y=y, exposure=rows.exposure / self.exposure, weights=rows.weights / self.weights, offset=offset)

    def standard_offset(self, offset: Array, support: Support) -> Array:
        return (offset - self.offset) * (self.exposure / self.y if support is Support.REAL else 1.0)


@dataclass(frozen=True)
class MixtureLikelihood:
    """Its predictor "mean" gives the offset and the base, and "mixture" a network's outputs."""

    head: MixtureHead
    units: Units
    constants: Constants

    def parameters(self, etas: Mapping[str, Array]) -> Parameters:
        offset = self.units.standard_offset(etas[MEAN], self.head.support)
        runs = threaded(
            lambda rows: self.head.parts(NUMPY, etas["mixture"][:, rows], offset[rows], self.constants),
            ranges(0, len(offset), _RUN),
        )
        parts = Parts._make(
            np.concatenate(own, axis=-1) if np.ndim(own[0]) else own[0] for own in zip(*runs, strict=True)
        )
        return {MEAN: parts.rate * self.units.y / self.units.exposure + self.units.centre, "parts": parts}

    def distribution(self, parameters: Parameters, exposure: Array, weights: Number) -> laws.Distribution:
        return self.head.law(parameters["parts"], exposure, weights, self.units)

    @property
    def description(self) -> str:
        counts = Counter([*self.head.kinds, *["atom"] * self.head.atoms])
        return "a mixture of " + ", ".join(f"{count} {kind}" for kind, count in counts.items())

    def scaled(self, ratio: float) -> MixtureLikelihood:
        """With the components' means about this many times as large."""
        return replace(self, constants=self.constants._replace(locations=self.constants.locations + np.log(ratio)))
