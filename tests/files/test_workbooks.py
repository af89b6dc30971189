import openpyxl
import pandas as pd
import pytest

import ogive as og
from ogive.data.cells import Spelling
from ogive.files.reading import read_file

BOOK = pd.DataFrame({"zone": list("aaabbb"), "value": [1.5, 2, 3, 4, 5, 6], "y": [1, 0, 2, 1, 3, 1]})


@pytest.fixture
def edited(tmp_path):
    def read(edit, **spelling):
        BOOK.to_excel(path := tmp_path / "book.xlsx", index=False, startrow=2, startcol=1, engine="openpyxl")
        edit((book := openpyxl.load_workbook(path)).active)
        book.save(path)
        return read_file(path, Spelling(**spelling), ["y"], ["y"])

    return read


def test_merged_cells_repeat_their_value_but_a_merged_title_is_a_title(edited):
    def merge(sheet):
        sheet["B1"] = "Claims"
        for cells in ("B1:D1", "B4:B6", "B7:B9"):
            sheet.merge_cells(cells)

    assert edited(merge).column("zone").tolist() == list("aaabbb")


def test_an_amount_that_is_merged_over_rows_is_not_counted_for_each(edited):
    with pytest.raises(og.DataError, match=r"'y' has one amount merged over several rows.*row 1"):
        edited(lambda sheet: sheet.merge_cells("D4:D5")).numbers("y")


@pytest.mark.parametrize(("cell", "fault"), [("#DIV/0!", "error"), ("#N/A", "error"), ("=D5*2", "never calculated")])
def test_a_cell_with_no_value_is_named_if_its_column_is_used(edited, cell, fault):
    table = edited(lambda sheet: sheet.__setitem__("C5", cell))
    with pytest.raises(og.DataError, match=f"'value' has a .*{fault} in 1 row \\(row 2"):
        og.GLM("y ~ .").fit(table)
    assert og.GLM("y ~ . - value").fit(table).formula_ == "y ~ (cred(zone)) - value"


def test_xlsxwriters_placeholder_results_are_not_zeros(tmp_path):
    BOOK.assign(value="=1+1").to_excel(tmp_path / "book.xlsx", index=False, engine="xlsxwriter")
    with pytest.raises(og.DataError, match="never calculated in 6 rows"):
        read_file(tmp_path / "book.xlsx", Spelling(), ["y"]).numbers("value")


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(edited, state):
    def hide(sheet):
        old = sheet.parent.create_sheet("old", 0)
        for row in (["y"], [9]):
            old.append(row)
        old.sheet_state, sheet.parent.active = state, 1

    assert [len(edited(hide)), len(edited(hide, sheet="old"))] == [6, 1]
