import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive as og

VALUES = np.random.default_rng(0).normal(size=60)
RHYTHMS = ["D", "B", "W-FRI", "2W", "4W", "MS", "ME", "QS", "QE", "YS", "YE", "h", "15min"]


def next_dates(index):
    return og.Autoregression(lags=1).fit(pd.Series(VALUES, index)).simulate(15, 10).index


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_dates_are_continued_and_a_hole_is_named(rhythm, zone):
    dates = pd.date_range("2021-03-26", periods=75, freq=rhythm, tz=zone)
    assert next_dates(dates[:60]).tolist() == dates[60:].tolist()
    with pytest.raises(og.DataError, match=f"1 hole.*{dates[19].date()}"):
        next_dates(dates.delete(slice(20, 35)))


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("2000Q1", periods=75, freq="Q"),
        pd.Index(np.arange(75) + 1950),
        pd.date_range("2020-01-01", periods=75, freq="MS") + pd.Timedelta(days=14),
        pd.bdate_range("2020-01-01", periods=75, freq="C", weekmask="Sun Mon Tue Wed Thu"),
    ],
)
def test_other_indexes_are_continued(index):
    assert next_dates(index[:60]).tolist() == index[60:].tolist()


def test_holidays_are_no_holes_in_trading_days_but_a_missing_month_or_year_is():
    days = pd.bdate_range("2020-01-01", periods=64).delete([5, 6, 7, 30])
    assert next_dates(days)[0] == days[-1] + pd.offsets.BDay()
    with pytest.raises(og.DataError, match="2020-05-31 to 2020-07-31"):
        next_dates(pd.date_range("2020-01-01", periods=61, freq="ME").delete(5))
    with pytest.raises(og.DataError, match="1954 to 1956"):
        og.Autoregression(date="year").fit({"year": np.delete(np.arange(1950, 2011), 5), "y": VALUES})


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y%m%d"])
def test_unsorted_dates_are_sorted_and_predictions_keep_the_order_given(spelling):
    dates = pd.date_range("2020-01-01", periods=60)
    text = dates.strftime(spelling)
    data = pd.DataFrame({"day": text.astype(int) if text[0].isdigit() else text, "y": VALUES})
    shuffled, clean = data.sample(frac=1, random_state=0), pd.Series(VALUES, dates)
    model, reference = og.Autoregression(lags=2, date="day").fit(shuffled), og.Autoregression(lags=2).fit(clean)
    assert_allclose(model.predict(shuffled), reference.predict(clean)[shuffled.index])
    assert model.simulate(3).table().equals(reference.simulate(3).table())


def test_a_repeated_date_is_named():
    with pytest.raises(og.DataError, match=r"repeats a date in 2 rows.*2020-01-04"):
        next_dates(pd.date_range("2020-01-01", periods=59).insert(9, "2020-01-04"))
