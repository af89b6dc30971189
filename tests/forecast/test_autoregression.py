import numpy as np
import pandas as pd
import pytest
from models.makers import QUICK
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from statsmodels.stats import diagnostic, stattools

import ogive as og


def ar1(n, phi=0.8, mean=10.0, sd=2.0, seed=0):
    return mean + signal.lfilter([1], [1, -phi], np.random.default_rng(seed).normal(0, sd, n))


def garch(n, seed=0):
    shocks, x, variance = np.random.default_rng(seed).standard_t(7, n) * (5 / 7) ** 0.5, np.empty(n), 1.0
    for t in range(n):
        x[t] = variance**0.5 * shocks[t]
        variance = 0.03 + 0.12 * x[t] ** 2 + 0.85 * variance
    return x


def prices(n, seed=0):
    return 100 * np.cumprod(1 + garch(n, seed) / 100)


MODELS = {
    "default": None,
    "glm": og.GLM(),
    "regression": LinearRegression(),
    "forest": ExtraTreesRegressor(10, random_state=0),
    "trees": og.BoostedTrees(),
    "mdn": og.MDN(components=2, family="normal", **QUICK),
    "cann": og.CANN(og.GLM(), **QUICK),
    "ensemble": og.Ensemble(og.GLM(), 5),
    "stack": og.Stack([og.GLM(), og.GLM(family="student_t")]),
}


def test_the_sp500_is_forecast_better_than_by_the_lecture_or_garch(real):
    returns = 100 * real("sp500").set_index("Date")["Close"].pct_change().dropna()
    train, test = returns[:"2014-12-31"], returns["2015-01-01":]
    found = {}
    for name, model in {"lecture": og.Autoregression(LinearRegression(), 40), "default": og.Autoregression()}.items():
        law = model.fit(train).predict_distribution(returns)[len(train) :]
        lower, upper = law.interval(0.95)
        found[name] = og.log_score(law, test).mean(), ((lower < test) & (test < upper)).mean()
        assert_allclose(model.predict_distribution(test).ppf(0.9), law.ppf(0.9))
    assert_allclose(found["lecture"], [1.385, 0.979], atol=0.002)
    assert found["default"][0] <= 1.055
    assert 0.935 <= found["default"][1] <= 0.965


@pytest.mark.parametrize("name", ["default", "glm", "regression", "ensemble"])
def test_an_ar1_has_its_closed_form_mean_and_variance_at_every_horizon(name):
    y = np.append(ar1(30_000), 20.0)
    forecast = og.Autoregression(MODELS[name], lags=1).fit(y).simulate(30, 100_000)
    decay = 0.8 ** np.arange(1, 31)
    assert_allclose(forecast.mean(), 10 + 10 * decay, atol=0.2)
    assert_allclose(forecast.var(), 4 * (1 - decay**2) / (1 - 0.64), rtol=0.04)
    assert_allclose(forecast.total.var(), 4 * (((1 - decay) / 0.2) ** 2).sum(), rtol=0.07)
    assert_allclose(forecast.interval(0.95)[1], forecast.distribution.ppf(0.975))
    assert_array_equal(forecast.index, np.arange(30_001, 30_031))


@pytest.mark.parametrize("on", ["levels", "differences", "returns"])
@pytest.mark.parametrize("name", MODELS)
def test_no_prediction_sees_its_own_value_or_a_later_one(name, on):
    data = pd.DataFrame({"y": prices(500), "x": ar1(500)})
    model = og.Autoregression(MODELS[name], 2, on=on, target="y", outside=["x"], season=4).fit(data[:400])
    before = model.predict_distribution(data)
    for first in (0, 1, 450):
        changed = data.copy()
        changed[first:] *= 1.02
        after = model.predict_distribution(changed)
        assert_allclose(before.ppf(0.9)[: first + 1], after.ppf(0.9)[: first + 1], rtol=1e-12)
    assert (before.ppf(0.9)[451:] != after.ppf(0.9)[451:]).any()


@pytest.mark.parametrize("name", MODELS)
def test_the_first_simulated_step_follows_the_predicted_law(name):
    y = prices(600)
    model = og.Autoregression(MODELS[name], 3).fit(y[:-1])
    assert model.on_ == "returns"
    assert stats.kstest(model.simulate(2, 4000).paths[:, 0], model.predict_distribution(y)[-1].cdf).pvalue > 0.001


