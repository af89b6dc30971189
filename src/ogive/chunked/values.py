"""Values that exist one chunk at a time, and the passes that use them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, NoReturn, ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ogive.chunked.runners import Runner

T = TypeVar("T")
P = ParamSpec("P")

#: NumPy's functions whose result for a row depends on that row alone.
_ROW_BY_ROW = {np.clip, np.column_stack, np.flatnonzero, np.ones_like, np.round, np.searchsorted, np.where}


class Bundle:
    """A dataclass whose fields may be chunked. A function then gets one like it for each chunk."""


class Chunked(np.lib.mixins.NDArrayOperatorsMixin):
    """Either `pieces`, one for each chunk, or a `function` of other values that is worked out afresh in each pass.

    Where the chunks are arrays it has their arithmetic, and each reduction is one pass. Anything else raises.
    """

    strides = ()
    #: Until one has been made, nothing needs searching for them, which small fits would notice.
    in_use = False

    def __init__(
        self,
        runner: Runner,
        pieces: Sequence[Any] = (),
        function: Callable[..., Any] | None = None,
        arguments: Sequence[Any] = (),
    ) -> None:
        self.runner, self.pieces, self.function, self.arguments = runner, pieces, function, arguments
        self._sizes: list[int] | None = None
        self.name: str | None = None
        Chunked.in_use = True

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("This step needs all the rows in memory.")

    __bool__ = __iter__ = __reduce__ = __array__

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        return each(ufunc, *inputs) if method == "__call__" else NotImplemented

    def __array_function__(self, function: Any, _: object, arguments: Any, options: Any) -> Any:
        return each(partial(function, **options), *arguments) if function in _ROW_BY_ROW else NotImplemented

    def __getitem__(self, index: Any) -> Any:
        """By a chunked mask or by positions within each chunk; a slice must keep all the rows."""
        first = index[0] if isinstance(index, tuple) else index
        if not isinstance(first, Chunked) and first != slice(None):
            self.__array__()
        return each(operator.getitem, self, index)

    def astype(self, kind: Any) -> Any:
        return each(np.ndarray.astype, self, kind)

    @property
    def sizes(self) -> list[int]:
        if self._sizes is None:
            self._sizes = list(stream(len, self))
        return self._sizes

    def __len__(self) -> int:
        return sum(self.sizes)

    def sum(self) -> Any:
        return total(np.sum, self)

    def mean(self) -> Any:
        return operator.truediv(*total(lambda x: (np.sum(x), len(x)), self))

    def any(self) -> Any:
        return total(np.any, self, merge=operator.or_)

    def all(self) -> Any:
        return total(np.all, self, merge=operator.and_)

    def max(self, initial: float = -np.inf) -> Any:
        return total(lambda x: np.maximum(x.max(), initial) if len(x) else initial, self, merge=np.maximum)

    def min(self, initial: float = np.inf) -> Any:
        return total(lambda x: np.minimum(x.min(), initial) if len(x) else initial, self, merge=np.minimum)


def _lifted(value: Any) -> Any:
    """The value as a Chunked, if it is one or holds one."""
    if not isinstance(value, Bundle | tuple | list):
        return value
    if isinstance(value, Bundle):
        if (whole := getattr(value, "chunks", None)) is not None:
            return whole
        build, items = type(value), [getattr(value, name) for name in getattr(value, "__dataclass_fields__", ())]
    else:
        build, items = partial(_packed, type(value)), list(value)  # type: ignore[assignment]
    items = [_lifted(item) for item in items] if len(items) <= 20_000 else []
    first = next((item for item in items if isinstance(item, Chunked)), None)
    return value if first is None else Chunked(first.runner, (), build, items)


def _packed(kind: type, *items: Any) -> Any:
    return kind(items)


def is_chunked(value: Any) -> bool:
    return Chunked.in_use and isinstance(_lifted(value), Chunked)


def each(function: Callable[..., T], *arguments: Any) -> T:
    """The function of each chunk of the arguments. Those that are not chunked are the same for all."""
    lifted = [_lifted(argument) for argument in arguments] if Chunked.in_use else []
    for argument in lifted:
        if isinstance(argument, Chunked):
            return cast(T, Chunked(argument.runner, (), function, lifted))
    return function(*arguments)


def _spread_by(how: Callable[..., Any], function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def spread(*arguments: P.args, **options: P.kwargs) -> T:
        if is_chunked(arguments):
            return cast(T, how(partial(spread, **options), *arguments))
        return function(*arguments, **options)

    return spread


def chunkwise(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a function that treats each row on its own, so that it may be given chunks."""
    return _spread_by(each, function)


