"""One small claims file, saved in each ordinary way, through every command that reads one."""

import gzip
import io
import json
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import ogive as og

generator = np.random.default_rng(0)
ZONES = generator.integers(4, size=240)
CLAIMS = pd.DataFrame(
    {
        "date": pd.date_range("2020-01-01", periods=240),
        "postcode": np.array(["01000", "02100", "75001", "13008"])[ZONES],
        "town": generator.choice(["Liège", "Gent"], 240),
        "age": generator.integers(18, 80, 240),
        "amount": generator.gamma(4, 250 * (1 + ZONES)).round(2),
    }
)
CLEAN = CLAIMS.to_csv(index=False)


def text(separator=",", **changes):
    return CLAIMS.assign(**changes).to_csv(index=False, sep=separator)


def amounts(form, marks=",."):
    return CLAIMS["amount"].map(lambda x: form.format(x).translate(str.maketrans(",.", marks)))


def dates(form):
    return CLAIMS["date"].dt.strftime(form)


def workbook(frame=CLAIMS, **options):
    frame.to_excel(out := io.BytesIO(), index=False, **options)
    return out.getvalue()


def zipped():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("claims.csv", CLEAN)
    return out.getvalue()


SAVED = {
    "tabs.tsv": text("\t"),
    "bars.txt": text("|"),
    "decimal commas.csv": text(";", amount=amounts("{:.2f}", ".,")),
    "grouped with points.csv": text(";", amount=amounts("{:,.2f}", ".,")),
    "grouped with spaces.csv": text(";", amount=amounts("{:,.2f} €", "\u00a0,")),
    "grouped with commas.csv": text(amount=amounts("€{:,.2f}")),
    "byte-order mark.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.txt": text("\t").encode("utf-16"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "title.csv": "Claims of 2020\n\n" + CLEAN,
    "padded title.csv": "Claims of 2020,,,,\n,,,,\n" + CLEAN,
    "empty rows.csv": CLEAN.replace("\n2020-03-01", "\n,,,,\n\n2020-03-01") + ",,,,\n",
    "quoted.csv": CLAIMS.to_csv(index=False, quoting=1),
    "combining accents.csv": CLEAN.replace("è", "e\u0300", 40),
    "case and spaces.csv": CLEAN.replace("Gent", " GENT ", 20),
    "header.csv": CLEAN.replace("amount", " Amount ").replace("age", "AGE").replace("town", "Town"),
    "totals.csv": CLEAN + f"Total,,,,{CLAIMS['amount'].sum():.2f}\n",
    "separator after each row.csv": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after the header.csv": CLEAN.replace("\n", ",\n", 1),
    "title with commas.csv": "Claims, Belgium, 2020, final\n" + CLEAN,
    "write.table.txt": CLAIMS.set_axis(map(str, range(1, 241))).to_csv(sep=" ", index_label=False, quoting=2),
    "empty twin.csv": CLEAN.replace("\n", ",\n").replace(",\n", ",amount\n", 1),
    "claims.parquet.gzip": CLAIMS.to_parquet(compression="gzip"),
    "day first.csv": text(date=dates("%d/%m/%Y")),
    "month first.csv": text(date=dates("%m/%d/%y")),
    "month names.csv": text(date=dates("%d-%b-%Y")),
    "claims.csv.gz": gzip.compress(CLEAN.encode()),
    "claims.zip": zipped(),
    "claims.xlsx": workbook(),
    "lower down.xlsx": workbook(startrow=3, startcol=1),
    "amounts as text.xlsx": workbook(CLAIMS.assign(amount=amounts("{:,.2f}", " ,"))),
    "claims.parquet": CLAIMS.to_parquet(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spellings")
    og.save(og.GLM("amount ~ postcode + town + age + date", family="gamma").fit(CLAIMS), folder / "model.ogive")
    for name, content in (SAVED | {"clean.csv": CLEAN, "windows.csv": CLEAN.encode("cp1252")}).items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def commands(folder, name):
    file, target = folder / name, ["--target", "amount", "--json"]
    return {
        "compare": ["compare", file, *target, "--models", "glm", "--formula", "postcode + town + age"],
        "predict": ["predict", folder / "model.ogive", file],
        "credibility": ["credibility", file, *target, "--by", "postcode"],
        "forecast": ["forecast", file, *target, "--date", "date", "--horizon", 2, "--paths", 50, "--lags", 1],
    }


def result(ogive, arguments):
    code, out, err = ogive(*arguments)
    assert code == 0, err
    if arguments[0] == "predict":
        return pd.read_csv(io.StringIO(out))["mean"].round(6).tolist()
    parsed = json.loads(out, parse_float=lambda number: f"{float(number):.6g}")
    parsed.get("glm", {}).pop("seconds", None)
    return parsed


CLEAN_RESULTS = {}


@pytest.mark.parametrize("name", [*SAVED, "windows.csv"])
def test_each_command_gives_the_clean_result(ogive, folder, name):
    for command, arguments in commands(folder, name).items():
        if name == "windows.csv":
            code, _, err = ogive(*arguments)
            assert (code, "--encoding cp1252" in err) == (2, True)
            arguments += ["--encoding", "cp1252"]
        if command not in CLEAN_RESULTS:
            CLEAN_RESULTS[command] = result(ogive, commands(folder, "clean.csv")[command])
        assert result(ogive, arguments) == CLEAN_RESULTS[command], command


def test_the_clean_result_is_the_library_s(ogive, folder, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    expected = og.load(folder / "model.ogive").predict(CLAIMS).round(6).tolist()
    assert result(ogive, ["predict", folder / "model.ogive", "-"]) == expected


def test_postcodes_that_lost_their_zeros_are_the_same_levels(ogive, folder, tmp_path):
    CLAIMS.astype({"postcode": int}).to_excel(tmp_path / "numbers.xlsx", index=False)
    clean = commands(folder, "clean.csv")["predict"]
    assert result(ogive, [*clean[:2], tmp_path / "numbers.xlsx"]) == result(ogive, clean)


def test_dates_that_read_either_way_round_need_an_option(ogive, tmp_path):
    months = pd.DataFrame({"date": pd.date_range("2015-01-01", periods=60, freq="MS"), "y": CLAIMS["amount"][:60]})
    months.to_csv(tmp_path / "months.csv", index=False, date_format="%d/%m/%Y")
    arguments = ["forecast", tmp_path / "months.csv", "--target", "y", "--date", "date", "--horizon", 1]
    code, _, err = ogive(*arguments)
    assert (code, "'date'" in err, "--dates day-first" in err) == (2, True, True)
    assert "2020-01-01" in ogive(*arguments, "--dates", "day-first")[1]
