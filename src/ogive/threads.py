"""Work on ranges of rows, spread over the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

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


def threaded[T, R](work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on each item, in order. Only the outermost call spreads, so threads never outnumber cores."""
    if len(items) < 2 or _in_worker():
        return [work(item) for item in items]
    return list(_pool(os.getpid()).map(work, items))


def in_turn[T, R](work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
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
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@dataclass
class _UsualThreads:
    """BLAS's threads before any fit limited them. A fit that begins during another would otherwise take 1 as usual."""

    counts: list[int] = field(default_factory=list)
    fitting: set[int] = field(default_factory=set)


_USUAL, _LOCK = _UsualThreads(), threading.Lock()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS threads spin after each call, which takes the cores from the row passes."""
    libraries, thread = _blas_libraries(), threading.get_ident()
    if _in_worker() or thread in _USUAL.fitting:
        yield
        return
    with _LOCK:
        if not _USUAL.fitting:
            _USUAL.counts = [library.num_threads for library in libraries]
        _USUAL.fitting.add(thread)
        for library in libraries:
            library.set_num_threads(1)
    try:
        yield
    finally:
        # Some libraries keep a count for each thread, so each fit puts it back and not only the last.
        with _LOCK:
            _USUAL.fitting.remove(thread)
            for library, count in zip(libraries, _USUAL.counts, strict=True):
                library.set_num_threads(count)
