"""Exact quantiles and tallies, of rows in memory or in chunks."""

import numpy as np

from ogive.arrays import Array, Codes, extent, floats, sum_by
from ogive.chunked import Chunked, kept, pick, stream, total


def tally(x: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct values in order, and the weight at each."""
    if isinstance(x, Chunked):
        return total(tally, x, weights, merge=lambda a, b: tally(np.append(a[0], b[0]), np.append(a[1], b[1])))
    values, codes = np.unique(x, return_inverse=True)
    return values, sum_by(codes, weights)


def quantiles(x: Array, weights: Array, p: Array) -> Array:
    """Weighted quantiles that are values of x, so that a weight of 2 acts as a repeated row."""
    if isinstance(x, Chunked) or len(x) > 100_000:
        x, weights = _near_quantiles(kept(x), weights, p)
    order = np.argsort(x, kind="stable")
    return floats(x[order[_reaching(weights[order], p)]])


def quantile(x: Array, p: float) -> float:
    """The value at or just below the unweighted quantile."""
    if not isinstance(x, Chunked):
        return float(np.quantile(x, p, method="lower"))
    return float(quantiles(x, np.ones_like(x), np.array([(np.floor((len(x) - 1) * p) + 1) / len(x)]))[0])


def _reaching(weights: Array, p: Array) -> Codes:
    cumulative = np.cumsum(weights)
    # The nudge keeps rounding in the sum from moving a quantile that falls on a step.
    return np.asarray(np.searchsorted(cumulative, p * cumulative[-1] * (1 - 1e-11)))


def _near_quantiles(x: Array, weights: Array, p: Array) -> tuple[Array, Array]:
    """Few values with the same quantiles: the line is cut into cells, and those with no quantile become one value."""
    step = len(x) // int(np.clip(len(x) // 1000, 16 * len(p), 2**20)) + 1
    edges = np.unique(np.concatenate([[extent(x)[0]], *stream(lambda own: own[::step].copy(), x)]))
    cells = kept(np.searchsorted(edges[1:], x, "right").astype(np.int32))
    masses, wanted = sum_by(cells, weights, len(edges)), np.zeros(len(edges), dtype=bool)
    wanted[_reaching(masses, p)] = True
    inside = pick(wanted, cells)
    values, totals = zip(*stream(tally, x[inside], weights[inside]), strict=True)
    return np.concatenate([*values, edges[~wanted]]), np.concatenate([*totals, masses[~wanted]])
