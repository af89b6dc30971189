"""A Parquet path is its frame."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pyarrow import parquet

import ogive as og
from ogive.data.frames import as_dataset

generator = np.random.default_rng(0)
BOOK = pd.DataFrame({"x": generator.normal(size=90), "y": generator.poisson(3, 90)})


def test_every_file_of_a_folder_is_read(tmp_path):
    (folder := tmp_path / "book").mkdir()
    (linked := tmp_path / "elsewhere").mkdir()
    for k, file in enumerate([folder / "a.parquet.gzip", folder / "b.c000", linked / "c.parquet"]):
        BOOK[k::3].to_parquet(file)
    (folder / "link").symlink_to(linked)
    (folder / "latest.parquet").symlink_to(folder / "b.c000")
    (folder / "README.md").write_text("notes")
    (folder / "_SUCCESS").touch()
    assert len(as_dataset(folder)) == 90
    (folder / "d.c000").write_text("cut short")
    with pytest.raises(og.DataError, match=r"d\.c000"):
        as_dataset(folder)
    (folder / "k=1").symlink_to(tmp_path / "unmounted")
    with pytest.raises(og.DataError, match="k=1 is a link that leads nowhere"):
        as_dataset(folder)


@pytest.mark.parametrize("inside", ["", "k=1"])
def test_a_delta_table_is_refused(tmp_path, inside):
    BOOK.assign(k=1).to_parquet(tmp_path, partition_cols=["k"])
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(og.DataError, match="Delta"):
        as_dataset(tmp_path / inside)


@pytest.mark.parametrize(
    "keys", [(-1, 2, 30), (0.5, 1.25, 2.0), (date(2024, 1, 31), date(2024, 6, 1), date(2025, 1, 1)), ("01", "1", "2")]
)
def test_partition_keys_keep_their_type(tmp_path, keys):
    (book := BOOK.assign(k=list(keys) * 30)).to_parquet(tmp_path, partition_cols=["k"])
    assert_allclose(*(og.GLM("y ~ k").fit(source).coef_ for source in (tmp_path, book)))


@pytest.mark.parametrize(
    "column",
    [
        pd.period_range("2020-01", periods=90, freq="M"),
        pd.to_timedelta(np.arange(90), "D"),
        pd.IntervalIndex.from_breaks([0, 1, 2, 3]).repeat(30),
    ],
)
def test_periods_durations_and_intervals_survive(tmp_path, column):
    (book := BOOK.assign(k=column).rename_axis("policy").sample(frac=1, random_state=0)).to_parquet(tmp_path / "b.pq")
    stored, held = (og.GLM("y ~ . + k").fit(source) for source in (tmp_path / "b.pq", book))
    assert stored.formula_ == held.formula_
    assert_allclose(stored.predict(book), held.predict(book))


@pytest.mark.parametrize("make", [pd.date_range, pd.period_range])
def test_an_index_of_dates_dates_a_forecast(tmp_path, make):
    (series := BOOK[["y"]].set_axis(make("2020-01-01", periods=90))[::-1]).to_parquet(tmp_path / "s.parquet")
    tables = [og.Autoregression(lags=1).fit(own).simulate(3, 50).table() for own in (tmp_path / "s.parquet", series)]
    pd.testing.assert_frame_equal(*tables, check_index_type=False)


def test_sparks_last_day_is_in_9999(tmp_path):
    parquet.write_table(
        pa.table({"end": [datetime(9999, 12, 31)]}), tmp_path / "s.pq", use_deprecated_int96_timestamps=True
    )
    assert_allclose(as_dataset(tmp_path / "s.pq").in_memory().numbers("end"), 10_000, atol=0.01)
