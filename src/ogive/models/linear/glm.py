"""The generalised linear model, with splines, credibility and penalties."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, floats
from ogive.data.table import Table
from ogive.errors import FitError, collecting_warnings, warn
from ogive.families import DISPERSION, MEAN
from ogive.models.base import FormulaLearner, Learnt
from ogive.models.credibility.tables import find_named
from ogive.models.estimates import Estimate
from ogive.models.folds import Folds, as_folds
from ogive.models.linear.reporting import (
    Approximation,
    Statistics,
    aliased_names,
    coefficient_table,
    family_line,
    path_table,
    summary_lines,
)
from ogive.models.sample import Sample
from ogive.models.summary import Summary
from ogive.predictors import Regression
from ogive.predictors.additive import Additive, Posterior
from ogive.predictors.fitted import start_of, variance_table
from ogive.terms.automatic import Fallback
from ogive.terms.shrinkage import Credible
from ogive.threads import single_threaded_blas

_NO_STATISTIC = "A surrogate is fitted to predictions, not to claims, so it has no such statistic."


@dataclass(eq=False, repr=False, kw_only=True)
class GLM(FormulaLearner):
    """A generalised linear model.

    Parameters
    ----------
    formula : str, optional
        Such as ``"claims ~ s(age) + fuel + cred(region)"``. With none, or a dot, terms are chosen from the columns.
    family : str or Family, optional
        "normal" unless given, or the base's.
    link : str, optional
        "log", "identity", "logit" or "cloglog". By default, the family's usual one.
    exposure, weights, offset : str, optional
        Columns: the response is a total over `exposure`, and an average of `weights` observations.
    base : Model, optional
        The starting point. It is frozen if fitted, and otherwise fitted first on the same rows.
    dispersion : "pearson", float or formula, optional
        Replaces the maximum-likelihood dispersion in the predicted distribution.
    cv : int or Folds
        The folds that choose each `lam` that the formula leaves out.
    select : {"min", "1se"}
        The best `lam`, or the largest within one standard error of the best.

    Examples
    --------
    >>> book = {"group": list("aabb"), "years": [1, 1, 0.5, 0.5], "claims": [1, 2, 1, 2]}
    >>> model = GLM("claims ~ group", family="poisson", exposure="years").fit(book)
    >>> model.predict_rate({"group": ["a", "b"]}).round(6)
    array([1.5, 3. ])
    """

    link: str | None = None
    dispersion: str | float | None = None
    cv: int | Folds = 5
    select: str = "min"

    #: The coefficients, in the units of the columns. The intercept is "Intercept".
    coef_ = Estimate["pd.Series[float]"](lambda model: model.fitted_.predictors[MEAN].estimates)
    aliased_ = Estimate[list[str]](lambda model: aliased_names(model.fitted_.predictors[MEAN]))
    deviance_ = Estimate[float](lambda model: model.statistics.figures["deviance"])
    log_likelihood_ = Estimate[float](lambda model: model.statistics.figures["log_likelihood"])
    aic_ = Estimate[float](lambda model: model.statistics.figures["aic"])
    edf_ = Estimate[dict[str, float]](lambda model: dict(model.statistics.edf))

    @Estimate
    def dispersion_coef_(self) -> "pd.Series[float] | None":
        predictor = self._regression.predictors.get(DISPERSION)
        return predictor.estimates if isinstance(predictor, Additive) else None

    @Estimate
    def lam_(self) -> dict[str, float]:
        return dict(self._posterior.strengths)

    @Estimate
    def variances_(self) -> dict[str, float]:
        mean, posterior, variances = self._mean, self._posterior, {}
        for own in mean.matrix.penalised():
            if isinstance(own, Credible):
                estimated = posterior.prior_variance(own.label) / mean.slope_unit(own.label) ** 2
                variances[own.label] = estimated if own.tau is None else float(own.tau) ** 2
        return variances | ({"residual": posterior.scale} if self.family_.dispersion_is_scale else {})

    @Estimate
    def approximation_(self) -> dict[str, float]:
        """Only a surrogate has this: how far its rates are from those of the model that it imitates."""
        if not isinstance(self.learnt.report, Approximation):
            raise AttributeError("Only a surrogate has approximation_.")
        return dict(self.learnt.report.errors)

    @property
    def statistics(self) -> Statistics:
        if not isinstance(self.learnt.report, Statistics):
            raise AttributeError(_NO_STATISTIC)
        return self.learnt.report

    @property
    def _regression(self) -> Regression:
        return cast(Regression, self.fitted_)

    @property
    def _mean(self) -> Additive:
        return cast(Additive, self._regression.predictors[MEAN])

    @property
    def _posterior(self) -> Posterior:
        if self._mean.posterior is None:
            raise AttributeError(_NO_STATISTIC)
        return self._mean.posterior

    def for_refits(self, sample: Sample) -> Sample:
        settled = replace(sample.automatic, count=0)
        return replace(
            sample, formula=self.fitted_.formula, automatic=settled, held=self.lam_, volumes=self._mean.volumes
        )

    def _reserved(self) -> set[str]:
        return as_folds(self.cv).columns

    def learn(self, sample: Sample) -> Learnt:
        """Where automatic terms have no finite fit, more of them are shrunk."""
        from ogive.models.linear.learning import learn_glm

        if self.select not in ("min", "1se"):
            raise ValueError(f"select is 'min' or '1se', not {self.select!r}.")
        splits = partial(as_folds(self.cv).split, sample.book, self.random_state)
        learn = partial(learn_glm, dispersion=self.dispersion, splits=splits, one_se=self.select == "1se")
        automatic = sample.automatic
        if not automatic.count:
            return learn(sample)
        for formula in automatic.fallbacks(
            sample.formula, lambda: self._read_formula(automatic, sample.roles, sample.base)
        ):
            try:
                # The warnings of a fit that fails are not about the one that is kept.
                with collecting_warnings() as messages:
                    learnt = learn(replace(sample, formula=formula))
            except FitError as error:
                failure = error
                continue
            if automatic.fallback is Fallback.NO_TERMS:
                messages.append(f"The automatic terms have no finite fit, even shrunk, so this is {formula.text}.")
            for message in messages:
                warn(message)
            return learnt
        raise failure

    def summary(self) -> Summary:
        """The coefficients with their standard errors, 95% intervals and relativities, under notes on the fit."""
        family, report = self.family_, self.learnt.report
        if isinstance(report, Approximation):
            note = f"A surrogate, off by {report.errors['mean_error']:.1%} on average. It has no standard errors."
            lines = [f"GLM: {self.formula_}", family_line(family), note]
            return Summary.of(coefficient_table(self._mean, np.inf, family.link), lines, **report.errors)
        table = coefficient_table(
            self._mean, report.figures["residual_df"] if family.dispersion_is_scale else np.inf, family.link
        )
        return Summary.of(table, summary_lines(self._regression, self._mean, report, self.variances_), **report.figures)

    def credibility_table(self, factor: str | None = None) -> pd.DataFrame:
        """For each level of a `cred` term: its volume, its observed rate, the complement, Z and the estimate."""
        report = find_named(self.statistics.levels, factor, "cred term")
        return report.table.assign(standard_error=np.sqrt(self._posterior.variances(report.gradients)))

    def uncertainty(self, X: Any) -> pd.DataFrame:
        """Each row's variance: `aleatoric` from chance, and `epistemic` from the error in the coefficients."""
        fitted, mean = self.fitted_, self._mean

        def variances(given: Table) -> tuple[Array, Array]:
            table, exposure = fitted.exposed(given)
            slope = fitted.family.link.slope(fitted.rate(table)) * exposure
            return fitted.distribution(given).var(), mean.error_variance(table) * slope**2

        return variance_table(fitted.read(X), variances)

    def path(
        self, term: str | None = None, *, lams: Sequence[float] | None = None, validation: Any = True
    ) -> pd.DataFrame:
        """The coefficients and the mean deviance as one penalty's `lam` falls, with the others held.

        Parameters
        ----------
        term : str, optional
            A key of `lam_`, where there are several.
        lams : list of float, optional
            By default, 100 values from one that removes the term to one that leaves it nearly free.
        validation : bool or frame
            True cross-validates, a frame is used as held-out rows, and False gives no validation error.
        """
        matrix, posterior, tuner = self._mean.matrix, self._posterior, self.statistics.tuner
        shrinkage = find_named({own.label: own for own in matrix.penalised()}, term, "penalised term")
        if tuner is None:
            raise ValueError("A path needs the training rows, which a copied or saved model lacks. Fit it again.")
        curve = tuner.curves.get(shrinkage) if lams is None else None
        with single_threaded_blas():
            if lams is None:
                lams = curve.lams if curve else tuner.grid(shrinkage)
            grid = np.sort(floats(lams))[::-1]
            if not (len(grid) and np.isfinite(grid).all() and grid[-1] > 0):
                raise ValueError("lams is a list of positive numbers.")
            betas, losses = zip(*((point.beta, point.loss) for point in tuner.walk(shrinkage, grid)), strict=True)
            columns = {"lam": grid}
            if isinstance(shrinkage, Credible):
                columns["tau"] = np.sqrt(posterior.scale / (posterior.observations * grid)) / self._mean.slope_unit(
                    shrinkage.label
                )
            columns["training_error"] = 2 * floats(losses) / posterior.observations
            if validation is True:
                tuner.splits = tuner.splits or as_folds(self.cv).split(tuner.book, self.random_state)
                curve = curve or tuner.cross_validate(shrinkage, grid)
                columns |= {"validation_error": curve.error, "validation_se": curve.standard_error}
            elif validation is not False:
                columns["validation_error"] = self._held_out_errors(validation, betas)
        return path_table(matrix, np.array(betas), **columns).drop(columns=self.aliased_)

    def _held_out_errors(self, X: Any, betas: Sequence[Array]) -> Array:
        fitted, family = self._regression, self.family_
        table, rows = fitted.observe(fitted.read(X).in_memory()).in_memory()
        fitted.inputs.check(table)
        rows = rows.but(relative_dispersion=fitted.relative_dispersion(table))
        design, start = self._mean.matrix.matrix(table), start_of(table, fitted.roles, family, fitted.base)
        deviances = [family.deviance(rows, family.link.rate(NUMPY, design @ beta + start)) for beta in betas]
        return floats(deviances) / float(rows.weights.sum())
