import numpy as np
import pandas as pd
import pytest

import ogive as og

generator = np.random.default_rng(0)
WIDE = pd.DataFrame({name: generator.integers(9000, size=60_000) for name in "abc"}).assign(y=np.arange(60_000) % 7)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ " + " + ".join(f"column_{i}" for i in range(100_000)),
        "y ~ " + "(" * 5000 + "a" + ")" * 5000,
        "y ~ " + " * ".join(f"x{i}" for i in range(40)),
        "y ~ (" + " + ".join(f"x{i}" for i in range(100)) + ")**20",
        "y ~ C(a) + C(b)",
        "y ~ s(a, k=100):s(b, k=100):s(c, k=100)",
        "y ~ C(a):s(b)",
        "y ~ poly(a, 1000000)",
    ],
    ids=lambda formula: formula[:24],
)
def test_a_formula_past_a_limit_is_refused(formula):
    with pytest.raises((og.FormulaError, og.DataError), match=r"limit|most|more than|from \d+ to \d+"):
        og.GLM(formula).fit(WIDE)
