"""Everything that a model file can hold. A kind's name is part of the format, whatever its class is called."""

from ogive import models
from ogive.data.rows import Roles
from ogive.families.catalogue import FAMILIES
from ogive.forecast import Autoregression
from ogive.forecast.calendar import Calendar
from ogive.forecast.memory import Features, Memory
from ogive.models.credibility.hierarchy import Tier
from ogive.models.credibility.regression import Lines
from ogive.models.linear.level_report import LevelReport
from ogive.models.neural import components, inputs, layers
from ogive.models.trees import features
from ogive.pricing import Tariff
from ogive.solvers.covariance import Covariance
from ogive.terms import census, factors, numbers, predictor, spec, splines, term

#: Stored as their attributes, which are their arguments and what fitting added.
ESTIMATORS: dict[str, type] = {
    "autoregression": Autoregression,
    "boosted_trees": models.BoostedTrees,
    "cann": models.CANN,
    "credibility": models.Credibility,
    "ensemble": models.Ensemble,
    "glm": models.GLM,
    "mc_dropout": models.MCDropout,
    "mdn": models.MDN,
    "network": models.Network,
    "stack": models.Stack,
    "stagewise": models.Stagewise,
    "tariff": Tariff,
    "temperature_scaled": models.TemperatureScaled,
}

#: Stored as their fields, and built again by their constructors.
RECORDS: dict[str, type] = {
    "axis": census.Axis,
    "calendar": Calendar,
    "cells": term.Cells,
    "census": census.Census,
    "covariance": Covariance,
    "credibility_lines": Lines,
    "credibility_tier": Tier,
    "folds": models.Folds,
    "formula": spec.Formula,
    "level_report": LevelReport,
    "levels": factors.Levels,
    "linear": numbers.Linear,
    "linear_predictor": predictor.LinearPredictor,
    "mixture_constants": components.Constants,
    "mixture_head": components.MixtureHead,
    "mixture_units": components.Units,
    "network_encoder": inputs.Encoder,
    "network_layers": layers.Layers,
    "network_quantity": inputs.Quantity,
    "polynomial": numbers.Polynomial,
    "roles": Roles,
    "series_features": Features,
    "series_memory": Memory,
    "shrinkage": spec.Shrinkage,
    "spline": splines.Spline,
    "steps": numbers.Steps,
    "term": term.Term,
    "term_spec": spec.TermSpec,
    "training": models.Training,
    "tree_features": features.Features,
    "variable": spec.Variable,
} | {f"{name}_family": type(family) for name, family in FAMILIES.items()}

DTYPES = ("|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f4", "<f8")
