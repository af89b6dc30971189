"""From plain records back to a model. Nothing is imported or evaluated on a file's word."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ogive.families.links import link_named
from ogive.storage.kinds import DTYPES, ESTIMATORS, RECORDS


def decode(records: Sequence[dict[str, Any]], root: Any, read_array: Callable[[int], bytes]) -> Any:
    built: list[Any] = []

    def value(item: Any) -> Any:
        if isinstance(item, list):
            return [value(each) for each in item]
        if not isinstance(item, dict):
            return item
        return float(item["float"]) if "float" in item else built[item["ref"]]

    used: set[int] = set()

    def array(number: int, dtype: str, shape: list[int], order: Any) -> np.ndarray:
        if dtype not in DTYPES or number in used:
            raise ValueError(f"array {number} has the unknown type {dtype!r}, or is listed twice")
        used.add(number)
        if len(content := read_array(number)) != math.prod(shape) * np.dtype(dtype).itemsize:
            raise ValueError(f"array {number} does not have the shape {shape}")
        return np.frombuffer(content, dtype).copy().reshape(shape, order=order)

    builders: dict[str, Callable[..., Any]] = {"array": array, **_PLAIN, **RECORDS}
    for record in records:
        kind, parts = record["kind"], {name: value(part) for name, part in record["fields"].items()}
        if kind not in builders and kind not in ESTIMATORS:
            raise ValueError(f"it holds the unknown kind {kind!r}")
        built.append(_estimator(ESTIMATORS[kind], parts) if kind in ESTIMATORS else builders[kind](**parts))
    return value(root)


def _estimator(kind: Any, state: dict[str, Any]) -> Any:
    if wrong := [name for name in state if name.startswith("__") or callable(getattr(kind, name, None))]:
        raise ValueError(f"it sets {wrong[0]!r}, which is not data")
    if missing := [name for name in getattr(kind, "_get_param_names", list)() if name not in state]:
        raise ValueError(f"a {kind.__name__} lacks {missing[0]!r}")
    model = object.__new__(kind)
    model.__dict__.update(state)
    return model


def _sparse(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: list[int]) -> Any:
    matrix: Any = sparse.csr_array((data, indices, indptr), (shape[0], shape[1]))
    matrix.check_format(full_check=True)
    return matrix


def _trees(text: str) -> Any:
    from ogive.models.trees.growing import read_trees

    return read_trees(text)


_PLAIN: dict[str, Callable[..., Any]] = {
    "objects": lambda items: np.fromiter(items, object, len(items)),
    "tuple": lambda items: tuple(items),
    "set": lambda items: set(items),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "link": link_named,
    "series": lambda values, index, name: pd.Series(values, index, name=name),
    "frame": lambda values, index, columns: pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1),
    "index": lambda values, name: pd.Index(values, name=name),
    "sparse": _sparse,
    "trees": _trees,
}
