"""What a pass over the rows starts from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np

Merge = Callable[[Any, Any], Any]


def add(a: Any, b: Any) -> Any:
    """The sum, or for tuples the sum of each entry."""
    return tuple(map(add, a, b, strict=True)) if isinstance(a, tuple) else a + b


class Source[*Batch](ABC):
    """Rows in batches. A batch is one or more plain values for the same rows, which a function gets as arguments.

    A function may be sent to a cluster, so it must not hold a source, or anything else that is large.
    """

    @abstractmethod
    def reduce[T](self, function: Callable[[*Batch], T], merge: Merge = add) -> T:
        """One pass: the function's results for the batches, merged in order."""

    @abstractmethod
    def stream[T](self, function: Callable[[*Batch], T]) -> Iterator[T]:
        """One pass: the function's result for each batch in turn."""

    @abstractmethod
    def map[T](self, function: Callable[[*Batch], T]) -> Source[T]:
        """The function of each batch. In memory it is worked out now, and otherwise afresh in each pass."""

    @abstractmethod
    def keep(self) -> Source[*Batch]:
        """The same batches, worked out once and held on disk or on the cluster."""

    @abstractmethod
    def __and__[T](self, other: Source[T]) -> Source[*Batch, T]:
        """Each batch with the other source's value for the same rows."""


class InMemory[*Batch](Source[*Batch]):
    """All the rows as one batch."""

    def __init__(self, *values: *Batch) -> None:
        self.values = values

    def reduce[T](self, function: Callable[[*Batch], T], merge: Merge = add) -> T:
        return function(*self.values)

    def stream[T](self, function: Callable[[*Batch], T]) -> Iterator[T]:
        yield function(*self.values)

    def map[T](self, function: Callable[[*Batch], T]) -> Source[T]:
        return InMemory(function(*self.values))

    def keep(self) -> Source[*Batch]:
        return self

    def __and__[T](self, other: Source[T]) -> Source[*Batch, T]:
        return InMemory(*self.values, *cast(InMemory[T], other).values)


def concatenated[T](arrays: Source[T]) -> T:
    """An array with all its batches in memory."""
    parts = list(arrays.stream(lambda part: part))
    return parts[0] if len(parts) == 1 else cast(T, np.concatenate(cast(Any, parts)))
