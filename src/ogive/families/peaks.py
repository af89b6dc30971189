"""The peaks of likelihoods in a family's one or two parameters."""

from collections.abc import Callable

import numpy as np

from ogive.arrays import Array


def maximise(function: Callable[[float], float], start: float, low: float, high: float) -> float:
    """The peak of a smooth function of one variable, by Newton's method on differences, within bounds."""
    x, h = float(np.clip(start, low, high)), 1e-3
    value = function(x)
    for _ in range(100):
        right, left = function(x + h), function(x - h)
        slope, curve = (right - left) / (2 * h), (right - 2 * value + left) / h**2
        step = float(np.clip(-slope / curve if curve < 0 else np.sign(slope) * 2, -2, 2))
        step = float(np.clip(x + step, low, high)) - x
        if abs(step) < 1e-4:
            return x + step
        while not (moved := function(x + step)) > value:
            step /= 2
            if abs(step) < 1e-5:
                return x
        x, value = x + step, moved
    return x


def joint_peak(function: Callable[[float, float], float], start: Array, low: Array, high: Array) -> Array | None:
    """The same in two variables, with far fewer values than one search within another.

    It gives up, with None, at a bound or where the function is not concave.
    """
    x, h = start, 1e-3
    value = function(*x)
    for _ in range(20):
        right, left = (np.array([function(*(x + sign * h * unit)) for unit in np.eye(2)]) for sign in (1, -1))
        slope, curve = (right - left) / (2 * h), np.diag(right - 2 * value + left) / h**2
        curve[0, 1] = curve[1, 0] = (function(*(x + h)) - right.sum() + value) / h**2
        if not (curve[0, 0] < 0 < np.linalg.det(curve)):
            return None
        step = -np.linalg.solve(curve, slope)
        step /= max(1.0, float(abs(step).max()))
        if ((x + step < low) | (x + step > high)).any():
            return None
        if abs(step).max() < 1e-4:
            return x + step
        if not (moved := function(*(x + step))) > value and not (moved := function(*(x + (step := step / 4)))) > value:
            return None
        x, value = x + step, moved
    return None
