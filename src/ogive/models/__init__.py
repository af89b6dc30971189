"""The estimators."""

from ogive.models.base import Model
from ogive.models.credibility.estimator import Credibility
from ogive.models.folds import Folds
from ogive.models.linear.glm import GLM
from ogive.models.linear.stagewise import Stagewise

__all__ = ["CANN", "GLM", "MDN", "Credibility", "Folds", "Model", "Network", "Stagewise", "Training"]
