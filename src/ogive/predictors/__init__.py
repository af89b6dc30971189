"""What a fit leaves behind: immutable predictors, and the `Fitted` that joins them to a likelihood."""

from ogive.predictors.base import Constant, Predictor, Sum, Tabular
from ogive.predictors.fitted import Blend, Fitted, Recorded, Regression

__all__ = ["Blend", "Constant", "Fitted", "Predictor", "Recorded", "Regression", "Sum", "Tabular"]
