"""From a model to a list of plain records, and arrays."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from ogive.families import Link
from ogive.storage.kinds import DTYPES, ESTIMATORS, RECORDS

_NAMES = {kind: name for name, kind in (ESTIMATORS | RECORDS).items()}


class Encoder:
    """Each record comes after those that it refers to, and what is shared is stored once."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        #: Each entry keeps its object alive, so that no other takes its id.
        self._seen: dict[int, tuple[object, int]] = {}

    def value(self, item: Any, where: str) -> Any:
        item = item.item() if isinstance(item, np.generic) else item
        if item is None or isinstance(item, bool | int | str):
            return item
        if isinstance(item, float):
            return item if math.isfinite(item) else {"float": repr(item)}
        if type(item) is list:
            return [self.value(each, where) for each in item]
        if id(item) not in self._seen:
            self.records.append(self._record(item, where))
            self._seen[id(item)] = item, len(self.records) - 1
        return {"ref": self._seen[id(item)][1]}

    def _record(self, item: Any, where: str) -> dict[str, Any]:
        kind, parts = self._parts(item, where)
        own = type(item).__name__ if type(item) in _NAMES else None
        return {
            "kind": kind,
            "fields": {name: self.value(part, f"{own}.{name}" if own else where) for name, part in parts.items()},
        }

    def _parts(self, item: Any, where: str) -> tuple[str, Mapping[str, Any]]:
        if (kind := _NAMES.get(type(item))) in ESTIMATORS:
            state = {name: part for name, part in item.__getstate__().items() if not name.startswith("_sklearn")}
            # A foreign splitter, or a list of rows, is no part of the fit.
            if not isinstance(cv := state.get("cv", 0), int | np.integer | RECORDS["folds"]):
                state["cv"] = len(cv) if isinstance(cv, list | tuple) else int(getattr(cv, "n_splits", 5))
            if isinstance(state.get("random_state"), np.random.RandomState | np.random.Generator):
                state["random_state"] = None
            return str(kind), state
        if kind is not None:
            names = [field.name for field in fields(item)] if is_dataclass(item) else item._fields
            return kind, {name: getattr(item, name) for name in names}
        if isinstance(item, np.ndarray) and item.dtype.str in DTYPES:
            order = "F" if item.flags.f_contiguous and item.ndim > 1 else "C"
            self.arrays.append(item.ravel(order))  # type: ignore[arg-type]
            return "array", {
                "number": len(self.arrays) - 1,
                "dtype": item.dtype.str,
                "shape": list(item.shape),
                "order": order,
            }
        if isinstance(item, np.ndarray) and item.dtype.kind in "OU" and item.ndim == 1:
            return "objects", {"items": item.tolist()}
        if isinstance(item, tuple | range):
            return "tuple", {"items": list(item)}
        if isinstance(item, set):
            return "set", {"items": sorted(item, key=str)}
        if isinstance(item, Mapping):
            return "dict", {"keys": list(item), "values": list(item.values())}
        if isinstance(item, Link):
            return "link", {"name": item.name}
        if isinstance(item, pd.Series):
            return "series", {"values": item.to_numpy(), "index": item.index, "name": item.name}
        if isinstance(item, pd.DataFrame):
            return "frame", {
                "values": [column.to_numpy() for _, column in item.items()],
                "index": item.index,
                "columns": item.columns,
            }
        if isinstance(item, pd.Index):
            return "index", {"values": item.to_numpy(), "name": item.name}
        if sparse.issparse(item):
            rows: Any = cast(Any, item).tocsr()
            return "sparse", {
                "data": rows.data,
                "indices": rows.indices,
                "indptr": rows.indptr,
                "shape": list(rows.shape),
            }
        if type(item).__module__.startswith("lightgbm.") and hasattr(item, "model_to_string"):
            return "trees", {"text": item.model_to_string()}
        raise TypeError(
            f"Cannot save the {type(item).__name__} in {where}. A model file holds only ogive's own kinds of model, "
            "since anything else would need code to be run when it is opened."
        )
