import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive as og
from ogive.terms.formula import parse


def dot(taken):
    return {name: term for name, term in {"a": "s(a)", "b": "cred(b)", "c d": "`c d`"}.items() if name not in taken}


def labels(text):
    return [term.label for term in parse(text, dot).terms]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ a * b - b", ["a", "a:b"]),
        ("y ~ (a + b + c)^2 - a:b", ["a", "b", "c", "a:c", "b:c"]),
        ("y ~ (a + b)**2", ["a", "b", "a:b"]),
        (
            "y ~ `a b` + a_b + log(`x, (y)`) + C(class) + Veh.Age + âge",
            ["a b", "a_b", "log(x, (y))", "class", "Veh.Age", "âge"],
        ),
        ("y ~ C(a, base='~,)') + poly(x,2) + poly(x, 2)", ["a", "poly(x)"]),
        ("y ~ cred(a/b/c)", ["a", "a/b", "a/b/c"]),
        ("y ~ cred(g, slope=x)", ["g", "g:x", "x"]),
        ("y ~ lasso((a + b):c, lam=1)", ["a:c", "b:c"]),
        ("y ~ .", ["s(a)", "b", "c d"]),
        ("y ~ . - a - b", ["c d"]),
        ("y ~ log(a) + .", ["log(a)", "b", "c d"]),
        ("y ~ . + a:b", ["s(a)", "b", "c d", "a:b"]),
        ("y ~ lasso(.)", ["a", "b", "c d"]),
        ("y ~ I(a ^2) + I(a**2) + log(a+1) + s(log(`c d`))", ["I(a^2)", "log(a + 1)", "s(log(`c d`))"]),
        ("y ~ . + I(a^2)", ["s(a)", "b", "c d", "I(a^2)"]),
        ("y ~ . + sqrt(a) + offset(log(b))", ["c d", "sqrt(a)"]),
        ("y ~ x + (1 | a/b) + (0 + x | g)", ["x", "a", "a/b", "g:x"]),
        ("y ~ (x || g)", ["g", "g:x", "x"]),
        ("y ~ cred(g) * x", ["g", "x", "g:x"]),
        ("y ~ 1", []),
    ],
)
def test_terms(text, expected):
    assert labels(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "y ~ __import__('os').getcwd()",
        "y ~ {a + b}",
        "y ~ poly(a, len('ab'))",
        "y ~ poly(a)",
        "y ~ band(a, [3, 1])",
        "y ~ ridge(a, lam=-1)",
        "y ~ ridge(s(a))",
        "y ~ s(a, df=3)",
        "y ~ 2:a",
        "y ~ a b",
        "y ~ (x | g)",
        "y ~ (1 + x | g)",
        "y ~ (s(x) || g)",
        "y ~ cred(a):cred(b)",
        "y ~ cred(a, tau=1):b",
        "y ~ I(a.__class__())",
        "y ~ I(a if b else c)",
        "y ~ I(a[0])",
        "y ~ I(a // b)",
        "y ~ I(2)",
        "y ~ I(y + a)",
        "y ~ log(a, 2)",
        "y ~ a:offset(e)",
        "y ~ a - offset(e)",
        "y ~ offset(log(y))",
        "y ~ I(" + "a + " * 200 + "a)",
        "y ~ log(a",
        "y ~",
        "y ~ y",
        "log(y) ~ a",
        "y ~ " + "(" * 50 + "a" + ")" * 50,
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(og.FormulaError):
        parse(text)


def test_a_band_holds_its_lower_edge():
    data = pd.DataFrame({"age": [24, 25, 39, 40], "y": [1, 2, 4, 8]})
    assert_allclose(og.GLM("y ~ band(age, [25, 40])").fit(data).predict(data), [1, 3, 3, 8])


def test_automatic_terms_survive_a_rare_level_and_read_back():
    generator = np.random.default_rng(0)
    data = pd.DataFrame(
        {"make": generator.zipf(2, 4000).astype(str), "the age": generator.integers(20, 40, 4000), "same": 1}
    )
    data["y"] = generator.poisson(data["the age"] / 20)
    model = og.GLM("y ~ .", family="poisson").fit(data)
    assert model.formula_ == "y ~ cred(make) + s(`the age`, exact=True)"
    new = pd.DataFrame({"make": "new", "the age": [39, 90]})
    assert_allclose(model.predict(new), og.GLM(model.formula_, family="poisson").fit(data).predict(new[:1])[0])
