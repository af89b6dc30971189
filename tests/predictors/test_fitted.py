import numpy as np
import pandas as pd
import pytest
from models.makers import book
from numpy.testing import assert_allclose, assert_array_equal

import ogive as og
from ogive.data.table import Table

COUNTS = {"family": "poisson", "exposure": "exposure"}


@pytest.mark.parametrize("model", [og.GLM("claims ~ group", **COUNTS), og.Credibility("claims ~ group", **COUNTS)])
def test_draws_scatter_as_the_stated_error_and_leave_the_fit_alone(model):
    data, generator = book(40), np.random.default_rng(0)
    before, table = model.fit(data).predict(data), Table.of(data)
    draws = [model.fitted_.draw(i, generator).expected(table) for i in range(2000)]
    assert_allclose(np.var(draws, axis=0), model.uncertainty(data)["epistemic"], rtol=0.1)
    assert_array_equal(model.predict(data), before)


def test_arguments_set_after_a_fit_change_no_prediction():
    data = book(20).eval("losses = losses + 100")
    network = og.Network("losses ~ group", family="gamma", dispersion="network", training={"epochs": 3}).fit(data)
    before = network.predict_distribution(data).var()
    assert_array_equal(network.set_params(dispersion=None, family="normal").predict_distribution(data).var(), before)


def test_the_parts_that_a_model_shows_stay_those_that_it_predicts_with():
    data, flat = book(20), og.GLM("claims ~ 1", **COUNTS)
    model, ensemble = og.GLM("claims ~ group", base=flat).fit(data), og.Ensemble(flat, 2).fit(data)
    for part in (model.base_, *ensemble.members_):
        part.fit(data.eval("claims = 3 * claims"))
    assert_allclose(model.base_.predict(data).sum(), data["claims"].sum())
    assert_allclose(np.mean([own.predict(data) for own in ensemble.members_], axis=0), ensemble.predict(data))
    assert not hasattr(ensemble, "dispersion_")


def test_a_surrogate_reports_no_errors_that_it_lacks():
    data = og.datasets.simulate_motor(3000)
    surrogate = og.surrogate(og.BoostedTrees("claims ~ age + fuel", **COUNTS).fit(data), data)
    assert surrogate.summary()[["standard_error", "lower", "p_value"]].isna().all(axis=None)
    assert surrogate.uncertainty(data)["epistemic"].isna().all()
    assert not surrogate.fitted_.knows_its_error
    with pytest.raises(AttributeError, match="A surrogate is fitted to predictions"):
        _ = surrogate.aic_


@pytest.mark.parametrize("model", [og.GLM("y ~ t"), og.GLM("y ~ 1", dispersion="~ t"), og.BoostedTrees("y ~ t")])
def test_dates_and_durations_do_not_pass_for_each_other(model):
    days = pd.to_timedelta(np.arange(200), "D")
    dates, y = pd.Timestamp("2020-01-01") + days, np.random.default_rng(0).normal(size=200)
    for trained, given in ((days, dates), (dates, days)):
        with pytest.raises(og.DataError, match=r"Column 't' held (dates|durations) in training"):
            model.fit(pd.DataFrame({"t": trained, "y": y})).predict(pd.DataFrame({"t": given}))
