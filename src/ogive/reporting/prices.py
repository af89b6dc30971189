"""The report of a priced book."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ogive import plots
from ogive.data.sampling import sample_rows
from ogive.pricing.review import Review
from ogive.reporting import sections
from ogive.reporting.models import MOST_ROWS
from ogive.reporting.page import Page, Section, facts, listing, number_format, picture


def price_page(review: Review, run: Mapping[str, str]) -> Page:
    totals, terms, law, tariff = review.totals, review.terms, review.law, review.tariff
    form, level = number_format(totals["pure_premium"], 5), terms.loading.level
    cover = {
        name: "none"
        if term is None
        else f"column {term}"
        if isinstance(term, str)
        else "by policy"
        if np.ndim(term)
        else f"{term:,.10g}"
        for name, term in (("Deductible", terms.deductible), ("Limit", terms.limit))
    }
    verdict = [
        f"These {totals['policies']:,} policies are expected to cost {totals['pure_premium']:{form}} in claims.",
        f"One year in {1 / (1 - level):,.0f}, they cost over {totals['var']:{form}}, and then "
        f"{totals['tvar']:{form}} on average.",
        f"With loadings the premium is {totals['premium']:{form}}, which claims pass with a chance of "
        f"{totals['chance_of_loss']:.1%}.",
        "Policies are taken as independent, so catastrophes and inflation are left out"
        + ("." if terms.parameter_risk else ", and so is any error in the fitted models."),
    ]
    levels = np.array([0.5, 0.75, 0.9, 0.95, 0.99, 0.995, 0.999])
    risks = pd.DataFrame(
        {
            "level": levels,
            "VaR": law.ppf(levels),
            "TVaR": law.tvar(levels),
            "stop-loss premium at the VaR": law.layer(law.ppf(levels)),
        }
    )
    pictures = [picture(plots.exceedance, law, level, wide=True)] if totals["pure_premium"] else []
    parts = [
        Section("The book's total", (), pictures, [facts(review.headlines()), listing(risks, "", {"level": ".1%"})])
    ]
    if review.segments is not None:
        table, note = sections.largest(review.segments, "pure_premium")
        text = (
            "What each segment pays, on average, in the years beyond the VaR. Its capital is that less its pure "
            "premium."
        )
        shown = table.rename(
            columns={"pure_premium": "pure premium", "tvar": "TVaR", "capital_share": "share"}
        ).reset_index(names=f"{review.by} ")
        parts.append(
            Section("Capital by segment", [text], (), [listing(shown, f"{review.by}{note}", {"share": ".1%"})])
        )
    if review.dislocation is not None:
        moves = listing(review.dislocation.reset_index(), "", {"share": ".1%", "change": "+.1%"})
        parts.append(
            Section("Dislocation", [f"Policies by the change from {review.incumbent} to the new premium."], (), [moves])
        )
    try:
        parts.append(sections.relativities("Before any deductible, limit or loading, the tariff", review.rating))
    except ValueError as error:
        parts.append(Section("Relativities", [str(error)]))
    models, some = {"frequency": tariff.frequency, "severity": tariff.severity}, sample_rows(review.table, MOST_ROWS, 0)
    columns = [name for model in models.values() for name in model.fitted_.columns]
    if tariff.frequency.roles_.names <= set(some.names) and some.column(tariff.frequency.roles_.response).notna().all():
        used = [name for name in tariff.frequency.fitted_.columns if name not in tariff.frequency.roles_.names]
        parts.append(
            sections.actual_against_expected(
                "the frequency model", sections.Scored(tariff.frequency.recorded(some)), used
            )
        )
    if tariff.severity.roles_.exposure is not None:
        some = some.with_column(tariff.severity.roles_.exposure, pd.Series(np.ones(len(some))))
    described = {name.capitalize(): model.fitted_.describe() for name, model in models.items()}
    parts += [
        sections.uncertainty(models, some),
        sections.how_to_repeat(review.table, columns, {**run, **described, **cover, "Loading": repr(terms.loading)}),
    ]
    return Page("Prices and portfolio risk", verdict, parts)
