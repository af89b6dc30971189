import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

import ogive as og

COUNTS = {"family": "poisson", "exposure": "exposure"}


@pytest.fixture(scope="module")
def book():
    return og.datasets.simulate_motor(30_000)


def test_scores_and_paired_errors_by_hand(book):
    models = {"flat": og.GLM("claims ~ 1", **COUNTS).fit(book), "age": og.GLM("claims ~ s(age)", **COUNTS).fit(book)}
    truth = og.datasets.true_claim_count(book)
    table = og.compare(models | {"truth": truth, "price": "price"}, book.assign(price=1.25 * truth.mean()))
    scores = {
        name: -stats.poisson(mean).logpmf(book["claims"])
        for name, mean in (("age", models["age"].predict(book)), ("truth", truth.mean()))
    }
    assert_allclose(
        table.loc["age", ["log_score", "log_score_se"]].astype(float),
        [scores["age"].mean(), stats.sem(scores["age"] - scores["truth"])],
    )
    assert_allclose(table.loc["price", "deviance"], mean_poisson_deviance(book["claims"], 1.25 * truth.mean()))
    assert_allclose(table["actual_over_expected"], [1, 1, 1, 0.8], rtol=0.03)
    assert_allclose(table.loc["truth", ["coverage_90", "exceed_99"]].astype(float), [0.9, 0.01], atol=0.002)
    assert table.loc["price", ["log_score", "crps", "tail_ok"]].isna().all()
    assert_allclose(table.loc["flat", "gini"], 0, atol=1e-12)


def test_gini_of_a_binary_response_is_twice_the_auc_less_one(book):
    data = book.eval("claimed = claims > 0")
    model = og.GLM("claimed ~ region", family="binomial").fit(data)
    assert_allclose(og.compare({"m": model}, data)["gini"], 2 * roc_auc_score(data["claimed"], model.predict(data)) - 1)


def test_a_mass_and_a_density_are_compared_on_intervals(book):
    models = {"count": og.GLM("claims ~ 1", family="poisson").fit(book), "real": og.GLM("claims ~ 1").fit(book)}
    law, y = stats.norm(book["claims"].mean(), book["claims"].std(ddof=0)), book["claims"]
    assert_allclose(
        og.compare(models, book).loc["real", "log_score"], -np.log(law.sf(y - 0.5) - law.sf(y + 0.5)).mean()
    )


def test_a_light_tail_fails_the_tail_check():
    claims = og.datasets.simulate_claims()
    table = og.compare(
        {"gamma": og.GLM("amount ~ age", family="gamma").fit(claims), "truth": og.datasets.true_claim_size(claims)},
        claims,
    )
    assert table["tail_ok"].tolist() == [False, True]


def test_cross_validation_scores_rows_that_the_model_has_not_seen():
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"policy": [f"p{i}" for i in range(100)], "y": generator.normal(size=100)}).loc[
        lambda d: d.index.repeat(5)
    ]
    data["y"] += generator.normal(0, 0.1, 500)
    model = og.GLM("y ~ cred(policy)")
    at_random, grouped = (og.compare({"m": model}, data, cv=cv, repeats=2) for cv in (5, og.Folds(groups="policy")))
    assert list(at_random.index) == ["baseline", "m"]
    assert at_random.loc["m", "deviance"] < 0.03 < 0.8 < grouped.loc["m", "deviance"]
    assert not hasattr(model, "coef_")


def test_folds_by_time_predict_from_the_past_alone():
    data = pd.DataFrame({"year": np.repeat([2001, 2002, 2003], 2), "y": [0, 2, 10, 12, 30, 32]})[::-1]
    table = og.compare({"m": og.GLM("y ~ .")}, data, cv=og.Folds(2, time="year"))
    assert_allclose(table["deviance"], np.mean([9**2, 11**2, 24**2, 26**2]))
