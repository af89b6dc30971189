"""The estimators."""

from ogive.models.base import Model
from ogive.models.credibility.estimator import Credibility
from ogive.models.ensemble import Ensemble, MCDropout
from ogive.models.folds import Folds
from ogive.models.linear.glm import GLM
from ogive.models.linear.stagewise import Stagewise
from ogive.models.neural.base import dead_units
from ogive.models.neural.mdn import MDN
from ogive.models.neural.network import CANN, Network
from ogive.models.neural.settings import Training
from ogive.models.stack import Stack
from ogive.models.temperature import TemperatureScaled
from ogive.models.trees.estimator import BoostedTrees

__all__ = [
    "CANN",
    "GLM",
    "MDN",
    "BoostedTrees",
    "Credibility",
    "Ensemble",
    "Folds",
    "MCDropout",
    "Model",
    "Network",
    "Stack",
    "Stagewise",
    "TemperatureScaled",
    "Training",
    "dead_units",
]
