"""Text files: every row arrives, or the one at fault is named."""

import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import ogive as og
from ogive.data import partitions
from ogive.data.cells import Spelling
from ogive.files import delimited
from ogive.files.reading import read_file


@pytest.fixture(params=["in memory", "in chunks"])
def read(request, tmp_path, monkeypatch):
    if request.param == "in chunks":
        monkeypatch.setattr(delimited, "LARGE_TEXT", 1)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)
        monkeypatch.setattr(partitions, "CHUNK_ROWS", 10)

    def read(text, **spelling):
        (tmp_path / "file.csv").write_bytes(text.encode())
        return read_file(tmp_path / "file.csv", Spelling(**spelling), ["y"], ["y"])

    return read


def numbers(table, name="y"):
    return table.in_memory().numbers(name).tolist()


def rows(count=30, zone="north"):
    return "".join(f"{zone},{i % 3 + 1}\n" for i in range(count))


def test_apostrophes_are_text(read):
    table = read("zone,y\n'98 Bay,1\n" + rows() + "Ray 24',2\n")
    assert (len(table), table.levels("zone")) == (32, ["'98 Bay", "Ray 24'", "north"])


def test_a_stray_double_quote_swallows_no_rows(read):
    with pytest.raises(og.DataError, match=r"Row 3 of .* quote in column 'zone'"):
        read("zone,y\n" + rows(2) + '"98 Bay,1\n' + rows(4) + 'Ray 24",2\n')


def test_a_ragged_row_is_named(read):
    with pytest.raises(og.DataError, match=r"Row 31 of .* has 4 cells, but the header has 2: 'south,1,7,8'"):
        read("zone,y\n" + rows() + "south,1,7,8\n" + rows())


def test_rows_that_all_have_a_cell_too_many_are_not_shifted(read):
    with pytest.raises(og.DataError, match="Row 1 of"):
        read("id,years,y\n" + "".join(f"{i + 1},0,5,1\n" for i in range(20)))


@pytest.mark.parametrize(
    "text",
    [
        "x;y\n1,5;2,25\n3,5;4,75\n",
        "y\n2,25\n4,75\n",
        '"x" "y"\n"1" "a \\"b\\"" 2.25\n"7" NA 4.75\n',
        '"y"\n"1" 2.25\n"2" 4.75\n',
        "x\ty\nr1\ta\t2.25\nr2\tb\t4.75\n",
        "sep=;\nx;y\ra;2.25\rb;4.75\r\x1a",
    ],
)
def test_the_header_settles_the_layout(read, text):
    assert numbers(read(text)) == [2.25, 4.75]


def test_thousands_are_not_row_names(read):
    assert numbers(read("y\n1 204\n2 500\n")) == [1204, 2500]


@pytest.mark.parametrize("codes", [("A", "a"), ("1.1", "1.10"), ("001", "01"), ("10E4", "1E5"), ("AA", "Aa")])
def test_short_codes_stay_apart(read, codes):
    assert read("zone,y\n" + rows(60, codes[0]) + rows(60, codes[1])).levels("zone") == list(codes)


def test_the_spellings_of_a_word_merge_with_a_notice(read, caplog):
    caplog.set_level("INFO", "ogive")
    assert read("zone,y\n" + rows(60, "Gent") + rows(30, "GENT.")).levels("zone") == ["Gent"]
    assert "'Gent' and 'GENT.'" in caplog.text


def test_codes_that_are_equal_numbers_get_a_question(read):
    text = "zone,y\n" + rows(30, "1.1") + rows(30, "1.10") + rows(30, "2.5")
    with pytest.raises(og.DataError, match=r"'zone' has 1.1, 1.10.*C\(zone\)"):
        og.GLM("y ~ .").fit(read(text))
    assert len(og.GLM("y ~ C(zone)").fit(read(text)).coef_) == 3
    assert og.GLM("y ~ zone").fit(read(text, decimal=".")).coef_.index.tolist() == ["Intercept", "zone"]


def test_a_code_is_itself_in_a_file_that_lacks_its_twin(read):
    model = og.GLM("y ~ cred(zone, tau=1e3)").fit({"zone": ["1.1", "1.10", "01", "001"] * 2, "y": [1, 2, 3, 4] * 2})
    assert model.predict(read("zone,y\n1.10,0\n")).round(3).tolist() == [2]
    with pytest.raises(og.DataError, match="may or may not be the training level"):
        model.predict(read("zone,y\n1,0\n"))


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        (["1,000", "2,000", "Unlimited"], ["1,000", "2,000"]),
        (["1,000", "2,000"], ["1000", "2000", "Unlimited"]),
        (["£250", "£500", "None"], ["250", "500"]),
        (["2010-11", "2011-12", "2012-13"], ["2010-11", "2011-12"]),
        (["1.1.10", "1.2.10", "1.1.1"], ["1.1.10", "1.2.10"]),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"]),
        (["Yes", "No"], ["TRUE", "FALSE"]),
    ],
)
def test_a_level_is_itself_whatever_type_the_other_rows_give_its_column(read, trained, asked):
    def file(levels):
        return read("g,y\n" + "".join(f'"{level}",{i}\n' for i, level in enumerate(levels)) * 30)

    model = og.GLM("y ~ cred(g, tau=1e3)", dispersion=1).fit(file(trained))
    assert model.predict(file(asked))[:2].round(3).tolist() == [0, 1]
    assert model.predict({"g": trained[:2]}).round(3).tolist() == [0, 1]


