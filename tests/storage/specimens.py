"""One fitted instance of everything that can be saved, and what is asked of each.

`python -m storage.specimens`, run in tests/, writes the files of the current format version, if they do not exist yet.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import ogive as og
from ogive.storage.archive import VERSION

QUICK = {"hidden": [4], "training": og.Training(epochs=10, learning_rate=0.02, batch_size=32, validation=0)}
COUNTS = {"family": "poisson", "exposure": "exposure"}


def book(rows=600):
    """Made without random numbers, so that every release of every library builds the same rows."""
    i = np.arange(rows)
    age, wave = 18 + i * 7 % 60, (i * 0.6180339887) % 1
    columns = {
        "age": age,
        "power": np.where(i % 17 == 0, np.nan, 50 + i * 13 % 97 + wave),
        "fuel": np.array(["diesel", "pétrol", None], dtype=object)[i * 5 % 7 % 3],
        "zone": i * 11 % 113,
        "exposure": 0.5 + i % 4 / 6,
        "claims": np.floor(wave**2 * (2.5 + (age < 30) + i * 11 % 113 % 3)),
        "amount": np.where(i % 5 == 0, 1204, 40 * age * np.exp(3 * wave**3) + i * 11 % 113 * 20),
    }
    data = pd.DataFrame(columns, pd.bdate_range("2020-01-01", periods=rows))
    return data.assign(
        claimed=data["claims"] > 0, losses=data["claims"] * data["amount"], day=data.index, shift=wave / 9
    )


def glm():
    terms = "s(age, k=5) + poly(power, 2) + fuel*band(age, [40]) + cred(zone) + lasso(log(power), lam=0.01)"
    return og.GLM(f"claims ~ {terms}", cv=og.Folds(3), **COUNTS)


def severity():
    return og.GLM("amount ~ fused(age, lam=0.01) + fuel", family="gamma", dispersion="~ age")


def specimens():
    data, counts = book(), og.GLM("claims ~ age + fuel", **COUNTS)
    models = {
        "glm": glm(),
        "double_glm": severity(),
        "tweedie": og.GLM("losses ~ age", family=og.tweedie(1.4), exposure="exposure"),
        "credibility": og.Credibility("claims ~ fuel/zone", base=counts),
        "regression_credibility": og.Credibility("amount ~ cred(fuel, slope=age)", family="inverse_gaussian"),
        "stagewise": og.Stagewise("claims ~ age + fuel", steps=20, family="negative_binomial"),
        "boosted_trees": og.BoostedTrees("amount ~ age + power + cred(zone)", family="lognormal", rounds=3),
        "network": og.Network("amount ~ age + power + fuel", family="student_t", dispersion="network", **QUICK),
        "cann": og.CANN(counts, **QUICK),
        "mdn": og.MDN("amount ~ age + fuel", components=2, tail=True, atoms=[1204], **QUICK),
        "ensemble": og.Ensemble(counts, 2),
        "mc_dropout": og.MCDropout(og.Network("amount ~ age", dropout=0.2, **QUICK), 3),
        "stack": og.Stack({"flat": og.GLM("claims ~ 1", **COUNTS), "glm": counts}),
        "temperature_scaled": og.TemperatureScaled(og.GLM("claimed ~ age", family="binomial")),
        "dated": og.GLM(
            "claims ~ s(day, k=5) + s(power, monotone='increasing') + cred(zone, slope=age)",
            offset="shift",
            base=counts,
        ),
        "mdn_with_zeros": og.MDN("losses ~ age + day", components=2, exposure="exposure", offset="shift", **QUICK),
        "cann_with_dispersion": og.CANN(severity(), dispersion="network", **QUICK),
        "autoregression": og.Autoregression(lags=2, season="weekday", target="amount"),
    }
    fitted = {name: model.fit(data) for name, model in models.items()}
    surrogate = og.surrogate(fitted["boosted_trees"], data, "age")
    return fitted | {"surrogate": surrogate, "tariff": og.Tariff(fitted["glm"], fitted["double_glm"])}


def answers(model):
    data = book(40)
    if isinstance(model, og.Tariff):
        tables = model.rating_tables()
        figures = [model.price(data, 100, 5000), [tables.base_rate], tables["fuel"].iloc[:, 1:]]
    else:
        law = model.predict_distribution(data)
        figures = [model.predict(data), law.var(), law.ppf(0.9), [model.score(data)]]
    if isinstance(model, og.Autoregression):
        figures.append(model.predict(book(620)[600:]))
    if hasattr(model, "uncertainty"):
        figures.append(model.uncertainty(data))
    if hasattr(model, "summary"):
        figures.append(model.summary().select_dtypes(float)[:10])
    return np.nan_to_num(np.concatenate([np.ravel(figure).astype(float) for figure in figures]), nan=-1).tolist()


if __name__ == "__main__":
    (folder := Path(__file__).parent / f"version_{VERSION}").mkdir()
    recorded = {}
    for name, model in specimens().items():
        og.save(model, folder / f"{name}.ogive")
        recorded[name] = [float(f"{value:.11g}") for value in answers(model)]
    (folder / "answers.json").write_text(json.dumps(recorded))
