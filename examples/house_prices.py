"""Credibility is ridge regression, and the lasso is boosting: house prices in 50 blocks. Writes house_prices.png."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ogive as og

houses = og.datasets.simulate_houses(1000)
train, test = houses[:500], houses[500:]

models = {
    "constant": og.GLM("price ~ 1"),
    "least squares": og.GLM("price ~ block"),
    "credibility": og.Credibility("price ~ block", mean=500),
    "credibility by REML": og.GLM("price ~ cred(block)"),
    "ridge": og.GLM("price ~ ridge(block)"),
    "lasso": og.GLM("price ~ lasso(block)"),
    "L0 boosting": og.Stagewise("price ~ block", by="coefficient"),
}
for model in models.values():
    model.fit(train)
rmse = pd.DataFrame(
    {
        label: {name: np.sqrt(np.mean((model.predict(part) - part["price"]) ** 2)) for name, model in models.items()}
        for label, part in (("train", train), ("test", test))
    }
)
print(rmse.round(2))

whole = og.Stagewise("price ~ block", by="coefficient", steps=2500).fit(train)
paths = {name: models[name].path(validation=test) for name in ("credibility by REML", "ridge", "lasso")}
first_blocks = [f"block[B{i:02}]" for i in range(1, 11)]
figure, axes = plt.subplots(2, 4, figsize=(16, 7), layout="constrained", sharey="row")
for (name, path), top, bottom in zip((paths | {"L0 boosting": whole.path()}).items(), *axes, strict=True):
    og.plots.path(path, top, first_blocks).set_title(name[0].upper() + name[1:])
    og.plots.error_curve(path, bottom)
for top in axes[0, :-1]:
    top.get_legend().remove()
figure.savefig("house_prices.png", dpi=90)
