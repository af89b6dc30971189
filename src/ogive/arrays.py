"""Array types and sums, and the namespace that lets NumPy and JAX run the same lines."""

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
    #: Each library has its own quickest form of these.
    sigmoid: Function
    relu: Function

    @classmethod
    def of(cls, numpy: object, special: object, **own: Any) -> Self:
        names = [field.name for field in fields(cls) if field.name not in own]
        return cls(**{name: getattr(numpy if hasattr(numpy, name) else special, name) for name in names}, **own)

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


def _sigmoid(z: Array) -> Array:
    out = np.negative(z)
    np.exp(np.minimum(out, 700, out=out), out=out)
    out += 1
    return np.reciprocal(out, out=out)


NUMPY = Namespace.of(np, special, sigmoid=_sigmoid, relu=lambda z: np.maximum(z, 0.0))


def floats(values: object) -> Array:
    return np.asarray(values, dtype=np.float64)


def constant(size: int, value: float) -> Array:
    """One value for each row. It takes no memory."""
    return np.ndarray(size, np.float64, np.float64(value).tobytes(), strides=(0,))


def is_constant(values: Array) -> bool:
    """Whether the array is held as one value."""
    return values.strides == (0,) and len(values) > 0


def dot(a: Array, b: Array) -> float:
    # BLAS would start threads of its own, which costs more than it saves beside ours.
    return float(np.einsum("i,i->", a, b))


def sum_by(groups: Codes, values: Array, size: int = 0) -> Array:
    """The sum of the values in each group."""
    return floats(np.bincount(groups, values, size))


def padded_sum(a: Array, b: Array) -> Array:
    """Merges two results of `sum_by` that may end at different groups."""
    return np.pad(a, (0, max(len(b) - len(a), 0))) + np.pad(b, (0, max(len(a) - len(b), 0)))
