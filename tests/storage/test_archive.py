import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from storage.specimens import answers, book, glm, specimens

import ogive as og
from ogive.storage.archive import VERSION
from ogive.storage.kinds import ESTIMATORS, RECORDS

HERE = Path(__file__).parent


def python(code):
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


@pytest.fixture
def saved(tmp_path):
    og.save(glm().fit(book()), tmp_path / "model.ogive")
    return tmp_path / "model.ogive"


def test_every_kind_predicts_identically_in_a_new_process(tmp_path):
    models = specimens()
    for name, model in models.items():
        og.save(model, tmp_path / name)
    code = f"""
import json, sys, pathlib, ogive as og
from storage.specimens import answers
print(json.dumps({{path.name: answers(og.load(path)) for path in pathlib.Path({str(tmp_path)!r}).iterdir()}}))
assert "jax" not in sys.modules"""
    result = python(code)
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout) == {name: answers(model) for name, model in models.items()}
    for name in models:
        og.save(og.load(tmp_path / name), tmp_path / "again")
        assert answers(og.load(tmp_path / "again")) == answers(models[name])


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_the_files_of_every_format_version_still_open(version):
    folder = HERE / f"version_{version}"
    for name, expected in json.loads((folder / "answers.json").read_text()).items():
        assert_allclose(answers(og.load(folder / f"{name}.ogive")), expected, rtol=1e-8, atol=1e-12, err_msg=name)


def test_the_current_files_cover_every_kind_with_the_fields_written_today(tmp_path):
    def shapes(paths):
        return {(r["kind"], name) for path in paths for r in manifest_of(path)["records"] for name in r["fields"]}

    for name, model in specimens().items():
        og.save(model, tmp_path / name)
    kept = shapes((HERE / f"version_{VERSION}").glob("*.ogive"))
    assert kept == shapes(tmp_path.iterdir()), "The format has changed: raise VERSION and add a migration."
    assert {kind for kind, _ in kept} >= {*ESTIMATORS, *RECORDS}
    assert {kind for kind in vars(og.models).values() if isinstance(kind, type) and issubclass(kind, og.Model)} - set(
        ESTIMATORS.values()
    ) == {og.Model}


def test_a_save_that_is_killed_halfway_leaves_the_earlier_file(saved):
    before = saved.read_bytes()
    code = f"""
import os, zipfile, ogive as og
model, write = og.load({str(saved)!r}), zipfile.ZipFile.writestr
zipfile.ZipFile.writestr = lambda self, *a: os._exit(9) if self.filelist[5:] else (write(self, *a), self.fp.flush())
og.save(model, {str(saved)!r})"""
    assert (python(code).returncode, saved.read_bytes()) == (9, before)


def test_a_file_holds_no_rows_and_does_not_grow_with_them(tmp_path):
    data = book(30_000)
    model = og.GLM("amount ~ s(power) + ridge(fuel)", family="gamma", cv=list(KFold(3).split(data))).fit(data)
    og.save(model, tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert len(content) < 40_000
    assert not any(np.float64(amount).tobytes() in content for amount in data["amount"][1:500:5])
    assert clone(og.load(tmp_path / "model")).cv == 3


def test_what_cannot_be_stored_is_refused_at_saving(saved):
    class Mine(og.GLM):
        pass

    before, foreign = saved.read_bytes(), og.Autoregression(LinearRegression(), 1).fit(book()["amount"])
    for model, message in (
        (foreign, "LinearRegression in Autoregression.model"),
        (Mine(), "not a Mine"),
        (og.GLM(), "not fitted"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            og.save(model, saved)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)


def first(manifest, kind):
    return next(record for record in manifest["records"] if record["kind"] == kind)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.update(version=VERSION + 1), "newer than this ogive"),
        (lambda m: m.update(root=3), "holds no model"),
        (lambda m: m.pop("records"), "lacks 'records'"),
        (lambda m: first(m, "roles").update(kind="os.system"), "unknown kind 'os.system'"),
        (lambda m: first(m, "array")["fields"].update(dtype="|O"), "unknown type"),
        (lambda m: first(m, "array")["fields"].update(shape=[10**12]), "does not have the shape"),
        (lambda m: first(m, "sparse")["fields"]["shape"].__setitem__(1, 1), "damaged"),
        (lambda m: first(m, "glm")["fields"].update(predict=1), "not data"),
        (lambda m: m.update(padding=" " * 30_000_000), "times its size"),
    ],
)
def test_an_edited_file_gets_a_clear_error(saved, edit, message):
    edit(manifest := manifest_of(saved))
    with (
        zipfile.ZipFile(saved) as old,
        zipfile.ZipFile(path := saved.with_name("new"), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    with pytest.raises(og.DataError, match=message):
        og.load(path)


def test_a_flipped_bit_or_a_cut_never_gives_other_numbers(saved):
    content, expected, refused = saved.read_bytes(), og.load(saved).predict(book(9)), 0
    for at in np.random.default_rng(0).integers(len(content), size=60):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]):
            saved.write_bytes(damaged)
            try:
                assert (og.load(saved).predict(book(9)) == expected).all()
            except og.DataError:
                refused += 1
    assert refused > 100
