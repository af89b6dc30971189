"""The ways of shrinking a term."""

import re
from dataclasses import dataclass
from typing import Any

from ogive.errors import FormulaError
from ogive.terms.factors import Categories, Levels
from ogive.terms.spec import Shrinkage, TermSpec, Variable
from ogive.terms.syntax import QUOTED


class Ridge(Shrinkage):
    name = "ridge"


@dataclass(frozen=True)
class Lasso(Shrinkage):
    l1_ratio: float = 1.0

    name = "lasso"
    options = ("lam", "l1_ratio")


class Smoothness(Shrinkage):
    """A ridge on a spline's wiggles."""

    name = "smoothness"
    options = None
    is_tuned = shrinks_all = False


class Credible(Shrinkage):
    """A ridge that stands for the variance between a factor's levels."""

    name = "cred"
    options = ("tau", "slope")
    is_tuned = False

    @classmethod
    def terms(cls, inner: list[TermSpec], text: str, options: dict[str, Any]) -> list[TermSpec]:
        terms = []
        for term in inner:
            if not all(variable.function is None or variable.is_a(Levels) for variable in term.variables):
                raise FormulaError(f"cred({text}) takes factors. For a number, write cred(g, slope=x).")
            factors = tuple(v if v.function else v.under(Categories) for v in term.variables)
            label = ("/" if "/" in re.sub(QUOTED, "", text) else ":").join(v.label for v in factors)
            terms.append(TermSpec(factors, cls(label, tau=options.get("tau"))))
            if slope := options.get("slope"):
                terms.append(cls.with_slope(terms[-1], Variable(slope)))
        return terms

    @classmethod
    def with_slope(cls, levels: TermSpec, number: Variable) -> TermSpec:
        return TermSpec((*levels.variables, number), cls(f"{levels.label}:{number.label}"))

    def term_label(self, variables: tuple[Variable, ...]) -> str:
        return self.label


def is_credible(term: TermSpec) -> bool:
    return isinstance(term.shrinkage, Credible)
