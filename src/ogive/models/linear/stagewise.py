"""Componentwise boosting: many small steps, each in the one direction that helps most."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ogive.arrays import Codes, Mask, floats
from ogive.data.outcomes import Outcomes
from ogive.data.rows import Rows, read_complete
from ogive.data.table import Dataset, Table
from ogive.errors import DataError
from ogive.families import MEAN
from ogive.models.balance import balancing_shift, starting_intercept
from ogive.models.base import FormulaLearner, Learnt
from ogive.models.estimates import Estimate
from ogive.models.folds import validation_mask
from ogive.models.linear.half_claims import free_groupings, warn_of_half_claims, with_half_claims
from ogive.models.linear.reporting import path_table
from ogive.models.sample import Sample
from ogive.predictors.additive import Additive
from ogive.solvers.loss import Deviance, rates
from ogive.sources import InMemory
from ogive.terms.model_matrix import ModelMatrix
from ogive.terms.volumes import Volumes
from ogive.threads import single_threaded_blas


@dataclass(frozen=True)
class Boosting:
    steps: int
    deviance: float
    path: pd.DataFrame


@dataclass(eq=False, repr=False, kw_only=True)
class Stagewise(FormulaLearner):
    """Boosting over the terms of a formula, stopped where held-out deviance is lowest.

    Parameters not listed are those of `GLM`.

    Parameters
    ----------
    by : {"term", "coefficient"}
        "term" takes the fraction `step` of a ridge fit to the best term. "coefficient" is L0 boosting: it moves the
        coefficient with the largest score by `step`, and follows the lasso's path as the step shrinks.
    step : float, optional
        0.1 by term and 0.01 by coefficient. Under the identity link, a coefficient's step is in standard deviations
        of the response.
    steps : int, optional
        A fixed number of steps, in place of validation.
    validation : float or str
        The share of rows that chooses the number of steps, or a column that is true for them. The model is then
        boosted that far on all rows.

    Examples
    --------
    >>> import ogive as og
    >>> houses = og.datasets.simulate_houses()
    >>> Stagewise("price ~ block").fit(houses).path().columns[:4].tolist()
    ['step', 'training_error', 'validation_error', 'Intercept']
    """

    by: str = "term"
    step: float | None = None
    steps: int | None = None
    validation: float | str = 0.2

    #: The coefficients, in the units of the columns. The intercept is "Intercept".
    coef_ = Estimate["pd.Series[float]"](lambda model: model.fitted_.predictors[MEAN].estimates)
    steps_ = Estimate[int](lambda model: model.learnt.report.steps)
    deviance_ = Estimate[float](lambda model: model.learnt.report.deviance)

    def _streams(self, data: Dataset) -> bool:
        return False

    def _reserved(self) -> set[str]:
        return {self.validation} if isinstance(self.validation, str) else set()

    def learn(self, sample: Sample) -> Learnt:
        from ogive.solvers.boosting import Booster, boost
        from ogive.solvers.design import Design

        step, whole, family = self._checked_step(sample), sample.book.rows, sample.family.unfitted()
        (table, rows), matrix = sample.book.in_memory(), ModelMatrix.fit(sample.formula, sample.book, contrasts=False)
        design, groupings = Design(matrix.blocks(table)), free_groupings(family, matrix, table)
        warn_of_half_claims(family, with_half_claims(family, whole, groupings)[1])
        shrunk = [term.penalised | (not (term.bases and term.penalised.any())) for term in matrix.terms]
        learners = list(zip(matrix.spans, shrunk, strict=True)) if self.by == "term" else None
        step *= 1 if learners else Deviance(family, whole).unit
        if family.shape_moves_mean:
            family = family.fit_shape(
                Outcomes(whole, rates(family, InMemory(rows.offset + starting_intercept(family, whole))))
            )

        def booster(subset: Codes) -> Booster:
            own = [grouping.take(InMemory(subset)) for grouping in groupings]
            nudged = with_half_claims(family, InMemory(rows.take(subset)), own)[0]
            return Booster(
                design.take(subset), Deviance(family, nudged), starting_intercept(family, nudged), learners, step
            )

        with single_threaded_blas():
            steps, trace = self.steps, None
            if steps is None:
                checked = np.flatnonzero(held := self._held_out(table, rows))
                check = InMemory(design.take(checked)), Deviance(family, InMemory(rows.take(checked)))
                trace = boost(booster(np.flatnonzero(~held)), None, check)
                steps = trace.steps[int(np.argmin(trace.held_out))]
            last = boost(final := booster(np.arange(len(rows))), steps, None)
        trace = trace or last
        errors = {"training_error": trace.training} | ({"validation_error": trace.held_out} if trace.held_out else {})
        columns = {name: floats(values) for name, values in {"step": trace.steps, **errors}.items()}
        shift = balancing_shift(family, whole, final.point.eta)
        outcomes = Outcomes(whole, rates(family, final.point.eta.map(lambda eta: eta + shift)))
        family = family.fit_shape(outcomes)
        mean = Additive(matrix, final.point.beta, Volumes.of(sample.formula, sample.book)).shifted(shift)
        report = Boosting(steps, outcomes.total(family.deviance), path_table(matrix, np.array(trace.betas), **columns))
        return Learnt(sample.fitted(family, {MEAN: mean}), report)

    def _checked_step(self, sample: Sample) -> float:
        if self.by not in ("term", "coefficient"):
            raise ValueError(f"by is 'term' or 'coefficient', not {self.by!r}.")
        step = (0.1 if self.by == "term" else 0.01) if self.step is None else self.step
        if not 0 < step <= 1:
            raise ValueError(f"step is above 0 and at most 1, not {step!r}.")
        if self.steps is not None and (not isinstance(self.steps, int | np.integer) or self.steps < 0):
            raise ValueError(f"steps is a whole number, zero or more, not {self.steps!r}.")
        for term in sample.formula.terms:
            if term.is_monotone or (term.shrinkage and term.shrinkage.has_given_strength):
                raise ValueError(
                    f"Boosting shrinks by stopping, so {term.label} cannot take lam, tau or monotone. Use GLM."
                )
        if not sample.formula.intercept:
            raise ValueError("Boosting starts from an intercept, so the formula must keep it.")
        return step

    def _held_out(self, table: Table, rows: Rows) -> Mask:
        if isinstance(self.validation, str):
            held: Mask = read_complete(table, self.validation, 0.0) != 0
        else:
            held = validation_mask(rows, self.validation, self.random_state)
        if held.all() or not held.any():
            raise DataError("Validation needs some rows held out and some left to train on. Or give steps=.")
        return held

    def path(self) -> pd.DataFrame:
        """The coefficients and the mean deviance along the run that chose the number of steps."""
        return pd.DataFrame(self.learnt.report.path, copy=True)
