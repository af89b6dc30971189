import numpy as np
import pandas as pd
import pytest
from distributions.laws import LAWS
from models.makers import QUICK
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ogive as og
from ogive.pricing.policies import Policies, mean_square
from ogive.pricing.portfolio.allocation import Allocator
from ogive.pricing.portfolio.book import Book
from ogive.pricing.portfolio.lattice import total_law

LEVELS = np.array([0.5, 0.9, 0.99, 0.995, 0.9999])


def policies_of(counts, sizes, deductible=0.0, limit=np.inf):
    rows = np.zeros(max(len(counts), len(sizes)), dtype=int)
    counts, sizes = (law if len(law) > 1 else law[rows] for law in (counts, sizes))
    return Policies(counts, sizes, deductible + 0.0 * rows, limit + 0.0 * rows, rows == 0)


def brute_force(policies, years, seed=0):
    """Each policy's payments in each year."""
    generator, out = np.random.default_rng(seed), np.zeros((len(policies), years))
    for i in range(len(policies)):
        year = np.repeat(np.arange(years), policies.counts[i].sample(years, generator)[:, 0].astype(int))
        sizes = policies.sizes[i].sample(len(year), generator)[:, 0]
        out[i] = np.bincount(year, np.clip(sizes - policies.deductible[i], 0, policies.limit[i]), years)
    return out


def assert_sample_follows(law, totals):
    at = law.ppf(LEVELS)[law.ppf(LEVELS) > 0]
    chance = law.sf(at)
    assert (abs((totals[:, None] > at).mean(axis=0) - chance) < 4 * np.sqrt(chance * (1 - chance) / len(totals))).all()


@pytest.mark.parametrize("shape", [0.1, 1, 30])
@pytest.mark.parametrize("claims", [1e-3, 0.7, 15, 25, 3000, 2e6])
def test_poisson_counts_of_gamma_claims_are_tweedie(claims, shape):
    law = total_law(Book.of(policies_of(og.Poisson(claims * np.array([0.2, 0.8])), og.Gamma(1500, 1 / shape))))
    power, mean = (shape + 2) / (shape + 1), 1500 * claims
    exact = og.Tweedie(mean, mean ** (2 - power) / (claims * (2 - power)), power)
    assert_allclose(law.ppf(LEVELS), exact.ppf(LEVELS), rtol=1e-4, atol=1e-5)
    assert_allclose(law.tvar(LEVELS), exact.tvar(LEVELS), rtol=1e-4)
    assert_allclose(law.layer(mean), exact.layer(mean), rtol=2e-4)
    assert_allclose([law.mean(), law.var(), law.cdf(0)], [[mean], exact.var(), exact.cdf(0)], rtol=1e-6, atol=1e-15)
    assert_allclose(og.crps(law, 1.1 * mean), og.crps(exact, 1.1 * mean), rtol=2e-4)


@pytest.mark.parametrize(
    ("counts", "total"),
    [
        (og.NegativeBinomial(np.full(40, 0.1), 2), stats.nbinom(80, 2 / 2.1)),
        (og.NegativeBinomial(np.full(50_000, 0.1), 0.3), stats.nbinom(15_000, 0.3 / 0.4)),
        (og.NegativeBinomial(np.full(300, 40), 1), stats.nbinom(300, 1 / 41)),
        (og.NegativeBinomial(2000, 3), stats.nbinom(3, 3 / 2003)),
        (og.NegativeBinomial(5, 1e15), stats.poisson(5)),
        (og.Binomial(np.ones(30), 0.9), stats.binom(30, 0.9)),
        (og.Binomial(np.ones(3000), 0.02), stats.binom(3000, 0.02)),
    ],
)
def test_other_counts_of_gamma_claims_have_their_closed_form(counts, total):
    law = total_law(Book.of(policies_of(counts, og.Gamma(1000, 2))))
    n = np.arange(1, total.ppf(1 - 1e-13) + 1)[:, None]
    exact = (total.pmf(n) * stats.gamma(n / 2, scale=2000).sf(law.ppf(LEVELS))).sum(axis=0)
    assert_allclose(exact, 1 - LEVELS, rtol=1e-3)


def mixed_book(kind, rows=40):
    generator = np.random.default_rng(1)
    mean, level = generator.lognormal(-1.5, 1.2, rows), generator.normal(7, 0.6, rows)
    counts = {
        "poisson": og.Poisson(mean),
        "negative_binomial": og.NegativeBinomial(mean, 0.7),
        "mixture": og.Mixture([og.Poisson(mean / 2), og.Poisson(4 * mean)], [0.85, 0.15]),
    }[kind]
    sizes = [
        og.LogNormal(level, 1),
        og.Gamma(np.exp(level), 0.3),
        og.Lomax(2.2, 30 * np.exp(level)),
        og.Empirical([0, 1204]),
    ]
    return counts, og.Mixture(sizes, [0.5, 0.27, 0.03, 0.2])


