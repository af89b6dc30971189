import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive as og


@pytest.mark.parametrize(
    "family", ["normal", "student_t", "gamma", "lognormal", "inverse_gaussian", "tweedie", "negative_binomial"]
)
def test_the_dispersion_is_boosted(family):
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"x": generator.uniform(size=8000), "z": generator.uniform(size=8000)})
    dispersion = np.where(data["z"] > 0.5, 0.4, 0.1) * (0.2 if family == "inverse_gaussian" else 1)
    truth = og.families.family_named(family).law(np.where(data["x"] > 0.5, 8.0, 4.0), dispersion, np.ones(8000), 1.0)
    model = og.BoostedTrees("y ~ x + z", family=family).fit(data.assign(y=truth.sample(1, generator)[0]))
    law = model.predict_distribution(data)
    quarters = pd.DataFrame({"mean": law.mean() / truth.mean(), "sd": law.std() / truth.std()})
    quarters = quarters.groupby([data["x"] > 0.5, data["z"] > 0.5]).mean()
    assert_allclose(quarters["mean"], 1, atol=0.05)
    assert_allclose(quarters["sd"], 1, atol=0.1)
    assert model.importances_.idxmax().tolist() == ["x", "z"]


@pytest.mark.parametrize(
    "arguments",
    [{"formula": "y ~ x + z", "monotone": {"x": "increasing"}}, {"formula": "y ~ s(x, monotone='increasing') + z"}],
)
def test_a_monotone_effect_never_turns(arguments):
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"x": generator.uniform(0, 3, 3000), "z": generator.uniform(size=3000)})
    data["y"] = generator.poisson(np.exp(data["x"] + np.sin(5 * data["x"])))
    rates = og.BoostedTrees(family="poisson", **arguments).fit(data).predict({"x": np.linspace(0, 3, 500), "z": 0.5})
    assert np.diff(rates).min() >= 0
    assert rates[-1] > 5 * rates[0]


def test_boosting_from_a_glm_adds_its_missing_interaction():
    book = og.datasets.simulate_motor(150_000)
    base = og.GLM("claims ~ s(age) + log(power) + fuel + cred(region)", family="poisson", exposure="exposure").fit(book)
    truth, model = og.datasets.true_claim_count(book).mean(), og.BoostedTrees(base=base).fit(book)
    errors = [np.mean((fitted.predict(book) - truth) ** 2 / truth) for fitted in (base, model)]
    assert errors[1] < 0.8 * errors[0]
    assert_allclose(model.predict(book).sum(), book["claims"].sum())


def test_french_claim_counts_beat_the_published_record(real):
    data = real("fremtpl2_frequency").drop(columns="IDpol")
    test = data.pop("Test")
    counts = {"family": "poisson", "exposure": "Exposure"}
    models = {"glm": og.GLM("ClaimNb ~ .", **counts), "trees": og.BoostedTrees("ClaimNb ~ .", **counts)}
    deviances = (
        100 * og.compare({name: model.fit(data[~test]) for name, model in models.items()}, data[test])["deviance"]
    )
    assert deviances["glm"] <= 23.67
    assert deviances["trees"] <= 23.55
