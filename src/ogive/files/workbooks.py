"""Workbooks, with their merged cells, their errors and their formulas."""

import re
import zipfile
from collections.abc import Collection, Iterator
from html import unescape
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from ogive.data.cells import Unusable
from ogive.errors import DataError, listing
from ogive.files.grids import HEAD_ROWS, Grid, find_header, folded, under_header

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: A workbook is read whole, so this bounds its size, unpacked.
MOST_WORKBOOK_BYTES = 2**31
_FORMULA = re.compile(
    rb'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"(?P<attributes>[^>/]*)>\s*<f[^>]*?(?:/>|>(?P<text>[^<]*)</f>)'
    rb"\s*(?:<v>(?P<value>[^<]*))?"
)


def read_workbook(path: Path, sheet: str | None, wanted: Collection[str], amounts: Collection[str]) -> Grid:
    """The sheet that is named, or else the visible one with a table that has most of the wanted columns."""
    import python_calamine

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MOST_WORKBOOK_BYTES:
                    raise DataError(f"{path} unpacks to over the limit of 2 GiB. Save it as CSV or Parquet.")
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            chosen = _chosen_sheet(book, path, sheet, wanted)
            cells = np.array(chosen.to_python(preserve_errors=True), dtype=object)
            origin = np.array(chosen.start)
            merged = [] if _is_open_document(path) else chosen.merged_cell_ranges
        formulas = list(_uncalculated(path, chosen.name))
    except (python_calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise DataError(f"Cannot read {path} as a workbook: {error}.") from None
    top = find_header(cells[:HEAD_ROWS].tolist(), wanted)[0]
    for place, text in formulas:
        row, column = place - origin
        if top < row < len(cells) and 0 <= column < cells.shape[1]:
            cells[row, column] = Unusable(text, "has a formula that was never calculated")
    header = [f"{cell:.15g}" if isinstance(cell, float) else str(getattr(cell, "value", cell)) for cell in cells[top]]
    summed = [folded(name) in map(folded, amounts) for name in header]
    for first, last in merged:
        (row, column), (last_row, last_column) = first - origin, last - origin
        if top < row < len(cells) and 0 <= column < cells.shape[1]:
            value = cells[row, column]
            if summed[column] and last_row > row and value:
                value = Unusable(str(value), "has one amount merged over several rows")
            cells[row : last_row + 1, column : last_column + 1] = value
    body = pd.DataFrame({j: _column(cells[top + 1 :, j]) for j in range(cells.shape[1])})
    return Grid(under_header(body, header, path), None)


def _is_open_document(path: Path) -> bool:
    return path.suffix.lower() == ".ods"


def _chosen_sheet(book: Any, path: Path, name: str | None, wanted: Collection[str]) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
    visible = [own.name for own in sheets if own.visible == SheetVisibleEnum.Visible]
    names = visible if name is None else [own.name for own in sheets if folded(own.name) == folded(name)]
    if not names:
        raise DataError(f"{path} has no sheet '{name}'. Its sheets are {listing(visible, 12)}.")
    opened = (book.get_sheet_by_name(own, load_merged_cells=not _is_open_document(path)) for own in names)
    tables = {own.name: own for own in opened if own.height > 1}
    if not tables:
        raise DataError(f"{path} has no rows of data under a header.")
    named = {title: find_header(own.to_python(nrows=HEAD_ROWS), wanted)[1] for title, own in tables.items()}
    best = [title for title, count in named.items() if count == max(named.values())]
    if len(best) > 1:
        raise DataError(f"{path} has several tables. Choose one with --sheet: {listing(best, 12)}.")
    if _is_open_document(path):
        with zipfile.ZipFile(path) as archive:
            if re.search(rb'number-rows-spanned="(?!1")', archive.read("content.xml")):
                raise DataError(f"{path} has cells merged over rows, which only Excel's formats show. Save it as xlsx.")
    return tables[best[0]]


def _uncalculated(path: Path, sheet: str) -> Iterator[tuple[Any, str]]:
    """The place and the text of each formula that a program wrote, and that no spreadsheet has worked out since."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        book, links = (ElementTree.fromstring(archive.read(f"xl/{name}")) for name in _CONTENTS)
        entry = next(own for own in book.iterfind("{*}sheets/{*}sheet") if own.get("name") == sheet)
        target = next(link.attrib["Target"] for link in links if link.get("Id") == _link_of(entry))
        content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    formulas = list(_FORMULA.finditer(content)) if b"<f" in content else []
    # XlsxWriter stores 0 for every result, and asks for them all to be calculated on opening.
    are_placeholders = any(own.get("fullCalcOnLoad") for own in book.iterfind("{*}calcPr")) and all(
        own["value"] == b"0" for own in formulas
    )
    for formula in formulas:
        if are_placeholders or not (formula["value"] or b't="str"' in formula["attributes"]):
            column = sum((letter - 64) * 26**power for power, letter in enumerate(formula["column"][::-1]))
            yield np.array([int(formula["row"]), column]) - 1, "=" + unescape((formula["text"] or b"").decode())


_CONTENTS = ("workbook.xml", "_rels/workbook.xml.rels")


def _link_of(entry: ElementTree.Element) -> str:
    return next(value for key, value in entry.attrib.items() if key.endswith("}id"))


def _column(cells: np.ndarray) -> "pd.Series[Any]":
    """Text, numbers or durations as such, and anything else as the objects that it holds."""
    from python_calamine import CellError

    cells = np.where(cells == "", None, cells)  # type: ignore[call-overload]
    kind = pd.api.types.infer_dtype(cells, skipna=True)
    if kind in ("integer", "floating", "mixed-integer-float"):
        numbers = pd.Series(cells.astype(np.float64))
        return (
            numbers.astype("Int64") if (numbers.fillna(0) % 1 == 0).all() and numbers.abs().max() < 2**53 else numbers
        )
    if kind in ("string", "empty", "timedelta"):
        return pd.Series(cells, dtype="timedelta64[us]" if kind == "timedelta" else "string[pyarrow]")
    marked = [
        Unusable(cell.value, "has a spreadsheet's error") if isinstance(cell, CellError) else cell for cell in cells
    ]
    return pd.Series(marked, dtype=object)
