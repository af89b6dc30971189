import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from models.makers import book
from numpy.testing import assert_allclose
from scipy import optimize, stats

import ogive as og

# From R: the intercept, bm, its standard error, ageph, the deviance, and one more figure.
BELGIAN = [
    (
        "nclaims",
        "poisson",
        {"exposure": "expo"},
        [-1.730236399, 0.062529658, 0.001722233, -0.007732952, 87407.70909],
        {"log_likelihood": -62549.8965},
    ),
    (
        "nclaims",
        "negative_binomial",
        {"exposure": "expo"},
        [-1.729465561, 0.063085676, 0.00179974, -0.007748479, 78347.00761],
        {"log_likelihood": -62391.82568, "ml_dispersion": 1 / 1.929013955},
    ),
    (
        "average",
        "gamma",
        {"weights": "nclaims"},
        [7.209834177, 0.008713443, 0.004766429, -0.001238604, 41220.19788],
        {"pearson_dispersion": 7.522928, "ml_dispersion": 1.817503},
    ),
    (
        "amount",
        og.tweedie(1.6),
        {"exposure": "expo"},
        [5.423123996, 0.073791985, 0.007484108, -0.0080071, 7464173.466],
        {"pearson_dispersion": 943.37098},
    ),
    ("claim", "binomial", {}, [-1.856801767, 0.059405687, 0.001981289, -0.006749561, 112769.6067], {}),
]


@pytest.mark.parametrize(("response", "family", "roles", "values", "figures"), BELGIAN)
def test_belgian_glms_agree_with_r(real, response, family, roles, values, figures):
    formula = f'{response} ~ C(coverage, base="TPL") + C(fuel, base="diesel") + bm + ageph'
    model = og.GLM(formula, family=family, **roles).fit(real("beMTPL97"))
    intercept, bm, error, age, deviance = values
    summary = model.summary()
    assert_allclose(model.coef_[["Intercept", "bm", "ageph"]], [intercept, bm, age], rtol=1e-6)
    assert_allclose([summary.loc["bm", "standard_error"], model.deviance_], [error, deviance], rtol=1e-6)
    assert_allclose([summary.attrs[name] for name in figures], list(figures.values()), rtol=1e-6)


@pytest.fixture(scope="module")
def data():
    generator = np.random.default_rng(3)
    n = 600
    frame = pd.DataFrame(
        {"a": generator.choice(list("pqr"), n, p=[0.5, 0.3, 0.2]), "b": generator.choice(list("uv"), n, p=[0.6, 0.4])}
    )
    frame["x"], frame["z"], frame["w"] = (
        generator.normal(50, 10, n),
        generator.uniform(1, 3, n),
        generator.integers(1, 4, n),
    )
    mean = np.exp(0.02 * frame["x"] + 0.4 * (frame["a"] == "q") * frame["z"])
    return frame.assign(
        y=generator.gamma(5, mean / 5), count=generator.poisson(mean), hit=generator.binomial(1, mean / (5 + mean))
    )


@pytest.mark.parametrize(
    "right",
    ["a * b + x", "a * x", "a + a:x", "a * b * x", "x * z", "a:x", "0 + a + x", "a / b", "0 + x + z", "a * x * z"],
)
def test_coefficients_and_errors_are_those_of_statsmodels(data, right):
    model = og.GLM(f"count ~ {right}", family="poisson").fit(data)
    peer = smf.glm(f"count ~ {right}", data, family=sm.families.Poisson()).fit(tol=1e-12)
    names = {frozenset(name.replace("T.", "").split(":")): name for name in peer.params.index}
    order = [names[frozenset(name.split(":"))] for name in model.coef_.index]
    assert len(order) == len(names)
    assert_allclose(model.coef_, peer.params[order], rtol=1e-7)
    summary = model.summary()
    assert_allclose(summary["standard_error"], peer.bse[order], rtol=1e-6)
    assert_allclose(summary[["relativity_lower", "relativity_upper"]], np.exp(peer.conf_int().loc[order]), rtol=1e-6)
    assert_allclose(model.aic_, peer.aic)


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize(
    ("response", "family", "link", "peer_family"),
    [
        ("y", "normal", None, sm.families.Gaussian()),
        ("y", "normal", "log", sm.families.Gaussian(sm.families.links.Log())),
        ("y", "gamma", "identity", None),
        ("y", "inverse_gaussian", None, sm.families.InverseGaussian(sm.families.links.Log())),
        ("hit", "binomial", "cloglog", sm.families.Binomial(sm.families.links.CLogLog())),
    ],
)
def test_other_families_and_links_with_weights(data, response, family, link, peer_family):
    model = og.GLM(
        f"{response} ~ a + log(z) + poly(x, 2) + band(x, [45, 55])", family=family, link=link, weights="w"
    ).fit(data)
    formula = f"{response} ~ a + np.log(z) + x + I(x**2) + I(x >= 45) + I(x >= 55)"
    peer_family = peer_family or sm.families.Gamma(sm.families.links.Identity())
    peer = smf.glm(formula, data, family=peer_family, var_weights=data["w"]).fit(tol=1e-13)
    assert_allclose(model.predict(data), peer.fittedvalues, rtol=1e-5)
    assert_allclose(model.summary().loc["log(z)", "standard_error"], peer.bse["np.log(z)"], rtol=1e-5)


