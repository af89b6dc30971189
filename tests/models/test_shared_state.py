"""A fit changes nothing that it was not asked to."""

import os
import subprocess
import sys
from threading import Event, Thread

import numpy as np
import pandas as pd
import pytest
from models.makers import book, each_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, StratifiedKFold
from threadpoolctl import threadpool_info, threadpool_limits

import ogive as og
from ogive.models.neural import compiling
from ogive.threads import single_threaded_blas

BOOK, COUNTS = book(20), {"family": "poisson", "exposure": "exposure"}


def python(code, **environment):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)


def test_overlapping_fits_give_blas_its_threads_back():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    def second():
        with single_threaded_blas():
            entered.set()
            first_is_done.wait()

    entered, first_is_done, thread = Event(), Event(), Thread(target=second)
    with threadpool_limits(2, "blas"):
        before = counts()
        with single_threaded_blas():
            thread.start()
            entered.wait()
            during = counts()
        first_is_done.set()
        thread.join()
        assert (1 in during, counts()) == (True, before)


def test_training_keeps_its_own_loops_and_leaves_jaxs_cache_off(tmp_path):
    code = """
import jax, ogive as og
model = og.Network("price ~ block", hidden=[2], training={"epochs": 2}).fit(houses := og.datasets.simulate_houses())
print(model.score(houses), jax.config.values["jax_compilation_cache_dir"])"""
    first = python(code, OGIVE_CACHE=str(tmp_path)).stdout
    (stored,) = tmp_path.rglob("*.*")
    node = stored.stat().st_ino
    assert (python(code, OGIVE_CACHE=str(tmp_path)).stdout, stored.stat().st_ino) == (first, node)
    assert first.endswith(" None\n")


def test_the_cache_of_loops_drops_the_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "MOST_CACHED", 25)
    for i in range(4):
        compiling._store(b"0123456789", file := tmp_path / f"{i}.loop")
        os.utime(file, (i, i))
    assert sorted(file.name for file in tmp_path.iterdir()) == ["2.loop", "3.loop"]


def test_a_clone_or_a_search_leaves_a_fitted_base_alone():
    base = og.GLM("claims ~ group", **COUNTS).fit(BOOK)
    clone(model := og.GLM("claims ~ 1", base=base)).base.set_params(formula="claims ~ 1").fit(BOOK)
    clone(og.Stack([base])).models[0].set_params(formula="claims ~ 1").fit(BOOK)
    with pytest.raises(ValueError, match="fitted base is frozen"):
        GridSearchCV(model, {"base__formula": ["claims ~ 1"]}, cv=2).fit(BOOK)
    assert (base.formula, len(base.coef_)) == ("claims ~ group", 2)


@pytest.mark.parametrize("kind", [og.GLM, og.Stagewise])
def test_coefficients_cannot_be_changed_in_silence(kind):
    model = kind("claims ~ group", **COUNTS).fit(BOOK)
    with pytest.raises(AttributeError, match="offset"):
        model.coef_ = 2 * model.coef_
    coefficients = model.coef_
    with pytest.raises(ValueError, match="read-only"):
        coefficients["Intercept"] = 0


@each_model()
def test_a_row_with_no_exposure_changes_no_other_rows_law(make):
    model, padded = make("claims ~ group", **COUNTS).fit(BOOK), BOOK[:9].assign(exposure=[*BOOK["exposure"][:8], 0])
    alone, beside = model.predict_distribution(BOOK[:8]), model.predict_distribution(padded)
    assert_allclose(og.crps(beside, padded["claims"]), [*og.crps(alone, BOOK["claims"][:8]), 0], atol=1e-7)
    if isinstance(alone, og.Mixture):
        assert_allclose(np.array(beside.variance_parts())[:, :8], alone.variance_parts())
        assert_allclose([own.mean()[:8] for own in beside.components], [own.mean() for own in alone.components])


@each_model()
def test_a_random_state_object_seeds_a_fit_that_can_be_saved(make, tmp_path):
    models = [make("claims ~ group", **COUNTS).set_params(random_state=np.random.RandomState(1)) for _ in "ab"]
    og.save(models[0].fit(BOOK), tmp_path / "model")
    assert_array_equal(og.load(tmp_path / "model").predict(BOOK), models[1].fit(BOOK).predict(BOOK))


@pytest.mark.parametrize(
    "splitter", [StratifiedKFold(3), ShuffleSplit(2, train_size=0.3, test_size=0.1, random_state=1)]
)
def test_a_scikit_learn_splitter_gives_its_own_folds(splitter):
    model, folds = og.GLM("claims ~ ridge(group)", cv=splitter, **COUNTS), list(splitter.split(BOOK, BOOK["claims"]))
    assert_allclose(model.fit(BOOK).predict_rate(BOOK[3:5]), [1.5, 3], rtol=0.2)
    scores = og.compare({"glm": og.GLM("claims ~ group", **COUNTS)}, BOOK, cv=splitter)
    assert scores.attrs["rows"] == pd.unique(np.concatenate([held for _, held in folds])).size


def test_a_splitter_that_needs_groups_points_to_folds():
    with pytest.raises(og.DataError, match=r"og\.Folds\(5, groups="):
        og.GLM("claims ~ ridge(group)", cv=GroupKFold(2), **COUNTS).fit(BOOK)


def test_without_openmp_a_file_of_trees_is_not_called_damaged(tmp_path):
    og.save(og.BoostedTrees("claims ~ group", **COUNTS).fit(BOOK), tmp_path / "trees")
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    result = python(f"import ogive; ogive.load({str(tmp_path / 'trees')!r})", PYTHONPATH=str(tmp_path))
    assert result.stderr.splitlines()[-1].startswith("ImportError: Trees need LightGBM")
