"""The parts of a GLM's summary."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from ogive.arrays import Array, Codes
from ogive.families import Link
from ogive.terms.predictor import LinearPredictor
from ogive.terms.units import to_user_units

if TYPE_CHECKING:
    from ogive.models.linear.glm import GLM


def coefficient_table(
    predictor: LinearPredictor, beta: Array, errors: Array, aliased: Codes, freedom: float, link: Link
) -> pd.DataFrame:
    estimates, errors, shown = to_user_units(predictor) @ beta, errors.copy(), np.ones(len(beta), dtype=bool)
    tested = shown.copy()
    shown[aliased] = False
    for shrinkage, columns in predictor.penalised().items():
        # A spline's wiggles mean nothing one by one, and a lasso's estimates have no valid standard error.
        shown[columns] &= shrinkage.kind != "smooth"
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
    return pd.DataFrame(table, predictor.names())[shown]


def summary_lines(model: "GLM", figures: dict[str, float]) -> list[str]:
    family = model.family_
    shape = "".join(f", {name} {value:.6g}" for name, value in family.shape.items())
    lines = [
        f"GLM: {model.formula_}",
        f"Family {family.name}{shape}; {family.link.name} link; {figures['rows']:,.0f} rows",
        f"Deviance {figures['deviance']:.9g} on {figures['residual_df']:,.6g} degrees of freedom; "
        f"log-likelihood {figures['log_likelihood']:.9g}; AIC {figures['aic']:.9g}",
    ]
    pearson = f"Pearson {figures['pearson_dispersion']:.6g}"
    if family.scaled:
        own = "given" if isinstance(model.dispersion, int | float) else "maximum likelihood"
        used = "by formula" if model.dispersion_coef_ is not None else f"{model.dispersion_:.6g}"
        lines.append(f"Dispersion: {own} {figures['ml_dispersion']:.6g}, {pearson}; in predictions, {used}")
    else:
        lines.append(f"Dispersion: {pearson}, which is near 1 if the family's variance is right")
    if not family.real:
        lines.append(f"Actual over expected {figures['actual_over_expected']:.4f}")
    bases = {
        f"{factor.variable.label}[{factor.levels[factor.base]}]": None
        for term in model._predictor.terms
        if term.cells is not None and not term.kept.all()
        for factor in term.cells.factors
    }
    lines += [f"Base levels: {', '.join(bases)}"] * bool(bases)
    lines += [f"Dropped as aliased: {', '.join(model.aliased_)}"] * bool(model.aliased_)
    for name, lam in model.lam_.items():
        variance = model.variances_.get(name)
        if variance == 0:
            lines.append(f"{name}: variance 0, so every Z is 0 and each level gets its complement")
        else:
            strength = f"lam {lam:.4g}" if variance is None else f"standard deviation {variance**0.5:.6g}"
            lines.append(f"{name}: {strength}; {model.edf_[name]:.1f} penalised degrees of freedom")
    return lines
