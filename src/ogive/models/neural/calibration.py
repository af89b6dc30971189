"""What a mixture must price correctly: its mean, and the layers of its tail that the data can measure.

Likelihood alone spends a mixture's components on the body of the distribution, and can misprice a layer by half.
"""

from dataclasses import dataclass

import numpy as np

from ogive.arrays import NUMPY, Array, dot, floats
from ogive.data.outcomes import count_of
from ogive.data.rows import Rows
from ogive.data.weighted import Weighted
from ogive.families import Support
from ogive.families.mixture import Constants, MixtureHead, Units
from ogive.sources import Source

#: The shares of the claims that lie above the layers' edges. An edge needs `_FEWEST` claims above it.
_EDGES = 0.1 * 3.0 ** -np.arange(8)
_FEWEST = 10
#: The weight of the squared relative error of the mean, against the mean log-likelihood.
_MEAN_WEIGHT = 5.0
#: The same for a layer, as a multiple of what the likelihood itself knows about it.
_LAYER_WEIGHT = 20.0


@dataclass(frozen=True)
class Prices:
    head: MixtureHead
    units: Units
    edges: Array
    #: The observed mean per row, then the observed cost of each layer, and the weight of each.
    targets: Array
    weights: Array

    @classmethod
    def observed(cls, head: MixtureHead, rows: Source[Rows], atoms: Array) -> Prices:
        count, every = count_of(rows), Weighted(rows.map(lambda own: (own.y, own.repeats)))
        mean, edges, above = rows.reduce(lambda own: dot(own.volume, own.rate)) / count, np.zeros(0), np.zeros(0)
        if head.support is Support.POSITIVE and len(head.kinds) > 2:
            claims = every.where(lambda y: y > 0)
            edges = np.unique(claims.quantiles(1 - _EDGES[_EDGES * claims.mass >= _FEWEST]))
            above = every.total(lambda y, repeats: floats([repeats[y >= edge].sum() for edge in edges[1:]])) / count
        costs = np.diff(
            rows.reduce(lambda own: floats([dot(own.observations / count, np.minimum(own.y, edge)) for edge in edges]))
        )
        if head.tied and len(costs):
            costs *= rows.reduce(lambda own: dot(own.volume, np.exp(own.offset))) / count / mean
        units = Units(1.0, 0.0, 1.0, 1.0, 0.0, tuple(atoms.tolist()))
        weights = np.append(0.0 if head.tied else _MEAN_WEIGHT, _LAYER_WEIGHT * above)
        return cls(head, units, edges, np.append(mean, costs), weights)

    def predicted(self, start: Constants, outputs: Array, rows: Rows, layers: bool = True) -> Array:
        """A row for the mean and one for each layer, with a column per row of the data."""
        parts = self.head.parts(NUMPY, outputs, rows.offset, start)
        values = (parts.rate * rows.exposure)[None]
        if layers and len(self.edges) > 1:
            law = self.head.law(parts, rows.exposure, rows.weights, self.units)
            limited = law.limited_mean(self.edges[:, None] * np.ones(len(rows))).reshape(len(self.edges), -1)
            values = np.vstack([values, np.maximum(np.diff(limited, axis=0), 1e-300)])
        return values * rows.weights

    def errors(self, predicted: Array) -> Array:
        """Relative errors, or differences on the real line, along the last axis."""
        targets = self.targets[: predicted.shape[-1]]
        return predicted - targets if self.head.support is Support.REAL else np.log(predicted / targets)
