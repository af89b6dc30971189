from types import SimpleNamespace

import pandas as pd

import ogive as og


def test_the_french_data_are_joined_and_recounted(monkeypatch):
    levels = {"Area": "D", "VehBrand": "B12", "VehGas": "'Regular'", "Region": "R82"}
    policies = pd.DataFrame({"IDpol": [3.0, 1.0, 5.0], "ClaimNb": [1, 1, 6], "Exposure": [1.5, 0.2, 1], **levels})
    frames = {
        41214: policies.astype({"Area": "category"}),
        41215: pd.DataFrame({"IDpol": [3, 3, 9, *[5] * 6], "ClaimAmount": range(1, 10)}),
    }
    monkeypatch.setattr(
        "sklearn.datasets.fetch_openml", lambda *, data_id, as_frame, data_home: SimpleNamespace(frame=frames[data_id])
    )
    policies, claims = og.datasets.fetch_fremtpl2()
    assert policies[["IDpol", "ClaimNb", "Exposure", "VehGas"]].to_numpy().tolist() == [
        [1, 0, 0.2, "Regular"],
        [3, 2, 1, "Regular"],
    ]
    assert claims["ClaimAmount"].tolist() == [1, 2, 4, 5, 6, 7, 8, 9]
    assert claims["Exposure"][0] == 1.5
