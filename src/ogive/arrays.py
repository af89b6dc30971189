"""Array types, and the namespace that lets NumPy and JAX run the same lines."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ogive.chunked import Chunked, kept, pick, stream, total

Array = NDArray[np.float64]
Codes = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Number = Array | float
Function = Callable[..., Array]


@dataclass(frozen=True)
class Namespace:
    """The array functions that densities, deviances and networks may use."""

    clip: Function
    concatenate: Function
    exp: Function
    expm1: Function
    floor: Function
    log: Function
    log1p: Function
    logaddexp: Function
    maximum: Function
    minimum: Function
    split: Callable[..., list[Array]]
    sqrt: Function
    stack: Function
    tanh: Function
    where: Function
    expit: Function
    gammaln: Function

    @classmethod
    def of(cls, numpy: object, special: object) -> Self:
        return cls(*(getattr(numpy if hasattr(numpy, f.name) else special, f.name) for f in fields(cls)))

    def __reduce__(self) -> str:
        # Only NumPy's is ever sent to another process.
        return "NUMPY"

    def xlog(self, x: Number, y: Number) -> Array:
        """x log y, and 0 where x is 0, in the gradient too."""
        return x * self.log(self.where(x == 0, 1.0, y))

    def log_sum_exp(self, terms: Array) -> Array:
        """Over the first axis."""
        top = self.clip(terms.max(axis=0), -1e30, None)
        return top + self.log(self.exp(terms - top).sum(axis=0))


NUMPY = Namespace.of(np, special)


def floats(values: object) -> Array:
    return np.asarray(values, dtype=np.float64)


def dot(a: Array, b: Array) -> float:
    if isinstance(a, Chunked) or isinstance(b, Chunked):
        return total(dot, a, b)
    # BLAS would start threads of its own, which costs more than it saves beside ours.
    return float(np.einsum("i,i->", a, b))


def sum_by(groups: Codes, values: Array, size: int = 0) -> Array:
    """The sum of the values in each group."""
    if isinstance(groups, Chunked):
        return total(sum_by, groups, values, size, merge=_padded_sum)
    return floats(np.bincount(groups, values, size))


def _padded_sum(a: Array, b: Array) -> Array:
    return np.pad(a, (0, max(len(b) - len(a), 0))) + np.pad(b, (0, max(len(a) - len(b), 0)))


def extent(x: Array) -> tuple[float, float]:
    """The lowest and the highest value that is not missing."""
    if isinstance(x, Chunked):
        return total(extent, x, merge=lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))
    return float(np.fmin.reduce(x, initial=np.inf)), float(np.fmax.reduce(x, initial=-np.inf))


def tally(x: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct values in order, and the weight at each."""
    if isinstance(x, Chunked):
        return total(tally, x, weights, merge=lambda a, b: tally(np.append(a[0], b[0]), np.append(a[1], b[1])))
    values, codes = np.unique(x, return_inverse=True)
    return values, sum_by(codes, weights)


def moments(x: Array, weights: Array) -> tuple[float, float]:
    """The weighted mean and standard deviation."""
    mass = float(weights.sum())
    mean = dot(x, weights) / mass
    return mean, (dot((x - mean) ** 2, weights) / mass) ** 0.5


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
