"""The Tweedie law: a Poisson number of gamma claims."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ogive.arrays import NUMPY, Array, Codes, Number, floats
from ogive.distributions import densities, quadrature
from ogive.distributions.amounts import gamma_tail
from ogive.distributions.base import Distribution, NonNegative, parameter, positive
from ogive.threads import ranges, threaded


class Tweedie(NonNegative):
    """The compound Poisson-gamma law with variance `dispersion * mean**power`, for 1 < power < 2.

    Examples
    --------
    >>> Tweedie(100, dispersion=200, power=1.5).pdf(0).round(4)
    array([0.9048])
    """

    mu: Array
    dispersion: Array
    power: Array

    def __init__(self, mean: ArrayLike, dispersion: ArrayLike, power: ArrayLike) -> None:
        exponent = parameter("power", power, "between 1 and 2", lambda v: (v > 1) & (v < 2))
        self._hold(mu=positive("mean", mean), dispersion=positive("dispersion", dispersion), power=exponent)

    def _claims(self) -> tuple[Array, Array, Array]:
        """The expected number of claims, and the shape and scale of each."""
        count = self.mu ** (2 - self.power) / (self.dispersion * (2 - self.power))
        shape = (2 - self.power) / (self.power - 1)
        return count, shape, self.mu / (count * shape)

    def _mean(self) -> Array:
        return self.mu

    def _var(self) -> Array:
        return self.dispersion * self.mu**self.power

    def _logpdf(self, y: Array) -> Array:
        return np.where(y >= 0, log_density(y, self.mu, self.dispersion, self.power), -np.inf)

    def atoms(self) -> frozenset[float]:
        return frozenset([0.0])

    def _log_mass(self, y: Array) -> Array:
        return np.where(y == 0, -self._claims()[0], -np.inf)

    def _nearest_atom(self, y: Array) -> Array:
        return np.zeros(y.shape)

    def _log_sliver(self, low: Array, high: Array) -> Array:
        at_zero = np.where((low < 0) & (high >= 0), -self._claims()[0], -np.inf)
        return np.logaddexp(at_zero, super()._log_sliver(low, high))

    def _cdf(self, y: Array) -> Array:
        return self._tail(y, above=False, biased=0)

    def _sf(self, y: Array) -> Array:
        return self._tail(y, above=True, biased=0)

    def _share(self, d: Array, above: bool) -> Array:
        return self._tail(d, above, biased=1)

    def _tail(self, y: Array, above: bool, biased: int) -> Array:
        """A tail of the law or, with `biased=1`, of its size-biased law, which has one more, size-biased, claim."""
        count, shape, scale = (np.broadcast_to(v, y.shape) for v in self._claims())
        exponent = np.where((y < 0) | bool(biased), -np.inf, -count)
        out = -np.expm1(exponent) if above else np.exp(exponent)
        # Sum the tail on the far side of the mean, which keeps its precision, and take the other from 1.
        for upper, rows in ((True, y > self.mu), (False, (y > 0) & (y <= self.mu))):
            tail = _sum_over_claims(count[rows], shape[rows], y[rows] / scale[rows], upper, biased)
            if upper == above:
                out[rows] = tail + (0 if upper else out[rows])
            else:
                out[rows] = (1 if upper else out[rows]) - tail
        return np.clip(out, 0, 1)

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        count, claim_shape, scale = self._claims()
        return generator.gamma(generator.poisson(count, shape) * claim_shape, scale)

    def _log_cf(self, t: Number) -> tuple[Array, Array]:
        """The real and imaginary parts of the log characteristic function, for t in units of 1 / a claim's scale."""
        count, shape, _ = self._claims()
        fade, turn = -shape / 2 * np.log1p(t * t), shape * np.arctan(t)
        # Arranged to avoid cancellation at small t.
        return count * (np.expm1(fade) * np.cos(turn) - 2 * np.sin(turn / 2) ** 2), count * np.exp(fade) * np.sin(turn)

    def _grid(self) -> tuple[Array, float]:
        """Nearly equal claims make the cf oscillate, and rare ones leave its scale to the single claim."""
        count, shape, _ = self._claims()
        return np.sqrt(np.maximum(count, 1)) * (1 + shape), 0.22 / float(np.sqrt(1 + shape.max()))

    def _pair_min(self) -> Array:
        return self.mu - self._claims()[2] * quadrature.half_mean_difference(
            lambda t: 2 * self._log_cf(t)[0], *self._grid()
        )

    def _gap(self, other: Distribution) -> Array | None:
        if not isinstance(other, Tweedie):
            return None
        scale, (sd, step) = self._claims()[2], self._grid()
        ratio = other._claims()[2] / scale
        apart = abs(self.mu - other.mu) / np.sqrt(np.minimum(self._var(), other._var()))
        if apart.max() > 10:
            return None

        def squared_difference(t: float) -> Array:
            (a, angle), (b, other_angle) = self._log_cf(t), other._log_cf(t * ratio)
            return floats((np.exp(a) - np.exp(b)) ** 2 + 4 * np.exp(a + b) * np.sin((angle - other_angle) / 2) ** 2)

        step = min(step, other._grid()[1]) * 1.5 / (1 + float(apart.max()) / 2)
        return scale * quadrature.fourier(squared_difference, np.maximum(sd, other._grid()[0] * ratio), step)


