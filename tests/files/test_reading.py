import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ogive as og
from ogive.data.cells import Spelling
from ogive.files.reading import read_file

CLEAN = "zone,place,amount\n01000,Liège,1204.5\n2000,Gent,80\n01000,Gent,\n3000,Liège,12000.25\n"
SAVED = {
    "clean": CLEAN,
    "semicolons": "zone;place;amount\n01000;Liège;1.204,50\n2000;Gent;80\n01000;Gent;\n3000;Liège;12 000,25\n",
    "currency": 'zone,place,amount\n01000,Liège,"€1,204.50"\n2000,Gent,€80\n01000,Gent,N/A\n3000,Liège,"€12,000.25"\n',
    "mark and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Claims, 2026,\n,,\n".replace("Claims, 2026,", "Claims of 2026,,") + CLEAN + ",,\n\n",
    "spaces and case": CLEAN.replace("2000,Gent", " 2000 , Gent ").replace("3000,Liège", "3000,LIÈGE"),
    "blank line and full stop": CLEAN.replace("3000,Liège", "  \n3000,Liège."),
    "totals": CLEAN + "Total,,13284.75\n",
}


def read(tmp_path, text, encoding=None, saved_as="utf-8", decimal=None):
    (tmp_path / "file.csv").write_bytes(text.encode(saved_as))
    return read_file(tmp_path / "file.csv", Spelling(encoding, decimal), ["amount"], ["amount"])


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_ordinary_spellings_give_the_clean_result(tmp_path, text):
    table = read(tmp_path, text)
    assert_array_equal(table.numbers("amount"), [1204.5, 80, np.nan, 12000.25])
    assert [table.factor(name).levels for name in ("zone", "place")] == [["01000", "2000", "3000"], ["Gent", "Liège"]]


def test_an_encoding_without_a_mark_is_asked_for(tmp_path):
    with pytest.raises(og.DataError, match="--encoding"):
        read(tmp_path, CLEAN, saved_as="cp1252")
    assert read(tmp_path, CLEAN, "cp1252", "cp1252").factor("place").levels == ["Gent", "Liège"]


def test_an_ambiguous_number_is_not_guessed(tmp_path):
    text = "a;amount\nx;1.204\ny;800\n"
    with pytest.raises(og.DataError, match=r"'amount' can be read in two ways.*row 1.*--decimal"):
        read(tmp_path, text).numbers("amount")
    assert [read(tmp_path, text, decimal=mark).numbers("amount")[0] for mark in ".,"] == [1.204, 1204]


def test_a_stray_word_does_not_turn_amounts_into_a_factor(tmp_path):
    table = read(tmp_path, "amount,value\n" + "".join(f"1,{i}.5\n" for i in range(9)) + "1,tbc\n")
    with pytest.raises(og.DataError, match=r"'value' is not a number.*row 10: 'tbc'"):
        table.is_numeric("value")


def test_a_quoted_cell_beyond_the_sniffed_rows_is_read(tmp_path):
    table = read(tmp_path, "place,amount\n" + "Gent,1204.5\n" * 200_000 + '"Gent",1\n"Liège, Sud","2"\n')
    assert (table.factor("place").levels, table.numbers("amount")[-1]) == (["Gent", "Liège, Sud"], 2)
