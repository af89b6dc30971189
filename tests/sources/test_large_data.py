"""Parquet and Dask give what memory gives."""

import os
import re
import signal
import threading
import time

import cloudpickle
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import ogive as og
from ogive.data import partitions
from ogive.files import delimited, reading
from ogive.models.neural import slabs
from ogive.sources.chunks import Chunks
from ogive.terms import numbers

generator = np.random.default_rng(1)
N = 9000
BOOK = og.datasets.simulate_motor(N).assign(
    zone=generator.integers(150, size=N),
    value=generator.lognormal(9, 1, N),
    gaps=np.where(generator.random(N) < 0.1, np.nan, generator.normal(size=N)),
    year=generator.integers(2018, 2025, N),
    size=lambda book: generator.gamma(2, 300 + 4 * book["age"] + 2 * book["zone"]),
)
# Sorted, so that most files lack most levels. The first file has no exposure at all.
BOOK = BOOK.sort_values("zone", ignore_index=True).astype({"region": str})
BOOK["claims"] += generator.poisson(BOOK["exposure"] * np.exp(generator.normal(-2, 0.6, 150))[BOOK["zone"]])
BOOK.loc[:39, ["exposure", "claims", "amount"]] = 0
BOOK["claimed"] = BOOK["claims"] > 0
CUTS = [0, 40, 40, 2500, 6000, N]
COUNTS = {"family": "poisson", "exposure": "exposure"}
MIXED = og.GLM("claims ~ s(age) + s(value) + region + cred(zone)", **COUNTS)
MODELS = {
    "mixed": MIXED,
    "automatic": og.GLM("claims ~ . - amount - size - claimed", **COUNTS),
    "terms": og.GLM("size ~ poly(age, 2) + gaps + band(power, [6, 9]) * C(year) + log(value)", family="gamma"),
    "nested": og.GLM("size ~ cred(region/zone) + cred(year, slope=age)", family="lognormal", weights="exposure"),
    "lasso": og.GLM("claims ~ lasso(age + power + region) + fused(year, lam=1e-3)", cv=3, **COUNTS),
    "by time": og.GLM("size ~ ridge(region) + s(age, monotone='increasing')", cv=og.Folds(3, time="year")),
    "overdispersed": og.GLM("claims ~ age", family="negative_binomial", exposure="exposure"),
    "tweedie": og.GLM("amount ~ age", family=og.tweedie(1.5), exposure="exposure"),
    "scatter": og.GLM("size ~ age", family="student_t", dispersion="~ zone"),
    "hierarchy": og.Credibility("size ~ region/zone", weights="exposure"),
    "reml": og.Credibility("size ~ zone", method="reml"),
    "lines": og.Credibility("size ~ cred(zone, slope=age)"),
    "on a base": og.Credibility("claims ~ zone", base=og.GLM("claims ~ age", **COUNTS)),
    "cells": og.GLM(
        "claims ~ fuel * C(year) + fused(power, lam=1e-3) + s(log(value + 1)) + offset(age / 100)", **COUNTS
    ),
    "by group": og.GLM("size ~ ridge(power)", cv=og.Folds(3, groups="zone")),
    "trees": og.BoostedTrees("claims ~ age + region", **COUNTS),
}


def fitted(model, data):
    return type(model)(**model.get_params(deep=False)).fit(data)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(partitions, "CHUNK_ROWS", 1000)
    monkeypatch.setattr(numbers, "_MANY_VALUES", 2000)


@pytest.fixture(autouse=True)
def every_pass_could_go_to_a_cluster(monkeypatch):
    """Only a few tests can afford a real one."""
    for name in ("reduce", "stream", "keep"):

        def checked(source, *functions, method=getattr(Chunks, name)):  # noqa: B008
            cloudpickle.dumps((source.make, functions))
            return method(source, *functions)

        monkeypatch.setattr(Chunks, name, checked)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    for i in range(len(CUTS) - 1):
        BOOK[CUTS[i] : CUTS[i + 1]].to_parquet(folder / f"part.{i}.parquet", index=False)
    return folder


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


