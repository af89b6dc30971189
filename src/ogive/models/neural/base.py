"""What the networks share: their inputs and their training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ogive.arrays import Array, Mask
from ogive.data.outcomes import gathered
from ogive.data.rows import Rows
from ogive.data.sampling import random_rows
from ogive.data.table import Dataset
from ogive.errors import FitError
from ogive.families import MEAN
from ogive.families.mixture import MixtureLikelihood
from ogive.models.estimates import Estimate
from ogive.models.flexible import Flexible
from ogive.models.folds import validation_mask
from ogive.models.neural import slabs
from ogive.models.neural.layers import Layers
from ogive.models.neural.settings import Training, as_training
from ogive.models.sample import Sample
from ogive.predictors import Predictor, Regression, Sum
from ogive.predictors.encoder import Encoder
from ogive.predictors.net import ACTIVATIONS, Net, Perceptron
from ogive.seeds import generator_of
from ogive.sources import InMemory, Source
from ogive.threads import ranges

if TYPE_CHECKING:
    from ogive.models.neural.trainer import Objective


@dataclass(frozen=True)
class Epochs:
    """The loss at each epoch, and the epoch whose weights were kept. Epoch 0 is the start."""

    history: pd.DataFrame
    best: int


class Trained(NamedTuple):
    perceptron: Perceptron
    epochs: Epochs
    #: With a column for each row.
    outputs: Source[Array]
    held_out: Source[Mask]


@dataclass(eq=False, repr=False, kw_only=True)
class Neural(Flexible):
    hidden: int | Sequence[int] = (64, 32)
    activation: str = "silu"
    dropout: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    training: Training | dict[str, Any] | None = None

    history_ = Estimate[pd.DataFrame](lambda model: model.learnt.report.history.copy())
    best_epoch_ = Estimate[int](lambda model: model.learnt.report.best)

    def _streams(self, data: Dataset) -> bool:
        return len(data) > slabs.SLAB_ROWS

    def _hidden(self) -> tuple[int, ...]:
        hidden = tuple(np.atleast_1d(self.hidden).tolist())
        if not all(isinstance(width, int) and width > 0 for width in hidden):
            raise ValueError(f"hidden lists the widths of the hidden layers, such as (64, 32), not {self.hidden!r}.")
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"Unknown activation {self.activation!r}. The activations are {', '.join(ACTIVATIONS)}.")
        if not (0 <= self.dropout < 1 and 0 <= self.l1 < np.inf and 0 <= self.l2 < np.inf):
            raise ValueError("dropout is a share from 0 to below 1, and l1 and l2 are zero or more.")
        return hidden

    def _held_out(self, data: Dataset, rows: Source[Rows], share: float) -> Source[Mask]:
        if not share:
            return rows.map(lambda own: np.zeros(len(own), dtype=bool))
        if data.rows_in_memory is None:
            return random_rows(data, min(share * len(data), slabs.SLAB_ROWS / 4), self.random_state)
        return InMemory(validation_mask(gathered(rows), share, self.random_state))

    def _train(
        self, sample: Sample, rows: Source[Rows], objective: Objective, outputs: int, constants: Array
    ) -> Trained:
        """`rows` are standardised."""
        from ogive.models.neural.trainer import Task, Trainer

        data = sample.book.data
        hidden, settings = self._hidden(), as_training(self.training).for_rows(len(data))
        if len(data) < 2:
            raise FitError("A network cannot be fitted to 1 sample.")
        encoder = Encoder.fit(sample.formula, sample.book, settings.bins or 1)
        sizes, inputs = encoder.sizes, data.batches().map(encoder.read)
        layers = Layers(encoder.pieces.shape[1], len(sizes), 1 + sum(sizes), hidden, outputs, self.activation)
        held_out, mean = self._held_out(data, rows, settings.validation), sample.book.count / len(data)
        rows = rows.map(lambda own: own.but(repeats=own.repeats / mean))
        dealt = slabs.Slabs((inputs & rows & held_out).map(slabs.Slab.of), len(data), self.random_state)
        counts = (rows & held_out).reduce(
            lambda own, held: (float(own.repeats[~held].sum()), float(own.repeats[held].sum()))
        )
        task = Task(layers, objective, constants, encoder.pieces, dealt, counts, mean, self.l1, self.l2, self.dropout)
        weights, history, best = Trainer(task, settings, generator_of(self.random_state)).train()
        perceptron = Perceptron(encoder, self.activation, tuple(layers.split(weights)))
        return Trained(perceptron, Epochs(history, best), inputs.map(lambda own: perceptron.forward(*own)), held_out)

    def layer_weights(self) -> list[Array]:
        """Each layer's matrix of weights, which is what `l1` and `l2` penalise."""
        return [weights.copy() for weights in perceptron_of(self).parts[1::2]]


def perceptron_of(network: Neural) -> Perceptron:
    return next(own.perceptron for own in cast(Regression, network.fitted_).predictors.values() if isinstance(own, Net))


def thinned(network: Neural, masks: tuple[Array, ...]) -> Regression:
    """The network's fit, with its hidden units multiplied by these."""
    fitted, perceptron = cast(Regression, network.fitted_), perceptron_of(network)

    def masked(own: Predictor) -> Predictor:
        if isinstance(own, Sum):
            return Sum(tuple(map(masked, own.parts)))
        return replace(own, masks=masks) if isinstance(own, Net) and own.perceptron is perceptron else own

    return replace(fitted, predictors={name: masked(own) for name, own in fitted.predictors.items()})


def rescaled(fitted: Regression, ratio: float) -> Regression:
    """A network's fit, with rates about this many times as large."""
    if isinstance(fitted.likelihood, MixtureLikelihood):
        return replace(fitted, likelihood=fitted.likelihood.scaled(ratio))
    mean = cast(Net, fitted.predictors[MEAN])
    return (
        fitted
        if fitted.family.link.has_units
        else fitted.with_mean(replace(mean, intercept=mean.intercept + float(np.log(ratio))))
    )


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
    table, perceptron = network.fitted_.read(data).in_memory(), perceptron_of(network)
    (positions, codes), widths = perceptron.encoder.read(table), perceptron.hidden
    dead = []
    for depth in range(1, len(widths) + 1):
        runs = (perceptron.forward(positions[part], codes[part], None, depth) for part in ranges(0, len(table), 50_000))
        ends = np.column_stack([end for values in runs for end in (values.min(axis=1), values.max(axis=1))])
        dead.append(int((np.ptp(ends, axis=1) < 1e-12).sum()))
    return pd.DataFrame({"units": widths, "dead": dead}, pd.RangeIndex(1, len(widths) + 1, name="layer"))
