"""A term's columns of the design, held without forming them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Codes

#: A dense or a SciPy sparse matrix.
Matrix = Any


@dataclass(frozen=True)
class Block:
    """Row i of the design is the sum over slots s of `values[i, s] * table[codes[i, s]]`.

    A factor has one slot and no values (they are all 1). Plain numbers have no codes (slot s picks row s).
    """

    codes: Codes | None
    values: Array | None
    table: Matrix

    def full_codes(self) -> Codes:
        if self.codes is not None:
            return self.codes
        assert self.values is not None
        return np.broadcast_to(np.arange(self.values.shape[1], dtype=np.int32), self.values.shape)

    def full_values(self) -> Array:
        return np.broadcast_to(1.0, self.full_codes().shape) if self.values is None else self.values

    def times(self, coefficients: Array) -> Array:
        effects: Array = self.table @ coefficients
        picked = effects if self.codes is None else effects.take(self.codes)
        total = picked if self.values is None else self.values * picked
        return total[:, 0] if total.shape[1] == 1 else np.einsum("ij->i", total)

    def matrix(self) -> Matrix:
        codes = self.full_codes()
        starts = np.arange(len(codes) + 1) * codes.shape[1]
        picks = sparse.csr_array((self.full_values().ravel(), codes.ravel(), starts), (len(codes), self.table.shape[0]))
        return picks @ sparse.csr_array(self.table)

    def beside(self, other: Block) -> Block:
        """The columns of two factors, under one code."""
        mine, theirs = np.indices((self.table.shape[0], other.table.shape[0])).reshape(2, -1)
        table = sparse.hstack([sparse.csr_array(self.table)[mine], sparse.csr_array(other.table)[theirs]], format="csr")
        return Block(self.full_codes() * np.int32(other.table.shape[0]) + other.full_codes(), None, table)

    def __mul__(self, other: Block) -> Block:
        """The interaction: every column of one times every column of the other."""
        codes = self.full_codes()[:, :, None] * np.int32(other.table.shape[0]) + other.full_codes()[:, None, :]
        values = self.full_values()[:, :, None] * other.full_values()[:, None, :]
        shape = (len(codes), codes.shape[1] * codes.shape[2])
        return Block(
            None if self.codes is None and other.codes is None else codes.reshape(shape),
            None if self.values is None and other.values is None else values.reshape(shape),
            sparse.kron(sparse.csr_array(self.table), sparse.csr_array(other.table), format="csr"),
        )
