"""Estimates the strength of quadratic penalties by restricted maximum likelihood.

A penalty lam * S is a normal prior with the precision lam * S / dispersion. Outside the normal
family the likelihood is Laplace's approximation. Each round makes one quadratic model of the loss, and searches over
log lam on that model, which needs no pass over the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ogive.arrays import Array, Mask, dot, floats
from ogive.data.outcomes import count_of
from ogive.errors import FitError
from ogive.penalties import Penalty, Quadratic
from ogive.solvers.covariance import Covariance
from ogive.solvers.design import Design
from ogive.solvers.factorisation import Factorisation
from ogive.solvers.loss import BatchLoss
from ogive.solvers.newton import Newton

#: How far log lam may go from the columns' own information. At the top, the variance counts as zero.
_BELOW, _ABOVE = 23.0, 18.0


@dataclass(frozen=True)
class Strengths:
    #: The sum of all the penalties.
    total: Quadratic
    #: For each penalty whose strength was estimated.
    log_lam: Array
    vanished: Mask
    #: The estimated dispersion, and the one that multiplied the known precisions.
    scale: float
    prior_scale: float


def estimate_strengths(
    newton: Newton, fixed: Quadratic, known: Quadratic, sets: Sequence[Quadratic], start: Array | None = None
) -> Strengths:
    """The strengths of the penalties `sets`, which share no column.

    `fixed` stays as it is, and `known` is the precision of priors whose variance is given.
    """
    information = newton.gram(np.inf).diagonal()
    typical = np.log([information[own.columns].mean() + 1e-300 for own in sets])
    bounds = typical - _BELOW, np.log([information[own.columns].sum() + 1e-300 for own in sets]) + _ABOVE
    log_lam = typical if start is None else start
    count, any_known = count_of(newton.loss.rows), len(known.columns) > 0
    scale = newton.loss.scale(newton.point.eta, count) if any_known else 1.0
    if start is None:
        newton.minimise(Penalty(_total(fixed + known * scale, sets, log_lam)), 0.02)
    tolerance, damping, previous = (1e-5 if newton.loss.is_quadratic else 3e-3), 1.0, np.zeros(len(sets))
    tilt = None
    for _ in range(200):
        model = _Working(newton, fixed + known * scale, sets, log_lam, count, tilt)
        # A quadratic model of another loss cannot be trusted far towards less shrinkage.
        lowest = bounds[0] if newton.loss.is_quadratic else np.maximum(bounds[0], np.minimum(log_lam, typical) - 1.5)
        best, moved = model.search((lowest, bounds[1]), tolerance)
        change = (best.log_lam - log_lam) * np.minimum(best.freedom, 1)
        # The model ignores how the Hessian moves with the fit, which can make the rounds overshoot in turn.
        damping = damping / 2 if change @ previous < -0.5 * previous @ previous else min(1.0, damping * 1.3)
        if damping < 1:
            best = model.trial(log_lam + damping * (best.log_lam - log_lam))
        travelled, _ = newton.advance(best.beta - newton.point.beta, Penalty(best.total))
        settled = not any_known or abs(best.scale / scale - 1) < 1e-9
        log_lam, prior_scale, scale, previous = best.log_lam, scale, best.scale, change
        settled &= tilt is None
        # While the search is held back, it is far from its end, and an old tilt will do.
        tilt = model.tilt if ((best.log_lam <= lowest) & (lowest > bounds[0])).any() else None
        if moved < tolerance and settled and (travelled < 3e-3 or newton.loss.is_quadratic):
            return Strengths(best.total, log_lam, (best.freedom < 1e-5) & (best.gradient <= 1e-9), scale, prior_scale)
    raise FitError("The variances of the cred() and s() terms did not converge. Give tau= or lam=, or drop a term.")


def _total(fixed: Quadratic, sets: Sequence[Quadratic], log_lam: Array) -> Quadratic:
    return sum((own * lam for own, lam in zip(sets, np.exp(log_lam), strict=True)), fixed)


def _tilt(newton: Newton, covariance: Covariance) -> Array:
    """The gradient of log det Hessian in the coefficients, which sets Laplace's estimate apart from PQL."""
    h = 1e-6 * newton.loss.unit

    def batch(design: Design, loss: BatchLoss, eta: Array, curvature: Array) -> Array:
        leverages = design.leverages(covariance)

        def change(part: slice, own: Array) -> Array:
            return leverages[part] * (loss.derivatives(part, own + h, False).curvature - curvature[part]) / h

        return design.sweep(None, eta, change)[1]

    return (newton.design & newton.loss.batches & newton.point.eta & newton.point.curvature).reduce(batch)


@dataclass
class _Trial:
    log_lam: Array
    total: Quadratic
    factorisation: Factorisation
    beta: Array
    scale: float
    value: float
    #: Each set's effective degrees of freedom, and the criterion's gradient. Filled in for accepted trials.
    freedom: Array
    gradient: Array


