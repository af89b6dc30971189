"""What models with a linear predictor share."""

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array
from ogive.data.table import Table
from ogive.models.base import Model
from ogive.models.estimates import Estimate, publish
from ogive.terms.census import Census
from ogive.terms.predictor import LinearPredictor
from ogive.terms.units import to_user_units


class Additive(Model):
    #: The coefficients, in the units of the columns. The intercept is "Intercept".
    coef_ = Estimate["pd.Series[float]"]()
    _predictor: LinearPredictor
    _beta: Array
    _census: Census

    def _set_coefficients(self, predictor: LinearPredictor, beta: Array) -> None:
        self._predictor, self._beta = predictor, beta
        publish(self, coef_=coefficients(predictor, beta))

    def _shift_intercept(self, shift: float) -> None:
        self._set_coefficients(self._predictor, self._beta + shift * np.eye(1, len(self._beta))[0])

    def _raw_rate(self, table: Table) -> Array:
        return self.family_.link.rate(NUMPY, self._predictor.times(table, self._beta) + self._start(table))


def coefficients(predictor: LinearPredictor, beta: Array) -> "pd.Series[float]":
    return pd.Series(to_user_units(predictor) @ beta, predictor.names(), name="estimate")


def path_table(predictor: LinearPredictor, betas: Array, **columns: Array) -> pd.DataFrame:
    """A row per point of a path: the given columns, then the coefficients."""
    values = np.column_stack([*columns.values(), (to_user_units(predictor) @ betas.T).T])
    return pd.DataFrame(values, columns=[*columns, *predictor.names()])
