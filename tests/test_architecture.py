"""What docs/architecture.md says of the code, beyond what the linters check."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "ogive"


def test_no_module_imports_a_private_name():
    trees = {path: ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}
    imports = [
        (path, node) for path, tree in trees.items() for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)
    ]
    assert len(imports) > 500
    assert [(path.name, own.name) for path, node in imports for own in node.names if re.match("_[^_]", own.name)] == []


def test_no_modules_import_each_other_even_within_functions():
    graph = grimp.build_graph("ogive", cache_dir=None)
    modules = sorted(graph.modules)
    edges = np.array([[other in graph.find_modules_directly_imported_by(own) for other in modules] for own in modules])
    labels = connected_components(edges, connection="strong")[1]
    assert [own for own, label in zip(modules, labels, strict=True) if np.count_nonzero(labels == label) > 1] == []


def test_the_tests_mirror_the_packages():
    packages = {path.parent.relative_to(SOURCE) for path in SOURCE.glob("*/__init__.py")}
    assert {str(own) for own in packages if not list((ROOT / "tests" / own).rglob("test_*.py"))} == set()


CHECKS = {
    # The exponential law is the gamma with a dispersion of 1.
    "family": """
for learner in (og.GLM, og.Stagewise, og.BoostedTrees):
    model = saved(learner("y ~ x", family="exponential").fit(data))
    assert_allclose(model.predict_distribution(data).std(), model.predict(data))
gamma = og.GLM("y ~ x", family="gamma", dispersion=1.0).fit(data)
errors = og.GLM("y ~ x", family="exponential").fit(data).summary()["standard_error"]
assert_allclose(errors, gamma.summary()["standard_error"], 1e-6)
""",
    "term": """
model = saved(og.GLM("y ~ wave(x, period=4)").fit(data))
columns = np.column_stack([np.ones(len(x)), np.sin(np.pi * x / 2), np.cos(np.pi * x / 2)])
assert_allclose(model.coef_, np.linalg.lstsq(columns, y)[0])
assert len(og.rating_tables(model)["x"]) == 12
""",
    # Against the closed form, and against the restricted likelihood searched by brute force.
    "penalty": """
columns, steps = np.eye(12)[x], np.diff(np.eye(12), axis=0)
def solved(lam):
    hessian = columns.T @ columns + len(y) * lam * steps.T @ steps
    beta = np.linalg.solve(hessian, columns.T @ y)
    squares = np.sum((y - columns @ beta) ** 2) + len(y) * lam * np.sum((steps @ beta) ** 2)
    return beta, (len(y) - 1) * np.log(squares) + np.linalg.slogdet(hessian)[1] - 11 * np.log(lam)
assert_allclose(saved(og.GLM("y ~ 0 + walk(C(x), lam=0.1)").fit(data)).coef_, solved(0.1)[0])
best = np.exp(optimize.minimize_scalar(lambda log: solved(np.exp(log))[1], bounds=(-12, 5)).x)
assert_allclose(og.GLM("y ~ 0 + walk(C(x))").fit(data).lam_["walk(C(x))"], best, rtol=1e-3)
""",
}
SETUP = """
import numpy as np, ogive as og
from numpy.testing import assert_allclose
from scipy import optimize
x = np.arange(600) % 12
data = {"x": x, "y": (y := np.random.default_rng(0).exponential(2 + np.sin(np.pi * x / 2)))}
def saved(model):
    og.save(model, "model.ogive")
    return og.load("model.ogive")
"""


@pytest.mark.parametrize("what", CHECKS)
def test_an_addition_is_one_new_file_and_one_entry_in_a_table(what, tmp_path):
    """Follows the page, in a copy of the package."""
    section = (ROOT / "docs" / "architecture.md").read_text("utf-8").split(f"### A {what}\n")[1].split("\n#")[0]
    (file, table), code = re.findall(r"`(\w+/\w+\.py)`", section)[:2], re.search(r"```py\n(.*?)```", section, re.S)[1]
    name, entry = re.search(r"class (\w+)", code)[1], re.search(r"Add `(.+?)` to `(\w+)`", section)
    package = Path(shutil.copytree(SOURCE, tmp_path / "ogive"))
    (package / file).write_text(code)
    text = (
        (package / table)
        .read_text()
        .replace("\nfrom ", f"\nfrom ogive.{file[:-3].replace('/', '.')} import {name}\nfrom ", 1)
    )
    (package / table).write_text(re.sub(rf"(\n{entry[2]}\b.*? in \()", rf"\1{entry[1]}, ", text, count=1, flags=re.S))
    result = subprocess.run([sys.executable, "-c", SETUP + CHECKS[what]], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
