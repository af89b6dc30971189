import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive as og

METHODS = ["buhlmann_gisler", "ohlsson", "iterative", "reml"]
# From actuar::cm: the variances from the top down, and the five premiums.
ACTUAR = [
    (
        "state",
        None,
        None,
        [72310.02462, 46040.47121],
        [2044.040993, 1518.587744, 1814.234331, 1375.987329, 1602.232937],
    ),
    (
        "state",
        "weight",
        None,
        [89638.72623, 139120025.925],
        [2055.16535, 1523.706278, 1793.443604, 1442.966549, 1603.285404],
    ),
    ("state", "weight", "iterative", [64366.50716], [2053.062553, 1528.634648, 1789.941768, 1467.977256, 1604.858623]),
    (
        "cohort/state",
        "weight",
        "Bühlmann-Gisler",
        [87263.69576, 13414.84314],
        [2049.732556, 1522.03165, 1864.280056, 1488.504347, 1587.096721],
    ),
    (
        "cohort/state",
        "weight",
        "ohlsson",
        [88476.10893, 11628.44545],
        [2048.750246, 1523.250816, 1871.491333, 1494.228905, 1585.748414],
    ),
    (
        "cohort/state",
        "weight",
        "iterative",
        [88981.28901, 10951.90722],
        [2048.323658, 1523.799691, 1874.625419, 1496.562991, 1585.168722],
    ),
    (
        "cred(state, slope=quarter)",
        "weight",
        None,
        [],
        [2436.752212, 1650.532919, 2073.296097, 1507.070108, 1759.403037],
    ),
]


@pytest.mark.parametrize(("right", "weights", "method", "variances", "premiums"), ACTUAR)
def test_hachemeisters_data_agree_with_actuar(real, right, weights, method, variances, premiums):
    states = pd.DataFrame({"state": range(1, 6), "cohort": [1, 2, 1, 2, 2]})
    model = og.Credibility(f"ratio ~ {right}", weights=weights, method=method).fit(real("hachemeister").merge(states))
    assert_allclose(list(model.variances_.values())[: len(variances)], variances, rtol=1e-7)
    assert_allclose(model.predict(states.assign(quarter=13)), premiums, rtol=1e-7)


@pytest.mark.parametrize("scale", [1, 1e9, 1e-6])
def test_buhlmann_straub_balances_whatever_the_scale_of_the_weights(real, scale):
    data = real("hachemeister").eval("weight = weight * @scale")
    model = og.Credibility("ratio ~ state", weights="weight").fit(data)
    assert_allclose(
        model.credibility_table("state")["Z"], [0.9847404, 0.9276352, 0.8984754, 0.7279092, 0.9587911], rtol=1e-7
    )
    assert_allclose(model.predict({"state": [6]}), 1683.713437)
    assert_allclose(model.predict(data) @ data["weight"], data["ratio"] @ data["weight"])


@pytest.mark.parametrize("method", METHODS)
def test_identical_contracts_give_finite_premiums(method):
    data = pd.DataFrame(
        {
            "sector": np.repeat(["a", "b"], 6),
            "contract": np.repeat(range(4), 3),
            "y": [9, 10, 11] * 2 + [19, 20, 21] * 2,
        }
    )
    model = og.Credibility("y ~ sector/contract", method=method).fit(data)
    assert model.variances_["sector/contract"] == 0
    assert_allclose(model.predict(data)[[0, -1]], [10, 20], rtol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_three_tiers_recover_their_variances_and_cover_new_claims(method):
    generator = np.random.default_rng(0)
    leaf = generator.integers(5000, size=30_000)
    data = pd.DataFrame({"a": leaf // 25, "b": leaf // 5 % 5, "c": leaf % 5, "w": generator.uniform(0.2, 2, len(leaf))})
    truth = sum(generator.normal(0, sd, 5000)[leaf // size] for sd, size in ((4, 25), (3, 5), (3, 1)))
    model = og.Credibility("y ~ a/b/c", weights="w", method=method).fit(
        data.assign(y=generator.normal(truth, 5 / np.sqrt(data["w"])))
    )
    assert_allclose(np.sqrt(list(model.variances_.values())), [4, 3, 3, 5], rtol=0.1)
    assert_allclose(np.mean((model.predict(data) - truth) ** 2), model.uncertainty(data)["epistemic"].mean(), rtol=0.07)
    assert_allclose(og.pit(model.predict_distribution(data), generator.normal(truth, 5)).std(), 12**-0.5, rtol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_a_known_mean_and_tau_give_the_bayes_estimate(method):
    houses = og.datasets.simulate_houses()
    model = og.Credibility("price ~ block", mean=480, tau=20, method=method).fit(houses)
    blocks = houses.groupby("block")["price"].agg(["size", "mean"])
    z = blocks["size"] / (blocks["size"] + model.variances_["residual"] / 400)
    assert_allclose(model.credibility_table()["estimate"], 480 + z * (blocks["mean"] - 480))
    assert_allclose(model.variances_["residual"], 900, rtol=0.1)


def test_a_base_is_the_complement_of_actual_over_expected():
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"fleet": generator.integers(400, size=40_000), "x": generator.normal(size=40_000)})
    data["y"] = generator.poisson(0.2 * np.exp(0.5 * data["x"]) * generator.gamma(10, 0.1, 400)[data["fleet"]])
    base = og.GLM("y ~ x", family="poisson").fit(data)
    model = og.Credibility("y ~ fleet", base=base).fit(data)
    assert_allclose(model.variances_["fleet"], 0.1, rtol=0.2)
    sums = data.assign(expected=base.predict(data)).groupby("fleet")[["y", "expected"]].transform("sum")
    k = 1 / model.variances_["fleet"]
    # The exact posterior of a gamma-distributed risk level.
    assert_allclose(model.predict(data), base.predict(data) * (k + sums["y"]) / (k + sums["expected"]))
    assert_allclose(model.predict(data.assign(fleet=-1)), base.predict(data))


def test_crossed_factors_are_sent_to_the_glm():
    with pytest.raises(og.FormulaError, match="use GLM"):
        og.Credibility("y ~ a + b").fit({"a": [1, 1, 2, 2], "b": [1, 2, 1, 2], "y": [1, 2, 4, 8]})
