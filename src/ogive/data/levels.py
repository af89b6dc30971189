"""The levels of a factor: the same whether they arrive as text, integers, floats or categories."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Codes
from ogive.errors import listing, notice

_ZEROS = re.compile(r"^0*(\d+?)(?:\.0+|(\.\d+?)0*)?$")
#: A word has three letters or more, but for "no". Anything shorter is a code, in which case may matter.
_WORD = re.compile(r"\b[^\W\d_]{3,}\b|^no\.?$", re.IGNORECASE)
#: The ways of writing a flag.
TRUTH = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)

#: `None` is the level of missing values.
Level = str | int | float | bool | None


def plain(value: object) -> Level:
    """A cell as plain data, with 2.0 as 2."""
    if value is None or isinstance(value, str):
        return value if value is None else str(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, Decimal) and value.is_finite() and Decimal(repr(float(value))) == value:
        return plain(float(value))
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating):
        # Through text, a float32 0.1 becomes the float64 0.1.
        number = float(value if isinstance(value, float) else str(value))
        return int(number) if number.is_integer() else number
    return str(value)


def label(level: Level) -> str:
    """A level's name. 2 and "2" are one level."""
    return "(missing)" if level is None else str(level)


def free_name(name: str, taken: Collection[str]) -> str:
    """The name of a column of figures, kept apart from the user's columns."""
    return free_name(f"{name}_", taken) if name in taken else name


def identity(level: Level) -> str:
    """What a level may be in another spelling: case, stray spaces, a final full stop and idle zeros aside."""
    text = " ".join(unicodedata.normalize("NFKC", label(level)).lower().split()).rstrip(".")
    if text[:1].isdigit():
        return _ZEROS.sub(r"\1\2", text.removesuffix(" 00:00:00"))
    return {"true": "1", "false": "0"}.get(text, text)


def merged_spellings(column: str, spellings: Sequence[str]) -> dict[str, str]:
    """The level that each of one file's spellings stands for. Those of a word go under the first; codes stay apart."""
    alike = defaultdict[str, list[str]](list)
    for spelling in spellings:
        alike[identity(spelling)].append(spelling)
    usual, merged, apart = dict(zip(spellings, spellings, strict=True)), list[str](), list[str]()
    for group in (group for group in alike.values() if len(group) > 1):
        is_word = any(map(_WORD.search, group))
        (merged if is_word else apart).append(" and ".join(map(repr, group[:3])))
        if is_word:
            usual |= dict.fromkeys(group, group[0])
    if merged:
        notice(f"In column '{column}', took these spellings as one level: {listing(merged)}.")
    if apart:
        notice(f"In column '{column}', kept these codes apart: {listing(apart)}. If they are one, spell them alike.")
    return usual


def in_order(levels: Iterable[Level]) -> list[Level]:
    """Numbers by value, then text alphabetically, then missing."""

    def key(level: Level) -> tuple[int, float, str]:
        if level is None:
            return 2, 0.0, ""
        if isinstance(level, str):
            return (0, float(level), level) if level.isascii() and level.isdigit() else (1, 0.0, level)
        return 0, level, ""

    return sorted(levels, key=key)


@dataclass(frozen=True)
class Factor:
    """A column as one small integer per row. Only levels that occur are listed."""

    codes: Codes
    levels: list[Level]

    def take(self, rows: Any) -> Factor:
        codes, used = compact(self.codes[rows], len(self.levels))
        return Factor(codes, [self.levels[i] for i in used])


def compact(keys: Codes, size: int) -> tuple[Codes, Codes]:
    """Codes 0, 1, ... for integer keys in range(size), and the sorted keys that they stand for."""
    if size > 4 * len(keys) + 1024:
        used, codes = np.unique(keys, return_inverse=True)
        return codes.astype(np.int32), used
    present = np.bincount(keys, minlength=size) > 0
    ranks = keys if present.all() else (np.cumsum(present, dtype=np.int32) - 1)[keys]
    return ranks.astype(np.int32, copy=False), np.flatnonzero(present)


def factorise(column: "pd.Series[Any]") -> Factor:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i" and len(column):
        whole = column.to_numpy(dtype=np.int64)
        low, high = int(whole.min()), int(whole.max())
        if high - low < 4 * len(whole):
            codes, used = compact(whole - low, high - low + 1)
            return Factor(codes, (used + low).tolist())
    codes, distinct = _distinct(column)
    found = [*map(plain, distinct), *([None] if len(codes) and codes.min() < 0 else [])]
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
    levels = list({label(level): level for level in (found if ordered else in_order(found))}.values())
    position = {label(level): i for i, level in enumerate(levels)}
    # A code of -1, for a missing value, picks the last entry.
    return Factor(np.array([position[label(level)] for level in found], dtype=np.int32)[codes], levels)


def _distinct(column: "pd.Series[Any]") -> tuple[Codes, Iterable[object]]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        codes, used = compact(np.asarray(column.array.codes, dtype=np.intp) + 1, len(categories) + 1)
        return codes - np.count_nonzero(used == 0), categories.to_numpy()[used[used > 0] - 1]
    values = column.to_numpy() if isinstance(column.dtype, np.dtype) and column.dtype.kind != "M" else column.array
    found, distinct = pd.factorize(values)
    return found, distinct.tolist() if distinct.dtype.kind in "iuO" else distinct
