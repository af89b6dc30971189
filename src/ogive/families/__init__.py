"""Likelihoods turn linear predictors into distributions, and give every learner its loss."""

from ogive.families.base import Family
from ogive.families.catalogue import common_family, family_named, tweedie
from ogive.families.choosing import likely_family
from ogive.families.likelihood import DISPERSION, MEAN, Likelihood
from ogive.families.links import Link
from ogive.families.support import Support

__all__ = [
    "DISPERSION",
    "MEAN",
    "Family",
    "Likelihood",
    "Link",
    "Support",
    "common_family",
    "family_named",
    "likely_family",
    "tweedie",
]
