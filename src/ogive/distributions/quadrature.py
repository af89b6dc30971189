"""The two integrals that stand in for a closed form of the CRPS."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ogive.arrays import Array, floats

if TYPE_CHECKING:
    from ogive.distributions.base import Distribution

_TAIL = np.array([1e-9, 1e-7, 1e-5, 3e-4, 5e-3, 0.04, 0.2])
_LEVELS = np.concatenate([_TAIL, [0.5], 1 - _TAIL[::-1], [1 - 1e-12]])[:, None]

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


def landmarks(law: "Distribution") -> Array:
    """Quantiles between which a cdf is nearly a polynomial."""
    return law._ppf(np.broadcast_to(_LEVELS, (len(_LEVELS), len(law))))


def squared_gap(a: "Distribution", b: "Distribution", marks: tuple[Array, Array]) -> Array:
    """The integral of (F_a - F_b)^2, by panels between the landmarks of both laws."""
    edges = np.concatenate(marks)
    origin = np.zeros((1, len(a)))
    logs = a._lowest == b._lowest == 0
    if logs:
        # Nothing far below both laws' upper quantiles counts, so those panels are moved to where they help.
        reach = np.maximum(marks[0][-5], marks[1][-5]) * np.array([[1e-12], [1e-8], [1e-5], [1e-3], [3e-2]])
        edges = np.log(np.maximum(np.concatenate([edges, reach]), reach[0]))
    else:
        edges = np.concatenate([edges, origin])
    edges.sort(axis=0)
    total = origin[0]
    for low, high in pairwise(edges):
        y, weights = rule(low, high, 8 if logs else 16)
        if logs:
            y = np.exp(y)
            weights = weights * y
        total = total + (weights * (a._sf(y) - b._sf(y)) ** 2).sum(axis=0)
    return floats(total)
