"""`ogive demo`, `ogive compare` and `ogive fit`."""

import textwrap
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from ogive import datasets
from ogive.cli.outputs import PAGES, check_outputs
from ogive.cli.printing import print_json, progress, records, tell
from ogive.cli.reading import Arguments, how_it_ran, read_with_roles
from ogive.comparison.candidates import fit_to_all
from ogive.comparison.contest import Contest, run_contest
from ogive.comparison.plan import Plan, make_plan
from ogive.comparison.table import Competitor
from ogive.data.rows import Roles
from ogive.data.sampling import sample_rows
from ogive.data.table import Dataset, Table
from ogive.errors import DataError
from ogive.files.reading import answering_to, find_column
from ogive.storage import save
from ogive.terms.formula import offset_in, parse, split_formula
from ogive.terms.offsets import offset_columns

#: Of a file that is read in chunks, about this many rows are compared on.
_SAMPLE = 2_000_000


def demo(given: Arguments) -> None:
    check_outputs({"--report": (given.report, PAGES)}, [])
    claims = datasets.simulate_claims(random_state=given.seed)
    tell(f"{len(claims):,} simulated motor claims. The row 'truth' is the law that made them: the score to aim for.")
    plan = make_plan(Table.of(claims), Roles("amount"), random_state=given.seed)
    _show(_contest(plan, given, {"truth": datasets.true_claim_size(claims[plan.held_out])}), given)


def compare(given: Arguments) -> None:
    check_outputs({"--report": (given.report, PAGES)}, [given.file])
    table, roles = _read(given)
    prices = find_column(table, given.incumbent)
    _show(_contest(_plan(table, roles, given, prices), given, {"incumbent": prices} if prices else {}), given)


def fit(given: Arguments) -> None:
    check_outputs({"--output": (given.output, ())}, [given.file])
    if given.model is not None and given.models is not None:
        raise DataError("Give --model to fit one, or --models to choose among several, but not both.")
    table, roles = _read(given)
    name, plan = given.model and given.model.strip().lower(), _plan(table, roles, given, None, given.model is None)
    field = None
    if name is None:
        _show(contest := _contest(plan, given, {}), given)
        if (name := contest.winner) is None:
            raise DataError("There is no winner, so no model was saved. To save one anyway, name it with --model.")
        field = list(contest.models)
    else:
        _describe(plan, print)
    with progress() as update:
        update(f"Fitting {name} to all {len(table):,} rows")
        model = fit_to_all(name, plan, table, given.seed, field)
    if name == "glm" and model.formula_ != plan.formula:
        print(f"Those terms had no finite fit, so more were shrunk: {model.formula_}")
    save(model, given.output)
    print(f"Saved {name} to {given.output}")


def _read(given: Arguments) -> tuple[Dataset, Roles]:
    """The formula's names match the columns as loosely as those of the options do."""
    table, roles = read_with_roles(given)
    if given.formula is None:
        return table, roles
    response, right = split_formula(given.formula)
    if find_column(table, response) == roles.response:
        given.formula = right
    named = [*parse(f"~ {right}").columns, *offset_columns(Roles(roles.response, offset_formula=offset_in(right)))]
    return answering_to(table, named), roles


def _plan(table: Dataset, roles: Roles, given: Arguments, prices: str | None, holds_out: bool = True) -> Plan:
    table = table.reserving([] if prices is None else [prices])
    some = table if isinstance(table, Table) else sample_rows(table, _SAMPLE if holds_out else _SAMPLE // 8, given.seed)
    if len(some) < len(table):
        tell(f"Choosing on a random {len(some):,} of the {len(table):,} rows.")
    test_column = find_column(table, given.test_column)
    share = len(some) / len(table)
    return make_plan(some, roles, given.formula, given.family, test_column, given.seed, holds_out, share)


def _describe(plan: Plan, say: Callable[[str], None]) -> None:
    say(f"Formula: {plan.formula}")
    say(f"Family: {plan.family}")
    for name, reason in plan.left_out.items():
        say(f"Left out {name} as {reason}.")


def _say(given: Arguments) -> Callable[[str], None]:
    return tell if getattr(given, "as_json", False) else print


def _contest(plan: Plan, given: Arguments, others: Mapping[str, Competitor]) -> Contest:
    _describe(plan, say := _say(given))
    say(f"Rows: {np.count_nonzero(~plan.held_out):,} to fit and {np.count_nonzero(plan.held_out):,} held out")
    names = None if given.models is None else [name.strip().lower() for name in given.models.split(",")]
    budget = getattr(given, "time_budget", None)
    with progress() as update:
        contest = run_contest(plan, names, np.inf if budget is None else budget, others, given.seed, update)
    for line in [*contest.notes, *(f"{name} failed: {error}" for name, error in contest.failures.items())]:
        tell(line)
    if contest.skipped:
        say(f"Not tried within the time budget: {', '.join(contest.skipped)}")
    return contest


def _show(contest: Contest, given: Arguments) -> None:
    table, plan = contest.table, contest.plan
    if getattr(given, "as_json", False):
        print_json(dict(zip(table.index, records(table.assign(winner=table.index == contest.winner)), strict=True)))
    else:
        print(f"\n{_shown(table)}\n\n{_key(contest)}\n")
    _say(given)("\n".join([f"Winner: {contest.winner or 'none'}", *contest.reasons]))
    if getattr(given, "report", None) is not None:
        from ogive.reporting.models import comparison_page

        run = how_it_ran(given) | {"Held out": f"{np.count_nonzero(plan.held_out):,} rows"}
        run |= {f"Left out {name}": reason for name, reason in plan.left_out.items()}
        run |= {f"Failed: {name}": str(error) for name, error in contest.failures.items()}
        run |= {"Warnings": " ".join(contest.notes)} if contest.notes else {}
        models = {name: contest.models[name] for name in table.index if name in contest.models}
        tables = plan.table, plan.table.take(np.flatnonzero(plan.held_out))
        comparison_page(models, table, contest.winner, contest.reasons, tables, run).save(given.report)
        tell(f"Wrote {given.report}")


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