@pytest.mark.parametrize("net", [False, True])
@pytest.mark.parametrize("kind", ["poisson", "negative_binomial", "mixture"])
def test_a_heavy_tailed_book_and_its_allocation_agree_with_a_simulation(kind, net):
    policies = policies_of(*mixed_book(kind), *((np.arange(40) % 3 * 400, np.linspace(5e3, 5e4, 40)) if net else ()))
    book, paid = Book.of(policies), brute_force(policies, 300_000)
    law, totals = total_law(book), paid.sum(axis=0)
    assert_sample_follows(law, totals)
    assert_allclose(law.mean(), policies.premium.sum(), rtol=1e-6)
    assert_allclose((paid > 0).mean(axis=1), -np.expm1(policies.log_no_payment), atol=0.004)
    squares = (paid - policies.premium[:, None]) ** 2
    assert not net or (abs(squares.mean(axis=1) - policies.variance) < 4.5 * squares.std(axis=1) / 300_000**0.5).all()
    shares, tail = Allocator(book, law, 0.95)(policies), paid[:, totals > law.ppf(0.95)]
    assert_allclose(shares.sum(), law.tvar(0.95), rtol=3e-3)
    # Without a limit, a sample of this size understates its own error.
    assert not net or (abs(shares - tail.mean(axis=1)) < 4.5 * tail.std(axis=1) / tail.shape[1] ** 0.5).all()


@pytest.mark.parametrize("sizes", [og.Lomax(1.3, 1000), og.LogNormal(5, 3)], ids=["no_variance", "wide"])
@pytest.mark.parametrize("claims", [0.01, 3000])
def test_a_very_heavy_tail_is_neither_wrapped_nor_cut(sizes, claims):
    law = total_law(Book.of(policies_of(og.Poisson(claims), sizes)))
    far = sizes.ppf(1 - 1e-7 / claims)
    assert_allclose(law.sf(far + law.mean()), 1e-7, rtol=0.01)
    assert_allclose(law.mean(), claims * sizes.mean(), rtol=1e-5)


def test_a_limit_is_an_atom_and_nothing_to_pay_is_a_total_of_zero():
    law = total_law(Book.of(policies_of(og.Binomial(1, 0.5), og.Gamma(1000, 1), 0, 700)))
    assert_allclose(law.ppf([0.4, 0.6, 0.8, 0.999]), [0, -1000 * np.log(0.8), 700, 700], rtol=2e-4)
    assert total_law(Book.of(policies_of(og.Poisson(2), og.Gamma(1000, 1), 0, 0))).ppf(0.999) == 0


def test_pooling_many_different_policies_keeps_the_cumulants():
    generator, n = np.random.default_rng(0), 60_000
    sizes = og.LogNormal(generator.normal(7, 0.5, n), generator.uniform(0.2, 1.2, n))
    policies = policies_of(
        og.NegativeBinomial(generator.uniform(0, 0.2, n), 0.5),
        sizes,
        generator.uniform(0, 900, n),
        generator.uniform(1e3, 1e5, n),
    )
    law = total_law(Book.of(policies))
    x = law.ppf((np.arange(200_000) + 0.5) / 200_000)
    assert_allclose([x.mean(), x.std()], [policies.premium.sum(), policies.variance.sum() ** 0.5], rtol=2e-3)


@pytest.fixture(scope="module")
def data():
    policies = og.datasets.simulate_motor(3000)
    return policies.assign(
        exposure=policies["exposure"].mask((policies.index % 50 == 0) & (policies["claims"] == 0), 0)
    )


@pytest.fixture(scope="module")
def tariff(data):
    frequency = og.GLM("claims ~ s(age) + cred(region)", family="poisson", exposure="exposure")
    return og.Tariff(frequency, og.GLM("amount ~ power", family="gamma")).fit(data, og.datasets.simulate_claims(400))


def test_prices_are_the_closed_forms_of_the_two_models(tariff, data):
    data = data.assign(excess=data.index % 4 * 250.0, top=np.where(data.index % 2, 8000, np.inf))
    table = tariff.price(data, "excess", "top", og.Loading(0.1, 0.05))
    counts, phi = tariff.frequency.predict(data), tariff.severity.dispersion_
    for i in (1, 2, 3, 7):
        size, d, top = (
            stats.gamma(1 / phi, scale=tariff.severity.predict(data)[i] * phi),
            data["excess"][i],
            data["top"][i],
        )
        first, second = (
            counts[i]
            * (
                size.expect(lambda x, k=k, d=d: (x - d) ** k, lb=d, ub=min(d + top, 1e6))
                + (top**k * size.sf(d + top) if top < np.inf else 0)
            )
            for k in (1, 2)
        )
        expected = [first, second, 1 - np.exp(-counts[i] * size.sf(d)), 1.1 * first + 0.05 * second**0.5]
        assert_allclose(table.loc[i, ["pure_premium", "variance", "claim_chance", "premium"]], expected, rtol=1e-6)
    assert_allclose(tariff.predict(data), counts * tariff.severity.predict(data))
    assert_array_equal(tariff.predict(data, data["excess"], data["top"].to_numpy()), table["pure_premium"])
    assert_allclose(tariff.tail_share(data, 5000) * tariff.predict(data), tariff.predict(data, 5000))
    assert not table[data["exposure"] == 0].to_numpy().any()


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ((-1, None), "zero or more"),
        ((None, "gap"), "'gap' is missing in 1 row .row 4"),
        (("none", None), "not in the data"),
        (([1, 2], None), "2 values"),
    ],
)
def test_bad_terms_are_named(tariff, data, terms, message):
    with pytest.raises(og.DataError, match=message):
        tariff.predict(data.assign(gap=np.where(data.index == 4, np.nan, 1)), *terms)


