"""Log densities inside their supports, written once: NumPy scores them and JAX differentiates them."""

import math

import numpy as np

from ogive.arrays import Array, Namespace, Number

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def stirling_error(xp: Namespace, a: Number) -> Array:
    """log Gamma(a) less Stirling's formula. Differences of log Gamma lose every digit for large a; these do not."""
    small, large = xp.minimum(a, 16.0), 1 / xp.maximum(a, 16.0)
    direct = xp.gammaln(small) - (small - 0.5) * xp.log(small) + small - LOG_ROOT_TWO_PI
    square = large * large
    series = large * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    return xp.where(a < 16, direct, series)


def normal(xp: Namespace, y: Array, mean: Number, sd: Number) -> Array:
    return -0.5 * ((y - mean) / sd) ** 2 - xp.log(sd) - LOG_ROOT_TWO_PI


def student_t(xp: Namespace, y: Array, mean: Number, scale: Number, df: Number) -> Array:
    half = df / 2
    constant = half * xp.log1p(1 / df) - 0.5 + stirling_error(xp, half + 0.5) - stirling_error(xp, half)
    return constant - LOG_ROOT_TWO_PI - xp.log(scale) - (half + 0.5) * xp.log1p(((y - mean) / scale) ** 2 / df)


def lognormal(xp: Namespace, y: Array, mu: Number, sigma: Number) -> Array:
    log_y = xp.log(y)
    return normal(xp, log_y, mu, sigma) - log_y


def gamma(xp: Namespace, y: Array, mean: Number, dispersion: Number) -> Array:
    shape, ratio = 1 / dispersion, y / mean
    constant = 0.5 * xp.log(shape) - LOG_ROOT_TWO_PI - stirling_error(xp, shape)
    return constant - shape * (ratio - 1 - xp.log(ratio)) - xp.log(y)


def inverse_gaussian(xp: Namespace, y: Array, mean: Number, dispersion: Number) -> Array:
    return -0.5 * ((y / mean - 1) ** 2 / (dispersion * y) + xp.log(dispersion) + 3 * xp.log(y)) - LOG_ROOT_TWO_PI


def lomax(xp: Namespace, y: Array, shape: Number, scale: Number) -> Array:
    return xp.log(shape / scale) - (shape + 1) * xp.log1p(y / scale)


def poisson(xp: Namespace, y: Array, mean: Number) -> Array:
    return xp.xlog(y, mean) - mean - xp.gammaln(y + 1)


def binomial(xp: Namespace, y: Array, trials: Number, p: Number) -> Array:
    ways = xp.gammaln(trials + 1) - xp.gammaln(y + 1) - xp.gammaln(trials - y + 1)
    return ways + xp.xlog(y, p) + (trials - y) * xp.log1p(-xp.where(y == trials, 0.0, p))


def negative_binomial(xp: Namespace, y: Array, mean: Number, size: Number) -> Array:
    # Arranged to tend to the Poisson's line as the size grows.
    rising = (size + y - 0.5) * xp.log1p(y / size) - y + stirling_error(xp, size + y) - stirling_error(xp, size)
    return rising - (size + y) * xp.log1p(mean / size) + xp.xlog(y, mean) - xp.gammaln(y + 1)


def tweedie_series(xp: Namespace, y: Array, dispersion: Number, power: Number, terms: int = 64) -> Array:
    """The part of the Tweedie log density that is free of the mean, for y > 0: a sum over the number of claims.

    The terms form a bell round `peak`. A wide bell that is clear of zero is sampled at a stride, good to 1e-10.
    """
    shape = (2 - power) / (power - 1)
    peak = y ** (2 - power) / (dispersion * (2 - power))
    stride = xp.where(peak < 25, 1.0, xp.maximum(xp.floor(xp.sqrt(peak / (1 + shape)) / 1.2), 1.0))
    first = xp.maximum(xp.floor(peak) - stride * (terms // 2 - 2), 1.0)
    if isinstance(peak, np.ndarray) and (first * stride == 1).all():
        # All the rows then share their gamma functions.
        first = stride = np.ones(1)
    j = first + stride * np.arange(terms, dtype=np.float32).reshape(-1, *[1] * peak.ndim)
    log_z = (1 + shape) * xp.log(peak) + shape * xp.log(shape)
    return xp.log_sum_exp(j * log_z - xp.gammaln(j + 1) - xp.gammaln(j * shape)) + xp.log(stride / y)


def tweedie_exponent(y: Array, mean: Array, dispersion: Number, power: Number) -> Array:
    """The rest of the Tweedie log density, and all of it at zero."""
    return mean ** (1 - power) * (y / (1 - power) - mean / (2 - power)) / dispersion
