"""A trained network. JAX trains in float32, and NumPy predicts in float64, through the same lines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ogive.arrays import NUMPY, Array, Codes, Namespace, Number
from ogive.data.table import Table
from ogive.predictors.base import Predictor
from ogive.predictors.encoder import Encoder
from ogive.threads import ranges, single_threaded_blas, threaded

ACTIVATIONS: dict[str, Callable[[Namespace, Array], Array]] = {
    "relu": lambda xp, z: xp.relu(z),
    "leaky_relu": lambda xp, z: xp.where(z > 0, z, 0.2 * z),
    "elu": lambda xp, z: xp.where(z > 0, z, xp.expm1(xp.minimum(z, 0.0))),
    "silu": lambda xp, z: z * xp.sigmoid(z),
    "gelu": lambda xp, z: z * xp.sigmoid(z * (1.5957691216 + 0.0713548162 * z * z)),
    "tanh": lambda xp, z: xp.tanh(z),
}


def activations(
    xp: Namespace,
    activation: str,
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
    values = [
        xp.concatenate([numbers, parts[0][codes].reshape(len(codes), codes.shape[1] * parts[0].shape[1])], axis=1)
    ]
    for depth, mask in enumerate(masks):
        hidden = values[-1] @ parts[2 * depth + 1]
        hidden += parts[2 * depth + 2]
        hidden = ACTIVATIONS[activation](xp, hidden)
        values.append(hidden if isinstance(mask, float) and mask == 1 else hidden * mask)
    return [*values, values[-1] @ parts[-2] + parts[-1]]


def bounded(xp: Namespace, output: Array, bound: float | None) -> Array:
    return output if bound is None else bound * xp.tanh(output / bound)


@dataclass(frozen=True)
class Perceptron:
    encoder: Encoder
    activation: str
    #: The embeddings, then each layer's weights and biases.
    parts: tuple[Array, ...]

    @property
    def hidden(self) -> list[int]:
        return [weights.shape[1] for weights in self.parts[1:-2:2]]

    def forward(self, positions: Array, codes: Codes, masks: Sequence[Number] | None = None, depth: int = -1) -> Array:
        """One layer's values, with a column per row."""
        pieces, masks = self.encoder.pieces, masks or [1.0] * len(self.hidden)

        def run(rows: slice) -> Array:
            return activations(NUMPY, self.activation, self.parts, pieces, positions[rows], codes[rows], masks)[depth].T

        with single_threaded_blas():
            return np.concatenate(threaded(run, ranges(0, len(codes), 512)), axis=1)


@dataclass(frozen=True)
class Net(Predictor):
    """The intercept plus `unit` times one output, held within +- `bound`. With no `output`, all of them as they are."""

    perceptron: Perceptron
    output: int | None
    intercept: float = 0.0
    unit: float = 1.0
    bound: float | None = None
    #: What multiplies each hidden layer, in one pass of dropout.
    masks: tuple[Array, ...] | None = None

    def predict(self, table: Table, start: Array) -> Array:
        outputs = self.perceptron.forward(*self.perceptron.encoder.read(table), self.masks)
        if self.output is None:
            return outputs
        return start + self.intercept + self.unit * bounded(NUMPY, outputs[self.output], self.bound)
