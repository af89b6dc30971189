"""Different models, mixed with the weights that score best on held-out rows."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize
from sklearn.base import clone

from ogive.arrays import Array, floats
from ogive.data.frames import OwnColumn, as_dataset, names_of
from ogive.data.sampling import sample_rows
from ogive.distributions import Mixture
from ogive.errors import FitError
from ogive.jobs import side_by_side
from ogive.models.base import Learnt, Model
from ogive.models.ensemble import Blended
from ogive.models.estimates import Estimate
from ogive.models.folds import training_cover, validation_mask
from ogive.predictors import Recorded
from ogive.predictors.observed import REPEATS, observed
from ogive.scoring import crps, differ_in_atoms, log_score


@dataclass(frozen=True)
class Shares:
    #: For each of a stack's models, those that were dropped too.
    weights: Mapping[Any, float]

    def as_series(self) -> "pd.Series[float]":
        return pd.Series(list(self.weights.values()), list(self.weights), name="weight")


class Stack(Blended):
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

    weights_ = Estimate["pd.Series[float]"](lambda model: model.learnt.report.as_series())

    def _named(self) -> dict[Any, Model]:
        named = dict(self.models) if isinstance(self.models, Mapping) else dict(enumerate(self.models))
        if not named or not all(isinstance(model, Model) for model in named.values()):
            raise TypeError("A Stack takes a dict or list of ogive models.")
        return named

    @property
    def _member(self) -> Model:
        return next(iter(self._named().values()))

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Learnt:
        named = self._named()
        if self.rule not in ("log", "crps"):
            raise ValueError(f"rule is 'log' or 'crps', not {self.rule!r}.")
        if len({model.declared_roles()[1:] for model in named.values()}) > 1 or (
            y is None and len({model.declared_roles()[0] for model in named.values()}) > 1
        ):
            raise ValueError("The models in a Stack must have the same response, exposure and weights.")
        fitted = {model.__sklearn_is_fitted__() for model in named.values()}
        if len(fitted) > 1:
            raise ValueError("The models in a Stack must be all fitted, or all unfitted.")
        if fitted == {True}:
            weights = best_weights(
                [model.recorded(_some(X, self.random_state), y, sample_weight) for model in named.values()], self.rule
            )
        else:
            weights = self._held_out_weights(X, y, sample_weight)

        def member(job: tuple[Model, float]) -> Model:
            model, weight = job
            return copy.deepcopy(model) if fitted == {True} or not weight else clone(model).fit(X, y, sample_weight)

        members = side_by_side(member, list(zip(named.values(), weights, strict=True)), as_dataset(X).rows_in_memory)
        return self._weighted(members, weights)

    def _weighted(self, members: Sequence[Model], weights: Array) -> Learnt:
        used = [member for member, weight in zip(members, weights, strict=True) if weight]
        return replace(
            self._blend(used, weights[weights > 0]), report=Shares(dict(zip(self._named(), weights, strict=True)))
        )

    def reusing(self, members: Sequence[Model], data: Any) -> Stack:
        """What `fit` would give, where `members` are its models already fitted to all the rows."""
        return self.holding(self._weighted(members, self._held_out_weights(data, None, None)))

    def _held_out_weights(self, X: Any, y: Any, sample_weight: Any) -> Array:
        """The weights from copies of the models that are fitted to most of the rows and scored on the rest."""
        models, X = [clone(model) for model in self._named().values()], _some(X, self.random_state)
        data = as_dataset(X).in_memory().reserving(names_of(y))
        book = observed(data, roles := models[0].roles_in(data, y), y, sample_weight, isinstance(X, pd.DataFrame))
        if len(data) < 2:
            raise FitError("A Stack cannot be fitted to 1 sample.")
        table, rows = book.informative().in_memory()
        # Every level trains, since a member may refuse those that it has not seen.
        factors = [
            name
            for name in data.names
            if not table.holds_lists(name)
            if table.column(name).nunique() <= len(table) / (4 if table.is_numeric(name) else 2)
        ]
        needed = training_cover(table, rows.informative, data.names, factors, self.random_state)
        if len(rows) < 2 or not (held := validation_mask(rows, self.validation, self.random_state) & ~needed).any():
            return np.full(len(models), 1 / len(models))
        vectors = (
            None if y is None else OwnColumn(roles.response),
            None if sample_weight is None else OwnColumn(REPEATS),
        )
        training, checking = ((table.take(np.flatnonzero(mask)), *vectors) for mask in (~held, held))
        return best_weights(
            side_by_side(lambda own: own.fit(*training).recorded(*checking), models, len(table)), self.rule
        )

    def __sklearn_clone__(self) -> Stack:
        twin = super().__sklearn_clone__()
        if all(model.__sklearn_is_fitted__() for model in self._named().values()):
            twin.models = copy.deepcopy(self.models)
        return twin


def _some(X: Any, seed: int | None) -> Any:
    """Of chunked data, a million rows are enough to choose a few weights."""
    data = as_dataset(X)
    return sample_rows(data, 1_000_000, seed) if data.rows_in_memory is None else X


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
