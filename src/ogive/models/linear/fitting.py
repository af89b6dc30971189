"""Fits a GLM: coefficients, variances, tuned penalties, and the family's shape, each in turn until all agree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ogive.arrays import NUMPY, Array, dot
from ogive.chunked import filled, kept
from ogive.data.rows import Rows
from ogive.errors import FitError, FormulaError, warn
from ogive.families import Family
from ogive.models.balance import starting_intercept
from ogive.models.base import Sample
from ogive.models.folds import Split
from ogive.models.linear.half_claims import free_groupings, warn_of_half_claims, with_half_claims
from ogive.models.linear.penalised import Penalised
from ogive.models.linear.tuning import Tuner
from ogive.solvers.loss import Deviance, DispersionLoss
from ogive.solvers.newton import Point, evaluate
from ogive.terms.predictor import LinearPredictor
from ogive.terms.spec import Formula


@dataclass(frozen=True)
class DispersionRule:
    """How the dispersion is found: by maximum likelihood unless one of these is set."""

    pearson: bool = False
    value: float | None = None
    formula: Formula | None = None


class Fit:
    def __init__(
        self,
        sample: Sample,
        rule: DispersionRule,
        splits: Callable[[], Sequence[Split]],
        one_se: bool,
        held: Mapping[str, float],
    ) -> None:
        self.table, self.rows, self.rule = sample.table, sample.rows, rule
        self.family = sample.family.unfitted() if rule.value is None else sample.family.with_dispersion(rule.value)
        self.predictor = LinearPredictor.fit(sample.formula, sample.table, sample.rows)
        self.blocks = self.predictor.blocks(sample.table)
        self.count = dot(self.rows.weights, self.rows.repeats)
        self.observations = float(self.rows.repeats.sum())
        self.model = Penalised(self.predictor, self.blocks, self.count, starting_intercept(self.family, self.rows))
        self.model.hold(held)
        groupings = free_groupings(self.family, self.predictor, self.blocks, self.table)
        self.nudged, claimless = with_half_claims(self.family, self.rows, groupings)
        warn_of_half_claims(self.family, claimless)
        self.scatter: Penalised | None = None
        model = self.model
        direct = model.smooth and not model.to_tune
        if direct or self._coupled or any(shrinkage.kind != "tuned" for shrinkage in model.columns):
            self._settle(lambda loss: model.estimate(loss, stand_in=not direct), exact=direct)
        else:
            model.newton(self._loss())
        self.tuner = Tuner(model, self.family, self.rows, groupings, splits() if model.to_tune else [])
        if model.to_tune:
            self.tuner.choose(one_se)
        if not direct:
            self._settle((lambda loss: model.estimate(loss, stand_in=False)) if model.smooth else model.minimise, True)
        self.tuner.family, self.tuner.rows = self.family, self.rows

    @property
    def _coupled(self) -> bool:
        return self.family.coupled or self.rule.formula is not None

    def _loss(self) -> Deviance:
        return Deviance(self.family, self.nudged, known=self.rule.value is not None, cautious=bool(self.model.columns))

    def _settle(self, solve: Callable[[Deviance], Point], exact: bool) -> None:
        history: list[tuple[float, float]] = []
        freedom = 0.0
        for turn in range(200):
            before, spread = self.family, self.rows.spread
            self.point = solve(self._loss())
            self.mu = kept(self.family.link.rate(NUMPY, self.point.eta))
            if not exact and not self._coupled:
                return
            self._measure()
            # A lasso's degrees of freedom jump, and could keep the turns cycling.
            freedom = self.residual_freedom if turn < 8 else freedom
            self.family = self._reshaped(freedom)
            change = _change(before, self.family) + float(
                abs(np.log(self.rows.spread / spread)).max() if self.scatter else 0
            )
            if not self._coupled or change < (1e-2 if not exact else 1e-5 if self.model.columns else 1e-7):
                return
            history.append((np.log(before.dispersion), np.log(self.family.dispersion)))
            self.family = _extrapolated(self.family, history)
        raise FitError(f"The {self.family.name} family's dispersion and shape did not converge. Give dispersion=.")

    def _measure(self) -> None:
        """The covariance, from the expected information as in R, and the degrees of freedom."""
        model, loss = self.model, self._loss()
        self.information = self.point.curvature
        if not (self.family.canonical or loss.quadratic):
            self.information = evaluate(model.design, loss, model.beta, expected=True).curvature
        self.gram = model.last.gram() if loss.quadratic else model.design.gram(self.information)
        self.covariance, self.freedom = model.posterior(self.gram)
        self.residual_freedom = self.observations - float(self.freedom.sum())
        self.scale = loss.scale(self.point.eta, self.residual_freedom)

    def _reshaped(self, freedom: float) -> Family:
        if self.rule.formula is not None:
            return self._fit_scatter(self.rule.formula)
        family = self.family.fit_shape(self.rows, self.mu, hold_dispersion=self.rule.value is not None)
        if self.rule.value is not None or not family.dispersed:
            return family
        # Shrunken effects absorb some of the noise, and the restricted likelihood gives it back.
        self.likeliest = family.dispersion
        if self.model.columns:
            self.likeliest = family.restricted_dispersion(self.rows, self.mu, max(freedom, 1e-3))
        if self.rule.pearson:
            return family.with_dispersion(max(family.pearson(self.rows, self.mu) / max(freedom, 1e-3), 1e-300))
        return family.with_dispersion(self.likeliest)

    def _fit_scatter(self, formula: Formula) -> Family:
        """One turn of the double GLM. The family keeps the typical dispersion, and the rows their ratios to it."""
        family = self.family.fit_shape(self.rows, self.mu, hold_dispersion=self.scatter is not None)
        if self.scatter is None:
            predictor = LinearPredictor.fit(formula, self.table, self.rows)
            start = np.log(family.dispersion if family.scaled else max(family.dispersion, 1e-2))
            self.scatter = Penalised(predictor, predictor.blocks(self.table), self.observations, start)
            if self.scatter.to_tune or not self.scatter.smooth:
                raise FormulaError(
                    "A dispersion formula cannot hold lasso, fused or monotone terms, or ridge without lam."
                )
        loss = DispersionLoss(family, self.rows.but(offset=filled(self.mu, 0.0)), self.mu)
        try:
            eta = self.scatter.estimate(loss, stand_in=False).eta
        except FitError:
            raise FitError(
                "The dispersion formula has no finite fit: some rows that it can single out have no scatter to "
                "measure. Simplify it, or use cred() for its factors."
            ) from None
        typical = dot(self.rows.repeats, eta) / self.observations
        spread = kept(np.exp(eta - typical))
        self.rows, self.nudged = (rows.but(spread=spread) for rows in (self.rows, self.nudged))
        self.likeliest = float(np.exp(typical))
        return family.with_dispersion(self.likeliest)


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


def warn_if_unbalanced(family: Family, rows: Rows, mu: Array) -> None:
    if not family.real and abs((ratio := dot(rows.volume, mu) / dot(rows.volume, rows.rate)) - 1) > 0.1:
        warn(
            f"The predicted total is {ratio:.0%} of the observed one: the {family.name} family may not suit these data."
        )
