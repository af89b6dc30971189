"""A formula fitted to rows: its terms, and where each one's coefficients lie."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import cast

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Codes, Mask, constant, sum_by
from ogive.data.book import Book
from ogive.data.cells import refuse_text_amounts
from ogive.data.table import Dataset, Table
from ogive.errors import DataError, FormulaError
from ogive.penalties import Bounds
from ogive.terms.block import Block, Matrix
from ogive.terms.factors import Categories, Levels
from ogive.terms.numbers import Basis, Linear, is_linear
from ogive.terms.shrinkage import is_credible
from ogive.terms.spec import Formula, Shrinkage, TermSpec, Variable
from ogive.terms.term import Cells, Term, columns_read

#: What a term is a product of, whatever the order, the base level and the way that a factor is written.
Key = frozenset[str]


#: Coefficients outside the largest factor. A square of this side takes 0.5 GB.
MOST_COLUMNS = 8_000


def require_room(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise DataError(
            f"The formula needs {columns:,} columns besides those of its largest factor; "
            f"the limit is {MOST_COLUMNS:,}. Group some levels, or drop an interaction."
        )


def key_of(variables: tuple[Variable, ...]) -> Key:
    return frozenset(variable.label for variable in variables)


def is_factor(variable: Variable, data: Dataset) -> bool:
    if variable.function or variable.is_computed or data.is_numeric(variable.column):
        return variable.is_a(Levels)
    refuse_text_amounts(data, variable.column)
    return True


@dataclass(frozen=True)
class ModelMatrix:
    intercept: bool
    terms: tuple[Term, ...]

    @classmethod
    def fit(cls, formula: Formula, book: Book, contrasts: bool = True) -> ModelMatrix:
        """Learn levels, knots and scales. Without `contrasts`, every level has a column."""
        if not formula.terms and not formula.intercept:
            raise FormulaError("The formula has no terms and no intercept.")
        builder = _Builder(formula, book, contrasts)
        terms = tuple(builder.term(spec) for spec in formula.terms)
        # The largest factor, and a slope for each of its levels, cost little. The rest make a square matrix.
        largest = max((term for term in terms if not term.bases), key=lambda term: term.width, default=None)
        rest = [
            term
            for term in terms
            if largest is None
            or term.spec.variables[: len(largest.spec.variables)] != largest.spec.variables
            or term.width > largest.width
        ]
        require_room(sum(term.width for term in rest) + formula.intercept)
        return cls(formula.intercept, terms)

    @cached_property
    def spans(self) -> list[slice]:
        """Each term's coefficients."""
        ends = np.cumsum([int(self.intercept), *(term.width for term in self.terms)]).tolist()
        return [slice(ends[i], ends[i + 1]) for i in range(len(self.terms))]

    @property
    def width(self) -> int:
        return self.spans[-1].stop if self.terms else 1

    def names(self) -> list[str]:
        names = [name for term in self.terms for name in term.names()]
        return ["Intercept", *names] if self.intercept else names

    def penalised(self) -> dict[Shrinkage, Codes]:
        """The columns under each penalty."""
        found: dict[Shrinkage, list[Codes]] = {}
        for term, span in self.placed():
            if term.spec.shrinkage is not None and term.penalised.any():
                found.setdefault(term.spec.shrinkage, []).append(span.start + np.flatnonzero(term.penalised))
        return {shrinkage: np.concatenate(columns) for shrinkage, columns in found.items()}

    def bounds(self) -> tuple[Bounds, ...]:
        """What keeps the monotone curves so."""
        firsts = [(term.bases[0].rises, span.start) for term, span in self.placed() if term.bases]
        return tuple(Bounds(start + np.arange(len(rises)), rises) for rises, start in firsts if rises is not None)

    def placed(self) -> list[tuple[Term, slice]]:
        return list(zip(self.terms, self.spans, strict=True))

    def blocks(self, table: Table) -> list[Block]:
        ones = [Block(None, constant(len(table), 1.0)[:, None], np.ones((1, 1)))] if self.intercept else []
        return ones + [term.block(table) for term in self.terms]

    def times(self, table: Table, coefficients: Array) -> Array:
        total = np.full(len(table), coefficients[0] if self.intercept else 0.0)
        for term, span in self.placed():
            total += term.times(table, coefficients[span])
        return total

    def matrix(self, table: Table) -> Matrix:
        return sparse.hstack([block.matrix() for block in self.blocks(table)], format="csr")


