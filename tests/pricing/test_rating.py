import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive as og

FREQUENCY = {"family": "poisson", "exposure": "exposure"}
ZONES = np.array(["=1+1", "01000", "@x", "b"], dtype=object)


def with_extras(data):
    generator = np.random.default_rng(len(data))
    value = np.where(generator.random(len(data)) < 0.05, np.nan, generator.lognormal(9, 1, len(data)))
    return data.assign(zone=generator.choice(ZONES, len(data)), value=value, doors=generator.integers(2, 6, len(data)))


@pytest.fixture(scope="module")
def policies():
    return with_extras(og.datasets.simulate_motor(20_000))


@pytest.fixture(scope="module")
def claims():
    return with_extras(og.datasets.simulate_claims(3000))


def price_from_workbook(path, rows=300):
    """Policies made of the values that the workbook lists, and their rates from the workbook alone."""
    sheets = {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}
    tables = [(cells[0], cells[1:]) for item, name in sheets["Summary"] if item == "Table" for cells in [sheets[name]]]
    generator, data, lookups = np.random.default_rng(0), {}, []
    for header, cells in sorted(tables, key=lambda table: table[0].index("volume")):
        keys = [name for name in header[: header.index("volume")] if not name.endswith(" band")]
        lookups.append((keys, {row[: len(keys)]: row[header.index("relativity")] for row in cells}))
        for j, key in enumerate(keys):
            data.setdefault(key, [cells[i][j] for i in generator.integers(len(cells), size=rows)])
    rates = np.full(rows, dict(sheets["Summary"])["Base rate"])
    for keys, lookup in lookups:
        rates *= [lookup.get(row) or lookup[("(other)",) * len(keys)] for row in zip(*map(data.get, keys), strict=True)]
    return pd.DataFrame(data).replace("(missing)", np.nan).assign(exposure=1.0), rates


@pytest.mark.parametrize(
    ("frequency", "severity"),
    [
        (
            og.GLM("claims ~ s(age) + fuel*power + cred(region) + zone", **FREQUENCY),
            og.GLM("amount ~ s(age) + log(value) + C(doors) + cred(zone)", family="gamma"),
        ),
        (
            og.GLM("claims ~ band(age, [25, 40]) + cred(fuel/region) + s(value)", **FREQUENCY),
            og.GLM("amount ~ band(age, [30]) + poly(power, 2) + fuel*zone", family="lognormal"),
        ),
        (
            og.GLM("claims ~ s(age, exact=True) + age:power + lasso(zone + doors, lam=1e-4)", **FREQUENCY),
            og.Credibility("amount ~ fuel/region", tau=300),
        ),
        (
            og.Credibility("claims ~ region", base=og.GLM("claims ~ fused(age, lam=1e-4)", **FREQUENCY)),
            og.Stagewise("amount ~ power + zone", family="gamma"),
        ),
        (og.GLM("claims ~ cred(region, slope=age)", **FREQUENCY), og.GLM("amount ~ 1", family="gamma")),
    ],
)
def test_the_workbook_alone_gives_the_prices(policies, claims, frequency, severity, tmp_path):
    tariff = og.Tariff(frequency, severity).fit(policies, claims)
    for data in (None, policies[:5000]):
        tariff.rating_tables(data).to_excel(tmp_path / "rates.xlsx")
        quotes, rates = price_from_workbook(tmp_path / "rates.xlsx")
        assert_allclose(rates, tariff.predict(quotes), rtol=1e-9)


