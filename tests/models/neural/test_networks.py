import numpy as np
import pandas as pd
import pytest
from models.makers import QUICK
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import ogive as og
from ogive.models.neural.base import perceptron_of

SIZES = "ClaimAmount ~ Area + VehGas + Exposure + VehPower + VehAge + DrivAge + BonusMalus + Density"


@pytest.fixture(scope="module")
def claims():
    return og.datasets.simulate_claims(8000)


def curve(rows, seed=0):
    """Most x lie below 0, and the noise grows with x."""
    generator = np.random.default_rng(seed)
    x = 4 * generator.beta(1, 3, rows) - 2
    return pd.DataFrame(
        {"x": x, "variance": (0.5 + 0.15 * x) ** 2, "y": generator.normal(np.sin(2 * x), 0.5 + 0.15 * x)}
    )


@pytest.mark.parametrize("dispersion", [None, "pearson", "~ age"])
def test_an_untrained_cann_is_exactly_its_base(claims, dispersion):
    base = og.GLM("amount ~ s(age) + fuel", family="gamma", dispersion=dispersion).fit(claims)
    law, cann = base.predict_distribution(claims), og.CANN(base, training=og.Training(epochs=0)).fit(claims)
    assert_array_equal(cann.predict(claims), law.mean())
    assert_allclose(cann.predict_distribution(claims).var(), law.var(), rtol=1e-14)


def test_a_cann_finds_the_interaction_that_its_base_lacks():
    book = og.datasets.simulate_motor(150_000)
    base = og.GLM("claims ~ s(age) + log(power) + fuel + cred(region)", family="poisson", exposure="exposure").fit(book)
    truth = og.datasets.true_claim_count(book).mean()
    errors = [np.mean((model.predict(book) - truth) ** 2 / truth) for model in (base, og.CANN(base).fit(book))]
    assert errors[1] < 0.7 * errors[0]


def test_early_stopping_restores_the_best_weights():
    data = curve(300)
    stopped = og.Network("y ~ x", training=og.Training(patience=30, averaging=0)).fit(data)
    assert stopped.history_["validation_loss"].idxmin() == stopped.best_epoch_ == len(stopped.history_) - 31
    cut = og.Network("y ~ x", training=og.Training(epochs=stopped.best_epoch_, patience=30, averaging=0)).fit(data)
    assert_array_equal(stopped.predict(data), cut.predict(data))


@pytest.mark.parametrize("activation", ["relu", "leaky_relu", "elu", "silu", "gelu", "tanh"])
def test_each_activation_learns_a_curve(activation):
    data = curve(2000)
    assert (og.Network("y ~ x", activation=activation).fit(data).predict(data) - np.sin(2 * data["x"])).std() < 0.1


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_strong_penalty_flattens_the_fit(penalty):
    data, training = curve(500), og.Training(epochs=100, validation=0)
    free, held = (og.Network("y ~ x", training=training, **{penalty: value}).fit(data) for value in (0, 10))
    assert held.predict(data).std() < 0.05 < 0.5 < free.predict(data).std()


def test_dead_units_are_counted():
    data = curve(500)
    network = og.Network("y ~ x", hidden=[8], activation="leaky_relu").fit(data)
    assert og.dead_units(network, data)["dead"].tolist() == [0]
    perceptron_of(network).parts[1][:, :3] = 0
    assert og.dead_units(network, data)["dead"].tolist() == [3]


def test_a_loss_that_overflows_never_yields_a_broken_model():
    data = curve(500)
    with pytest.raises(og.FitError, match="not finite"):
        og.Network("y ~ x", training=og.Training(learning_rate=1e30)).fit(data)
    recovered = og.Network("y ~ x", activation="leaky_relu", training=og.Training(learning_rate=3e5)).fit(data)
    assert recovered.score(data) >= og.GLM("y ~ 1").fit(data).score(data) - 0.01


def test_uncertainty_is_split_as_the_truth_has_it():
    fresh, epistemic = curve(20_000, seed=1), []
    for rows in (500, 16_000):
        ensemble = og.Ensemble(og.Network("y ~ x", dispersion="network"), members=8).fit(curve(rows))
        split, law = ensemble.uncertainty(fresh), ensemble.predict_distribution(fresh)
        assert_allclose(split["total"], law.var())
        assert_allclose(split["epistemic"], np.var([member.predict(fresh) for member in ensemble.members_], axis=0))
        assert split["epistemic"][fresh["x"] > 1].mean() > 2 * split["epistemic"][fresh["x"] < 0].mean()
        low, high = law.interval(0.9)
        assert 0.88 < fresh["y"].between(low, high).mean() < 0.92
        epistemic.append(split["epistemic"].mean())
    assert np.mean(abs(split["aleatoric"] / fresh["variance"] - 1)) < 0.06
    assert epistemic[1] < epistemic[0] / 3


def test_the_bootstrap_recovers_a_glms_standard_errors():
    data = curve(400).assign(y=np.random.default_rng(0).normal(size=400))
    spread = og.Ensemble(og.GLM("y ~ x"), members=200).fit(data).uncertainty(data)["epistemic"]
    assert_allclose(spread.mean(), og.GLM("y ~ x").fit(data).uncertainty(data)["epistemic"].mean(), rtol=0.2)


def test_the_bootstrap_does_not_mistake_its_own_noise_for_differences_between_levels():
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"g": generator.integers(200, size=2000), "y": generator.normal(size=2000)})
    for model in (og.GLM("y ~ cred(g)"), og.Credibility("y ~ g")):
        assert og.Ensemble(model).fit(data).predict(data).std() < model.fit(data).predict(data).std() + 0.03


