"""What a GLM reports about its fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ogive.arrays import Array
from ogive.families import DISPERSION, Family, Link, Support
from ogive.predictors import Regression
from ogive.predictors.additive import Additive
from ogive.terms.block import Matrix
from ogive.terms.model_matrix import ModelMatrix
from ogive.terms.units import to_user_units


@dataclass(frozen=True)
class LevelReport:
    """A credibility table whose standard errors are worked out when they are asked for."""

    table: pd.DataFrame
    #: Each level's average row of the model matrix, times the slope of the inverse link.
    gradients: Matrix


@dataclass(frozen=True)
class Statistics:
    #: The rows, residual_df, ml_dispersion, pearson_dispersion, actual_over_expected, deviance, log_likelihood and aic.
    figures: Mapping[str, float]
    #: The effective degrees of freedom under each penalty.
    edf: Mapping[str, float]
    levels: Mapping[str, LevelReport]
    dispersion_is_given: bool
    #: What `path` needs. It holds the rows, so it is not pickled, copied or saved.
    tuner: Any = field(default=None, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tuner": None}


@dataclass(frozen=True)
class Approximation:
    """A surrogate's report: how far its rates are from those of the model that it imitates."""

    errors: Mapping[str, float]


def path_table(matrix: ModelMatrix, betas: Array, **columns: Array) -> pd.DataFrame:
    """A row per point of a path: the given columns, then the coefficients."""
    values = np.column_stack([*columns.values(), (to_user_units(matrix) @ betas.T).T])
    return pd.DataFrame(values, columns=[*columns, *matrix.names()])


def coefficient_table(mean: Additive, freedom: float, link: Link) -> pd.DataFrame:
    units, shown = to_user_units(mean.matrix), np.ones(mean.matrix.width, dtype=bool)
    estimates = units @ mean.coefficients
    errors = np.nan * estimates if mean.posterior is None else np.sqrt(mean.posterior.variances(units))
    tested = shown.copy()
    shown[mean.aliased] = False
    for shrinkage, columns in mean.matrix.penalised().items():
        # A spline's wiggles mean nothing one by one, and a lasso's estimates have no valid standard error.
        shown[columns] &= shrinkage.shrinks_all
        tested[columns] = False
        if shrinkage.l1_ratio:
            errors[columns] = np.nan
    degrees = min(freedom, 1e10) if freedom >= 0.5 else np.nan
    reach = errors * special.stdtrit(degrees, 0.975)
    with np.errstate(all="ignore"):
        table = {
            "estimate": estimates,
            "standard_error": errors,
            "lower": estimates - reach,
            "upper": estimates + reach,
        }
        table["p_value"] = np.where(tested, 2 * special.stdtr(degrees, -abs(estimates / errors)), np.nan)
        if not link.has_units:
            table["relativity"] = np.exp(estimates)
            table |= {f"relativity_{end}": np.exp(table[end]) for end in ("lower", "upper")}
    return pd.DataFrame(table, mean.matrix.names())[shown]


def aliased_names(mean: Additive) -> list[str]:
    return [str(name) for name in np.array(mean.matrix.names(), dtype=object)[mean.aliased]]


def family_line(family: Family) -> str:
    shape = "".join(f", {name} {value:.6g}" for name, value in family.shape.items())
    return f"Family {family.name}{shape}; {family.link.name} link"


def summary_lines(fitted: Regression, mean: Additive, report: Statistics, variances: Mapping[str, float]) -> list[str]:
    family, figures = fitted.family, report.figures
    assert mean.posterior is not None
    lines = [
        f"GLM: {fitted.formula.text}",
        f"{family_line(family)}; {figures['rows']:,.0f} rows",
        f"Deviance {figures['deviance']:.9g} on {figures['residual_df']:,.6g} degrees of freedom; "
        f"log-likelihood {figures['log_likelihood']:.9g}; AIC {figures['aic']:.9g}",
    ]
    pearson = f"Pearson {figures['pearson_dispersion']:.6g}"
    if family.dispersion_is_scale:
        own = "given" if report.dispersion_is_given else "maximum likelihood"
        used = "by formula" if DISPERSION in fitted.predictors else f"{family.dispersion:.6g}"
        lines.append(f"Dispersion: {own} {figures['ml_dispersion']:.6g}, {pearson}; in predictions, {used}")
    else:
        lines.append(f"Dispersion: {pearson}, which is near 1 if the family's variance is right")
    if family.support is not Support.REAL:
        lines.append(f"Actual over expected {figures['actual_over_expected']:.4f}")
    contrasted = [term.cells for term in mean.matrix.terms if term.cells is not None and not term.kept.all()]
    bases = [f"{own.variable.label}[{own.levels[own.base]}]" for cells in contrasted for own in cells.factors]
    if bases:
        lines.append(f"Base levels: {', '.join(dict.fromkeys(bases))}")
    if len(mean.aliased):
        lines.append(f"Dropped as aliased: {', '.join(aliased_names(mean))}")
    for name, lam in mean.posterior.strengths.items():
        variance = variances.get(name)
        if variance == 0:
            lines.append(f"{name}: variance 0, so every Z is 0 and each level gets its complement")
        else:
            strength = f"lam {lam:.4g}" if variance is None else f"standard deviation {variance**0.5:.6g}"
            lines.append(f"{name}: {strength}; {report.edf[name]:.1f} penalised degrees of freedom")
    return lines
