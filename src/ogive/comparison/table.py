"""`compare`: fitted models on held-out rows, or unfitted ones by cross-validation."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ogive.arrays import Array, Codes, Mask
from ogive.comparison.scores import Prediction, Scored, needs_resolution, score_rows, summarise, tail_layer
from ogive.data.frames import OwnColumn, as_dataset, names_of, with_vector
from ogive.data.rows import Roles, Rows, read_complete
from ogive.data.table import Dataset, Table
from ogive.distributions import Distribution
from ogive.errors import DataError
from ogive.families import Family, common_family
from ogive.jobs import side_by_side
from ogive.models import GLM, Folds, Model
from ogive.models.folds import Split, as_folds
from ogive.predictors.observed import observed
from ogive.seeds import generator_of
from ogive.sources import Source, concatenated

Competitor = Model | str | Distribution
#: The rows that one fold holds out, and each model's prediction of them.
_Round = tuple[Codes, dict[str, Prediction]]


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
    book = observed(whole, roles, None, None, False)
    if not (count := book.rows.reduce(lambda rows: np.count_nonzero(rows.informative))):
        raise DataError("There are no rows with exposure and weight to score.")
    informative = book.rows.map(lambda rows: rows.informative)
    book = book if count == len(whole) else book.where(informative)
    unfitted = any(not model.__sklearn_is_fitted__() for model in estimators)
    if not unfitted and (cv is not None or repeats != 1):
        raise ValueError("cv and repeats are for unfitted models. Fitted ones are scored on the data as they are.")
    folds = as_folds(5 if cv is None else cv)
    if repeats < 1 or (repeats > 1 and folds.time is not None):
        raise ValueError("repeats is 1 or more, and 1 for folds by time, which are always the same.")
    field = {name: _aligned(model, whole, informative) for name, model in models.items()}
    wants_baseline = (unfitted if baseline is None else baseline) and "baseline" not in field
    seeds = generator_of(random_state).integers(2**31, size=repeats).tolist()
    if unfitted:
        splits = [split for seed in seeds for split in folds.split(book, seed)]
    else:
        splits = [(everything := book.rows.map(lambda rows: np.arange(len(rows))), everything)]

    def fit(split: Split) -> dict[str, Competitor]:
        training = book.data.subset(split[0]) if unfitted else book.data
        fitted = {name: _fitted(model, training, roles, folds) for name, model in field.items()}
        if not wants_baseline:
            return fitted
        flat = GLM("~ 1", family=_families(fitted)[0].unfitted(), exposure=roles.exposure, weights=roles.weights)
        return {"baseline": _fitted(flat, training, roles, folds)} | fitted

    fits, layer = side_by_side(fit, splits, book.data.rows_in_memory), tail_layer(book.rows)
    rounds: Source[list[_Round]] = book.rows.map(lambda _: [])
    for own, (_, held_out) in zip(fits, splits, strict=True):
        rounds = (rounds & book.data.batches() & held_out).map(partial(_with_round, own, roles))
    if resolution is None and rounds.reduce(lambda each: sum(needs_resolution(own) for _, own in each)):
        resolution = 1.0
    family = common_family(_families(fits[-1]), book.rows.reduce(lambda rows: int((rows.y == 0).any())) > 0)
    tables = book.data.batches(factors=[] if folds.groups is None else [folds.groups])
    scored = (rounds & tables & book.rows).map(partial(_mean_scores, family, layer, resolution, folds.groups)).keep()
    result = summarise(scored, layer, folds.groups is not None)
    result.attrs.update(layer=layer, deviance=family.name, resolution=resolution)
    return result


def _families(fitted: Mapping[str, Competitor]) -> list[Family]:
    return [model.family_ for model in fitted.values() if isinstance(model, Model)]


def _mean_scores(
    family: Family,
    layer: tuple[float, float],
    resolution: float | None,
    groups: str | None,
    rounds: list[_Round],
    table: Table,
    rows: Rows,
) -> Scored:
    """The rows that were held out, and each model's scores for them, averaged over the times that they were."""
    sums = {name: defaultdict[str, Array](lambda: np.zeros(len(rows))) for name in rounds[-1][1]}
    counts = np.zeros(len(rows))
    for held_out, predictions in rounds:
        # Where one model counts, the resolution is in counts.
        unit = np.maximum.reduce([np.broadcast_to(p.multiple, len(held_out)) for p in predictions.values()])
        counts[held_out] += 1
        part, width = rows.take(held_out), None if resolution is None else resolution / unit
        for name, prediction in predictions.items():
            for column, values in score_rows(prediction, part, family, layer, width).items():
                sums[name][column][held_out] += values
    seen = np.flatnonzero(counts)
    means = {
        name: {column: values[seen] / counts[seen] for column, values in own.items()} for name, own in sums.items()
    }
    return Scored(rows.take(seen), means, None if groups is None else table.factor(groups).codes[seen])


def _table_to_score(models: list[Model], data: Any, y: Any) -> tuple[Dataset, Roles]:
    """The table with its response, and the roles that the models share."""
    table = as_dataset(data)
    declared = [model.roles_ if model.__sklearn_is_fitted__() else model.roles_in(table, y) for model in models]
    if y is None and len({roles.response for roles in declared}) > 1:
        raise DataError(
            f"The models have different responses: {', '.join(sorted({roles.response for roles in declared}))}."
        )
    if len({roles.weights for roles in declared}) > 1:
        raise DataError("The models have different weights, so they do not describe the same recorded values.")
    roles = next((roles for roles in declared if roles.exposure is not None), declared[0])
    if y is not None:
        table = with_vector(table.without(names_of(y)), roles.response, y, "y", isinstance(data, pd.DataFrame))
    return table, roles


def _aligned(model: Competitor, table: Dataset, rows: Source[Mask]) -> Competitor:
    if not isinstance(model, Distribution):
        return model
    if len(model) not in (1, len(table)):
        raise DataError(f"A distribution has {len(model):,} rows, but the data have {len(table):,}.")
    return model[np.flatnonzero(concatenated(rows)) * (len(model) > 1)]


def _fitted(model: Competitor, table: Dataset, roles: Roles, folds: Folds) -> Competitor:
    if not isinstance(model, Model) or model.__sklearn_is_fitted__():
        return model
    fresh: Model = clone(model)
    return fresh.fit(table.reserving(folds.columns), OwnColumn(roles.response))


def _with_round(
    fitted: Mapping[str, Competitor], roles: Roles, earlier: list[_Round], table: Table, rows: Codes
) -> list[_Round]:
    part = table if len(rows) == len(table) else table.take(rows)
    return [*earlier, (rows, {name: _predict(model, part, rows, roles) for name, model in fitted.items()})]


def _predict(model: Competitor, part: Table, rows: Codes, roles: Roles) -> Prediction:
    if isinstance(model, str):
        return Prediction(read_complete(part, model, 0.0))
    if isinstance(model, Distribution):
        return Prediction(model[rows].mean(), model[rows], part.numbers(roles.response))
    recorded = model.recorded(part, part.column(roles.response))
    return Prediction(recorded.law.mean() / recorded.multiple, recorded.law, recorded.outcome, recorded.multiple)
