"""What networks and trees share: a formula only lists their inputs, and they find the shapes themselves."""

from ogive.data.rows import Roles
from ogive.models.base import FormulaLearner
from ogive.predictors import Fitted
from ogive.terms.automatic import Automatic
from ogive.terms.spec import Formula


class Flexible(FormulaLearner):
    _can_be_monotone = False

    def _read_formula(self, automatic: Automatic, roles: Roles, base: Fitted | None) -> Formula:
        if self.formula is None and base is not None:
            return base.covariates
        formula = super()._read_formula(automatic, roles, base)
        for term in formula.terms:
            if term.shrinkage is not None and term.shrinkage.has_given_strength:
                raise ValueError(f"{type(self).__name__} cannot honour lam or tau in {term.label}. Use GLM.")
            if term.is_monotone and not self._can_be_monotone:
                raise ValueError(f"{type(self).__name__} cannot keep {term.label} monotone. Use GLM or BoostedTrees.")
        return formula
