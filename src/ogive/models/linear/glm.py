"""The generalised linear model, with splines, credibility and penalties."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, Number, dot, floats
from ogive.data.table import Table
from ogive.errors import FormulaError, warn
from ogive.families import Family
from ogive.models.base import Model, Sample, by_chunk, variance_table
from ogive.models.credibility.tables import find_named
from ogive.models.estimates import Estimate, publish
from ogive.models.folds import Folds, as_folds
from ogive.models.linear.additive import Additive, coefficients, path_table
from ogive.models.linear.reporting import coefficient_table, summary_lines
from ogive.models.summary import Summary
from ogive.terms.automatic import Caution
from ogive.terms.census import Census
from ogive.terms.formula import offset_in, parse
from ogive.terms.numbers import Linear
from ogive.terms.units import to_user_units
from ogive.threads import single_threaded_blas


class GLM(Additive):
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

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str | Family | None = None,
        link: str | None = None,
        exposure: str | None = None,
        weights: str | None = None,
        offset: str | None = None,
        base: Model | None = None,
        dispersion: str | float | None = None,
        cv: int | Folds = 5,
        select: str = "min",
        random_state: int | None = 0,
    ) -> None:
        self._keep(locals())

    _streams = _falls_back = True
    dispersion: str | float | None
    cv: int | Folds
    select: str

    dispersion_coef_ = Estimate["pd.Series[float] | None"]()
    lam_ = Estimate[dict[str, float]]()
    variances_ = Estimate[dict[str, float]]()
    #: Only a surrogate has this: how far its rates are from those of the model that it imitates.
    approximation_: dict[str, float]

    def _reserved(self) -> set[str]:
        return as_folds(self.cv).columns

    def _fit(self, sample: Sample) -> None:
        from ogive.models.linear.fitting import Fit, warn_if_unbalanced
        from ogive.models.linear.levels import level_reports

        if self.select not in ("min", "1se"):
            raise ValueError(f"select is 'min' or '1se', not {self.select!r}.")
        folds, rule = as_folds(self.cv), self._dispersion_rule(sample)
        held = {} if self._original is None else self._original.lam_
        splits = partial(folds.split, sample.table, sample.rows.y, self.random_state)
        with single_threaded_blas():
            fit = Fit(sample, rule, splits, self.select == "1se", held)
            self._levels = level_reports(fit)
        model, rows, family = fit.model, fit.rows, fit.family
        self._set_coefficients(fit.predictor, model.beta)
        self._census = (
            Census.take(sample.formula, sample.table, rows.volume) if self._original is None else self._original._census
        )
        self._aliased = np.zeros(0, dtype=np.intp) if model.aliased is None else model.aliased
        self.aliased_ = self.coef_.index[self._aliased].tolist()
        publish(self, coef_=self.coef_.iloc[np.delete(np.arange(len(self.coef_)), self._aliased)])
        self.family_, self.dispersion_ = family, family.dispersion
        self._covariance, self._scale, self._count = fit.covariance, fit.scale, model.count
        self._scatter = None if fit.scatter is None else (fit.scatter.predictor, fit.scatter.beta)
        publish(self, dispersion_coef_=None if self._scatter is None else coefficients(*self._scatter))
        self.deviance_, self.log_likelihood_ = family.deviance(rows, fit.mu), family.log_likelihood(rows, fit.mu)
        extra: float = family.estimated - (rule.value is not None)
        extra += 0 if fit.scatter is None else float(fit.scatter.posterior(None)[1].sum()) - 1
        self.aic_ = 2 * (float(fit.freedom.sum()) + extra - self.log_likelihood_)
        publish(self, lam_={shrinkage.name: lam for shrinkage, lam in model.lams.items()})
        self.edf_ = {shrinkage.name: float(fit.freedom[columns].sum()) for shrinkage, columns in model.columns.items()}
        publish(self, variances_=self._variances() | ({"residual": fit.scale} if family.scaled else {}))
        self._figures = {
            "rows": fit.observations,
            "residual_df": fit.residual_freedom,
            "ml_dispersion": fit.likeliest if family.scaled and rule.value is None else family.dispersion,
            "pearson_dispersion": family.pearson(rows, fit.mu) / max(fit.residual_freedom, 1e-9),
            "actual_over_expected": dot(rows.volume, rows.rate) / (dot(rows.volume, fit.mu) or np.nan),
        }
        if family.scaled and rule.value is None and fit.residual_freedom < 0.5:
            warn("There are as many coefficients as rows, so the dispersion cannot be estimated. Give dispersion=.")
        warn_if_unbalanced(family, fit.nudged, fit.mu)
        # For path(). It holds rows, so it is not pickled or copied.
        self._tuner = (
            (fit.tuner, sample.table.without(set(sample.table.names) - folds.columns)) if model.columns else None
        )
        model.forget()

    def __getstate__(self) -> dict[str, Any]:
        return {name: None if name == "_tuner" else value for name, value in super().__getstate__().items()}

    def _dispersion_rule(self, sample: Sample) -> Any:
        from ogive.models.linear.fitting import DispersionRule

        given, family = self.dispersion, sample.family
        if given is None or given == "ml":
            return DispersionRule()
        if not family.dispersed or (given == "pearson" and not family.scaled):
            raise ValueError(
                f"The {family.name} family cannot take dispersion={given!r}. For counts that scatter more than "
                "Poisson's, use family='negative_binomial'."
            )
        if given == "pearson":
            return DispersionRule(pearson=True)
        if isinstance(given, str) and given.strip().startswith("~"):
            formula = parse(given, replace(sample.automatic, caution=Caution.USUAL))
            if offset_in(given) is not None:
                raise FormulaError("A dispersion formula cannot have an offset.")
            if self.roles_.response in formula.columns:
                raise FormulaError(f"The response '{self.roles_.response}' cannot be in the dispersion formula.")
            return DispersionRule(formula=formula)
        if isinstance(given, str | bool) or not 0 < given < np.inf:
            raise ValueError(f"dispersion is 'pearson', a positive number or a formula such as '~ x', not {given!r}.")
        return DispersionRule(value=float(given))

    def _prior_variance(self, name: str) -> float:
        return self._scale / (self._count * self.lam_[name])

    def _units(self, name: str) -> float:
        """What a slope's number was divided by."""
        bases = [basis for term in self._predictor.terms if term.spec.label == name for basis in term.bases]
        return float(np.prod([basis.scale for basis in bases if isinstance(basis, Linear)]))

    def _variances(self) -> dict[str, float]:
        return {
            s.name: self._prior_variance(s.name) / self._units(s.name) ** 2 if s.tau is None else float(s.tau) ** 2
            for s in self._predictor.penalised()
            if s.kind == "cred"
        }

    def _columns(self) -> list[str]:
        terms = () if self._scatter is None else self._scatter[0].terms
        return list(dict.fromkeys([*super()._columns(), *(name for term in terms for name in term.spec.columns)]))

    def _dispersion(self, table: Table) -> Number:
        return self.dispersion_ if self._scatter is None else np.exp(self._scatter[0].times(table, self._scatter[1]))

    def summary(self) -> Summary:
        """The coefficients with their standard errors, 95% intervals and relativities, under notes on the fit."""
        self._require_fitted()
        errors = np.sqrt(self._scale * self._covariance.variances(to_user_units(self._predictor)))
        freedom = self._figures["residual_df"] if self.family_.scaled else np.inf
        table = coefficient_table(self._predictor, self._beta, errors, self._aliased, freedom, self.family_.link)
        figures = self._figures | {"deviance": self.deviance_, "log_likelihood": self.log_likelihood_, "aic": self.aic_}
        return Summary.of(table, summary_lines(self, figures), **figures)

    def credibility_table(self, factor: str | None = None) -> pd.DataFrame:
        """For each level of a `cred` term: its volume, its observed rate, the complement, Z and the estimate."""
        self._require_fitted()
        return find_named(self._levels, factor, "cred term").with_errors(self._covariance, self._scale)

    @by_chunk
    def uncertainty(self, X: Any) -> pd.DataFrame:
        """Each row's variance: `aleatoric` from chance, and `epistemic` from the error in the coefficients."""
        given = self._table(X)
        table, exposure = self._exposed(given)
        error = np.empty(len(table))
        for start in range(0, len(table), 100_000):
            part = slice(start, start + 100_000)
            error[part] = self._scale * self._covariance.variances(self._predictor.matrix(table.take(part)))
        for term in self._predictor.terms:
            shrinkage = term.spec.shrinkage
            # A new level's effect is a fresh draw from the prior.
            if term.allows_unseen and term.cells and shrinkage and not shrinkage.l1_ratio and self.lam_[shrinkage.name]:
                sizes = (term.block(table).full_values() ** 2).sum(axis=1)
                error += (term.cells.codes(table, True) < 0) * sizes * self._prior_variance(shrinkage.name)
        slope = self.family_.link.slope(self._rate(table)) * exposure
        return variance_table(self.predict_distribution(given).var(), error * slope**2, given)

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
        self._require_fitted()
        named = {shrinkage.name: shrinkage for shrinkage in self._predictor.penalised()}
        shrinkage = find_named(named, term, "penalised term")
        if self._tuner is None:
            raise ValueError("A path needs the training rows, which a copied or saved model lacks. Fit it again.")
        tuner, fold_columns = self._tuner
        curve = tuner.curves.get(shrinkage) if lams is None else None
        with single_threaded_blas():
            grid = np.sort(floats(lams))[::-1] if lams is not None else curve.lams if curve else tuner.grid(shrinkage)
            if not (len(grid) and np.isfinite(grid).all() and grid[-1] > 0):
                raise ValueError("lams is a list of positive numbers.")
            betas, losses = zip(*((p.beta, p.loss) for p in tuner.walk(shrinkage, grid, None, 1e-4)), strict=True)
            columns = {"lam": grid}
            if shrinkage.kind == "cred":
                columns["tau"] = np.sqrt(self._scale / (self._count * grid)) / self._units(shrinkage.name)
            columns["training_error"] = 2 * floats(losses) / self._count
            if validation is True:
                tuner.splits = tuner.splits or as_folds(self.cv).split(fold_columns, tuner.rows.y, self.random_state)
                curve = curve or tuner.cross_validate(shrinkage, grid)
                columns |= {"validation_error": curve.error, "validation_se": curve.standard_error}
            elif validation is not False:
                columns["validation_error"] = self._held_out_errors(validation, betas)
        table = path_table(self._predictor, np.array(betas), **columns)
        return table.drop(columns=self.aliased_)

    def _held_out_errors(self, X: Any, betas: Sequence[Array]) -> Array:
        table, rows = self._informative(self._table(X).in_memory())
        rows = rows.but(spread=self._dispersion(table) / self.dispersion_ * np.ones(len(rows)))
        design, start = self._predictor.matrix(table), self._start(table)
        deviances = [
            self.family_.deviance(rows, self.family_.link.rate(NUMPY, design @ beta + start)) for beta in betas
        ]
        return floats(deviances) / float(rows.weights.sum())
