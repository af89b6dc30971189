import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive as og


def test_importing_loads_no_heavy_library():
    code = "import sys, ogive as og, ogive.cli; og.GLM, og.MDN, og.compare; "
    code += "print({'jax', 'numba', 'lightgbm', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_the_demo_ranks_the_truth_first(ogive):
    code, out, _ = ogive("demo", "--json", "--models", "glm,cann,mdn")
    scores = {name: row["log_score"] for name, row in json.loads(out).items()}
    assert code == 0
    assert scores["truth"] < scores["mdn"] < min(scores["glm"], scores["cann"])


def test_compare_gives_the_scores_of_the_library(ogive, tmp_path):
    book = og.datasets.simulate_motor(4000).assign(policy_id=range(4000), test=np.arange(4000) % 3 == 0, old=0.1)
    book.to_csv(tmp_path / "book.csv", index=False)
    arguments = [
        "compare",
        tmp_path / "book.csv",
        "--target",
        "Claims ",
        "--exposure",
        "exposure",
        "--test-column",
        "test",
    ]
    code, out, err = ogive(*arguments, "--incumbent", "old", "--json")
    formula = err.splitlines()[0].removeprefix("Formula: ")
    model = og.GLM(formula, family="poisson", exposure="exposure").fit(book[~book["test"]])
    scores = json.loads(out)
    assert (code, list(scores)) == (0, ["baseline", "glm", "lasso", "trees", "cann", "mdn", "stack", "incumbent"])
    assert_allclose(scores["glm"]["log_score"], -model.score(book[book["test"]]))
    assert "Left out policy_id as an identifier" in err
    assert "Left out amount as a likely leak" in err
    assert "Winner: glm" in ogive(*arguments, "--models", "glm")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "prize"], "Did you mean 'price'?"),
        (["--target", "block"], "Column 'block' is not a number"),
        (["--target", "price", "--family", "negative_binomial"], "is not a count"),
        (["--target", "price", "--models", "forest"], "Unknown model 'forest'"),
        (["--target", "price", "--formula", "price ~ size"], "Column 'size' is not in the data"),
        (["--target", "price", "--test-column", "block"], "neither true nor false"),
    ],
)
def test_a_mistake_exits_with_2_and_a_message(ogive, tmp_path, arguments, message):
    og.datasets.simulate_houses().to_parquet(tmp_path / "houses.parquet")
    code, _, err = ogive("compare", tmp_path / "houses.parquet", *arguments)
    assert code == 2
    assert message in err


def test_credibility_agrees_with_actuar(ogive, real, tmp_path):
    real("hachemeister").merge(pd.DataFrame({"state": range(1, 6), "cohort": [1, 2, 1, 2, 2]})).to_csv(
        tmp_path / "h.csv", index=False
    )
    arguments = ["credibility", tmp_path / "h.csv", "--target", "ratio", "--by", "cohort/state", "--weights", "weight"]
    rows = json.loads(ogive(*arguments, "--json")[1])["tables"]["cohort/state"]
    assert_allclose({row["level"]: row["estimate"] for row in rows}["2/4"], 1488.504347)
    assert "1488.504" in ogive(*arguments)[1]


def test_windows_does_not_expand_a_formula_as_a_path(ogive, monkeypatch):
    called = {}
    monkeypatch.setattr(sys.modules["ogive.cli.app"], "app", lambda **options: sys.exit(called.update(options)))
    ogive("--help")
    assert called == {"windows_expand_args": False}
