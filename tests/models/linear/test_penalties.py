"""Credibility, penalised regression and boosting as one idea."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.linear_model import ElasticNet, Lasso, PoissonRegressor
from sklearn.model_selection import KFold

import ogive as og


@pytest.fixture(scope="module")
def houses():
    return og.datasets.simulate_houses(500)


@pytest.fixture(scope="module")
def data():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(500, 4)) * [1, 10, 1e3, 1e-2] + 5, columns=list("abcd"))
    frame["b"] += 8 * frame["a"]
    frame["g"], frame["w"] = generator.choice(list("pqrst"), 500), generator.uniform(0.5, 2, 500)
    eta = 0.4 * (frame["a"] - 5) + 3e-4 * frame["c"] + 0.6 * (frame["g"] == "q")
    return frame.assign(y=eta + generator.normal(size=500), count=generator.poisson(np.exp(eta)))


def standardised(data, weights=None):
    numbers = data[list("abcd")] - np.average(data[list("abcd")], axis=0, weights=weights)
    return np.column_stack(
        [numbers / np.sqrt(np.average(numbers**2, axis=0, weights=weights)), pd.get_dummies(data["g"])]
    )


def test_credibility_is_ridge_at_the_variance_ratio(houses):
    credibility = og.Credibility("price ~ block").fit(houses)
    lam = credibility.variances_["residual"] / credibility.variances_["block"] / len(houses)
    assert_allclose(
        og.GLM(f"price ~ ridge(block, lam={lam})").fit(houses).predict(houses), credibility.predict(houses), rtol=1e-10
    )


def test_the_lasso_is_the_posterior_mode_under_a_laplace_prior(houses):
    sigma, spread = 30, 15
    model = og.GLM(f"price ~ lasso(block, lam={2 * sigma**2 / spread / len(houses)})").fit(houses)
    centre = model.coef_["Intercept"]
    for block, prices in houses.groupby("block")["price"]:

        def loss(effect, prices=prices):
            return -stats.norm.logpdf(prices, centre + effect, sigma).sum() - stats.laplace.logpdf(effect, scale=spread)

        assert_allclose(model.coef_[f"block[{block}]"], optimize.minimize_scalar(loss, tol=1e-10).x, atol=1e-5)
    assert 0 < (model.coef_ == 0).sum() < 45


def test_l0_boosting_converges_to_the_lasso_path_as_the_step_shrinks(houses):
    lasso = (
        og.GLM("price ~ lasso(block)").fit(houses).path(lams=[1.0, 0.5, 0.2], validation=False).filter(like="block[")
    )
    gaps = []
    for step in (0.04, 0.01, 0.001):
        counts = np.round(abs(lasso).sum(axis=1) / (step * houses["price"].std(ddof=0))).astype(int)
        boosted = [
            og.Stagewise("price ~ block", by="coefficient", step=step, steps=n).fit(houses).coef_[1:] for n in counts
        ]
        gaps.append(abs(np.array(boosted) - lasso.to_numpy()).max())
    assert gaps[0] > gaps[1] > gaps[2]
    assert gaps[2] < 0.1


@pytest.mark.parametrize("lam", [0.3, 0.05, 0.002])
@pytest.mark.parametrize("ratio", [1, 0.4])
def test_lasso_and_elastic_net_agree_with_scikit_learn(data, lam, ratio):
    model = og.GLM(f"y ~ lasso(a + b + c + d + g, lam={lam}, l1_ratio={ratio})", weights="w").fit(data)
    l1, l2, x = lam * ratio / 2, lam * (1 - ratio), standardised(data, data["w"])
    peer = ElasticNet(alpha=l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-13, max_iter=10**6).fit(x, data["y"], data["w"])
    assert_allclose(model.predict(data), peer.predict(x), atol=1e-7)
    assert list(model.coef_[1:5] == 0) == list(peer.coef_[:4] == 0)
    assert_allclose(
        model.coef_["Intercept"] + data[list("abcd")] @ model.coef_[1:5] + x[:, 4:] @ model.coef_[5:],
        peer.predict(x),
        atol=1e-7,
    )


def test_poisson_penalties_agree_with_peers(data):
    x = standardised(data)
    ridge = PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(x, data["count"])
    assert_allclose(
        og.GLM("count ~ ridge(a + b + c + d + g, lam=0.1)", family="poisson").fit(data).predict(data), ridge.predict(x)
    )
    lasso = sm.GLM(data["count"], sm.add_constant(x), sm.families.Poisson()).fit_regularized(
        alpha=[0] + [0.02] * 9, cnvrg_tol=1e-12, maxiter=500
    )
    assert_allclose(
        og.GLM("count ~ lasso(a + b + c + d + g, lam=0.04)", family="poisson").fit(data).predict(data),
        lasso.predict(),
        rtol=1e-3,
    )


def test_cross_validation_matches_refits_by_hand(data):
    folds, x = KFold(4), standardised(data)
    model = og.GLM("y ~ lasso(a + b + c + d + g)", cv=folds).fit(data)
    path = model.path()
    for _, row in path[10::30].iterrows():
        fits = [
            (Lasso(row["lam"] / 2, tol=1e-12, max_iter=10**6).fit(x[a], data["y"][a]), b) for a, b in folds.split(x)
        ]
        assert_allclose(
            row["validation_error"], np.mean([(fit.predict(x[b]) - data["y"][b]) ** 2 for fit, b in fits]), rtol=1e-6
        )
    best = path.loc[path["validation_error"].idxmin()]
    assert list(model.lam_.values()) == [best["lam"]]
    assert_allclose(best[model.coef_.index], model.coef_, atol=1e-6)
    assert (path.iloc[0, 5:] == 0).all()
    cautious = og.GLM("y ~ lasso(a + b + c + d + g)", cv=folds, select="1se").fit(data)
    assert list(cautious.lam_.values()) == [
        path["lam"][path["validation_error"] <= best["validation_error"] + best["validation_se"]].max()
    ]


def test_each_term_gets_its_own_lam(data):
    model = og.GLM("y ~ ridge(a + c) + ridge(d + b) + lasso(g) + s(w)").fit(data)
    assert model.lam_["ridge(d + b)"] > 20 * model.lam_["ridge(a + c)"]


def test_grouped_folds_see_through_duplicated_rows():
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"policy": range(150), "y": generator.normal(size=150)}).loc[
        lambda frame: frame.index.repeat(4)
    ]
    at_random, grouped = (og.GLM("y ~ ridge(C(policy))", cv=cv).fit(data) for cv in (5, og.Folds(groups="policy")))
    assert at_random.path()["validation_error"].min() < 0.2 < 0.8 < grouped.path()["validation_error"].min()


def test_fused_finds_the_bands():
    generator = np.random.default_rng(0)
    age = generator.integers(18, 70, 20_000)
    data = pd.DataFrame({"age": age, "y": generator.poisson(np.select([age < 25, age < 60], [3, 1], 1.6))})
    steps = og.GLM("y ~ fused(age)", family="poisson", select="1se").fit(data).coef_[1:]
    assert list(steps.index[abs(steps) > 0.05]) == ["fused(age)[>=25]", "fused(age)[>=60]"]
    assert (steps == 0).mean() > 0.8


def test_fused_follows_a_factors_order():
    data = pd.DataFrame({"size": ["small", "medium", "large"] * 20, "y": [1, 1, 4] * 20})
    model = og.GLM("y ~ fused(size, lam=0.01, order=['small', 'medium', 'large'])").fit(data)
    assert list(model.coef_ != 0) == [True, False, True]
    with pytest.warns(og.FitWarning, match="order large, medium, small"):
        og.GLM("y ~ fused(size, lam=0.01)").fit(data)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_penalty_shrinks_to_last_years_tariff(data, penalty):
    old = og.GLM("count ~ g", family="poisson").fit(data[:100])
    new = og.GLM(f"count ~ {penalty}(g, lam=1e9)", base=old).fit(data)
    assert_allclose(new.predict(data), old.predict(data) * data["count"].sum() / old.predict(data).sum(), rtol=1e-7)


def test_a_path_along_tau_matches_refits(houses):
    train, test = houses[:300], houses[300:]
    row = og.GLM("price ~ cred(block)").fit(train).path(validation=test).iloc[50]
    refit = og.GLM(f"price ~ ridge(block, lam={row['lam']})").fit(train)
    errors = [np.mean((refit.predict(part) - part["price"]) ** 2) for part in (train, test)]
    assert_allclose(row[["training_error", "validation_error"]], errors)
    assert_allclose(row["tau"] ** 2 * row["lam"] * 300, 900, rtol=0.2)


def test_boosting_by_term_stops_early_and_ends_at_the_glm(data, houses):
    stopped = og.Stagewise("price ~ block").fit(houses)
    path = stopped.path()
    assert stopped.steps_ == path["step"][path["validation_error"].idxmin()] < path["step"].max()
    assert path["training_error"].is_monotonic_decreasing
    long = og.Stagewise("count ~ a + b + c + d + g", family="poisson", steps=3000).fit(data)
    assert_allclose(
        long.predict(data), og.GLM("count ~ a + b + c + d + g", family="poisson").fit(data).predict(data), rtol=1e-4
    )
