"""Newton's method with step halving, for a loss plus ridge and lasso penalties and monotonicity."""

from dataclasses import dataclass

import numpy as np

from ogive.arrays import Array, Codes, dot
from ogive.errors import FitError
from ogive.penalties import Penalty, Quadratic
from ogive.solvers.design import Design
from ogive.solvers.factorisation import Factorisation
from ogive.solvers.gram import Gram
from ogive.solvers.loss import BatchLoss, Loss
from ogive.solvers.nonsmooth import nonsmooth_step
from ogive.sources import InMemory, Source

#: A Hessian is kept until the linear predictor has moved this far, while each step is a tenth of the last or less.
_ALLOWED_DRIFT = 0.03
#: A longer step in any row's predictor can land where the loss is lower but flat, and Newton cannot return from there.
_LONGEST_STEP = 8


@dataclass(frozen=True)
class Point:
    beta: Array
    eta: Source[Array]
    loss: float
    gradient: Array
    curvature: Source[Array]


class Unbounded(FitError):
    """The loss keeps falling as these columns' coefficients grow."""

    def __init__(self, columns: Codes) -> None:
        super().__init__(columns)
        self.columns = columns


def evaluate(designs: Source[Design], loss: Loss, beta: Array, expected: bool = False) -> Point:
    batches = designs & loss.batches
    if isinstance(designs, InMemory):
        value, gradient, eta, curvature = batches.reduce(lambda design, own: _sweep(design, own, beta, expected))
        return Point(beta, InMemory(eta), value, gradient, InMemory(curvature))
    # Only the sums come back. The predictor and the curvature are worked out again wherever a pass needs them.
    value, gradient = batches.reduce(lambda design, own: _sweep(design, own, beta, expected)[:2])
    etas = batches.map(lambda design, own: design.sweep(beta, own.offset)[0])
    return Point(beta, etas, value, gradient, batches.map(lambda design, own: _curvature(design, own, beta, expected)))


def _sweep(design: Design, loss: BatchLoss, beta: Array, expected: bool) -> tuple[float, Array, Array, Array]:
    curvature, losses = np.empty(design.rows), {}

    def slopes(part: slice, eta: Array) -> Array:
        losses[part.start], slope, curvature[part] = loss.derivatives(part, eta, expected)
        return slope

    eta, gradient = design.sweep(beta, loss.offset, slopes)
    value = sum(losses[start] for start in sorted(losses))
    return value if np.isfinite(gradient).all() else np.inf, gradient, eta, curvature


def _curvature(design: Design, loss: BatchLoss, beta: Array, expected: bool) -> Array:
    eta = design.sweep(beta, loss.offset)[0]
    return np.concatenate(design.each_run(lambda part: loss.derivatives(part, eta[part], expected).curvature))


def gram_of(designs: Source[Design], weights: Source[Array]) -> Gram:
    return (designs & weights).reduce(Design.gram)


def _movement(design: Design, before: Array, after: Array, curvature: Array) -> list[tuple[float, float, float]]:
    """For each run of rows: the weighted squares of the change in eta, the weights, and the largest change."""

    def measure(part: slice) -> tuple[float, float, float]:
        change, weight = after[part] - before[part], curvature[part]
        largest = max(float(change.max(initial=0)), -float(change.min(initial=0)))
        return dot(weight * change, change), float(weight.sum()), largest

    return design.each_run(measure)


def total_loss(design: Source[Design], loss: Loss, beta: Array) -> float:
    value = evaluate(design, loss, beta).loss
    return value if np.isfinite(value) else np.inf


class Newton:
    """A search that can be resumed under another penalty. It keeps its Hessian for as long as that is useful."""

    def __init__(self, design: Source[Design], loss: Loss, beta: Array, expected: bool = False) -> None:
        self.design, self.loss = design, loss
        self.point = evaluate(design, loss, beta, expected)
        if not np.isfinite(self.point.loss):
            raise FitError("The starting rates are impossible for the family. Check the offset, the base and the link.")
        self.mass = float(self.point.curvature.reduce(np.sum))
        self._gram: Gram | None = None
        self._factorised: tuple[Quadratic, Factorisation] | None = None
        #: How far the linear predictor has moved since the Hessian was formed.
        self.drift = 0.0

    def gram(self, allowed_drift: float = 0.0) -> Gram:
        if self._gram is None or (self.drift > allowed_drift and not self.loss.is_quadratic):
            self._gram, self._factorised, self.drift = gram_of(self.design, self.point.curvature), None, 0.0
        return self._gram

    def factorise(self, quadratic: Quadratic, allowed_drift: float = 0.0) -> Factorisation:
        gram = self.gram(allowed_drift)
        if self._factorised is None or not quadratic.equals(self._factorised[0]):
            self._factorised = quadratic, gram.factorise(quadratic)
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
            if largest > _LONGEST_STEP and not self.loss.is_quadratic and np.isfinite(largest):
                share *= _LONGEST_STEP / 2 / largest
            elif there.loss + penalty(there.beta) <= before + noise:
                self.point, self.drift = there, self.drift + typical
                return typical / share, largest / share
            else:
                share /= 2
        raise FitError("The fit did not converge: no step lowers the deviance. Try the family's usual link.")

    def _distance(self, here: Point, there: Point) -> tuple[float, float]:
        runs = (self.design & here.eta & there.eta & here.curvature).reduce(_movement)
        squares, mass, largest = zip(*runs, strict=True)
        return (sum(squares) / (sum(mass) or 1.0)) ** 0.5 / self.loss.unit, max(largest) / self.loss.unit

    def step(self, penalty: Penalty, allowed_drift: float) -> Array:
        factorisation = self.factorise(penalty.quadratic, allowed_drift)
        gradient = self.point.gradient + penalty.quadratic @ self.point.beta
        if penalty.is_smooth:
            return -factorisation.solve(gradient)
        return nonsmooth_step(factorisation, gradient, self.point.beta, penalty)

    def minimise(self, penalty: Penalty, tolerance: float = 1e-10) -> Point:
        """Stops when the linear predictor is within `tolerance` of the minimum, a rule that is free of units."""
        last, allowed_drift = np.inf, _ALLOWED_DRIFT
        for _ in range(200):
            step = self.step(penalty, allowed_drift)
            fresh, before = self.drift == 0, self.point
            typical, largest = self.advance(step, penalty)
            gain = abs(dot(step, before.gradient + penalty.quadratic @ before.beta)) / (self.mass * self.loss.unit**2)
            if self.loss.is_unbounded and fresh and largest > 0.5 and gain < (1e-13 if penalty.is_smooth else 1e-9):
                raise Unbounded(np.flatnonzero(abs(step) > 0.1 * abs(step).max()))
            # The next step will be shorter than this one by about the ratio of the last two.
            ratio = min(largest / last if last < np.inf else max(self.drift, largest), 0.9)
            ratio = 1e-6 if self.loss.is_quadratic else ratio
            if largest * ratio / (1 - ratio) < 10 * tolerance or (typical < 1e-2 * tolerance and largest < 1e-4):
                return self.point
            last, allowed_drift = largest, _ALLOWED_DRIFT if ratio < 0.1 else 0.0
        if self.loss.is_unbounded and largest > 0.1:
            raise Unbounded(np.flatnonzero(abs(step) > 0.1 * abs(step).max()))
        raise FitError("The fit did not converge in 200 steps. Try the family's usual link, or fewer terms.")
