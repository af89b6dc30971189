"""X'WX and its factorisation, with the largest factor eliminated first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ogive.arrays import Array, Codes, Mask, floats
from ogive.penalties import Quadratic
from ogive.solvers.covariance import Covariance, block_diagonal, dense
from ogive.solvers.factorisation import Factorisation
from ogive.terms.block import Matrix


@dataclass(frozen=True)
class Gram:
    """The matrix [[own, cross], [cross', core]], over the columns `grouped` and then `others`."""

    #: The largest factor's columns: a row per level, and a second column if it has a slope.
    grouped: Codes
    others: Codes
    #: The blocks on the diagonal, with shape (levels, 1, 1) or (levels, 2, 2).
    own: Array
    cross: Matrix
    core: Array

    def __add__(self, other: Gram) -> Gram:
        return Gram(self.grouped, self.others, self.own + other.own, self.cross + other.cross, self.core + other.core)

    def factorise(self, penalty: Quadratic) -> Factorisation:
        return _Eliminated(self, penalty)

    def diagonal(self) -> Array:
        out = np.empty(self.grouped.size + len(self.others))
        out[self.grouped], out[self.others] = np.einsum("lkk->lk", self.own), self.core.diagonal()
        return out

    def rows(self, columns: Codes) -> Matrix:
        """The rows for these columns, as a sparse matrix."""
        cross = sparse.csr_array(self.cross)
        whole = sparse.block_array(
            [[block_diagonal(self.own), cross], [cross.T, sparse.csr_array(self.core)]], format="csr"
        )
        position = np.argsort(np.concatenate([self.grouped.ravel(), self.others]))
        return whole[position[columns]][:, position]


class _Eliminated:
    """Cholesky's factorisation of what is left when the largest factor, whose penalty is diagonal, is solved for."""

    def __init__(self, gram: Gram, penalty: Quadratic) -> None:
        self.grouped, self.others, ridge = gram.grouped, gram.others, penalty.diagonal
        # The jitter only damps a step, so the solution is untouched. It covers levels that a fold lacks.
        diagonal = gram.diagonal()
        added = ridge + 1e-14 * diagonal + (diagonal + ridge == 0)
        self.schur = gram.core + np.diag(added[self.others])
        for columns, matrix in penalty.blocks:
            self.schur[self._square(columns)] += matrix
        self.own_inverse, self.gain, self._own_log_determinant = gram.own, gram.cross, 0.0
        if self.grouped.size:
            own = gram.own + added[self.grouped][:, :, None] * np.eye(self.grouped.shape[1])
            single = own.shape[1] == 1
            self.own_inverse = 1 / own if single else np.linalg.inv(own)
            self._own_log_determinant = float((np.log(own) if single else np.linalg.slogdet(own)[1]).sum())
            self.gain = block_diagonal(self.own_inverse) @ gram.cross
            self.schur -= dense(gram.cross.T @ self.gain)

    @cached_property
    def _root(self) -> Array:
        lift = 0.0
        # Rounding can leave a nearly singular matrix just short of positive definite.
        while True:
            try:
                lifted = self.schur + np.diag(lift * abs(self.schur.diagonal()) + 1e-300) if lift else self.schur
                return floats(linalg.cholesky(lifted.T, check_finite=False))
            except linalg.LinAlgError:
                lift = max(100 * lift, 1e-12)
                if lift > 1e3:
                    raise

    def log_determinant(self) -> float:
        return self._own_log_determinant + 2 * float(np.log(self._root.diagonal()).sum())

    def reduced(self, vector: Array) -> tuple[Codes, Array, Array]:
        return self.others, self.schur, floats(vector[self.others] - self.gain.T @ vector[self.grouped.ravel()])

    def extend(self, vector: Array, solved: Array) -> Array:
        out = np.empty(len(vector))
        out[self.others] = solved
        own = np.einsum("ljk,lk->lj", self.own_inverse, vector[self.grouped])
        out[self.grouped.ravel()] = own.ravel() - self.gain @ solved
        return out

    def solve(self, vector: Array) -> Array:
        return self.extend(vector, linalg.cho_solve((self._root, False), self.reduced(vector)[2], check_finite=False))

    @cached_property
    def _inverse(self) -> Covariance:
        upper = np.triu(linalg.lapack.dpotri(self._root)[0])
        return Covariance(self.grouped, self.others, self.own_inverse, self.gain, upper + np.triu(upper, 1).T)

    def covariance(self) -> Covariance:
        return self._inverse

    def absorbed(self, penalty: Quadratic) -> Array:
        shares = penalty.diagonal * self._inverse.diagonal
        for columns, matrix in penalty.blocks:
            shares[columns] += (self._inverse.core[self._square(columns)] * matrix).sum(axis=1)
        return shares

    def trace(self, penalty: Quadratic) -> float:
        return float(self.absorbed(penalty)[penalty.columns].sum())

    def trace_products(self, penalties: Sequence[Quadratic]) -> tuple[Array, Mask]:
        ridges = np.array([penalty.diagonal[self.others] for penalty in penalties])
        return ridges @ self._inverse.core**2 @ ridges.T, np.count_nonzero(ridges, axis=1) > 0

    def _square(self, columns: Codes) -> Any:
        at = np.searchsorted(self.others, columns)
        return np.ix_(at, at)

    def aliased(self, diagonal: Array) -> Codes:
        floor = 1e-11 * diagonal[self.others]
        root, failed = linalg.lapack.dpotrf(self.schur)
        if not failed and (root.diagonal() ** 2 > floor).all() and floor.all():
            return self.others[:0]
        lower, dropped = np.zeros(self.schur.shape), []
        for j in range(len(lower)):
            left = self.schur[j:, j] - lower[j:, :j] @ lower[j, :j]
            if left[0] > floor[j] > 0:
                lower[j:, j] = left / np.sqrt(left[0])
            else:
                dropped.append(j)
        return self.others[dropped]
