"""The French motor third-party liability data, freMTPL2, from OpenML."""

from pathlib import Path

import pandas as pd

_POLICIES, _CLAIMS = 41214, 41215


def fetch_fremtpl2(data_home: str | Path | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The policies, and the claims joined to their policies. scikit-learn downloads and caches them.

    The data are from CASdatasets (Dutang and Charpentier). They are prepared as in Wüthrich and Merz (2023):
    `ClaimNb` is recounted from the claims, policies with more than five are dropped, and `Exposure` is capped at 1.
    The claims keep their policies' columns as published; those with no policy are dropped.
    """
    from sklearn.datasets import fetch_openml

    home = None if data_home is None else str(data_home)
    policies, claims = (
        fetch_openml(data_id=i, as_frame=True, data_home=home).frame.astype({"IDpol": "int64"})
        for i in (_POLICIES, _CLAIMS)
    )
    for name in ("Area", "VehBrand", "VehGas", "Region"):
        # The ARFF file quotes some of its levels.
        policies[name] = policies[name].astype(str).str.strip("'")
    claims = claims.merge(policies.drop(columns="ClaimNb"), on="IDpol")
    policies["ClaimNb"] = policies["IDpol"].map(claims["IDpol"].value_counts()).fillna(0).astype("int64")
    policies = policies[policies["ClaimNb"] <= 5].sort_values("IDpol", ignore_index=True)
    return policies.assign(Exposure=policies["Exposure"].clip(upper=1)), claims
