"""Componentwise boosting: many small steps, each in the one direction that helps most."""

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Codes, Mask, floats
from ogive.data.rows import read_complete
from ogive.errors import DataError
from ogive.families import Family
from ogive.models.balance import balancing_shift, starting_intercept
from ogive.models.base import Model, Sample
from ogive.models.folds import validation_mask
from ogive.models.linear.additive import Additive, path_table
from ogive.models.linear.half_claims import free_groupings, warn_of_half_claims, with_half_claims
from ogive.solvers.loss import Deviance
from ogive.terms.census import Census
from ogive.terms.predictor import LinearPredictor
from ogive.threads import single_threaded_blas


class Stagewise(Additive):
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

        step, rows, family = self._checked_step(sample), sample.rows, sample.family.unfitted()
        predictor = LinearPredictor.fit(sample.formula, sample.table, rows, contrasts=False)
        blocks = predictor.blocks(sample.table)
        design, groupings = Design(blocks), free_groupings(family, predictor, blocks, sample.table)
        warn_of_half_claims(family, with_half_claims(family, rows, groupings)[1])
        shrunk = [term.penalised | (not (term.bases and term.penalised.any())) for term in predictor.terms]
        learners = list(zip(predictor.spans, shrunk, strict=True)) if self.by == "term" else None
        step *= 1 if learners else Deviance(family, rows).unit
        if family.coupled:
            family = family.fit_shape(rows, family.link.rate(NUMPY, rows.offset + starting_intercept(family, rows)))

        def booster(subset: Codes) -> Booster:
            nudged = with_half_claims(family, rows.take(subset), [grouping.take(subset) for grouping in groupings])[0]
            return Booster(
                design.take(subset), Deviance(family, nudged), starting_intercept(family, nudged), learners, step
            )

        with single_threaded_blas():
            self.steps_, trace = self.steps, None
            if self.steps is None:
                held = self._held_out(sample)
                checked = np.flatnonzero(held)
                trace = boost(
                    booster(np.flatnonzero(~held)), None, (design.take(checked), Deviance(family, rows.take(checked)))
                )
                self.steps_ = trace.steps[int(np.argmin(trace.held_out))]
            final = booster(np.arange(len(rows)))
            whole = boost(final, self.steps_, None)
        trace = trace or whole
        errors = {"training_error": trace.training} | ({"validation_error": trace.held_out} if trace.held_out else {})
        columns = {name: floats(values) for name, values in {"step": trace.steps, **errors}.items()}
        self._path = path_table(predictor, np.array(trace.betas), **columns)
        shift = balancing_shift(family, rows, final.point.eta)
        mu = family.link.rate(NUMPY, final.point.eta + shift)
        self.family_ = family.fit_shape(rows, mu)
        self.dispersion_, self.deviance_ = self.family_.dispersion, self.family_.deviance(rows, mu)
        self._set_coefficients(predictor, final.point.beta)
        self._shift_intercept(shift)
        self._census = Census.take(sample.formula, sample.table, rows.volume)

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

    def _held_out(self, sample: Sample) -> Mask:
        if isinstance(self.validation, str):
            held: Mask = read_complete(sample.table, self.validation, 0.0) != 0
        else:
            held = validation_mask(sample.rows, self.validation, self.random_state)
        if held.all() or not held.any():
            raise DataError("Validation needs some rows held out and some left to train on. Or give steps=.")
        return held

    def path(self) -> pd.DataFrame:
        """The coefficients and the mean deviance along the run that chose the number of steps."""
        self._require_fitted()
        return self._path.copy()