@pytest.mark.parametrize("family", ["lognormal", "student_t", "gamma"])
def test_coefficients_dispersion_formula_and_shape_maximise_the_likelihood(data, family):
    model = og.GLM("y ~ z", family=family, weights="w", dispersion="~ z").fit(data)

    def loss(theta):
        eta, phi = theta[0] + theta[1] * data["z"], np.exp(theta[2] + theta[3] * data["z"]) / data["w"]
        laws = {
            "lognormal": lambda: stats.lognorm(np.sqrt(phi), scale=np.exp(eta - phi / 2)),
            "student_t": lambda: stats.t(2 + np.exp(theta[4]), eta, np.sqrt(phi)),
            "gamma": lambda: stats.gamma(1 / phi, scale=np.exp(eta) * phi),
        }
        return -laws[family]().logpdf(data["y"]).sum()

    best = optimize.minimize(loss, [1, 0, 0, 0, 1])
    assert_allclose([*model.coef_, *model.dispersion_coef_], best.x[:4], atol=1e-4)
    assert_allclose([model.log_likelihood_, model.score(data) * len(data)], -best.fun, rtol=1e-9)


def test_a_lognormal_glm_is_least_squares_on_the_logs(data):
    fit = smf.ols("np.log(y) ~ a + x", data).fit()
    model = og.GLM("y ~ a + x", family="lognormal").fit(data)
    assert_allclose(model.predict(data), np.exp(fit.fittedvalues + fit.ssr / len(data) / 2), rtol=1e-7)


def test_the_tweedie_power_is_recovered():
    generator = np.random.default_rng(0)
    exposure = generator.uniform(0.2, 1, 20_000)
    y = generator.gamma(2.0 * generator.poisson(0.5 * exposure), 300)
    model = og.GLM("y ~ 1", family="tweedie", exposure="e").fit({"y": y, "e": exposure})
    assert_allclose(model.family_.shape["power"], 4 / 3, atol=0.01)
    assert_allclose(model.predict_distribution({"e": [0.5]}).pdf(0), np.exp(-0.25), rtol=0.01)


def test_exposure_is_kept_in_predictions_scores_and_variances():
    model = og.GLM("claims ~ group", family="poisson", exposure="exposure").fit(book())
    assert_allclose(model.predict(book())[[0, 5]], [0.375, 1.5])
    assert_allclose([model.log_likelihood_, 8 * model.score(book())], -8.926, atol=5e-4)
    losses = og.GLM("losses ~ group", family=og.tweedie(1.5), exposure="exposure").fit(book())
    assert_allclose([*losses.predict_rate(book())[[0, 5]], losses.predict(book()).sum()], [650, 1200, 4900])


def test_sample_weight_equals_repeated_rows(data):
    formula = "y ~ a + s(x) + cred(b) + poly(z, 2)"
    weighted = og.GLM(formula, family="gamma").fit(data, sample_weight=data["w"] - 1)
    repeated = og.GLM(formula, family="gamma").fit(data.loc[data.index.repeat(data["w"] - 1)])
    assert_allclose(weighted.summary(), repeated.summary(), rtol=1e-5, atol=1e-9)
    assert_allclose(weighted.dispersion_, repeated.dispersion_)


def test_standard_errors_do_not_depend_on_the_scale_of_weights(data):
    one, other = (og.GLM("y ~ a + x", family="gamma", weights="w").fit(data.assign(w=data["w"] * k)) for k in (1, 1e9))
    assert_allclose(one.summary(), other.summary(), rtol=1e-7)


def test_the_base_level_has_the_most_exposure():
    model = og.GLM("claims ~ group", family="poisson", exposure="exposure").fit(book())
    assert_allclose(model.summary()["relativity"], [3, 0.5])
    assert "Base levels: group[b]" in str(model.summary())


