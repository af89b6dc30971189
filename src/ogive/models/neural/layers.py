"""The network itself: a function of one flat vector of weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ogive.arrays import Array, Codes, Namespace, Number
from ogive.models.neural.settings import ACTIVATIONS

EMBEDDING = 4


@dataclass(frozen=True)
class Layers:
    pieces: int
    slots: int
    levels: int
    hidden: tuple[int, ...]
    outputs: int
    activation: str

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The embeddings, then each layer's weights and biases."""
        widths = [self.pieces + self.slots * EMBEDDING, *self.hidden, self.outputs]
        return [(self.levels, EMBEDDING), *(shape for m, n in pairwise(widths) for shape in ((m, n), (1, n)))]

    def split(self, flat: Array) -> list[Array]:
        ends = np.cumsum([0, *(m * n for m, n in self.shapes)])
        return [flat[a:b].reshape(shape) for (a, b), shape in zip(pairwise(ends), self.shapes, strict=True)]

    def initial(self, generator: np.random.Generator) -> Array:
        """The last layer starts at zero, so that the untrained network adds nothing."""
        flat = np.zeros(sum(m * n for m, n in self.shapes))
        embeddings, *hidden, _, _ = self.split(flat)
        embeddings[1:] = generator.normal(0, 0.1, embeddings[1:].shape)
        for weights, biases in zip(hidden[::2], hidden[1::2], strict=True):
            weights[:] = generator.normal(0, np.sqrt(2 / sum(weights.shape)), weights.shape)
            # With no bias, inputs near zero would leave a ReLU without a gradient.
            biases[:] = 0.1
        return flat

    def activations(
        self,
        xp: Namespace,
        parts: Sequence[Array],
        pieces: Array,
        positions: Array,
        codes: Codes,
        masks: Sequence[Number],
    ) -> list[Array]:
        """The inputs, each hidden layer, and the outputs. `masks` multiply the hidden layers, for dropout."""
        owner, (start, mean, weight) = pieces[:-3], pieces[-3:]
        # In place, where the arrays allow it.
        numbers = positions @ owner
        numbers -= start
        numbers = xp.clip(numbers, 0.0, 1.0)
        numbers -= mean
        numbers *= weight
        values = [xp.concatenate([numbers, parts[0][codes].reshape(len(codes), self.slots * EMBEDDING)], axis=1)]
        for depth, mask in enumerate(masks):
            hidden = values[-1] @ parts[2 * depth + 1]
            hidden += parts[2 * depth + 2]
            hidden = ACTIVATIONS[self.activation](xp, hidden)
            values.append(hidden if isinstance(mask, float) and mask == 1 else hidden * mask)
        return [*values, values[-1] @ parts[-2] + parts[-1]]
