"""Batches of probability laws, one law per row."""

from ogive.distributions.amounts import Gamma, InverseGaussian, LogNormal, Lomax
from ogive.distributions.base import Distribution
from ogive.distributions.counts import Binomial, NegativeBinomial, Poisson
from ogive.distributions.empirical import Empirical
from ogive.distributions.mixture import Mixture
from ogive.distributions.symmetric import Normal, StudentT
from ogive.distributions.tweedie import Tweedie

__all__ = [
    "Binomial",
    "Distribution",
    "Empirical",
    "Gamma",
    "InverseGaussian",
    "LogNormal",
    "Lomax",
    "Mixture",
    "NegativeBinomial",
    "Normal",
    "Poisson",
    "StudentT",
    "Tweedie",
]
