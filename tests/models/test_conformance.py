"""The rules that every model keeps."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from models.makers import MAKERS, QUICK, book, each_model, each_model_of, tempered
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import ogive as og

FAMILIES = [
    "normal",
    "student_t",
    "binomial",
    "poisson",
    "negative_binomial",
    "gamma",
    "inverse_gaussian",
    "lognormal",
    "tweedie",
]
COUNTS = {"family": "poisson", "exposure": "e"}


def size_of(family):
    return 1 if family == "binomial" else 10


def portfolio(family="poisson", rows=400, seed=0):
    """Data from the family itself, with the true expected total in `truth`."""
    generator = np.random.default_rng(seed)
    data = pd.DataFrame({"g": generator.choice(list("abc"), rows), "x": generator.uniform(0, 1, rows)})
    data["e"] = generator.integers(1, 5, rows) / (1 if family == "binomial" else 2)
    rate = data["g"].map({"a": 0.15, "b": 0.3, "c": 0.6}).to_numpy() * size_of(family)
    law = og.families.family_named(family).law(
        rate, {"inverse_gaussian": 0.05, "tweedie": 1.5}.get(family, 0.2), data["e"].to_numpy(), 1.0
    )
    return data.assign(y=law.sample(1, generator)[0], truth=law.mean())


def test_every_model_is_listed():
    public = {
        value
        for name in og.models.__all__
        if isinstance(value := getattr(og, name), type) and issubclass(value, og.Model)
    }
    assert public - {og.Model} == {type(make("y ~ g")) for make in (*MAKERS.values(), tempered)}


@each_model_of(*FAMILIES)
def test_each_family_is_learnt_with_exposure(make, family):
    data, fresh = portfolio(family), portfolio(family, 2000, seed=1)
    model = make("y ~ g + x", family=family, exposure="e").fit(data)
    law = model.predict_distribution(fresh)
    assert_allclose(model.predict(fresh), law.mean(), rtol=1e-12)
    assert_allclose(model.predict(fresh), model.predict_rate(fresh.drop(columns="e")) * fresh["e"], rtol=1e-12)
    assert_allclose(model.score(fresh), -og.log_score(law, fresh["y"]).mean())
    assert np.mean(abs(law.mean() / fresh["truth"] - 1)) < 0.2
    assert stats.kstest(og.pit(law, fresh["y"]), "uniform").statistic < 0.09
    assert_allclose(model.predict(data).sum(), data["y"].sum(), rtol=0.02)


@each_model_of("poisson")
def test_any_frame_in_any_order_gives_the_same_result(make, family):
    data = portfolio(family)
    model = make("y ~ g + x", family=family, exposure="e").fit(data)
    expected = model.predict(data)
    shuffled = data[data.columns[::-1]].astype({"g": pd.CategoricalDtype(list("zcab"))})
    for frame in (
        shuffled,
        pl.from_pandas(data),
        pl.from_pandas(shuffled).lazy(),
        pa.table(data),
        data.to_dict("list"),
    ):
        assert_array_equal(model.predict(frame), expected)
    assert_array_equal(clone(model).fit(pl.from_pandas(shuffled)).predict(data), expected)
    assert_array_equal(clone(model).fit(data.drop(columns="y"), data["y"].to_numpy()).predict(data), expected)
    assert_allclose(model.predict(data.iloc[[7, 3]]), expected[[7, 3]], rtol=1e-12)
    assert_allclose(model.predict(data.iloc[7].to_dict()), expected[7], rtol=1e-12)
    assert len(model.predict(data[:0])) == len(model.predict_distribution(data[:0])) == 0
    with pytest.raises(og.DataError, match="index"):
        model.fit(data, data["y"][::-1])
    with pytest.raises(og.DataError, match="Column 'e' is not in the data"):
        model.predict(data.drop(columns="e"))
    assert_array_equal(model.predict(data), expected)


@each_model()
@pytest.mark.parametrize(
    ("family", "column", "factor"),
    [
        ("gamma", "y", 1e-4),
        ("normal", "y", 1e6),
        ("tweedie", "y", 1e6),
        ("poisson", "e", 365),
        ("gamma", "e", 365),
        ("gamma", "x", 1e-6),
    ],
)
def test_units_do_not_matter(make, family, column, factor):
    data = portfolio(family)
    other = data.assign(**{column: data[column] * factor})
    laws = [
        make("y ~ g + x", family=family, exposure="e").fit(frame).predict_distribution(frame) for frame in (data, other)
    ]
    scale = factor if column == "y" else 1
    assert_allclose(laws[1].mean(), laws[0].mean() * scale, rtol=2e-3)
    assert_allclose(laws[1].std(), laws[0].std() * scale, rtol=2e-3)


@each_model()
def test_weights_describe_averages_and_their_scale_does_not_matter(make):
    data = portfolio("gamma").eval("y = y / e")
    first = make("y ~ g + x", family="gamma", weights="e").fit(data)
    for factor in (100, 0.01):
        other = data.assign(e=data["e"] * factor)
        model = make("y ~ g + x", family="gamma", weights="e").fit(other)
        assert_allclose(model.predict(data.drop(columns="e")), first.predict(data), rtol=1e-4)
        assert_allclose(model.score(other), first.score(data), rtol=1e-4)
    one = first.predict_distribution(data)
    assert 0.15 < np.mean(one.var() / one.mean() ** 2) < 0.3
    assert first.score(data) > -og.log_score(one, data["y"]).mean()


@each_model()
def test_an_offset_is_on_the_link_scale(make):
    data = portfolio().eval("log_e = log(e)")
    model = make("y ~ g + x", family="poisson", offset="log_e").fit(data)
    assert_allclose(model.predict(data.eval("log_e = log_e + log(2)")), 2 * model.predict(data))
    assert np.mean(abs(model.predict(data) / data["truth"] - 1)) < 0.15


@each_model()
def test_sample_weight_repeats_rows(make):
    data = pd.DataFrame({"g": list("ab") * 100, "y": [1, 1, 5, 5] * 50})
    model = make("y ~ g", family="poisson").fit(data, sample_weight=np.where(data["y"] == 5, 3, 1))
    assert_allclose(model.predict(data), 4, rtol=0.05)


@each_model("cann")
def test_a_base_is_frozen_if_fitted_and_otherwise_fitted_first(make):
    data = portfolio(rows=800)
    base = og.GLM("y ~ g", **COUNTS)
    data["h"] = np.arange(len(data)) % 2
    fresh = make("y ~ C(h)", base=base).fit(data)
    assert not hasattr(base, "coef_")
    assert_allclose(fresh.predict(data), data["truth"], rtol=0.15)
    frozen = clone(make("y ~ C(h)", base=base.fit(data.assign(g=data["g"].map({"a": "c", "b": "b", "c": "a"})))))
    rates = frozen.fit(data).predict_rate(pd.DataFrame({"g": ["a", "c"], "h": 0}))
    assert rates[0] > 2 * rates[1]


@each_model()
@pytest.mark.parametrize(
    ("family", "column", "value", "cause"),
    [
        ("poisson", "y", np.nan, "missing"),
        ("normal", "y", np.inf, "infinite"),
        ("poisson", "y", -1, "negative"),
        ("negative_binomial", "y", 1.5, "not a count"),
        ("gamma", "y", 0, "zero or negative"),
        ("binomial", "y", 9, "exceeds the trials"),
        ("gamma", "e", -1, "negative"),
        ("gamma", "e", np.nan, "missing"),
        ("gamma", "e", 0, "is 0 although"),
        ("gamma", "y", "1,204", "not a number"),
    ],
)
def test_a_bad_cell_is_named(make, family, column, value, cause):
    data = portfolio(family).astype({column: object}).rename(index=lambda i: i + 1000)
    data.loc[1017, column] = value
    with pytest.raises(og.DataError, match=f"Column '{column}' .*{cause}.*row 1017"):
        make("y ~ g + x", family=family, exposure="e").fit(data)


@pytest.mark.parametrize(
    ("column", "value", "cause"), [("y", np.nan, "missing"), ("y", 9, "exceeds"), ("e", -1, "negative")]
)
def test_temperature_scaling_names_a_bad_cell(column, value, cause):
    test_a_bad_cell_is_named(tempered, "binomial", column, value, cause)


@each_model()
def test_a_negative_weight_is_named(make):
    with pytest.raises(og.DataError, match=r"Column 'e' is negative in 400 rows \(row 0: -1"):
        make("y ~ g", weights="e").fit(portfolio().assign(e=-1))


@each_model_of("gamma")
def test_rows_with_no_exposure_change_nothing(make, family):
    data = portfolio(family)
    padded = pd.concat([data, data[:3].assign(e=0, y=0, g="new")], ignore_index=True)
    plain, model = (make("y ~ g + x", family=family, exposure="e").fit(frame) for frame in (data, padded))
    assert_allclose(model.predict(padded), [*plain.predict(data), 0, 0, 0], rtol=1e-9)
    assert_array_equal(model.predict_distribution(padded).ppf(0.99)[-3:], 0)
    assert_allclose(model.score(padded), model.score(data))


# Rating a new level at its complement is what Credibility is for: the next test holds it to that.
@each_model_of("poisson", without="credibility")
@pytest.mark.parametrize(("level", "shown"), [("z", "'z'"), ("B", "'B'"), (None, "null")])
def test_an_unseen_level_is_named(make, family, level, shown):
    model = make("y ~ g", family=family, exposure="e").fit(portfolio(family))
    with pytest.raises(og.DataError, match=f"Column 'g'.*row 1: .*{shown}"):
        model.predict(pd.DataFrame({"g": ["a", level], "e": 1}))


@each_model_of("poisson")
def test_a_new_level_of_a_credibility_term_gets_a_middling_rate(make, family):
    model = make("y ~ cred(g)", family=family, exposure="e").fit(portfolio(family))
    low, new, high = model.predict_rate(pd.DataFrame({"g": ["a", "z", "c"]}))
    assert 1.2 * low < new < high / 1.2
    with pytest.raises(og.DataError, match="Column 'g' is missing"):
        model.predict_rate(pd.DataFrame({"g": ["a", None]}))


@each_model_of("poisson")
def test_codes_are_the_same_levels_as_integers_floats_or_text(make, family):
    data = portfolio(family, 1600).assign(g=lambda frame: frame["g"].map({"a": 1, "b": 2, "c": 3}))
    model = make("y ~ C(g)", family=family, exposure="e").fit(data)
    for codes in ([1.0, 2.0, 3.0], ["1", "2", "3"], pd.Categorical([1, 2, 3], [3, 1, 2])):
        assert_allclose(
            model.predict_rate(pd.DataFrame({"g": codes})), np.array([0.15, 0.3, 0.6]) * size_of(family), rtol=0.15
        )


@each_model_of("poisson")
def test_missing_covariates_are_modelled_if_training_had_them(make, family):
    data = portfolio(family, rows=800)
    holes = data.assign(x=data["x"].mask(data["g"] == "c"), g=data["g"].mask(data["g"] == "c"))
    for column in "xg":
        rates = make(f"y ~ {column}", family=family, exposure="e").fit(holes).predict_rate(holes)
        assert_allclose(rates[data["g"] == "c"], 0.6 * size_of(family), rtol=0.1)
    with pytest.raises(og.DataError, match="Column 'x' is missing"):
        make("y ~ x", family=family, exposure="e").fit(data).predict(holes)


@each_model()
@pytest.mark.parametrize(
    "values", [(200_000, 900_000), (20240101, 20240102), (1e-6, 2e-6), pd.to_datetime(["2024-01-01", "2024-01-02"])]
)
def test_a_relativity_is_found_whatever_the_size_of_x(make, values):
    data = pd.DataFrame({"x": np.repeat(values, 200), "y": np.repeat([1, 3], 200) * np.tile([0, 1, 2, 1], 100)})
    low, high = make("y ~ x", family="poisson").fit(data).predict(data)[[0, -1]]
    assert_allclose(high / low, 3, rtol=0.1)


# Credibility has no curves: it refuses s(), as its own tests show.
@each_model("credibility")
def test_curves_are_flat_outside_the_training_range(make):
    generator = np.random.default_rng(0)
    age = np.tile(np.arange(18, 96), 6)
    model = make("y ~ s(age)", family="poisson").fit({"age": age, "y": generator.poisson(1 + (age - 50) ** 2 / 200)})
    rates = model.predict({"age": [50, 95, 95.01, 120]})
    assert_allclose(rates[2:], rates[1], rtol=1e-12)
    assert rates[1] > 3 * rates[0]


# A mixture keeps some weight on the other group's claims, and the networks here train too briefly.
@pytest.mark.parametrize(
    "make", [og.Network, *(make for name, make in MAKERS.items() if name not in ("mdn", "network", "dropout"))]
)
def test_group_means_survive_a_wide_range(make):
    data = pd.DataFrame({"g": np.repeat(["a", "b"], 40), "y": np.repeat([500, 50_000], 40) * np.tile([0.9, 1.1], 40)})
    assert_allclose(make("y ~ g", family="gamma").fit(data).predict(data)[[0, -1]], [500, 50_000], rtol=0.2)


@each_model()
@pytest.mark.filterwarnings("ignore::ogive.FitWarning")
def test_a_level_with_no_claims_has_a_positive_rate(make):
    data = {"g": list("aaaabbbb"), "y": [1, 0, 2, 1, 0, 0, 0, 0]}
    assert make("y ~ g", family="poisson").fit(data).predict(data)[-1] > 0.01


@each_model()
@pytest.mark.parametrize(
    ("family", "value"), [("binomial", 1), ("binomial", 0), ("poisson", 0), ("gamma", 700), ("normal", 3)]
)
def test_a_constant_response_is_refused(make, family, value):
    with pytest.raises(og.DataError, match=r"Column 'y' is (constant|0 in every row)"):
        make("y ~ g", family=family).fit(portfolio().assign(y=value))


@each_model_of("poisson", without="trees")
def test_a_pickle_holds_no_rows(make, family):
    small, large = (
        make("y ~ cred(g) + s(x)", family=family, exposure="e").fit(portfolio(family, rows=rows))
        for rows in (6000, 60_000)
    )
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 54_000
    assert_array_equal(pickle.loads(pickle.dumps(large)).predict(portfolio(family)), large.predict(portfolio(family)))


def test_pickled_trees_hold_no_rows():
    small, large = (
        og.BoostedTrees("y ~ g + x", rounds=5, leaves=4, **COUNTS).fit(portfolio(rows=n)) for n in (6000, 60_000)
    )
    assert len(pickle.dumps(large)) < 1.1 * len(pickle.dumps(small))
    assert_array_equal(pickle.loads(pickle.dumps(large)).predict(portfolio()), large.predict(portfolio()))


@each_model()
def test_cross_validation_uses_each_folds_exposure(make):
    data, folds = book(50), KFold(2, shuffle=True, random_state=0)
    model = make("claims ~ group", family="poisson", exposure="exposure")
    by_hand = [
        clone(model).fit(data.iloc[a]).predict_distribution(data.iloc[b]).logpdf(data["claims"].iloc[b]).mean()
        for a, b in folds.split(data)
    ]
    assert_allclose(cross_val_score(model, data.drop(columns="claims"), data["claims"], cv=folds), by_hand)
    search = GridSearchCV(model, {"random_state": [0, 1]}, cv=folds).fit(data)
    assert_allclose(search.predict(data)[[0, 5]], [0.375, 1.5], rtol=0.2)


RANDOM_SPLIT = {
    "check_sample_weight_equivalence_on_dense_data": "repeating a row changes which rows are held out or drawn"
}
ESTIMATORS = {
    "glm": (og.GLM(), {}),
    "credibility": (og.Credibility("~ band(x0, [0.5])"), {}),
    "stagewise": (og.Stagewise(), RANDOM_SPLIT),
    "trees": (og.BoostedTrees(rounds=20), RANDOM_SPLIT),
    "network": (og.Network(**QUICK), RANDOM_SPLIT),
    "cann": (og.CANN(og.GLM(), **QUICK), RANDOM_SPLIT),
    "mdn": (og.MDN(family="normal", **QUICK), RANDOM_SPLIT),
    "ensemble": (og.Ensemble(og.GLM(), 3), RANDOM_SPLIT),
    "dropout": (og.MCDropout(og.Network(dropout=0.1, **QUICK), 3), RANDOM_SPLIT),
    "stack": (og.Stack([og.GLM(), og.GLM("~ 1")]), RANDOM_SPLIT),
}


@pytest.mark.filterwarnings("ignore::ogive.FitWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(("estimator", "expected_failures"), ESTIMATORS.values(), ids=ESTIMATORS)
def test_scikit_learns_checks(estimator, expected_failures):
    results = check_estimator(estimator, on_fail=None)
    failed = {r["check_name"]: repr(r["exception"])[:100] for r in results if r["status"] == "failed"}
    assert set(failed) <= set(expected_failures), failed
    assert len(results) > 40
