"""The GLM, CANN and mixture density network of Patrick Laub's lecture on distributional regression.

Needs fremtpl2_severity.parquet in the folder OGIVE_DATA.
"""

import os
from pathlib import Path

import pandas as pd

import ogive as og

claims = pd.read_parquet(Path(os.environ["OGIVE_DATA"]) / "fremtpl2_severity.parquet")
training = ~claims["Test"]

# The lecture's own preparation. ogive needs none of it, but the coefficients are then the lecture's.
numbers = ["Exposure", "VehPower", "VehAge", "DrivAge", "BonusMalus", "Density"]
claims[numbers] = (claims[numbers] - claims.loc[training, numbers].mean()) / claims.loc[training, numbers].std(ddof=0)
for name in ("Area", "VehGas"):
    claims[name] = pd.factorize(claims[name], sort=True)[0]
train, test = claims[training], claims[~training]
formula = "ClaimAmount ~ " + " + ".join(["Area", "VehGas", *numbers])

glm = og.GLM(formula, family="gamma").fit(train)
pearson = og.GLM(formula, family="gamma", dispersion="pearson").fit(train)
print(glm.summary(), end="\n\n")

models = {
    "GLM, Pearson dispersion": pearson,
    "GLM": glm,
    "CANN": og.CANN(glm, hidden=[64], activation="leaky_relu").fit(train),
    "MDN, two gammas": og.MDN(formula, components=2, family="gamma", hidden=[64, 64], activation="relu").fit(train),
    "MDN, default": og.MDN(formula).fit(train),
}
scores = og.compare(models, test)
print(
    scores[["log_score", "log_score_se", "crps", "actual_over_expected", "exceed_99", "tail_ok"]].round(4).to_string()
)
