"""What is added to a loss, or required of the coefficients. Each spans all the columns of a model matrix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ogive.arrays import Array, Codes, Mask, dot

#: A precision so large that a coefficient is zero to rounding, but whose square is still finite.
_PINNING = 1e150


@dataclass(frozen=True)
class Quadratic:
    """beta' S beta / 2. S is a diagonal matrix, plus a dense symmetric one over each of some sets of columns."""

    diagonal: Array
    blocks: tuple[tuple[Codes, Array], ...] = ()

    @classmethod
    def zero(cls, width: int) -> Quadratic:
        return cls(np.zeros(width))

    @classmethod
    def on(cls, width: int, columns: Codes, matrix: Array | None = None) -> Quadratic:
        """A matrix over these columns, by default the identity."""
        if matrix is not None:
            return cls(np.zeros(width), ((columns, matrix),))
        return cls.zero(width).with_ridge(columns, 1.0)

    def __add__(self, other: Quadratic) -> Quadratic:
        return Quadratic(self.diagonal + other.diagonal, self.blocks + other.blocks)

    def __mul__(self, factor: float) -> Quadratic:
        return Quadratic(factor * self.diagonal, tuple((columns, factor * own) for columns, own in self.blocks))

    def __matmul__(self, beta: Array) -> Array:
        product = self.diagonal * beta
        for columns, matrix in self.blocks:
            product[columns] += matrix @ beta[columns]
        return product

    def __call__(self, beta: Array) -> float:
        return dot(self @ beta, beta) / 2

    def equals(self, other: Quadratic) -> bool:
        return self is other or (not self.blocks + other.blocks and np.array_equal(self.diagonal, other.diagonal))

    @cached_property
    def columns(self) -> Codes:
        return np.unique(np.concatenate([np.flatnonzero(self.diagonal), *(own for own, _ in self.blocks)]))

    @cached_property
    def rank(self) -> int:
        """Of one term's penalty, whose parts share no column."""
        return int(np.count_nonzero(self.diagonal) + sum(np.linalg.matrix_rank(own) for _, own in self.blocks))

    def with_ridge(self, columns: Codes | Mask, values: Array | float) -> Quadratic:
        """With these entries of the diagonal replaced."""
        diagonal = self.diagonal.copy()
        diagonal[columns] = values
        return replace(self, diagonal=diagonal)

    def pinning(self, columns: Codes | Mask) -> Quadratic:
        """With these coefficients held at zero."""
        return self.with_ridge(columns, _PINNING)

    @property
    def pinned(self) -> Mask:
        return self.diagonal >= _PINNING


@dataclass(frozen=True)
class L1:
    """The sum of weights * |beta|."""

    weights: Array

    def __call__(self, beta: Array) -> float:
        return dot(self.weights, abs(beta))


@dataclass(frozen=True)
class Bounds:
    """`rises @ beta[columns]` may not be negative. The matrix is square and invertible."""

    columns: Codes
    rises: Array

    def hold(self, beta: Array) -> bool:
        return bool((self.rises @ beta[self.columns]).min() > -1e-12 * abs(beta[self.columns]).max())


@dataclass(frozen=True)
class Penalty:
    quadratic: Quadratic
    l1: L1 | None = None
    bounds: tuple[Bounds, ...] = ()

    @property
    def is_smooth(self) -> bool:
        return self.l1 is None and not self.bounds

    def __call__(self, beta: Array) -> float:
        return self.quadratic(beta) + (0.0 if self.l1 is None else self.l1(beta))