def log_density(y: Array, mean: Array, dispersion: Number, power: Number) -> Array:
    """The log density for y >= 0."""
    out = densities.tweedie_exponent(y, mean, dispersion, power)
    inside = np.broadcast_to(y > 0, out.shape)
    out[inside] += series(*(np.broadcast_to(v, out.shape)[inside] for v in (y, dispersion, power)))
    return out


def series(y: Array, dispersion: Array, power: Array) -> Array:
    """`densities.tweedie_series`, in bounded memory and with no more terms than count."""
    out = np.empty(len(y))
    peak, shared = y ** (2 - power) / (dispersion * (2 - power)), (power == power[:1]).all()

    def fill(job: tuple[Codes, int]) -> None:
        rows, terms = job
        out[rows] = densities.tweedie_series(
            NUMPY, y[rows], dispersion[rows], power[:1] if shared else power[rows], terms
        )

    sizes = np.searchsorted([2.5, 25], peak, "right")
    groups = [(np.flatnonzero(sizes == size), terms) for size, terms in enumerate((20, 64, 64))]
    threaded(fill, [(rows[part], terms) for rows, terms in groups for part in ranges(0, len(rows), 2048)])
    return out


def _sum_over_claims(count: Array, shape: Array, x: Array, above: bool, biased: int) -> Array:
    """The sum over j >= 1 of P(j claims) times a gamma tail, outwards from its largest term."""
    likeliest = (count * (x / shape) ** shape) ** (1 / (1 + shape))
    likeliest = np.where(np.isfinite(likeliest), likeliest, x / shape)
    peak = np.maximum(np.round((np.maximum if above else np.minimum)(count, likeliest)), 1)
    # A wide bell of terms that is clear of zero can be sampled at a stride.
    stride = np.where(peak < 40, 1, np.maximum(np.floor(np.sqrt(peak / (1 + shape)) / 1.5), 1))
    total = np.zeros(len(x))
    for direction, j in ((1, peak.copy()), (-1, peak - stride)):
        rows = np.flatnonzero(j >= 1)
        while rows.size:
            chance = np.exp(densities.poisson(NUMPY, j[rows] - biased, count[rows]))
            term = chance * gamma_tail(j[rows] * shape[rows] + biased, x[rows], above)
            total[rows] += term
            j[rows] += direction * stride[rows]
            rows = rows[(term > 1e-15 * total[rows]) & (j[rows] >= 1)]
    return total * stride
