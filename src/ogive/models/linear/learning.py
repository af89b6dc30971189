"""From a sample to a fitted GLM and its statistics."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ogive.data.outcomes import Outcomes
from ogive.errors import FormulaError, warn
from ogive.families import DISPERSION, MEAN, Support
from ogive.models.base import Learnt
from ogive.models.folds import Split
from ogive.models.linear.fitting import DispersionRule, Fit
from ogive.models.linear.levels import level_reports
from ogive.models.linear.reporting import Statistics
from ogive.models.sample import Sample
from ogive.predictors.additive import Additive, Posterior
from ogive.terms.automatic import Fallback
from ogive.terms.formula import offset_in, parse
from ogive.terms.volumes import Volumes
from ogive.threads import single_threaded_blas

#: A predicted total that is off by more than this share suggests the wrong family.
_UNBALANCED = 0.1


def learn_glm(
    sample: Sample, dispersion: str | float | None, splits: Callable[[], Sequence[Split]], one_se: bool
) -> Learnt:
    with single_threaded_blas():
        fit = Fit(sample, _dispersion_rule(dispersion, sample), splits, one_se)
        levels = level_reports(fit)
    mean, family = fit.mean, fit.family
    assert mean.aliased is not None
    posterior = Posterior(fit.covariance, fit.scale, {own.label: lam for own, lam in mean.lams.items()}, mean.count)
    volumes = sample.volumes or Volumes.of(sample.formula, sample.book)
    z = {name: report.table["Z"].to_numpy() for name, report in levels.items()}
    predictors = {MEAN: Additive(mean.matrix, mean.beta, volumes, mean.aliased, posterior, z)}
    if fit.dispersion is not None:
        predictors[DISPERSION] = Additive(fit.dispersion.matrix, fit.dispersion.beta)
    edf = {own.label: float(fit.freedom[columns].sum()) for own, columns in mean.columns.items()}
    report = Statistics(_figures(fit), edf, levels, fit.rule.value is not None, fit.tuner if mean.columns else None)
    if family.dispersion_is_scale and fit.rule.value is None and fit.residual_freedom < 0.5:
        warn("There are as many coefficients as rows, so the dispersion cannot be estimated. Give dispersion=.")
    if family.support is not Support.REAL:
        ratio = 1 / Outcomes(fit.nudged, fit.mu).actual_over_expected()
        if abs(ratio - 1) > _UNBALANCED:
            warn(
                f"The predicted total is {ratio:.0%} of the observed one: the {family.name} family may not suit "
                "these data."
            )
    mean.forget()
    return Learnt(sample.fitted(family, predictors), report)


def _figures(fit: Fit) -> dict[str, float]:
    family, outcomes = fit.family, fit.outcomes
    deviance, pearson, log_likelihood = outcomes.total(
        lambda rows, mu: (family.deviance(rows, mu), family.pearson(rows, mu), family.log_likelihood(rows, mu))
    )
    parameters = float(fit.freedom.sum()) + family.estimated - (fit.rule.value is not None)
    if fit.dispersion is not None:
        parameters += float(fit.dispersion.posterior(None)[1].sum()) - 1
    return {
        "rows": fit.count,
        "residual_df": fit.residual_freedom,
        "ml_dispersion": fit.likeliest,
        "pearson_dispersion": pearson / max(fit.residual_freedom, 1e-9),
        "actual_over_expected": outcomes.actual_over_expected(),
        "deviance": deviance,
        "log_likelihood": log_likelihood,
        "aic": 2 * (parameters - log_likelihood),
    }


def _dispersion_rule(given: str | float | None, sample: Sample) -> DispersionRule:
    family = sample.family
    if given is None or given == "ml":
        return DispersionRule()
    if not family.has_dispersion or (given == "pearson" and not family.dispersion_is_scale):
        raise ValueError(
            f"The {family.name} family cannot take dispersion={given!r}. For counts that scatter more than "
            "Poisson's, use family='negative_binomial'."
        )
    if given == "pearson":
        return DispersionRule(pearson=True)
    if isinstance(given, str) and given.strip().startswith("~"):
        formula = parse(given, replace(sample.automatic, fallback=Fallback.USUAL))
        if offset_in(given) is not None:
            raise FormulaError("A dispersion formula cannot have an offset.")
        if sample.roles.response in formula.columns:
            raise FormulaError(f"The response '{sample.roles.response}' cannot be in the dispersion formula.")
        return DispersionRule(formula=formula)
    if isinstance(given, str | bool) or not 0 < given < np.inf:
        raise ValueError(f"dispersion is 'pearson', a positive number or a formula such as '~ x', not {given!r}.")
    return DispersionRule(value=float(given))
