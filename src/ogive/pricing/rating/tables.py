"""Rating tables, and their files."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from ogive.data.levels import free_name, label
from ogive.files.writing import write_table, write_workbook


@dataclass(frozen=True, eq=False, repr=False)
class RatingTables(Mapping[str, pd.DataFrame]):
    """A base rate, and a frame for each column or interaction, by name.

    Examples
    --------
    >>> import ogive as og
    >>> book = {"group": list("aaab"), "claims": [1, 2, 3, 4]}
    >>> tables = og.rating_tables(og.GLM("claims ~ group", family="poisson").fit(book))
    >>> round(tables.base_rate, 6), tables["group"]["relativity"].round(6).tolist()
    (2.0, [1.0, 2.0])
    """

    #: The rate, per unit of exposure, where every relativity is 1.
    base_rate: float
    tables: dict[str, pd.DataFrame]
    #: The columns that pick a row of each table.
    keys_of: dict[str, list[str]]
    #: How to use the tables, and how far they are from a model that they only approximate.
    notes: list[str]

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __repr__(self) -> str:
        shown = (
            table.to_string(index=False, max_rows=12, float_format=lambda v: f"{v:.6g}") for table in self.values()
        )
        return "\n\n".join(["\n".join([f"Base rate {self.base_rate:.9g}", *self.notes]), *shown])

    def _repr_html_(self) -> str:
        shown = (table.to_html(index=False, max_rows=12, float_format=lambda v: f"{v:.6g}") for table in self.values())
        return f"<p>Base rate {self.base_rate:.9g}<br>{'<br>'.join(map(escape, self.notes))}</p>{''.join(shown)}"

    def to_frame(self) -> pd.DataFrame:
        """All the tables in one frame, under a first row for the base rate."""
        figure = "effect" if any("effect" in table for table in self.values()) else "relativity"
        keys = list(dict.fromkeys(key for own in self.keys_of.values() for key in own))
        name = free_name("table", keys)
        parts = [pd.DataFrame({name: ["(base rate)"], free_name(figure, keys): [self.base_rate]})]
        for title, table in self.items():
            own = self.keys_of[title]
            shown = table.assign(**{key: table[key].map(cell_text) for key in own}, **{name: title})
            parts.append(
                shown.rename(columns={column: free_name(column, keys) for column in table.columns if column not in own})
            )
        joined = pd.concat(parts, ignore_index=True)
        return joined[[name, *keys, *(column for column in joined if column not in (name, *keys))]]

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame`."""
        write_table([self.to_frame()], Path(path))

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write a workbook: a summary with the base rate, then a sheet for each table."""
        sheets: dict[str, list[pd.DataFrame]] = {}
        summary: list[tuple[str, Any]] = [("Base rate", self.base_rate)]
        for name, table in self.items():
            title = re.sub(r"[\[\]*?/\\'\x00-\x1f]", "_", name.replace(":", " x "))[:31]
            if title.lower() in {"", "summary", "history", *map(str.lower, sheets)}:
                title = f"{title[:24]} ({len(sheets) + 1})"
            sheets[title] = [
                table.assign(
                    **{
                        key: table[key].astype(object).where(table[key].notna(), label(None))
                        for key in self.keys_of[name]
                    }
                )
            ]
            summary.append(("Table", title))
        summary += [("Note", note) for note in self.notes]
        write_workbook({"Summary": [pd.DataFrame(summary, columns=["item", "value"])], **sheets}, path)


def cell_text(value: Any) -> str:
    return (
        label(None)
        if pd.isna(value)
        else label(int(value) if isinstance(value, float) and value.is_integer() else value)
    )
