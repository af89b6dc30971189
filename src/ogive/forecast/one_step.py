"""The model of the next step: an ogive model, a foreign regressor with noise, or the default."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import clone

from ogive.arrays import Array, floats
from ogive.data.rows import Roles, read_amount
from ogive.data.table import Table
from ogive.distributions import Distribution, Empirical, Normal
from ogive.distributions.shifted import Shifted
from ogive.errors import FitError, FitWarning
from ogive.families import MEAN, Support, family_named
from ogive.forecast.memory import Features
from ogive.models import GLM, Ensemble, MCDropout, Model, Stagewise
from ogive.predictors import Regression
from ogive.predictors.additive import Additive
from ogive.terms.arithmetic import quoted
from ogive.terms.formula import offset_in
from ogive.terms.offsets import offset_columns

SEASON = "season"
#: With more lags than this, the default model shrinks all but the first.
_FREE_LAGS = 6
#: A gamma model replaces Student t only with a BIC that is lower by this much.
_AMOUNTS_MARGIN = 4


@dataclass(frozen=True)
class Foreign:
    """A scikit-learn regressor for the mean, and one law of noise."""

    regressor: Any
    columns: list[str]
    seasons: Array
    noise: Distribution

    @classmethod
    def fit(cls, regressor: Any, table: Table, y: Array, columns: list[str], noise: str) -> Foreign:
        seasons = np.unique(table.numbers(SEASON))[1:] if SEASON in table.names else np.zeros(0)
        x = cls(None, columns, seasons, Normal(0, 1)).matrix(table)
        residuals = y - np.ravel((fitted := clone(regressor).fit(x, y)).predict(x))
        if not hasattr(fitted, "coef_"):
            # A flexible regressor has learnt its own rows by heart, so its noise is measured on others.
            from sklearn.model_selection import cross_val_predict

            residuals = y - np.ravel(cross_val_predict(regressor, x, y, cv=5))
        spread = max(float(np.sqrt(np.mean(residuals**2))), 1e-14 * float(abs(y).max()))
        return cls(
            fitted,
            columns,
            seasons,
            Normal(0, spread) if noise == "normal" else Empirical(residuals - residuals.mean()),
        )

    def matrix(self, table: Table) -> Array:
        dummies = [table.numbers(SEASON) == season for season in self.seasons]
        return floats(np.column_stack([*map(table.numbers, self.columns), *dummies]))

    def predict_distribution(self, table: Table) -> Distribution:
        mean = np.ravel(self.regressor.predict(self.matrix(table)))
        return Normal(mean, self.noise.std()) if isinstance(self.noise, Normal) else Shifted(self.noise, mean)


OneStep = Model | Foreign


def parts_of(model: Any) -> Iterator[Model]:
    """The model, and every model that it is built from."""
    if isinstance(model, Model):
        yield model
        model = model.get_params(deep=False)
    if isinstance(model, Mapping | list | tuple):
        for value in model.values() if isinstance(model, Mapping) else model:
            yield from parts_of(value)


def role_columns(model: Any) -> list[str]:
    """The exposure, weights and offsets that a model names. They are known at the time of the step itself."""
    names: list[str | None] = []
    for part in parts_of(model):
        names += [
            part.exposure,
            part.weights,
            *offset_columns(Roles("", offset=part.offset, offset_formula=offset_in(part.formula))),
        ]
    return list(dict.fromkeys(name for name in names if name is not None))


def has_real_response(model: Any) -> bool:
    named = [part.family for part in parts_of(model) if part.family is not None]
    return all(family_named(family).support is Support.REAL for family in named)


def fit_given(
    model: Any, table: Table, y: "pd.Series[float]", features: Features, outside: list[str], running: bool, noise: str
) -> OneStep:
    """`running` says that running means are wanted even by a linear model."""
    logs = "log_" * (features.lift is not None and not has_real_response(model))
    lags = [f"{logs}lag_{k}" for k in features.lags]
    means, sizes = ([f"{kind}_{w}" for w in features.windows] for kind in (f"{logs}mean", "log_size"))
    if not isinstance(model, Model):
        if not (hasattr(model, "fit") and hasattr(model, "predict")):
            raise TypeError(f"model is an ogive model or a scikit-learn regressor, not a {type(model).__name__}.")
        return Foreign.fit(model, table, floats(y), [*lags, *(means + sizes) * running, *outside], noise)
    fresh: Model = clone(model)
    for part in parts_of(fresh):
        # Automatic terms would be splines, which cannot carry a series beyond its past range.
        if isinstance(part, GLM | Stagewise) and part.formula is None and not part.__sklearn_is_fitted__():
            part.formula = _formula([*lags, *means * running, *outside], table)
    automatic = {*lags, *means, *sizes, *(f"tilt_{w}" for w in features.windows), *outside, SEASON}
    return fresh.fit(table.reserving(set(table.names) - automatic), y)


def fit_default(
    table: Table, y: "pd.Series[float]", features: Features, outside: list[str], counts: bool, seed: int | None
) -> Model:
    """Student t, with the model of its scale that has the lowest BIC, unless the series is of counts or amounts."""

    def fit(family: str, scale: Sequence[str] = ()) -> GLM:
        lags = [f"{'log_' * (family != 'student_t')}lag_{k}" for k in features.lags]
        lags = lags if len(lags) <= _FREE_LAGS else [lags[0], f"ridge({' + '.join(lags[1:])})"]
        dispersion = f"~ {' + '.join(scale)}" if scale else None
        return GLM(_formula([*lags, *outside], table), family=family, dispersion=dispersion, random_state=seed).fit(
            table, y
        )

    def bic(model: GLM) -> float:
        return float((model.aic_ / 2 + model.log_likelihood_) * np.log(len(y)) - 2 * model.log_likelihood_)

    if counts or (features.lift and (y == 0).sum() > 1):
        return fit("negative_binomial" if counts else "tweedie")
    fits = [fit("student_t")]
    sizes, tilts = ([f"{kind}_{w}" for w in features.windows] for kind in ("log_size", "tilt"))
    scales = dict.fromkeys(map(tuple, (sizes[len(sizes) // 2 :][:1], sizes, sizes + tilts)))
    rivals = [("student_t", terms) for terms in scales if terms and len(y) >= 30 * (len(terms) + 1)]
    for family, terms in rivals + [("gamma", ())] * (features.lift == 0):
        # A rival that the rows cannot support is simply not chosen.
        with suppress(FitError, FitWarning), warnings.catch_warnings():
            warnings.simplefilter("error", FitWarning)
            fits.append(fit(family, terms))
    best = min(fits, key=lambda model: bic(model) + _AMOUNTS_MARGIN * (model.family_.support is not Support.REAL))
    return _centred(best, table, floats(y)) if best.family_.support is Support.REAL else best


def _centred(model: GLM, table: Table, y: Array) -> GLM:
    """With skewed noise, Student t centres on the bulk, and the gap to the mean would add up over the horizon."""
    fitted = cast(Regression, model.fitted_)
    shift = np.average(y - fitted.rate(table), weights=1 / fitted.relative_dispersion(table))
    return model.holding(
        replace(model.learnt, fitted=fitted.with_mean(cast(Additive, fitted.predictors[MEAN]).shifted(float(shift))))
    )


def _formula(terms: Sequence[str], table: Table) -> str:
    written = [quoted(term) if term in table.names else term for term in terms]
    return "~ " + (" + ".join([*written, *[f"cred({SEASON})"] * (SEASON in table.names)]) or "1")


def exposure_of(model: Any, table: Table) -> Array:
    return read_amount(table, model.declared_roles()[1] if isinstance(model, Model) else None)


def members_of(model: OneStep) -> Sequence[OneStep]:
    return model.members_ if isinstance(model, Ensemble | MCDropout) else [model]


def largest_root(model: OneStep, features: Features) -> float:
    """What the linear part of a model multiplies a disturbance by at each step, in the long run."""
    linear = [member.coef_ for member in members_of(model) if isinstance(member, GLM | Stagewise)]
    if isinstance(model, Foreign) and hasattr(model.regressor, "coef_"):
        linear = [pd.Series(floats(model.regressor.coef_).ravel()[: len(model.columns)], model.columns)]
    if not linear:
        return 0.0
    slopes = pd.concat(linear, axis=1).mean(axis=1)
    logs = "log_" * (isinstance(model, Model) and not model.family_.link.has_units)
    names = [*(f"{logs}lag_{k + 1}" for k in range(features.depth)), *(f"{logs}mean_{w}" for w in features.windows)]
    row, shares = floats(slopes.reindex(names).fillna(0)), features.shares
    kept = np.eye(len(names))
    companion = np.vstack([row, kept[: features.depth - 1], shares * row + (1 - shares) * kept[features.depth :]])
    return float(abs(np.linalg.eigvals(companion)).max())
