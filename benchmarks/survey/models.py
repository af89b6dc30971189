"""Fitting, predicting, comparing, pricing and saving."""

import pickle
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars
from sklearn.base import clone

import ogive as og
from benchmarks.survey.cases import NUMBERS, Operation, book, on, wide

PLAIN = " + ".join([*NUMBERS, "brand", "use"])
SMOOTH = " + ".join(f"s({name})" for name in NUMBERS)
CROSSED = "(a + b + c + brand + use)**2"
FAMILIES = {
    "normal": ("real", "normal"),
    "student_t": ("real", "normal"),
    "binomial": ("flag", "binomial"),
    "poisson": ("count", "poisson"),
    "negative_binomial": ("count", "negative.binomial"),
    "gamma": ("size", "gamma"),
    "inverse_gaussian": ("size", "inverse.gaussian"),
    "lognormal": ("size", "gamma"),
    "tweedie": ("total", "tweedie"),
}
GLM = og.GLM(f"count ~ {PLAIN}", family="poisson")
SIZES = og.GLM(f"size ~ {PLAIN}", family="gamma")
NETWORK = og.Network(f"count ~ {PLAIN}", family="poisson")
MDN = og.MDN(f"size ~ {PLAIN}")
TREES = og.BoostedTrees(f"count ~ {PLAIN}", family="poisson")


def glum(data, right=PLAIN, response="count", family="poisson", **options):
    from glum import GeneralizedLinearRegressor, GeneralizedLinearRegressorCV

    kind = GeneralizedLinearRegressorCV if "cv" in options else GeneralizedLinearRegressor
    link = "auto" if family in ("normal", "binomial") else "log"
    return kind(family=family, link=link, formula=right, drop_first=True, **options).fit(data, data[response])


def coded(data):
    return data[[*NUMBERS, "brand", "use"]].astype({"brand": "category", "use": "category"})


def lightgbm(data):
    from lightgbm import LGBMRegressor, early_stopping

    x, y, cut = coded(data), data["count"], len(data) * 9 // 10
    model = LGBMRegressor(objective="poisson", n_estimators=3000, verbosity=-1)
    return model.fit(x[:cut], y[:cut], eval_set=[(x[cut:], y[cut:])], callbacks=[early_stopping(20, verbose=False)])


def perceptron(data):
    from sklearn.compose import make_column_transformer
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["brand", "use"]), ("passthrough", NUMBERS))
    return make_pipeline(columns, MLPRegressor(loss="poisson", hidden_layer_sizes=(64, 32), early_stopping=True)).fit(
        data, data["count"]
    )


def gpboost(data, response="real", likelihood="gaussian", columns=()):
    from gpboost import GPModel

    model = GPModel(group_data=data["zone"].to_numpy(), likelihood=likelihood)
    return model.fit(data[response].to_numpy(float), np.column_stack([np.ones(len(data)), data[list(columns)]]))


def fitting():
    def fit(name, model, peer_name, peer, data=book, most=10**9):
        return Operation(f"Fit {name}", on(data, lambda rows: clone(model).fit(rows)), peer_name, on(data, peer), most)

    def poisson(right):
        return og.GLM(f"count ~ {right}", family="poisson")

    for family, (response, theirs) in FAMILIES.items():
        same = theirs.replace(".", "_") == family
        beside = (
            f"glum, {theirs}"
            if not same
            else "glum, shape given"
            if family in ("negative_binomial", "tweedie")
            else "glum"
        )
        yield fit(
            f"GLM, {family}",
            og.GLM(f"{response} ~ {PLAIN}", family=family),
            beside,
            partial(glum, response=response, family=theirs),
        )
    fixed = " + ".join(f"bs({name}, df=19)" for name in NUMBERS)
    yield fit(
        "GLM, six continuous splines", poisson(SMOOTH), "glum, fixed splines", partial(glum, right=fixed, alpha=1e-6)
    )
    columns = " + ".join(f"x{i}" for i in range(200))
    yield fit("GLM, 200 columns", poisson(columns), "glum", partial(glum, right=columns), wide, 500_000)
    yield fit("GLM, ten interactions", poisson(CROSSED), "glum", partial(glum, right=CROSSED))
    yield fit(
        "GLM, from polars",
        GLM,
        "glum, through pandas",
        lambda data: glum(data.to_pandas()),
        lambda rows: polars.from_pandas(book(rows)),
    )
    yield fit(
        "GLM, `cred`",
        poisson("a + b + cred(zone)"),
        "gpboost",
        partial(gpboost, response="count", likelihood="poisson", columns="ab"),
    )
    yield fit("GLM, lasso by five folds", poisson(f"lasso({PLAIN})"), "glum", partial(glum, cv=5, l1_ratio=1))
    yield fit("Credibility", og.Credibility("real ~ zone"), "gpboost", gpboost)
    yield fit(
        "Stagewise",
        og.Stagewise(f"count ~ {PLAIN}", family="poisson"),
        "glum's lasso by folds",
        partial(glum, cv=5, l1_ratio=1),
    )
    yield fit("BoostedTrees", TREES, "LightGBM", lightgbm)
    for name, model in {"Network": NETWORK, "CANN": og.CANN(GLM), "MDN": MDN}.items():
        yield fit(name, model, "scikit-learn's MLP", perceptron)
    yield fit(
        "Ensemble of five GLMs", og.Ensemble(GLM, 5), "five glum fits", lambda data: [glum(data) for _ in range(5)]
    )
    yield fit(
        "Stack of GLM and trees",
        og.Stack([GLM, TREES]),
        "glum and LightGBM, twice",
        lambda data: [(glum(data), lightgbm(data)) for _ in range(2)],
    )


