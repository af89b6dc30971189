"""Each kind of model, made from a formula and GLM's arguments. A new model joins the suites by being listed here."""

import pandas as pd
import pytest

import ogive as og

QUICK = {"hidden": [8], "training": og.Training(epochs=60, learning_rate=0.02, batch_size=32)}


def credibility(formula, **arguments):
    """It takes one grouping, so it gets the formula's first term."""
    return og.Credibility(formula.split("+")[0], **arguments)


MAKERS = {
    "glm": og.GLM,
    "credibility": credibility,
    "stagewise": og.Stagewise,
    "trees": og.BoostedTrees,
    "network": lambda formula, **k: og.Network(formula, **k, **QUICK),
    "cann": lambda formula, **k: og.CANN(og.GLM(formula, **k), **QUICK),
    "mdn": lambda formula, **k: og.MDN(formula, components=2, **k, **QUICK),
    "ensemble": lambda formula, **k: og.Ensemble(og.GLM(formula, **k), members=8),
    "dropout": lambda formula, **k: og.MCDropout(og.Network(formula, dropout=0.1, **k, **QUICK), passes=10),
    "stack": lambda formula, **k: og.Stack([og.GLM(formula, **k), og.Stagewise(formula, **k)]),
}


def tempered(formula, **arguments):
    """It rescales logits, so it takes part only in the tests that a binomial response can run."""
    return og.TemperatureScaled(og.GLM(formula, **arguments))


def each_model(*without):
    chosen = {name: maker for name, maker in MAKERS.items() if name not in without}
    return pytest.mark.parametrize("make", chosen.values(), ids=chosen)


def each_model_of(*families, without=None):
    """Each model with each family, and temperature scaling with the binomial."""
    cases = [
        pytest.param(make, own, id=f"{own}-{name}")
        for own in families
        for name, make in MAKERS.items()
        if name != without
    ]
    return pytest.mark.parametrize(("make", "family"), [*cases, pytest.param(tempered, "binomial", id="tempered")])


def book(copies=1):
    """Two groups with rates 1.5 and 3."""
    columns = {
        "group": list("aaaabbbb"),
        "exposure": [0.25, 0.5, 0.25, 1, 1, 0.5, 0.5, 1],
        "claims": [0, 1, 0, 2, 4, 1, 2, 2],
        "losses": [0, 800, 0, 500, 2400, 0, 900, 300],
    }
    return pd.concat([pd.DataFrame(columns)] * copies, ignore_index=True)
