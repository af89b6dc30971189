"""A GLM that imitates a model which has no rating tables of its own."""

from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, dot
from ogive.chunked import filled
from ogive.data.rows import Roles, read_amount, read_rows
from ogive.data.sampling import sample_rows
from ogive.errors import FormulaError
from ogive.models import GLM, Model
from ogive.models.balance import balancing_shift
from ogive.quantiles import quantiles
from ogive.terms.arithmetic import quoted
from ogive.terms.automatic import usual_terms
from ogive.terms.census import Census
from ogive.terms.formula import offset_in, split_formula
from ogive.terms.offsets import read_offset
from ogive.terms.predictor import is_factor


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
    table, family, roles = sample_rows(model._table(data), 1_000_000, 0), model.family_, model.roles_
    volume = read_amount(table, roles.exposure if roles.exposure in table.names else None)
    table, volume = table.take(kept := np.flatnonzero(volume)), volume[kept]
    rate, members = model._rate(table), getattr(model, "members_", [model])
    terms = [term for member in members for term in member._covariates().terms]
    eta, offset = family.link.predictor(rate), read_offset(table, roles.offset)
    if formula is None:
        variables = [variable for term in terms for variable in term.variables]
        factors = {
            variable.column
            for variable in variables
            if variable.function == "C" or (is_factor(variable, table) and not variable.function)
        }
        chosen = usual_terms(table, filled(table, 1.0), sorted({name for term in terms for name in term.columns}))
        formula = (
            " + ".join(f"cred({quoted(name)})" if name in factors else term for name, term in chosen.items()) or "1"
        )
    if offset_in(formula) is not None:
        raise FormulaError("A surrogate takes its offset from the model. Leave it out of the formula.")
    if (response := split_formula(formula)[0]) not in (None, roles.response):
        raise FormulaError(f"The formula's response is '{response}', but the model's is '{roles.response}'.")
    # Least squares on the link scale, weighted as the prices are. The speck of noise leaves a dispersion to estimate.
    weight = volume * np.abs(family.link.slope(rate))
    target = eta + 1e-9 * (1 + abs(eta)) * np.random.default_rng(0).normal(size=len(eta))
    shown = table.with_column("(weight)", pd.Series(weight / weight.mean())).with_column(
        roles.response, pd.Series(target)
    )
    glm = GLM(f"{quoted(roles.response)} ~ {split_formula(formula)[1]}", weights="(weight)", offset=roles.offset).fit(
        shown
    )
    eta = glm._predictor.times(table, glm._beta) + offset
    rows = read_rows(shown, Roles(roles.response)).but(y=rate, weights=volume)
    shift = balancing_shift(family, rows, eta) * glm._predictor.intercept
    glm._shift_intercept(shift)
    glm.set_params(family=family.name, link=family.link.name, exposure=roles.exposure, weights=roles.weights)
    glm.family_, glm.dispersion_, glm.roles_, glm._census = (
        family,
        family.dispersion,
        roles,
        Census.take(glm._parsed, table, volume),
    )
    gap, share = family.link.rate(NUMPY, eta + shift) - rate, volume / volume.sum()
    errors, spread = abs(gap) / np.maximum(abs(rate), 1e-300), dot(share, (rate - dot(share, rate)) ** 2)
    glm.approximation_ = {
        "mean_error": dot(share, errors),
        "error_95": float(quantiles(errors, share, np.array([0.95]))[0]),
        "largest_error": float(errors.max()),
        "explained": 1 - dot(share, gap**2) / spread if spread > 1e-14 * dot(share, rate**2) else 1.0,
    }
    return glm
