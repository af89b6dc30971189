import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import ogive as og


@pytest.mark.parametrize("rule", ["log", "crps"])
def test_the_weights_of_a_true_mixture_are_recovered(rule):
    generator = np.random.default_rng(0)
    models = {centre: og.GLM("y ~ 1").fit({"y": [centre - 1, centre + 1]}) for centre in (0, 3, 50)}
    data = pd.DataFrame({"y": generator.normal(3 * (generator.random(20_000) < 0.3), 1)})
    stack = clone(og.Stack(models, rule=rule)).fit(data)
    assert_allclose(stack.weights_, [0.7, 0.3, 0], atol=0.01)
    assert_allclose(stack.predict(data[:1]), 0.9, atol=0.03)


def test_weights_come_from_rows_that_the_members_have_not_seen():
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.normal(size=(200, 81))).add_prefix("x")
    overfitted = og.GLM("x0 ~ " + " + ".join(data.columns[1:]))
    assert og.Stack({"flat": og.GLM("x0 ~ 1"), "overfitted": overfitted}).fit(data).weights_["flat"] > 0.7
