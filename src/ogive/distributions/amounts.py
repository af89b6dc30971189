"""Laws of positive amounts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ogive.arrays import NUMPY, Array, floats
from ogive.distributions import densities, quadrature
from ogive.distributions.base import Distribution, NonNegative, parameter, positive


def gamma_tail(shape: Array, x: Array, above: bool) -> Array:
    """The chance that a gamma variable of unit scale lies above x, or up to x."""
    x = np.maximum(x, 0)
    return special.gammaincc(shape, x) if above else special.gammainc(shape, x)


class Gamma(NonNegative):
    """The gamma law with variance `dispersion * mean**2`. Its shape is 1 / dispersion.

    Examples
    --------
    >>> Gamma(1000, 0.25).std()
    array([500.])
    """

    mu: Array
    dispersion: Array

    def __init__(self, mean: ArrayLike, dispersion: ArrayLike) -> None:
        self._hold(mu=positive("mean", mean), dispersion=positive("dispersion", dispersion))

    @property
    def shape(self) -> Array:
        return 1 / self.dispersion

    @property
    def scale(self) -> Array:
        return self.mu * self.dispersion

    def _mean(self) -> Array:
        return self.mu

    def _var(self) -> Array:
        return self.mu * self.scale

    def _logpdf(self, y: Array) -> Array:
        at_zero = special.xlogy(self.shape - 1, 0.0) - np.log(self.mu)
        return np.where(y > 0, densities.gamma(NUMPY, y, self.mu, self.dispersion), np.where(y == 0, at_zero, -np.inf))

    def _cdf(self, y: Array) -> Array:
        return gamma_tail(self.shape, y / self.scale, above=False)

    def _sf(self, y: Array) -> Array:
        return gamma_tail(self.shape, y / self.scale, above=True)

    def _ppf(self, p: Array) -> Array:
        return self.scale * special.gammaincinv(self.shape, p)

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        return generator.gamma(self.shape, self.scale, shape)

    def _share(self, d: Array, above: bool) -> Array:
        return gamma_tail(self.shape + 1, d / self.scale, above)

    def _excess_square(self, d: Array) -> Array:
        share = gamma_tail(self.shape + 2, d / self.scale, above=True)
        return self._excess_square_from(d, self.mu * (self.mu + self.scale) * share)

    def _pair_min(self) -> Array:
        return self.mu - self.scale / special.beta(0.5, self.shape)

    def _crps(self, y: Array) -> Array:
        # The recurrence in the shape saves one of the two incomplete gamma functions.
        edge = np.where(y > 0, y * np.exp(densities.gamma(NUMPY, y, self.mu, self.dispersion)), 0)
        return (y - self.mu) * (2 * self._cdf(y) - 1) + 2 * self.scale * edge - (self.mu - self._pair_min())

    def _gap(self, other: Distribution) -> Array | None:
        if not isinstance(other, Gamma):
            return None

        def when_smaller(a: Gamma, b: Gamma) -> Array:
            return a.mu * special.betainc(a.shape + 1, b.shape, b.scale / (a.scale + b.scale))

        return self._pair_min() + other._pair_min() - 2 * (when_smaller(self, other) + when_smaller(other, self))


class LogNormal(NonNegative):
    """The law whose logarithm is normal with mean `mu` and standard deviation `sigma`.

    Examples
    --------
    >>> LogNormal(0, 1).ppf(0.5)
    array([1.])
    """

    mu: Array
    sigma: Array

    def __init__(self, mu: ArrayLike, sigma: ArrayLike) -> None:
        self._hold(mu=parameter("mu", mu), sigma=positive("sigma", sigma))

    def _z(self, y: Array) -> Array:
        return (np.log(np.maximum(y, 0)) - self.mu) / self.sigma

    def _mean(self) -> Array:
        return np.exp(self.mu + self.sigma**2 / 2)

    def _var(self) -> Array:
        return self._mean() ** 2 * np.expm1(self.sigma**2)

    def _logpdf(self, y: Array) -> Array:
        return np.where(y > 0, densities.lognormal(NUMPY, y, self.mu, self.sigma), -np.inf)

    def _cdf(self, y: Array) -> Array:
        return special.ndtr(self._z(y))

    def _sf(self, y: Array) -> Array:
        return special.ndtr(-self._z(y))

    def _ppf(self, p: Array) -> Array:
        return np.exp(self.mu + self.sigma * special.ndtri(p))

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        return generator.lognormal(self.mu, self.sigma, shape)

    def _share(self, d: Array, above: bool) -> Array:
        z = self._z(d) - self.sigma
        return special.ndtr(-z if above else z)

    def _excess_square(self, d: Array) -> Array:
        share = special.ndtr(2 * self.sigma - self._z(d))
        return self._excess_square_from(d, np.exp(2 * (self.mu + self.sigma**2)) * share)

    def _pair_min(self) -> Array:
        return self._mean() * special.erfc(self.sigma / 2)

    def _gap(self, other: Distribution) -> Array | None:
        if not isinstance(other, LogNormal):
            return None

        def when_smaller(a: LogNormal, b: LogNormal) -> Array:
            return a._mean() * special.ndtr((b.mu - a.mu - a.sigma**2) / np.hypot(a.sigma, b.sigma))

        return self._pair_min() + other._pair_min() - 2 * (when_smaller(self, other) + when_smaller(other, self))


class InverseGaussian(NonNegative):
    """The inverse Gaussian law with variance `dispersion * mean**3`.

    Examples
    --------
    >>> InverseGaussian(10, 0.1).var()
    array([100.])
    """

    mu: Array
    dispersion: Array

    def __init__(self, mean: ArrayLike, dispersion: ArrayLike) -> None:
        self._hold(mu=positive("mean", mean), dispersion=positive("dispersion", dispersion))

    def _pieces(self, y: Array) -> tuple[Array, Array]:
        """A normal deviate, and the reflected term of the first-passage formula."""
        y = np.maximum(y, 0)
        root = np.sqrt(self.dispersion * y)
        z = (y / self.mu - 1) / root
        # erfcx cancels exp(2 / (dispersion * mean)), which overflows for a narrow law.
        return z, 0.5 * special.erfcx((y / self.mu + 1) / (root * np.sqrt(2))) * np.exp(-z * z / 2)

    def _mean(self) -> Array:
        return self.mu

    def _var(self) -> Array:
        return self.dispersion * self.mu**3

    def _logpdf(self, y: Array) -> Array:
        return np.where(y > 0, densities.inverse_gaussian(NUMPY, y, self.mu, self.dispersion), -np.inf)

    def _cdf(self, y: Array) -> Array:
        z, reflected = self._pieces(y)
        return np.minimum(special.ndtr(z) + reflected, 1)

    def _sf(self, y: Array) -> Array:
        z, reflected = self._pieces(y)
        return np.maximum(special.ndtr(-z) - reflected, 0)

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        return generator.wald(self.mu, 1 / self.dispersion, shape)

    def _share(self, d: Array, above: bool) -> Array:
        z, reflected = self._pieces(d)
        return special.ndtr(-z) + reflected if above else special.ndtr(z) - reflected

    def _excess_square(self, d: Array) -> Array:
        edge = self.mu * self._share(d, above=True) + 2 * d**2 * np.exp(self._logpdf(d))
        return self._excess_square_from(d, self.mu**2 * (self.dispersion * edge + self._sf(d)))

    def _pair_min(self) -> Array:
        relative = self.dispersion * self.mu

        def log_power(t: float) -> Array:
            # 2 (1 - Re sqrt(1 - iu)) / relative, without the cancellation at small u.
            square = (2 * relative * t) ** 2
            modulus: Array = np.sqrt(1 + square)
            return floats(-square / ((modulus + 1) * (1 + np.sqrt((modulus + 1) / 2)) * relative))

        return self.mu * (1 - quadrature.half_mean_difference(log_power, np.sqrt(relative)))


class Lomax(Distribution):
    """Pareto type II: survival (1 + y / scale) ** -shape. The mean is infinite unless the shape exceeds 1.

    Examples
    --------
    >>> Lomax(3, 2000).mean()
    array([1000.])
    """

    shape: Array
    scale: Array

    def __init__(self, shape: ArrayLike, scale: ArrayLike) -> None:
        self._hold(shape=positive("shape", shape), scale=positive("scale", scale))

    def _log_growth(self, y: Array) -> Array:
        # log1p keeps precision for claims far below the scale.
        return np.log1p(np.maximum(y, 0) / self.scale)

    def _mean(self) -> Array:
        return _or_infinity(self.scale, self.shape - 1)

    def _var(self) -> Array:
        return _or_infinity(self._mean() ** 2 * self.shape, self.shape - 2)

    def _logpdf(self, y: Array) -> Array:
        return np.where(y >= 0, densities.lomax(NUMPY, y, self.shape, self.scale), -np.inf)

    def _cdf(self, y: Array) -> Array:
        return -np.expm1(-self.shape * self._log_growth(y))

    def _sf(self, y: Array) -> Array:
        return np.exp(-self.shape * self._log_growth(y))

    def _ppf(self, p: Array) -> Array:
        return self.scale * np.expm1(-np.log1p(-p) / self.shape)

    def _sample(self, generator: np.random.Generator, shape: tuple[int, int]) -> Any:
        return self.scale * generator.pareto(self.shape, shape)

    def _stop_loss(self, d: Array) -> Array:
        return _or_infinity((self.scale + np.maximum(d, 0)) * self._sf(d), self.shape - 1) - np.minimum(d, 0)

    def _limited_mean(self, d: Array) -> Array:
        growth = self._log_growth(d)
        return self.scale * growth * floats(special.exprel((1 - self.shape) * growth)) + np.minimum(d, 0)

    def _layer_square(self, attachment: Array, limit: Array) -> Array:
        # Above the attachment the law is Lomax again, with a larger scale.
        scale = self.scale + attachment
        growth = np.log1p(limit / scale)
        first, second = (
            np.where(limit < np.inf, growth * special.exprel((k - self.shape) * growth), 1 / (self.shape - k))
            for k in (1, 2)
        )
        infinite = (limit == np.inf) & (self.shape <= 2)
        return np.where(infinite, np.inf, 2 * scale**2 * self._sf(attachment) * (second - first))

    def _crps(self, y: Array) -> Array:
        return _or_infinity(self.scale, 2 * self.shape - 1) - 2 * self._limited_mean(y) + y


def _or_infinity(numerator: Array, denominator: Array) -> Array:
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), np.inf)
