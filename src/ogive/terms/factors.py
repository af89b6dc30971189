"""Variables that sort rows into levels."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import cast

import numpy as np

from ogive.arrays import Array, Codes, floats, sum_by
from ogive.data.book import Book, volume
from ogive.data.levels import Level, label, plain
from ogive.data.spellings import Respelling
from ogive.data.table import Table
from ogive.errors import DataError, listing, notice_new_level
from ogive.terms.spec import Coding, Variable

MISSING_REMEDY = "It was never missing in training, so the model has no rate for that. Fill it in."


@dataclass(frozen=True)
class Levels(Coding, ABC):
    """Sorts rows into the levels that training had."""

    levels: list[Level]
    base: int

    @classmethod
    @abstractmethod
    def volumes(cls, variable: Variable, book: Book) -> tuple[list[Level], Array]: ...

    @abstractmethod
    def _read(self, table: Table) -> tuple[Codes, list[Level]]:
        """The table's own levels, and each row's place among them."""

    @classmethod
    def fit(cls, variable: Variable, book: Book) -> Levels:
        """With the class that the variable's function names."""
        kind = cast(type[Levels], variable.function)
        levels, volumes = kind.volumes(variable, variable.on(book))
        levels, volumes = [level for level, v in zip(levels, volumes, strict=True) if v > 0], volumes[volumes > 0]
        if (wanted := variable.option("base")) is None:
            # Rounding in the sums must not decide a tie.
            return kind(variable, levels, int(np.argmax(volumes >= volumes.max() * (1 - 1e-10))))
        labels = [label(level) for level in levels]
        found = [i for i, own in enumerate(labels) if own == label(plain(wanted))]
        found = found or Respelling(levels).matches([plain(wanted)], book.data.respelt)[0]
        if len(found) != 1:
            raise DataError(
                f"Column '{variable.column}' has no level {wanted!r}. Its levels are {listing(labels, 12)}."
            )
        return kind(variable, levels, found[0])

    @cached_property
    def _position(self) -> dict[str, int]:
        return {label(level): i for i, level in enumerate(self.levels)}

    @cached_property
    def _respelling(self) -> Respelling:
        return Respelling(self.levels)

    def codes(self, table: Table, allow_unseen: bool) -> Codes:
        """Each row's level, and -1 for one that training did not have."""
        table = self.variable.within(table)
        codes, levels = self._read(table)
        if levels == self.levels and type(levels[0]) is type(self.levels[0]):
            return codes
        known = np.array([self._position.get(label(level), -1) for level in levels], dtype=np.int32)
        exact, others = set(known.tolist()), np.flatnonzero(known < 0).tolist()
        matches = self._respelling.matches([levels[i] for i in others], table.respelt)
        for i, found in zip(others, matches, strict=True):
            # A file that spells a code in two ways may mean two codes.
            if len(found) > 1 or (found and table.respelt and found[0] in exact):
                shown = " or ".join(repr(self.levels[own]) for own in found)
                fault = f"has a code that may or may not be the training level {shown}"
                table.refuse([self.variable.column], codes == i, fault, "Spell it as in training.")
            known[i] = found[0] if found else -1
        if known.min(initial=0) < 0:
            column = self.variable.column
            if levels[-1] is None and known[-1] < 0:
                table.require(column, codes != len(levels) - 1, "is missing", MISSING_REMEDY)
            if not allow_unseen:
                seen = listing([label(level) for level in self.levels], 8)
                remedy = f"The training levels are {seen}. To rate new levels at the collective, use cred()."
                table.require(column, known[codes] >= 0, "has a level that was not in the training data", remedy)
            if table.respelt and self.reads_levels:
                notice_new_level(column, levels[int(known.argmin())])
        return known[codes]


class Categories(Levels):
    name = "C"
    options = ("base",)
    is_in_label = False

    @property
    def reads_levels(self) -> bool:
        return True

    @classmethod
    def volumes(cls, variable: Variable, book: Book) -> tuple[list[Level], Array]:
        return book.level_totals(variable.column, volume)

    def _read(self, table: Table) -> tuple[Codes, list[Level]]:
        factor = table.factor(self.variable.column)
        return factor.codes, factor.levels


class Bands(Levels):
    name = "band"
    options = ("edges",)
    required = 1

    @classmethod
    def volumes(cls, variable: Variable, book: Book) -> tuple[list[Level], Array]:
        size = len(levels := [*band_names(variable.option("edges")), None])
        return levels, book.total(
            lambda table, rows: sum_by(_band(variable, table), rows.volume, size), [variable.column]
        )

    def _read(self, table: Table) -> tuple[Codes, list[Level]]:
        return _band(self.variable, table), [*band_names(self.variable.option("edges")), None]


def band_names(edges: Sequence[float]) -> list[Level]:
    inner = [f"{plain(low)} to <{plain(high)}" for low, high in pairwise(edges)]
    return [f"<{plain(edges[0])}", *inner, f">={plain(edges[-1])}"]


def _band(variable: Variable, table: Table) -> Codes:
    x, edges = table.numbers(variable.column), variable.option("edges")
    return np.where(np.isnan(x), len(edges) + 1, np.searchsorted(edges, x, side="right")).astype(np.int32)


class ExactValues(Levels):
    """A level for each value of a number, from `s(x, exact=True)`. Numbers beyond the ends count as the ends."""

    name = "exact"

    @classmethod
    def volumes(cls, variable: Variable, book: Book) -> tuple[list[Level], Array]:
        values, volumes = book.value_totals(variable.column, volume)
        return _as_levels(values), volumes

    def _read(self, table: Table) -> tuple[Codes, list[Level]]:
        codes, values = table.distinct(self.variable.column)
        known = floats([level for level in self.levels if level is not None])
        return codes, _as_levels(np.clip(values, known.min(initial=np.inf), known.max(initial=-np.inf)))


def _as_levels(values: Array) -> list[Level]:
    # Twelve digits, so that a value survives a trip through a text file.
    return [None if np.isnan(value) else plain(float(f"{value:.12g}")) for value in values]
