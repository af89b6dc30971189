from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from models.makers import each_model
from numpy.testing import assert_allclose

import ogive as og
from ogive.data.frames import as_dataset


@pytest.mark.parametrize(
    "frame", [pa.Table.from_pandas, pl.from_pandas, lambda own: pa.table(own).to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_the_nulls_of_a_dictionary_stay_missing(frame):
    factor = as_dataset(frame(pd.DataFrame({"g": pd.Categorical(["a", None, "b"])}))).factor("g")
    assert [factor.levels[code] for code in factor.codes] == ["a", None, "b"]


@each_model()
@pytest.mark.parametrize("kinds", [(bool, int), (int, bool), (bool, float)])
def test_true_is_one(make, kinds):
    data = pd.DataFrame({"g": [0, 1] * 40, "y": [1, 5, 2, 6] * 20})
    trained, asked = (data.astype({"g": kind}) for kind in kinds)
    model = make("y ~ cred(g)", family="poisson").fit(trained)
    assert_allclose(model.predict(asked), model.predict(trained))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.to_timedelta([36, None], "h"), 1.5),
        (pd.Series([timedelta(days=2), None], dtype=object), 2),
        (pd.PeriodIndex(["2024Q3", None], freq="Q"), 2024.5),
        ([date(9999, 12, 31), None], 10_000),
        (pd.to_datetime(["2024-07-01 12:00+02:00", None]), 2024.5),
        (pd.Series([date(2024, 7, 1), None], dtype="date32[pyarrow]"), 2024.5),
    ],
)
def test_durations_are_days_and_periods_and_dates_are_years(column, expected):
    table = as_dataset({"x": column})
    assert table.is_numeric("x")
    assert_allclose(table.numbers("x"), [expected, np.nan], atol=0.01)


def test_a_duration_is_one_level_in_any_unit():
    terms = pd.to_timedelta([1, 2, 1, 2], "D")
    model = og.GLM("y ~ C(term)").fit({"term": terms.as_unit("s"), "y": [1, 5, 2, 6]})
    assert_allclose(model.predict({"term": terms.as_unit("ns")}), [1.5, 5.5] * 2)


def test_yes_and_no_are_a_binary_response_and_nothing_else_is():
    assert_allclose(og.GLM("y ~ 1", family="binomial").fit({"y": ["Y", "n", "No", "N"]}).predict({"a": 0}), 0.25)
    with pytest.raises(og.DataError, match=r"in 1 row \(row 2: 'U'"):
        og.GLM("y ~ 1", family="binomial").fit({"y": ["Y", "N", "U"]})


@each_model("stack")
def test_poisson_fits_developed_counts(make):
    data = pd.DataFrame({"g": list("ab") * 100, "y": np.tile([0, 3, 2, 5], 50) * 1.15})
    model = make("y ~ g", family="poisson").fit(data)
    assert_allclose(model.predict(data[:2]), [1.15, 4.6], rtol=0.1)
    with pytest.raises(og.DataError, match="only whole ones"):
        model.score(data)