def test_swapped_models_are_refused(tariff):
    with pytest.raises(ValueError, match="claim counts"):
        og.Tariff(tariff.severity, tariff.frequency)


def test_capital_is_allocated_in_full_and_charged_for(tariff, data):
    segments, prices = (
        tariff.allocate(data, "fuel", 0.99, 200),
        tariff.price(data, 200, loading=og.Loading(capital=0.06, level=0.99)),
    )
    law = tariff.portfolio(data, 200)
    assert_allclose(segments["tvar"].sum(), law.tvar(0.99))
    assert_allclose(prices.groupby(data["fuel"])["capital"].sum(), segments["capital"])
    assert_allclose(prices["premium"].sum(), 0.94 * law.mean() + 0.06 * law.tvar(0.99))


def test_parameter_risk_adds_the_variance_of_the_estimates():
    generator = np.random.default_rng(0)
    policies, claims = (
        pd.DataFrame({"n": generator.poisson(0.2, 2000)}),
        pd.DataFrame({"x": generator.gamma(2, 500, 300)}),
    )
    tariff = og.Tariff(og.GLM("n ~ 1", family="poisson"), og.GLM("x ~ 1", family="gamma")).fit(policies, claims)
    plain, wide = (tariff.portfolio(policies, parameter_risk=risk) for risk in (False, True))
    relative = 1 / policies["n"].sum() + claims["x"].var() / claims["x"].mean() ** 2 / 300
    assert_allclose(wide.var() - plain.var(), relative * plain.mean() ** 2, rtol=0.15)
    assert_allclose(wide.mean(), plain.mean(), rtol=1e-6)
    assert_allclose(wide.ppf(0.99), np.quantile(tariff.simulate(policies, 6000, parameter_risk=True), 0.99), rtol=0.015)


@pytest.mark.parametrize(
    ("frequency", "severity"),
    [
        (
            og.Credibility("claims ~ fuel/region", family="poisson", exposure="exposure"),
            og.MDN("amount ~ age", **QUICK),
        ),
        (
            og.Ensemble(og.GLM("claims ~ age", family="negative_binomial", exposure="exposure"), 4),
            og.GLM("amount ~ 1", family="inverse_gaussian"),
        ),
        (og.GLM("claims_any ~ age", family="binomial"), og.BoostedTrees("amount ~ age", family="lognormal")),
    ],
    ids=["credibility_mdn", "ensemble", "binomial_trees"],
)
@pytest.mark.filterwarnings("ignore:Parameter risk leaves out the severity")
def test_any_two_models_give_the_law_of_their_own_simulation(data, frequency, severity):
    tariff = og.Tariff(frequency, severity).fit(
        data.assign(claims_any=data["claims"] > 0), og.datasets.simulate_claims(1000)
    )
    law, totals = tariff.portfolio(data[:300], 300, 50_000), tariff.simulate(data[:300], 30_000, 300, 50_000)
    assert_sample_follows(law, totals)
    assert_allclose(law.mean(), tariff.predict(data[:300], 300, 50_000).sum(), rtol=1e-5)
    assert_array_equal(tariff.simulate(data[:300], 20, random_state=3), tariff.simulate(data[:300], 20, random_state=3))
    assert tariff.portfolio(data[:300], 300, 50_000, parameter_risk=True).ppf(0.995) > law.ppf(0.995)


def test_a_severity_that_can_be_negative_prices_only_whole_claims(tariff, data):
    normal = og.Tariff(tariff.frequency, og.GLM("amount ~ 1").fit(og.datasets.simulate_claims(400)))
    assert_allclose(normal.predict(data), normal.frequency.predict(data) * normal.severity.predict(data))
    for call in (lambda: normal.predict(data, 100), lambda: normal.portfolio(data), lambda: normal.simulate(data)):
        with pytest.raises(og.DataError, match="negative claim"):
            call()


@pytest.mark.parametrize(
    "name",
    [name for name in LAWS if "count" not in name and "binomial" not in name and name not in ("poisson", "bernoulli")],
)
def test_the_mean_square_of_a_layer_is_its_integral(name):
    law, oracle = LAWS[name]
    for low, high in ((0.0, law.ppf(0.9)[0]), (law.ppf(0.7)[0], law.ppf(0.999)[0])):
        expected = oracle.integral(lambda y, low=low: 2 * (y - low) * oracle.sf(y), low, high)
        assert_allclose(
            mean_square(law, np.array([low]), np.array([high - low])),
            expected,
            rtol=1e-3 if "tweedie" in name else 1e-7,
        )
