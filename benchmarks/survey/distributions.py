"""Quantiles, tails and scores, of single laws and of mixtures."""

from functools import lru_cache, partial

import numpy as np
from scipy import stats
from scipy.optimize.elementwise import find_root

import ogive as og
from benchmarks.survey.cases import Operation, on

LAWS = {
    "Poisson": (lambda m: og.Poisson(m), lambda m: stats.poisson(m)),
    "NegativeBinomial": (lambda m: og.NegativeBinomial(m, 2), lambda m: stats.nbinom(2, 2 / (2 + m))),
    "Gamma": (lambda m: og.Gamma(m, 0.5), lambda m: stats.gamma(2, scale=m / 2)),
    "InverseGaussian": (lambda m: og.InverseGaussian(m, 0.5), lambda m: stats.invgauss(m / 2, scale=2)),
    "LogNormal": (lambda m: og.LogNormal(np.log(m), 1), lambda m: stats.lognorm(1, scale=m)),
    "StudentT": (lambda m: og.StudentT(m, 1, 5), lambda m: stats.t(5, m)),
}


@lru_cache(1)
def means(rows):
    return np.random.default_rng(0).lognormal(0, 0.5, rows)


class Mixed:
    """An equal mixture of SciPy laws, as a user would write it: `parts(m)` gives them for some means."""

    def __init__(self, parts, m):
        self.parts, self.m = parts, m

    def ppf(self, p):
        own = [law.ppf(p) for law in self.parts(self.m)]
        bracket = np.min(own, axis=0), np.max(own, axis=0)
        return find_root(
            lambda x, m: np.mean([law.cdf(x) for law in self.parts(m)], axis=0) - p, bracket, args=(self.m,)
        ).x

    def layer(self, low, width):
        """By Gauss-Legendre on the survival function."""
        nodes = zip(*np.polynomial.legendre.leggauss(12), strict=True)
        return sum(
            w * width / 2 * np.mean([law.sf(low + width * (1 + x) / 2) for law in self.parts(self.m)], axis=0)
            for x, w in nodes
        )

    def tvar(self, p):
        at_risk = self.ppf(p)
        return at_risk + self.layer(at_risk, 10 * at_risk) / (1 - p)

    def crps(self, y):
        """From 200 draws a row, which is good to about 7%."""
        import scoringrules

        laws = self.parts(self.m[:, None])
        return scoringrules.crps_ensemble(y, np.hstack([law.rvs((len(y), 200 // len(laws))) for law in laws]))


SHIFTS = np.linspace(0.8, 1.25, 10)
MIXTURES = {
    "three lognormals and a Lomax": (
        lambda m: og.Mixture([*(og.LogNormal(np.log(m * k), 0.3 * k) for k in (0.5, 1, 3)), og.Lomax(2.5, 5 * m)]),
        lambda m: [*(stats.lognorm(0.3 * k, scale=m * k) for k in (0.5, 1, 3)), stats.lomax(2.5, scale=5 * m)],
    ),
    "an ensemble of ten gammas": (
        lambda m: og.Mixture([og.Gamma(m * k, 0.5 * k) for k in SHIFTS]),
        lambda m: [stats.gamma(2 / k, scale=m * k * k / 2) for k in SHIFTS],
    ),
}


def operations():
    def call(make, method, *arguments):
        return on(means, lambda m: getattr(make(m), method)(*arguments))

    for name, (ours, theirs) in LAWS.items():
        yield Operation(f"`ppf`, {name}", call(ours, "ppf", 0.99), "SciPy", call(theirs, "ppf", 0.99))
    tweedie, ten = (lambda m: og.Tweedie(m, 5, 1.5)), partial(Mixed, MIXTURES["an ensemble of ten gammas"][1])
    yield Operation("`ppf`, Tweedie", call(tweedie, "ppf", 0.99), "SciPy on ten gammas", call(ten, "ppf", 0.99))
    yield Operation(
        "CRPS, Tweedie",
        on(means, lambda m: og.crps(tweedie(m), m)),
        "200 draws of ten gammas",
        on(means, lambda m: ten(m).crps(m)),
    )
    for name, (ours, parts) in MIXTURES.items():
        theirs = partial(Mixed, parts)
        for method, *arguments in (("ppf", 0.99), ("tvar", 0.99), ("layer", 2, 8)):
            yield Operation(
                f"`{method}`, {name}", call(ours, method, *arguments), "SciPy", call(theirs, method, *arguments)
            )
        score, drawn = (
            on(means, lambda m, ours=ours: og.crps(ours(m), m)),
            on(means, lambda m, theirs=theirs: theirs(m).crps(m)),
        )
        yield Operation(f"CRPS, {name}", score, "scoringrules, 200 draws", drawn)
