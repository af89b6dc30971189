"""A formula as a list of inputs, for learners that find the shapes themselves."""

from ogive.data.table import Dataset
from ogive.terms.factors import Bands, Categories, ExactValues
from ogive.terms.model_matrix import is_factor
from ogive.terms.spec import Formula, Variable


def input_columns(formula: Formula, data: Dataset) -> tuple[list[Variable], dict[Variable, bool]]:
    """Each number once, and each factor once with whether it accepts unseen levels."""
    numbers: dict[str, Variable] = {}
    factors: dict[Variable, bool] = {}
    for term in formula.terms:
        for variable in term.variables:
            if not variable.is_a(ExactValues) and is_factor(variable, data):
                key = variable if variable.is_a(Bands) else variable.under(Categories)
                factors[key] = factors.get(key, True) and term.is_wholly_shrunk
            elif variable.column not in numbers or variable.option("monotone"):
                numbers[variable.column] = variable
    return list(numbers.values()), factors
