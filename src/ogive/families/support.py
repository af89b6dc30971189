"""The values that a response can take."""

from enum import Enum

import numpy as np

from ogive.arrays import Array, Mask


class Support(Enum):
    REAL = "real"
    POSITIVE = "positive"
    #: Positive amounts, and a mass at zero.
    TOTALS = "totals"
    COUNTS = "counts"
    #: Counts out of a number of trials, which is the exposure.
    SUCCESSES = "successes"

    @property
    def is_count(self) -> bool:
        """Whether `y * weights` is a count, which a law then describes."""
        return self in (Support.COUNTS, Support.SUCCESSES)

    @property
    def has_zero(self) -> bool:
        """Whether zero has mass, so that a level may have no claims."""
        return self not in (Support.REAL, Support.POSITIVE)

    @property
    def highest_rate(self) -> float:
        return 1.0 if self is Support.SUCCESSES else np.inf

    def admits(self, rate: Array) -> Mask:
        """The expected rates that have a law."""
        return np.isfinite(rate) if self is Support.REAL else (rate > 0) & (rate < self.highest_rate)

    def claims(self, y: Array) -> Mask:
        """The rows that measure how much the data can tell: all but those that have no claim."""
        return np.ones(y.shape, dtype=bool) if self is Support.REAL else y != 0
