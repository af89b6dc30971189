"""`predict` writes a row for each row read, with the user's own columns as they were."""

import datetime as dt
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import ogive as og

TEXT = """zone,code,clause,cents,postcode,long,quarter,note,day,share
Somme,1E5,1.10,10.50,01000,12345678901234567890,2024Q1,"two\r\n\r\nparts",2024-01-31,0.25
NORTH ,12E1,1.1,7.00,2000,2,2024Q2,N/A,2024-02-29,3
"""
TYPED = pa.table(
    {
        "zone": ["north", "Somme"],
        "money": [Decimal("10.50"), None],
        "perils": [["fire", "flood"], []],
        "address": [{"town": "Liège"}, None],
        "clock": [dt.time(8, 30), dt.time(23, 59, 1)],
        "moment": [dt.datetime(2024, 1, 31, 8, 30), dt.datetime(9999, 12, 31)],
        "zoned": pa.array([0, None], pa.timestamp("ms", "Europe/Paris")),
        "delay": [dt.timedelta(hours=36), None],
        "small": pa.array([1, None], pa.int8()),
        "huge": pa.array([2**63 + 1, None], pa.uint64()),
        "digits": ["12", "13"],
        "kind": pa.array(["a", None]).dictionary_encode(),
        "blob": [b"\xff\x00", None],
        "nothing": [None, None],
    }
)


@pytest.fixture
def predict(ogive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    og.save(og.GLM("y ~ zone").fit({"zone": ["north", "Somme"] * 2, "y": [1, 2, 3, 4]}), "model")

    def run(source, output):
        code, _, err = ogive("predict", "model", source, "-o", output)
        assert code == 0, err
        return output

    return run


def sheet(path):
    header, *rows = openpyxl.load_workbook(path).active.values
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def test_text_keeps_its_spelling_and_is_typed_only_without_loss(predict, tmp_path):
    (tmp_path / "in.csv").write_bytes(TEXT.encode())
    given, written = (
        pd.read_csv(own, dtype=str, keep_default_na=False) for own in ("in.csv", predict("in.csv", "o.csv"))
    )
    pd.testing.assert_frame_equal(written.drop(columns="mean"), given)
    stored, shown = parquet.read_table(predict("in.csv", "o.parquet")).to_pydict(), sheet(predict("in.csv", "o.xlsx"))
    for name in ["zone", "code", "clause", "postcode", "long", "quarter"]:
        assert stored[name] == shown[name] == given[name].tolist()
    assert list(map(str, stored["cents"])) == ["10.50", "7.00"]
    assert (shown["cents"], shown["share"], stored["share"]) == ([10.5, 7], [0.25, 3], [0.25, 3])
    assert stored["day"] == [own.date() for own in shown["day"]] == [dt.date(2024, 1, 31), dt.date(2024, 2, 29)]


def test_parquet_keeps_its_types_and_other_formats_their_values(predict):
    parquet.write_table(TYPED, "in.parquet")
    assert (
        parquet.read_table(predict("in.parquet", "o.parquet")).drop(["mean"]).equals(parquet.read_table("in.parquet"))
    )
    text = pd.read_csv(predict("in.parquet", "o.csv"), dtype=str).iloc[0]
    shown = {name: cells[0] for name, cells in sheet(predict("in.parquet", "o.xlsx")).items()}
    for own in (text, shown):
        assert (own["perils"], own["address"], own["huge"]) == (
            '["fire", "flood"]',
            '{"town": "Liège"}',
            str(2**63 + 1),
        )
        assert own["zoned"] == "1970-01-01 01:00:00+01:00"
    assert (text["money"], text["clock"], text["moment"]) == ("10.50", "08:30:00", "2024-01-31 08:30:00")
    for name in ["money", "clock", "moment", "delay", "small", "digits"]:
        assert shown[name] == TYPED[name][0].as_py()


def test_a_pandas_index_and_periods_are_written_out(predict):
    frame = pd.DataFrame({"zone": "north", "month": pd.period_range("2024-01", periods=2, freq="M")}, ["P1", "P2"])
    frame.rename_axis("policy").to_parquet("in.parquet")
    assert pd.read_parquet(predict("in.parquet", "o.parquet"))["month"].tolist() == frame["month"].tolist()
    assert pd.read_csv(predict("in.parquet", "o.csv")).iloc[0, :3].tolist() == ["north", "2024-01", "P1"]


def test_policy_numbers_survive_as_an_index_and_as_floats(predict):
    frame = pd.DataFrame({"zone": "north", "client": [20240000001.0, float("inf")]}, pd.RangeIndex(7, 9, name="policy"))
    frame.to_parquet("in.parquet")
    written = pd.read_csv(predict("in.parquet", "o.csv"), dtype=str)
    assert (written["policy"].tolist(), written["client"].tolist()) == (["7", "8"], ["20240000001", "inf"])
    assert sheet(predict("in.parquet", "o.xlsx"))["client"] == [20240000001, "inf"]


def test_a_new_level_is_told_once(ogive, tmp_path):
    og.save(og.GLM("y ~ cred(zone)").fit({"zone": list("abab"), "y": [1, 5, 2, 6]}), tmp_path / "model")
    (tmp_path / "in.csv").write_text("zone\na\nParis\nParis\n")
    assert ogive("predict", tmp_path / "model", tmp_path / "in.csv", "--quantiles", 0.9)[2].count("'Paris'") == 1


def test_a_workbook_keeps_the_kind_of_each_cell(predict):
    columns = {
        "zone": ["north", "Somme"],
        "mixed": ["12", 12.5],
        "clock": [dt.time(8, 30), None],
        "moment": [dt.datetime(2024, 1, 31, 8, 30), dt.datetime(2024, 2, 1)],
        "flag": [True, False],
        "digits": ["12", "13"],
        "broken": ["#DIV/0!", 1],
    }
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save("in.xlsx")
    assert {name: cells for name, cells in sheet(predict("in.xlsx", "o.xlsx")).items() if name != "mean"} == columns
    stored = parquet.read_table(predict("in.xlsx", "o.parquet")).drop(["mean"]).to_pydict()
    assert stored == columns | {"mixed": ["12", "12.5"], "broken": ["#DIV/0!", "1"]}


@pytest.mark.parametrize(
    "rows", ["north,1\nnorth,1\nSomme,2", "north,1\n" * 12 + "north,12", "north,1\n" * 2 + "Somme,1"]
)
def test_no_quote_is_taken_for_a_total(predict, tmp_path, rows):
    (tmp_path / "in.csv").write_text("zone,years\n" + rows)
    assert len(pd.read_csv(predict("in.csv", "o.csv"))) == rows.count("\n") + 1
