"""A GLM that imitates a model which has no rating tables of its own."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, dot
from ogive.data.book import Book
from ogive.data.rows import Rows
from ogive.data.sampling import sample_rows
from ogive.data.weighted import quantiles
from ogive.errors import FormulaError
from ogive.families import MEAN
from ogive.models import GLM, Model
from ogive.models.balance import balancing_shift
from ogive.models.base import Learnt
from ogive.models.linear.reporting import Approximation
from ogive.predictors import Fitted, Regression
from ogive.predictors.additive import Additive
from ogive.sources import InMemory
from ogive.terms.arithmetic import quoted
from ogive.terms.automatic import usual_terms
from ogive.terms.factors import Categories
from ogive.terms.formula import offset_in, split_formula
from ogive.terms.model_matrix import is_factor
from ogive.terms.offsets import read_offset
from ogive.terms.volumes import Volumes


def surrogate(model: Model, data: Any, formula: str | None = None) -> GLM:
    """A GLM fitted to the model's predictions for `data`, with the same total.

    Its `approximation_` holds the relative errors of its rates: their mean size, its 95% quantile and its largest, and
    the share of the model's variance that it explains. By default it has a term for each of the model's columns.

    Examples
    --------
    >>> import ogive as og
    >>> book = og.datasets.simulate_motor(20_000)
    >>> trees = og.BoostedTrees("claims ~ age + power", family="poisson", exposure="exposure").fit(book)
    >>> bool(surrogate(trees, book).approximation_["explained"] > 0.7)
    True
    """
    return surrogate_of(model.fitted_, data, formula)


def surrogate_of(fitted: Fitted, data: Any, formula: str | None = None) -> GLM:
    family, roles = fitted.family, fitted.roles
    book = Book.by_exposure(sample_rows(fitted.read(data), 1_000_000, 0), roles.exposure).informative()
    table, rows = book.in_memory()
    rate, offset = fitted.rate(table), read_offset(table, roles)
    response, right = split_formula(_usual_formula(fitted, book) if formula is None else formula)
    if offset_in(right) is not None:
        raise FormulaError("A surrogate takes its offset from the model. Leave it out of the formula.")
    if response not in (None, roles.response):
        raise FormulaError(f"The formula's response is '{response}', but the model's is '{roles.response}'.")
    # Least squares on the link scale, weighted as the prices are. The speck of noise leaves a dispersion to estimate.
    eta, weight = family.link.predictor(rate), rows.volume * np.abs(family.link.slope(rate))
    target = eta + 1e-9 * (1 + abs(eta)) * np.random.default_rng(0).normal(size=len(eta))
    shown = table.with_column("(weight)", pd.Series(weight / weight.mean())).with_column(
        roles.response, pd.Series(target)
    )
    right += "" if roles.offset_formula is None else f" + offset({roles.offset_formula})"
    glm = GLM(f"{quoted(roles.response)} ~ {right}", weights="(weight)", offset=roles.offset).fit(shown)
    squares = cast(Regression, glm.fitted_)
    mean = cast(Additive, squares.predictors[MEAN])
    if mean.matrix.intercept:
        priced = InMemory(Rows.plain(rate).but(weights=rows.volume))
        mean = mean.shifted(balancing_shift(family, priced, InMemory(mean.predict(table, offset))))
    # The errors of a fit to predictions say nothing about those of the rates.
    mean = replace(mean, posterior=None, volumes=Volumes.of(squares.formula, book))
    imitation = replace(squares, roles=roles, family=family, likelihood=family, predictors={MEAN: mean})
    report = _approximation(family.link.rate(NUMPY, mean.predict(table, offset)), rate, rows.volume / rows.volume.sum())
    arguments = {"family": family.name, "link": family.link.name, "exposure": roles.exposure, "weights": roles.weights}
    return glm.holding(Learnt(imitation, report), **arguments)


def _usual_formula(fitted: Fitted, book: Book) -> str:
    variables = [variable for part in fitted.parts for variable in part.covariates.variables]
    factors = {
        own.column for own in variables if own.is_a(Categories) or (is_factor(own, book.data) and not own.function)
    }
    chosen = usual_terms(book, sorted({name for own in variables for name in own.inputs}))
    return " + ".join(f"cred({quoted(name)})" if name in factors else term for name, term in chosen.items()) or "1"


def _approximation(imitated: Array, rate: Array, share: Array) -> Approximation:
    gap, variance = imitated - rate, dot(share, (rate - dot(share, rate)) ** 2)
    errors = abs(gap) / np.maximum(abs(rate), 1e-300)
    return Approximation(
        {
            "mean_error": dot(share, errors),
            "error_95": float(quantiles(errors, share, np.array([0.95]))[0]),
            "largest_error": float(errors.max()),
            "explained": 1 - dot(share, gap**2) / variance if variance > 1e-14 * dot(share, rate**2) else 1.0,
        }
    )
