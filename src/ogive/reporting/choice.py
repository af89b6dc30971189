"""`report`: the page that suits what it is given."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ogive.comparison import compare
from ogive.comparison.scores import far_behind
from ogive.data.frames import as_dataset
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
        history = subject.read(data)
        horizon = options.pop("horizon", max(min(len(history) // 5, 250), 1))
        forecast = subject.simulate(horizon, series=history, **options)
        page = forecast_page(
            subject, history, forecast, {"Seed": str(options.get("random_state", subject.random_state))}
        )
    elif isinstance(subject, Tariff):
        by, incumbent = options.pop("by", None), options.pop("incumbent", None)
        page = price_page(Review(subject, subject.fits()[0].read(data), Terms(**options), by, incumbent), {})
    elif isinstance(subject, Credibility) and not options:
        page = credibility_page(subject, subject.fitted_.read(data), {})
    else:
        page = _compared(subject if isinstance(subject, Mapping) else {type(subject).__name__: subject}, data, options)
    page.save(path)
    return Path(path)


def _compared(field: Mapping[str, Any], data: Any, options: dict[str, Any]) -> Page:
    models, table = {name: model for name, model in field.items() if isinstance(model, Model)}, as_dataset(data)
    for model in models.values():
        check_is_fitted(model, msg="This %(name)s is not fitted yet. Call fit first.")
    scores = compare(field, table, **options)
    own = scores.loc[list(models)]
    sound = own[own["tail_ok"].astype(bool)]
    contenders = sound[~far_behind(own)[sound.index]]
    winner = str(contenders["log_score"].idxmin()) if len(contenders) else None
    reasons = []
    if winner and len(own) > 1:
        reasons.append(f"{winner} has the best log score of the models that pass the tail check.")
    if len(sound) and winner is None:
        reasons.append(f"The models that pass the tail check are far behind {own['log_score'].idxmin()}.")
    if len(sound) < len(own):
        reasons.append(f"Failed the tail check: {', '.join(map(str, own.index.difference(sound.index)))}.")
    tied = sound.index[sound["log_score"] - scores["log_score"].min() <= 2 * sound["log_score_se"]].difference([winner])
    if len(tied):
        reasons.append(f"Within two standard errors of the best: {', '.join(map(str, tied))}.")
    seeds = ", ".join(dict.fromkeys(str(model.random_state) for model in models.values()))
    return comparison_page(models, scores, winner, reasons, (table, table), {"Seed": seeds})
