"""`compare`: fitted models on held-out rows, or unfitted ones by cross-validation."""

from collections import defaultdict
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ogive.arrays import Array, Codes
from ogive.chunked import each, filled, kept, total
from ogive.comparison.scores import MEAN_SCORES, SCORES, Prediction, needs_resolution, score_rows, summarise, tail_layer
from ogive.data.rows import Roles, Rows, read_complete, read_rows
from ogive.data.table import Table, as_column, as_table, names_of
from ogive.distributions import Distribution
from ogive.errors import DataError
from ogive.families import Family, common_family
from ogive.jobs import side_by_side
from ogive.models import GLM, Folds, Model
from ogive.models.folds import Split, as_folds
from ogive.seeds import generator_of

Competitor = Model | str | Distribution


def compare(
    models: Mapping[str, Competitor],
    data: Any,
    y: Any = None,
    *,
    cv: int | Folds | None = None,
    repeats: int = 1,
    baseline: bool | None = None,
    resolution: float | None = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """A row of scores for each model. Lower is better for `log_score`, `crps` and `deviance`.

    Parameters
    ----------
    models : dict
        By name: a fitted model, which is scored on `data`; an unfitted one, which is cross-validated; the name of a
        column of prices, which gets the scores that a mean allows; or a Distribution with a law for each row.
    y : array, optional
        The response, if it is not in `data`.
    cv : int or Folds, optional
        The folds for unfitted models, or a scikit-learn splitter. By default, five at random.
    repeats : int
        How many times to draw the folds.
    baseline : bool, optional
        Adds a model with no covariates. By default it is added when models are cross-validated.
    resolution : float, optional
        Scores the interval y +- resolution / 2. It is 1 by default if the models differ in their atoms.

    Returns
    -------
    DataFrame
        The `_se` beside a score is the standard error of its difference from the best model's, row by row. `attrs`
        holds the layer of the tail check, the family of the deviance, and the resolution.

    Examples
    --------
    >>> import ogive as og
    >>> houses = og.datasets.simulate_houses()
    >>> compare({"blocks": og.GLM("price ~ cred(block)")}, houses)["log_score"].idxmin()
    'blocks'
    """
    estimators = [model for model in models.values() if isinstance(model, Model)] if isinstance(models, Mapping) else []
    if not estimators or not all(isinstance(model, Competitor) for model in models.values()):
        raise TypeError("compare takes a dict of ogive models, which may also hold column names and distributions.")
    whole, roles = _table_to_score(estimators, data, y)
    whole = whole.reserving([model for model in models.values() if isinstance(model, str)])
    if any(isinstance(model, Distribution) for model in models.values()):
        whole = whole.in_memory()
    rows = read_rows(whole, roles)
    if not len(some := kept(np.flatnonzero(rows.informative))):
        raise DataError("There are no rows with exposure and weight to score.")
    table, rows = (whole, rows) if len(some) == len(whole) else (whole.take(some), rows.take(some))
    unfitted = any(not model.__sklearn_is_fitted__() for model in estimators)
    if not unfitted and (cv is not None or repeats != 1):
        raise ValueError("cv and repeats are for unfitted models. Fitted ones are scored on the data as they are.")
    folds = as_folds(5 if cv is None else cv)
    if repeats < 1 or (repeats > 1 and folds.time is not None):
        raise ValueError("repeats is 1 or more, and 1 for folds by time, which are always the same.")
    field = {name: _aligned(model, whole, some) for name, model in models.items()}
    wants_baseline = (unfitted if baseline is None else baseline) and "baseline" not in field
    seeds = generator_of(random_state).integers(2**31, size=repeats).tolist()
    everything = np.flatnonzero(filled(rows.y, 1.0))
    splits = (
        [split for seed in seeds for split in folds.split(table, rows.y, seed)]
        if unfitted
        else [(everything, everything)]
    )

    def fit(split: Split) -> dict[str, Competitor]:
        training = table.take(split[0])
        fitted = {name: _fitted(model, training, roles, folds) for name, model in field.items()}
        if not wants_baseline:
            return fitted
        flat = GLM("~ 1", family=_families(fitted)[0].unfitted(), exposure=roles.exposure, weights=roles.weights)
        return {"baseline": _fitted(flat, training, roles, folds)} | fitted

    fits, layer = side_by_side(fit, splits, table), tail_layer(rows.y)
    rounds = [
        (split[1], each(_predictions, own, table, split[1], roles)) for own, split in zip(fits, splits, strict=True)
    ]
    if resolution is None and any(total(needs_resolution, predictions) for _, predictions in rounds):
        resolution = 1.0
    family = common_family(_families(fits[-1]), rows.y)
    scored = kept(each(_mean_scores, rounds, rows, family, layer, resolution))
    seen = each(itemgetter(0), scored)
    means = {
        name: {
            column: each(_score, scored, name, column) for column in (MEAN_SCORES if isinstance(model, str) else SCORES)
        }
        for name, model in fits[-1].items()
    }
    clusters = None if folds.groups is None else table.factor(folds.groups).codes[seen]
    result = summarise(means, rows.take(seen), layer, clusters)
    result.attrs.update(rows=len(seen), layer=layer, deviance=family.name, resolution=resolution)
    return result


def _families(fitted: Mapping[str, Competitor]) -> list[Family]:
    return [model.family_ for model in fitted.values() if isinstance(model, Model)]


def _mean_scores(
    rounds: list[tuple[Codes, dict[str, Prediction]]],
    rows: Rows,
    family: Family,
    layer: tuple[float, float],
    resolution: float | None,
) -> tuple[Codes, dict[tuple[str, str], Array]]:
    """The rows that were held out, and each model's scores for them, averaged over the times that they were."""
    sums, counts = defaultdict[tuple[str, str], Array](lambda: np.zeros(len(rows))), np.zeros(len(rows))
    for held_out, predictions in rounds:
        # Where one model counts, the resolution is in counts.
        unit = np.maximum.reduce([np.broadcast_to(p.multiple, len(held_out)) for p in predictions.values()])
        counts[held_out] += 1
        part, width = rows.take(held_out), None if resolution is None else resolution / unit
        for name, prediction in predictions.items():
            for column, values in score_rows(prediction, part, family, layer, width).items():
                sums[name, column][held_out] += values
    seen = np.flatnonzero(counts)
    return seen, {key: values[seen] / counts[seen] for key, values in sums.items()}


def _score(scored: tuple[Codes, dict[tuple[str, str], Array]], name: str, column: str) -> Array:
    return scored[1][name, column]


def _table_to_score(models: list[Model], data: Any, y: Any) -> tuple[Table, Roles]:
    """The table with its response, and the roles that the models share."""
    table = as_table(data)
    declared = [model.roles_ if model.__sklearn_is_fitted__() else model._roles(table, y) for model in models]
    if y is None and len({roles.response for roles in declared}) > 1:
        raise DataError(
            f"The models have different responses: {', '.join(sorted({roles.response for roles in declared}))}."
        )
    if len({roles.weights for roles in declared}) > 1:
        raise DataError("The models have different weights, so they do not describe the same recorded values.")
    roles = next((roles for roles in declared if roles.exposure is not None), declared[0])
    if y is not None:
        column = as_column(y, table, "y", isinstance(data, pd.DataFrame))
        table = table.without(names_of(column)).with_column(roles.response, column)
    return table, roles


def _aligned(model: Competitor, table: Table, rows: Codes) -> Competitor:
    if not isinstance(model, Distribution):
        return model
    if len(model) not in (1, len(table)):
        raise DataError(f"A distribution has {len(model):,} rows, but the data have {len(table):,}.")
    return model[rows * (len(model) > 1)]


def _fitted(model: Competitor, table: Table, roles: Roles, folds: Folds) -> Competitor:
    if not isinstance(model, Model) or model.__sklearn_is_fitted__():
        return model
    fresh: Model = clone(model)
    return fresh.fit(table.reserving(folds.columns), table.series(roles.response))


def _predictions(fitted: Mapping[str, Competitor], table: Table, rows: Codes, roles: Roles) -> dict[str, Prediction]:
    part = table if len(rows) == len(table) else table.take(rows)
    return {name: _predict(model, part, rows, roles) for name, model in fitted.items()}


def _predict(model: Competitor, part: Table, rows: Codes, roles: Roles) -> Prediction:
    if isinstance(model, str):
        return Prediction(read_complete(part, model, 0.0))
    if isinstance(model, Distribution):
        return Prediction(model[rows].mean(), model[rows], part.numbers(roles.response))
    recorded = model._recorded(part, part.column(roles.response))
    return Prediction(recorded.law.mean() / recorded.multiple, recorded.law, recorded.outcome, recorded.multiple)