@pytest.mark.parametrize("right", ["g", "C(g, base='b')", "flag", "0 + g"])
def test_a_level_with_no_claims_gets_half_a_claim(right):
    data = {"g": list("aaaabbbb"), "flag": [0] * 4 + [1] * 4, "y": [1, 0, 2, 1, 0, 0, 0, 0]}
    with pytest.warns(og.FitWarning, match=r"half a claim: (g\[b\]|flag = 1)"):
        model = og.GLM(f"y ~ {right}", family="poisson").fit(data)
    assert_allclose(model.predict(data)[[0, -1]], [1, 0.125])


@pytest.mark.parametrize(
    ("family", "y"), [("binomial", [0, 0, 0, 0, 1, 1, 1, 1]), ("poisson", [0, 0, 0, 0, 0, 0, 0, 3])]
)
@pytest.mark.parametrize("extra", ["", "+ lasso(z, lam=0.1)", "+ cred(z)"])
def test_separation_is_named(family, y, extra):
    with pytest.raises(og.FitError, match="separation: x"):
        og.GLM(f"y ~ x {extra}", family=family).fit({"x": range(8), "z": [0, 1] * 4, "y": y})


def test_an_aliased_column_is_dropped_and_named(data):
    with pytest.warns(og.FitWarning, match="aliased.*born"):
        model = og.GLM("y ~ x + born", family="gamma").fit(data.eval("born = 2024 - x"))
    assert_allclose(model.coef_, og.GLM("y ~ x", family="gamma").fit(data).coef_)


def test_a_date_in_an_interaction_loses_no_precision():
    data = pd.DataFrame({"g": list("aabb") * 2, "day": [20240101, 20240102] * 4, "y": [1, 3, 2, 10] * 2})
    assert_allclose(og.GLM("y ~ g * day", family="poisson").fit(data).predict(data), data["y"], rtol=1e-9)


def test_one_huge_claim_gives_the_group_means():
    data = pd.DataFrame({"g": list("aaaabbbb"), "y": [650, 700, 720, 690, 710, 5e7, 680, 705]})
    assert_allclose(
        og.GLM("y ~ g", family="gamma").fit(data).predict(data), data.groupby("g")["y"].transform("mean"), rtol=1e-9
    )


def test_under_dispersed_counts_give_the_poisson_limit():
    model = og.GLM("y ~ g", family="negative_binomial").fit({"g": list("aaaabbbb"), "y": [1, 2, 1, 2, 3, 3, 4, 3]})
    assert model.family_.shape["size"] == np.inf
    assert_allclose(model.log_likelihood_, -11.184, atol=5e-4)


def test_an_unseen_combination_is_refused(data):
    with warnings.catch_warnings(action="ignore"):
        model = og.GLM("y ~ a * b").fit(data[(data["a"] != "r") | (data["b"] != "v")])
    with pytest.raises(og.DataError, match=r"'a' with 'b' has a combination.*'r' and 'v'"):
        model.predict(data)


def test_frequencies_with_weights_are_counts_with_exposure():
    rates = og.GLM("rate ~ group", family="poisson", weights="exposure").fit(book().eval("rate = claims / exposure"))
    assert_allclose(rates.predict(book())[[0, 5]], [1.5, 3])
    assert_allclose(8 * rates.score(book().eval("rate = claims / exposure")), -8.926, atol=5e-4)


def test_a_matrix_has_columns_x0_x1(data):
    model = og.GLM("~ x0 + x1").fit(data[["x", "z"]].to_numpy(), data["y"].to_numpy())
    assert_allclose(model.coef_, smf.ols("y ~ x + z", data).fit().params)
    with pytest.raises(og.DataError, match="named columns"):
        og.GLM("y ~ x + z").fit(data).predict(data[["z", "x"]].to_numpy())


def test_columns_with_a_role_are_not_automatic_covariates(data):
    model = og.GLM(family="poisson", exposure="z", cv=og.Folds(groups="b")).fit(
        data[["a", "b", "z", "x", "count"]], data["count"]
    )
    assert model.formula_ == "~ a + s(x)"


@pytest.mark.parametrize(
    "arguments",
    [
        {"family": "poison"},
        {"family": "poisson", "dispersion": "pearson"},
        {"dispersion": -1},
        {"family": "gamma", "link": "logit"},
    ],
)
def test_an_argument_that_cannot_be_honoured_raises(data, arguments):
    with pytest.raises(ValueError, match=r"family|dispersion"):
        og.GLM("count ~ a", **arguments).fit(data)


def test_a_spreadsheet_s_count_of_days_does_not_pass_for_a_date():
    data = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=99), "y": np.arange(99) % 7})
    with pytest.raises(og.DataError, match=r"'day' held dates in training.*43831"):
        og.GLM("y ~ s(day)").fit(data).predict({"day": 43831})