def test_dropout_passes_differ_and_leave_a_fitted_network_alone():
    data = curve(500)
    network = og.Network("y ~ x", dropout=0.2).fit(data)
    before, passes = network.predict(data), og.MCDropout(network, passes=40).fit(data)
    assert_array_equal(network.predict(data), before)
    assert passes.uncertainty(data)["epistemic"].min() > 1e-4
    assert_allclose(passes.predict(data), before, atol=0.1)


def test_an_mdn_comes_near_the_true_law(claims):
    fresh, model = og.datasets.simulate_claims(20_000, random_state=1), og.MDN("amount ~ .").fit(claims)
    law, truth = model.predict_distribution(fresh), og.datasets.true_claim_size(fresh)
    assert (og.log_score(law, fresh["amount"]) - og.log_score(truth, fresh["amount"])).mean() < 0.025
    assert_allclose(law.layer(10_000, 40_000).mean(), truth.layer(10_000, 40_000).mean(), rtol=0.2)


def test_components_of_different_kinds_and_a_base(claims):
    base = og.GLM("amount ~ s(age) + log(power)", family="gamma").fit(claims)
    model = og.MDN(components=["gamma", "lognormal", "inverse_gaussian", "lomax"], base=base).fit(claims)
    law = model.predict_distribution(claims)
    assert [type(part) for part in law.components] == [og.Gamma, og.LogNormal, og.InverseGaussian, og.Lomax]
    assert_allclose(law.mean(), base.predict(claims), rtol=1e-12)
    assert model.score(claims) > base.score(claims) + 0.3


@pytest.mark.parametrize("based", [False, True])
def test_atoms_get_their_mass(claims, based):
    data = claims.assign(amount=claims["amount"].mask(np.arange(len(claims)) % 4 == 0, 1204.1))
    base = og.GLM("amount ~ age + power", family="gamma").fit(data)
    model = og.MDN("amount ~ age + power", atoms="auto", base=base if based else None).fit(data)
    law = model.predict_distribution(data)
    assert model.atoms_ == (1204.1,)
    assert_allclose(law.pdf(1204.1).mean(), 0.25, rtol=0.05)
    assert_allclose(law.mean().mean(), data["amount"].mean(), rtol=0.02)
    assert_allclose(law.mean(), base.predict(data) if based else model.predict(data), rtol=1e-12)


def test_the_mass_at_zero_falls_with_exposure():
    book = og.datasets.simulate_motor(40_000)
    law = og.MDN("amount ~ age + power", exposure="exposure").fit(book).predict_distribution(book)
    for rows in (book["exposure"] < 0.4, book["exposure"] == 1):
        assert_allclose(law.sf(0)[rows].mean(), og.datasets.true_claim_count(book[rows]).sf(0).mean(), rtol=0.08)


@pytest.mark.parametrize("family", [None, "gamma", "normal"])
def test_ties_do_not_collapse_a_component(family):
    data = {"x": [0, 1] * 8, "y": [1200] * 8 + [150, 420, 800, 950, 1500, 2600, 4100, 9000]}
    model = og.MDN("y ~ x", components=3, family=family).fit(data)
    law, start = (
        model.predict_distribution(data),
        og.MDN("y ~ x", components=3, family=family, training={"epochs": 0}).fit(data),
    )
    assert np.isfinite(og.crps(law, data["y"])).all()
    assert all(
        (part.std() >= 0.0199 * (np.std(data["y"]) if family == "normal" else part.mean())).all()
        for part in law.components
    )
    assert model.score(data) >= start.score(data) - 1e-9


@pytest.mark.parametrize("seed", range(5))
def test_french_claim_sizes_are_priced_and_scored_well(real, seed):
    data = real("fremtpl2_severity")
    train, test = data[~data["Test"]], data[data["Test"]]
    model = og.MDN(SIZES, random_state=seed).fit(train)
    law, fitted, y = model.predict_distribution(test), model.predict_distribution(train), test["ClaimAmount"]
    assert og.log_score(law, y).mean() <= 7.58
    assert og.crps(law, y).mean() <= 1388
    assert 0.006 <= (y > law.ppf(0.99)).mean() <= 0.014
    assert min((part.std() / part.mean()).min() for part in law.components) >= 0.02
    assert_allclose(fitted.mean().mean(), train["ClaimAmount"].mean(), rtol=0.02)
    assert_allclose(fitted.layer(10_000, 40_000).mean(), 267, rtol=0.15)
    assert max(law.mean().max(), fitted.mean().max()) < 10 * fitted.mean().mean()
    atoms = og.MDN(SIZES, atoms="auto", random_state=seed).fit(train).predict_distribution(test)
    assert og.log_score(atoms, y, resolution=1).mean() <= 6.05


@pytest.mark.parametrize("based", [False, True])
def test_the_belgian_layer_is_priced(real, based):
    data, formula = real("beMTPL97").query("nclaims == 1"), "amount ~ coverage + fuel + bm + ageph"
    model = og.MDN(formula, base=og.GLM(formula, family="gamma") if based else None).fit(data)
    assert_allclose(model.predict_distribution(data).layer(10_000, 40_000).mean(), 206, rtol=0.2)


def test_temperature_scaling_undoes_overconfidence():
    generator = np.random.default_rng(0)
    x = generator.normal(size=20_000)
    bold, true = (
        pd.DataFrame({"x": x, "y": stats.bernoulli(special.expit(k * x)).rvs(random_state=k)}) for k in (3, 1)
    )
    network = og.Network("y ~ x", family="binomial", **QUICK).fit(bold[:5000])
    scaled = og.TemperatureScaled(network).fit(true)
    assert_allclose(scaled.temperature_, 3, rtol=0.2)
    assert og.diagnostics.calibration_error(scaled, true) < 0.03 < 0.1 < og.diagnostics.calibration_error(network, true)
