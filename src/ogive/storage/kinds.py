"""Which class each kind of record stands for. When a class changes, this changes with it, and the schema does not."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ogive import models, predictors
from ogive.data.rows import Roles
from ogive.families import Family, Link, Support, family_named, mixture
from ogive.families.base import WithError
from ogive.families.links import link_named
from ogive.forecast import Autoregression, calendar, memory, past
from ogive.models.base import Learnt
from ogive.models.credibility.estimator import Structure
from ogive.models.linear import reporting, stagewise
from ogive.models.neural.base import Epochs
from ogive.models.stack import Shares
from ogive.models.trees.estimator import Growth
from ogive.predictors import additive, credible, encoder, net, trees
from ogive.pricing import Tariff
from ogive.solvers.covariance import Covariance
from ogive.terms import factors, model_matrix, numbers, spec, term, volumes
from ogive.terms.catalogue import BASES, CODINGS, PENALTIES

ESTIMATORS: dict[str, type[models.Model]] = {
    "boosted_trees": models.BoostedTrees,
    "cann": models.CANN,
    "credibility": models.Credibility,
    "ensemble": models.Ensemble,
    "glm": models.GLM,
    "mc_dropout": models.MCDropout,
    "mdn": models.MDN,
    "network": models.Network,
    "stack": models.Stack,
    "stagewise": models.Stagewise,
    "temperature_scaled": models.TemperatureScaled,
}


class Kind(NamedTuple):
    cls: Any
    #: The record's fields that are not simply the object's attributes of the same name.
    write: Callable[[Any], dict[str, Any]] = lambda _: {}
    #: From the record's fields, where the class itself does not take them.
    read: Callable[..., Any] | None = None


def _arguments(model: Any) -> dict[str, Any]:
    """A foreign splitter, a list of rows and a generator's state are no part of a fit."""
    arguments = model.get_params(deep=False)
    if not isinstance(cv := arguments.get("cv", 0), int | np.integer | models.Folds):
        arguments["cv"] = len(cv) if isinstance(cv, list | tuple) else int(getattr(cv, "n_splits", 5))
    if isinstance(arguments.get("random_state"), np.random.RandomState | np.random.Generator):
        arguments["random_state"] = None
    return {"arguments": arguments, "attributes": None}


def _write_model(model: models.Model) -> dict[str, Any]:
    name = next((name for name, kind in ESTIMATORS.items() if type(model) is kind), None)
    if name is None:
        raise TypeError(f"A model file holds only ogive's own kinds of model, not a {type(model).__name__}.")
    return {"estimator": name, "learnt": getattr(model, "learnt", None), **_arguments(model)}


def _read_model(estimator: str, arguments: Any, learnt: Learnt | None, attributes: Any) -> models.Model:
    model = ESTIMATORS[estimator](**arguments)
    return _with(attributes, model if learnt is None else model.holding(learnt))  # type: ignore[no-any-return]


def _read_forecaster(arguments: Any, past: Any, model: Any, attributes: Any) -> Any:
    forecaster = _with(attributes, Autoregression(**arguments))
    forecaster.past_, forecaster.model_ = past, model
    return forecaster


def _with(attributes: Mapping[str, Any] | None, holder: Any) -> Any:
    """Format 1 also kept whatever a user had set on a model."""
    for name, value in (attributes or {}).items():
        if hasattr(type(holder), name) or hasattr(holder, name):
            raise ValueError(f"it sets {name!r}, which is not data")
        setattr(holder, name, value)
    return holder


def _read_trees(boosters: Any, **others: Any) -> trees.Trees:
    from ogive.models.trees.growing import read_trees

    return trees.Trees(boosters=tuple(map(read_trees, boosters)), **others)


def _write_table(table: Any) -> dict[str, Any]:
    is_series = isinstance(table, pd.Series)
    named = [(table.name, table)] if is_series else list(table.items())
    labels = {"index": table.index.to_numpy(), "index_name": table.index.name, "is_series": is_series or None}
    return {"columns": [name for name, _ in named], "values": [own.to_numpy() for _, own in named], **labels}


def _read_table(columns: Any, values: Any, index: Any, index_name: Any, is_series: bool | None) -> Any:
    labels, *cells = (np.fromiter(own, object, len(own)) if isinstance(own, list) else own for own in (index, *values))
    table = pd.DataFrame(dict(enumerate(cells)), pd.Index(labels, name=index_name))
    return table[0].rename(columns[0]) if is_series else table.set_axis(list(columns), axis=1)


def _read_sparse(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: Any) -> Any:
    matrix: Any = sparse.csr_array((data, indices, indptr), shape)
    matrix.check_format(full_check=True)
    return matrix