class _Working:
    """The criterion, with the loss replaced by its quadratic model at the current fit."""

    def __init__(
        self,
        newton: Newton,
        fixed: Quadratic,
        sets: Sequence[Quadratic],
        log_lam: Array,
        count: float,
        tilt: Array | None,
    ) -> None:
        self.newton, self.fixed, self.sets, self.start = newton, fixed, sets, log_lam
        self.sizes = floats([own.rank for own in sets])
        point, total = newton.point, _total(fixed, sets, log_lam)
        factorisation = newton.factorise(total)
        used = 1 - factorisation.absorbed(total)
        # The dispersion is profiled out, in a way that gives Pearson's estimate at the solution.
        shrunk = sum(used[own.columns].sum() - (len(own.columns) - own.rank) for own in sets)
        self.residual_freedom, left = max(count - used.sum() + shrunk, 1e-6), max(count - float(used.sum()), 1e-6)
        self.scale = newton.loss.scale(point.eta, left)
        self.pearson = self.scale * left if newton.loss.known_scale is None else None
        self.held = 2 * fixed(point.beta)
        if tilt is None:
            tilt = np.zeros(len(used)) if newton.loss.is_quadratic else _tilt(newton, factorisation.covariance())
        self.tilt = tilt

    def trial(self, log_lam: Array, differentiate: bool = True) -> _Trial:
        point, total = self.newton.point, _total(self.fixed, self.sets, log_lam)
        factorisation = self.newton.factorise(total)
        pull = point.gradient + total @ point.beta
        step = -factorisation.solve(pull)
        twice = 2 * total(point.beta) + dot(pull, step) - self.held
        scale, fit = self.scale, twice / self.scale
        if self.pearson is not None:
            scale = max(self.pearson + twice, 1e-6 * self.pearson) / self.residual_freedom
            fit = self.residual_freedom * np.log(scale)
        value = (fit + factorisation.log_determinant() - dot(self.sizes, log_lam) + dot(self.tilt, step)) / 2
        trial = _Trial(log_lam, total, factorisation, point.beta + step, scale, value, log_lam[:0], log_lam[:0])
        return self._differentiated(trial) if differentiate else trial

    def _differentiated(self, trial: _Trial) -> _Trial:
        lam, shifted = np.exp(trial.log_lam), trial.beta / trial.scale - trial.factorisation.solve(self.tilt)
        trial.freedom = np.maximum(self.sizes - lam * [trial.factorisation.trace(own) for own in self.sets], 0)
        pulls = [dot((own @ trial.beta)[own.columns], shifted[own.columns]) for own in self.sets]
        trial.gradient = (lam * pulls - trial.freedom) / 2
        return trial

    def _hessian(self, trial: _Trial) -> Array:
        penalties = [own * lam for own, lam in zip(self.sets, np.exp(trial.log_lam), strict=True)]
        pushes = np.array([own @ trial.beta for own in penalties])
        sizes = pushes @ trial.beta / trial.scale
        average = (
            np.diag(sizes) - pushes @ np.array([trial.factorisation.solve(p) for p in pushes]).T / trial.scale
        ) / 2
        products, exact = trial.factorisation.trace_products(penalties)
        expected = (np.diag(2 * trial.freedom - self.sizes) + products) / 2
        # Where the expected information is costly, the average information is close to it.
        hessian = np.where(np.outer(exact, exact), 2 * average - expected, average) - np.diag(trial.gradient)
        return floats(hessian - (0 if self.pearson is None else np.outer(sizes, sizes) / (2 * self.residual_freedom)))

    def _direction(self, trial: _Trial, bounds: tuple[Array, Array], steepest: bool = False) -> Array:
        gradient, freedom = trial.gradient, trial.freedom
        # Near zero variance the criterion flattens out, and Newton's steps would crawl in either direction.
        leaving, returning = (freedom < 0.02) & (gradient <= 0), (freedom < 1e-3) & (gradient > 0.02 * freedom)
        free = ~leaving & ~returning & ~((trial.log_lam <= bounds[0]) & (gradient > 0)) & (freedom > 1e-7)
        step = np.where(leaving, np.inf, np.where(returning, np.log(np.maximum(freedom, 1e-12) / 5e-3), 0.0))
        if free.any():
            size = np.sqrt(freedom[free])
            values, vectors = np.linalg.eigh(self._hessian(trial)[np.ix_(free, free)] / np.outer(size, size))
            newton = -vectors @ (vectors.T @ (gradient[free] / size) / np.maximum(abs(values), 1e-5)) / size
            room = np.clip((trial.log_lam - bounds[0])[free], 0, 3)
            # Shortened as a whole, since a step that is cut short in one direction alone may lead uphill.
            share = float(np.min(np.where(newton < 0, room, 3) / np.maximum(abs(newton), 1e-300)))
            downhill = -2 * gradient[free] / freedom[free]
            step[free] = np.clip(downhill, -1, 1) if steepest or share < 1e-3 else newton * min(1.0, share)
        return floats(np.clip(trial.log_lam + step, *bounds) - trial.log_lam)

    def _lower(self, best: _Trial, step: Array) -> _Trial | None:
        for _ in range(12):
            trial = self.trial(best.log_lam + step, differentiate=False)
            if trial.value <= best.value + 1e-12 * abs(best.value) + 1e-9:
                return trial
            step = step / max(2.0, float(abs(step).max()) / 3)
        return None

    def search(self, bounds: tuple[Array, Array], tolerance: float) -> tuple[_Trial, float]:
        """The minimum, and how far it was from the start."""
        start = best = self.trial(self.start)
        first = None
        for _ in range(50 if self.sets else 0):
            step = self._direction(best, bounds)
            length = float((abs(step) * np.minimum(best.freedom, 1)).max())
            first = length if first is None else first
            if length < 1e-2 * tolerance and abs(step).max() < 1:
                break
            trial = self._lower(best, step) or self._lower(best, self._direction(best, bounds, steepest=True))
            if trial is None:
                # Only rounding may stop a search; anything else must not pass for convergence.
                if abs(dot(best.gradient, step)) > 1e-3:
                    return best, np.inf
                break
            best = self._differentiated(trial)
            if length < max(tolerance, 0.1 * first) and abs(step).max() < 3:
                break
        weight = np.minimum(np.minimum(start.freedom, best.freedom), 1)
        moved = abs(best.log_lam - start.log_lam) * weight + np.minimum(abs(best.freedom - start.freedom), 1) * (
            1 - weight
        )
        return best, float(moved.max(initial=0))