def test_later_steps_follow_the_law_predicted_along_their_own_path():
    y = garch(2000)
    model = og.Autoregression(lags=3).fit(y)
    assert "log_size" in model.model_.dispersion
    path = model.simulate(1500, 1).paths[0]
    law = model.predict_distribution(np.append(y, path))[2000:]
    generator = np.random.default_rng(0)
    assert_allclose(path, [each.sample(1, generator)[0, 0] for each in law], rtol=1e-7, atol=1e-9)


def test_each_path_keeps_one_member_of_an_ensemble():
    walk = np.cumsum(np.random.default_rng(0).normal(0, 1, 41))
    model = og.Autoregression(og.Ensemble(og.GLM("~ 1"), 40), 0, on="differences").fit(walk)
    drifts, noise = np.array([(m.coef_["Intercept"], m.dispersion_) for m in model.model_.members_]).T
    assert_allclose(model.simulate(200, 20_000).var()[-1], 200 * noise.mean() + 200**2 * drifts.var(), rtol=0.04)
    assert 200**2 * drifts.var() > 400


def test_resampled_noise_keeps_the_shape_of_the_residuals():
    y = signal.lfilter([1], [1, -0.5], np.random.default_rng(0).exponential(1, 5000))
    model = og.Autoregression(LinearRegression(), 1, noise="resampled").fit(y)
    assert_allclose(stats.skew(model.simulate(1, 50_000).paths[:, 0]), 2, atol=0.25)
    assert_allclose(model.predict_distribution(y).std(), 1, atol=0.05)


def test_a_regressor_that_learns_its_rows_by_heart_still_has_noise():
    model = og.Autoregression(MODELS["forest"], 1).fit(ar1(1000))
    assert 2 < model.simulate(1).std()[0] < 3.2


def test_counts_stay_counts_and_follow_their_season_and_exposure():
    generator, months = np.random.default_rng(0), pd.period_range("2000-01", periods=240, freq="M")
    exposure, rate = np.linspace(50, 150, 240), 0.1 * (1 + 0.5 * np.cos(2 * np.pi * months.month / 12))
    data = pd.DataFrame({"claims": generator.poisson(exposure * rate), "years": exposure}, months)
    model = og.Autoregression(og.GLM(family="poisson", exposure="years"), 1, season=12, target="claims").fit(data)
    forecast = model.simulate(12, future={"years": np.full(12, 1000.0)})
    assert_allclose(forecast.mean(), 1000 * rate[:12], rtol=0.22)
    assert_array_equal(forecast.paths, forecast.paths.round())
    assert str(forecast.index[0]) == "2020-01"
    assert_allclose(model.predict(data[7:])[100:], model.predict(data)[107:])
    with pytest.raises(og.DataError, match="coming values of years"):
        model.simulate(12)
    assert og.Autoregression().fit(data["claims"]).model_.family_.name == "negative_binomial"


def test_an_outside_column_acts_one_step_later():
    x = ar1(3000, 0, 0, 1, seed=1)
    data = pd.DataFrame({"y": 3 * np.roll(x, 1) + ar1(3000, 0, 0, 0.1), "x": x})[1:]
    model = og.Autoregression(lags=0, outside=["x"], target="y").fit(data)
    assert_allclose(model.simulate(3, future={"x": [1, -2, np.nan]}).mean(), [3 * x[-1], 3, -6], atol=0.02)


def test_results_do_not_depend_on_units_and_one_seed_gives_one_result():
    y = garch(800)
    one, other = (og.Autoregression().fit(scale * y).simulate(20, 100).paths / scale for scale in (1, 1e6))
    assert_allclose(one, other, atol=2e-3)
    assert_array_equal(one, og.Autoregression().fit(y).simulate(20, 100).paths)


def test_the_order_is_found_and_a_random_walk_is_differenced():
    noise = np.random.default_rng(0).normal(size=2000)
    assert og.Autoregression().fit(signal.lfilter([1], [1, -0.3, 0, -0.4], noise)).lags_ == [1, 2, 3]
    model = og.Autoregression().fit(np.cumsum(noise))
    assert model.on_ == "differences"
    assert_allclose(model.simulate(100).std()[-1], 10, rtol=0.07)


