"""Componentwise boosting. Between passes over the rows, steps are taken on the loss's quadratic model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

from ogive.arrays import Array, Mask, floats
from ogive.data.outcomes import observations_in
from ogive.errors import FitError
from ogive.solvers.design import Design
from ogive.solvers.loss import Loss
from ogive.solvers.newton import evaluate, gram_of, total_loss
from ogive.sources import InMemory, Source

#: Every term's learner is shrunk to at most this many degrees of freedom, so that a large factor has no head start.
_FREEDOM = 4.0
#: The quadratic model of the loss is trusted while the linear predictor moves by less than this.
_TRUSTED = 0.05
_MOST_STEPS = 1_000_000


class Booster:
    """Column 0 is the intercept, which is never shrunk. With no `terms`, each step moves one coefficient."""

    def __init__(
        self, design: Design, loss: Loss, start: float, terms: Sequence[tuple[slice, Mask]] | None, step: float
    ) -> None:
        self.design, self.width = InMemory(design), design.width
        self.loss, self.terms, self.step = loss, terms, step
        self.point = evaluate(self.design, loss, np.eye(1, design.width)[0] * start)
        self.drift = np.inf
        #: Whether the last steps only dithered round the minimum.
        self.done = design.width == 1

    def _refresh(self) -> None:
        expected = evaluate(self.design, self.loss, self.point.beta, expected=True).curvature
        self.hessian, self.drift = gram_of(self.design, expected).core, 0.0
        self.mass, self.means = self.hessian[0, 0], self.hessian[0] / self.hessian[0, 0]
        self.hessian -= np.outer(self.means, self.hessian[0])
        self.learners = [_learner(self.hessian[span, span], shrunk) for span, shrunk in self.terms or []]

    def run(self, most: int) -> int:
        """Take up to `most` steps, stopping where the quadratic model can no longer be trusted."""
        if self.drift > _TRUSTED and (self.drift == np.inf or not self.loss.is_quadratic):
            self._refresh()
        here = self.point
        gradient, change = here.gradient - self.means * here.gradient[0], np.zeros(self.width)
        taken, moved = 0, 0.0
        while taken < most and (moved < _TRUSTED or self.loss.is_quadratic):
            span, step = self._choose(gradient)
            change[span] += step
            gradient += step @ self.hessian[span]
            taken, moved = taken + 1, moved + float(abs(step).max()) / self.loss.unit / 2
        change[0] = -here.gradient[0] / self.mass - self.means[1:] @ change[1:]
        for _ in range(30):
            self.point = evaluate(self.design, self.loss, here.beta + change)
            if self.point.loss <= here.loss or (self.terms is None and np.isfinite(self.point.loss)):
                break
            change /= 2
        self.drift += float(np.sqrt(abs(change @ self.hessian @ change) / self.mass)) / self.loss.unit
        self.done = here.loss - self.point.loss <= 1e-11 * taken * abs(here.loss) and taken > 1
        return taken

    def _choose(self, gradient: Array) -> tuple[slice, Array]:
        if self.terms is None:
            j = 1 + int(abs(gradient[1:]).argmax())
            return slice(j, j + 1), -self.step * np.sign(gradient[j : j + 1])
        steps = [learner @ gradient[span] for learner, (span, _) in zip(self.learners, self.terms, strict=True)]
        best = int(np.argmax([step @ gradient[span] for step, (span, _) in zip(steps, self.terms, strict=True)]))
        step = -self.step * steps[best]
        # One huge claim must not throw a level far beyond where the model holds.
        return self.terms[best][0], step / max(1.0, float(abs(step).max()) / self.loss.unit / 0.5)


def _learner(hessian: Array, shrunk: Mask) -> Array:
    """The inverse of the Hessian plus the ridge that leaves the allowed degrees of freedom."""
    size = float(hessian.trace()) + 1e-300
    root = np.where(shrunk, 1.0, 1e4)
    values, vectors = np.linalg.eigh(hessian * np.outer(root, root) / size)
    values = np.where(values > 1e-14 * max(values.max(), 1), values, 0)

    def excess(log_ridge: float) -> float:
        return float((values / (values + np.exp(log_ridge))).sum()) - _FREEDOM

    ridge = np.exp(optimize.brentq(excess, -16, 30) if excess(-16) > 0 else -16)
    scaled = vectors * root[:, None]
    return floats(scaled * ((values > 0) / (values + ridge)) @ scaled.T / size)


@dataclass
class Trace:
    steps: list[int] = field(default_factory=list)
    betas: list[Array] = field(default_factory=list)
    training: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)


def _mean_deviance(total: float, loss: Loss) -> float:
    return 2 * total / observations_in(loss.rows)


def boost(booster: Booster, steps: int | None, held_out: tuple[Source[Design], Loss] | None) -> Trace:
    """Boost for `steps` steps, or until the held-out loss has long stopped falling. Checks thin out as it goes."""
    trace, done = Trace(), 0
    while True:
        trace.steps.append(done)
        trace.betas.append(booster.point.beta)
        trace.training.append(_mean_deviance(booster.point.loss, booster.loss))
        if held_out is not None:
            trace.held_out.append(_mean_deviance(total_loss(*held_out, booster.point.beta), held_out[1]))
            lowest = min(trace.held_out)
            # Gains too small to matter do not keep the search alive.
            near = np.argmax(np.array(trace.held_out) <= lowest + 1e-3 * (trace.held_out[0] - lowest))
            if done > 2 * trace.steps[int(near)] + 100 or booster.done:
                return trace
        if done == steps or booster.width == 1:
            return trace
        if steps is None and done > _MOST_STEPS:
            raise FitError(f"Boosting was still improving after {_MOST_STEPS:,} steps. Use a larger step.")
        done += booster.run(min(1 + done // 30, _MOST_STEPS if steps is None else steps - done))
