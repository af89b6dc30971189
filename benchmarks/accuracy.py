"""python -m benchmarks.accuracy [job ...]: held-out scores of the default models on real data."""

import sys
import time

import numpy as np

import ogive as og
from benchmarks.common import clock, read, split
from ogive.comparison.contest import run_contest
from ogive.comparison.plan import make_plan
from ogive.data.frames import as_dataset
from ogive.data.rows import Roles


def french_counts():
    train, test = split("fremtpl2_frequency")
    glm, network, trees = (
        kind("ClaimNb ~ .", family="poisson", exposure="Exposure") for kind in (og.GLM, og.Network, og.BoostedTrees)
    )
    models = {
        "GLM": glm,
        "BoostedTrees": trees,
        "Ensemble(Network)": og.Ensemble(network),
        "Ensemble(CANN)": og.Ensemble(og.CANN(glm)),
    }
    models["Stack of trees and Ensemble(Network)"] = og.Stack([trees, og.Ensemble(network)])
    models["Stack of GLM, trees and CANN"] = og.Stack([glm, trees, og.CANN(glm)])
    print("| Model | 100 x deviance | Fit, s |\n|---|--:|--:|")
    for name in reversed(models):
        timing = clock(lambda name=name: models[name].fit(train), 0)
        deviance = 100 * og.compare({name: timing.value}, test)["deviance"].iloc[0]
        print(f"| {name} | {deviance:.4f} | {timing.best:.1f} |", flush=True)


def postcodes():
    data, right = read("beMTPL97"), "coverage + fuel + bm + ageph"
    jobs = {"nclaims": {"family": "poisson", "exposure": "expo"}, "average": {"family": "gamma", "weights": "nclaims"}}
    for response, roles in jobs.items():
        models = {extra: og.GLM(f"{response} ~ {right} {extra}", **roles) for extra in ("", "+ cred(postcode)")}
        deviances = np.array(
            [og.compare(models, data, baseline=False, random_state=seed)["deviance"] for seed in range(3)]
        )
        print(
            response, "change in deviance with cred(postcode):", [f"{b / a - 1:+.2%}" for a, b in deviances], flush=True
        )


def winners():
    """The contest sees four fifths of the rows. Its winner then meets the GLM on the rest."""
    jobs = [
        ("beMTPL97", Roles("nclaims", "expo"), None, []),
        ("beMTPL97", Roles("amount"), "nclaims == 1", ["average", "expo"]),
        ("beMTPL97", Roles("amount", "expo"), None, []),
        ("ausprivauto0405", Roles("ClaimNb", "Exposure"), None, []),
        ("ausprivauto0405", Roles("ClaimAmount"), "ClaimNb == 1", []),
        ("ausprivauto0405", Roles("ClaimAmount", "Exposure"), None, []),
        ("fremtpl2_frequency", Roles("ClaimNb", "Exposure"), None, []),
        ("fremtpl2_severity", Roles("ClaimAmount"), None, []),
        ("fremtpl2_frequency", Roles("Total", "Exposure"), None, []),
    ]
    totals = read("fremtpl2_severity").groupby("IDpol")["ClaimAmount"].sum()
    print(
        "| Data | Response | Winner | Log score less the GLM's | Standard error | Tail check | Seconds |"
        "\n|---|---|---|--:|--:|---|--:|"
    )
    for name, roles, condition, unused in jobs:
        parts = [(part.query(condition) if condition else part).drop(columns=unused) for part in split(name)]
        if roles.response == "Total":
            parts = [part.assign(Total=read(name)["IDpol"].map(totals).fillna(0)) for part in parts]
        start = time.perf_counter()
        contest = run_contest(make_plan(as_dataset(parts[0]), roles))
        seconds, winner = time.perf_counter() - start, contest.winner
        table = og.compare({"winner": contest.models[winner or "glm"], "glm": contest.models["glm"]}, parts[1])
        gap, error = table["log_score"]["winner"] - table["log_score"]["glm"], table["log_score_se"].max()
        tail = "passes" if table["tail_ok"]["winner"] else "fails"
        print(
            f"| {name} | {roles.response} | {winner} | {gap:+.4f} | {error:.4f} | {tail} | {seconds:.0f} |", flush=True
        )


def forecasts():
    from sklearn.linear_model import LinearRegression

    returns = 100 * read("sp500").set_index("Date")["Close"].pct_change().dropna()
    train, test = returns[:"2014-12-31"], returns["2015-01-01":]
    print("| Forecaster | Log score | In the 95% interval |\n|---|--:|--:|")
    field = {
        "Least squares on 40 lags, normal noise": og.Autoregression(LinearRegression(), 40),
        "The default": og.Autoregression(),
    }
    for name, model in field.items():
        law = model.fit(train).predict_distribution(returns)[len(train) :]
        lower, upper = law.interval(0.95)
        print(f"| {name} | {og.log_score(law, test).mean():.4f} | {((lower < test) & (test < upper)).mean():.1%} |")


JOBS = {job.__name__: job for job in (french_counts, postcodes, winners, forecasts)}
for name in sys.argv[1:] or JOBS:
    JOBS[name]()
