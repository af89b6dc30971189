"""Families by name, and the one that suits a response."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ogive.arrays import Array
from ogive.families.amounts import Gamma, InverseGaussian, LogNormal, Tweedie
from ogive.families.base import Family
from ogive.families.counts import Binomial, NegativeBinomial, Poisson
from ogive.families.links import link_named
from ogive.families.symmetric import Normal, StudentT

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Normal(),
        StudentT(),
        Binomial(),
        Poisson(),
        NegativeBinomial(),
        Gamma(),
        InverseGaussian(),
        LogNormal(),
        Tweedie(),
    )
}


def tweedie(power: float) -> Family:
    """The Tweedie family with a chosen power between 1 and 2. The name "tweedie" estimates the power.

    Examples
    --------
    >>> tweedie(power=1.6)
    tweedie(power=1.6)
    """
    if not 1 < power < 2:
        raise ValueError(f"The Tweedie power must lie strictly between 1 (poisson) and 2 (gamma), not {power}.")
    return Tweedie(power=float(power), power_is_given=True)


def family_named(family: str | Family, link: str | None = None) -> Family:
    if not isinstance(family, Family):
        if not isinstance(family, str) or family not in FAMILIES:
            raise ValueError(f"Unknown family {family!r}. The families are {', '.join(FAMILIES)}.")
        family = FAMILIES[family]
    if link is None:
        return family
    if link not in family.links:
        raise ValueError(f"The {family.name} family takes the links {', '.join(family.links)}, not {link!r}.")
    return replace(family, link=link_named(link))


def likely_family(y: Array, exposure: Array | None, weights: Array | None) -> str:
    """The usual family for a response that looks like this one."""
    if y.min() < 0:
        return "normal"
    if y.min() > 0 and (y.min() > 10 or not _whole(y) or (y > 30).mean() > 0.5):
        return "gamma"
    totals = y if weights is None else y * weights
    if exposure is None and y.max() <= 1 and _whole(totals) and (weights is None or _whole(weights)):
        return "binomial"
    # Whole amounts of money are not counts: among counts, the small ones occur.
    if (
        _whole(totals)
        and (totals.max() == 0 or totals[totals > 0].min() <= 10)
        and (totals > 100).sum() <= (totals > 0).sum() / 2
    ):
        return "poisson"
    return "gamma" if y.min() > 0 else "tweedie"


def common_family(families: Sequence[Family], y: Array) -> Family:
    """One family whose deviance can judge the means of all of these."""
    if any(family.real for family in families):
        return Normal()
    if all(family.counts for family in families):
        return Binomial() if all(family.ceiling == 1 for family in families) else Poisson()
    powers = [family.shape["power"] for family in families if "power" in family.shape]
    return tweedie(powers[0] if powers else 1.5) if powers or not y.all() else Gamma()


def _whole(values: Array) -> bool:
    return bool((abs(values - np.round(values)) < 1e-6).all())
