"""Rows that are too many for memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np

from ogive.sources.source import Merge, Source, add
from ogive.sources.workers import Workers


def _as_given(*pieces: Any) -> tuple[Any, ...]:
    return pieces


@dataclass(frozen=True)
class Chunks[*Batch](Source[*Batch]):
    """A batch for each chunk of Parquet files or of a Dask frame."""

    workers: Workers
    #: For each chunk, what its batch is made from: small values, and the workers' handles to large ones.
    pieces: Sequence[tuple[Any, ...]]
    make: Callable[..., tuple[Any, ...]] = _as_given

    @staticmethod
    def of[T](workers: Workers, values: Sequence[T]) -> Chunks[T]:
        return Chunks(workers, [(value,) for value in values])

    def __reduce__(self) -> NoReturn:
        raise TypeError("A function of one batch cannot hold all the chunks.")

    def reduce[T](self, function: Callable[[*Batch], T], merge: Merge = add) -> T:
        return cast(T, self.workers.reduce(partial(_run, function, self.make), self.pieces, merge))

    def stream[T](self, function: Callable[[*Batch], T]) -> Iterator[T]:
        return self.workers.stream(partial(_run, function, self.make), self.pieces)

    def map[T](self, function: Callable[[*Batch], T]) -> Chunks[T]:
        make = self.make
        return Chunks(self.workers, self.pieces, lambda *pieces: (function(*make(*pieces)),))

    def keep(self) -> Chunks[*Batch]:
        handles = self.workers.keep(partial(_run, _as_given, self.make), self.pieces)
        return Chunks(self.workers, [(handle,) for handle in handles], lambda batch: batch)

    def __and__[T](self, other: Source[T]) -> Chunks[*Batch, T]:
        assert isinstance(other, Chunks)
        first, second, cut = self.make, other.make, len(self.pieces[0])
        pieces = [a + b for a, b in zip(self.pieces, other.pieces, strict=True)]
        return Chunks(self.workers, pieces, lambda *both: first(*both[:cut]) + second(*both[cut:]))


def _run[T](function: Callable[..., T], make: Callable[..., tuple[Any, ...]], *pieces: Any) -> T:
    # A trial value may overflow, and the caller's own state does not reach other threads.
    with np.errstate(all="ignore"):
        return function(*make(*pieces))
