"""How new prices differ from old ones."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import floats, sum_by
from ogive.data.frames import as_column
from ogive.data.levels import label
from ogive.data.rows import read_amount
from ogive.data.table import Table

EDGES = (-0.25, -0.1, -0.05, -0.02, 0.02, 0.05, 0.1, 0.25)


def dislocation(new: Any, old: Any, *, edges: Sequence[float] = EDGES, by: Any = None) -> pd.DataFrame:
    """Policies and premiums in bands of the change from the old price to the new, or in the segments of `by`.

    Examples
    --------
    >>> dislocation([90, 100, 150], [100, 100, 100], edges=[-0.05, 0.05])["change"].to_dict()
    {'below -5%': -0.1, 'from -5% to +5%': 0.0, 'from +5%': 0.5}
    """
    table = Table([], lambda name: pd.Series(), new.index if isinstance(new, pd.Series) else pd.RangeIndex(len(new)))
    for name, values in {"new": new, "old": old, "by": new if by is None else by}.items():
        table = table.with_column(name, as_column(values, table, name, isinstance(new, pd.Series)))
    after, before = read_amount(table, "new"), read_amount(table, "old")
    table.require("old", (before > 0) | (after == 0), "is 0, so the change has no size,")
    change = (after - before) / np.where(before > 0, before, 1)
    if by is None:
        if not len(edges) or not (np.diff(edges) > 0).all():
            raise ValueError("edges is a rising list of changes, such as [-0.1, 0.1].")
        marks = [f"{100 * edge:+g}%" for edge in edges]
        names = [f"below {marks[0]}", *(f"from {a} to {b}" for a, b in pairwise(marks)), f"from {marks[-1]}"]
        codes = np.searchsorted(floats(edges), change.round(12), "right")
    else:
        codes = np.asarray(table.factor("by").codes, np.intp)
        names = [label(level) for level in table.factor("by").levels]
    count = np.bincount(codes, minlength=len(names))
    sums = {name: sum_by(codes, values, len(names)) for name, values in (("old", before), ("new", after))}
    result = pd.DataFrame(
        {"policies": count, "share": count / max(len(codes), 1), **sums},
        pd.Index(names, name="band" if by is None else getattr(by, "name", None)),
    )
    return result.assign(change=(result["new"] - result["old"]) / result["old"])
