import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive as og

ARGUMENTS = ("--target", "close", "--date", "DATE", "--horizon", 20)


@pytest.fixture
def closes():
    values = 100 * np.cumprod(1 + np.random.default_rng(0).normal(0, 0.01, 300))
    return pd.DataFrame({"Date": pd.bdate_range("2020-01-01", periods=302).delete([9, 80]), "Close": values})


def test_unsorted_trading_days_give_the_forecast_of_the_library(ogive, tmp_path, closes):
    closes.sample(frac=1, random_state=0).to_csv(file := tmp_path / "in.csv", index=False)
    code, out, _ = ogive("forecast", file, *ARGUMENTS, "-o", tmp_path / "out.csv", "--chart", tmp_path / "fan.png")
    expected, written = (
        og.Autoregression(date="Date").fit(closes).simulate(20).table(),
        pd.read_csv(tmp_path / "out.csv"),
    )
    assert (code, written["Date"][0], "modelled as returns" in out) == (0, "2021-02-26", True)
    assert_allclose(written.iloc[:, 1:], expected)
    assert (tmp_path / "fan.png").read_bytes()[1:4] == b"PNG"
    assert_allclose(
        json.loads(ogive("forecast", file, *ARGUMENTS, "--json")[1])["forecast"][0]["mean"], expected["mean"].iloc[0]
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: pd.concat([data, data[5:6]]), "repeats a date"),
        (lambda data: data.assign(Close=data["Close"].mask(data.index == 6)), "is missing in 1 row (row 7"),
        (lambda data: data[:9], "too short"),
        (lambda data: data.drop(range(100, 140)), "1 hole"),
        (lambda data: data.assign(Close=data["Close"] * (-1.05) ** data.index), "explosive"),
    ],
)
def test_a_bad_series_is_refused_and_nothing_is_drawn(ogive, tmp_path, closes, spoil, message):
    spoil(closes).to_csv(file := tmp_path / "in.csv", index=False)
    code, _, err = ogive("forecast", file, *ARGUMENTS, "--chart", tmp_path / "fan.png")
    assert (code, message in err, list(tmp_path.iterdir())) == (2, True, [file])
