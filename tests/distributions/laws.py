"""One instance of each kind of law, beside a description of it that ogive did not compute.

A new distribution joins the conformance suite by being listed here.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import integrate, stats

import ogive as og


@dataclass
class Blend:
    """A mixture of frozen SciPy laws."""

    weights: list
    parts: list

    def _sum(self, name, *y):
        return sum(w * getattr(part, name)(*y) for w, part in zip(self.weights, self.parts, strict=True))

    def cdf(self, y):
        return self._sum("cdf", y)

    def sf(self, y):
        return self._sum("sf", y)

    def mean(self):
        return self._sum("mean")

    def var(self):
        second = sum(w * (p.var() + p.mean() ** 2) for w, p in zip(self.weights, self.parts, strict=True))
        return second - self.mean() ** 2

    def mass(self, y):
        return sum(w * p.pmf(y) for w, p in zip(self.weights, self.parts, strict=True) if hasattr(p, "pmf"))

    def pdf(self, y):
        density = sum(w * p.pdf(y) for w, p in zip(self.weights, self.parts, strict=True) if hasattr(p, "pdf"))
        return np.where(self.mass(y) > 0, self.mass(y), density)

    def breaks(self):
        """Points between which the cdf is smooth."""
        tail = 10.0 ** -np.arange(1, 15)
        levels = np.concatenate([tail, [0.3, 0.5, 0.7], 1 - tail])
        points = [[0.0]]
        for part in self.parts:
            ends = part.ppf(levels)
            if hasattr(part, "xk"):
                ends = part.xk
            elif hasattr(part, "pmf"):
                ends = np.arange(ends.min(), ends.max() + 1)
            points.append(ends)
        return np.unique(np.concatenate(points))

    def integral(self, function, low=-np.inf, high=np.inf, also=()):
        edges = np.unique(np.clip([*self.breaks(), *also, *(v for v in (low, high) if np.isfinite(v))], low, high))
        starts, ends = np.array(list(pairwise(edges))).reshape(-1, 2).T
        inner = (np.nextafter(starts, np.inf), np.nextafter(ends, -np.inf))
        found = integrate.tanhsinh(function, *inner, rtol=1e-9, atol=1e-14, maxlevel=5)
        return np.nansum(found.integral)

    def crps(self, y):
        return self.integral(lambda t: np.where(t < y, self.cdf(t), self.sf(t)) ** 2, also=[y])


def one(part):
    return Blend([1.0], [part])


def points(values, weights):
    return stats.rv_discrete(values=(values, weights))


def gamma(mean, dispersion):
    return stats.gamma(1 / dispersion, scale=mean * dispersion)


def lognormal(mu, sigma):
    return stats.lognorm(sigma, scale=np.exp(mu))


def compound(mean, dispersion, power, terms):
    count = mean ** (2 - power) / (dispersion * (2 - power))
    shape, scale = (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)
    sums = [stats.gamma(j * shape, scale=scale) for j in range(1, terms)]
    return Blend(list(stats.poisson(count).pmf(np.arange(terms))), [points([0], [1.0]), *sums])


LAWS = {
    "normal": (og.Normal(3, 2), one(stats.norm(3, 2))),
    "student_t": (og.StudentT(3, 2, 4.5), one(stats.t(4.5, 3, 2))),
    "gamma": (og.Gamma(2000, 0.5), one(gamma(2000, 0.5))),
    "skew_gamma": (og.Gamma(2000, 8), one(gamma(2000, 8))),
    "lognormal": (og.LogNormal(7, 1.2), one(lognormal(7, 1.2))),
    "inverse_gaussian": (og.InverseGaussian(500, 0.004), one(stats.invgauss(2, scale=250))),
    "narrow_inverse_gaussian": (og.InverseGaussian(500, 2e-6), one(stats.invgauss(1e-3, scale=5e5))),
    "lomax": (og.Lomax(2.5, 3000), one(stats.lomax(2.5, scale=3000))),
    "poisson": (og.Poisson(3.5), one(stats.poisson(3.5))),
    "negative_binomial": (og.NegativeBinomial(4, 1.5), one(stats.nbinom(1.5, 1.5 / 5.5))),
    "rare_negative_binomial": (og.NegativeBinomial(0.002, 2), one(stats.nbinom(2, 2 / 2.002))),
    "binomial": (og.Binomial(12, 0.5), one(stats.binom(12, 0.5))),
    "bernoulli": (og.Binomial(1, 0.2), one(stats.binom(1, 0.2))),
    "tweedie": (og.Tweedie(100, 90, 1.6), compound(100, 90, 1.6, 14)),
    "lumpy_tweedie": (og.Tweedie(10, 6, 1.04), compound(10, 6, 1.04, 24)),
    "empirical": (og.Empirical([5, -1, 2, 2, 9]), one(points([-1, 2, 5, 9], [0.2, 0.4, 0.2, 0.2]))),
    "gammas": (
        og.Mixture([og.Gamma(1200, 4e-4), og.Gamma(3000, 2)], [0.4, 0.6]),
        Blend([0.4, 0.6], [gamma(1200, 4e-4), gamma(3000, 2)]),
    ),
    "claims": (
        og.Mixture([og.LogNormal(7, 0.02), og.LogNormal(6, 1.1), og.Lomax(2.2, 3e4), og.Gamma(900, 9)], [4, 4, 1, 1]),
        Blend(
            [0.4, 0.4, 0.1, 0.1], [lognormal(7, 0.02), lognormal(6, 1.1), stats.lomax(2.2, scale=3e4), gamma(900, 9)]
        ),
    ),
    "returns": (
        og.Mixture([og.Normal(-1, 0.1), og.Normal(2, 3), og.StudentT(50, 2, 2.5)], [0.5, 0.3, 0.2]),
        Blend([0.5, 0.3, 0.2], [stats.norm(-1, 0.1), stats.norm(2, 3), stats.t(2.5, 50, 2)]),
    ),
    "counts": (
        og.Mixture([og.Poisson(0.2), og.NegativeBinomial(9, 6), og.Empirical([0])], [0.5, 0.3, 0.2]),
        Blend([0.5, 0.3, 0.2], [stats.poisson(0.2), stats.nbinom(6, 0.4), points([0], [1.0])]),
    ),
    "atoms": (
        og.Mixture([og.Mixture([og.Empirical([0, 1204]), og.LogNormal(7, 1)]), og.Gamma(50, 1)], [0.8, 0.2]),
        Blend([0.4, 0.4, 0.2], [points([0, 1204], [0.5, 0.5]), lognormal(7, 1), gamma(50, 1)]),
    ),
    "tweedies": (
        og.Mixture([og.Tweedie(100, 90, 1.6), og.Tweedie(160, 400, 1.3)]),
        Blend(
            [w / 2 for w in compound(100, 90, 1.6, 14).weights + compound(160, 400, 1.3, 14).weights],
            compound(100, 90, 1.6, 14).parts + compound(160, 400, 1.3, 14).parts,
        ),
    ),
    "count_or_amount": (
        og.Mixture([og.Poisson(2), og.Gamma(3, 0.5)]),
        Blend([0.5, 0.5], [stats.poisson(2), gamma(3, 0.5)]),
    ),
}


def random_batches(generator, n):
    """Batches whose parameters range over many orders of magnitude."""

    def wide(low, high):
        return np.exp(generator.uniform(np.log(low), np.log(high), n))

    mean = wide(1e-3, 1e6)
    return {
        "normal": og.Normal(generator.normal(0, 100, n), wide(1e-2, 1e4)),
        "student_t": og.StudentT(generator.normal(0, 100, n), wide(1e-2, 1e4), wide(1.2, 1e4)),
        "gamma": og.Gamma(mean, wide(1e-4, 20)),
        "lognormal": og.LogNormal(np.log(mean), wide(0.01, 3)),
        "inverse_gaussian": og.InverseGaussian(mean, wide(1e-4, 50) / mean),
        "lomax": og.Lomax(wide(1.1, 50), mean),
        "poisson": og.Poisson(wide(1e-4, 1e5)),
        "negative_binomial": og.NegativeBinomial(wide(1e-4, 1e4), wide(0.1, 1e12)),
        "binomial": og.Binomial(np.round(wide(1, 1e4)), generator.random(n)),
        "tweedie": og.Tweedie(mean, mean**0.5 * wide(1e-3, 1e2), 1.5),
        "empirical": og.Empirical(generator.poisson(5, (n, 9)), generator.random((n, 9))),
        "mixture": og.Mixture(
            [og.LogNormal(np.log(mean), wide(0.02, 2)), og.Lomax(wide(1.5, 5), 9 * mean), og.Empirical(mean[:, None])],
            generator.random((n, 3)),
        ),
    }
