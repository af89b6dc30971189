"""Different models, mixed with the weights that score best on held-out rows."""

import copy
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize
from sklearn.base import clone

from ogive.arrays import Array, floats
from ogive.data.sampling import sample_rows
from ogive.data.table import as_column, as_table
from ogive.distributions import Mixture
from ogive.errors import FitError
from ogive.jobs import side_by_side
from ogive.models.base import Model, Recorded
from ogive.models.ensemble import Committee
from ogive.models.estimates import Estimate, publish
from ogive.models.folds import training_cover, validation_mask
from ogive.scoring import crps, differ_in_atoms, log_score


class Stack(Committee):
    """A mixture of models, with the weights that optimise a proper score on rows that they have not seen.

    Parameters
    ----------
    models : dict or list of Model
        If all are fitted, they are frozen, and `fit` takes held-out rows. If none is, `fit` holds out the share
        `validation` to choose the weights, and then refits on all rows each model that has any weight.
    rule : {"log", "crps"}

    Examples
    --------
    >>> import ogive as og
    >>> houses = og.datasets.simulate_houses()
    >>> stack = Stack({"flat": og.GLM("price ~ 1"), "blocks": og.GLM("price ~ cred(block)")}).fit(houses)
    >>> stack.weights_.idxmax()
    'blocks'
    """

    def __init__(
        self,
        models: Mapping[str, Model] | Sequence[Model],
        *,
        rule: str = "log",
        validation: float = 0.2,
        random_state: int | None = 0,
    ) -> None:
        self._keep(locals())

    models: Mapping[str, Model] | Sequence[Model]
    rule: str
    validation: float

    weights_ = Estimate["pd.Series[float]"]()

    def _named(self) -> dict[Any, Model]:
        named = dict(self.models) if isinstance(self.models, Mapping) else dict(enumerate(self.models))
        if not named or not all(isinstance(model, Model) for model in named.values()):
            raise TypeError("A Stack takes a dict or list of ogive models.")
        return named

    @property
    def _member(self) -> Model:
        return next(iter(self._named().values()))

    def _members(self, X: Any, y: Any, sample_weight: Any) -> list[Model]:
        named = self._named()
        if self.rule not in ("log", "crps"):
            raise ValueError(f"rule is 'log' or 'crps', not {self.rule!r}.")
        if len({model._declared()[1:] for model in named.values()}) > 1 or (
            y is None and len({model._declared()[0] for model in named.values()}) > 1
        ):
            raise ValueError("The models in a Stack must have the same response, exposure and weights.")
        fitted = {model.__sklearn_is_fitted__() for model in named.values()}
        if len(fitted) > 1:
            raise ValueError("The models in a Stack must be all fitted, or all unfitted.")
        if fitted == {True}:
            weights = best_weights(
                [model._recorded(_some(X, self.random_state), y, sample_weight) for model in named.values()], self.rule
            )
        else:
            weights = self._held_out_weights(X, y, sample_weight)

        def member(job: tuple[Model, float]) -> Model:
            model, weight = job
            return copy.deepcopy(model) if fitted == {True} or not weight else clone(model).fit(X, y, sample_weight)

        members = side_by_side(member, list(zip(named.values(), weights, strict=True)), as_table(X))
        return self._assemble(members, weights).members_

    def _assemble(self, members: list[Model], weights: Array) -> "Stack":
        self._adopt([member for member, weight in zip(members, weights, strict=True) if weight])
        publish(self, weights_=pd.Series(weights, list(self._named()), name="weight"))
        self._shares = weights[weights > 0]
        return self

    def _held_out_weights(self, X: Any, y: Any, sample_weight: Any) -> Array:
        """The weights from copies of the models that are fitted to most of the rows and scored on the rest."""
        models, table = [clone(model) for model in self._named().values()], as_table(X := _some(X, self.random_state))
        self.roles_ = models[0]._roles(table, y)
        rows = self._observed(table, X, y, sample_weight)[1]
        if len(rows) < 2:
            raise FitError("A Stack cannot be fitted to 1 sample.")
        # Every level trains, since a member may refuse those that it has not seen.
        factors = [
            name
            for name in table.names
            if not table.holds_lists(name)
            if table.column(name).nunique() <= len(table) / (4 if table.is_numeric(name) else 2)
        ]
        needed = training_cover(table, rows.informative, table.names, factors, self.random_state)
        held = validation_mask(rows, self.validation, self.random_state) & ~needed
        if not (held & rows.informative).any():
            return np.full(len(models), 1 / len(models))
        response = None if y is None else as_column(y, table, "y", False)

        def part(mask: np.ndarray) -> tuple[Any, Any, Any]:
            at = np.flatnonzero(mask)
            return (
                table.take(at),
                None if response is None else response.iloc[at],
                None if sample_weight is None else rows.repeats[at],
            )

        training, checking = part(~held), part(held)
        return best_weights(side_by_side(lambda own: own.fit(*training)._recorded(*checking), models, table), self.rule)

    def __sklearn_clone__(self) -> "Stack":
        twin = super().__sklearn_clone__()
        if all(model.__sklearn_is_fitted__() for model in self._named().values()):
            twin.models = copy.deepcopy(self.models)
        return twin


def _some(X: Any, seed: int | None) -> Any:
    """Of chunked data, a million rows are enough to choose a few weights."""
    table = as_table(X)
    return X if table.is_in_memory else sample_rows(table, 1_000_000, seed)


def best_weights(predictions: Sequence[Recorded], rule: str) -> Array:
    first, laws, k = predictions[0], [prediction.law for prediction in predictions], len(predictions)
    if any(not np.array_equal(prediction.multiple, first.multiple) for prediction in predictions):
        raise ValueError("With weights, a Stack cannot mix models of counts with models of amounts.")
    share = first.rows.repeats / first.rows.repeats.sum()
    if rule == "log":
        scores = floats([log_score(law, first.outcome, 1.0 if differ_in_atoms(laws) else None) for law in laws])
        chances = np.exp(np.minimum(scores.min(axis=0), 1e300) - scores) + 1e-300

        def objective(w: Array) -> tuple[float, Array]:
            mixed = np.maximum(w @ chances, 1e-30)
            return -float(share @ np.log(mixed)), -chances @ (share / mixed)

    else:
        own, gaps = floats([share @ crps(law, first.outcome) for law in laws]), np.zeros((k, k))
        for i, j in combinations(range(k), 2):
            gaps[i, j] = gaps[j, i] = 2 * (own[i] + own[j]) - 4 * share @ crps(
                Mixture([laws[i], laws[j]]), first.outcome
            )

        def objective(w: Array) -> tuple[float, Array]:
            return float(w @ own - w @ gaps @ w / 2) / own.min(), (own - gaps @ w) / own.min()

    total = optimize.LinearConstraint(np.ones((1, k)), 1, 1)
    found = optimize.minimize(
        objective,
        np.full(k, 1 / k),
        jac=True,
        bounds=[(0, 1)] * k,
        constraints=total,
        method="SLSQP",
        tol=1e-13,
        options={"maxiter": 500},
    )
    weights = np.where(found.x > 1e-3, found.x, 0)
    return floats(weights / weights.sum())
