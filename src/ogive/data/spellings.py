"""The spellings of a factor's levels, within one file and between training and prediction."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import Codes
from ogive.data.dates import is_spelt_like_a_date, read_dates
from ogive.data.levels import Level, identity, label, merged_spellings, plain
from ogive.data.numerals import bare_numbers, matching, number_pattern, parse_numbers, tidy
from ogive.errors import listing, notice

#: A column with more values than this is not taken for codes such as 1.10.
FEW_CODES = 256
_FINAL_ZERO = r"\d+\.\d*[1-9]0+"
_FLAGS = {"yes": "1", "y": "1", "no": "0", "n": "0"}


def merged_levels(name: str, text: "pd.Series[Any]", counts: Codes) -> "pd.Series[Any]":
    """The spellings of one word go under the commonest."""
    spellings = text.iloc[np.argsort(-counts, kind="stable")].dropna()
    if (is_repeat := spellings.duplicated()).any():
        shown = listing([repr(own) for own in spellings[is_repeat].unique()[:6]])
        notice(
            f"In column '{name}', took spellings of {shown} that differ by spaces or accents' encoding as one level."
        )
    return text.map(merged_spellings(name, spellings[~is_repeat].tolist())).astype("category")


def twin_codes(text: "pd.Series[Any]") -> list[str]:
    """Among a few distinct cells, those such as 1.1 and 1.10 that are different codes but one number."""
    if len(text) > FEW_CODES:
        return []
    short = text[matching(text, r"\d{1,3}\.\d?[1-9]0{0,2}")]
    return sorted(short[short.str.rstrip("0").duplicated(keep=False)])


def as_spelt(column: "pd.Series[Any]", values: "pd.Series[Any] | None") -> "pd.Series[Any]":
    """A column of text as a factor, given its typed `values` if it has a type.

    A level keeps the file's spelling, so that it has one name whatever the other rows make of its column.
    """
    if values is not None and values.dtype.kind not in "fM":
        return values
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    text, counts = pd.Series(distinct).astype("string[pyarrow]"), np.bincount(codes, minlength=len(distinct))
    if values is not None and matching(text.dropna(), r"-?(?:0|[1-9]\d*)(?:\.0+|\.\d*[1-9])?").all():
        return values
    text = tidy(text).str.replace(r"^(\d+)\.0{1,2}$", r"\1", regex=True)
    if values is None or matching(text, _FINAL_ZERO).any():
        levels = merged_levels(str(column.name), text, counts)
    else:
        # The spellings of one number or date go under the commonest, in the order of the values.
        value = values.iloc[np.unique(codes, return_index=True)[1]].to_numpy()
        by_count = np.argsort(-counts, kind="stable")
        names = text.iloc[by_count].groupby(value[by_count]).first()
        levels = pd.Series(
            pd.Categorical.from_codes(names.index.get_indexer(pd.Index(value)), pd.Index(names), ordered=True)
        )
    return levels.take(codes).set_axis(column.index)


@dataclass(frozen=True)
class Respelling:
    """Finds the training levels that a level may be, in another spelling."""

    known: Sequence[Level]

    @cached_property
    def _by_identity(self) -> dict[str, list[int]]:
        return _index([[identity(level)] for level in self.known])

    @cached_property
    def _by_meaning(self) -> dict[str, list[int]]:
        return _index(self._meanings)

    @cached_property
    def _meanings(self) -> list[set[str]]:
        return _meanings(self.known)

    def matches(self, levels: Sequence[Level], in_file: bool) -> list[list[int]]:
        """A code may have lost its zeros, True is 1, and a number or a date is itself however it is written. Only in
        a file do a word's case and spaces not matter.
        """
        return [self._match(level, own, in_file) for level, own in zip(levels, _meanings(levels), strict=True)]

    def _match(self, level: Level, meanings: set[str], in_file: bool) -> list[int]:
        name = identity(level)
        found = self._by_identity.get(name, []) if in_file or not any(map(str.isalpha, name)) else []
        if not found:
            found = sorted({i for meaning in meanings for i in self._by_meaning.get(meaning, [])})
            # Two codes such as 1.2.10 and 2.1.10 are not one just because each may be either of two dates.
            found = [i for i in found if not (len(meanings) > 1 and _are_dates(meanings & self._meanings[i]))]
        if isinstance(level, str) and re.fullmatch(_FINAL_ZERO, level):
            # A spreadsheet turns the code 1.10 into 1.1, but never the other way round.
            return [i for i in found if not re.fullmatch(r"'\d+\.\d+'", repr(self.known[i]))]
        if isinstance(level, str) and not in_file and level.isalpha():
            return [i for i in found if not isinstance(self.known[i], str)]
        return found


def _are_dates(meanings: set[str]) -> bool:
    return len(meanings) > 1 and all("-" in meaning[1:] for meaning in meanings)


def _index(keys: Sequence[Any]) -> dict[str, list[int]]:
    index = defaultdict[str, list[int]](list)
    for i, own in enumerate(keys):
        for key in own:
            index[key].append(i)
    return dict(index)


def _meanings(levels: Sequence[Level]) -> list[set[str]]:
    """For each level, the numbers, dates or flag that it may spell, each as `identity` writes it."""
    names = [identity(level) for level in levels]
    meanings = [
        {_FLAGS.get(name, name)} if name in _FLAGS or re.fullmatch(r"-?[\d.]+", name) else set() for name in names
    ]
    spelt = {
        i: label(level)
        for i, level in enumerate(levels)
        if isinstance(level, str) and not level.isdigit() and any(map(str.isdigit, level))
    }
    if not spelt:
        return meanings
    text = pd.Series(spelt, dtype="string[pyarrow]")
    bare, scale = bare_numbers(text).str.rstrip("% "), np.where(matching(text, ".*%"), 100, 1)
    for mark in ".,":
        # A float keeps 15 digits, so longer codes would run together.
        is_number = matching(bare, number_pattern(mark)) & (bare.str.count(r"\d") <= 15).to_numpy(dtype=bool)
        values: list[float] = (parse_numbers(bare[is_number], mark) / scale[is_number]).tolist()
        for i, value in zip(text.index[is_number], values, strict=True):
            meanings[i].add(identity(plain(value)))
    dates = text[[is_spelt_like_a_date(cell) for cell in text]]
    for day_first in (True, False) if len(dates) else ():
        for i, date in read_dates(dates, day_first).values.dropna().items():
            meanings[i].add(identity(str(date)))  # type: ignore[call-overload]
    for i, cell in text[matching(text, r"-?\d+ days [-+\d:.]+")].items():
        meanings[i].add(str(pd.Timedelta(cell).value))  # type: ignore[call-overload]
    return meanings
