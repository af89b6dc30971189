"""Variables that sort rows into levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ogive.arrays import Array, Codes, extent, sum_by
from ogive.chunked import pick
from ogive.data.levels import Level, label, plain
from ogive.data.spellings import Respelling
from ogive.data.table import Table
from ogive.errors import DataError, listing, notice_new_level
from ogive.terms.spec import Variable

MISSING_REMEDY = "It was never missing in training, so the model has no rate for that. Fill it in."


@dataclass(frozen=True)
class Levels:
    """A factor, or a number cut into bands."""

    variable: Variable
    levels: list[Level]
    base: int
    #: For an effect per exact value: numbers beyond these ends count as the ends.
    ends: tuple[float, float] | None = None

    @classmethod
    def fit(cls, variable: Variable, table: Table, volume: Array) -> "Levels":
        table, ends = variable.within(table), None
        if variable.function == "exact":
            ends = extent(table.numbers(variable.column))
        codes, levels = _read(variable, table, ends)
        volumes = sum_by(codes, volume, len(levels))
        levels, volumes = [level for level, v in zip(levels, volumes, strict=True) if v > 0], volumes[volumes > 0]
        if (wanted := variable.option("base")) is None:
            # Rounding in the sums must not decide a tie.
            return cls(variable, levels, int(np.argmax(volumes >= volumes.max() * (1 - 1e-10))), ends)
        labels = [label(level) for level in levels]
        found = [i for i, own in enumerate(labels) if own == label(plain(wanted))]
        found = found or Respelling(levels).matches([plain(wanted)], table.respelt)[0]
        if len(found) != 1:
            raise DataError(
                f"Column '{variable.column}' has no level {wanted!r}. Its levels are {listing(labels, 12)}."
            )
        return cls(variable, levels, found[0], ends)

    @cached_property
    def _position(self) -> dict[str, int]:
        return {label(level): i for i, level in enumerate(self.levels)}

    @cached_property
    def _respelling(self) -> Respelling:
        return Respelling(self.levels)

    def codes(self, table: Table, allow_unseen: bool) -> Codes:
        """Each row's level, and -1 for one that training did not have."""
        table = self.variable.within(table)
        codes, levels = _read(self.variable, table, self.ends)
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
                table.require(column, pick(known, codes) >= 0, "has a level that was not in the training data", remedy)
            if table.respelt and self.variable.function == "C":
                notice_new_level(column, levels[int(known.argmin())])
        return pick(known, codes)


def band_names(edges: Sequence[float]) -> list[Level]:
    inner = [f"{plain(low)} to <{plain(high)}" for low, high in pairwise(edges)]
    return [f"<{plain(edges[0])}", *inner, f">={plain(edges[-1])}"]


def _read(variable: Variable, table: Table, ends: tuple[float, float] | None) -> tuple[Codes, list[Level]]:
    if variable.function == "band":
        x, edges = table.numbers(variable.column), variable.option("edges")
        codes = np.where(np.isnan(x), len(edges) + 1, np.searchsorted(edges, x, side="right"))
        return codes.astype(np.int32), [*band_names(edges), None]
    if ends is not None:
        codes, values = table.distinct(variable.column)
        # Twelve digits, so that a value survives a trip through a text file.
        levels = [None if np.isnan(v) else plain(float(f"{v:.12g}")) for v in np.clip(values, *ends)]
        return codes, levels
    factor = table.factor(variable.column)
    return factor.codes, factor.levels
