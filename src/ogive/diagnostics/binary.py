"""Whether predicted chances come true as often as they say."""

from typing import Any

import numpy as np
import pandas as pd

from ogive.diagnostics.ranking import lift
from ogive.families import Support
from ogive.models import Model


def reliability(model: Model, data: Any, bins: int = 10) -> pd.DataFrame:
    """The actual share of successes against the expected one, in bins of equal volume."""
    if model.family_.support is not Support.SUCCESSES:
        raise ValueError(f"Reliability is for binomial models, not {model.family_.name}. Use lift.")
    return lift(model, data, bins)


def calibration_error(model: Model, data: Any, bins: int = 10) -> float:
    """The expected calibration error: the mean gap between the actual and expected shares of `reliability`."""
    table = reliability(model, data, bins)
    return float(np.average(abs(table["actual"] - table["expected"]), weights=table["volume"]))
