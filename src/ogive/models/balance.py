"""Levels and scales: the constant that makes a model's total the observed one, and rows freed of their units."""

import numpy as np

from ogive.arrays import NUMPY, Array, dot, moments
from ogive.data.rows import Rows
from ogive.errors import FitError
from ogive.families import Family


def starting_intercept(family: Family, rows: Rows) -> float:
    """The constant that, with the offset, reproduces the total."""
    average = family.average(rows)
    with np.errstate(all="ignore"):
        level = float(family.link.predictor(np.array(average)))
    if not np.isfinite(level):
        raise FitError(f"The mean response is {average:g}, which the {family.link.name} link cannot give.")
    if not rows.offset.any():
        return level
    level -= dot(rows.volume, rows.offset) / float(rows.volume.sum())
    return level + balancing_shift(family, rows, rows.offset + level)


def balancing_shift(family: Family, rows: Rows, eta: Array) -> float:
    """What must be added to every linear predictor."""
    link, total, shift = family.link, float(rows.volume.sum()), 0.0
    wanted = float(link.predictor(np.array(family.average(rows))))
    # The first step is exact for the log and identity links.
    for _ in range(200):
        step = wanted - float(link.predictor(np.array(dot(rows.volume, link.rate(NUMPY, eta + shift)) / total)))
        shift += step
        if link.has_units or abs(step) < 1e-12:
            break
    return shift


def standardised(family: Family, rows: Rows) -> tuple[Rows, float]:
    """The same likelihood in numbers near 1, and what a change of 1 in its predictor is in the original's.

    Learners that work in float32, or have thresholds of their own, then do not depend on units.
    """
    unit, rate, offset = 1.0, rows.rate, rows.offset
    exposure, weights = rows.exposure / rows.exposure.mean(), rows.weights / rows.weights.mean()
    if family.counts:
        # Counts have no units, but exposure has.
        timed = family.ceiling == np.inf and not family.link.has_units
        return (rows.but(exposure=exposure, offset=offset + np.log(rows.exposure.mean())) if timed else rows), unit
    if family.link.has_units:
        unit = moments(rate - offset, rows.volume)[1] or 1.0
        rate, offset = (rate - offset * family.real) / unit, offset * (not family.real) / unit
    else:
        typical = dot(rows.volume, offset) / float(rows.volume.sum())
        rate, offset = rate * np.exp(-typical), offset - typical
    return rows.but(y=rate * exposure, exposure=exposure, weights=weights, offset=offset), unit
