"""The Newton step under lasso penalties and monotonicity, found on the Gram matrix alone."""

import numpy as np
from scipy import linalg

from ogive.arrays import Array, Mask, floats
from ogive.penalties import Penalty
from ogive.solvers import kernels
from ogive.solvers.factorisation import Factorisation


def nonsmooth_step(factorisation: Factorisation, gradient: Array, beta: Array, penalty: Penalty) -> Array:
    others, hessian, slope = factorisation.reduced(gradient)
    hessian, x = hessian.copy(), beta[others]
    floored = np.zeros(len(x), dtype=bool)
    # In terms of its rises, a monotone curve has plain bounds.
    changes = [(np.searchsorted(others, own.columns), own.rises, np.linalg.inv(own.rises)) for own in penalty.bounds]
    for at, rises, back in changes:
        hessian[:, at] = hessian[:, at] @ back
        hessian[at] = back.T @ hessian[at]
        slope[at], x[at], floored[at] = back.T @ slope[at], np.maximum(rises @ x[at], 0), True
    # All of a factor's levels and the intercept are collinear. The damping picks the shortest of the equal steps.
    hessian[np.diag_indices(len(x))] *= 1 + 1e-10
    step = (
        _minimise(hessian, slope, x, np.zeros(len(x)) if penalty.l1 is None else penalty.l1.weights[others], floored)
        - x
    )
    for at, _, back in changes:
        step[at] = back @ step[at]
    return factorisation.extend(-gradient, step)


def _minimise(hessian: Array, slope: Array, start: Array, l1: Array, floored: Mask) -> Array:
    """Coordinate descent finds which coefficients are not zero; a linear solve then finishes them exactly."""
    x, gradient, kinked = start.copy(), slope.copy(), (l1 > 0) | floored
    slack = 1e-10 * (l1 + abs(slope) + 1e-3 * np.sqrt(hessian.diagonal()) * np.sqrt(abs(x @ hessian @ x)))
    for _ in range(200):
        kernels.descend(hessian, l1, floored, x, gradient, 2)
        _solve_active(hessian, gradient, x, l1, kinked)
        gradient = floats(slope + hessian @ (x - start))
        pull = np.where(floored, -gradient, abs(gradient))
        if not ((x == 0) & (pull > l1 + slack)).any():
            break
    return x


def _solve_active(hessian: Array, gradient: Array, x: Array, l1: Array, kinked: Mask) -> None:
    """Minimise over the non-zero coefficients, keeping their signs, and dropping each one that reaches zero."""
    active = np.flatnonzero((x != 0) | ~kinked)
    while len(active):
        block, signs = hessian[np.ix_(active, active)], np.sign(x[active])
        try:
            root = linalg.cho_factor(block, check_finite=False)
        except linalg.LinAlgError:
            root = linalg.cho_factor(block + np.diag(1e-7 * block.diagonal()), check_finite=False)
        step = -linalg.cho_solve(root, gradient[active] + l1[active] * signs, check_finite=False)
        crossing = kinked[active] & (signs * (x[active] + step) < 0)
        reach = np.where(crossing, -x[active] / np.where(crossing, step, 1), 1.0)
        x[active] += reach.min() * step
        if not crossing.any():
            return
        gradient[active] += reach.min() * (block @ step)
        stopped = crossing & (reach <= reach.min() * (1 + 1e-12))
        x[active[stopped]] = 0
        active = active[~stopped]
