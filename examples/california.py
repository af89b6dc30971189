"""Penalties, dropout, dead units and ensembles on California house values. Writes california.png.

Needs california_housing.parquet in the folder OGIVE_DATA.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ogive as og

houses = pd.read_parquet(Path(os.environ["OGIVE_DATA"]) / "california_housing.parquet").sample(frac=1, random_state=0)
train, test = houses[:15_000], houses[15_000:]


def network(**changes):
    return og.Network("MedHouseVal ~ .", **({"hidden": [30, 30], "activation": "leaky_relu"} | changes))


print("Penalties: L1 sets weights to zero, and L2 mostly shrinks them. The share near zero:")
penalised = {"none": network(), "L1": network(l1=1e-3), "L2": network(l2=1e-3)}
weights = {name: model.fit(train).layer_weights()[0].ravel() for name, model in penalised.items()}
near_zero = pd.Series({name: np.mean(abs(values) < 1e-3) for name, values in weights.items()})
print(near_zero.round(3).to_string(), end="\n\n")

print("Dead units: a step that is too large kills ReLUs, but not leaky ones.")
rough = og.Training(learning_rate=0.1)
dead = pd.Series(
    {
        name: og.dead_units(network(activation=name, training=rough).fit(train), train)["dead"].sum()
        for name in ("relu", "leaky_relu")
    }
)
print(dead.to_string(), end="\n\n")

print("Dropout and ensembles: mixtures whose variance splits in two.")
dropout = network(dropout=0.1).fit(train)
mixtures = {"MC dropout": og.MCDropout(dropout).fit(train), "ensemble": og.Ensemble(network(), members=5).fit(train)}
print(pd.DataFrame({name: model.uncertainty(test).mean() for name, model in mixtures.items()}).round(4), end="\n\n")

scores = og.compare(penalised | {"dropout": dropout} | mixtures, test)
print(scores[["log_score", "log_score_se", "crps", "coverage_90"]].round(4))

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4), layout="constrained")
left.hist(weights.values(), bins=np.linspace(-0.4, 0.4, 81), histtype="step", label=list(weights), log=True)
left.set(title="First layer's weights", xlabel="Weight", ylabel="Count")
left.legend(frameon=False)
og.plots.history(penalised["none"].history_, middle)
og.plots.pit_histogram(og.diagnostics.pit_histogram(mixtures["ensemble"], test), right)
figure.savefig("california.png", dpi=90)
