"""Each command as a whole process, on a CSV file, beside the script that a user would write."""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import ogive as og
from benchmarks.survey.cases import Operation, book
from benchmarks.survey.models import GLM, MDN, PLAIN, SCRATCH, SIZES, glum, trained

FOLDER = Path(SCRATCH.name)
READ = "import sys, pickle, pandas as pd\ndata = pd.read_csv(sys.argv[1])\n"
GLUM = f"""
from glum import GeneralizedLinearRegressor
model = GeneralizedLinearRegressor(family="poisson", formula="{PLAIN}", drop_first=True)
"""
SCRIPTS = {
    "fit": GLUM + "pickle.dump(model.fit(data, data['count']), open('out', 'wb'))",
    "compare": f"""{GLUM}
import scoringrules
rest, most = data[::4], data.drop(data.index[::4])
scoringrules.crps_poisson(rest["count"], model.fit(most, most["count"]).predict(rest))
""",
    "network": """
import keras
model = keras.Sequential([keras.layers.Dense(width, "silu") for width in (64, 32, 1)])
model.compile("adam", "mse")
model.fit(data[list("abcdef")], data["size"] / 1000, 256, 50, 0, [keras.callbacks.EarlyStopping(patience=3)], 0.15)
model.save("out.keras")
""",
    "predict": """
from scipy import stats
mean = pickle.load(open("glum.pickle", "rb")).predict(data)
data.assign(mean=mean, quantile=stats.gamma.ppf(0.99, 2, scale=mean / 2)).to_csv("out")
""",
    "credibility": """
import gpboost
gpboost.GPModel(group_data=data["zone"].to_numpy()).fit(data["real"], data[["a"]] * 0 + 1)
""",
    "forecast": """
from arch import arch_model
fitted = arch_model(data["real"], "AR", lags=1, o=1, dist="t").fit(disp="off")
fitted.forecast(horizon=250, method="simulation", simulations=10_000)
""",
}


@cache
def written(rows):
    book(rows).round(4).to_csv(path := FOLDER / f"{rows}.csv", index=False)
    for name, model in {"counts": GLM, "sizes": SIZES, "mdn": MDN}.items():
        og.save(trained(model), FOLDER / f"{name}.ogive")
    (FOLDER / "glum.pickle").write_bytes(pickle.dumps(trained(glum)))
    return path


def run(arguments, rows, first=False):
    """`first` starts every run with no compiled code."""
    command = [sys.executable, *(str(written(rows)) if word == "FILE" else word for word in arguments)]

    def work():
        with tempfile.TemporaryDirectory() as empty:
            caches = dict.fromkeys(["NUMBA_CACHE_DIR", "OGIVE_CACHE"], empty) if first else {}
            environment = os.environ | {"KERAS_BACKEND": "jax"} | caches
            subprocess.run(command, cwd=FOLDER, env=environment, check=True, capture_output=True)

    return work


def operations():
    counts = ["--target", "count", "--formula", PLAIN]
    lines = {
        "`ogive fit`, GLM": (["fit", "FILE", *counts, "--model", "glm", "-o", "out"], "glum", "fit"),
        "`ogive fit`, MDN": (
            ["fit", "FILE", "--target", "size", "--formula", "a+b+c+d+e+f", "--model", "mdn", "-o", "out"],
            "Keras",
            "network",
        ),
        "`ogive compare`, GLM": (["compare", "FILE", *counts, "--models", "glm"], "glum", "compare"),
        "`ogive predict`": (
            ["predict", "sizes.ogive", "FILE", "--quantiles", "0.99", "-o", "out.csv"],
            "glum",
            "predict",
        ),
        "`ogive price`": (
            ["price", "FILE", "--frequency", "counts.ogive", "--severity", "sizes.ogive", "-o", "out.csv"],
            "glum, predicting",
            "predict",
        ),
        "`ogive credibility`": (["credibility", "FILE", "--target", "real", "--by", "zone"], "gpboost", "credibility"),
        "`ogive forecast`": (["forecast", "FILE", "--target", "real", "--horizon", "250"], "arch", "forecast"),
    }
    for name, (arguments, peer, script) in lines.items():
        ours, theirs = partial(run, ["-m", "ogive", *arguments]), partial(run, ["-c", READ + SCRIPTS[script], "FILE"])
        yield Operation(name, ours, f"pandas and {peer}", theirs)
        # The other commands compile nothing.
        if arguments[0] in ("fit", "compare", "forecast"):
            yield Operation(f"{name}, first run", partial(ours, first=True), f"pandas and {peer}", theirs, 50_000)
