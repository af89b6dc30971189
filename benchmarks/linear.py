"""GLMs, credibility, the lasso and the CRPS. A model is timed from data frame to fit."""

import numpy as np
import pandas as pd

import ogive as og
from benchmarks.common import Race, clock, peak_gigabytes, read

COUNTS = {"family": "poisson", "exposure": "Exposure"}
FACTORS = "Area + VehBrand + VehGas + Region + C(VehPower)"


def _glum(formula, data, **options):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="poisson", formula=formula, drop_first=True, **options)
    return model.fit(data, data["ClaimNb"] / data["Exposure"], sample_weight=data["Exposure"], context={"np": np})


def _policies():
    """With the factors as categories, the form that glum reads fastest."""
    return read("fremtpl2_frequency").astype(dict.fromkeys(["Area", "VehBrand", "VehGas", "Region"], "category"))


def _deviance(rates, data):
    from sklearn.metrics import mean_poisson_deviance

    return f"{100 * mean_poisson_deviance(data['ClaimNb'], rates * data['Exposure']):.4f}"


def _both_glms(data, repeats):
    right = f"{FACTORS} + VehAge + DrivAge + BonusMalus + LogDensity"
    ours = clock(lambda: og.GLM(f"ClaimNb ~ {right}", **COUNTS).fit(data), repeats)
    return ours, clock(lambda: _glum(right, data), repeats)


def glm():
    data = _policies().eval("LogDensity = log(Density)")
    ours, peer = _both_glms(data, 5)
    check = f"deviance {_deviance(ours.value.predict_rate(data), data)} and {_deviance(peer.value.predict(data), data)}"
    return Race(f"Poisson GLM, 678k rows, {len(ours.value.coef_)} coefficients", ours, "glum", peer, check)


def quote():
    data = _policies().eval("LogDensity = log(Density)")
    one, (mine, theirs) = data[:1], (timing.value for timing in _both_glms(data, 0))
    ours, peer = clock(lambda: mine.predict_rate(one), 300), clock(lambda: theirs.predict(one), 300)
    return Race("One GLM quote", ours, "glum", peer, f"rate {ours.value[0]:.5f} and {peer.value[0]:.5f}")


def splines():
    data, ages = _policies().eval("LogDensity = log(Density)"), ["VehAge", "DrivAge", "BonusMalus"]
    smooth, fixed = (" + ".join([FACTORS, "LogDensity", *map(form.format, ages)]) for form in ("s({})", "bs({}, df=8)"))
    ours = clock(lambda: og.GLM(f"ClaimNb ~ {smooth}", **COUNTS).fit(data))
    # Tied knots make some of glum's columns empty, so it needs a trace of ridge.
    peer = clock(lambda: _glum(fixed, data, alpha=1e-9))
    check = f"deviance {_deviance(ours.value.predict_rate(data), data)} and {_deviance(peer.value.predict(data), data)}"
    return Race("Three splines, smoothness estimated", ours, "glum, fixed splines", peer, check)


def lasso_path():
    from glum import GeneralizedLinearRegressor
    from sklearn.metrics import mean_poisson_deviance

    data, names = _policies(), ["Area", "VehBrand", "VehGas", "Region", "VehPower", "DrivAge", "BonusMalus"]
    x, y, offset = data[names].astype("category"), data["ClaimNb"], np.log(data["Exposure"])
    inside = " + ".join(f"C({name})" for name in names)
    ours = clock(lambda: og.GLM(f"ClaimNb ~ lasso({inside}, lam=1)", **COUNTS).fit(data).path(validation=False), 2)
    lams = ours.value["lam"].to_numpy()
    model = GeneralizedLinearRegressor(family="poisson", l1_ratio=1, alpha_search=True, alpha=list(lams / 2))
    peer = clock(lambda: model.fit(x, y, offset=offset), 0)
    mine = ours.value["training_error"] + lams * abs(ours.value.iloc[:, 3:]).sum(axis=1)
    deviances = [mean_poisson_deviance(y, model.predict(x, offset=offset, alpha_index=i)) for i in range(len(lams))]
    gap = mine / (deviances + lams * abs(model.coef_path_).sum(axis=1)) - 1
    job = f"Lasso path, 100 values, {ours.value.shape[1] - 3} columns"
    return Race(job, ours, "glum", peer, f"objective over glum's: {gap.min():+.0e} to {gap.max():+.0e}")


def simulated_levels(rows, levels):
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.normal(size=(rows, 5)), columns=list("abcde")).assign(
        g=generator.integers(levels, size=rows)
    )
    eta = -2 + data[list("abcde")] @ [0.2, -0.2, 0.1, 0.1, 0] + generator.normal(0, 0.3, levels)[data["g"]]
    return data.assign(y=generator.poisson(np.exp(eta)))


def _fit_levels(data):
    return og.GLM("y ~ a + b + c + d + e + cred(g)", family="poisson").fit(data)


def _peak():
    return f"peak {peak_gigabytes():.2f} GB"


def _gpboost(groups, likelihood, y, x):
    import gpboost

    model = gpboost.GPModel(group_data=groups, likelihood=likelihood)
    model.fit(y=y.astype(float), X=np.column_stack([np.ones(len(x)), x]))
    return np.sqrt(np.ravel(model.get_cov_pars()))


def levels():
    data = simulated_levels(1_000_000, 20_000)
    ours, peak = clock(lambda: _fit_levels(data).variances_["g"] ** 0.5), _peak()
    peer = clock(lambda: _gpboost(data["g"].to_numpy(), "poisson", data["y"], data[list("abcde")]))
    return Race(
        "Poisson, 1M rows, 20,000 credibility levels",
        ours,
        "gpboost",
        peer,
        f"sd {ours.value:.4f} and {peer.value[0]:.4f}; {peak}",
    )


def growth():
    small = simulated_levels(1_000_000, 20_000)
    tenth, large = clock(lambda: _fit_levels(small).deviance_), simulated_levels(10_000_000, 200_000)
    ours = clock(lambda: _fit_levels(large).variances_["g"] ** 0.5, 1)
    tenth.best *= 10
    return Race(
        "The same, 10M rows, 200,000 levels", ours, "ten times the 1M fit", tenth, f"sd {ours.value:.4f}; {_peak()}"
    )


def crossed():
    data = read("InstEval")
    ours = clock(lambda: og.GLM("y ~ service + cred(s) + cred(d) + cred(dept)").fit(data).variances_["d"] ** 0.5)
    peer = clock(lambda: _gpboost(data[["s", "d", "dept"]], "gaussian", data["y"], data[["service"]].astype(float)))
    return Race(
        "InstEval, three crossed factors", ours, "gpboost", peer, f"sd {ours.value:.4f} and {peer.value[2]:.4f}"
    )


def crps():
    import scoringrules

    generator = np.random.default_rng(0)
    mean, shape = generator.lognormal(7, 0.5, 10**6), generator.uniform(0.5, 3, 10**6)
    y = generator.gamma(shape, mean / shape)
    ours = clock(lambda: og.crps(og.Gamma(mean, 1 / shape), y), 5)
    each = [
        clock(lambda b=backend: scoringrules.crps_gamma(y, shape, shape / mean, backend=b), 5)
        for backend in ("numpy", "numba")
    ]
    peer = min(each, key=lambda timing: timing.best)
    return Race(
        "Gamma CRPS, 1M rows", ours, "scoringrules", peer, f"agree to {abs(ours.value / peer.value - 1).max():.0e}"
    )


JOBS = glm, quote, crps, splines, lasso_path, levels, growth, crossed
