"""Numerical integrals that stand in for closed forms."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ogive.arrays import Array, floats

_legendre = cache(np.polynomial.legendre.leggauss)


def rule(low: Array, high: Array, order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on [low, high], along a new first axis."""
    nodes, weights = (floats(v).reshape(-1, *[1] * low.ndim) for v in _legendre(order))
    half = (high - low) / 2
    return low + half * (1 + nodes), half * weights


def half_mean_difference(log_power: Callable[[float], Array], sd: Array, step: float = 0.22) -> Array:
    """E|Y - Y'| / 2, from `log_power(t)`: the log of the squared modulus of the characteristic function."""
    return fourier(lambda t: -np.expm1(log_power(t)), sd, step)


def fourier(function: Callable[[float], Array], sd: Array, step: float) -> Array:
    """The integral of function(t) / (pi t^2) over t > 0, for a function that starts like (sd t)^2 and levels off.

    In log t the integrand is analytic and falls geometrically at both ends, so the trapezium rule, with the ends
    summed as series, is good to about 1e-9.
    """
    first = int((-7 - np.log(max(float(sd.max()), 1.0))) / step)
    last = int((14 - np.log(min(float(sd.min()), 1.0))) / step)
    total = np.zeros(sd.shape)
    for k in range(first, last + 1):
        t = float(np.exp(k * step))
        weight = 1 / -np.expm1(-step) if k in (first, last) else 1.0
        total += weight / t * function(t)
    return total * step / np.pi
