"""What a forecaster remembers of the past, and the columns that it makes of that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Array, floats
from ogive.data.table import Table


@dataclass(frozen=True)
class Memory:
    """The state before one step of each of several series. The last axis runs over those series."""

    #: The latest steps, the most recent first.
    recent: tuple[Array, ...]
    #: A row per window: running means of the steps, of their surprises, and of those surprises' sizes.
    #: The first has no rows where the model does not use it.
    means: Array
    surprises: Array
    sizes: Array

    def take(self, rows: Any) -> Memory:
        return Memory(
            tuple(x[rows] for x in self.recent),
            *(np.ascontiguousarray(x[:, rows]) for x in (self.means, self.surprises, self.sizes)),
        )


@dataclass(frozen=True)
class Features:
    """A step's surprise is its error under a first-order autoregression. Running means are exponentially weighted."""

    lags: tuple[int, ...]
    windows: tuple[int, ...]
    centre: float
    persistence: float
    size: float
    #: What is added before a log is taken, or None if the steps can be negative.
    lift: float | None
    #: Sizes are held within these bounds, so that volatility cannot feed on itself without end.
    bounds: tuple[float, float] = (0.0, np.inf)

    @classmethod
    def fit(cls, x: Array, lags: tuple[int, ...], windows: tuple[int, ...]) -> Features:
        centred = x - x.mean()
        persistence = float(centred[1:] @ centred[:-1] / (centred @ centred))
        size = float(abs(centred[1:] - persistence * centred[:-1]).mean())
        lift = None if x.min() < 0 else 0.0 if x.min() > 0 else float(x[x > 0].min()) / 2
        features = cls(lags, windows, float(x.mean()), persistence, size, lift)
        sizes = features.along(x, None).sizes
        return replace(
            features, bounds=(max(float(sizes.min(initial=size)) / 3, size / 100), 3 * float(sizes.max(initial=size)))
        )

    @property
    def depth(self) -> int:
        return max(self.lags, default=1)

    @cached_property
    def shares(self) -> Array:
        """The weight of the latest step in each running mean, which is then as old on average as a plain window."""
        return 2 / (floats(self.windows)[:, None] + 1)

    def _inputs(self, x: Array, previous: Array) -> tuple[Array, Array, Array]:
        surprise = x - (self.persistence * previous + (1 - self.persistence) * self.centre)
        return x, surprise, abs(surprise)

    def along(self, x: Array, start: Memory | None) -> Memory:
        """The state before each step of one series, and after its last. With no start, the past was average."""
        if start is None:
            flat = (np.full((len(self.windows), 1), value) for value in (self.centre, 0.0, self.size))
            start = Memory((np.array([self.centre]),) * self.depth, *flat)
        padded = np.concatenate([*start.recent[::-1], x])
        recent = tuple(padded[self.depth - k : len(padded) + 1 - k] for k in range(1, self.depth + 1))
        running = np.empty((3, len(self.windows), len(x) + 1))
        firsts = (start.means, start.surprises, start.sizes)
        for out, values, first in zip(running, self._inputs(x, recent[0][:-1]), firsts, strict=True):
            for j, share in enumerate(self.shares[:, 0]):
                out[j] = pd.Series(np.append(first[j], values)).ewm(alpha=share, adjust=False).mean()
        return Memory(recent, *running)

    def advance(self, memory: Memory, x: Array) -> Memory:
        """The state of each series after one more step. It takes over the arrays of the old state."""
        running = memory.means, memory.surprises, memory.sizes
        for rows, new in zip(running, self._inputs(x, memory.recent[0]), strict=True):
            for row, share in zip(rows, self.shares[:, 0], strict=False):
                change = new - row
                change *= share
                row += change
        return Memory((x, *memory.recent[:-1]), *running)

    def table(self, memory: Memory, known: Mapping[str, Any]) -> Table:
        """The columns, each computed when a model first asks for it, and those that are `known` in advance."""

        def size(j: int) -> Array:
            return floats(memory.sizes[j].clip(*self.bounds))

        def log(column: Callable[[], Array], lift: float) -> Array:
            return floats(np.log((column() + lift).clip(1e-300, np.inf)))

        def log_size(j: int) -> Array:
            return np.log(size(j))

        def tilt(j: int) -> Array:
            return floats(memory.surprises[j] / memory.sizes[j].clip(self.bounds[0], np.inf))

        columns: dict[str, Callable[[], Any]] = {
            f"lag_{k}": partial(memory.recent.__getitem__, k - 1) for k in self.lags
        }
        columns |= {
            f"mean_{w}": partial(memory.means.__getitem__, j) for j, w in enumerate(self.windows[: len(memory.means)])
        }
        if self.lift is not None:
            columns |= {f"log_{name}": partial(log, column, self.lift) for name, column in columns.items()}
        for j, w in enumerate(self.windows):
            columns |= {f"size_{w}": partial(size, j), f"log_size_{w}": partial(log_size, j)}
            columns[f"tilt_{w}"] = partial(tilt, j)
        rows = len(memory.recent[0])
        columns |= {name: partial(np.broadcast_to, values, rows) for name, values in known.items()}
        return Table.computed(columns, rows)


def likely_lags(x: Array, most: int) -> int:
    """The order, from 1 to `most`, whose least-squares autoregression has the lowest BIC."""
    z = (x - x.mean()) / x.std()
    columns = np.column_stack([*(z[most - k : len(z) - k] for k in range(1, most + 1)), z[most:]])
    # The triangle's last column holds what each further lag explains.
    gains = floats(np.linalg.qr(columns - columns.mean(axis=0), mode="r"))[:, -1] ** 2
    left = np.cumsum(gains[::-1])[::-1][1:]
    rows = len(columns)
    return 1 + int(np.argmin(rows * np.log(left + 1e-20 * rows) + np.log(rows) * np.arange(len(left))))
