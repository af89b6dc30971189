"""Fits a GLM: coefficients, variances, tuned penalties, and the family's shape, each in turn until all agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ogive.arrays import dot
from ogive.data.book import Book
from ogive.data.outcomes import Outcomes, dispersed, observations_in
from ogive.data.rows import Rows
from ogive.errors import FitError, FormulaError
from ogive.families import DISPERSION, Family
from ogive.models.balance import starting_intercept
from ogive.models.folds import Split
from ogive.models.linear.half_claims import free_groupings, warn_of_half_claims, with_half_claims
from ogive.models.linear.penalised import Penalised
from ogive.models.linear.tuning import Tuner
from ogive.models.sample import Sample
from ogive.solvers.loss import Deviance, ParameterLoss, rates
from ogive.solvers.newton import Point, evaluate, gram_of
from ogive.terms.model_matrix import ModelMatrix
from ogive.terms.spec import Formula

#: After this many turns the degrees of freedom are held, since a lasso's jump and could keep the turns cycling.
_FREE_TURNS = 8
#: The turns end when the logs of the dispersion and shape move by less than this: in a first rough fit, in a
#: penalised one, and in a plain one, which must match other software.
_ROUGH, _PENALISED, _PLAIN = 1e-2, 1e-5, 1e-7


@dataclass(frozen=True)
class DispersionRule:
    """How the dispersion is found: by maximum likelihood unless one of these is set."""

    pearson: bool = False
    value: float | None = None
    formula: Formula | None = None


class Fit:
    def __init__(
        self, sample: Sample, rule: DispersionRule, splits: Callable[[], Sequence[Split]], one_se: bool
    ) -> None:
        self.book, self.rule, self.count = sample.book, rule, sample.book.count
        self.family = sample.family.unfitted() if rule.value is None else sample.family.with_dispersion(rule.value)
        matrix, rows = ModelMatrix.fit(sample.formula, sample.book), sample.book.rows
        self.mean = mean = Penalised(
            matrix, self.book.data, observations_in(rows), starting_intercept(self.family, rows)
        )
        mean.hold(sample.held)
        groupings = free_groupings(self.family, matrix, self.book.data)
        #: The rows with their half claims.
        self.nudged, claimless = with_half_claims(self.family, rows, groupings)
        warn_of_half_claims(self.family, claimless)
        self.dispersion: Penalised | None = None
        direct = mean.is_smooth and not mean.to_tune
        if direct or self._takes_turns or not all(shrinkage.is_tuned for shrinkage in mean.columns):
            self._settle(lambda loss: mean.estimate(loss, stand_in=not direct), exact=direct)
        else:
            mean.newton(self._loss())
        self.tuner = Tuner(mean, self.family, self.book, groupings, splits() if mean.to_tune else [])
        if mean.to_tune:
            self.tuner.choose(one_se)
        if not direct:
            self._settle((lambda loss: mean.estimate(loss, stand_in=False)) if mean.is_smooth else mean.minimise, True)
        self.tuner.family, self.tuner.book = self.family, self.book

    @property
    def _takes_turns(self) -> bool:
        return self.family.shape_moves_mean or self.rule.formula is not None

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.book.rows, self.mu)

    def _loss(self) -> Deviance:
        return Deviance(self.family, self.nudged, self.rule.value is not None, is_shrunk=bool(self.mean.columns))

    def _settle(self, solve: Callable[[Deviance], Point], exact: bool) -> None:
        history: list[tuple[float, float]] = []
        freedom, tolerance = 0.0, _PENALISED if self.mean.columns else _PLAIN
        for turn in range(200):
            before, rows = self.family, self.book.rows
            self.point = solve(self._loss())
            self.mu = rates(self.family, self.point.eta).keep()
            if not exact and not self._takes_turns:
                return
            self._measure()
            if turn < _FREE_TURNS:
                freedom = max(self.residual_freedom, 1e-3)
            self.family = (
                self._reshaped(freedom) if self.rule.formula is None else self._fit_dispersion(self.rule.formula)
            )
            change = _change(before, self.family)
            if self.dispersion is not None:
                change += (rows & self.book.rows).reduce(_largest_change, max)
            if not self._takes_turns or change < (tolerance if exact else _ROUGH):
                return
            history.append((np.log(before.dispersion), np.log(self.family.dispersion)))
            self.family = _extrapolated(self.family, history)
        raise FitError(f"The {self.family.name} family's dispersion and shape did not converge. Give dispersion=.")

    def _measure(self) -> None:
        """The covariance, from the expected information as in R, and the degrees of freedom."""
        mean, loss = self.mean, self._loss()
        self.information = self.point.curvature
        if not (self.family.is_canonical or loss.is_quadratic):
            self.information = evaluate(mean.design, loss, mean.beta, expected=True).curvature
        self.gram = mean.last.gram() if loss.is_quadratic else gram_of(mean.design, self.information)
        self.covariance, self.freedom = mean.posterior(self.gram)
        self.residual_freedom = self.count - float(self.freedom.sum())
        self.scale = loss.scale(self.point.eta, self.residual_freedom)

    def _reshaped(self, freedom: float) -> Family:
        outcomes = self.outcomes
        family = self.family.fit_shape(outcomes, hold_dispersion=self.rule.value is not None)
        self.likeliest = family.dispersion
        if self.rule.value is not None or not family.has_dispersion:
            return family
        if self.mean.columns:
            # Shrunken effects absorb some of the noise, and the restricted likelihood gives it back.
            self.likeliest = family.restricted_dispersion(outcomes, freedom)
        if self.rule.pearson:
            return family.with_dispersion(max(outcomes.total(family.pearson) / freedom, 1e-300))
        return family.with_dispersion(self.likeliest)

    def _fit_dispersion(self, formula: Formula) -> Family:
        """One turn of the double GLM. The family keeps the typical dispersion, and the rows their ratios to it."""
        family, rows = self.family.fit_shape(self.outcomes, hold_dispersion=self.dispersion is not None), self.book.rows
        if self.dispersion is None:
            # At the Poisson limit, a negative binomial's likelihood is too flat to start from.
            start = np.log(family.dispersion if family.dispersion_is_scale else max(family.dispersion, 1e-2))
            self.dispersion = Penalised(ModelMatrix.fit(formula, self.book), self.book.data, self.count, start)
            if self.dispersion.to_tune or not self.dispersion.is_smooth:
                raise FormulaError(
                    "A dispersion formula cannot hold lasso, fused or monotone terms, or ridge without lam."
                )
        try:
            eta = self.dispersion.estimate(ParameterLoss(family, DISPERSION, rows, self.mu), stand_in=False).eta
        except FitError:
            raise FitError(
                "The dispersion formula has no finite fit: some rows that it can single out have no scatter to "
                "measure. Simplify it, or use cred() for its factors."
            ) from None
        typical = (rows & eta).reduce(lambda own, at: dot(own.repeats, at)) / self.count
        relative = eta.map(lambda own: np.exp(own - typical)).keep()
        self.book = Book(self.book.data, dispersed(rows, relative).keep())
        self.nudged = dispersed(self.nudged, relative).keep()
        self.likeliest = float(np.exp(typical))
        return family.with_dispersion(self.likeliest)


def _largest_change(before: Rows, after: Rows) -> float:
    return float(abs(np.log(after.relative_dispersion / before.relative_dispersion)).max(initial=0))


def _change(before: Family, after: Family) -> float:
    pairs = [(before.dispersion, after.dispersion), *zip(before.shape.values(), after.shape.values(), strict=True)]
    return max(0.0 if a == b else abs(float(np.log(a) - np.log(b))) for a, b in pairs)


def _extrapolated(family: Family, history: list[tuple[float, float]]) -> Family:
    """A secant step on the log dispersion, for when it and the coefficients would otherwise creep together."""
    if len(history) < 3 or history[-1][0] == history[-2][0]:
        return family
    (x0, y0), (x1, y1) = history[-2:]
    slope = float(np.clip((y1 - y0) / (x1 - x0), 0, 0.95))
    return family.with_dispersion(float(np.exp(y1 + np.clip((y1 - x1) * slope / (1 - slope), -0.5, 0.5))))
