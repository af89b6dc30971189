"""Between objects and records. Either way, each field is held to its type in the schema."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ogive.storage.kinds import KINDS
from ogive.storage.records import DTYPES, Record
from ogive.storage.schema import GROUPS, PARALLEL, SCHEMA

_SCALARS: dict[str, tuple[type, ...]] = {"text": (str,), "number": (int, float), "whole": (int,), "flag": (bool,)}
_PLAIN = (str, int, float, bool, type(None))
#: The kinds of NumPy type, and the number of dimensions.
_ARRAYS = {
    "vector": ("f", 1),
    "matrix": ("f", 2),
    "matrices": ("f", 3),
    "wholes": ("iu", 1),
    "positions": ("iu", 2),
    "flags": ("b", 1),
}


class Unknown(ValueError):
    """A kind or a field that a later release may have added."""


class _Converter(ABC):
    #: What a list becomes.
    sequence: type

    def __init__(self) -> None:
        #: Each entry keeps its source alive, so that nothing else takes its id.
        self._done: dict[int, tuple[Any, Any]] = {}

    @abstractmethod
    def kind_of(self, item: Any, kinds: Collection[str]) -> str | None: ...

    @abstractmethod
    def record(self, item: Any, kind: str) -> Any: ...

    @abstractmethod
    def refusal(self, item: Any, wanted: str, where: str) -> Exception: ...

    def convert(self, item: Any, wanted: str, where: str) -> Any:
        item = item.item() if isinstance(item, np.generic) else item
        if wanted.endswith("?"):
            return None if item is None else self.convert(item, wanted[:-1], where)
        if wanted == "value":
            return self._value(item, where)
        if wanted == "names" and isinstance(item, Sequence) and set(map(type, item)) <= set(_PLAIN):
            return list(item)
        if wanted.startswith("[") and isinstance(item, list | tuple):
            return self.sequence(self.convert(each, wanted[1:-1], where) for each in item)
        if wanted.startswith("{") and isinstance(item, Mapping) and all(isinstance(key, str) for key in item):
            owner = where.partition(".")[0]
            return {key: self.convert(each, wanted[1:-1], f"{owner}.{key}") for key, each in item.items()}
        options = GROUPS.get(wanted, wanted).split("|")
        if any(_is_plain(item, option) for option in options):
            return item
        if (kind := self.kind_of(item, [option for option in options if option in SCHEMA])) is None:
            raise self.refusal(item, wanted, where)
        if id(item) not in self._done:
            self._done[id(item)] = item, self.record(item, kind)
        return self._done[id(item)][1]

    def _value(self, item: Any, where: str) -> Any:
        """An argument: plain data in the containers that it came in, or a record."""
        if isinstance(item, _PLAIN) or (isinstance(item, np.ndarray) and item.dtype.str in DTYPES):
            return item
        if isinstance(item, Mapping):
            return {self.convert(key, "value", where): self.convert(each, "value", where) for key, each in item.items()}
        if isinstance(item, list | tuple | range | set | np.ndarray):
            items = [self.convert(each, "value", where) for each in item]
            return tuple(items) if isinstance(item, tuple | range) else items
        return self.convert(item, "model|forecaster|tariff|family|folds|training|table", where)


def _is_plain(item: Any, wanted: str) -> bool:
    if wanted in _ARRAYS:
        kinds, dimensions = _ARRAYS[wanted]
        return isinstance(item, np.ndarray) and item.dtype.kind in kinds and item.ndim == dimensions
    return isinstance(item, _SCALARS.get(wanted, ())) and isinstance(item, bool) == (wanted == "flag")


class Writer(_Converter):
    sequence = list

    def kind_of(self, item: Any, kinds: Collection[str]) -> str | None:
        return next((kind for kind in kinds if isinstance(item, KINDS[kind].cls)), None)

    def record(self, item: Any, kind: str) -> Record:
        given, fields = KINDS[kind].write(item), {}
        # Arguments come first, so that a refusal names the one at fault.
        for name, wanted in SCHEMA[kind].items():
            value = given[name] if name in given else getattr(item, name)
            fields[name] = self.convert(value, wanted, f"{type(item).__name__}.{name}")
        return Record(kind, {name: value for name, value in fields.items() if value is not None})

    def refusal(self, item: Any, wanted: str, where: str) -> Exception:
        return TypeError(
            f"Cannot save the {type(item).__name__} in {where}. A model file holds only ogive's own kinds of model, "
            "since anything else would need code to be run when it is opened."
        )


class Reader(_Converter):
    """Nothing is imported or evaluated on a file's word."""

    sequence = tuple

    def kind_of(self, item: Any, kinds: Collection[str]) -> str | None:
        if isinstance(item, Record) and item.kind not in SCHEMA:
            raise Unknown(f"the unknown kind {item.kind!r}")
        return item.kind if isinstance(item, Record) and item.kind in kinds else None

    def record(self, item: Record, kind: str) -> Any:
        # To skip a field that this release does not know could give other prices than the model's.
        if unknown := sorted(set(item.fields) - set(SCHEMA[kind])):
            raise Unknown(f"the unknown field {kind}.{unknown[0]}")
        fields = {
            name: self.convert(item.fields.get(name), own, f"{kind}.{name}") for name, own in SCHEMA[kind].items()
        }
        for names in map(str.split, PARALLEL.get(kind, ())):
            if len({len(fields[name]) for name in names if fields[name] is not None}) > 1:
                raise ValueError(f"the {' and '.join(names)} of a {kind} differ in number")
        return (KINDS[kind].read or KINDS[kind].cls)(**fields)

    def refusal(self, item: Any, wanted: str, where: str) -> Exception:
        return ValueError(f"it lacks {where}" if item is None else f"{where} is not of the type {wanted}")