def _read_coding(variable: spec.Variable, **others: Any) -> spec.Coding:
    return (variable.function or numbers.Linear)(variable, **others)


def _read_variable(column: str, function: str | None, options: Any, is_computed: bool) -> spec.Variable:
    return spec.Variable(column, None if function is None else CODINGS[function], tuple(options.items()), is_computed)


def _write_volumes(own: volumes.Volumes) -> dict[str, Any]:
    cells = own.cells.values()
    return {"columns": list(own.cells), "positions": [at for at, _ in cells], "volumes": [sums for _, sums in cells]}


def _read_volumes(axes: Any, columns: Any, **cells: Any) -> volumes.Volumes:
    pairs = zip(cells["positions"], cells["volumes"], strict=True)
    return volumes.Volumes(axes, dict(zip(columns, pairs, strict=True)))


KINDS: dict[str, Kind] = {
    "model": Kind(models.Model, _write_model, _read_model),
    "learnt": Kind(Learnt),
    "tariff": Kind(Tariff, lambda _: {"attributes": None}, lambda attributes, **two: _with(attributes, Tariff(**two))),
    "forecaster": Kind(
        Autoregression, lambda own: {"past": own.past_, "model": own.model_, **_arguments(own)}, _read_forecaster
    ),
    "folds": Kind(models.Folds),
    "training": Kind(models.Training),
    "regression": Kind(predictors.Regression),
    "blend": Kind(predictors.Blend, read=predictors.Blend.of),
    "roles": Kind(Roles),
    "inputs": Kind(predictors.fitted.Inputs),
    "family": Kind(
        Family,
        lambda own: {"shape": {field.name: getattr(own, field.name) for field in fields(own)[2:]}},
        lambda name, link, dispersion, shape: replace(family_named(name, link.name), dispersion=dispersion, **shape),
    ),
    "link": Kind(Link, read=link_named),
    "with_error": Kind(WithError),
    "mixture": Kind(mixture.MixtureLikelihood),
    "mixture_head": Kind(mixture.MixtureHead),
    "mixture_limits": Kind(mixture.Limits),
    "mixture_units": Kind(mixture.Units),
    "mixture_start": Kind(mixture.Constants),
    "formula": Kind(spec.Formula),
    "term_spec": Kind(spec.TermSpec),
    "variable": Kind(
        spec.Variable,
        lambda own: {"function": own.function and own.function.name, "options": dict(own.options)},
        _read_variable,
    ),
    "shrinkage": Kind(spec.Shrinkage, read=lambda name, **others: PENALTIES[name](**others)),
    "model_matrix": Kind(model_matrix.ModelMatrix),
    "term": Kind(term.Term),
    "cells": Kind(term.Cells),
    "levels": Kind(factors.Levels, read=_read_coding),
    "volumes": Kind(volumes.Volumes, _write_volumes, _read_volumes),
    "axis": Kind(volumes.Axis),
    "additive": Kind(additive.Additive),
    "posterior": Kind(additive.Posterior),
    "covariance": Kind(Covariance),
    "hierarchy": Kind(
        credible.Hierarchy,
        lambda own: {"support": own.support.value},
        lambda support, **others: credible.Hierarchy(support=Support(support), **others),
    ),
    "tier": Kind(credible.Tier),
    "lines": Kind(credible.Lines),
    "trees": Kind(trees.Trees, lambda own: {"boosters": [one.model_to_string() for one in own.boosters]}, _read_trees),
    "features": Kind(trees.Features),
    "numeric": Kind(numbers.Numeric),
    "net": Kind(net.Net),
    "perceptron": Kind(net.Perceptron),
    "encoder": Kind(encoder.Encoder),
    "quantity": Kind(encoder.Quantity),
    "constant": Kind(predictors.Constant),
    "sum": Kind(predictors.Sum),
    "tempered": Kind(predictors.base.Tempered),
    "statistics": Kind(reporting.Statistics),
    "level_report": Kind(reporting.LevelReport, lambda own: {"gradients": own.gradients.tocsr()}),
    "approximation": Kind(reporting.Approximation),
    "structure": Kind(Structure),
    "boosting": Kind(stagewise.Boosting),
    "growth": Kind(Growth),
    "epochs": Kind(Epochs),
    "shares": Kind(Shares),
    "table": Kind(pd.DataFrame | pd.Series, _write_table, _read_table),
    "sparse": Kind(
        sparse.sparray,
        lambda own: {name: getattr(own.tocsr(), name) for name in ("data", "indices", "indptr")},
        _read_sparse,
    ),
    "past": Kind(past.Past),
    "calendar": Kind(calendar.Calendar),
    "series_features": Kind(memory.Features),
    "series_memory": Kind(memory.Memory),
}
KINDS |= {own.record[0]: Kind(own, read=_read_coding) for own in BASES}
