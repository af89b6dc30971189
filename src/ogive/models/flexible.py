"""What networks and trees share: a formula only lists their inputs, and they find the shapes themselves."""

from ogive.data.table import Table
from ogive.models.base import Model
from ogive.terms.automatic import Automatic
from ogive.terms.predictor import is_factor
from ogive.terms.spec import Formula, Variable


class Flexible(Model):
    _can_be_monotone = False

    def _read_formula(self, automatic: Automatic) -> Formula:
        if self.formula is None and self.base_ is not None:
            return self.base_._covariates()
        formula = super()._read_formula(automatic)
        for term in formula.terms:
            if term.shrinkage is not None and {term.shrinkage.lam, term.shrinkage.tau} != {None}:
                raise ValueError(f"{type(self).__name__} cannot honour lam or tau in {term.label}. Use GLM.")
            if not self._can_be_monotone and any(variable.option("monotone") for variable in term.variables):
                raise ValueError(f"{type(self).__name__} cannot keep {term.label} monotone. Use GLM or BoostedTrees.")
        return formula


def input_columns(formula: Formula, table: Table) -> tuple[list[Variable], dict[Variable, bool]]:
    """Each number once, and each factor once with whether it accepts unseen levels."""
    numbers: dict[str, Variable] = {}
    factors: dict[Variable, bool] = {}
    for term in formula.terms:
        shrunk = term.shrinkage is not None and term.shrinkage.kind != "smooth"
        for variable in term.variables:
            if variable.function != "exact" and is_factor(variable, table):
                key = variable if variable.function == "band" else variable.under("C")
                factors[key] = factors.get(key, True) and shrunk
            elif variable.column not in numbers or variable.option("monotone"):
                numbers[variable.column] = variable
    return list(numbers.values()), factors
