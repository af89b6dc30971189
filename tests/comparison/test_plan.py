"""The family and the leaks that the commands find, on books whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import ogive as og
from ogive.comparison.candidates import fit_to_all
from ogive.comparison.plan import make_plan
from ogive.data.frames import as_dataset
from ogive.data.rows import Roles

N = 3000
r = np.random.default_rng(0)
AGE, YEAR, YEARS = r.integers(18, 80, N), r.integers(2005, 2025, N), r.uniform(0.2, 1, N).round(2)
COUNT, LOSS, ASSURED = r.poisson(0.3 * YEARS), r.lognormal(7, 1, N).round(2), r.lognormal(11, 1, N).round()
PARTS, PAID = r.gamma(2, 500, (5, N)).round(2), (LOSS * (COUNT > 0) * (r.random(N) > 0.3)).round(2)
CURRENCY, FLEET = r.choice(["EUR", "JPY", "SEK"], N), r.random(N) < 0.05
RATE = pd.Series(CURRENCY).map({"EUR": 1, "JPY": 160, "SEK": 11}).to_numpy()
SIZE, DEDUCTIBLE = r.lognormal(12, 2.5, N).round(2), r.choice([250, 500, 1000], N)
GROUP_LOSS = (SIZE * r.gamma(100, 0.007, N)).round(2)
DAY, MONTHS = r.integers(1500, size=N), r.geometric(0.2, N)


def plan_of(columns, exposure=None, **options):
    return make_plan(as_dataset(pd.DataFrame({"age": AGE} | columns)), Roles("y", exposure), holds_out=False, **options)


LEAKS = {
    "paid, with nil claims": ({"y": COUNT, "x": PAID}, {"x"}),
    "the count, for what was paid": ({"y": PAID, "x": COUNT}, {"x"}),
    "one peril's count": ({"y": COUNT, "x": r.binomial(COUNT, 0.2)}, {"x"}),
    "a cause, where there is a claim": ({"y": COUNT, "x": np.where(PAID > 0, r.choice(["a", "b"], N), None)}, {"x"}),
    "a status": ({"y": 1 * (COUNT > 0), "x": np.where(COUNT > 0, "dead", r.choice(["live", "lapsed"], N))}, {"x"}),
    "all the parts": ({"y": PARTS.sum(axis=0).round(2)} | dict(zip("abcde", PARTS, strict=True)), set("abcde")),
    "some of the parts": ({"y": PARTS[:3].sum(axis=0), "a": PARTS[0], "b": PARTS[1]}, {"a", "b"}),
    "gross of a deductible": ({"y": np.maximum(LOSS - DEDUCTIBLE, 0), "x": LOSS, "d": DEDUCTIBLE}, {"x"}),
    "gross of recoveries": ({"y": LOSS, "x": LOSS + PARTS[0] * (r.random(N) < 0.2)}, {"x"}),
    "before indexing": ({"y": LOSS, "x": (LOSS * 1.04 ** (YEAR - 2025.0)).round(2), "year": YEAR}, {"x"}),
    "indexed, in whole units": ({"y": LOSS.round(), "x": (LOSS * 1.04 ** (2024.0 - YEAR)).round(), "t": YEAR}, {"x"}),
    "indexed, with no year": ({"y": LOSS, "x": (LOSS * 1.04 ** (2025.0 - YEAR)).round(2)}, {"x"}),
    "indexed by the day": ({"y": LOSS, "x": (LOSS * np.exp(DAY / 2000)).round(2), "day": DAY}, {"x"}),
    "in its own currency": ({"y": LOSS, "x": (LOSS * RATE).round(2), "currency": CURRENCY}, {"x"}),
    "uncapped": ({"y": np.minimum(LOSS, 3000), "x": LOSS}, {"x"}),
    "its log": ({"y": LOSS, "x": np.log(LOSS)}, {"x"}),
    "its band": ({"y": LOSS, "x": np.where(LOSS > 5000, "large", np.where(LOSS > 500, "medium", "small"))}, {"x"}),
    "a loss ratio": ({"y": GROUP_LOSS, "x": GROUP_LOSS / SIZE, "premium": SIZE}, {"x"}),
    "a sum assured that is paid on death": ({"y": ASSURED * (COUNT > 0), "x": ASSURED}, set()),
    "a sum assured on total losses": ({"y": ASSURED * np.minimum(r.uniform(0, 6, N), 1), "x": ASSURED}, set()),
    "a sum assured on a scale": ({"y": ASSURED * r.choice([0.25, 0.5, 1], N), "x": ASSURED}, set()),
    "a sum assured that is always paid": ({"y": ASSURED, "sum_assured": ASSURED}, set()),
    "a benefit that is paid by the month": ({"y": ASSURED * MONTHS, "x": ASSURED, "months": MONTHS}, {"months"}),
    "a rounded damage ratio": ({"y": LOSS, "x": (LOSS / 5 / ASSURED).round(4), "tiv": 5 * ASSURED}, {"x"}),
    "a result": ({"y": LOSS, "x": (0.75 * PARTS[0] - LOSS).round(2), "premium": PARTS[0]}, {"x"}),
    "a counter in a file that is sorted by claims": ({"y": np.sort(COUNT), "x": np.arange(N)}, {"x"}),
    "a cover with several claims a year": ({"y": r.poisson(3, N) * (AGE > 60), "x": AGE > 60}, set()),
    "the premium of large groups": ({"y": GROUP_LOSS, "x": SIZE}, set()),
    "fleets, which always claim": ({"y": r.poisson(np.where(FLEET, 25, 0.1)), "x": FLEET}, set()),
    "a cover that not all have": ({"y": COUNT * (AGE > 40), "x": AGE > 40}, set()),
    "a deductible below every loss": ({"y": LOSS + DEDUCTIBLE, "x": DEDUCTIBLE}, set()),
    "groups far apart": ({"y": np.where(FLEET, 50_000, 500) * r.uniform(0.9, 1.1, N), "x": FLEET}, set()),
}


@pytest.mark.parametrize(("columns", "leaks"), LEAKS.values(), ids=LEAKS)
def test_what_follows_from_the_response_is_left_out_and_nothing_else(columns, leaks):
    assert set(plan_of(columns).left_out) == leaks


def test_a_leak_is_found_among_a_dozen_claims():
    counts = (np.arange(N) < 16).astype(int)
    assert set(plan_of({"y": LOSS * (np.arange(N) < 12), "x": counts}).left_out) == {"x"}


THOUSANDS, LIVES = np.ceil(r.lognormal(1.2, 1.3, N)), r.uniform(2e4, 4e4, N)
FAMILIES = {
    "whole thousands": ({"y": THOUSANDS}, "inverse_gaussian"),
    "whole thousands with a short tail": ({"y": np.ceil(r.gamma(1.5, 5, N))}, "gamma"),
    "whole thousands, with zeros": ({"y": THOUSANDS * (COUNT > 0), "e": YEARS}, "tweedie"),
    "thousands to the nearest": ({"y": r.lognormal(1.1, 1, N).round()}, "tweedie"),
    "counts": ({"y": COUNT, "e": YEARS}, "poisson"),
    "over-dispersed counts": ({"y": r.negative_binomial(0.5, 0.1, N)}, "poisson"),
    "rare counts over whole years": ({"y": 1 * (r.random(N) < 0.01), "e": 1}, "poisson"),
    "deaths by the hundred": ({"y": r.poisson(LIVES * np.exp(AGE / 20 - 6)), "e": LIVES}, "poisson"),
    "whole money over exposure": ({"y": LOSS.round(), "e": YEARS}, "gamma"),
    "yes and no": ({"y": np.where(COUNT > 0, "Y", "N")}, "binomial"),
    "a bell that reaches below zero": ({"y": r.normal(2, 1, N)}, "normal"),
    "returns": ({"y": r.standard_t(3, N)}, "normal"),
}


@pytest.mark.parametrize(("columns", "family"), FAMILIES.values(), ids=FAMILIES)
def test_the_family_follows_the_bulk_of_the_rows(columns, family):
    assert plan_of(columns, "e" if "e" in columns else None).family == family


@pytest.mark.parametrize("amounts", [LOSS, PAID, COUNT, r.gamma(10, 100, N)])
@pytest.mark.parametrize("recovery", [-25, -1e6])
def test_a_few_negative_amounts_are_named(amounts, recovery):
    columns = {"y": np.where(np.arange(N) == 5, recovery, amounts)}
    for work in (lambda: plan_of(columns), lambda: og.MDN("y ~ 1").fit(columns)):
        with pytest.raises(og.DataError, match=r"'y'.* negative in 1 row \(row 5"):
            work()
    assert plan_of(columns, family="normal").family == "normal"


def test_the_commands_automatic_terms_fall_back():
    private = AGE > 45
    columns = {"private": 1 * private, "sex": np.where(private, np.tile(["F", "M"], N // 2), "?"), "y": COUNT.copy()}
    columns["private"][:3], columns["sex"][:3], columns["y"][:3] = 0, "M", 0
    plan = plan_of(columns)
    assert fit_to_all("glm", plan, plan.table, 0).predict(plan.table).min() > COUNT.mean() / 2


def test_an_incumbents_price_is_no_automatic_covariate():
    generator = np.random.default_rng(1)
    data = pd.DataFrame({"x": generator.normal(size=N), "price": generator.lognormal(-1, 0.7, N)})
    field = {formula: og.GLM(formula, family="poisson") for formula in ("y ~ .", "y ~ s(x)")}
    gini = og.compare(field | {"old": "price"}, data.assign(y=generator.poisson(data["price"])))["gini"]
    assert gini["y ~ ."] == gini["y ~ s(x)"] < gini["old"] / 2
