"""Minibatch training, with a whole epoch in one compiled loop."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd

from ogive.arrays import Array, Codes, Namespace, floats
from ogive.data.rows import Rows
from ogive.errors import FitError
from ogive.models.neural.compiling import compiled
from ogive.models.neural.layers import Layers
from ogive.models.neural.namespace import JAX
from ogive.models.neural.settings import Training
from ogive.models.neural.slabs import Slabs
from ogive.predictors.net import activations

_ADAM = optax.scale_by_adam(b2=0.99, eps=1e-7)
_WARM_UP = 150
#: The precisions of normal priors on the embeddings and the weights. They fade as the data grow, so they shrink thin
#: levels and small samples, and leave the rest.
_EMBEDDING_PRECISION, _WEIGHT_PRECISION = 10.0, 0.7


class Objective(Hashable, Protocol):
    """A loss. It is compiled once per value, so anything that depends on the data comes in `constants`."""

    def losses(self, xp: Namespace, outputs: Array, rows: Rows, constants: Array) -> Array:
        """Minus the log-likelihood of each row, up to a constant. `outputs` has a column per row."""


@dataclass(frozen=True)
class Task:
    layers: Layers
    objective: Objective
    constants: Array
    pieces: Array
    slabs: Slabs
    #: The repeats of the rows that train, and of those held out, with a mean of 1 over all; and the true mean.
    counts: tuple[float, float]
    mean_repeats: float
    l1: float
    l2: float
    dropout: float


def _epoch(
    layers: Layers, objective: Objective, drops: bool, state: Any, data: Any, order: Any, count: Any, knobs: Any
) -> Any:
    """`count` steps of Adam through the rows in `order`, then the loss of the averaged weights on the held-out rows."""
    numbers, codes, held_out, pieces, constants, l1, l2 = data
    rate, averaging, dropout, seed = knobs
    first = len(fields(Rows))

    # Traced once for training and validation, where their batches are of one size.
    @partial(jax.jit, inline=True)
    def loss(parts: Any, batch: Any, codes: Any, masks: Any) -> Any:
        rows = Rows(*(batch[:, j] for j in range(first)))
        outputs = activations(JAX, layers.activation, parts, pieces, batch[:, first:], codes, masks)[-1]
        return (objective.losses(JAX, outputs.T, rows, constants) * rows.repeats).mean()

    # Shuffling all the rows at once is far quicker than gathering each batch.
    batches, batch_codes, whole = numbers[order], codes[order], [1.0] * len(layers.hidden)

    def advance(step: Any, carry: Any) -> Any:
        (flat, average, moments), total = carry
        masks: list[Any] = whole
        if drops:
            keys = jax.random.split(jax.random.fold_in(jax.random.key(seed.astype(jnp.uint32)), step), len(masks))
            draws = [jax.random.uniform(key, (order.shape[1], n)) for key, n in zip(keys, layers.hidden, strict=True)]
            masks = [(draw >= dropout) / (1 - dropout) for draw in draws]
        value, slopes = jax.value_and_grad(loss)(layers.split(flat), batches[step], batch_codes[step], masks)
        gradient = jnp.concatenate([slope.ravel() for slope in slopes])
        # At first the data have no pull on the inner layers, and a ridge at full strength would empty them.
        fade = jnp.minimum(moments.count / _WARM_UP, 1.0) ** 4
        # A batch that overflows moves nothing, and the epoch's loss reports it.
        gradient = jnp.where(jnp.isfinite(gradient), gradient, 0) + fade * l2 * flat + l1 * jnp.sign(flat)
        update, moments = _ADAM.update(gradient, moments)
        flat = flat - rate * update
        return (flat, average + averaging * (flat - average), moments), total + value

    # GPUs would otherwise round the factors of a product to 10 bits.
    with jax.default_matmul_precision("highest"):
        state, total = jax.lax.fori_loop(0, count, advance, (state, jnp.float32(0)))
        parts = layers.split(state[1])
        checks = jax.lax.map(lambda rows: loss(parts, numbers[rows], codes[rows], whole), held_out)
    return state, total * order.shape[1], checks * held_out.shape[1]


def _padded(size: int) -> int:
    """One of a few sizes, so that a slightly different number of rows does not compile again."""
    unit = 1 << max(size.bit_length() - 3, 9)
    return -(-size // unit) * unit


class Trainer:
    def __init__(self, task: Task, settings: Training, generator: np.random.Generator) -> None:
        assert settings.batch_size is not None
        self.task, self.settings, self.generator = task, settings, generator
        self.batch = min(settings.batch_size, _padded(task.slabs.most))
        self.steps = -(-task.slabs.most // self.batch)
        flat = task.layers.initial(generator).astype(np.float32)
        self.state = flat, flat, optax.ScaleByAdamState(np.int32(0), 0 * flat, 0 * flat)
        self.fixed = [task.pieces.astype(np.float32), task.constants.astype(np.float32), *self._penalties()]
        self.loaded = -1
        fixed = task.layers, task.objective, task.dropout > 0
        self.epoch = compiled(_epoch, fixed, (self.state, *self._arguments(0, 0.0, False)))

    def _penalties(self) -> list[Any]:
        l1, l2 = np.zeros((2, len(self.state[0])))
        count = self.task.counts[0] * self.task.mean_repeats
        for weights, values in ((l1, self.task.l1), (l2, 2 * self.task.l2 + _WEIGHT_PRECISION / count)):
            for part in self.task.layers.split(weights)[1::2]:
                part[:] = values
        self.task.layers.split(l2)[0][:] = _EMBEDDING_PRECISION / count
        return [l1.astype(np.float32), l2.astype(np.float32)]

    def _load(self, number: int) -> None:
        slabs, slab = self.task.slabs, self.task.slabs[number]
        self.loaded, self.spare, self.training = number, len(slab.codes), np.flatnonzero(~slab.held_out)
        # Spare rows copy the first, with no weight, and fill the last batch.
        padding = np.minimum(np.arange(_padded(slabs.most + slabs.held + 1)), self.spare) % self.spare
        numbers = slab.numbers[padding]
        numbers[self.spare :, [field.name for field in fields(Rows)].index("repeats")] = 0
        held_out = self._batches(np.flatnonzero(slab.held_out), max(self.batch, 256), slabs.held)
        self.data = jax.device_put([numbers, slab.codes[padding], held_out, *self.fixed])

    def _batches(self, order: Codes, size: int, most: int) -> Codes:
        batches = np.full((-(-_padded(most or 1) // size), size), self.spare, dtype=np.int32)
        batches.ravel()[: len(order)] = order
        return batches

    def _arguments(self, slab: int, rate: float, trains: bool) -> tuple[Any, ...]:
        if slab != self.loaded:
            self._load(slab)
        averaging = 1 / max(1.0, (self.settings.averaging or 0) * self.steps)
        knobs = np.array([rate, averaging, self.task.dropout, self.generator.integers(2**24)], dtype=np.float32)
        order = self._batches(self.generator.permutation(self.training), self.batch, self.task.slabs.most)
        return self.data, order, np.int32(-(-len(self.training) // self.batch) * trains), knobs

    def train(self) -> tuple[Array, pd.DataFrame, int]:
        """The best weights, the history, and the best epoch. Epoch 0 is the start."""
        settings, validates = self.settings, self.task.slabs.held > 0
        assert settings.epochs is not None and settings.learning_rate and settings.patience
        counts, slabs = [count or np.nan for count in self.task.counts], len(self.task.slabs)
        state = best = self.state
        history, best_epoch, lowest, rate, failures = [], 0, np.inf, settings.learning_rate, 0
        arguments = self._arguments(0, rate, False)
        for epoch in range(settings.epochs + 1):
            total = 0.0
            for slab in range(slabs if epoch else 1):
                state, own, checks = self.epoch(state, *arguments)
                # The next shuffle is drawn while this slab runs.
                arguments = self._arguments((slab + 1) % slabs if epoch else 0, rate, True)
                total += float(own)
            loss, check = total / counts[0], float(floats(checks).sum()) / counts[1]
            history.append((loss if epoch else np.nan, check))
            if not np.isfinite(loss) or not np.isfinite(np.asarray(state[1])).all():
                state, rate, failures = best, rate / 5, failures + 1
                arguments = self._arguments(0, rate, True)
                if failures > 4 or failures == settings.epochs:
                    raise FitError(
                        "The network's loss is not finite. Lower the learning rate, or check for extreme values."
                    )
            elif not validates or check < lowest - 1e-6:
                best, best_epoch, lowest = state, epoch, check
            elif epoch - best_epoch >= settings.patience + failures:
                break
        if validates and not np.isfinite(lowest):
            raise FitError("The network's held-out loss is not finite. Check for extreme values.")
        table = pd.DataFrame(history, columns=["training_loss", "validation_loss"]).rename_axis("epoch")
        return floats(best[1]), table, best_epoch
