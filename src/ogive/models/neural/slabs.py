"""The rows that a network trains on, in slabs that each fit in memory."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ogive.arrays import Array, Codes, Mask
from ogive.chunked import is_chunked, stream
from ogive.data.partitions import Scratch
from ogive.data.rows import Rows
from ogive.seeds import generator_of

#: Chunked rows are dealt at random into slabs of about this many. With fewer, they are all held in memory.
SLAB_ROWS = 1_000_000


@dataclass(frozen=True)
class Slab:
    #: In float32: a column for each field of `Rows`, then the inputs' positions.
    numbers: Any
    codes: Codes
    held_out: Mask


def _slab(inputs: tuple[Array, Codes], rows: Rows, held_out: Mask) -> Slab:
    columns = [*(getattr(rows, field.name)[:, None] for field in fields(Rows)), inputs[0]]
    return Slab(np.concatenate(columns, axis=1, dtype=np.float32), inputs[1], held_out)


class Slabs:
    """A shuffle on disk, so that each slab is a fair sample however the data are sorted. All have the held-out rows."""

    def __init__(self, inputs: tuple[Array, Codes], rows: Rows, held_out: Mask, seed: int | None) -> None:
        self._only = None if is_chunked(rows) else _slab(inputs, rows, held_out)
        #: The number of rows that train in each slab, and then the number held out.
        self._sizes = (
            np.bincount(held_out, minlength=2) if self._only else np.zeros(-(-len(rows) // SLAB_ROWS) + 1, int)
        )
        if self._only is None:
            self._scratch, generator = Scratch(), generator_of(seed)
            for chunk in stream(_slab, inputs, rows, held_out):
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
