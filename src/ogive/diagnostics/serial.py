"""Whether a forecaster's errors are what it says: normal on the quantile scale, unrelated, and of steady size."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ogive.arrays import Array, floats
from ogive.diagnostics.calibration import Predicting, quantile_residuals
from ogive.errors import DataError


def residuals(model: Predicting, data: Any, random_state: int | None = 0) -> pd.DataFrame:
    """Each value, its prediction, and its quantile residual, which is standard normal under a right model."""
    recorded = model.recorded(data)
    columns = {"actual": recorded.rows.y, "expected": recorded.law.mean() / recorded.multiple}
    return pd.DataFrame(columns | {"residual": quantile_residuals(recorded, random_state)}, recorded.table.index)


def autocorrelation(model: Predicting, data: Any, lags: int = 20) -> pd.DataFrame:
    """The autocorrelations of the quantile residuals and of their squares."""
    return _correlations(quantile_residuals(model.recorded(data), 0), lags)


def residual_tests(model: Predicting, data: Any, lags: int = 10) -> pd.DataFrame:
    """Tests of the quantile residuals. A small p-value says that the model has missed something."""
    z = quantile_residuals(model.recorded(data), 0)
    table, n, standard = _correlations(z, lags), len(z), (z - z.mean()) / z.std()
    boxes = [n * (n + 2) * (table[name] ** 2 / (n - table.index)).sum() for name in ("residual", "square")]
    statistics = floats([n / 6 * (np.mean(standard**3) ** 2 + (np.mean(standard**4) - 3) ** 2 / 4), *boxes])
    columns = {
        "test": ["Jarque-Bera", "Ljung-Box", "McLeod-Li"],
        "statistic": statistics,
        "p_value": special.chdtrc([2, len(table), len(table)], statistics),
    }
    return pd.DataFrame(columns, pd.Index(["normality", "autocorrelation", "changing variance"], name="fault"))


def _correlations(z: Array, lags: int) -> pd.DataFrame:
    if len(z) < 4 or lags < 1:
        raise DataError("Autocorrelations need four or more residuals, and one or more lags.")
    index = pd.RangeIndex(1, min(lags, len(z) // 2) + 1, name="lag")
    centred = {"residual": z - z.mean(), "square": z**2 - np.mean(z**2)}
    table = {name: [x[k:] @ x[:-k] / (x @ x) for k in index] for name, x in centred.items()}
    return pd.DataFrame(table, index).assign(standard_error=len(z) ** -0.5)
