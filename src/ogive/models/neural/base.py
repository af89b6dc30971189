"""What the networks share: inputs, training, and running the weights."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, Codes, Mask, Number
from ogive.chunked import each, filled, is_chunked
from ogive.data.rows import Rows
from ogive.data.table import Table
from ogive.errors import FitError
from ogive.models.base import Sample
from ogive.models.flexible import Flexible
from ogive.models.folds import validation_mask
from ogive.models.neural import slabs
from ogive.models.neural.inputs import Encoder
from ogive.models.neural.layers import Layers
from ogive.models.neural.settings import ACTIVATIONS, Training, as_training
from ogive.seeds import generator_of
from ogive.threads import ranges, single_threaded_blas, threaded

if TYPE_CHECKING:
    from ogive.models.neural.trainer import Objective


class Neural(Flexible):
    hidden: int | Sequence[int]
    activation: str
    dropout: float
    l1: float
    l2: float
    training: Training | dict[str, Any] | None

    #: The loss at each epoch, and the epoch whose weights were kept. Epoch 0 is the start.
    history_: pd.DataFrame
    best_epoch_: int
    #: What multiplies each hidden layer. Only the passes of MCDropout change it.
    _masks: Sequence[Number]

    def _takes_chunks(self, table: Table) -> bool:
        return len(table) > slabs.SLAB_ROWS

    def _hidden(self) -> tuple[int, ...]:
        hidden = tuple(np.atleast_1d(self.hidden).tolist())
        if not all(isinstance(width, int) and width > 0 for width in hidden):
            raise ValueError(f"hidden lists the widths of the hidden layers, such as (64, 32), not {self.hidden!r}.")
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"Unknown activation {self.activation!r}. The activations are {', '.join(ACTIVATIONS)}.")
        if not (0 <= self.dropout < 1 and 0 <= self.l1 < np.inf and 0 <= self.l2 < np.inf):
            raise ValueError("dropout is a share from 0 to below 1, and l1 and l2 are zero or more.")
        return hidden

    def _train(
        self, sample: Sample, rows: Rows, objective: "Objective", outputs: int, constants: Array
    ) -> tuple[Array, Mask]:
        """Train on standardised `rows`. Returns the outputs for them, and which were held out."""
        from ogive.models.neural.trainer import Task, Trainer

        hidden, settings = self._hidden(), as_training(self.training).for_rows(len(rows))
        if len(rows) < 2:
            raise FitError("A network cannot be fitted to 1 sample.")
        self._encoder = encoder = Encoder.fit(sample.formula, sample.table, sample.rows, settings.bins or 1)
        sizes, inputs = encoder.sizes, each(encoder.read, sample.table)
        self._layers = Layers(encoder.pieces.shape[1], len(sizes), 1 + sum(sizes), hidden, outputs, self.activation)
        self._masks, held_out = [1.0] * len(hidden), filled(rows.y, 0.0) > 0
        if settings.validation:
            share = (
                min(settings.validation, slabs.SLAB_ROWS / 4 / len(rows)) if is_chunked(rows) else settings.validation
            )
            held_out = validation_mask(rows, share, self.random_state)
        mean = float(rows.repeats.mean())
        repeats = rows.repeats / mean
        dealt = slabs.Slabs(inputs, rows.but(repeats=repeats), held_out, self.random_state)
        counts = float(repeats[~held_out].sum()), float(repeats[held_out].sum())
        task = Task(
            self._layers, objective, constants, encoder.pieces, dealt, counts, mean, self.l1, self.l2, self.dropout
        )
        trainer = Trainer(task, settings, generator_of(self.random_state))
        self._weights, self.history_, self.best_epoch_ = trainer.train()
        return each(lambda own: self._forward(*own), inputs), held_out

    def _forward(self, positions: Array, codes: Codes, depth: int = -1) -> Array:
        """One layer's values, with a column per row."""
        parts = self._layers.split(self._weights)

        def run(part: slice) -> Array:
            return self._layers.activations(
                NUMPY, parts, self._encoder.pieces, positions[part], codes[part], self._masks
            )[depth].T

        with single_threaded_blas():
            return np.concatenate(threaded(run, ranges(0, len(codes), 512)), axis=1)

    @abstractmethod
    def _rescale(self, ratio: float) -> None:
        """Multiply the predicted rates by about this ratio."""

    def layer_weights(self) -> list[Array]:
        """Each layer's matrix of weights, which is what `l1` and `l2` penalise."""
        self._require_fitted()
        return self._layers.split(self._weights.copy())[1::2]

    def _outputs(self, table: Table) -> Array:
        return self._forward(*self._encoder.read(table))


def dead_units(network: Neural, data: Any) -> pd.DataFrame:
    """For each hidden layer of a fitted network, how many units are dead: the same on every row of `data`.

    Examples
    --------
    >>> import ogive as og
    >>> houses = og.datasets.simulate_houses()
    >>> network = og.Network("price ~ block", hidden=[8], activation="tanh").fit(houses)
    >>> dead_units(network, houses)["dead"].tolist()
    [0]
    """
    if not isinstance(network, Neural):
        raise TypeError(f"dead_units takes a Network, CANN or MDN, not a {type(network).__name__}.")
    table, widths = network._table(data).in_memory(), network._layers.hidden
    positions, codes = network._encoder.read(table)
    dead = []
    for depth in range(1, len(widths) + 1):
        chunks = (network._forward(positions[part], codes[part], depth) for part in ranges(0, len(table), 50_000))
        ends = np.column_stack([end for values in chunks for end in (values.min(axis=1), values.max(axis=1))])
        dead.append(int((np.ptp(ends, axis=1) < 1e-12).sum()))
    return pd.DataFrame({"units": widths, "dead": dead}, pd.RangeIndex(1, len(widths) + 1, name="layer"))
