"""A credibility table whose standard errors are worked out when they are asked for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ogive.solvers.covariance import Covariance
from ogive.terms.block import Matrix


@dataclass(frozen=True)
class LevelReport:
    table: pd.DataFrame
    #: Each level's average row of the design, times the slope of the inverse link.
    gradients: Matrix

    def with_errors(self, covariance: Covariance, scale: float) -> pd.DataFrame:
        return self.table.assign(standard_error=np.sqrt(scale * covariance.variances(self.gradients)))