@pytest.mark.parametrize("name", ["default", "regression", "ensemble"])
def test_an_explosive_fit_is_refused(name):
    with pytest.raises(og.FitError, match=r"explosive.*1\.05"):
        og.Autoregression(MODELS[name], 1, on="levels").fit(ar1(150, 1.05)).simulate(5)
    with pytest.raises(og.FitError, match="explosive"):
        og.Autoregression(MODELS[name], 1).fit(1.05 ** np.arange(150) * ar1(150, 0, 100, 1)).simulate(250)


@pytest.mark.parametrize(
    ("series", "arguments", "message"),
    [
        ([1.5, 2, 3], {}, "too short"),
        (ar1(60), {"lags": 40}, "too short"),
        (np.insert(ar1(60), 7, np.nan), {}, "is missing in 1 row .row 7"),
        (np.full(60, 3.5), {}, "constant"),
        (ar1(60, mean=0), {"on": "returns"}, "zero or negative"),
        (ar1(60), {"season": "month"}, "needs dates"),
        (ar1(60), {"lags": -1}, "lags is a whole number"),
        (ar1(60), {"noise": "resampled"}, "scikit-learn"),
        (ar1(60), {"model": og.GLM(family="gamma"), "on": "differences"}, "normal or student_t"),
        (pd.DataFrame({"a": ar1(60), "b": 1}), {}, "target="),
    ],
)
def test_bad_input_is_named(series, arguments, message):
    with pytest.raises(ValueError, match=message):
        og.Autoregression(**arguments).fit(series)


def test_a_backtest_has_the_scores_of_the_true_law_and_sees_nothing_ahead():
    y = ar1(6000)
    table = og.Autoregression(og.GLM(), 1).backtest(y, 5, start=2000, origins=2000, paths=100)
    sd = 2 * np.sqrt((1 - 0.64 ** np.arange(1, 6)) / 0.36)
    assert_allclose(table["log_score"], stats.norm.entropy(scale=sd), atol=0.04)
    assert_allclose(table["crps"], sd / np.sqrt(np.pi), rtol=0.04)
    assert_allclose(table["coverage_95"], 0.95, atol=0.015)
    model, y = og.Autoregression(lags=2), prices(500)
    expected = og.log_score(model.fit(y[:450]).predict_distribution(y), y)[450:].mean()
    assert_allclose(model.backtest(y, start=450, refits=1)["log_score"], expected)


def test_residual_tests_agree_with_statsmodels_and_tell_a_wrong_model_from_a_right_one():
    y = garch(4000)
    lecture, default = og.Autoregression(LinearRegression(), 1).fit(y), og.Autoregression().fit(y)
    z, tests = og.diagnostics.residuals(lecture, y)["residual"], og.diagnostics.residual_tests(lecture, y)
    boxes = [diagnostic.acorr_ljungbox(x, [10])["lb_stat"].item() for x in (z, z**2)]
    assert_allclose(tests["statistic"], [stattools.jarque_bera(z)[0], *boxes])
    assert (tests["p_value"].drop("autocorrelation") < 1e-6).all()
    assert (og.diagnostics.residual_tests(default, y)["p_value"] > 0.01).all()
    assert_allclose(*og.diagnostics.pp(default, y).to_numpy().T, atol=0.02)


def test_the_fan_and_the_residual_plots_draw_their_tables():
    y = pd.Series(prices(300), pd.bdate_range("2020-01-01", periods=300), name="$a$")
    forecast = (model := og.Autoregression().fit(y)).simulate(20)
    past, median = og.plots.fan(forecast, y).lines
    assert_allclose(median.get_ydata(), forecast.quantile(0.5))
    assert past.get_ydata()[-1] == y.iloc[-1]
    table = og.diagnostics.residuals(model, y)
    assert_allclose(og.plots.residuals(table).lines[0].get_ydata(), table["residual"])
    table = og.diagnostics.autocorrelation(model, y, 5)
    assert_allclose([bar.get_height() for bar in og.plots.autocorrelation(table).patches[:5]], table["residual"])


@pytest.mark.parametrize("shift", [0, -3])
def test_the_default_forecast_of_a_skewed_series_has_its_mean(shift):
    y = np.random.default_rng(0).lognormal(0, 0.8, 2000) + shift
    forecast = og.Autoregression().fit(y).simulate(12)
    assert_allclose(forecast.total.mean(), 12 * y.mean(), atol=0.3)
    assert shift or forecast.paths.min() > 0
