"""Rows of totals, which are not policies."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ogive.arrays import Array, Mask
from ogive.data.cells import holds_text
from ogive.data.table import Table

_WORD = r"(?:grand |sub-?|sous-)?(?:total(?:s|e|en|es)?|totaal|sum|summe|somme|gesamt(?:summe|ergebnis)?|eindtotaal)"
#: Up to this many rows, every row is looked at. A larger file did not come from a spreadsheet.
_SEARCHED = 1_048_576


def total_rows(cells: Table, amounts: Callable[[], Array] | None) -> Mask:
    """A last row that is alone in calling itself a total, or that holds the sum of the amounts above it; and any other
    row that does both, for all the rows or for those since the previous total.
    """
    found, labelled = np.zeros((2, len(cells)), dtype=bool)
    if len(cells) < 3:
        return found
    for name in [name for name in cells.names if len(cells) <= _SEARCHED or name == cells.names[0]]:
        if holds_text(column := cells.column(name)) and column.iloc[:1000].notna().any():
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            text = pd.Series(distinct, dtype="string[pyarrow]")
            own = text.str.fullmatch(rf"\s*(?:.* )?{_WORD}(?:[ :].*)?", case=False).to_numpy(dtype=bool, na_value=False)
            labelled |= own[codes]
            plain = text[codes[-1] : codes[-1] + 1].str.fullmatch(rf"\s*{_WORD}(?: g[eé]n[eé]ral)?[ :]*", case=False)
            found[-1] |= bool(plain.fillna(False).item()) and np.count_nonzero(codes == codes[-1]) == 1
    if amounts is None:
        return found
    y, start = np.nan_to_num(amounts()), 0
    running = np.append(0, np.cumsum(y))

    def sums(row: int, parts: Array, least: int) -> bool:
        return bool(y[row] and np.count_nonzero(parts) >= least and np.isclose(y[row], parts.sum(), rtol=1e-5))

    for row in np.flatnonzero(labelled[:-1]).tolist():
        if row == 0:
            found[0] = sums(0, y[1:], 2)
        elif np.isclose(y[row], running[row] - running[start], rtol=1e-5):
            found[row] = sums(row, y[start:row], 2)
        start = row + 1 if found[row] else start
        if len(cells) > 3 and row == len(cells) - 2:
            found[row] |= sums(row, y[:row][~found[:row]], 2)
    least = 2 if labelled[-1] else 10
    found[-1] |= sums(-1, y[:-1][~found[:-1]], least) or (labelled[-1] and sums(-1, y[start:-1], 2))
    return found
