"""Laws on the whole real line."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ogive.arrays import NUMPY, Array, floats
from ogive.distributions import densities
from ogive.distributions.base import Distribution, parameter, positive


class Normal(Distribution):
    """The normal law with this mean and standard deviation.

    Examples
    --------
    >>> Normal(100, 10).ppf(0.975).round(1)
    array([119.6])
    """

    lowest = -np.inf
    mu: Array
    sd: Array

    def __init__(self, mean: ArrayLike, sd: ArrayLike) -> None:
        self._hold(mu=parameter("mean", mean), sd=positive("sd", sd))

    def _mean(self) -> Array:
        return self.mu

    def _var(self) -> Array:
        return self.sd**2

    def _logpdf(self, y: Array) -> Array:
        return densities.normal(NUMPY, y, self.mu, self.sd)

    def _cdf(self, y: Array) -> Array:
        return special.ndtr((y - self.mu) / self.sd)

    def _sf(self, y: Array) -> Array:
        return special.ndtr((self.mu - y) / self.sd)

    def _ppf(self, p: Array) -> Array:
        return self.mu + self.sd * special.ndtri(p)

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        return generator.normal(self.mu, self.sd, shape)

    def _stop_loss(self, d: Array) -> Array:
        return self.sd**2 * np.exp(self._logpdf(d)) - (d - self.mu) * self._sf(d)

    def _excess_square(self, d: Array) -> Array:
        return self.sd**2 * self._sf(d) - (d - self.mu) * self._stop_loss(d)

    def _crps(self, y: Array) -> Array:
        return _mean_size(y - self.mu, self.sd) - self.sd / math.sqrt(math.pi)

    def _gap(self, other: Distribution) -> Array | None:
        if not isinstance(other, Normal):
            return None
        return _mean_size(self.mu - other.mu, np.hypot(self.sd, other.sd)) - (self.sd + other.sd) / math.sqrt(math.pi)


def _mean_size(mean: Array, sd: Array) -> Array:
    """E|X| for a normal X."""
    z = mean / (sd * math.sqrt(2))
    return mean * special.erf(z) + sd * math.sqrt(2 / math.pi) * np.exp(-z * z)


class StudentT(Distribution):
    """Student's t law, shifted and scaled. `df` exceeds 1, so that the mean exists.

    Examples
    --------
    >>> StudentT(0, 1, df=4).var()
    array([2.])
    """

    lowest = -np.inf
    mu: Array
    scale: Array
    df: Array

    def __init__(self, mean: ArrayLike, scale: ArrayLike, df: ArrayLike) -> None:
        degrees = parameter("df", df, "above 1 and finite", lambda v: v > 1)
        self._hold(mu=parameter("mean", mean), scale=positive("scale", scale), df=degrees)

    def _mean(self) -> Array:
        return self.mu

    def _var(self) -> Array:
        finite = self.df > 2
        return self.scale**2 * np.where(finite, self.df / np.where(finite, self.df - 2, 1), np.inf)

    def _logpdf(self, y: Array) -> Array:
        return densities.student_t(NUMPY, y, self.mu, self.scale, self.df)

    def _cdf(self, y: Array) -> Array:
        return special.stdtr(self.df, (y - self.mu) / self.scale)

    def _sf(self, y: Array) -> Array:
        return special.stdtr(self.df, (self.mu - y) / self.scale)

    def _ppf(self, p: Array) -> Array:
        return self.mu + self.scale * floats(
            np.select([p == 0, p == 1], [-np.inf, np.inf], special.stdtrit(self.df, p))
        )

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        # Bailey's polar form, which is three times as fast as a normal over a gamma.
        radius = np.sqrt(self.df * np.expm1(np.log(1 - generator.random(shape)) * (-2 / self.df)))
        return self.mu + self.scale * radius * np.cos(np.float32(2 * np.pi) * generator.random(shape, np.float32))

    def _stop_loss(self, d: Array) -> Array:
        gap = d - self.mu
        return (self.df * self.scale**2 + gap**2) / (self.df - 1) * np.exp(self._logpdf(d)) - gap * self._sf(d)

    def _excess_square(self, d: Array) -> Array:
        gap = d - self.mu
        total = (self.df * self.scale**2 + gap**2) * self._sf(d) + (3 - self.df) * gap * self._stop_loss(d)
        return np.where(self.df > 2, total / (self.df - 2), np.inf)

    def _crps(self, y: Array) -> Array:
        df = self.df
        betas: Array = np.exp(special.betaln(0.5, df - 0.5) - 2 * special.betaln(0.5, df / 2))
        return 2 * self._stop_loss(y) + y - self.mu - 2 * self.scale * np.sqrt(df) / (df - 1) * betas
