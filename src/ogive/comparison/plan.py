"""From a table and a response to a formula, a family, and the rows to hold out."""

from dataclasses import dataclass

import numpy as np

from ogive.arrays import Mask
from ogive.comparison.screening import is_code, is_identifier, is_leak
from ogive.data.levels import label, plain
from ogive.data.rows import Roles, read_rows
from ogive.data.table import Table
from ogive.errors import DataError, FormulaError
from ogive.families import family_named, likely_family
from ogive.models.flexible import input_columns
from ogive.models.folds import training_cover, validation_mask
from ogive.quantiles import quantiles
from ogive.terms.automatic import automatic_terms
from ogive.terms.formula import parse, split_formula
from ogive.terms.spec import quoted

_HELD_OUT = 0.25
_MARKS = dict.fromkeys(("true", "1", "test", "yes", "y", "t"), True) | dict.fromkeys(
    ("false", "0", "train", "no", "n", "f"), False
)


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

    def input_formula(self, monotone: bool) -> str:
        """The formula's columns for a flexible model, without the strengths that only a GLM can honour."""
        numbers, factors = input_columns(parse(self.formula), self.table)
        terms = [
            f"{'cred' if lenient else 'C'}({quoted(v.column)})" for v, lenient in factors.items() if v.function == "C"
        ]
        terms += [quoted(variable.column) for variable in factors if variable.function != "C"]
        exact = {v.column for term in parse(self.formula).terms for v in term.variables if v.function == "exact"}
        for variable in numbers:
            name, direction = quoted(variable.column), variable.option("monotone")
            if direction and not monotone:
                raise FormulaError(f"It cannot keep {variable.column} {direction}.")
            options = [f"monotone={direction!r}"] * bool(direction) + ["exact=True"] * (variable.column in exact)
            terms.append(f"s({', '.join([name, *options])})" if options else name)
        return f"{quoted(self.roles.response)} ~ {' + '.join(terms) or 1}"

    def lasso_formula(self) -> str:
        """Every level, each number, and steps at each number's deciles, under one lasso."""
        numbers, factors = input_columns(parse(self.formula), self.table)
        terms = [f"C({quoted(variable.column)})" for variable in factors]
        for variable in numbers:
            if not self.table.is_numeric(variable.column):
                terms.append(quoted(variable.column))
                continue
            x = self.table.numbers(variable.column)[~self.held_out]
            x = x[~np.isnan(x)]
            edges = np.unique(quantiles(x, np.ones(len(x)), np.array([0, 0.02, *np.arange(1, 10) / 10, 0.98])))[1:]
            terms += [
                quoted(variable.column),
                *[f"band({quoted(variable.column)}, {edges.tolist()})"] * (len(edges) > 1),
            ]
        return f"{quoted(self.roles.response)} ~ " + (f"lasso({' + '.join(terms)})" if terms else "1")


def make_plan(
    table: Table,
    roles: Roles,
    formula: str | None = None,
    family: str | None = None,
    test_column: str | None = None,
    ignore: frozenset[str] = frozenset(),
    random_state: int = 0,
    holds_out: bool = True,
) -> Plan:
    rows = read_rows(table, roles)
    if np.count_nonzero(rows.informative) < (8 if holds_out else 1):
        raise DataError(
            f"There are {np.count_nonzero(rows.informative)} rows to learn from; a comparison needs 8 or more."
        )
    response, right = split_formula(formula or ".")
    if response not in (None, roles.response):
        raise FormulaError(f"The formula's response is '{response}', but the target is '{roles.response}'.")
    kept = np.flatnonzero(rows.informative)
    usable, known = table.take(kept), rows.take(kept)
    chosen = family or likely_family(
        known.y, known.exposure if roles.exposure else None, known.weights if roles.weights else None
    )
    family_named(chosen).check(table, roles, rows)
    left_out: dict[str, str] = {}

    def automatic() -> dict[str, str]:
        taken = roles.names | ignore | table.reserved | {str(test_column)}
        for name in [name for name in table.names if name not in taken]:
            if is_identifier(usable, name):
                left_out[name] = "an identifier"
            elif is_leak(usable, name, known.y):
                left_out[name] = (
                    "a likely leak: it predicts the response almost perfectly. To use it, list it in the formula"
                )
        terms = automatic_terms(usable, known.repeats, taken | set(left_out))
        return {name: f"cred({quoted(name)})" if is_code(usable, name) else term for name, term in terms.items()}

    parsed = parse(f"{quoted(roles.response)} ~ {right}", automatic)
    left_out = {name: reason for name, reason in left_out.items() if name not in parsed.columns}
    for name in parsed.columns:
        table.column(name)
    if not holds_out:
        return Plan(table, roles, parsed.text, chosen, family is not None, np.zeros(len(table), dtype=bool), left_out)
    if test_column is not None:
        held_out = _marked(table, test_column)
    else:
        held_out = validation_mask(rows, _HELD_OUT, random_state)
        strict = [
            variable.column
            for variable, lenient in input_columns(parsed, table)[1].items()
            if not lenient and variable.function == "C"
        ]
        held_out &= ~training_cover(table, rows.informative, parsed.columns, strict, random_state)
    if not (held_out & rows.informative).any() or not (~held_out & rows.informative).any():
        raise DataError("A comparison needs some rows to train on and some to hold out.")
    return Plan(table, roles, parsed.text, chosen, family is not None, held_out, left_out)


def _marked(table: Table, name: str) -> Mask:
    factor = table.factor(name)
    marks = [_MARKS.get(label(plain(level)).lower()) for level in factor.levels]
    known = np.array([mark is not None for mark in marks])[factor.codes]
    table.require(name, known, "is neither true nor false", "Mark the held-out rows true, 1 or test.")
    return np.array(marks, dtype=bool)[factor.codes]
