"""`compare`: fitted models on held-out rows, or unfitted ones by cross-validation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ogive.arrays import Array, Codes
from ogive.comparison.scores import Prediction, needs_resolution, score_rows, summarise, tail_layer
from ogive.data.rows import Roles, read_complete, read_rows
from ogive.data.table import Table, as_column, as_table
from ogive.distributions import Distribution
from ogive.errors import DataError
from ogive.families import common_family
from ogive.models import GLM, Folds, Model
from ogive.models.folds import as_folds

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
        The folds for unfitted models. By default, five at random.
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
    table, roles, kept = _rows_to_score(estimators, data, y)
    rows, whole = read_rows(table, roles).take(kept), table
    table, unfitted = table.take(kept), any(not model.__sklearn_is_fitted__() for model in estimators)
    if not unfitted and (cv is not None or repeats != 1):
        raise ValueError("cv and repeats are for unfitted models. Fitted ones are scored on the data as they are.")
    folds = as_folds(5 if cv is None else cv)
    if repeats < 1 or (repeats > 1 and folds.time is not None):
        raise ValueError("repeats is 1 or more, and 1 for folds by time, which are always the same.")
    field = {name: _aligned(model, whole, kept) for name, model in models.items()}
    wants_baseline = (unfitted if baseline is None else baseline) and "baseline" not in field
    seeds = np.random.default_rng(random_state).integers(2**31, size=repeats).tolist()
    everything = np.arange(len(rows))
    splits = [split for seed in seeds for split in folds.split(table, seed)] if unfitted else [(everything, everything)]
    layer, sums, counts = tail_layer(rows.y), dict[str, dict[str, Array]](), np.zeros(len(rows))
    rounds = []
    for training, held_out in splits:
        fitted = {name: _fitted(model, table.take(training), roles, folds) for name, model in field.items()}
        families = [model.family_ for model in fitted.values() if isinstance(model, Model)]
        if wants_baseline:
            flat = GLM("~ 1", family=families[0].unfitted(), exposure=roles.exposure, weights=roles.weights)
            fitted = {"baseline": _fitted(flat, table.take(training), roles, folds)} | fitted
        rounds.append((held_out, {name: _predict(model, table, held_out, roles) for name, model in fitted.items()}))
    if resolution is None and any(needs_resolution(predictions) for _, predictions in rounds):
        resolution = 1.0
    family = common_family(families, rows.y)
    for held_out, predictions in rounds:
        # Where one model counts, the resolution is in counts.
        unit = np.maximum.reduce([np.broadcast_to(p.multiple, len(held_out)) for p in predictions.values()])
        counts[held_out] += 1
        for name, prediction in predictions.items():
            scores = score_rows(
                prediction, rows.take(held_out), family, layer, None if resolution is None else resolution / unit
            )
            for column, values in scores.items():
                sums.setdefault(name, {}).setdefault(column, np.zeros(len(rows)))[held_out] += values
    seen = np.flatnonzero(counts)
    means = {
        name: {column: values[seen] / counts[seen] for column, values in own.items()} for name, own in sums.items()
    }
    clusters = None if folds.groups is None else table.factor(folds.groups).codes[seen].astype(np.float64)
    result = summarise(means, rows.take(seen), layer, clusters)
    result.attrs.update(rows=len(seen), layer=layer, deviance=family.name, resolution=resolution)
    return result


def _rows_to_score(models: list[Model], data: Any, y: Any) -> tuple[Table, Roles, Codes]:
    """The table with its response, the roles that the models share, and the rows that carry information."""
    table = as_table(data)
    each = [model.roles_ if model.__sklearn_is_fitted__() else model._roles(table, y) for model in models]
    if y is None and len({roles.response for roles in each}) > 1:
        raise DataError(
            f"The models have different responses: {', '.join(sorted({roles.response for roles in each}))}."
        )
    if len({roles.weights for roles in each}) > 1:
        raise DataError("The models have different weights, so they do not describe the same recorded values.")
    roles = next((roles for roles in each if roles.exposure is not None), each[0])
    if y is not None:
        column = as_column(y, table, "y", isinstance(data, pd.DataFrame))
        table = table.without({str(column.name)}).with_column(roles.response, column)
    kept = np.flatnonzero(read_rows(table, roles).informative)
    if not len(kept):
        raise DataError("There are no rows with exposure and weight to score.")
    return table, roles, kept


def _aligned(model: Competitor, table: Table, kept: Codes) -> Competitor:
    if not isinstance(model, Distribution):
        return model
    if len(model) not in (1, len(table)):
        raise DataError(f"A distribution has {len(model):,} rows, but the data have {len(table):,}.")
    return model[kept * (len(model) > 1)]


def _fitted(model: Competitor, table: Table, roles: Roles, folds: Folds) -> Competitor:
    if not isinstance(model, Model) or model.__sklearn_is_fitted__():
        return model
    fresh: Model = clone(model)
    return fresh.fit(table.reserving(folds.columns), table.column(roles.response).rename(roles.response))


def _predict(model: Competitor, table: Table, rows: Codes, roles: Roles) -> Prediction:
    part = table.take(rows)
    if isinstance(model, str):
        return Prediction(read_complete(part, model, 0.0))
    if isinstance(model, Distribution):
        return Prediction(model[rows].mean(), model[rows], part.numbers(roles.response))
    recorded = model._recorded(part, part.column(roles.response))
    return Prediction(recorded.law.mean() / recorded.multiple, recorded.law, recorded.outcome, recorded.multiple)
