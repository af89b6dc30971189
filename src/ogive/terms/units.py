"""From the centred and scaled columns that are fitted, back to coefficients in the user's units."""

from collections import Counter
from itertools import product

import numpy as np
from scipy import sparse

from ogive.terms.block import Matrix
from ogive.terms.model_matrix import ModelMatrix
from ogive.terms.numbers import Linear
from ogive.terms.term import Term

#: A product of indicators, as each factor's level, and of numbers, as each basis's column.
Product = dict[str, int]


def to_user_units(matrix: ModelMatrix) -> Matrix:
    """The matrix that takes fitted coefficients to reported ones.

    (x - c) / s is x / s less a constant, and that constant belongs to the simpler term without x.
    """
    columns = _Columns(matrix)
    diagonal = np.ones(matrix.width)
    entries: list[tuple[int, int, float]] = []
    for term, span in matrix.placed():
        linear = {basis.variable.label: basis for basis in term.bases if isinstance(basis, Linear)}
        if not linear:
            continue
        diagonal[span] = 0
        for column, (levels, numbers) in enumerate(_products(term), span.start):
            choices = [_pieces(linear.get(name), name, j) for name, j in numbers.items()]
            for picks in product(*choices):
                weight = float(np.prod([factor for _, factor in picks]))
                left = {name: j for piece, _ in picks for name, j in piece.items()}
                found = {column: 1} if left == numbers else columns.express(levels, left)
                entries += [(row, column, weight * count) for row, count in found.items()]
    rows, cols, values = np.array(entries, dtype=np.float64).reshape(-1, 3).T
    spills = sparse.csr_array((values, (rows.astype(np.intp), cols.astype(np.intp))), (matrix.width, matrix.width))
    return spills + sparse.diags_array(diagonal, format="csr")


def _pieces(basis: Linear | None, name: str, column: int) -> list[tuple[Product, float]]:
    if basis is None or column > 0:
        return [({name: column}, 1.0)]
    pieces: list[tuple[Product, float]] = [({name: 0}, 1 / basis.scale)]
    if basis.centre:
        # Where x is missing the fitted column is 0, so the constant is given back there.
        pieces += [({}, -basis.centre / basis.scale), *[({name: 1}, basis.centre / basis.scale)] * basis.has_missing]
    return pieces


def _cells(term: Term) -> list[Product]:
    if term.cells is None:
        return [{}]
    names = [factor.variable.label for factor in term.cells.factors]
    return [dict(zip(names, row, strict=True)) for row in term.cells.levels.tolist()]


def _products(term: Term) -> list[tuple[Product, Product]]:
    names = [basis.variable.label for basis in term.bases]
    numbers = [dict(zip(names, js, strict=True)) for js in product(*(range(len(b.names)) for b in term.bases))]
    return [(cell, each) for cell, kept in zip(_cells(term), term.kept, strict=True) if kept for each in numbers]


class _Columns:
    """Finds a product among the columns, also where it involves a base level, which has no column."""

    def __init__(self, matrix: ModelMatrix) -> None:
        self.matrix = matrix
        self.indexes: dict[int, dict[frozenset[tuple[str, int]], int]] = {}

    def _term(self, levels: Product, numbers: Product) -> int:
        def matches(term: Term) -> bool:
            if not levels and not numbers:
                return not term.bases and term.spec.shrinkage is None
            return {variable.label for variable in term.spec.variables} == {*levels, *numbers}

        terms = self.matrix.terms
        return min((i for i, term in enumerate(terms) if matches(term)), key=lambda i: terms[i].spec.is_wholly_shrunk)

    def express(self, levels: Product, numbers: Product) -> Counter[int]:
        if not levels and not numbers and self.matrix.intercept:
            return Counter({0: 1})
        i = self._term(levels, numbers)
        term, span = self.matrix.terms[i], self.matrix.spans[i]
        if not levels and not numbers:
            return Counter(range(span.start, span.stop))
        if i not in self.indexes:
            self.indexes[i] = {frozenset((a | b).items()): j for j, (a, b) in enumerate(_products(term), span.start)}
        if (column := self.indexes[i].get(frozenset((levels | numbers).items()))) is not None:
            return Counter({column: 1})
        assert term.cells is not None
        # A base cell is its whole group less the group's other cells.
        factors = [term.cells.factors[position] for position in term.contrasts]
        along = [f for f in factors if f.base == levels[f.variable.label]] or factors
        group = {name: code for name, code in levels.items() if along and name != along[0].variable.label}
        total = self.express(group, numbers)
        for cell in _cells(term):
            if cell != levels and group.items() <= cell.items():
                total.subtract(self.express(cell, numbers))
        return total