def test_a_spreadsheets_error_is_no_level(read):
    with pytest.raises(og.DataError, match=r"'zone' has a spreadsheet's error.*row 31"):
        read("zone,y\n" + rows() + "#REF!,1\n").levels("zone")


@pytest.mark.parametrize(
    "last", ["Somme,2\n", "Total loss,3\n", "north,60\n", "Somme,60\nnorth,40\nSomme,1\nnorth,1\n"], ids=str.strip
)
def test_no_policy_is_taken_for_a_total(read, last):
    assert len(read("zone,y\n" + rows() + last)) == 30 + last.count("\n")


@pytest.mark.parametrize("last", [",60\n", "All,60\n", "Total,75\n"], ids=str.strip)
def test_a_row_with_some_marks_of_a_total_gets_a_question(read, last):
    with pytest.raises(og.DataError, match=r"Row 31 may be a row of totals.*--no-totals"):
        read("zone,y\n" + rows() + last)
    assert len(read("zone,y\n" + rows() + last, may_have_totals=False)) == 31


def test_a_total_that_says_so_and_adds_up_is_left_out(read):
    assert sum(numbers(read("zone,y\nSomme,4\n" + rows(3000) + "Total,6004\n"))) == 6004


def test_subtotals_of_several_tiers_are_left_out(tmp_path):
    lines = ["zone,age,y", "a,30,1", "a,40,2", "a Total,,3", "b,30,4", "b Total,,4", "Subtotal,,7", "Somme,50,5"]
    (tmp_path / "file.csv").write_text("\n".join([*lines, "Grand total,,12"]))
    assert numbers(read_file(tmp_path / "file.csv", Spelling(), ["y"], ["y"])) == [1, 2, 4, 5]


@pytest.mark.parametrize(
    "lines",
    [
        "a,1,10|a,2,12|a,,22|b,1,20|b,2,22|b,,42|Grand Total,,64",
        "a,,22|a,1,10|a,2,12|b,,42|b,1,20|b,2,22",
        "a,1,10|a,2,12|a,Total,22|b,1,20|b,2,22|b,Total,43",
        "a,1,10|a,2,12|b,1,20|b,2,22|Total,1,30|Total,2,34",
        "a,1,10|a,2,12|b,1,20|b,2,22|Total,,64|Average,,16",
    ],
)
def test_other_styles_of_subtotal_get_a_question(tmp_path, lines):
    (tmp_path / "file.csv").write_text("zone,year,y\n" + lines.replace("|", "\n"))
    with pytest.raises(og.DataError, match="may be a row of totals"):
        read_file(tmp_path / "file.csv", Spelling(), ["y"], ["y"])


def test_two_digit_years_follow_excel_and_the_last_day_is_a_date(read):
    dates = read("day,y\n15/03/45,1\n15/03/05,2\n31/12/9999,3\n").in_memory().column("day")
    assert_array_equal(dates.to_numpy("datetime64[D]"), np.array(["1945-03-15", "2005-03-15", "9999-12-31"], "M8[D]"))
    with pytest.raises(og.DataError, match=r"either century.*row 2"):
        read("day,y\n15/03/29,1\n15/03/30,2\n").is_date("day")


def test_an_encrypted_zip_gets_a_message(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.zip", "w") as archive:
        archive.writestr("book.csv", "y\n1\n")
        archive.filelist[0].flag_bits |= 1
    with pytest.raises(og.DataError, match="encrypted"):
        read_file(tmp_path / "book.zip", Spelling(), ["y"])


@pytest.mark.parametrize("name", ["book.xpt", "book.sas7bdat"])
def test_a_sas_file_is_read_to_its_last_row(tmp_path, name):
    book = pd.DataFrame({"y": [1204.5, 0] * 50, "zone": ["north", "süd"] * 49 + ["", ""]})
    write = getattr(pyreadstat, "write_xport" if name.endswith("xpt") else "write_sas7bdat")
    write(book, tmp_path / name)
    table = read_file(tmp_path / name, Spelling(), ["y"])
    assert (numbers(table), table.levels("zone")) == (book["y"].tolist(), ["north", "süd", None])