def test_tables_hold_the_models_own_intervals_volumes_and_z(policies):
    model = og.GLM("claims ~ C(zone, base='b') + cred(region) + s(value)", **FREQUENCY).fit(policies)
    tables, summary = og.rating_tables(model), model.summary()
    zones = tables["zone"].set_index("zone")
    assert_allclose(
        zones.loc["@x", ["relativity", "lower", "upper"]], summary.loc["zone[@x]", "relativity":], rtol=1e-6
    )
    assert zones.loc["b", "relativity":].tolist() == [1, 1, 1]
    assert_allclose(zones["volume"], policies.groupby("zone")["exposure"].sum()[zones.index])
    assert_allclose(tables["region"]["Z"][:-1], model.credibility_table()["Z"])
    assert_allclose(tables["value"]["volume"].sum(), policies["exposure"].sum())
    assert og.rating_tables(model, values={"value": [1e3, 1e4]})["value"]["value"].tolist()[:2] == [1e3, 1e4]


@pytest.mark.parametrize("link", ["identity", "logit"])
def test_other_links_add_on_their_own_scale(policies, link):
    data = policies.assign(y=policies["claims"] > 0)
    model = og.GLM("y ~ fuel + doors", family="normal" if link == "identity" else "binomial").fit(data)
    tables, rate = og.rating_tables(model), model.predict({"fuel": "diesel", "doors": 2})
    base, first, second = tables.base_rate, tables["fuel"].iloc[0, 2], tables["doors"].iloc[0, 2]
    assert_allclose(
        *(
            (rate, base + first + second)
            if link == "identity"
            else (rate / (1 - rate), base / (1 - base) * first * second)
        )
    )


def test_levels_stay_text(policies, tmp_path):
    tables = og.rating_tables(og.GLM("claims ~ `=zone`", **FREQUENCY).fit(policies.rename(columns={"zone": "=zone"})))
    tables.to_excel(tmp_path / "a.xlsx")
    tables.to_csv(tmp_path / "a.csv")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx")["=zone"]["A"]
    assert {(cell.value, cell.data_type) for cell in cells} == {(text, "s") for text in ["=zone", *ZONES]}
    written = pd.read_csv(tmp_path / "a.csv", dtype=str)
    assert set(written["'=zone"].dropna()) == {"'=1+1", "01000", "'@x", "b"}
    assert float(written["relativity"][0]) == tables.base_rate


def test_a_model_that_is_not_additive_says_so_and_offers_a_surrogate(policies, claims):
    trees = og.BoostedTrees("claims ~ age + power + region", **FREQUENCY).fit(policies)
    tariff = og.Tariff(trees, og.GLM("amount ~ power", family="gamma").fit(claims))
    with pytest.raises(ValueError, match=r"frequency model \(BoostedTrees\) is not additive.*approximate=True"):
        tariff.rating_tables()
    glm = og.surrogate(trees, policies)
    errors = abs(glm.predict(policies) / trees.predict(policies) - 1)
    assert_allclose(glm.approximation_["mean_error"], np.average(errors, weights=policies["exposure"]))
    assert_allclose(glm.predict(policies).sum(), trees.predict(policies).sum())
    assert f"{glm.approximation_['mean_error']:.1%}" in tariff.rating_tables(policies, approximate=True).notes[-1]
    exact = og.Ensemble(og.GLM("claims ~ fuel", **FREQUENCY), 3).fit(policies)
    assert og.surrogate(exact, policies).approximation_["largest_error"] < 1e-6


def test_dislocation_counts_policies_by_band_and_by_segment():
    new, old = pd.Series([70.0, 100, 110, 300, 0]), [100, 100, 100, 200, 0]
    assert og.dislocation(new, old)["policies"].tolist() == [1, 0, 0, 0, 2, 0, 0, 1, 1]
    assert_allclose(og.dislocation(new, old, by=list("aabbb"))["change"], [-0.15, 110 / 300])
    with pytest.raises(og.DataError, match="'old' is 0"):
        og.dislocation([1], [0])


def test_a_factor_keeps_its_volumes_in_rows_that_hold_it_as_numbers():
    model = og.GLM("y ~ limit").fit({"limit": ["1000", "2000", "none"] * 2, "y": [1, 2, 3, 4, 5, 7]})
    assert og.rating_tables(model, {"limit": [2000.0, 2000.0, 1000.0]})["limit"]["volume"].tolist() == [1, 2, 0]
