"""A network's weights as one flat vector, for training."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ogive.arrays import Array

#: The width of each level's embedding.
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
