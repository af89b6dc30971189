"""The field of models that the command line chooses from."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ogive.comparison.plan import Plan
from ogive.data.table import Dataset
from ogive.errors import FitError, FormulaError
from ogive.families import Support
from ogive.models import CANN, GLM, MDN, BoostedTrees, Model, Stack
from ogive.terms.arithmetic import quoted

#: From the simplest to the most complex.
CANDIDATES = ("baseline", "glm", "lasso", "trees", "cann", "mdn", "stack")
#: A short time budget goes to the likeliest winners. Each group is fitted side by side.
FIT_ORDER = (("baseline",), ("glm",), ("trees", "mdn", "cann", "lasso"), ("stack",))
STACKED = ("glm", "trees", "cann", "mdn")


def field_for(plan: Plan, names: Sequence[str] | None) -> Sequence[str]:
    binary = plan.support is Support.SUCCESSES and plan.roles.exposure is None and plan.roles.weights is None
    if unknown := [name for name in names or () if name not in CANDIDATES]:
        raise ValueError(f"Unknown model '{unknown[0]}'. The models are {', '.join(CANDIDATES)}.")
    return [name for name in CANDIDATES if not (binary and name == "mdn")] if names is None else names


def fit_to_all(name: str, plan: Plan, table: Dataset, seed: int, field: Sequence[str] | None = None) -> Model:
    """One candidate, fitted to every row of `table`. A stack takes its members from `field`."""
    field_for(plan, [name])
    members: dict[str, Model] = {}
    for member in [own for own in STACKED if name == "stack" and own in field_for(plan, field)]:
        # As in a contest, a stack goes on without a member that cannot be fitted.
        with suppress(FormulaError, FitError):
            members[member] = fit_candidate(member, plan, members, table, seed)
    return fit_candidate(name, plan, members, table, seed)


def fit_candidate(name: str, plan: Plan, earlier: Mapping[str, Model], training: Dataset, seed: int) -> Model:
    """`earlier` are those already fitted to the same rows, on which a CANN and a stack are built."""
    for simpler in plan.simpler if name in ("glm", "cann", "stack") else ():
        with suppress(FitError):
            return _fitted(name, plan, earlier, training, seed)
        plan = replace(plan, formula=simpler)
    return _fitted(name, plan, earlier, training, seed)


def _fitted(name: str, plan: Plan, earlier: Mapping[str, Model], training: Dataset, seed: int) -> Model:
    if name != "stack":
        return _candidate(name, plan, earlier.get("glm"), seed).fit(training)
    fitted = {member: earlier[member] for member in STACKED if member in earlier}
    if plan.support is Support.TOTALS:
        # A mixture of Tweedie laws with others takes milliseconds a row to score.
        fitted.pop("mdn", None)
    if len(fitted) < 2:
        raise ValueError(f"A stack needs two or more of {', '.join(STACKED)}.")
    stack = Stack({member: _candidate(member, plan, None, seed) for member in fitted}, random_state=seed)
    return stack.reusing(list(fitted.values()), training)


def _candidate(name: str, plan: Plan, glm: Model | None, seed: int) -> Model:
    roles: dict[str, Any] = {"exposure": plan.roles.exposure, "weights": plan.roles.weights, "random_state": seed}
    formulas = {
        "baseline": lambda: f"{quoted(plan.roles.response)} ~ 1{plan.offset}",
        "glm": lambda: plan.formula,
        "lasso": lambda: plan.lasso_formula() + plan.offset,
    }
    if name in formulas:
        return GLM(formulas[name](), family=plan.family, **roles)
    if name == "cann":
        return CANN(
            glm or _candidate("glm", plan, None, seed), formula=plan.input_formula(monotone=False), random_state=seed
        )
    if name == "trees":
        return BoostedTrees(plan.input_formula(monotone=True) + plan.offset, family=plan.family, **roles)
    # Left to itself, a mixture chooses its own components for amounts.
    family = plan.family if plan.family_is_given or plan.support.is_count else None
    return MDN(plan.input_formula(monotone=False) + plan.offset, family=family, **roles)
