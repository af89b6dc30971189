"""Where the chunks are worked on: this machine's threads, or a Dask cluster."""

import functools
import pickle
import sys
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ogive.threads import as_worker, in_turn

Task = Callable[..., Any]
#: For each chunk, the arguments of a task.
Inputs = Sequence[Sequence[Any]]


class Workers(Protocol):
    def stream(self, task: Task, inputs: Inputs) -> Iterator[Any]:
        """Each chunk's result in order, with only a few held at a time."""

    def reduce(self, task: Task, inputs: Inputs, merge: Task) -> Any: ...

    def keep(self, task: Task, inputs: Inputs) -> list[Any]:
        """Handles that stand for the results in later inputs."""


class _Spill:
    """A temporary file with no name, which goes when the last handle does, or the process."""

    def __init__(self) -> None:
        self.file, self.lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def write(self, value: Any) -> _Spilled:
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, 5, buffer_callback=buffers.append)
        parts = [memoryview(outline), *(buffer.raw() for buffer in buffers)]
        with self.lock:
            start = self.file.seek(0, 2)
            return _Spilled(self, start, [self.file.write(part) for part in parts])


@dataclass(frozen=True)
class _Spilled:
    spill: _Spill
    start: int
    sizes: list[int]

    def read(self) -> Any:
        parts: list[Any] = [np.empty(size, dtype=np.uint8) for size in self.sizes]
        with self.spill.lock:
            self.spill.file.seek(self.start)
            for part in parts:
                self.spill.file.readinto(part)
        return pickle.loads(parts[0], buffers=parts[1:])


class Threads:
    def stream(self, task: Task, inputs: Inputs) -> Iterator[Any]:
        def run(arguments: Sequence[Any]) -> Any:
            spilled = {id(x): x for x in arguments if isinstance(x, _Spilled)}
            values = {key: x.read() for key, x in spilled.items()}
            return task(*(values.get(id(x), x) for x in arguments))

        return in_turn(run, inputs)

    def reduce(self, task: Task, inputs: Inputs, merge: Task) -> Any:
        return functools.reduce(merge, self.stream(task, inputs))

    def keep(self, task: Task, inputs: Inputs) -> list[Any]:
        spill = _Spill()
        return list(self.stream(lambda *own: spill.write(task(*own)), inputs))


@dataclass(frozen=True)
class Cluster:
    """Every value is the result of a task, never scattered, so that Dask can make again what a dead worker held."""

    client: Any

    def _submit(self, task: Task, inputs: Inputs) -> Iterator[Any]:
        shared = self.client.submit(_Sealed(task).open, pure=False)
        return (self.client.submit(_call, shared, *own, pure=False) for own in inputs)

    def stream(self, task: Task, inputs: Inputs) -> Iterator[Any]:
        waiting: deque[Any] = deque()
        ahead = sum(self.client.nthreads().values()) + 1
        for future in self._submit(task, inputs):
            waiting.append(future)
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def reduce(self, task: Task, inputs: Inputs, merge: Task) -> Any:
        futures = list(self._submit(task, inputs))
        while len(futures) > 1:
            futures = [
                self.client.submit(functools.reduce, merge, futures[i : i + 8], pure=False)
                for i in range(0, len(futures), 8)
            ]
        return futures[0].result()

    def keep(self, task: Task, inputs: Inputs) -> list[Any]:
        return list(self._submit(task, inputs))


@dataclass(frozen=True)
class _Sealed:
    """Keeps Dask from searching a task's own arguments for keys."""

    task: Task

    def open(self) -> Task:
        return self.task


def _call(task: Task, *arguments: Any) -> Any:
    with as_worker():
        return task(*arguments)


def active_workers() -> Workers:
    """The cluster of the current `dask.distributed.Client`, if there is one."""
    if "distributed" not in sys.modules:
        return Threads()
    try:
        return Cluster(sys.modules["distributed"].default_client())
    except ValueError:
        return Threads()
