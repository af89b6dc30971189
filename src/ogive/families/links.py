"""Links between a rate and a linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ogive.arrays import Array, Namespace, Number


@dataclass(frozen=True)
class Link:
    name: str
    predictor: Callable[[Array], Array]
    rate: Callable[[Namespace, Array], Array]
    #: The derivative of the rate in the predictor, from the rate.
    slope: Callable[[Array], Number]
    #: The second derivative over the first, from the rate.
    bend: Callable[[Array], Number]
    #: Whether the predictor is in the units of the response. If not, exp(coefficient) is a relativity.
    has_units: bool = False

    def __reduce__(self) -> tuple[Callable[[str], Link], tuple[str]]:
        return link_named, (self.name,)

    def __repr__(self) -> str:
        return repr(self.name)


IDENTITY = Link("identity", lambda mu: mu, lambda xp, eta: eta, lambda mu: 1.0, lambda mu: 0.0, has_units=True)
LOG = Link("log", np.log, lambda xp, eta: xp.exp(eta), lambda mu: mu, lambda mu: 1.0)
# Beyond 36 the chance rounds to 1, and its variance to 0.
LOGIT = Link(
    "logit",
    special.logit,
    lambda xp, eta: xp.expit(xp.clip(eta, -300.0, 36.0)),
    lambda mu: mu * (1 - mu),
    lambda mu: 1 - 2 * mu,
)
CLOGLOG = Link(
    "cloglog",
    lambda mu: np.log(-np.log1p(-mu)),
    lambda xp, eta: -xp.expm1(-xp.exp(xp.clip(eta, -300.0, 3.58))),
    lambda mu: (mu - 1) * np.log1p(-mu),
    lambda mu: 1 + np.log1p(-mu),
)
_LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, CLOGLOG)}


def link_named(name: str) -> Link:
    if name not in _LINKS:
        raise ValueError(f"Unknown link {name!r}. The links are {', '.join(_LINKS)}.")
    return _LINKS[name]