class _Builder:
    def __init__(self, formula: Formula, book: Book, contrasts: bool) -> None:
        self.book, self.contrasts = book, contrasts
        ones: set[Key] = {frozenset()} if formula.intercept else set()
        free = [spec for spec in formula.terms if not spec.is_wholly_shrunk]
        self.free = ones | {key_of(spec.variables) for spec in free}
        self.present = ones | {key_of(spec.variables) for spec in formula.terms}
        # With no intercept, the first factor has a column for every level, and stands in for it.
        pure = [spec for spec in free if all(is_factor(variable, book.data) for variable in spec.variables)]
        self.stand_in = None if formula.intercept or not pure else pure[0]
        if self.stand_in is not None:
            self.free.add(frozenset())
            self.present.add(frozenset())
        # A base level named once holds wherever the column is used.
        self.named = {v.column: v for spec in formula.terms for v in spec.variables if v.option("base") is not None}
        self.levels: dict[Variable, Levels] = {}

    def term(self, spec: TermSpec) -> Term:
        # In a credibility term, a bare column is the number of a slope.
        factors = tuple(
            v for v in spec.variables if is_factor(v, self.book.data) and (v.function or not is_credible(spec))
        )
        numbers = [variable for variable in spec.variables if variable not in factors]
        centred = self._centred(spec, numbers)
        bases = tuple(cast(type[Basis], v.function or Linear).fit(v, self.book, centred) for v in numbers)
        if not factors:
            return Term(spec, None, np.ones(1, dtype=bool), (), bases)
        cells = Cells.fit(tuple(map(self._levels, factors)), self.book)
        key = key_of(spec.variables)
        if not self.contrasts or spec is self.stand_in or spec.is_wholly_shrunk:
            return Term(spec, cells, np.ones(len(cells), dtype=bool), (), bases)
        contrasts = tuple(i for i, factor in enumerate(factors) if key - {factor.label} in self.free)
        if not contrasts and key_of(tuple(numbers)) not in self.free:
            return Term(spec, cells, np.ones(len(cells), dtype=bool), (), bases)
        return Term(spec, cells, self._kept(cells, contrasts), contrasts, bases)

    def _kept(self, cells: Cells, contrasts: tuple[int, ...]) -> Mask:
        at_base = cells.levels == [factor.base for factor in cells.factors]
        if len(contrasts) == len(cells.factors) or len(contrasts) > 1:
            return np.asarray(~at_base[:, contrasts].any(axis=1))
        # One cell in each group of the other factors is the base: the usual one or, if that is absent, the largest.
        group = np.unique(np.delete(cells.levels, contrasts, axis=1), axis=0, return_inverse=True)[1].ravel()
        group = group if contrasts else np.zeros(len(cells), dtype=np.intp)
        usual = at_base[:, contrasts or slice(None)].all(axis=1)
        volumes = self.book.total(
            lambda table, rows: sum_by(cells.codes(table, False), rows.volume, len(cells)), *columns_read(cells.factors)
        )
        order = np.lexsort((-volumes, ~usual, group))
        kept = np.ones(len(cells), dtype=bool)
        kept[order[np.unique(group[order], return_index=True)[1]]] = False
        return kept

    def _centred(self, spec: TermSpec, numbers: list[Variable]) -> bool:
        """Whether the simpler terms that a shift of the numbers spills into are all in the model."""
        linear = [variable.label for variable in numbers if is_linear(variable)]
        subsets = (set(subset) for size in range(len(linear)) for subset in combinations(linear, size + 1))
        return all(key_of(spec.variables) - subset in self.present for subset in subsets)

    def _levels(self, variable: Variable) -> Levels:
        if variable.function in (None, Categories):
            variable = self.named.get(variable.column, variable.under(Categories))
        if variable not in self.levels:
            self.levels[variable] = Levels.fit(variable, self.book)
        return self.levels[variable]
