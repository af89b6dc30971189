"""Networks and trees."""

import json
import subprocess

import numpy as np

import ogive as og
from benchmarks.common import SIZE_FORMULA, Race, Timing, clock, matrices, split


def _with_torch(job, *arguments):
    command = [".venv-torch/bin/python", "-m", "benchmarks.torch_peers", job, *arguments]
    result = json.loads(subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines()[-1])
    return Timing(result["seconds"], result["seconds"], result["log_score"])


def _per_epoch(fit, few, many):
    """The extra time for more epochs, which leaves out set-up and compiling on both sides."""
    short, long = clock(lambda: fit(few)), clock(lambda: fit(many))
    return Timing(short.first, (long.best - short.best) / (many - few), long.value)


def epoch():
    x, y, _, _ = matrices("fremtpl2_severity")
    y = y / 1000

    def mine(epochs):
        training = og.Training(epochs, 64, 0.001, validation=0.2, patience=epochs, averaging=0, bins=1)
        return og.MDN(components=2, family="gamma", hidden=(64, 64), activation="relu", training=training).fit(x, y)

    ours = _per_epoch(mine, 5, 105)

    import jax.scipy.stats
    import keras

    def loss(truth, out):
        density = jax.scipy.stats.gamma.logpdf(
            truth.reshape(-1, 1), keras.ops.exp(out[:, 2:4]), scale=keras.ops.exp(out[:, 4:])
        )
        return -keras.ops.logsumexp(keras.ops.log_softmax(out[:, :2]) + density, axis=1)

    dense = keras.layers.Dense
    model = keras.Sequential([keras.Input((8,)), dense(64, "relu"), dense(64, "relu"), dense(6)])
    model.compile("adam", loss)
    inputs, target = x.to_numpy("float32"), y.to_numpy("float32")
    peer = _per_epoch(lambda epochs: model.fit(inputs, target, 64, epochs, 0, validation_split=0.2), 2, 22)
    return Race(
        "An epoch of the lecture's MDN",
        ours,
        "Keras on JAX",
        peer,
        f"64-64 units, batch 64, on {jax.default_backend()}",
    )


def _score(model, test):
    return f"log score {-model.score(test):.3f}"


def mdn():
    # Neither side is timed while it imports its framework.
    import optax  # noqa: F401

    train, test = split("fremtpl2_severity")
    model = og.MDN(SIZE_FORMULA)
    ours, peer = clock(lambda: model.fit(train), 0), _with_torch("drn")
    return Race(
        "Default MDN, French sizes, compiling included",
        ours,
        "drn",
        peer,
        f"{_score(model, test)} and {peer.value:.3f}",
    )


def _trees(name, peer_name, **options):
    from ngboost import NGBRegressor, distns

    x, y, x_test, y_test = matrices(name)
    sizes = name == "fremtpl2_severity"
    family = "gamma" if sizes and peer_name == "LightGBMLSS" else "lognormal" if sizes else "normal"
    ours = clock(lambda: og.BoostedTrees(family=family, **options).fit(x, y))
    if peer_name == "NGBoost":
        peer = clock(
            lambda: NGBRegressor(distns.LogNormal if sizes else distns.Normal, verbose=False, random_state=0).fit(x, y),
            0,
        )
        peer.value = -peer.value.pred_dist(x_test).logpdf(y_test).mean()
    else:
        peer = _with_torch("lightgbmlss", name)
    job = f"Trees, {family}, {'French sizes' if sizes else 'California housing'}"
    job += "".join(f", `{option}={value}`" for option, value in options.items())
    return Race(job, ours, peer_name, peer, f"log score {-ours.value.score(x_test, y_test):.3f} and {peer.value:.3f}")


def ngboost_sizes():
    return _trees("fremtpl2_severity", "NGBoost")


def ngboost_houses():
    return _trees("california_housing", "NGBoost")


def lss_sizes():
    return _trees("fremtpl2_severity", "LightGBMLSS")


def lss_houses():
    return _trees("california_housing", "LightGBMLSS")


def lss_houses_quick():
    return _trees("california_housing", "LightGBMLSS", rounds=100)


def poisson_trees():
    import lightgbm
    from sklearn.metrics import mean_poisson_deviance

    kinds = dict.fromkeys(["Area", "VehBrand", "VehGas", "Region"], "category")
    train, test = (part.astype(kinds) for part in split("fremtpl2_frequency"))
    columns = train.columns.drop(["ClaimNb", "Exposure"])

    def bare():
        held = np.random.default_rng(0).random(len(train)) < 0.1
        fit, check = (
            lightgbm.Dataset(p[columns], p["ClaimNb"] / p["Exposure"], weight=p["Exposure"])
            for p in (train[~held], train[held])
        )
        return lightgbm.train(
            {"objective": "poisson", "verbosity": -1},
            fit,
            3000,
            [check],
            callbacks=[lightgbm.early_stopping(30, verbose=False)],
        )

    ours, peer = (
        clock(lambda: og.BoostedTrees("ClaimNb ~ .", family="poisson", exposure="Exposure").fit(train), 2),
        clock(bare, 2),
    )
    means = ours.value.predict(test), peer.value.predict(test[columns]) * test["Exposure"]
    check = "deviance " + " and ".join(f"{100 * mean_poisson_deviance(test['ClaimNb'], mean):.3f}" for mean in means)
    return Race("Trees, Poisson, French counts", ours, "bare LightGBM", peer, check)


JOBS = epoch, mdn, ngboost_sizes, ngboost_houses, lss_sizes, lss_houses, lss_houses_quick, poisson_trees