@cache
def trained(model):
    """A fitted ogive model, or a peer's."""
    return clone(model).fit(book(20_000)) if isinstance(model, og.Model) else model(book(20_000))


def using():
    def use(name, model, work, peer_name, peer, theirs=lambda model, data: model.predict(data)):
        def side(model, work):
            return lambda rows: partial(work, trained(model), book(rows))

        return Operation(name, side(model, work), peer_name, side(peer, theirs))

    def trees(model, data):
        return model.predict(coded(data))

    field = {
        "GLM": (GLM, "glum", glum),
        "Credibility": (
            og.Credibility("real ~ zone"),
            "a pandas look-up",
            lambda data: data.groupby("zone")["real"].mean(),
            lambda means, data: data["zone"].map(means),
        ),
        "BoostedTrees": (TREES, "LightGBM", lightgbm, trees),
        "CANN": (og.CANN(GLM), "scikit-learn's MLP", perceptron),
        "MDN": (MDN, "scikit-learn's MLP", perceptron),
        "MCDropout, ten passes": (
            og.MCDropout(clone(NETWORK).set_params(dropout=0.1), 10),
            "the MLP ten times",
            perceptron,
            lambda model, data: [model.predict(data) for _ in range(10)],
        ),
    }
    for name, (model, *peer) in field.items():
        yield use(f"Predict, {name}", model, og.Model.predict, *peer)
        yield use(f"Distribution, {name}", model, og.Model.predict_distribution, *peer)

    def standard_errors(model, data):
        return model.get_prediction(data).se_mean

    def statsmodels(data):
        from statsmodels.formula.api import glm
        from statsmodels.genmod.families import Poisson

        return glm(f"count ~ {PLAIN}", data, family=Poisson()).fit()

    yield use("Uncertainty, GLM", GLM, og.GLM.uncertainty, "statsmodels", statsmodels, standard_errors)

    def scores(model, data):
        import scoringrules
        from scipy import stats
        from sklearn.metrics import mean_gamma_deviance

        y, mean = data["size"].to_numpy(), model.predict(data)
        law = stats.gamma(2, scale=mean / 2)
        layer = [stats.gamma.sf(edge, shape, scale=mean / 2) for edge in (5e3, 25e3) for shape in (2, 3)]
        ranks = np.argsort(mean), np.argsort(y)
        return (
            law.logpdf(y),
            law.cdf(y),
            scoringrules.crps_gamma(y, 2, 2 / mean),
            mean_gamma_deviance(y, mean),
            layer,
            ranks,
        )

    sizes = partial(glum, response="size", family="gamma")
    yield use(
        "Compare, a gamma GLM",
        SIZES,
        lambda model, data: og.compare({"glm": model}, data),
        "glum, SciPy and scoringrules",
        sizes,
        scores,
    )

    def simulated(model, data):
        generator, rates = np.random.default_rng(0), model.predict(data)
        return [generator.gamma(2, 500, generator.poisson(rates).sum()).sum() for _ in range(100)]

    yield use(
        "Portfolio VaR",
        GLM,
        lambda model, data: og.Tariff(model, trained(SIZES)).portfolio(data).ppf(0.995),
        "glum and 100 simulated years",
        glum,
        simulated,
    )
    yield use(
        "Prices with a deductible",
        GLM,
        lambda model, data: og.Tariff(model, trained(SIZES)).price(data, 200),
        "glum, SciPy and scoringrules",
        sizes,
        scores,
    )

    def charts(model, data):
        from matplotlib.figure import Figure

        rated = data.assign(expected=model.predict(data))
        for name in [*NUMBERS, "brand", "use"] * 2 + NUMBERS:
            groups = rated.groupby(pd.qcut(rated[name], 15) if name in NUMBERS else name)[["count", "expected"]].mean()
            groups.plot(ax=(figure := Figure(layout="constrained")).subplots())
            figure.savefig(folder / "chart.svg")

    folder = Path(SCRATCH.name)
    yield use(
        "Report",
        GLM,
        lambda model, data: og.report(model, data, folder / "report.html"),
        "as many charts in pandas",
        glum,
        charts,
    )

    def round_trip(rows, save, load):
        model = og.GLM("real ~ s(a) + cred(key)").fit(book(rows).assign(key=np.arange(rows) // 50))
        return lambda: (save(model, folder / "model"), load(folder / "model"))

    pickled = {
        "save": lambda model, path: path.write_bytes(pickle.dumps(model)),
        "load": lambda path: pickle.loads(path.read_bytes()),
    }
    yield Operation(
        "Save and load, a level per 50 rows",
        partial(round_trip, save=og.save, load=og.load),
        "pickle",
        partial(round_trip, **pickled),
    )

    def garch(series):
        from arch import arch_model

        return arch_model(series, "AR", lags=1, o=1, dist="t").fit(disp="off")

    def series(rows):
        return book(rows)["real"].to_numpy()

    yield Operation("Fit Autoregression", on(series, lambda y: og.Autoregression().fit(y)), "arch", on(series, garch))


SCRATCH = tempfile.TemporaryDirectory()


def operations():
    return *fitting(), *using()
