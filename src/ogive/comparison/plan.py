"""From a table and a response to a formula, a family, and the rows to hold out."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ogive.arrays import Mask
from ogive.comparison.family import reconsidered
from ogive.comparison.leaks import find_leaks
from ogive.data.book import Book
from ogive.data.levels import TRUTH, label, plain
from ogive.data.rows import Roles, Rows, read_rows
from ogive.data.table import Table
from ogive.data.weighted import quantiles
from ogive.errors import DataError, FormulaError
from ogive.families import Support, family_named, likely_family
from ogive.models.folds import training_cover, validation_mask
from ogive.terms.arithmetic import quoted
from ogive.terms.automatic import Automatic, Fallback
from ogive.terms.factors import Bands, Categories, ExactValues
from ogive.terms.formula import offset_in, parse, split_formula
from ogive.terms.inputs import input_columns
from ogive.terms.spec import Formula, Variable

_HELD_OUT = 0.25
_MARKS = TRUTH | {"1": 1.0, "test": 1.0, "0": 0.0, "train": 0.0}


@dataclass(frozen=True)
class Plan:
    table: Table
    roles: Roles
    formula: str
    family: str
    family_is_given: bool
    held_out: Mask
    #: Columns that were left out, and why.
    left_out: dict[str, str]
    #: What to try, in turn, if automatic terms have no finite fit.
    simpler: tuple[str, ...] = ()

    @property
    def support(self) -> Support:
        return family_named(self.family).support

    @property
    def offset(self) -> str:
        """The formula's offset, as the end of another formula."""
        return "" if (offset := offset_in(self.formula)) is None else f" + offset({offset})"

    def input_formula(self, monotone: bool) -> str:
        """The formula's columns for a flexible model, without the strengths that only a GLM can honour."""
        numbers, factors = input_columns(parse(self.formula), self.table)
        terms = [f"{'cred' if lenient else 'C'}({v.text})" for v, lenient in factors.items() if v.is_a(Categories)]
        terms += [_as_term(variable) for variable in factors if variable.is_a(Bands)]
        exact = {v.column for v in parse(self.formula).variables if v.is_a(ExactValues)}
        for variable in numbers:
            name, direction = variable.text, variable.option("monotone")
            if direction and not monotone:
                raise FormulaError(f"It cannot keep {variable.column} {direction}.")
            options = [f"monotone={direction!r}"] if direction else []
            if variable.column in exact:
                options.append("exact=True")
            terms.append(f"s({', '.join([name, *options])})" if options else _as_term(variable))
        return f"{quoted(self.roles.response)} ~ {' + '.join(terms) or 1}"

    def lasso_formula(self) -> str:
        """Every level, each number, and steps at each number's deciles, under one lasso."""
        numbers, factors = input_columns(parse(self.formula), self.table)
        terms = [f"C({variable.text})" for variable in factors if variable.is_a(Categories)]
        for variable in [*numbers, *(variable for variable in factors if variable.is_a(Bands))]:
            if not (table := variable.within(self.table)).is_numeric(variable.column):
                terms.append(variable.text)
                continue
            x = table.numbers(variable.column)[~self.held_out]
            x = x[~np.isnan(x)]
            edges = np.unique(quantiles(x, np.ones(len(x)), np.array([0, 0.02, *np.arange(1, 10) / 10, 0.98])))[1:]
            terms.append(_as_term(variable))
            if len(edges) > 1:
                terms.append(f"band({variable.text}, {edges.tolist()})")
        return f"{quoted(self.roles.response)} ~ " + (f"lasso({' + '.join(terms)})" if terms else "1")


def _as_term(variable: Variable) -> str:
    return f"I({variable.text})" if variable.is_computed and not variable.text.startswith("I(") else variable.text


def make_plan(
    table: Table,
    roles: Roles,
    formula: str | None = None,
    family: str | None = None,
    test_column: str | None = None,
    random_state: int = 0,
    holds_out: bool = True,
    share: float = 1.0,
) -> Plan:
    """`share` is the table's share of the file's rows, if it is a sample."""
    rows = read_rows(table, roles)
    if np.count_nonzero(rows.informative) < (8 if holds_out else 1):
        raise DataError(
            f"There are {np.count_nonzero(rows.informative)} rows to learn from; a comparison needs 8 or more."
        )
    response, right = split_formula(formula or ".")
    if response not in (None, roles.response):
        raise FormulaError(f"The formula's response is '{response}', but the target is '{roles.response}'.")
    kept = np.flatnonzero(rows.informative)
    usable, known = (table, rows) if len(kept) == len(table) else (table.take(kept), rows.take(kept))
    chosen = family or likely_family(usable, roles, known)
    (likely := family_named(chosen)).check(table, roles, rows)
    without = roles.names | table.reserved | ({test_column} if test_column else set())
    automatic = Automatic(Book.of(usable, known), without, likely.support.is_count, share, likely.link.has_units)
    formulas, left_out = _written_out(f"{quoted(roles.response)} ~ {right}", automatic, roles)
    parsed = parse(formulas[0])
    for name in parsed.columns:
        table.column(name)
    chosen = family or reconsidered(chosen, usable, roles, known, parsed.text)
    held_out = np.zeros(len(table), dtype=bool)
    if holds_out:
        held_out = _rows_to_hold_out(table, rows, parsed, test_column, random_state)
    return Plan(table, roles, parsed.text, chosen, family is not None, held_out, left_out, tuple(formulas[1:]))


def _written_out(formula: str, automatic: Automatic, roles: Roles) -> tuple[list[str], dict[str, str]]:
    """The formula with any dot written out, from the usual terms to the most shrunken; and what was left out."""
    leaks: dict[str, str] = {}
    table, rows = automatic.book.in_memory()

    def dot(taken: Collection[str]) -> dict[str, str]:
        terms = automatic(taken)
        if automatic.fallback is Fallback.USUAL:
            leaks.update(find_leaks(table, roles, rows, list(terms)))
            automatic.without = {*automatic.without, *leaks}
        return automatic(taken) if leaks.keys() & terms.keys() else terms

    formulas = [own.text for own in automatic.fallbacks(parse(formula, dot), lambda: parse(formula, dot))]
    reasons = {name: f"a likely leak: {sign}. To use it, list it in the formula" for name, sign in leaks.items()}
    used = parse(formulas[0]).columns
    return formulas, {n: why for n, why in (automatic.left_out | reasons).items() if n not in used}


def _rows_to_hold_out(table: Table, rows: Rows, formula: Formula, test_column: str | None, seed: int) -> Mask:
    if test_column is not None:
        held_out = _marked(table, test_column)
    else:
        factors = input_columns(formula, table)[1]
        strict = [variable.column for variable, lenient in factors.items() if not lenient and variable.is_a(Categories)]
        needed = training_cover(table, rows.informative, formula.columns, strict, seed)
        held_out = validation_mask(rows, _HELD_OUT, seed) & ~needed
    if not (held_out & rows.informative).any() or not (~held_out & rows.informative).any():
        raise DataError("A comparison needs some rows to train on and some to hold out.")
    return held_out


def _marked(table: Table, name: str) -> Mask:
    factor = table.factor(name)
    marks = [_MARKS.get(label(plain(level)).lower()) for level in factor.levels]
    known = np.array([mark is not None for mark in marks])[factor.codes]
    table.require(name, known, "is neither true nor false", "Mark the held-out rows true, 1 or test.")
    return np.array(marks, dtype=bool)[factor.codes]
