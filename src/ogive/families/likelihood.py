"""What a fit needs in order to turn its predictors into laws."""

from collections.abc import Mapping
from typing import Any, Protocol

from ogive.arrays import Array, Number
from ogive.distributions import Distribution

MEAN, DISPERSION = "mean", "dispersion"
#: By name, each with a value for every row or one for all.
Parameters = Mapping[str, Any]


class Likelihood(Protocol):
    """A `Family`, or something built from families: `WithError` and `MixtureLikelihood`."""

    def parameters(self, etas: Mapping[str, Array]) -> Parameters:
        """From the values of a fit's predictors. The one named "mean" is the expected rate."""

    def distribution(self, parameters: Parameters, exposure: Array, weights: Number) -> Distribution:
        """The law of the average of `weights` totals over `exposure` or, for counts, of their sum."""

    @property
    def description(self) -> str: ...
