"""A table that prints with its notes."""

from html import escape
from typing import Any

import pandas as pd


class Summary(pd.DataFrame):
    """A frame that prints a few lines about the fit above itself. `attrs` holds the figures in those lines."""

    @classmethod
    def of(cls, table: pd.DataFrame, lines: list[str], **figures: Any) -> Summary:
        summary = cls(table)
        summary.attrs.update(figures, lines=lines)
        return summary

    def __repr__(self) -> str:
        table = pd.DataFrame(self).to_string(float_format=lambda v: f"{v:.6g}", na_rep="", max_rows=120)
        return "\n".join([*self.attrs["lines"], "", table])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, self.attrs["lines"]))
        return f"<p>{lines}</p>" + pd.DataFrame(self).to_html(
            float_format=lambda v: f"{v:.6g}", na_rep="", max_rows=120
        )
