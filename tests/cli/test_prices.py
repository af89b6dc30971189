import json
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive as og

BOOK = og.datasets.simulate_motor(6000).assign(code="007", note="=1+1", old=150.0, excess=100.0)
CLAIMS = og.datasets.simulate_claims(1500)
COUNTS = og.GLM("claims ~ s(age) + cred(region)", family="poisson", exposure="exposure")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")
    BOOK.to_csv(folder / "book.csv", index=False)
    CLAIMS.to_csv(folder / "claims.csv", index=False)
    og.save(COUNTS.fit(BOOK), folder / "counts.ogive")
    og.save(og.GLM("amount ~ age", family="gamma").fit(CLAIMS), folder / "sizes.ogive")
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_fit_saves_the_model_named_or_the_winner_on_all_rows(ogive, tmp_path):
    arguments = ["fit", "book.csv", "--target", "claims", "--exposure", "exposure", "-o", tmp_path / "m.ogive"]
    for choice in (["--model", "glm"], ["--models", "baseline,glm"]):
        code, out, _ = ogive(*arguments, "--formula", COUNTS.formula, *choice)
        assert (code, "Saved glm" in out) == (0, True)
        assert_allclose(og.load(tmp_path / "m.ogive").predict(BOOK), COUNTS.predict(BOOK))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_predict_keeps_the_columns_and_the_order(ogive, tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    assert not ogive("predict", "sizes.ogive", "book.csv", "--quantiles", "0.99", "--layer", "400xs100", "-o", out)[0]
    read = {"csv": pd.read_csv, "xlsx": partial(pd.read_excel, engine="openpyxl")}.get(suffix)
    table, law = (
        read(out, dtype={"code": str}) if read else pd.read_parquet(out),
        og.load("sizes.ogive").predict_distribution(BOOK),
    )
    assert list(table) == [*BOOK, "mean", "quantile_0.99", "layer_400xs100"]
    assert_allclose(table.iloc[:, -3:].T, [law.mean(), law.ppf(0.99), law.layer(100, 400)])
    assert (table["code"][0], table["note"][0]) == ("007", "'=1+1" if suffix == "csv" else "=1+1")


def test_price_gives_the_figures_of_the_library(ogive, tmp_path):
    models = ["--frequency", "counts.ogive", "--severity", "sizes.ogive"]
    outputs = ["-o", tmp_path / "p.csv", "--tables", tmp_path / "t.xlsx", "--report", tmp_path / "r.html"]
    terms = ["--deductible", "Excess", "--limit", 5000, "--loading", 0.1, "--by", "region", "--incumbent", "old"]
    code, out, err = ogive("price", "book.csv", *models, *terms, *outputs, "--json")
    assert code == 0, err
    tariff, figures = og.Tariff(og.load("counts.ogive"), og.load("sizes.ogive")), json.loads(out)
    assert_allclose(pd.read_csv(tmp_path / "p.csv")["premium"], 1.1 * tariff.predict(BOOK, 100, 5000))
    assert_allclose(figures["var"], tariff.portfolio(BOOK, 100, 5000).ppf(0.995), 1e-6)
    assert_allclose(sum(row["tvar"] for row in figures["segments"]), figures["tvar"], 1e-4)
    assert "VaR at 99.5%" in ogive("price", "book.csv", *models, *terms)[1]


@pytest.mark.parametrize("limits", [5000, 100.5 * BOOK["age"]], ids=["few", "many"])
def test_a_file_can_say_inf_for_no_limit(ogive, tmp_path, limits):
    (book := BOOK.assign(limit=np.where(BOOK["age"] > 70, np.inf, limits))).to_csv(tmp_path / "b.csv", index=False)
    models = ["--frequency", "counts.ogive", "--severity", "sizes.ogive"]
    figures = json.loads(ogive("price", tmp_path / "b.csv", *models, "--limit", "limit", "--json")[1])
    tariff = og.Tariff(og.load("counts.ogive"), og.load("sizes.ogive"))
    assert_allclose(figures["pure_premium"], tariff.predict(book, limit="limit").sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict sizes.ogive book.csv -o ./book.csv", "would overwrite an input"),
        ("fit book.csv --target claims -o book.csv", "would overwrite an input"),
        ("predict sizes.ogive book.csv -o nowhere/out.csv", "folder that does not exist"),
        ("predict sizes.ogive book.csv --quantiles 99", "between 0 and 1"),
        ("predict sizes.ogive book.csv --layer 100", "40000xs10000"),
        ("predict book.csv book.csv", "book.csv"),
        ("predict counts.ogive claims.csv", "Column 'exposure' is not in the data"),
        ("predict counts.ogive none.csv", "There is no file none.csv"),
        ("price book.csv --frequency counts.ogive", "both --frequency and --severity"),
        ("price book.csv --tariff counts.ogive", "holds a GLM, not a tariff"),
    ],
)
def test_a_mistake_exits_with_2_and_changes_nothing(ogive, folder, arguments, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    code, _, err = ogive(*arguments.split())
    assert (code, message in err) == (2, True), err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupted_command_leaves_the_earlier_output(tmp_path, stop):
    pd.DataFrame({"age": np.full(300_000, 30)}).to_parquet(tmp_path / "in.parquet")
    (out := tmp_path / "out.xlsx").write_text("earlier")
    command = [sys.executable, "-m", "ogive", "predict", "sizes.ogive", tmp_path / "in.parquet", "-o", out]
    # A test runner may have been started with the signal ignored.
    start = f"import os, signal, sys; signal.signal({stop:d}, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", start, *command], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not list(tmp_path.glob(".*.part")):
            time.sleep(0.02)
        time.sleep(0.1)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, out.read_text(), len(list(tmp_path.iterdir()))) == (130, "earlier", 2)
