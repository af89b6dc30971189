import re
import runpy
import shlex
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import ogive as og

ROOT = Path(__file__).parents[1]


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_the_lecture_is_reproduced(example, data_folder):
    run = example("lecture")
    published = [7.786576, -0.073226, 0.082292, -0.282436, 0.1013, -0.009153, -0.022147, 0.157204, 0.010539]
    assert_allclose(run["glm"].coef_, published, atol=1e-6, rtol=0)
    assert_allclose([run["pearson"].dispersion_, run["glm"].dispersion_], [59.6336, 1.3382], atol=1e-4)
    scores = run["scores"]["log_score"]
    assert_allclose(scores[["GLM, Pearson dispersion", "GLM"]], [11.025, 8.632], atol=5e-4)
    assert scores["CANN"] <= scores["GLM"] + 0.01
    assert scores["MDN, two gammas"] <= 8.2


def test_credibility_beats_least_squares_which_beats_a_constant(example):
    errors = example("house_prices")["rmse"]["test"]
    assert errors["credibility"] < errors["least squares"] < errors["constant"]


def test_the_california_experiments_show_what_they_say(example, data_folder):
    run = example("california")
    assert run["near_zero"]["L1"] > run["near_zero"]["L2"] > run["near_zero"]["none"]
    assert run["dead"]["relu"] > run["dead"]["leaky_relu"] == 0
    assert run["scores"]["log_score"]["ensemble"] < run["scores"]["log_score"]["none"]


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_the_code_in_the_docs_runs_and_its_links_resolve(page, monkeypatch, tmp_path, ogive):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {}
    for language, code in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        # The additions in the architecture's page are run in test_architecture.py.
        if language in ("python", "py"):
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
            if program == "make":
                assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
            else:
                code, _, err = ogive(*arguments)
                assert (program, code) == ("ogive", 0), err
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"::: .*\.(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8"))
    assert sorted(listed) == og.__all__
