"""The formulas that classical credibility takes."""

from itertools import pairwise

from ogive.errors import FormulaError
from ogive.terms.arithmetic import quoted
from ogive.terms.automatic import Automatic
from ogive.terms.formula import parse, split_formula, split_offset
from ogive.terms.numbers import Logarithm
from ogive.terms.shrinkage import Credible
from ogive.terms.spec import Formula, TermSpec


def read_formula(text: str, automatic: Automatic, response: str) -> Formula:
    right, offset = split_offset(split_formula(text)[1])
    if right.strip() == ".":
        names = [name for name in automatic.book.data.names if name not in automatic.without]
        if len(names) != 1:
            raise FormulaError("Name the grouping in the formula, as in 'y ~ region' or 'y ~ region/district'.")
        right = quoted(names[0])
    if not any(term.shrinkage for term in parse(f"~ {right}").terms):
        right = f"cred({right.strip()})"
    return parse(f"{quoted(response)} ~ {right}" + (f" + offset({offset})" if offset else ""))


def groups_and_slope(formula: Formula) -> tuple[list[TermSpec], str | None]:
    """The tiers from the top down, and the column of any slope."""
    if any(own.is_a(Logarithm) or (own.is_computed and not own.function) for own in formula.variables):
        raise FormulaError("Credibility takes the slope of a column as it is. Use GLM with cred() for arithmetic.")
    groups = [term for term in formula.terms if all(variable.function for variable in term.variables)]
    keys = [{variable.label for variable in term.variables} for term in groups]
    slopes = {variable.column for variable in formula.variables if not variable.function}
    sloped = len(formula.terms) == 3 and len(groups) == 1 and len(slopes) == 1
    nested = len(groups) == len(formula.terms) and all(upper < lower for upper, lower in pairwise(keys))
    if not (sloped or nested) or not all(
        isinstance(own.shrinkage, Credible) and own.shrinkage.tau is None for own in groups
    ):
        raise FormulaError(
            "Credibility takes 'y ~ a', a hierarchy 'y ~ a/b', or 'y ~ cred(a, slope=x)'. "
            "For crossed factors or other terms, use GLM with cred()."
        )
    return groups, slopes.pop() if sloped else None
