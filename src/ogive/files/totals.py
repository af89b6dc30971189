"""Rows of totals, which are not policies. One is left out only if it both calls itself a total and adds up."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ogive.arrays import Array, Codes, Mask
from ogive.data.numerals import holds_text, numbers_among
from ogive.data.table import Table
from ogive.errors import DataError
from ogive.files.grids import is_filled

_WORD = r"(?:grand |sub-?|sous-)?(?:total(?:s|e|en|es)?|totaal|sum|summe|somme|gesamt(?:summe|ergebnis)?|eindtotaal)"
_LABEL = rf"\s*(?:.* )?{_WORD}(?:[ :].*)?"
#: Up to this many rows, every column may hold a label. A larger file did not come from a spreadsheet.
_SEARCHED = 1_048_576
#: A total of figures that were rounded for show may be off by this share.
_ROUNDING = 2e-3
#: Subtotals that were typed in, and not kept up to date, may be off by this share.
_STALE = 0.05
#: A policy hardly ever equals the sum of this many others by chance.
_CONVINCING = 5


@dataclass(frozen=True)
class Sheet:
    """A file's cells, before they have types."""

    cells: Table
    decimal: str
    #: The columns in which a total that was taken for a policy would do harm. With none, a doubtful row just stays.
    amounts: Collection[str]
    #: If these are only the last rows of a file, each column's sum over the rows before them.
    earlier: Array | float = 0.0

    def total_rows(self) -> Mask:
        found = np.zeros(len(self.cells), dtype=bool)
        if len(self.cells) < 3:
            return found
        labels = self._labels.copy()
        # A word that also stands on an ordinary row is a level, such as the Somme.
        while (labels >= 0).any():
            totals = dict(self._scan(labels))
            levels = [labels[row] for row, adds_up in totals.items() if not adds_up]
            labels[np.isin(labels, levels)] = -1
            if all(labels[row] >= 0 for row, adds_up in totals.items() if adds_up):
                break
        found |= labels >= 0
        if self.amounts and (doubt := self._doubtful_row(found)) is not None:
            raise DataError(
                f"Row {self.cells.index[doubt[0]]} may be a row of totals: {doubt[1]}. If so, remove it and any "
                "others. If not, give --no-totals."
            )
        return found

    @cached_property
    def _labels(self) -> Codes:
        """For a row that calls itself a total, a number that stands for its words. For the others, -1."""
        labels, names = np.full(len(self.cells), -1), self.cells.names
        for j, name in enumerate(names if len(self.cells) <= _SEARCHED else names[:1]):
            if holds_text(column := self.cells.column(name)):
                codes, distinct = pd.factorize(column, use_na_sentinel=False)
                text = pd.Series(distinct).astype("string[pyarrow]")
                is_label = text.str.fullmatch(_LABEL, case=False).to_numpy(dtype=bool, na_value=False)
                labels = np.where(is_label[codes] & (labels < 0), j * len(labels) + codes, labels)
        return labels

    @cached_property
    def numbers(self) -> Array:
        """A column for each of the file's, with NaN where a cell is no number."""
        return np.column_stack([numbers_among(self.cells.column(name), self.decimal) for name in self.cells.names])

    @cached_property
    def _has_gap(self) -> Mask:
        """Whether a row leaves a cell empty that all the ordinary rows fill."""
        filled = np.column_stack([is_filled(self.cells.column(name)) for name in self.cells.names])
        return np.asarray((~filled & filled[:-1][self._labels[:-1] < 0].all(axis=0)).any(axis=1))

    def _scan(self, labels: Codes) -> Iterator[tuple[int, bool]]:
        """Whether each labelled row adds up the rows since some earlier total or, at the top, all the rest."""
        values = np.nan_to_num(self.numbers)
        # Each holds the columns' sums, and how many of their cells are not zero.
        running, since = np.zeros((2, values.shape[1])), [np.zeros((2, values.shape[1]))]
        running[0] += self.earlier
        done, levels = 0, set()
        for row in np.flatnonzero(labels >= 0).tolist():
            if labels[row] in levels:
                continue
            running += _tally(values[done:row])
            parts = (running - start for start in reversed(since)) if row else [_tally(values[1:][labels[1:] < 0])]
            adds_up = any(self._adds_up(row, *part) for part in parts)
            yield row, adds_up
            done = row + adds_up
            if adds_up:
                since.append(running.copy())
            else:
                levels.add(labels[row])

    def _agreeing(self, row: int, sums: Array) -> Mask:
        return _are_near(self.numbers[row], sums)

    def _adds_up(self, row: int, sums: Array, counts: Array) -> bool:
        agrees = self._agreeing(row, sums)
        parts = counts[agrees & (sums != 0)]
        is_unanimous = agrees.any() and (agrees | np.isnan(self.numbers[row])).all()
        if parts.max(initial=0) >= _CONVINCING or (self._has_gap[row] and (len(parts) or is_unanimous)):
            return True
        # Sums of a few rows convince only if several columns agree.
        return int(np.count_nonzero(parts >= 2)) >= 2

    def _doubtful_row(self, found: Mask) -> tuple[int, str] | None:
        """A row that stays although it has some of the marks of a total, and which marks."""
        rest = np.flatnonzero(~found)
        columns = [numbers_among(self.cells.column(name), self.decimal)[rest] for name in self.amounts]
        amounts, is_labelled = np.nan_to_num(np.column_stack(columns)), self._labels[rest] >= 0
        if 0 < len(footer := rest[rest > np.flatnonzero(found).max(initial=0)]) <= _CONVINCING and found[1:].any():
            return footer[0], "it comes after the last total"
        if not found[-1] and (reason := self._marks_of_last_row(amounts, found)):
            return rest[-1], reason
        if np.any(self.earlier):
            return None
        # The subtotals stand below or above their groups, with or without a grand total at the end.
        for rows in (rest, rest[:-1], rest[::-1], rest[-2::-1]):
            if (first := _first_subtotal(amounts[np.searchsorted(rest, rows)])) is not None:
                return rows[first], "the whole file falls into groups of rows that each have their sum beside them"
        if self._add_up_together(amounts[is_labelled], amounts[~is_labelled]):
            return rest[is_labelled][0], "together, the rows with such a label add up to the others"
        return None

    @staticmethod
    def _add_up_together(labelled: Array, ordinary: Array) -> bool:
        """As totals by year at the foot do, or subtotals with a grand total."""
        if not 1 < len(labelled) <= len(ordinary) or not labelled.any(axis=1).all() or ordinary.min() < 0:
            return False
        are_large = (np.median(labelled, axis=0) >= 1.5 * np.median(ordinary, axis=0)).all()
        are_large &= labelled.max() > max(ordinary.max(), _CONVINCING)
        sums = labelled.sum(axis=0), ordinary.sum(axis=0)
        return bool(are_large) and any(np.allclose(sums[0], tiers * sums[1], rtol=_STALE) for tiers in (1, 2))

    def _marks_of_last_row(self, amounts: Array, found: Mask) -> str | None:
        last = len(found) - 1
        is_labelled = self._labels[last] >= 0 and np.count_nonzero(self._labels == self._labels[last]) == 1
        earlier = np.broadcast_to(self.earlier, len(self.cells.names))
        for name, values in zip(self.amounts, amounts.T, strict=True):
            total, count = values[:-1].sum() + earlier[self.cells.names.index(name)], np.count_nonzero(values[:-1])
            adds_up = total != 0 and _are_near(values[-1], total)
            if is_labelled:
                # Where two tiers of subtotals were not recognised, the grand total is a third of what is above it.
                is_large = values[-1] > max(total / 4, values[:-1].max(initial=0)) > 0
                is_doubtful = (adds_up and count >= 2) or (
                    is_large and (count >= 4 * _CONVINCING or self._has_gap[last])
                )
            else:
                is_doubtful = adds_up and count >= _CONVINCING and self._stands_apart(last, found)
            if is_doubtful:
                return f"its '{name}' is {values[-1]:,.10g}, and the rows above add up to {total:,.10g}"
        return None

    def _stands_apart(self, last: int, found: Mask) -> bool:
        """Whether anything but one sum tells the row from a policy."""
        sums = np.nansum(self.numbers[:-1][~found[:-1]], axis=0) + self.earlier
        if self._has_gap[last] or np.count_nonzero(self._agreeing(last, sums) & (sums != 0)) >= min(2, len(sums)):
            return True
        texts = (column for column in map(self.cells.column, self.cells.names) if holds_text(column))
        alone = (~column.duplicated(keep=False).to_numpy() for column in texts)
        is_word = np.isnan(self.numbers[last, [holds_text(self.cells.column(name)) for name in self.cells.names]])
        return any(word and own[last] and own.sum() == 1 for word, own in zip(is_word, alone, strict=True))


def _are_near(values: Array, sums: Array) -> Mask:
    return np.asarray(abs(values - sums) <= _ROUNDING * abs(sums))


def _first_subtotal(amounts: Array) -> int | None:
    """If the rows are two or more groups, each followed by its sum in every column, the place of the first sum."""
    sums, start = [], 0
    running, size = np.cumsum(amounts, axis=0) - amounts, abs(amounts).max(axis=0, initial=0)
    while start < len(amounts):
        # No sum is larger than the largest cell, which ends the search within a few rows of an ordinary file.
        stop = start + 2 + np.searchsorted(running[start + 2 :, 0], running[start, 0] + 1.01 * size[0], "right")
        above = running[start + 2 : stop] - running[start]
        closes = _are_near(amounts[start + 2 : stop], above).all(axis=1) & above.any(axis=1)
        if not closes.any():
            return None
        sums.append(start + 2 + int(closes.argmax()))
        start = sums[-1] + 1
    # Small whole numbers fall into such groups by chance.
    return sums[0] if len(sums) > 1 and amounts[sums].max() >= 2 * _CONVINCING else None


def _tally(values: Array) -> Array:
    return np.array([values.sum(axis=0), np.count_nonzero(values, axis=0)])
