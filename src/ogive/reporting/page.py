"""The parts of a page, and the page as HTML."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from ogive.files.writing import replacing
from ogive.plots.style import text


@dataclass(frozen=True)
class Picture:
    description: str
    #: In base 64. As an image, nothing in it can act on the page.
    svg: str
    wide: bool


@dataclass(frozen=True)
class Listing:
    caption: str
    header: list[str]
    rows: list[list[str]]
    is_text: list[bool]
    #: The first cell of a row that stands out.
    marked: str | None = None


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    tables: Sequence[Listing] = ()


@dataclass(frozen=True)
class Page:
    title: str
    verdict: Sequence[str]
    sections: Sequence[Section]

    def save(self, path: str | os.PathLike[str]) -> None:
        source = resources.files("ogive.reporting").joinpath("page.html").read_text("utf-8")
        html = (
            jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(source).render(page=self)
        )
        with replacing(path) as file:
            file.write(html.encode("utf-8", "replace"))


def picture(draw: Callable[..., Any], *arguments: Any, title: str | None = None, wide: bool = False) -> Picture:
    """One of `ogive.plots`, with its text left for the browser to set."""
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ogive", "font.size": 9.5}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, out = Figure((10.2, 3.8) if wide else (5, 3.4)), io.BytesIO()
        ax = draw(*arguments, ax=figure.subplots())
        if title is not None:
            ax.set_title(text(title))
        # One pass here costs half of what a layout that the figure keeps would.
        TightLayoutEngine(pad=0.4).execute(figure)
        figure.savefig(out, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Picture(
        f"{ax.get_title()}: {ax.get_ylabel()} against {ax.get_xlabel()}",
        base64.b64encode(out.getvalue()).decode(),
        wide,
    )


def listing(
    table: pd.DataFrame, caption: str = "", formats: Mapping[str, str] | None = None, marked: str | None = None
) -> Listing:
    """Numbers get four significant digits of their column's typical size, unless `formats` says otherwise."""
    columns = []
    for name, column in table.items():
        if column.dtype.kind not in "iuf":
            columns.append(["" if pd.isna(cell) else str(cell) for cell in column])
            continue
        form = (formats or {}).get(str(name)) or (
            ",d" if column.dtype.kind in "iu" else number_format(column.to_numpy())
        )
        columns.append(["" if np.isnan(cell) else format(cell, form) for cell in column])
    header = [str(name) for name in table.columns]
    is_text = [column.dtype.kind not in "iuf" for _, column in table.items()]
    return Listing(caption, header, [list(row) for row in zip(*columns, strict=True)], is_text, marked)


def number_format(values: Any, digits: int = 4) -> str:
    sizes = np.abs(np.ravel(values).astype(float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return f",.{int(np.clip(digits - 1 - np.floor(np.log10(np.median(sizes))), 0, 12)) if len(sizes) else 0}f"


def facts(items: Mapping[str, str], caption: str = "") -> Listing:
    return Listing(caption, ["", ""], [list(item) for item in items.items()], [True, True])
