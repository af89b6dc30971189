"""cred() and s() in a GLM."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import ogive as og


@pytest.mark.parametrize(
    ("name", "formula", "weights", "sds"),
    [
        ("Dyestuff", "Yield ~ cred(Batch)", None, [42.000595, 49.5101]),
        ("Dyestuff2", "Yield ~ cred(Batch)", None, [0, 3.715684]),
        ("Pastes", "strength ~ cred(batch/cask)", None, [1.287365, 2.904078, 0.823408]),
        ("Penicillin", "diameter ~ cred(plate) + cred(sample)", None, [0.846704, 1.931558, 0.549923]),
        ("hachemeister", "ratio ~ cred(state)", "weight", [254.67575, 11792.097]),
    ],
)
def test_reml_agrees_with_lme4(real, name, formula, weights, sds):
    model = og.GLM(formula, weights=weights).fit(real(name))
    assert_allclose(np.sqrt(list(model.variances_.values())), sds, rtol=1e-5)


def test_three_crossed_factors_agree_with_lme4(real):
    # lme4 stops 1e-6 short of the best restricted likelihood, which moves its smallest figure by 1.6e-5.
    model = og.GLM("y ~ service + cred(s) + cred(d) + cred(dept)").fit(real("InstEval"))
    assert_allclose(np.sqrt(list(model.variances_.values())), [0.325567, 0.515, 0.083122, 1.177498], atol=2e-5)


def test_effects_agree_with_lme4(real):
    assert_allclose(og.GLM("Yield ~ cred(Batch)").fit(real("Dyestuff")).coef_["Batch[E]"], 56.733187, rtol=1e-6)
    table = og.GLM("ratio ~ cred(state)", weights="weight").fit(real("hachemeister")).credibility_table("state")
    assert_allclose(table.set_index("level").loc[4, "estimate"], 1467.3172, rtol=1e-7)


def test_postcodes_agree_with_laplace_and_balance(real):
    data = real("beMTPL97")
    model = og.GLM("nclaims ~ coverage + fuel + bm + ageph + cred(postcode)", family="poisson", exposure="expo").fit(
        data
    )
    assert_allclose(model.variances_["postcode"] ** 0.5, 0.1831, rtol=0.002)
    assert_allclose(model.predict(data).sum(), data["nclaims"].sum(), rtol=1e-9)


def test_binomial_variance_minimises_the_laplace_criterion(real):
    data = real("cbpp")
    x = np.column_stack([pd.get_dummies(data["period"]), pd.get_dummies(data["herd"])]).astype(float)
    y, n, shrunk = data["incidence"].to_numpy(), data["size"].to_numpy(), np.arange(x.shape[1]) >= 4

    def criterion(sd, restricted):
        beta = np.zeros(x.shape[1])
        for _ in range(30):
            p = 1 / (1 + np.exp(-x @ beta))
            hessian = (x.T * n * p * (1 - p)) @ x + np.diag(shrunk / sd**2)
            beta += np.linalg.solve(hessian, x.T @ (y - n * p) - shrunk * beta / sd**2)
        fit = -y @ np.log(p) - (n - y) @ np.log1p(-p) + (shrunk * beta) @ beta / sd**2 / 2
        return fit + np.linalg.slogdet(hessian if restricted else hessian[4:, 4:])[1] / 2 + 15 * np.log(sd)

    plain, restricted = (optimize.minimize_scalar(criterion, bounds=(0.1, 2), args=(r,)).x for r in (False, True))
    # Unrestricted, this criterion gives lme4's figure.
    assert_allclose(plain, 0.6421, rtol=1e-3)
    model = og.GLM("incidence ~ C(period) + cred(herd)", family="binomial", exposure="size").fit(data)
    assert_allclose(model.variances_["herd"] ** 0.5, restricted, rtol=1e-3)


def panel(levels, rows, seed=0):
    generator = np.random.default_rng(seed)
    g, x = generator.integers(levels, size=rows), generator.normal(10, 2, rows)
    data = pd.DataFrame(
        {"g": g, "parent": g // 4, "x": x, "z": generator.uniform(size=rows), "h": generator.integers(90, size=rows)}
    )
    effect = generator.normal(0, 0.4, levels)[g] + generator.normal(0, 0.3, levels)[g // 4]
    eta = effect + generator.normal(0.05, 0.1, levels)[g] * (x - 10) + 0.5 * np.sin(6 * data["z"])
    return data.assign(y=eta + generator.normal(0, 1, rows), count=generator.poisson(np.exp(eta)))


@pytest.mark.parametrize(
    "right", ["cred(g, slope=x) + s(z)", "cred(parent/g) + x", "cred(g) + cred(h) + s(z)", "C(g) + s(z)"]
)
@pytest.mark.parametrize("rows", [3000, 20_000])
@pytest.mark.filterwarnings("ignore::ogive.FitWarning")
def test_eliminating_the_largest_factor_changes_nothing(monkeypatch, right, rows):
    data = panel(600, rows)
    fast = og.GLM(f"count ~ {right}", family="poisson").fit(data)
    monkeypatch.setattr("ogive.models.linear.penalised._MANY_LEVELS", 10**9)
    dense = og.GLM(f"count ~ {right}", family="poisson").fit(data)
    assert_allclose(fast.uncertainty(data[:200]), dense.uncertainty(data[:200]), rtol=2e-3)
    assert_allclose(fast.summary()["standard_error"], dense.summary()["standard_error"], rtol=2e-3)


def test_nested_variances_and_slopes_are_recovered():
    model = og.GLM("y ~ cred(parent) + cred(g, slope=x) + s(z)").fit(panel(2000, 60_000))
    assert_allclose(
        np.sqrt([model.variances_[key] for key in ("parent", "g", "g:x", "residual")]), [0.3, 0.4, 0.1, 1], rtol=0.1
    )
    assert_allclose(model.coef_["x"], 0.05, atol=0.01)


@pytest.mark.parametrize("family", ["gamma", "lognormal", "inverse_gaussian", "tweedie", "negative_binomial"])
def test_levels_of_a_few_rows_leave_the_dispersion_and_variance_right(family):
    generator = np.random.default_rng(0)
    g = generator.integers(3000, size=18_000)
    law = og.families.family_named(family).law(np.exp(generator.normal(0, 0.3, 3000))[g], 0.5, np.ones(len(g)), 1.0)
    model = og.GLM("y ~ cred(g)", family=family).fit({"g": g, "y": law.sample(1, generator)[0]})
    assert_allclose([model.dispersion_, model.variances_["g"] ** 0.5], [0.5, 0.3], rtol=0.15)


def test_a_nested_table_is_that_of_classical_credibility(real):
    data = real("Pastes")[3:]
    glm, classical = (
        og.GLM("strength ~ cred(batch/cask)").fit(data),
        og.Credibility("strength ~ batch/cask", method="reml").fit(data),
    )
    for tier in ("batch", "batch/cask"):
        pd.testing.assert_frame_equal(glm.credibility_table(tier), classical.credibility_table(tier), rtol=1e-5)
    new = pd.DataFrame({"batch": ["A", "A", "Z"], "cask": ["b", "z", "a"]})
    pd.testing.assert_frame_equal(glm.uncertainty(new), classical.uncertainty(new), rtol=1e-5)
    assert_allclose(glm.predict(new), classical.predict(new), rtol=1e-7)


def test_a_given_tau_sets_the_credibility_factors():
    model = og.GLM("price ~ cred(block, tau=20)").fit(og.datasets.simulate_houses())
    table = model.credibility_table()
    assert_allclose(table["Z"], table["volume"] / (table["volume"] + model.variances_["residual"] / 400))
    assert_allclose(table["estimate"], table["Z"] * table["observed"] + (1 - table["Z"]) * table["complement"])


def test_groups_that_differ_by_less_than_chance_get_no_credibility():
    data = {"g": list("aaabbbccc"), "y": [70, 100, 130, 71, 101, 131, 69, 99, 129]}
    for model in (og.GLM("y ~ cred(g)").fit(data), og.Credibility("y ~ g").fit(data)):
        assert model.variances_["g"] == 0
        assert_allclose(model.credibility_table("g")[["Z", "estimate"]], [[0, 100]] * 3)
        assert "every Z is 0" in str(model.summary())


def test_a_spline_finds_a_curve_and_leaves_a_line_straight():
    generator = np.random.default_rng(0)
    x, z = generator.uniform(size=3000), generator.exponential(size=3000)
    data = pd.DataFrame({"x": x, "z": z, "y": np.sin(7 * x) + 0.5 * z + generator.normal(0, 0.3, 3000)})
    model = og.GLM("y ~ s(x) + s(z)").fit(data)
    errors = model.predict(data) - np.sin(7 * x) - 0.5 * z
    assert errors.std() < 0.03
    assert model.edf_["s(z)"] < 1.5 < 6 < model.edf_["s(x)"]
    assert 0.5 < (errors**2 / model.uncertainty(data)["epistemic"]).mean() < 1.5


def test_a_spline_by_a_factor_gives_each_level_its_own_curve():
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"x": generator.uniform(size=4000), "g": generator.choice(["a", "b"], 4000)})
    truth = np.where(data["g"] == "a", np.sin(6 * data["x"]), data["x"] ** 2)
    model = og.GLM("y ~ g * s(x)").fit(data.assign(y=truth + generator.normal(0, 0.3, 4000)))
    assert (model.predict(data) - truth).std() < 0.035


@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_spline_never_turns(direction, sign):
    generator = np.random.default_rng(1)
    x = generator.uniform(0, 3, 4000)
    data = pd.DataFrame({"x": x, "y": generator.poisson(np.exp(1 + sign * (0.5 * x + 0.3 * np.sin(5 * x))))})
    grid = pd.DataFrame({"x": np.linspace(-1, 4, 2000)})
    free, held = (
        og.GLM(f"y ~ s(x{option})", family="poisson").fit(data) for option in ("", f", monotone='{direction}'")
    )
    assert (sign * np.diff(free.predict(grid))).min() < -1e-4
    assert (sign * np.diff(held.predict(grid))).min() > -1e-12
    assert free.deviance_ < held.deviance_ < og.GLM("y ~ x", family="poisson").fit(data).deviance_ - 100
    assert_allclose(held.predict(data).sum(), data["y"].sum())
    against = og.GLM(f"y ~ s(x, monotone='{direction}')", family="poisson").fit(data.assign(x=-x))
    assert_allclose(against.predict(grid), data["y"].mean(), rtol=1e-6)
