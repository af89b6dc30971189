"""Work on ranges of rows, spread over the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_thread = threading.local()


@cache
def cores() -> int:
    from joblib import cpu_count

    # joblib's worker processes are told their share of the machine through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(cpu_count()), int(share) if share.isdigit() else 1024))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # One pool per process: a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(cores(), "ogive", setattr, (_thread, "is_worker", True))


def _in_worker() -> bool:
    return getattr(_thread, "is_worker", False)


@contextmanager
def as_worker() -> Iterator[None]:
    """For a thread that is one of several, which must start no more."""
    before, _thread.is_worker = _in_worker(), True
    try:
        yield
    finally:
        _thread.is_worker = before


def usable_cores() -> int:
    """How many threads another library may start from here."""
    return 1 if _in_worker() else cores()


def threaded(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on each item, in order. Only the outermost call spreads, so threads never outnumber cores."""
    if len(items) < 2 or _in_worker():
        return [work(item) for item in items]
    return list(_pool(os.getpid()).map(work, items))


def in_turn(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """The same, but holding only as many results as there are cores."""
    if len(items) < 2 or _in_worker():
        yield from map(work, items)
        return
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(_pool(os.getpid()).submit(work, item))
            if len(waiting) > cores():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def ranges(start: int, stop: int, most: int) -> list[slice]:
    """Near-equal ranges of at most `most` rows."""
    count = max(1, -(-(stop - start) // most))
    edges = [start + (stop - start) * i // count for i in range(count + 1)]
    return [slice(edges[i], edges[i + 1]) for i in range(count)]


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


class _BlasLimit:
    """The limit holds for the whole process, so fits on several threads share one, and the last to end lifts it."""

    def __init__(self) -> None:
        self.lock, self.holders, self.limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                self.limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            self.holders += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.limit.close()


_BLAS_LIMIT = _BlasLimit()


def single_threaded_blas() -> AbstractContextManager[None]:
    """BLAS threads spin after each call, which takes the cores from the row passes."""
    return nullcontext() if _in_worker() else _BLAS_LIMIT
