import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ogive as og
from ogive import diagnostics


@pytest.fixture(scope="module")
def fitted():
    """A model that is right, for counts."""
    generator = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "x": generator.uniform(size=40_000),
            "g": generator.choice(["a", "$b^$"], 40_000),
            "e": generator.uniform(0.5, 2, 40_000),
        }
    )
    data["y"] = generator.poisson(data["e"] * np.exp(data["x"]))
    return og.GLM("y ~ x + g", family="poisson", exposure="e").fit(data), data


def test_a_right_model_looks_calibrated_in_spite_of_its_atoms(fitted):
    assert_allclose(diagnostics.pit_histogram(*fitted)["density"], 1, atol=0.06)
    assert_allclose(*diagnostics.pp(*fitted).to_numpy().T, atol=0.005)
    assert_allclose(*diagnostics.qq(*fitted).query("abs(normal) < 3").to_numpy().T, atol=0.1)
    table = diagnostics.coverage(*fitted)
    assert_allclose(table["observed"], table.index, atol=0.005)
    layers = diagnostics.layer_costs(*fitted)
    assert_allclose(layers[["observed", "predicted"]].sum(), fitted[1]["y"].mean())
    assert (abs(layers["observed"] - layers["predicted"]) < 3 * layers["standard_error"]).all()


def test_a_narrow_model_does_not():
    data = {"y": stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000), scale=2)}
    model = og.GLM("y ~ 1", dispersion=1).fit(data)
    assert_allclose(diagnostics.coverage(model, data, [0.9])["observed"], 2 * stats.norm.cdf(1.645 / 2) - 1, atol=0.002)
    assert_allclose(diagnostics.qq(model, data)["residual"], 2 * diagnostics.qq(model, data)["normal"], atol=1e-5)


def test_rates_by_group_match_a_groupby(fitted):
    model, data = fitted
    sums = data.assign(expected=model.predict(data)).groupby("g")[["e", "y", "expected"]].sum()
    table = diagnostics.actual_vs_expected(model, data, "g")
    assert_allclose(
        table[["volume", "actual", "expected"]],
        np.column_stack([sums["e"], sums["y"] / sums["e"], sums["expected"] / sums["e"]]),
    )
    for table in (diagnostics.lift(model, data), diagnostics.actual_vs_expected(model, data, "x", bins=10)):
        assert_allclose(table["volume"], data["e"].sum() / 10, rtol=1e-3)
        assert_allclose(table["actual"], np.exp(np.arange(0.05, 1, 0.1)), rtol=0.05)
    table = diagnostics.double_lift(model, og.GLM("y ~ 1", family="poisson", exposure="e").fit(data), data)
    assert_allclose(table["first"], table["actual"], rtol=0.05)
    assert_allclose(table["second"], np.e - 1, rtol=0.01)


def test_partial_dependence_and_densities_are_those_of_the_true_law(fitted):
    model, data = fitted
    table = diagnostics.partial_dependence(model, data, "x", quantiles=[0.95], values=[0, 1])
    assert_allclose(table, [[1, 3], [np.e, 6]], rtol=0.03)
    masses = diagnostics.densities(model, data[:1])
    assert_allclose(masses["density"], stats.poisson(model.predict(data[:1])).pmf(masses["y"]))
