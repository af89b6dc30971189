"""Whole fits side by side, through joblib: on threads, unless `joblib.parallel_config` names another back end."""

from collections.abc import Callable, Sequence

import cloudpickle
from joblib import Parallel, delayed, parallel

from ogive.errors import collecting_warnings, warn
from ogive.threads import as_worker, single_threaded_blas, usable_cores

#: With fewer rows a fit is mostly Python, and threads would only wait for each other.
_WORTH_THREADS = 2_000


def side_by_side[T, R](work: Callable[[T], R], items: Sequence[T], rows: int | None) -> list[R]:
    """`work` on each item, in order. `rows` are those in memory. With None, each pass is spread already."""
    backend, asked = parallel.get_active_backend(prefer="threads")
    # A forked copy of a process in which JAX has run can hang.
    here = isinstance(backend, parallel.ThreadingBackend | parallel.MultiprocessingBackend)
    threads = min(asked if asked and asked > 0 else usable_cores(), usable_cores())
    if len(items) < 2 or rows is None or (here and (threads == 1 or rows < _WORTH_THREADS)):
        return [work(item) for item in items]
    if here:
        with single_threaded_blas():
            done = Parallel(threads, backend="threading")(delayed(_run)(work, item) for item in items)
    else:
        # Packed once, and in this thread: it may read columns through the cluster, which Dask's own thread cannot.
        packed = cloudpickle.dumps(work)
        done = Parallel()(delayed(_run)(packed, item) for item in items)
    for message in dict.fromkeys(message for _, messages in done for message in messages):
        warn(message)
    return [result for result, _ in done]


def _run[T, R](work: Callable[[T], R] | bytes, item: T) -> tuple[R, list[str]]:
    function = cloudpickle.loads(work) if isinstance(work, bytes) else work
    with as_worker(), collecting_warnings() as messages:
        return function(item), messages