def assert_same(model, other):
    assert_allclose(model.predict(BOOK), other.predict(BOOK), 1e-8)
    assert_allclose(model.predict_distribution(BOOK).var(), other.predict_distribution(BOOK).var(), 1e-7)
    if hasattr(model, "uncertainty"):
        pd.testing.assert_frame_equal(model.summary(), other.summary(), rtol=1e-6, atol=1e-8)
        assert_allclose(model.uncertainty(BOOK), other.uncertainty(BOOK), 1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_streamed_fit_is_the_fit_in_memory(folder, name):
    assert_same(fitted(MODELS[name], folder), fitted(MODELS[name], BOOK))


def test_a_streamed_temperature_is_the_one_in_memory(folder):
    model = og.TemperatureScaled(og.GLM("claimed ~ age", family="binomial").fit(BOOK[:500]))
    # Its search compares values, so it finds the peak only to the root of their rounding.
    assert_allclose(fitted(model, folder).predict(BOOK), fitted(model, BOOK).predict(BOOK), 1e-6)


@pytest.mark.parametrize("name", ["mixed", "tweedie", "on a base"])
def test_a_fit_on_a_cluster_is_the_fit_in_memory(folder, client, name):
    expected = fitted(MODELS[name], BOOK)
    for data in (dd.read_parquet(folder), folder):
        assert_same(fitted(MODELS[name], data), expected)


def test_a_dask_frame_needs_no_cluster():
    assert_same(fitted(MIXED, dd.from_pandas(BOOK, 4)), fitted(MIXED, BOOK))


def test_a_killed_worker_changes_nothing(folder, client):
    victim, scheduler = next(iter(client.run(os.getpid).values())), client.cluster.scheduler
    killed, start = threading.Event(), scheduler.n_tasks

    def kill():
        while scheduler.n_tasks < start + 250:
            time.sleep(0.001)
        os.kill(victim, signal.SIGKILL)
        killed.set()

    threading.Thread(target=kill, daemon=True).start()
    model = fitted(MIXED, dd.read_parquet(folder))
    assert killed.is_set()
    assert_same(model, fitted(MIXED, BOOK))


@pytest.mark.parametrize("damage", [slice(-8, None), slice(4, 3000)], ids=["footer", "pages"])
@pytest.mark.parametrize("read", [str, dd.read_parquet], ids=["path", "dask"])
def test_a_corrupt_partition_is_named(tmp_path, client, damage, read):
    for i in range(3):
        BOOK[["size", "age"]].to_parquet(path := tmp_path / f"part.{i}.parquet")
    content = bytearray(path.read_bytes())
    content[damage] = bytes(len(content[damage]))
    path.write_bytes(content)
    with pytest.raises(og.DataError, match=r"part\.2\.parquet"):
        og.GLM("size ~ age").fit(read(tmp_path))


def test_a_bad_row_is_named_with_its_file(folder):
    with pytest.raises(og.DataError, match=r"'gaps' is missing in \d+ rows of .*part\.0\.parquet \(row \d"):
        og.GLM("gaps ~ age").fit(folder)


@pytest.mark.parametrize("where", ["here", "cluster"])
def test_predictions_scores_and_portfolios_go_chunk_by_chunk(folder, where, request):
    if where == "cluster":
        request.getfixturevalue("client")
    glm = fitted(MIXED, BOOK)
    field = {"glm": glm, "ensemble": og.Ensemble(og.GLM("claims ~ age", **COUNTS), 2).fit(BOOK), "price": "value"}
    for model in (glm, field["ensemble"]):
        assert_allclose(model.predict(folder), model.predict(BOOK))
        assert_allclose(model.predict_distribution(folder).sf(0), model.predict_distribution(BOOK).sf(0))
        assert_allclose(model.uncertainty(folder), model.uncertainty(BOOK))
        assert_allclose(model.score(folder), model.score(BOOK))
    for models in [{"glm": glm}] if where == "cluster" else [field, {"folds": og.GLM("claims ~ age", **COUNTS)}]:
        pd.testing.assert_frame_equal(og.compare(models, folder), og.compare(models, BOOK), rtol=1e-7, atol=1e-5)
    tariff = og.Tariff(glm, og.GLM("size ~ age", family="gamma").fit(BOOK))
    assert_allclose(tariff.portfolio(folder, 100).ppf(0.995), tariff.portfolio(BOOK, 100).ppf(0.995), 1e-6)


@pytest.mark.parametrize("kind", [og.Network, og.MDN])
def test_a_network_trains_on_shuffled_slabs_of_sorted_files(folder, monkeypatch, kind):
    monkeypatch.setattr(slabs, "SLAB_ROWS", 3000)
    model = kind("size ~ age + zone + region", family="gamma", training={"batch_size": 128})
    streamed, whole, flat = fitted(model, folder), fitted(model, BOOK), og.GLM("size ~ 1", family="gamma").fit(BOOK)
    assert_allclose(streamed.predict(folder).sum(), BOOK["size"].sum(), 2e-4)
    assert streamed.score(folder) - flat.score(BOOK) > 0.8 * (whole.score(BOOK) - flat.score(BOOK)) > 0


def test_an_ensemble_of_streamed_fits_has_the_error_of_its_model(folder):
    model = og.GLM("size ~ age")
    errors = [each.fit(folder).uncertainty(BOOK)["epistemic"].mean() for each in (og.Ensemble(model, 30), model)]
    assert_allclose(*errors, 0.4)


def test_joblib_s_dask_back_end_spreads_members_and_folds(client):
    def work():
        ensemble = og.Ensemble(og.GLM("size ~ age"), 3).fit(BOOK)
        return np.append(ensemble.predict(BOOK), og.compare({"lasso": MODELS["lasso"]}, BOOK, cv=2)["crps"])

    here, before = work(), client.cluster.scheduler.n_tasks
    with joblib.parallel_config("dask"):
        assert_allclose(work(), here, 1e-9)
    assert client.cluster.scheduler.n_tasks > before


@pytest.mark.parametrize("source", ["csv", "parquet", "cluster"])
def test_the_commands_stream_large_files(ogive, folder, tmp_path, monkeypatch, request, source):
    monkeypatch.setattr(reading, "LARGE_ROWS", 100)
    monkeypatch.setattr(delimited, "LARGE_TEXT", 100)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100_000)
    file, extra = folder, ["--scheduler", request.getfixturevalue("cluster").scheduler_address] * (source == "cluster")
    if source == "csv":
        totals = {"region": ["Total"], "claims": BOOK["claims"].sum(), "exposure": BOOK["exposure"].sum()}
        pd.concat([BOOK, pd.DataFrame(totals)]).to_csv(file := tmp_path / "book.csv", index=False, sep=";", decimal=",")
    model, out, roles = tmp_path / "m.ogive", tmp_path / "out.csv", ["--target", "Claims", "--exposure", "exposure"]

    def run(*arguments):
        code, text, err = ogive(*arguments, *extra)
        assert code == 0, err
        return text

    run("fit", file, *roles, "--model", "glm", "--formula", MIXED.formula, "-o", model)
    run("predict", model, file, "--quantiles", "0.9", "-o", out)
    expected = fitted(MIXED, BOOK)
    assert_allclose(pd.read_csv(out)["mean"], expected.predict(BOOK), 1e-8)
    assert "Winner" in run("compare", file, *roles, "--formula", "age + region", "--models", "glm,trees,lasso")
    reports = [] if source != "parquet" else ["--report", tmp_path / "report.html"]
    collective = og.Credibility("claims ~ zone", exposure="exposure").fit(BOOK).collective_
    assert f"{collective:.9g}" in run("credibility", file, *roles, "--by", "zone", *reports)
    og.save(tariff := og.Tariff(expected, og.GLM("size ~ age", family="gamma").fit(BOOK)), model)
    text = run(
        "price",
        file,
        "--tariff",
        model,
        "--cost-of-capital",
        0.1,
        "--by",
        "region",
        "-o",
        out,
        *reports,
    )
    assert re.search(f"Pure premium +{tariff.predict(BOOK).sum():,.0f}", text)
    assert_allclose(pd.read_csv(out)["premium"], tariff.price(BOOK, loading=og.Loading(capital=0.1))["premium"], 1e-4)
