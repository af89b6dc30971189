"""Data drawn from known laws."""

import numpy as np
import pandas as pd

from ogive.arrays import floats, sum_by
from ogive.distributions import Distribution, LogNormal, Lomax, Mixture, Poisson
from ogive.seeds import generator_of

_REGIONS = pd.Series(0.2 * np.sin(1.7 * np.arange(20) ** 2), [f"R{i:02}" for i in range(1, 21)])


def _drivers(rows: int, generator: np.random.Generator) -> pd.DataFrame:
    sizes = 1 / np.arange(2, 22)
    return pd.DataFrame(
        {
            "age": 18 + np.floor(70 * generator.beta(1.7, 2.6, rows)).astype(int),
            "power": np.round(generator.lognormal(4.3, 0.3, rows)).astype(int),
            "fuel": generator.choice(["diesel", "petrol"], rows, p=[0.4, 0.6]),
            "region": generator.choice(_REGIONS.index.to_numpy(), rows, p=sizes / sizes.sum()),
        }
    )


def _risk(data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    youth, power = np.exp(-(floats(data["age"]) - 18) / 9), np.log(floats(data["power"]) / 75)
    return youth, power, floats(_REGIONS[data["region"]])


def true_claim_count(policies: pd.DataFrame) -> Distribution:
    """The law behind `simulate_motor`: young drivers claim more, above all in powerful cars."""
    youth, power, region = _risk(policies)
    diesel = floats(policies["fuel"] == "diesel")
    return Poisson(
        floats(policies["exposure"])
        * 0.09
        * np.exp(1.3 * youth + 0.3 * power + 2 * youth * power + 0.15 * diesel + region)
    )


def true_claim_size(claims: pd.DataFrame) -> Distribution:
    """The law behind `simulate_claims`: windscreens, repairs, and rare injuries with a heavy tail."""
    youth, power, region = _risk(claims)
    repairs = LogNormal(7.3 + 0.6 * power + 0.3 * youth + 1.5 * youth * power + region, 0.55)
    weights = np.column_stack([0.35 - 0.25 * youth, np.full(len(youth), 0.62), 0.03 + 0.05 * youth])
    return Mixture([LogNormal(5.8 + 0.2 * power, 0.2), repairs, Lomax(2.6, 25_000)], weights)


def simulate_motor(rows: int = 50_000, random_state: int | None = 0) -> pd.DataFrame:
    """Motor policies, with their years of exposure, number of claims and total amount.

    Examples
    --------
    >>> simulate_motor(100).columns.tolist()
    ['age', 'power', 'fuel', 'region', 'exposure', 'claims', 'amount']
    """
    generator = generator_of(random_state)
    policies = _drivers(rows, generator).assign(exposure=np.minimum(np.ceil(generator.uniform(0, 200, rows)) / 100, 1))
    counts = true_claim_count(policies).sample(1, generator)[0].astype(int)
    owners = np.repeat(np.arange(rows), counts)
    sizes = true_claim_size(policies.iloc[owners]).sample(1, generator)[0]
    return policies.assign(claims=counts, amount=sum_by(owners, sizes, rows).round(2))


def simulate_claims(rows: int = 20_000, random_state: int | None = 0) -> pd.DataFrame:
    """Single motor claims.

    Examples
    --------
    >>> simulate_claims(100).columns.tolist()
    ['age', 'power', 'fuel', 'region', 'amount']
    """
    generator = generator_of(random_state)
    claims = _drivers(rows, generator)
    return claims.assign(amount=np.maximum(true_claim_size(claims).sample(1, generator)[0].round(2), 0.01))


def simulate_houses(rows: int = 1000, random_state: int | None = 0) -> pd.DataFrame:
    """House prices in 50 blocks of very unequal size: mean 500, with spreads of 20 between blocks and 30 within.

    Examples
    --------
    >>> simulate_houses().shape
    (1000, 2)
    """
    generator = generator_of(random_state)
    sizes, effects = 1 / np.arange(1, 51), generator.normal(0, 20, 50)
    # Every block has a sale among the first rows, so that they can train a model with a plain factor.
    blocks = np.concatenate([np.arange(50), generator.choice(50, rows, p=sizes / sizes.sum())])[:rows]
    return pd.DataFrame(
        {"block": [f"B{b + 1:02}" for b in blocks], "price": 500 + effects[blocks] + generator.normal(0, 30, rows)}
    )
