"""Formulas as they are typed in R, against the same columns made by hand."""

import numpy as np
import pandas as pd
import pytest
from models.makers import each_model
from numpy.testing import assert_allclose

import ogive as og
from ogive.comparison.contest import run_contest
from ogive.comparison.plan import make_plan
from ogive.data import partitions
from ogive.data.frames import as_dataset
from ogive.data.rows import Roles

generator = np.random.default_rng(0)
BOOK = pd.DataFrame({"x": generator.uniform(0, 3, 900), "z": generator.integers(1, 6, 900)})
BOOK = BOOK.assign(g=generator.choice(list("abcdef"), 900), e=generator.uniform(0.2, 1, 900))
BOOK["y"] = generator.poisson(BOOK["e"] * np.exp(BOOK["x"] * BOOK["g"].map(ord).sub(97) / 8))
BY_HAND = BOOK.eval("x2 = x**2\nl1 = log(x + 1)\nlz = log(z)\nratio = x / z\nlow = 1 * (x < 1)\nle = log(e)")
BY_HAND = BY_HAND.assign(root=np.sqrt(BOOK["x"]), capped=BOOK["z"].clip(upper=3), minus=-(BOOK["x"] ** 2))


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("x + I(x^2)", "x + x2"),
        ("I(-x^2) : g", "minus : g"),
        ("log(x + 1) + sqrt(x)", "l1 + root"),
        ("I(x / z) + I(x < 1)", "ratio + low"),
        ("s(log(x + 1)) + poly(log(z), 2)", "s(l1) + poly(lz, 2)"),
        ("factor(pmin(z, 3)) + band(x / z, [0.5])", "C(capped) + band(ratio, [0.5])"),
        ("as.factor(z) + (1 | g)", "C(z) + cred(g)"),
        ("cred(g) + cred(g):x", "cred(g, slope=x)"),
        ("x + (1 | g) + (0 + x | g)", "cred(g, slope=x)"),
        ("cred(g) * log(z)", "cred(g, slope=lz)"),
    ],
)
def test_a_term_is_its_column_in_memory_streamed_saved_and_in_tables(typed, plain, tmp_path, monkeypatch):
    expected = og.GLM(f"y ~ {plain}", family="poisson", exposure="e").fit(BY_HAND).predict(BY_HAND)
    model = og.GLM(f"y ~ {typed} + offset(log(e))", family="poisson").fit(BOOK)
    og.save(model, tmp_path / "model")
    assert_allclose(og.load(tmp_path / "model").predict(BOOK), expected, rtol=1e-4)
    monkeypatch.setattr(partitions, "CHUNK_ROWS", 300)
    BOOK.to_parquet(tmp_path / "book.parquet", row_group_size=300)
    again = og.GLM(model.formula_, family="poisson").fit(tmp_path / "book.parquet")
    assert_allclose(again.predict(BOOK), expected, rtol=1e-4)
    quote, tables = {"x": 2.0, "z": 2, "g": "c", "e": 1}, og.rating_tables(model)
    rate = tables.base_rate
    for name, table in tables.items():
        rows = np.logical_and.reduce([table[key] == quote[key] for key in tables.keys_of[name]])
        rate *= table["relativity"][rows].item()
    assert_allclose(rate, model.predict(quote))


@each_model()
def test_an_offset_in_the_formula_is_an_offset_column(make):
    model = make("y ~ g + x", family="poisson", offset="le").fit(BY_HAND)
    typed = og.Credibility if isinstance(model, og.Credibility) else make
    terms = "g" if isinstance(model, og.Credibility) else "g + x"
    assert_allclose(
        typed(f"y ~ {terms} + offset(log(e))", family="poisson").fit(BOOK).predict(BOOK),
        model.predict(BY_HAND),
        rtol=1e-4,
    )


def test_offsets_add_up():
    both = og.GLM("y ~ offset(log(e)) + g + offset(z / 10) - 1", family="poisson", offset="lz").fit(BY_HAND)
    one = og.GLM("y ~ 0 + g", family="poisson", offset="o").fit(BY_HAND.eval("o = le + z / 10 + lz"))
    assert_allclose(both.coef_, one.coef_)


def test_exposure_is_not_counted_twice():
    formula = "y ~ x + offset(log(e))"
    offset, exposed = og.GLM(formula, family="poisson"), og.GLM("y ~ x", family="poisson", exposure="e")
    for options in ({"exposure": "e"}, {"base": offset}, {"base": exposed}):
        with pytest.raises(og.FormulaError, match="twice"):
            og.GLM(formula, family="poisson", **options).fit(BOOK)


def test_years_and_days_are_not_added():
    dated = BOOK.assign(start=pd.Timestamp("2024-01-01"), term=pd.to_timedelta(BOOK["z"], "D"))
    with pytest.raises(og.DataError, match="mixes a date"):
        og.GLM("y ~ I(start + term)").fit(dated)


def test_every_candidate_takes_the_formulas_arithmetic_and_offset():
    plan = make_plan(as_dataset(BOOK), Roles("y"), "I(x^2) + log(z + 1) + factor(x > 1) + (1 | g) + offset(log(e))")
    contest = run_contest(plan, ["baseline", "glm", "lasso", "trees", "cann"])
    assert not contest.failures
    for model in contest.models.values():
        assert_allclose(model.predict(BOOK.eval("e = 2 * e")), 2 * model.predict(BOOK))


@pytest.mark.parametrize("term", ["log(x - 1)", "I(x / (z - 2))", "I(sqrt(x - 1) > 1)", "offset(log(z - 1))"])
def test_arithmetic_with_no_answer_names_its_rows(term):
    with pytest.raises(og.DataError, match=r"Column '[xz]'.* no value in \d+ rows \(row \d+"):
        og.GLM(f"y ~ {term}", family="poisson").fit(BOOK)


def test_a_missing_value_stays_missing_through_arithmetic():
    holes = BOOK.assign(x=BOOK["x"].mask(BOOK["g"] == "f"))
    assert "I(x > 1)[(missing)]" in og.GLM("y ~ I(x > 1)", family="poisson").fit(holes).coef_
    with pytest.raises(og.DataError, match="Column 'x' is missing"):
        og.GLM("y ~ I(x > 1)", family="poisson").fit(BOOK).predict(holes)
