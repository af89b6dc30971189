"""The covariance of the coefficients, which is never formed for the largest factor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Codes, floats
from ogive.terms.block import Matrix
from ogive.threads import ranges


def dense(matrix: Matrix) -> Array:
    return floats(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def block_diagonal(blocks: Array) -> Matrix:
    levels, size, _ = blocks.shape
    columns = np.repeat(np.arange(levels * size).reshape(levels, 1, size), size, axis=1)
    return sparse.csr_array(
        (blocks.ravel(), columns.ravel(), np.arange(levels * size + 1) * size), (levels * size,) * 2
    )


@dataclass(frozen=True)
class Covariance:
    """The inverse of a `Factorisation`."""

    grouped: Codes
    others: Codes
    own: Array
    gain: Matrix
    core: Array

    def levels(self, part: slice) -> tuple[Array, Array]:
        """For a range of the largest factor's levels: their blocks on the diagonal, and against the other columns."""
        size = self.grouped.shape[1]
        gain = self.gain[part.start * size : part.stop * size]
        cross = -floats(gain @ self.core).reshape(-1, size, len(self.others))
        return self.own[part] - np.einsum("ljp,lkp->ljk", cross, dense(gain).reshape(cross.shape)), cross

    def level_ranges(self, width: int) -> list[slice]:
        return ranges(0, len(self.grouped), max(1, 2**22 // max(width, 1))) if self.grouped.size else []

    @cached_property
    def diagonal(self) -> Array:
        out = np.empty(self.grouped.size + len(self.others))
        out[self.others] = self.core.diagonal()
        if not isinstance(self.gain, np.ndarray) and self.grouped.shape[1] == 1:
            from ogive.solvers import kernels

            forms = kernels.sparse_forms(self.gain.indptr, self.gain.indices, self.gain.data, self.core)
            out[self.grouped[:, 0]] = self.own[:, 0, 0] + floats(forms)
            return out
        for part in self.level_ranges(len(self.others)):
            out[self.grouped[part]] = np.einsum("lkk->lk", self.levels(part)[0])
        return out

    @cached_property
    def _roots(self) -> tuple[Array, Array]:
        def root(matrix: Array) -> Array:
            values, vectors = np.linalg.eigh(matrix)
            return floats(vectors * np.sqrt(values.clip(0))[..., None, :])

        return root(self.core), root(self.own)

    def sample(self, generator: np.random.Generator) -> Array:
        """A draw of the coefficients' errors."""
        (core, own), out = self._roots, np.empty(self.grouped.size + len(self.others))
        out[self.others] = others = core @ generator.normal(size=len(core))
        if self.grouped.size:
            alone = np.einsum("ljk,lk->lj", own, generator.normal(size=self.grouped.shape))
            out[self.grouped.ravel()] = alone.ravel() - self.gain @ others
        return out

    def variances(self, combinations: Matrix) -> Array:
        """The variance of each row's combination of the coefficients."""
        out, own = np.empty(combinations.shape[0]), block_diagonal(self.own)
        for part in ranges(0, len(out), max(1, 2**21 // len(self.others))):
            rows = combinations[part]
            mine = rows[:, self.grouped.ravel()]
            left = dense(rows[:, self.others]) - dense(mine @ self.gain)
            out[part] = np.einsum("ij,ij->i", left @ self.core, left) + (mine @ own).multiply(mine).sum(axis=1).ravel()
        return np.maximum(out, 0)