def add(a: Any, b: Any) -> Any:
    return tuple(map(add, a, b)) if isinstance(a, tuple) else a + b


def total(function: Callable[..., T], *arguments: Any, merge: Callable[[Any, Any], Any] = add) -> T:
    """One pass: the function's results for the chunks, merged in order."""
    value: Any = each(function, *arguments)
    return cast(T, value.runner.total(*_planned(value), merge) if isinstance(value, Chunked) else value)


def summed(function: Callable[P, T]) -> Callable[P, T]:
    """Marks a function that is a sum over rows, so that it may be given chunks."""
    return _spread_by(total, function)


def stream(function: Callable[..., T], *arguments: Any) -> Iterator[T]:
    """One pass: the function's result for each chunk in turn."""
    value: Any = each(function, *arguments)
    return value.runner.stream(*_planned(value)) if isinstance(value, Chunked) else iter([value])


def kept(value: T) -> T:
    """The same, worked out once and held on disk or on the cluster."""
    if not isinstance(value, Chunked) or value.function is None:
        return value
    held = Chunked(value.runner, value.runner.keep(*_planned(value)))
    held._sizes = value._sizes
    return cast(T, held)


def gathered(values: T) -> T:
    """An array with all its chunks in memory."""
    return cast(T, np.concatenate(list(stream(np.asarray, values)))) if isinstance(values, Chunked) else values


def pick(values: T, codes: Any) -> T:
    """`values[codes]`, where only the codes may be chunked."""
    return cast(T, each(operator.getitem, values, codes))


def filled(rows: Any, value: float) -> NDArray[np.float64]:
    """One value for each row of an array or a table. It takes no memory."""
    lifted = _lifted(rows)
    sizes = Chunked(lifted.runner, lifted.sizes) if isinstance(lifted, Chunked) else len(rows)
    return each(_repeated, np.float64(value).tobytes(), sizes)


def _repeated(value: bytes, size: int) -> NDArray[np.float64]:
    return np.ndarray(size, np.float64, value, strides=(0,))


def positions(rows: Any) -> Any:
    """0, 1, 2, ... along the rows of an array or a table."""
    lifted = _lifted(rows)
    if not isinstance(lifted, Chunked):
        return np.arange(len(rows))
    ends = np.cumsum([0, *lifted.sizes]).tolist()
    return each(np.arange, Chunked(lifted.runner, ends[:-1]), Chunked(lifted.runner, ends[1:]))


@dataclass(frozen=True)
class _Slot:
    number: int


@dataclass(frozen=True)
class _Plan:
    """The steps that lead from one chunk's pieces to a value. It holds no rows, so it is small to send."""

    steps: list[tuple[Callable[..., Any] | None, list[Any]]]

    def __call__(self, *pieces: Any) -> Any:
        values: list[Any] = []
        given = iter(pieces)
        # A trial value may overflow, and the caller's own state does not reach other threads.
        with np.errstate(all="ignore"):
            for function, arguments in self.steps:
                own = [values[x.number] if isinstance(x, _Slot) else x for x in arguments]
                values.append(next(given) if function is None else function(*own))
        return values[-1]


def _planned(value: Chunked) -> tuple[_Plan, list[tuple[Any, ...]]]:
    """The plan, and for each chunk the pieces that it starts from."""
    plan, leaves = _Plan([]), list[Sequence[Any]]()
    _visit(value, plan, {}, leaves)
    return plan, list(zip(*leaves, strict=True))


def _visit(node: Any, plan: _Plan, slots: dict[int, _Slot], leaves: list[Sequence[Any]]) -> Any:
    if not isinstance(node, Chunked):
        return node
    if id(node) not in slots:
        plan.steps.append((node.function, [_visit(argument, plan, slots, leaves) for argument in node.arguments]))
        slots[id(node)] = _Slot(len(plan.steps) - 1)
        leaves.extend([node.pieces] * (node.function is None))
    return slots[id(node)]
