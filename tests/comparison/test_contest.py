import numpy as np
import pandas as pd
import pytest

import ogive as og
from ogive.comparison import contest
from ogive.comparison.plan import make_plan
from ogive.data.frames import as_dataset
from ogive.data.rows import Roles


@pytest.mark.parametrize(
    ("name", "roles", "family", "left_out"),
    [
        ("beMTPL97", Roles("nclaims", "expo"), "poisson", {"id", "claim", "amount", "average"}),
        ("beMTPL97", Roles("amount", "expo"), "tweedie", {"id", "claim", "nclaims", "average"}),
        ("beMTPL97", Roles("average", weights="nclaims"), "gamma", {"id", "amount"}),
        ("ausprivauto0405", Roles("ClaimOcc"), "binomial", {"ClaimNb", "ClaimAmount"}),
        ("fremtpl2_severity", Roles("ClaimAmount"), "gamma", {"IDpol"}),
        ("swautoins", Roles("Claims", "Insured"), "poisson", {"Payment"}),
        ("usworkcomp", Roles("LOSS", "PR"), "tweedie", set()),
        ("fremtpl2_frequency", Roles("ClaimNb", "Exposure"), "poisson", {"IDpol"}),
        ("pg17_policies", Roles("pol_bonus"), "gamma", {"id_client", "id_policy"}),
        ("lossalae", Roles("Loss"), "gamma", set()),
        ("sp500", Roles("Close"), "gamma", {"Date", "Open", "High", "Low", "Adj Close"}),
        ("california_housing", Roles("MedHouseVal"), "gamma", set()),
    ],
)
def test_the_family_identifiers_and_leaks_of_real_files(real, name, roles, family, left_out):
    plan = make_plan(as_dataset(real(name)), roles)
    assert (plan.family, set(plan.left_out)) == (family, left_out)


def test_a_leak_is_used_only_if_the_formula_lists_it():
    table = as_dataset(og.datasets.simulate_motor(3000))
    assert "amount" not in make_plan(table, Roles("claims", "exposure"), ". - age").formula
    assert make_plan(table, Roles("claims", "exposure"), ". + amount").formula.endswith("+ amount")


def test_the_simplest_sound_model_within_error_wins():
    table = pd.DataFrame(
        {
            "log_score": [9.0, 8.03, 8.01, 8.0, 7.995, 7.99],
            "log_score_se": [0.1, 0.01, 0.01, 0.0, 0.1, 0.1],
            "training_balance": [1, 1, 1, 1, 1, 0.9],
            "tail_ok": [True, True, True, True, False, True],
        },
        ["baseline", "glm", "lasso", "trees", "cann", "mdn"],
    )
    winner, reasons = contest.choose(table, True, lambda names: table.loc[names])
    assert winner == "lasso"
    assert reasons[1:] == ["Off the training total by over 5%: mdn.", "Failed the tail check: cann."]
    assert contest.choose(table.assign(tail_ok=False), True, lambda names: table.loc[names])[0] is None


def test_a_model_far_behind_does_not_win_because_better_ones_failed():
    scores = {"log_score": [0.5, 0.3], "log_score_se": [0.01, 0], "training_balance": 1, "tail_ok": [True, False]}
    table = pd.DataFrame(scores, ["baseline", "glm"])
    winner, reasons = contest.choose(table, True, table.reindex)
    assert (winner, reasons[0].split()[0]) == (None, "glm")


@pytest.mark.parametrize("ends_at_death", [False, True])
def test_deaths_with_exposure_have_a_winner(ends_at_death):
    generator = np.random.default_rng(0)
    age = generator.integers(20, 100, 8000)
    life = generator.exponential(1 / (0.0002 * np.exp(0.105 * (age - 20))))
    lives = pd.DataFrame({"age": age, "years": np.minimum(life, 1) if ends_at_death else 1, "death": life < 1})
    result = contest.run_contest(make_plan(as_dataset(lives), Roles("death", "years")), ["baseline", "glm"])
    assert (result.winner, result.plan.family) == ("glm", "poisson" if ends_at_death else "binomial")


def test_amounts_in_whole_thousands_are_scored_to_the_nearest_one():
    sizes = pd.DataFrame({"y": np.ceil(np.random.default_rng(0).lognormal(1.2, 1.3, 2000))})
    scores = contest.run_contest(make_plan(as_dataset(sizes), Roles("y")), ["glm", "mdn"]).table["log_score"]
    assert abs(scores["mdn"] - scores["glm"]) < 0.3


def test_the_baseline_wins_a_tie_only_if_the_training_rows_agree():
    scores = {"log_score": [8.01, 8.0], "log_score_se": [0.01, 0], "training_balance": 1, "tail_ok": True}
    table = pd.DataFrame(scores, ["baseline", "glm"])
    assert [contest.choose(table, True, table.reindex, pays)[0] for pays in (False, True)] == ["baseline", "glm"]


def test_one_failure_does_not_lose_the_others(monkeypatch):
    monkeypatch.setattr(og.BoostedTrees, "_fit", lambda *_: 1 / 0)
    plan = make_plan(as_dataset(og.datasets.simulate_houses(5000)), Roles("price"))
    result = contest.run_contest(plan, ["baseline", "glm", "trees"])
    assert (list(result.table.index), list(result.failures), result.winner) == (["baseline", "glm"], ["trees"], "glm")
    assert contest.run_contest(plan, time_budget=0).skipped == ["trees", "mdn", "cann", "lasso", "stack"]


def test_rare_levels_and_missing_values_stay_in_training():
    generator = np.random.default_rng(0)
    data = pd.DataFrame(
        {"g": ["a"] * 180 + [f"r{i}" for i in range(20)], "x": [np.nan, *range(199)], "y": generator.normal(size=200)}
    )
    for seed in range(10):
        held = make_plan(as_dataset(data), Roles("y"), "g + x", random_state=seed).held_out
        assert held.sum() > 30
        assert not held[[0, *range(180, 200)]].any()
