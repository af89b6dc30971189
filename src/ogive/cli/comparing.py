"""`ogive compare` and `ogive demo`."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ogive import datasets
from ogive.cli.printing import print_json, progress, records, tell
from ogive.comparison.contest import Contest, run_contest
from ogive.comparison.plan import Plan, make_plan
from ogive.comparison.table import Competitor
from ogive.data.rows import Roles
from ogive.data.table import as_table


def run_demo(models: str | None, as_json: bool, seed: int) -> None:
    claims = datasets.simulate_claims(random_state=seed)
    tell(f"{len(claims):,} simulated motor claims. The row 'truth' is the law that made them: the score to aim for.")
    plan = make_plan(as_table(claims), Roles("amount"), random_state=seed)
    run(plan, models, None, {"truth": datasets.true_claim_size(claims[plan.held_out])}, as_json, seed)


def run(
    plan: Plan, models: str | None, budget: float | None, others: Mapping[str, Competitor], as_json: bool, seed: int
) -> None:
    say = tell if as_json else print
    say(f"Formula: {plan.formula}")
    say(f"Family: {plan.family}")
    for name, reason in plan.left_out.items():
        say(f"Left out {name} as {reason}.")
    say(f"Rows: {np.count_nonzero(~plan.held_out):,} to fit and {np.count_nonzero(plan.held_out):,} held out")
    names = None if models is None else [name.strip().lower() for name in models.split(",")]
    with progress() as update:
        contest = run_contest(plan, names, np.inf if budget is None else budget, others, seed, update)
    for line in [*contest.notes, *(f"{name} failed: {error}" for name, error in contest.failures.items())]:
        tell(line)
    if contest.skipped:
        say(f"Not tried within the time budget: {', '.join(contest.skipped)}")
    table = contest.table
    if as_json:
        print_json(dict(zip(table.index, records(table.assign(winner=table.index == contest.winner)), strict=True)))
    else:
        print(f"\n{_shown(table)}\n\n{_key(contest)}\n")
    say("\n".join([f"Winner: {contest.winner or 'none'}", *contest.reasons]))


def _shown(table: pd.DataFrame) -> str:
    def column(name: str, form: str) -> "pd.Series[str]":
        return table[name].map(lambda value: "" if pd.isna(value) else format(value, form))

    def decimals(name: str, digits: int) -> str:
        size = abs(table[name][np.isfinite(table[name])]).max()
        return f",.{int(np.clip(digits - 1 - np.floor(np.log10(size)), 0, 12)) if size > 0 else 0}f"

    shown = {
        "log score": column("log_score", decimals("log_score", 5)),
        "s.e.": column("log_score_se", decimals("log_score", 5)),
        "CRPS": column("crps", decimals("crps", 5)),
        "deviance": column("deviance", decimals("deviance", 5)),
        "A/E": column("actual_over_expected", ".3f"),
        "in 90%": column("coverage_90", ".1%"),
        "over 99%": column("exceed_99", ".2%"),
        "layer": column("layer_predicted", decimals("layer_predicted", 3)),
        "tail": table["tail_ok"].astype(object).map({True: "ok", False: "fails"}).fillna(""),
        "Gini": column("gini", ".3f"),
    }
    return pd.DataFrame(shown).rename_axis(None).to_string()


def _key(contest: Contest) -> str:
    table, (attachment, limit) = contest.table, contest.table.attrs["layer"]
    observed, error = table["layer_observed"].iloc[0], table["layer_se"].iloc[0]
    interval = " Log scores are of the response to the nearest 1." if table.attrs["resolution"] else ""
    return textwrap.fill(
        f"Lower is better for the log score, CRPS and {table.attrs['deviance']} deviance; s.e. is that of the gap to "
        f"the best log score.{interval} The layer is {limit:,.6g} xs {attachment:,.6g}, which cost {observed:,.3g} "
        f"per row, with a standard error of {error:,.2g}.",
        width=90,
    )
