"""A name may raise a question about a column. Only the rows answer it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive as og


def formula(data, **options):
    return og.GLM("y ~ .", **{"family": "gamma"} | options).fit(data).formula_.removeprefix("y ~ ")


@pytest.mark.parametrize("name", ["policy_limit", "IDV", "employee_number", "price_index", "id", "flood_zone", "zip"])
def test_a_size_stays_a_curve_whatever_it_is_called(name):
    generator = np.random.default_rng(0)
    size = generator.lognormal(6, 1.5, 1500).round() + 1
    assert formula({name: size, "y": size * generator.gamma(2, 0.5, 1500)}) == f"s({name})"


@pytest.mark.parametrize("name", ["policy_no", "PolicyNumber", "IDpol", "policy"])
@pytest.mark.parametrize("drift", [0, 1])
def test_a_repeating_policy_number_is_no_spline(name, drift):
    generator = np.random.default_rng(1)
    number = np.repeat(np.arange(1000), 3)
    rate = np.exp(drift * number / 1000)
    for risk, expected in [(1, "1"), (generator.gamma(1, 1, 1000)[number], f"cred({name})")]:
        assert formula({name: 500_000 + number, "y": generator.poisson(rate * risk)}, family="poisson") == expected


@pytest.mark.parametrize(("name", "spread"), [("postcode", 0.4), ("postcode", 0), ("ZIP", 0.4), ("gemeente", 0.4)])
def test_whole_number_postcodes_are_levels(name, spread):
    generator = np.random.default_rng(2)
    codes, place = generator.choice(np.arange(1000, 9999), 150, replace=False), generator.integers(150, size=4000)
    y = generator.lognormal(0, spread, 150)[place] * generator.gamma(2, 0.5, 4000)
    assert formula({name: codes[place], "y": y}) == f"cred({name})"


def test_codes_that_also_trend_get_a_curve_and_their_own_effects():
    generator = np.random.default_rng(3)
    code = generator.integers(100, size=1500)
    truth = np.exp(code / 50) * generator.lognormal(0, 0.5, 100)[code]
    model = og.GLM("y ~ .", family="gamma").fit(data := {"CL": code, "y": truth * generator.gamma(20, 0.05, 1500)})
    assert np.median(abs(model.predict(data) / truth - 1)) < 0.06


def test_one_row_for_each_age_or_postcode_is_no_identifier():
    generator, age = np.random.default_rng(4), np.arange(20, 100)
    deaths = generator.poisson(np.exp(age / 15))
    assert formula({"age": age, "y": deaths}, family="poisson") == "s(age)"
    assert formula({"postcode": 1000 + age, "y": generator.permutation(deaths)}, family="poisson") == "cred(postcode)"


def test_a_row_counter_is_left_out():
    assert formula({"X": np.arange(2000), "y": np.random.default_rng(5).gamma(2, 1, 2000)}) == "1"


@pytest.mark.parametrize("empty", [np.nan, None, pd.NaT, pd.Categorical([None] * 200), [[1, 2]] * 200])
def test_an_empty_column_or_one_of_lists_gets_no_term(empty):
    generator = np.random.default_rng(6)
    data = pd.DataFrame({"x": generator.normal(size=200), "y": generator.gamma(2, 1, 200)}).assign(postcode=empty)
    assert formula(data) == "s(x)"


def test_a_column_named_none_is_a_column():
    data = pd.DataFrame({"None": [0, 1] * 20, "y": [1.0, 5, 2, 6] * 10})
    assert og.GLM("y ~ .").fit(data).formula_ == "y ~ None"
    assert og.compare({"glm": og.GLM()}, data[["None"]], data["y"].to_numpy())["deviance"]["glm"] < 0.3


@pytest.mark.parametrize("make", [lambda model: model, lambda model: og.Ensemble(model, 3), og.CANN])
def test_automatic_terms_fall_back_where_they_would_separate(make):
    generator = np.random.default_rng(7)
    private = generator.random(2000) < 0.5
    data = pd.DataFrame({"private": 1 * private, "sex": np.where(private, generator.choice(["F", "M"], 2000), "?")})
    data["y"] = generator.poisson(0.2, 2000)
    data.loc[:2] = [0, "M", 0]
    with pytest.raises(og.FitError, match="separation"):
        og.GLM("y ~ private + sex", family="poisson").fit(data)
    assert_allclose(make(og.GLM("y ~ .", family="poisson")).fit(data).predict(data), 0.2, rtol=0.3)


@pytest.mark.parametrize("family", ["tweedie", "poisson", "binomial"])
@pytest.mark.parametrize("seed", range(4))
def test_a_handful_of_claims_gives_no_wild_prices(family, seed):
    generator = np.random.default_rng(seed)
    sizes = {name: generator.lognormal(10, 1.5, 2300) for name in "abc"}
    book = pd.DataFrame(sizes).assign(trade=generator.choice(list("abcdefg"), 2300), y=generator.random(2300) < 0.03)
    book["y"] *= generator.lognormal(9, 1.3, 2300) if family == "tweedie" else 1
    with warnings.catch_warnings(action="ignore", category=og.FitWarning):
        prices = og.GLM("y ~ .", family=family).fit(book[:300]).predict(book[300:]) / book["y"][:300].mean()
    assert 0.05 < prices.min() < prices.max() < 10


def test_an_automatic_curve_falls_back_too():
    data = pd.DataFrame({"x": np.linspace(0, 1, 80)}).eval("y = x > 0.5")
    chances = og.GLM("y ~ .", family="binomial").fit(data).predict(data)
    assert ((chances > 0.5) == data["y"]).all()
