"""Levels and scales: the constant that makes a model's total the observed one, and rows freed of their units."""

import numpy as np

from ogive.arrays import NUMPY, Array, dot
from ogive.data.outcomes import by_volume, mean_rate
from ogive.data.rows import Rows
from ogive.errors import FitError
from ogive.families import Family, Support
from ogive.sources import Source


def starting_intercept(family: Family, rows: Source[Rows]) -> float:
    """The constant that, with the offset, reproduces the total."""
    average = mean_rate(rows)
    with np.errstate(all="ignore"):
        level = float(family.link.predictor(np.array(average)))
    if not np.isfinite(level):
        raise FitError(f"The mean response is {average:g}, which the {family.link.name} link cannot give.")
    if not rows.reduce(lambda own: int(own.offset.any())):
        return level
    level -= mean_offset(rows)
    return level + balancing_shift(family, rows, rows.map(lambda own: own.offset + level))


def mean_offset(rows: Source[Rows]) -> float:
    return by_volume(rows, lambda own: own.offset).mean_of(lambda offset: offset)


def balancing_shift(family: Family, rows: Source[Rows], eta: Source[Array]) -> float:
    """What must be added to every linear predictor."""
    link, volume, shift = family.link, rows.reduce(lambda own: float(own.volume.sum())), 0.0
    wanted = float(link.predictor(np.array(mean_rate(rows))))

    def expected(own: Rows, at: Array) -> float:
        return dot(own.volume, link.rate(NUMPY, at + shift))

    # The first step is exact for the log and identity links.
    for _ in range(200):
        step = wanted - float(link.predictor(np.array((rows & eta).reduce(expected) / volume)))
        shift += step
        if link.has_units or abs(step) < 1e-12:
            break
    return shift


def standardised(family: Family, rows: Source[Rows]) -> tuple[Source[Rows], float]:
    """The same likelihood in numbers near 1, and what a change of 1 in its predictor is in the original's.

    Learners that work in float32, or have thresholds of their own, then do not depend on units.
    """
    sums = rows.reduce(lambda own: np.array([len(own), own.exposure.sum(), own.weights.sum()]))
    exposure, weights = sums[1:] / sums[0]
    if family.support.is_count:
        # Counts have no units, but exposure has.
        if family.support is Support.SUCCESSES or family.link.has_units:
            return rows, 1.0
        return rows.map(
            lambda own: own.but(exposure=own.exposure / exposure, offset=own.offset + np.log(exposure))
        ), 1.0
    has_units, typical = family.link.has_units, mean_offset(rows)
    unit = (by_volume(rows, lambda own: own.rate - own.offset).moments()[1] or 1.0) if has_units else 1.0

    def standard(own: Rows) -> Rows:
        if not has_units:
            rate, offset = own.rate * np.exp(-typical), own.offset - typical
        elif family.support is Support.REAL:
            rate, offset = (own.rate - own.offset) / unit, 0 * own.offset
        else:
            rate, offset = own.rate / unit, own.offset / unit
        relative = own.exposure / exposure
        return own.but(y=rate * relative, exposure=relative, weights=own.weights / weights, offset=offset)

    return rows.map(standard), unit
