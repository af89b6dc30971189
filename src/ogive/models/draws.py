"""Models as they might have come out from other data, for the risk that lies in their parameters."""

import copy
from dataclasses import replace

import numpy as np

from ogive.models.base import Model
from ogive.models.credibility.estimator import Credibility
from ogive.models.ensemble import Committee
from ogive.models.linear.glm import GLM
from ogive.models.stack import Stack


def knows_its_error(model: Model) -> bool:
    if isinstance(model, Stack):
        return any(map(knows_its_error, model.members_))
    return isinstance(model, GLM | Credibility | Committee) or (
        model.base_ is not None and knows_its_error(model.base_)
    )


def draw(model: Model, number: int, generator: np.random.Generator) -> Model:
    """One plausible model. An ensemble's members take turns, by `number`; a model with no known error stays."""
    if isinstance(model, Committee) and not isinstance(model, Stack):
        return model.members_[number % len(model.members_)]
    if not knows_its_error(model):
        return model
    twin = copy.copy(model)
    if isinstance(twin, Stack):
        twin.members_ = [draw(member, number, generator) for member in twin.members_]
    elif isinstance(twin, GLM):
        twin._beta = twin._beta + twin._scale**0.5 * twin._covariance.sample(generator)
    elif isinstance(twin, Credibility):
        _redraw_levels(twin, generator)
    # A fit on top of a base has already corrected the base's level, so only a network is left to inherit its error.
    elif twin.base_ is not None:
        twin.base_ = draw(twin.base_, number, generator)
    return twin


def _redraw_levels(model: Credibility, generator: np.random.Generator) -> None:
    """From the top down: a level shares its parent's error to the extent that it leans on the parent."""
    if model._slopes:
        values, vectors = np.linalg.eigh(model._lines.errors)
        noise = np.einsum("gjk,gk->gj", vectors, np.sqrt(values.clip(0)) * generator.normal(size=values.shape))
        model._lines = replace(
            model._lines, coefficients=model._lines.coefficients + noise, errors=0 * model._lines.errors
        )
        return
    error, tiers = generator.normal(0, model._error**0.5, 1), []
    model.collective_, model._error = model.collective_ + float(error[0]), 0.0
    for parents, tier in zip(model._parents(), model._tiers, strict=True):
        error = (1 - tier.z) * error[parents] + generator.normal(0, np.sqrt((1 - tier.z) * tier.variance))
        estimate = tier.estimate + error
        if not model.family_.real:
            estimate = np.clip(
                estimate, 1e-6 * tier.estimate, np.inf if model._ratio else model.family_.ceiling * (1 - 1e-9)
            )
        tiers.append(replace(tier, estimate=estimate, error=0 * tier.error))
    model._tiers = tiers
