"""The reports of a comparison, and of a credibility model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ogive import diagnostics, plots
from ogive.data.sampling import sample_rows
from ogive.data.table import Dataset
from ogive.models import Credibility, Model
from ogive.models.credibility.estimator import Structure
from ogive.models.linear.reporting import Statistics
from ogive.pricing import rating_tables
from ogive.reporting import sections
from ogive.reporting.page import Page, Section, facts, listing, number_format, picture

#: Diagnostics are drawn from at most this many rows.
MOST_ROWS = 1_000_000


def comparison_page(
    models: Mapping[str, Model],
    scores: pd.DataFrame,
    winner: str | None,
    reasons: Sequence[str],
    tables: tuple[Dataset, Dataset],
    run: Mapping[str, str],
) -> Page:
    """`tables` are all the rows, and those that were scored."""
    name = winner or str(scores["log_score"][list(models)].idxmin())
    whole, table, model = tables[0], sample_rows(tables[1], MOST_ROWS, 0), models[name]
    scored, row = sections.Scored(model.recorded(table)), scores.loc[name]
    columns = [
        column
        for each in (model, *models.values())
        for column in each.fitted_.columns
        if column not in each.roles_.names
    ]
    columns = list(dict.fromkeys(columns))
    verdict = [f"Use {winner}." if winner else "No model can be recommended.", *reasons]
    if not scores["tail_ok"].dropna().all():
        verdict.append("A model that fails the tail check misprices large losses, even if its averages are right.")
    verdict.append(
        f"On {scores.attrs['rows']:,} scored rows, the actual total was {row['actual_over_expected']:.1%} of "
        f"what {name} "
        f"expected, give or take {2 * row['actual_over_expected_se']:.1%}. Its 90% intervals held "
        f"{row['coverage_90']:.1%} "
        f"of the outcomes, and {row['exceed_99']:.2%} passed its 99% quantiles."
    )
    additive = [
        own for own in (name, *models) if models[own].fitted_.tabular_layers() and models[own].fitted_.formula.terms
    ]
    lifts = [picture(plots.lift, diagnostics.lift(scored, None))]
    if rivals := [own for own in (*additive, *models) if own != name and models[own].roles_ == model.roles_]:
        both = diagnostics.double_lift(scored, models[rivals[0]], table)
        lifts.append(picture(plots.double_lift, both, title=f"Double lift: {name} first, {rivals[0]} second"))
    parts = [
        _scores(scores, winner),
        sections.calibration(name, scored),
        sections.actual_against_expected(name, scored, columns),
        Section(
            "Lift",
            [f"Rows in bins of equal volume. The more steeply the actual rates rise, the better {name} sorts risks."],
            lifts,
        ),
    ]
    if additive:
        parts.append(sections.relativities(f"The model {additive[0]}", rating_tables(rated := models[additive[0]])))
        if tiers := _credibility_tables(rated):
            parts.append(sections.credibility(tiers, rated.variances_))
    described = {f"Model {own}": each.fitted_.describe() for own, each in models.items()}
    parts += [
        sections.uncertainty(models, table),
        sections.how_to_repeat(whole, [*sorted(model.roles_.names), *columns], {**run, **described}),
    ]
    return Page(f"Models of {model.roles_.response}", verdict, parts)


def _credibility_tables(model: Model) -> dict[str, pd.DataFrame]:
    if isinstance(report := model.learnt.report, Structure):
        return dict(report.tables)
    names = report.levels if isinstance(report, Statistics) else ()
    return {name: model.credibility_table(name) for name in names if not name.startswith("exact(")}


def _scores(scores: pd.DataFrame, winner: str | None) -> Section:
    shown, formats = {"model": scores.index.astype(str).to_numpy()}, dict[str, str]()
    for column, name in {"log_score": "log score", "crps": "CRPS", "deviance": "deviance"}.items():
        # Spaces keep the three columns of errors apart.
        error = "s.e." + " " * len(shown)
        shown |= {name: scores[column].to_numpy(), error: scores[f"{column}_se"].to_numpy()}
        formats |= dict.fromkeys((name, error), number_format(scores[column], 5))
    others = {
        "actual_over_expected": "actual / expected",
        "coverage_90": "in 90% interval",
        "exceed_99": "over 99% quantile",
        "gini": "Gini",
    }
    shown |= {name: scores[column].to_numpy() for column, name in others.items()}
    shown["tail check"] = scores["tail_ok"].astype(object).map({True: "passes", False: "fails"}).to_numpy()
    formats |= dict(zip(others.values(), (".3f", ".1%", ".2%", ".3f"), strict=True))
    text = (
        f"Lower is better for the log score, the CRPS and the {scores.attrs['deviance']} deviance. Each s.e. is "
        "the standard "
        "error of the gap to the best model, so a gap of under twice that may be chance. The log score and "
        "CRPS judge the "
        "whole distribution, and the deviance only the mean."
    )
    return Section("Scores", [text], (), [listing(pd.DataFrame(shown), "", formats, winner)])


def credibility_page(model: Credibility, table: Dataset, run: Mapping[str, str]) -> Page:
    name, lowest = list(model.learnt.report.tables)[-1], model.credibility_table()
    z, estimates = lowest["Z"], lowest["estimate"]
    if model.variances_[name]:
        verdict = [
            f"The levels of {name} differ by more than chance: their estimates run from {estimates.min():,.5g} "
            f"to {estimates.max():,.5g}.",
            f"A level's own experience gets a weight of {z.min():.0%} to {z.max():.0%}, and {np.median(z):.0%} "
            "for a typical one.",
        ]
    else:
        verdict = [f"The levels of {name} differ by no more than chance, so none gets a rate of its own."]
    relative = ", relative to the base," if model.fitted_.has_start else ""
    verdict.append(f"The collective mean{relative} is {model.collective_:,.6g}.")
    some = sample_rows(table, MOST_ROWS, 0)
    scored = sections.Scored(model.recorded(some))
    variances = {
        ("Within levels" if own == "residual" else f"Between {own}"): f"{value:,.7g}"
        for own, value in model.variances_.items()
    }
    parts = [
        Section("Variances", [f"Estimated by the {model.learnt.report.method} method."], (), [facts(variances)]),
        sections.credibility(model.learnt.report.tables, model.variances_),
        sections.actual_against_expected("the model", scored, model.fitted_.formula.columns),
        sections.calibration("the model, here judged on the rows that it was fitted to,", scored),
        sections.uncertainty({"credibility": model}, some),
        sections.how_to_repeat(
            table,
            [model.roles_.response, *model.fitted_.columns, *model.roles_.names],
            {**run, "Model": model.fitted_.describe()},
        ),
    ]
    return Page(f"Credibility of {model.roles_.response} by {name}", verdict, parts)
