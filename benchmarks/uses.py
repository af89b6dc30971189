"""Forecasts and prices."""

import numpy as np

import ogive as og
from benchmarks.common import SIZE_FORMULA, Race, clock, peak_gigabytes, read


def paths():
    from arch import arch_model

    returns = 100 * read("sp500").set_index("Date")["Close"].pct_change().dropna()[:"2014-12-31"].to_numpy()
    model, garch = og.Autoregression().fit(returns), arch_model(returns, o=1, dist="t").fit(disp="off")
    ours = clock(lambda: model.simulate(250, 10_000).paths, 5)
    peer = clock(lambda: garch.forecast(horizon=250, method="simulation", simulations=10_000).simulations.values, 5)
    check = f"sd on the last day {ours.value[:, -1].std():.2f} and {peer.value[-1, :, -1].std():.2f}"
    return Race("10,000 paths of 250 days", ours, "arch, GJR-GARCH-t", peer, check)


def portfolio():
    policies = read("fremtpl2_frequency")
    formula = "ClaimNb ~ s(DrivAge) + s(BonusMalus) + s(VehAge) + VehGas + cred(Region)"
    frequency = og.GLM(formula, family="poisson", exposure="Exposure").fit(policies)
    tariff = og.Tariff(frequency, og.MDN(SIZE_FORMULA).fit(read("fremtpl2_severity")))

    def measures():
        law = tariff.portfolio(policies)
        return law.ppf(0.995)[0], law.tvar(0.995)[0]

    ours, peak = clock(measures), peak_gigabytes()
    peer = clock(lambda: tariff.simulate(policies, 2000), 0)
    check = f"{np.count_nonzero(peer.value > ours.value[0])} years pass the VaR, with 10 expected; peak {peak:.2f} GB"
    return Race("VaR and TVaR of 678k policies, MDN sizes", ours, "2,000 simulated years", peer, check)


JOBS = (paths, portfolio)
