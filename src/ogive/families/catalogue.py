"""Families by name."""

from collections.abc import Sequence
from dataclasses import replace

from ogive.families.amounts import Gamma, InverseGaussian, LogNormal, Tweedie
from ogive.families.base import Family
from ogive.families.counts import Binomial, NegativeBinomial, Poisson
from ogive.families.links import link_named
from ogive.families.support import Support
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


def common_family(families: Sequence[Family], has_zeros: bool) -> Family:
    """One family whose deviance can judge the means of all of these."""
    if any(family.support is Support.REAL for family in families):
        return Normal()
    if all(family.support.is_count for family in families):
        return Binomial() if all(family.support is Support.SUCCESSES for family in families) else Poisson()
    powers = [family.shape["power"] for family in families if "power" in family.shape]
    return tweedie(powers[0] if powers else 1.5) if powers or has_zeros else Gamma()
