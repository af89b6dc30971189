"""Between plain records and a manifest with arrays. Every version of the format is held in this way."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

DTYPES = ("|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f4", "<f8")


@dataclass(frozen=True, eq=False)
class Record:
    """A field is None, a flag, a number, text, an array, a record, or a list, tuple or dict of those."""

    kind: str
    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]


def pack(root: Record) -> tuple[Any, list[dict[str, Any]], list[np.ndarray]]:
    """The root, the entries and the arrays. An entry follows those that it refers to, and none is stored twice."""
    entries: list[dict[str, Any]] = []
    arrays: list[np.ndarray] = []
    seen: dict[int, int] = {}

    def parts(item: Any) -> tuple[str, dict[str, Any]]:
        if isinstance(item, Record):
            return item.kind, item.fields
        if isinstance(item, tuple):
            return "tuple", {"items": list(item)}
        if isinstance(item, dict):
            return "dict", {"keys": list(item), "values": list(item.values())}
        order: Any = "F" if item.flags.f_contiguous and item.ndim > 1 else "C"
        arrays.append(item.ravel(order))
        return "array", {"number": len(arrays) - 1, "dtype": item.dtype.str, "shape": list(item.shape), "order": order}

    def value(item: Any) -> Any:
        if isinstance(item, float) and not math.isfinite(item):
            return {"float": repr(item)}
        if item is None or isinstance(item, int | float | str):
            return item
        if isinstance(item, list):
            return [value(each) for each in item]
        if id(item) not in seen:
            kind, fields = parts(item)
            entries.append({"kind": kind, "fields": {name: value(part) for name, part in fields.items()}})
            seen[id(item)] = len(entries) - 1
        return {"ref": seen[id(item)]}

    return value(root), entries, arrays


def unpack(root: Any, entries: Sequence[dict[str, Any]], read_array: Callable[[int], bytes]) -> Any:
    built: list[Any] = []
    used: set[int] = set()

    def value(item: Any) -> Any:
        if isinstance(item, list):
            return [value(each) for each in item]
        if not isinstance(item, dict):
            return item
        return float(item["float"]) if "float" in item else built[item["ref"]]

    def array(number: int, dtype: str, shape: list[int], order: Any) -> np.ndarray:
        if dtype not in DTYPES or number in used:
            raise ValueError(f"array {number} has the unknown type {dtype!r}, or is listed twice")
        used.add(number)
        if len(content := read_array(number)) != math.prod(shape) * np.dtype(dtype).itemsize:
            raise ValueError(f"array {number} does not have the shape {shape}")
        return np.frombuffer(content, dtype).copy().reshape(shape, order=order)

    plain: dict[str, Callable[..., Any]] = {
        "array": array,
        "tuple": lambda items: tuple(items),
        "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    }
    for entry in entries:
        kind, fields = entry["kind"], {name: value(part) for name, part in entry["fields"].items()}
        built.append(plain[kind](**fields) if kind in plain else Record(kind, fields))
    return value(root)
