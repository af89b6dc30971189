"""Minibatch training, with a whole epoch in one compiled loop. The only module that imports JAX."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import optax
import pandas as pd

from ogive.arrays import Array, Codes, Mask, Namespace, floats
from ogive.data.rows import Rows
from ogive.errors import FitError
from ogive.models.neural.layers import Layers
from ogive.models.neural.settings import Training

JAX = Namespace.of(jnp, jax.scipy.special)

_ADAM = optax.scale_by_adam(b2=0.99, eps=1e-7)
_COMPILING = threading.Lock()
#: The prior precision of an embedding, in units of log-likelihood. It shrinks thin levels and leaves thick ones.
_EMBEDDING_PRECISION = 10.0


class Objective(Hashable, Protocol):
    """A loss. It is compiled once per value, so anything that depends on the data comes in `constants`."""

    def losses(self, xp: Namespace, outputs: Array, rows: Rows, constants: Array) -> Array:
        """Minus the log-likelihood of each row, up to a constant. `outputs` has a column per row."""


@dataclass(frozen=True)
class Task:
    layers: Layers
    objective: Objective
    pieces: Array
    positions: Array
    codes: Codes
    rows: Rows
    held_out: Mask
    l1: float
    l2: float
    dropout: float


def _steps(
    layers: Layers, objective: Objective, drops: bool, state: Any, data: Any, batches: Any, count: Any, knobs: Any
) -> Any:
    """`count` steps of Adam. With a learning rate of 0 it only measures, so validation needs no second compilation."""
    numbers, codes, pieces, constants, l1, l2 = data
    rate, averaging, dropout, seed = knobs
    first = len(fields(Rows))

    def loss(flat: Any, step: Any) -> Any:
        batch = numbers[batches[step]]
        rows = Rows(*(batch[:, j] for j in range(first)))
        masks: list[Any] = [1.0] * len(layers.hidden)
        if drops:
            keys = jax.random.split(jax.random.fold_in(jax.random.key(seed.astype(jnp.uint32)), step), len(masks))
            draws = [jax.random.uniform(key, (len(batch), n)) for key, n in zip(keys, layers.hidden, strict=True)]
            masks = [(draw >= dropout) / (1 - dropout) for draw in draws]
        outputs = layers.activations(JAX, layers.split(flat), pieces, batch[:, first:], codes[batches[step]], masks)[-1]
        return (objective.losses(JAX, outputs.T, rows, constants) * rows.repeats).mean()

    def advance(step: Any, carry: Any) -> Any:
        (flat, average, moments), total = carry
        value, gradient = jax.value_and_grad(loss)(flat, step)
        # A batch that overflows moves nothing, and the epoch's loss reports it.
        gradient = jnp.where(jnp.isfinite(gradient), gradient, 0) + l2 * flat + l1 * jnp.sign(flat)
        update, moments = _ADAM.update(gradient, moments)
        flat = flat - rate * update
        return (flat, average + averaging * (flat - average), moments), total + value

    # GPUs would otherwise round the factors of a product to 10 bits.
    with jax.default_matmul_precision("highest"):
        return jax.lax.fori_loop(0, count, advance, (state, jnp.float32(0)))


@lru_cache(maxsize=32)
def _compiled(layers: Layers, objective: Objective, drops: bool, shapes: Any, tree: Any) -> Callable[..., Any]:
    arguments = jax.tree.unflatten(tree, [jax.ShapeDtypeStruct(*shape) for shape in shapes])
    lowered = jax.jit(partial(_steps, layers, objective, drops)).lower(*arguments)
    return lowered.compile({"xla_gpu_deterministic_ops": True} if jax.default_backend() == "gpu" else {})


def _padded(size: int) -> int:
    """One of a few sizes, so that a slightly different number of rows does not compile again."""
    unit = 2 ** max(size.bit_length() - 2, 9)
    return -(-size // unit) * unit


class Trainer:
    """Compiles when it is made, which needs only the number of constants."""

    def __init__(self, task: Task, settings: Training, constants: int, generator: np.random.Generator) -> None:
        assert settings.batch_size is not None
        self.task, self.settings, self.generator = task, settings, generator
        rows, self.blank = task.rows.but(repeats=task.rows.repeats / task.rows.repeats.mean()), len(task.rows)
        # Spare rows copy the first, with no weight, and fill the last batch.
        padding = np.minimum(np.arange(_padded(len(rows) + 1)), len(rows)) % len(rows)
        columns = [getattr(rows, field.name) for field in fields(Rows)]
        numbers = np.column_stack([*columns, task.positions]).astype(np.float32)[padding]
        numbers[len(rows) :, [field.name for field in fields(Rows)].index("repeats")] = 0
        self.weights, self.batch = rows.repeats, min(settings.batch_size, len(padding))
        self.most_batches = len(padding) // self.batch + 1
        flat = task.layers.initial(generator).astype(np.float32)
        self.state = flat, flat, _ADAM.init(flat)
        self.data = [
            numbers,
            task.codes[padding],
            task.pieces.astype(np.float32),
            np.zeros(constants, np.float32),
            *self._penalties(),
        ]
        leaves, tree = jax.tree.flatten((self.state, self.data, *self._arguments(np.zeros(0, dtype=np.intp), 0, 0, 0)))
        shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        with _COMPILING:
            self.steps = _compiled(task.layers, task.objective, task.dropout > 0, shapes, tree)

    def _penalties(self) -> list[Any]:
        l1, l2 = np.zeros((2, len(self.state[0])))
        for weights, values in ((l1, self.task.l1), (l2, 2 * self.task.l2)):
            for part in self.task.layers.split(weights)[1::2]:
                part[:] = values
        self.task.layers.split(l2)[0][:] = _EMBEDDING_PRECISION / self.task.rows.repeats[~self.task.held_out].sum()
        return [l1.astype(np.float32), l2.astype(np.float32)]

    def _arguments(self, order: Codes, rate: float, averaging: float, dropout: float) -> tuple[Any, ...]:
        batches = np.full(self.most_batches * self.batch, self.blank, dtype=np.int32)
        batches[: len(order)] = order
        knobs = np.array([rate, averaging, dropout, self.generator.integers(2**24)], dtype=np.float32)
        return batches.reshape(-1, self.batch), np.int32(-(-len(order) // self.batch)), knobs

    def _run(
        self, state: Any, order: Codes, rate: float = 0, averaging: float = 0, dropout: float = 0
    ) -> tuple[Any, float]:
        state, total = self.steps(state, self.data, *self._arguments(order, rate, averaging, dropout))
        return state, float(total) * self.batch / float(self.weights[order].sum())

    def train(self, constants: Array) -> tuple[Array, pd.DataFrame, int]:
        """The best weights, the history, and the best epoch. Epoch 0 is the start."""
        task, settings = self.task, self.settings
        assert settings.epochs is not None and settings.learning_rate and settings.patience
        self.data[3] = constants.astype(np.float32)
        self.data = jax.device_put(self.data)
        training, held_out = np.flatnonzero(~task.held_out), np.flatnonzero(task.held_out)
        horizon = max(1.0, (settings.averaging or 0) * len(training) / self.batch)

        def validate(state: Any) -> float:
            return self._run((state[1], *state[1:]), held_out)[1] if len(held_out) else np.nan

        state = best = self.state
        history, best_epoch, rate, failures = [(np.nan, validate(state))], 0, settings.learning_rate, 0
        for epoch in range(1, settings.epochs + 1):
            state, loss = self._run(state, self.generator.permutation(training), rate, 1 / horizon, task.dropout)
            history.append((loss, validate(state)))
            if not np.isfinite(loss) or not np.isfinite(np.asarray(state[1])).all():
                state, rate, failures = best, rate / 5, failures + 1
                if failures > 4 or epoch == failures == settings.epochs:
                    raise FitError(
                        "The network's loss is not finite. Lower the learning rate, or check for extreme values."
                    )
            elif not len(held_out) or history[-1][1] < np.nan_to_num(history[best_epoch][1], nan=np.inf) - 1e-6:
                best, best_epoch = state, epoch
            elif epoch - best_epoch >= settings.patience + failures:
                break
        if len(held_out) and not np.isfinite(history[best_epoch][1]):
            raise FitError("The network's held-out loss is not finite. Check for extreme values.")
        table = pd.DataFrame(history, columns=["training_loss", "validation_loss"]).rename_axis("epoch")
        return floats(best[1]), table, best_epoch
