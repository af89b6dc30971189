"""A fitted term: the cells of its factors, times the columns of its numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from operator import mul

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Codes, Mask
from ogive.data.book import Book
from ogive.data.levels import compact, label
from ogive.data.rows import Rows
from ogive.data.table import Table
from ogive.errors import DataError
from ogive.terms.block import Block, Matrix
from ogive.terms.factors import Levels
from ogive.terms.numbers import Basis, Linear
from ogive.terms.spec import Coding, TermSpec

MOST_CELLS = 5_000_000


def columns_read(codings: Sequence[Coding]) -> tuple[set[str], set[str]]:
    """The data's columns that these take as numbers, and those that they take as factors."""
    own = [coding for coding in codings if not coding.variable.is_computed]
    return {c.variable.column for c in own if not c.reads_levels}, {c.variable.column for c in own if c.reads_levels}


@dataclass(frozen=True)
class Cells:
    """The combinations of levels that the training data had."""

    factors: tuple[Levels, ...]
    #: A row per cell, in order, holding each factor's code.
    levels: Codes

    def __post_init__(self) -> None:
        if (self.levels.max(axis=0) + 1).tolist() != [len(factor.levels) for factor in self.factors]:
            raise ValueError("the cells do not fit their factors' levels")

    @classmethod
    def fit(cls, factors: tuple[Levels, ...], book: Book) -> Cells:
        cells = cls(factors[:1], np.arange(len(factors[0].levels))[:, None])
        for factor in factors[1:]:
            cells = cells.crossed(factor, book)
            if len(cells) > MOST_CELLS:
                names = ":".join(each.variable.label for each in factors)
                raise DataError(f"{names} has over {MOST_CELLS:,} combinations of levels, which is the limit.")
        return cells

    def crossed(self, factor: Levels, book: Book) -> Cells:
        size = len(factor.levels)

        def keys(table: Table, _: Rows) -> Codes:
            return compact(
                self.codes(table, False).astype(np.int64) * size + factor.codes(table, False), len(self) * size
            )[1]

        used = book.total(keys, *columns_read([*self.factors, factor]), merge=np.union1d)
        return Cells((*self.factors, factor), np.column_stack([self.levels[used // size], used % size]))

    @cached_property
    def _keys(self) -> list[Codes]:
        """For each factor after the first, the sorted keys of the combinations up to and including it."""
        keys, codes = [], self.levels[:, 0]
        for factor, own in zip(self.factors[1:], self.levels.T[1:], strict=True):
            used, codes = np.unique(codes.astype(np.int64) * len(factor.levels) + own, return_inverse=True)
            keys.append(used)
        return keys

    def __len__(self) -> int:
        return len(self.levels)

    def codes(self, table: Table, allow_unseen: bool) -> Codes:
        """Each row's cell, and -1 for one that training did not have."""
        codes = self.factors[0].codes(table, allow_unseen)
        for factor, keys in zip(self.factors[1:], self._keys, strict=True):
            own = factor.codes(table, allow_unseen)
            wanted = codes.astype(np.int64) * len(factor.levels) + own
            found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            codes = np.where((keys[found] == wanted) & (codes >= 0) & (own >= 0), found, -1).astype(np.int32)
        if self._keys and not allow_unseen and codes.min(initial=0) < 0:
            columns = [name for factor in self.factors for name in factor.variable.inputs]
            remedy = "To rate new combinations from their main effects, use cred(a:b)."
            table.refuse(columns, codes < 0, "has a combination that was not in the training data", remedy)
        return codes

    def names(self) -> list[str]:
        each = [[f"{f.variable.label}[{label(level)}]" for level in f.levels] for f in self.factors]
        return (
            each[0]
            if len(each) == 1
            else [":".join(map(list.__getitem__, each, row, strict=True)) for row in self.levels.tolist()]
        )


@dataclass(frozen=True)
class Term:
    spec: TermSpec
    cells: Cells | None
    #: The cells that have columns. The others are base levels.
    kept: Mask
    #: The positions of the factors whose base level is left to a simpler term.
    contrasts: tuple[int, ...]
    bases: tuple[Basis, ...]

    @property
    def codings(self) -> list[Coding]:
        return [*(() if self.cells is None else self.cells.factors), *self.bases]

    @cached_property
    def width(self) -> int:
        return int(self.kept.sum()) * reduce(mul, (len(basis.names) for basis in self.bases), 1)

    def names(self) -> list[str]:
        cells = [] if self.cells is None else [np.array(self.cells.names(), dtype=object)[self.kept].tolist()]
        each = [*cells, *(basis.names for basis in self.bases)]
        return each[0] if len(each) == 1 else [":".join(parts) for parts in product(*each)]

    @property
    def penalised(self) -> Mask:
        shrinkage = self.spec.shrinkage
        if shrinkage is None or shrinkage.shrinks_all:
            return np.full(self.width, shrinkage is not None)
        straight = reduce(np.multiply.outer, (~basis.wiggly for basis in self.bases)).ravel()
        return np.tile(~straight, int(self.kept.sum()))

    @cached_property
    def _indicators(self) -> Matrix:
        """From cells to columns. The last row, of zeros, is for unseen cells."""
        columns = int(self.kept.sum())
        starts = np.concatenate([[0], np.cumsum(self.kept), [columns]])
        return sparse.csr_array((np.ones(columns), np.arange(columns), starts), (len(self.kept) + 1, columns))

    def times(self, table: Table, coefficients: Array) -> Array:
        only = self.bases[0] if self.cells is None and len(self.bases) == 1 else None
        if isinstance(only, Linear) and not only.has_missing:
            return only.times(table, float(coefficients[0]))
        return self.block(table).times(coefficients)

    def block(self, table: Table) -> Block:
        blocks = [basis.block(table, alone=self.cells is None and len(self.bases) == 1) for basis in self.bases]
        if self.cells is not None:
            codes = self.cells.codes(table, self.spec.is_wholly_shrunk)
            if self.spec.is_wholly_shrunk and codes.min(initial=0) < 0:
                codes = np.where(codes < 0, np.int32(len(self.cells)), codes)
            blocks.insert(0, Block(codes[:, None], None, self._indicators))
        return reduce(mul, blocks)
