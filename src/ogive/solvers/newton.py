"""Newton's method with step halving, for a loss plus ridge and lasso penalties and monotonicity."""

from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from ogive.arrays import Array, Codes, dot
from ogive.chunked import each, is_chunked, total
from ogive.errors import FitError
from ogive.solvers.design import Design
from ogive.solvers.gram import Factorisation, Gram
from ogive.solvers.loss import Loss
from ogive.solvers.nonsmooth import Cone, nonsmooth_step


@dataclass(frozen=True)
class Penalty:
    """sum(ridge * beta**2) / 2 + sum(lasso * |beta|), within the cones."""

    ridge: Array
    lasso: Array | None = None
    cones: tuple[Cone, ...] = field(default=())

    @property
    def smooth(self) -> bool:
        return not self.cones and (self.lasso is None or not self.lasso.any())

    def __call__(self, beta: Array) -> float:
        return dot(self.ridge * beta, beta) / 2 + (0.0 if self.lasso is None else dot(self.lasso, abs(beta)))


@dataclass(frozen=True)
class Point:
    beta: Array
    eta: Array
    loss: float
    gradient: Array
    curvature: Array


class Unbounded(FitError):
    """The loss keeps falling as these columns' coefficients grow."""

    def __init__(self, columns: Codes) -> None:
        super().__init__(columns)
        self.columns = columns


def evaluate(design: Design, loss: Loss, beta: Array, expected: bool = False) -> Point:
    if is_chunked(design):
        # Only the sums come back. The predictor and the curvature are worked out again wherever a pass needs them.
        value, gradient = total(attrgetter("loss", "gradient"), each(evaluate, design, loss, beta, expected))
        eta = each(lambda own, offset: own.sweep(beta, offset)[0], design, loss.rows.offset)
        return Point(beta, eta, value, gradient, each(_curvature, design, loss, eta, expected))
    curvature, losses = np.empty(design.rows), {}

    def slopes(part: slice, eta: Array) -> Array:
        losses[part.start], slope, curvature[part] = loss.derivatives(part, eta, expected)
        return slope

    eta, gradient = design.sweep(beta, loss.rows.offset, slopes)
    value = sum(losses[start] for start in sorted(losses))
    return Point(beta, eta, value if np.isfinite(gradient).all() else np.inf, gradient, curvature)


def _curvature(design: Design, loss: Loss, eta: Array, expected: bool) -> Array:
    return np.concatenate(design.each_chunk(lambda part: loss.derivatives(part, eta[part], expected)[2]))


def _movement(design: Design, before: Array, after: Array, curvature: Array) -> list[tuple[float, float, float]]:
    """For each run of rows: the weighted squares of the change in eta, the weights, and the largest change."""

    def measure(part: slice) -> tuple[float, float, float]:
        change, weight = after[part] - before[part], curvature[part]
        largest = max(float(change.max(initial=0)), -float(change.min(initial=0)))
        return dot(weight * change, change), float(weight.sum()), largest

    return design.each_chunk(measure)


def total_loss(design: Design, loss: Loss, beta: Array) -> float:
    value = evaluate(design, loss, beta).loss
    return value if np.isfinite(value) else np.inf


class Newton:
    """A search that can be resumed under another penalty. It keeps its Hessian for as long as that is useful."""

    def __init__(self, design: Design, loss: Loss, beta: Array, expected: bool = False) -> None:
        self.design, self.loss = design, loss
        self.point = evaluate(design, loss, beta, expected)
        if not np.isfinite(self.point.loss):
            raise FitError("The starting rates are impossible for the family. Check the offset, the base and the link.")
        self.mass = float(self.point.curvature.sum())
        self._gram: Gram | None = None
        self._factorised: tuple[Array, Factorisation] | None = None
        #: How far the linear predictor has moved since the Hessian was formed.
        self.drift = 0.0

    def gram(self, allowed_drift: float = 0.0) -> Gram:
        if self._gram is None or (self.drift > allowed_drift and not self.loss.quadratic):
            self._gram, self._factorised, self.drift = self.design.gram(self.point.curvature), None, 0.0
        return self._gram

    def factorise(self, ridge: Array, allowed_drift: float = 0.0) -> Factorisation:
        gram = self.gram(allowed_drift)
        if self._factorised is None or not np.array_equal(self._factorised[0], ridge):
            self._factorised = ridge.copy(), Factorisation(gram, ridge)
        return self._factorised[1]

    def advance(self, step: Array, penalty: Penalty) -> tuple[float, float]:
        """Take as much of the step as lowers the objective. Returns the typical and the largest change in eta."""
        here = self.point
        before = here.loss + penalty(here.beta)
        # Near the minimum, the gain is smaller than the rounding in the sum.
        noise = 1e-12 * (abs(before) + self.mass * self.loss.unit**2)
        share = 1.0
        for _ in range(60):
            there = evaluate(self.design, self.loss, here.beta + share * step)
            typical, largest = self._distance(here, there)
            # A long step can land where the loss is lower but flat, and Newton cannot return from there.
            if largest > 8 and not self.loss.quadratic and np.isfinite(largest):
                share *= 4 / largest
            elif there.loss + penalty(there.beta) <= before + noise:
                self.point, self.drift = there, self.drift + typical
                return typical / share, largest / share
            else:
                share /= 2
        raise FitError("The fit did not converge: no step lowers the deviance. Try the family's usual link.")

    def _distance(self, here: Point, there: Point) -> tuple[float, float]:
        squares, mass, largest = zip(*total(_movement, self.design, here.eta, there.eta, here.curvature), strict=True)
        return (sum(squares) / (sum(mass) or 1.0)) ** 0.5 / self.loss.unit, max(largest) / self.loss.unit

    def step(self, penalty: Penalty, allowed_drift: float) -> Array:
        factorisation = self.factorise(penalty.ridge, allowed_drift)
        gradient = self.point.gradient + penalty.ridge * self.point.beta
        if penalty.smooth:
            return -factorisation.solve(gradient)
        return nonsmooth_step(factorisation, gradient, self.point.beta, penalty.lasso, penalty.cones)

    def minimise(self, penalty: Penalty, tolerance: float = 1e-10) -> Point:
        """Stops when the linear predictor is within `tolerance` of the minimum, a rule that is free of units."""
        last, allowed_drift = np.inf, 0.03
        for _ in range(200):
            step = self.step(penalty, allowed_drift)
            fresh, before = self.drift == 0, self.point
            typical, largest = self.advance(step, penalty)
            gain = abs(dot(step, before.gradient + penalty.ridge * before.beta)) / (self.mass * self.loss.unit**2)
            if self.loss.unbounded and fresh and largest > 0.5 and gain < (1e-13 if penalty.smooth else 1e-9):
                raise Unbounded(np.flatnonzero(abs(step) > 0.1 * abs(step).max()))
            # The next step will be shorter than this one by about the ratio of the last two.
            ratio = min(largest / last if last < np.inf else max(self.drift, largest), 0.9)
            ratio = 1e-6 if self.loss.quadratic else ratio
            if largest * ratio / (1 - ratio) < 10 * tolerance or (typical < 1e-2 * tolerance and largest < 1e-4):
                return self.point
            last, allowed_drift = largest, 0.03 if ratio < 0.1 else 0.0
        if self.loss.unbounded and largest > 0.1:
            raise Unbounded(np.flatnonzero(abs(step) > 0.1 * abs(step).max()))
        raise FitError("The fit did not converge in 200 steps. Try the family's usual link, or fewer terms.")
