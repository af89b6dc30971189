"""The squared gap between two cdfs, from which a mixture's CRPS follows."""

from itertools import pairwise

import numpy as np

from ogive.arrays import Array, floats
from ogive.distributions.base import Distribution
from ogive.distributions.quadrature import rule

_TAIL = np.array([1e-9, 1e-7, 1e-5, 3e-4, 5e-3, 0.04, 0.2])
_LEVELS = np.concatenate([_TAIL, [0.5], 1 - _TAIL[::-1], [1 - 1e-12]])[:, None]


def landmarks(law: Distribution) -> Array:
    """Quantiles between which a cdf is nearly a polynomial."""
    return law._ppf(np.broadcast_to(_LEVELS, (len(_LEVELS), len(law))))


def squared_gap(a: Distribution, b: Distribution, marks: tuple[Array, Array]) -> Array:
    """The integral of (F_a - F_b)^2, by panels between the landmarks of both laws."""
    edges = np.concatenate(marks)
    origin = np.zeros((1, len(a)))
    logs = a.lowest == b.lowest == 0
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
