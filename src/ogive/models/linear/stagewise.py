"""Componentwise boosting: many small steps, each in the one direction that helps most."""

from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, dot, floats
from ogive.data.rows import read_complete
from ogive.errors import DataError
from ogive.families import Family
from ogive.models.balance import starting_intercept
from ogive.models.base import Model, Sample
from ogive.models.folds import validation_mask
from ogive.models.linear.additive import Additive, path_table
from ogive.terms.predictor import LinearPredictor
from ogive.threads import single_threaded_blas


class Stagewise(Additive):
    """Boosting over the terms of a formula, stopped where held-out deviance is lowest.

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

    The other parameters are those of `GLM`.

    Examples
    --------
    >>> import ogive as og
    >>> houses = og.datasets.simulate_houses()
    >>> Stagewise("price ~ block").fit(houses).path().columns[:4].tolist()
    ['step', 'training_error', 'validation_error', 'Intercept']
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str | Family | None = None,
        exposure: str | None = None,
        weights: str | None = None,
        offset: str | None = None,
        base: Model | None = None,
        by: str = "term",
        step: float | None = None,
        steps: int | None = None,
        validation: float | str = 0.2,
        random_state: int | None = 0,
    ) -> None:
        self._keep(locals())

    by: str
    step: float | None
    steps: int | None
    validation: float | str

    def _reserved(self) -> set[str]:
        return {self.validation} if isinstance(self.validation, str) else set()

    def _fit(self, sample: Sample) -> None:
        from ogive.solvers.boosting import Booster, boost
        from ogive.solvers.design import Design
        from ogive.solvers.loss import Deviance

        step = self._checked_step(sample)
        rows, family = sample.rows, sample.family
        predictor = LinearPredictor.fit(sample.formula, sample.table, rows, contrasts=False)
        design = Design(predictor.blocks(sample.table))
        shrunk = [
            t.penalised if t.bases and t.penalised.any() else np.ones(t.width, dtype=bool) for t in predictor.terms
        ]
        learners = list(zip(predictor.spans, shrunk, strict=True)) if self.by == "term" else None

        def booster(subset: Any) -> Booster:
            part, loss = design.take(subset), Deviance(family, rows.take(subset))
            return Booster(
                part, loss, starting_intercept(family, loss.rows), learners, step * (1 if learners else unit)
            )

        with single_threaded_blas():
            unit = Deviance(family, rows).unit
            if family.coupled:
                start = family.link.rate(NUMPY, rows.offset + starting_intercept(family, rows))
                family = family.fit_shape(rows, start)
            self.steps_, everything = self.steps, np.arange(len(rows))
            if self.steps_ is None:
                held = self._held_out(sample)
                training, held_out = np.flatnonzero(~held), np.flatnonzero(held)
                trace = boost(booster(training), None, (design.take(held_out), Deviance(family, rows.take(held_out))))
                self.steps_ = trace.steps[int(np.argmin(trace.held_out))]
            final = booster(everything)
            whole = boost(final, self.steps_, None)
        shown, counts = (whole, np.ones(len(rows), dtype=bool)) if self.steps is not None else (trace, ~held)
        count = rows.weights * rows.repeats
        columns = {"step": floats(shown.steps), "training_error": 2 * floats(shown.training) / dot(count, counts * 1.0)}
        if self.steps is None:
            columns["validation_error"] = 2 * floats(shown.held_out) / dot(count, held * 1.0)
        self._path = path_table(predictor, np.array(shown.betas), **columns)
        point = final.finish()
        mu = family.link.rate(NUMPY, point.eta)
        self.family_ = family.fit_shape(rows, mu)
        self.dispersion_, self.deviance_ = self.family_.dispersion, self.family_.deviance(rows, mu)
        self._set_coefficients(predictor, point.beta)

    def _checked_step(self, sample: Sample) -> float:
        if self.by not in ("term", "coefficient"):
            raise ValueError(f"by is 'term' or 'coefficient', not {self.by!r}.")
        step = (0.1 if self.by == "term" else 0.01) if self.step is None else self.step
        if not 0 < step <= 1:
            raise ValueError(f"step is above 0 and at most 1, not {step!r}.")
        if self.steps is not None and (not isinstance(self.steps, int | np.integer) or self.steps < 0):
            raise ValueError(f"steps is a whole number, zero or more, not {self.steps!r}.")
        for term in sample.formula.terms:
            shrinkage = term.shrinkage
            if any(v.option("monotone") for v in term.variables) or (
                shrinkage and {shrinkage.lam, shrinkage.tau} != {None}
            ):
                raise ValueError(
                    f"Boosting shrinks by stopping, so {term.label} cannot take lam, tau or monotone. Use GLM."
                )
        if not sample.formula.intercept:
            raise ValueError("Boosting starts from an intercept, so the formula must keep it.")
        return step

    def _held_out(self, sample: Sample) -> np.ndarray:
        if isinstance(self.validation, str):
            held = read_complete(sample.table, self.validation, 0.0) != 0
        else:
            held = validation_mask(sample.rows, self.validation, self.random_state)
        if held.all() or not held.any():
            raise DataError("Validation needs some rows held out and some left to train on. Or give steps=.")
        return held

    def path(self) -> pd.DataFrame:
        """The coefficients and the mean deviance along the run that chose the number of steps."""
        self._require_fitted()
        return self._path.copy()
