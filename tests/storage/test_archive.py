import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from storage.specimens import answers, book, glm, specimens

import ogive as og
from ogive.storage import upgrade
from ogive.storage.archive import VERSION
from ogive.storage.kinds import ESTIMATORS, KINDS
from ogive.storage.schema import SCHEMA

HERE = Path(__file__).parent


def python(code):
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def edited(source, target, edit):
    edit(manifest := manifest_of(source))
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    return target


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
        assert_allclose(answers(og.load(folder / f"{name}.ogive")), expected, rtol=1e-9, atol=1e-12, err_msg=name)


def test_the_stored_files_have_every_kind_and_only_optional_fields_are_added_to_them():
    stored = [
        record for path in (HERE / f"version_{VERSION}").glob("*.ogive") for record in manifest_of(path)["records"]
    ]
    assert {record["kind"] for record in stored} - {"array", "dict", "tuple"} == set(SCHEMA) == set(KINDS)
    for record in (record for record in stored if record["kind"] in SCHEMA):
        fields = SCHEMA[record["kind"]]
        assert {name for name in fields if not fields[name].endswith("?")} <= set(record["fields"]) <= set(fields)
    public = {kind for kind in vars(og.models).values() if isinstance(kind, type) and issubclass(kind, og.Model)}
    assert public - set(ESTIMATORS.values()) == {og.Model}


def test_the_manual_describes_every_field():
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", (HERE.parents[1] / "docs" / "model-file.md").read_text("utf-8"), re.M)
    described = {kind: set(re.findall(r"`(\w+)`", text)) for kind, text in rows}
    assert [(kind, name) for kind, fields in SCHEMA.items() for name in fields if name not in described[kind]] == []


def test_the_upgrade_imports_no_class_of_a_model():
    imported = re.findall(r"^from (ogive\S*)", Path(upgrade.__file__).read_text("utf-8"), re.M)
    assert imported == ["ogive.storage.records"]


def test_a_new_optional_argument_leaves_stored_files_readable(monkeypatch):
    class Later(og.GLM):
        def __init__(self, formula=None, *, groups=None, **others):
            super().__init__(formula, **others)
            self.groups = groups

        get_params = lambda self, deep=True: og.GLM.get_params(og.GLM(self.formula), deep)  # noqa: E731

    expected = answers(og.load(HERE / "version_1" / "glm.ogive"))
    monkeypatch.setitem(ESTIMATORS, "glm", Later)
    for version in range(1, VERSION + 1):
        model = og.load(HERE / f"version_{version}" / "glm.ogive")
        assert model.groups is None
        assert_allclose(answers(model), expected, rtol=1e-6, atol=1e-9)


def test_only_the_arguments_and_the_fit_are_saved(saved):
    model, before = glm().fit(book()), saved.read_bytes()
    model.rows = book()
    with sklearn.config_context(enable_metadata_routing=True):
        og.save(model.set_fit_request(sample_weight=True), saved)
    assert saved.read_bytes() == before


def test_what_a_user_had_set_on_a_model_in_format_1_is_still_there(tmp_path):
    path = edited(
        HERE / "version_1" / "glm.ogive", tmp_path / "new", lambda m: first(m, "glm")["fields"].update(filed=[2026])
    )
    assert og.load(path).filed == [2026]


@pytest.mark.parametrize(("name", "kind"), [("tweedie", "glm"), ("boosted_trees", "boosted_trees")])
def test_a_dispersion_that_a_user_had_assigned_in_format_1_still_sets_the_laws(tmp_path, name, kind):
    old = HERE / "version_1" / f"{name}.ogive"
    model = og.load(old)
    path = edited(old, tmp_path / "new", lambda m: first(m, kind)["fields"].update(dispersion_=3 * model.dispersion_))
    laws = [own.predict_distribution(book(9)) for own in (model, og.load(path))]
    variances = [law.var() if name == "tweedie" else np.log1p(law.var() / law.mean() ** 2) for law in laws]
    assert_allclose(variances[1], 3 * variances[0])


def test_an_offset_that_was_set_after_the_fit_in_format_1_still_applies(tmp_path):
    old, data = HERE / "version_1" / "tweedie.ogive", book(9)
    path = edited(old, tmp_path / "new", lambda m: first(m, "glm")["fields"].update(offset="shift"))
    assert_allclose(og.load(path).predict(data), og.load(old).predict(data) * np.exp(data["shift"]))


def test_lists_that_go_together_must_be_of_one_length(tmp_path):
    old = HERE / f"version_{VERSION}" / "credibility.ogive"
    with pytest.raises(og.DataError, match="groups and tiers of a hierarchy differ"):
        og.load(edited(old, tmp_path / "new", lambda m: first(m, "hierarchy")["fields"]["tiers"].pop()))


def test_predictions_follow_the_constants_in_the_file(tmp_path):
    for name, kind, change in (("network", "net", {"bound": 0.01}), ("mdn", "mixture_limits", {"least_shape": 9})):
        old = HERE / f"version_{VERSION}" / f"{name}.ogive"

        def edit(manifest, kind=kind, change=change):
            for record in (record for record in manifest["records"] if record["kind"] == kind):
                record["fields"].update(change)

        laws = [og.load(path).predict_distribution(book(9)) for path in (old, edited(old, tmp_path / "new", edit))]
        assert not np.allclose(laws[0].var(), laws[1].var(), rtol=1e-3)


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
        (lambda m: first(m, "model")["fields"].update(predict=1), "unknown field model.predict.*later ogive"),
        (lambda m: first(m, "posterior")["fields"].update(scale="1"), "posterior.scale is not of the type number"),
        (lambda m: first(m, "spline")["fields"].pop("knots"), "lacks spline.knots"),
        (lambda m: first(m, "model_matrix")["fields"]["terms"].pop(), "coefficients do not fit"),
        (lambda m: first(m, "levels")["fields"]["levels"].pop(), "cells do not fit"),
        (lambda m: first(m, "term")["fields"].update(spec=first(m, "term")["fields"]["kept"]), "term.spec is not"),
        (lambda m: m.update(padding=" " * 30_000_000), "times its size"),
    ],
)
def test_an_edited_file_gets_a_clear_error(saved, edit, message):
    with pytest.raises(og.DataError, match=message):
        og.load(edited(saved, saved.with_name("new"), edit))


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
