"""Forecasts and prices."""

import ogive as og
from benchmarks.common import Race, clock, read


def paths():
    from arch import arch_model

    returns = 100 * read("sp500").set_index("Date")["Close"].pct_change().dropna()[:"2014-12-31"].to_numpy()
    model, garch = og.Autoregression().fit(returns), arch_model(returns, o=1, dist="t").fit(disp="off")
    ours = clock(lambda: model.simulate(250, 10_000).paths, 5)
    peer = clock(lambda: garch.forecast(horizon=250, method="simulation", simulations=10_000).simulations.values, 5)
    check = f"sd on the last day {ours.value[:, -1].std():.2f} and {peer.value[-1, :, -1].std():.2f}"
    return Race("10,000 paths of 250 days", ours, "arch, GJR-GARCH-t", peer, check)


JOBS = (paths,)
