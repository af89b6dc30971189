"""The rows that a network trains on, in slabs that each fit in memory."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ogive.arrays import Array, Codes, Mask
from ogive.data.partitions import Scratch
from ogive.data.rows import Rows
from ogive.seeds import generator_of
from ogive.sources import InMemory, Source

#: Chunked rows are dealt at random into slabs of about this many. With fewer, they are all held in memory.
SLAB_ROWS = 1_000_000


@dataclass(frozen=True)
class Slab:
    #: In float32: a column for each field of `Rows`, then the inputs' positions.
    numbers: Any
    codes: Codes
    held_out: Mask

    @classmethod
    def of(cls, inputs: tuple[Array, Codes], rows: Rows, held_out: Mask) -> Slab:
        columns = [*(getattr(rows, field.name)[:, None] for field in fields(Rows)), inputs[0]]
        return cls(np.concatenate(columns, axis=1, dtype=np.float32), inputs[1], held_out)


class Slabs:
    """A shuffle on disk, so that each slab is a fair sample however the data are sorted. All have the held-out rows."""

    def __init__(self, batches: Source[Slab], rows: int, seed: int | None) -> None:
        self._only: Slab | None = None
        #: The number of rows that train in each slab, and then the number held out.
        self._sizes = np.zeros(-(-rows // SLAB_ROWS) + 1, int)
        if isinstance(batches, InMemory):
            self._only, self._sizes = batches.values[0], np.bincount(batches.values[0].held_out, minlength=2)
        else:
            self._scratch, generator = Scratch(), generator_of(seed)
            for chunk in batches.stream(lambda own: own):
                self._deal(chunk, generator)
        self.most, self.held = int(self._sizes[:-1].max()), int(self._sizes[-1])

    def __len__(self) -> int:
        return len(self._sizes) - 1

    def _deal(self, chunk: Slab, generator: np.random.Generator) -> None:
        self._cut, records = chunk.numbers.shape[1], np.hstack([chunk.numbers.view(np.int32), chunk.codes])
        self._width = records.shape[1]
        slabs = np.where(chunk.held_out, len(self), generator.integers(len(self), size=len(records)))
        sizes = np.bincount(slabs, minlength=len(self) + 1)
        self._sizes += sizes
        for i, part in enumerate(np.split(records[np.argsort(slabs, kind="stable")], np.cumsum(sizes)[:-1])):
            with (self._scratch.path / str(i)).open("ab") as file:
                file.write(part.data)

    def __getitem__(self, i: int) -> Slab:
        if self._only is not None:
            return self._only
        records = np.concatenate([np.fromfile(self._scratch.path / str(j), np.int32) for j in (i, len(self))])
        records = records.reshape(-1, self._width)
        numbers, codes = records[:, : self._cut].view(np.float32), records[:, self._cut :]
        return Slab(numbers, codes, np.arange(len(records)) >= self._sizes[i])
