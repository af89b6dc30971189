"""Array types, and the namespace that lets NumPy and JAX run the same lines."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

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

    def xlog(self, x: Number, y: Number) -> Array:
        """x log y, and 0 where x is 0, in the gradient too."""
        return x * self.log(self.where(x == 0, 1.0, y))

    def log_sum_exp(self, terms: Array) -> Array:
        """Over the first axis."""
        top = self.clip(terms.max(axis=0), -1e30, None)
        total: Array = self.exp(terms - top).sum(axis=0)
        return top + self.log(total)


NUMPY = Namespace.of(np, special)


def floats(values: object) -> Array:
    return np.asarray(values, dtype=np.float64)


def dot(a: Array, b: Array) -> float:
    # BLAS would start threads of its own, which costs more than it saves beside ours.
    return float(np.einsum("i,i->", a, b))


def sum_by(groups: Codes, values: Array, size: int = 0) -> Array:
    """The sum of the values in each group."""
    return floats(np.bincount(groups, values, size))


def moments(x: Array, weights: Array) -> tuple[float, float]:
    """The weighted mean and standard deviation."""
    total = float(weights.sum())
    mean = dot(x, weights) / total
    return mean, (dot((x - mean) ** 2, weights) / total) ** 0.5


def quantiles(x: Array, weights: Array, p: Array) -> Array:
    """Weighted quantiles that are values of x, so that a weight of 2 acts as a repeated row."""
    order = np.argsort(x, kind="stable")
    cumulative = np.cumsum(weights[order])
    # The nudge keeps rounding in the sum from moving a quantile that falls on a step.
    return floats(x[order[np.searchsorted(cumulative, p * cumulative[-1] * (1 - 1e-11))]])
