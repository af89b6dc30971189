"""`report`: the page that suits what it is given."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ogive.comparison import compare
from ogive.comparison.scores import far_behind
from ogive.data.table import as_table
from ogive.forecast import Autoregression
from ogive.models import Credibility, Model
from ogive.pricing import Tariff
from ogive.pricing.review import Review, Terms
from ogive.reporting.forecasts import forecast_page
from ogive.reporting.models import comparison_page, credibility_page
from ogive.reporting.page import Page
from ogive.reporting.prices import price_page


def report(subject: Any, data: Any, path: str | os.PathLike[str], **options: Any) -> Path:
    """Write one HTML page that needs no network, and return its path.

    Parameters
    ----------
    subject
        A fitted model or a dict of them, with held-out `data`; a `Credibility` with its own rows; an `Autoregression`
        with its series; or a `Tariff` with its policies.
    **options
        For a forecaster, those of `simulate`. For a tariff: `deductible`, `limit`, `loading`, `parameter_risk`, and the
        columns `by` and `incumbent`. For models, those of `compare`.

    Examples
    --------
    >>> import tempfile, ogive as og
    >>> houses = og.datasets.simulate_houses()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report(og.Credibility("price ~ block").fit(houses), houses, f"{folder}/houses.html").name
    'houses.html'
    """
    if isinstance(subject, Autoregression):
        history = subject._history(data)
        horizon = options.pop("horizon", max(min(len(history) // 5, 250), 1))
        forecast = subject.simulate(horizon, series=history, **options)
        page = forecast_page(
            subject, history, forecast, {"Seed": str(options.get("random_state", subject.random_state))}
        )
    elif isinstance(subject, Tariff):
        by, incumbent = options.pop("by", None), options.pop("incumbent", None)
        page = price_page(Review(subject, subject._table(data), Terms(**options), by, incumbent), {})
    elif isinstance(subject, Credibility) and not options:
        page = credibility_page(subject, subject._table(data), {})
    else:
        page = _compared(subject if isinstance(subject, Mapping) else {type(subject).__name__: subject}, data, options)
    page.save(path)
    return Path(path)


def _compared(field: Mapping[str, Any], data: Any, options: dict[str, Any]) -> Page:
    models, table = {name: model for name, model in field.items() if isinstance(model, Model)}, as_table(data)
    for model in models.values():
        model._require_fitted()
    scores = compare(field, table, **options)
    own = scores.loc[list(models)]
    sound = own[own["tail_ok"].astype(bool)]
    contenders = sound[~far_behind(own)[sound.index]]
    winner = str(contenders["log_score"].idxmin()) if len(contenders) else None
    reasons = [f"{winner} has the best log score of the models that pass the tail check."] * (
        len(own) > 1 and bool(winner)
    )
    if len(sound) and winner is None:
        reasons.append(f"The models that pass the tail check are far behind {own['log_score'].idxmin()}.")
    if len(sound) < len(own):
        reasons.append(f"Failed the tail check: {', '.join(map(str, own.index.difference(sound.index)))}.")
    tied = sound.index[sound["log_score"] - scores["log_score"].min() <= 2 * sound["log_score_se"]].difference([winner])
    reasons += [f"Within two standard errors of the best: {', '.join(map(str, tied))}."] * bool(len(tied))
    seeds = ", ".join(dict.fromkeys(str(model.random_state) for model in models.values()))
    return comparison_page(models, scores, winner, reasons, (table, table), {"Seed": seeds})
