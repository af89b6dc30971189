"""Fits a field of models, and names the one to use."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from ogive.arrays import dot
from ogive.comparison.candidates import CANDIDATES, FIT_ORDER, STACKED, field_for, fit_candidate
from ogive.comparison.plan import Plan
from ogive.comparison.scores import far_behind
from ogive.comparison.table import Competitor, compare
from ogive.data.rows import read_rows
from ogive.data.table import Table
from ogive.errors import collecting_warnings
from ogive.families import Support
from ogive.families.choosing import look_like_counts
from ogive.jobs import side_by_side
from ogive.models import Model

#: How far a model's total on its training rows may be from the observed one.
_BALANCE = 0.05


@dataclass
class Contest:
    plan: Plan
    models: dict[str, Model] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    #: Why a candidate has no scores.
    failures: dict[str, Exception] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    winner: str | None = None
    reasons: list[str] = field(default_factory=list)


def run_contest(
    plan: Plan,
    names: Sequence[str] | None = None,
    time_budget: float = np.inf,
    others: Mapping[str, Competitor] | None = None,
    random_state: int = 0,
    progress: Callable[[str, float], None] = lambda *_: None,
) -> Contest:
    """`others` are scored beside the candidates, on the held-out rows, but cannot win."""
    names = field_for(plan, names)
    training, held_out = (plan.table.take(np.flatnonzero(mask)) for mask in (~plan.held_out, plan.held_out))
    contest, deadline, balance = Contest(plan), time.time() + time_budget, {}
    for wave in ([name for name in wave if name in names] for wave in FIT_ORDER):
        earlier = dict(contest.models)
        # The stack fits its members again, so its cost is known beforehand.
        latest = deadline - sum(contest.seconds.get(member, 0) for member in STACKED) * (wave == ["stack"])
        needed = [] if set(earlier) - {"baseline"} else wave[:1]
        if wave and (needed or time.time() <= latest):
            progress(f"Fitting {', '.join(wave)}", (len(earlier) + len(contest.failures)) / (len(names) + 1))
        attempt = partial(_attempt, plan, earlier, training, held_out, random_state)
        jobs = [(name, np.inf if name in needed else latest) for name in wave]
        for name, (outcome, notes) in zip(wave, side_by_side(attempt, jobs, len(training)), strict=True):
            contest.notes += dict.fromkeys(f"{name}: {note}" for note in notes)
            if outcome is None:
                contest.skipped.append(name)
            elif isinstance(outcome, Exception):
                contest.failures[name] = outcome
            else:
                contest.models[name], balance[name], contest.seconds[name] = outcome
    if not set(contest.models) - {"baseline"} and contest.failures:
        raise next(iter(contest.failures.values()))
    progress("Scoring", len(names) / (len(names) + 1))
    scored: dict[str, Competitor] = {name: contest.models[name] for name in CANDIDATES if name in contest.models}
    # On amounts in whole thousands, a narrow spike at each would otherwise buy any log score.
    y = read_rows(plan.table, plan.roles).y
    is_rounded = not plan.support.is_count and look_like_counts(y, y)
    contest.table = compare(scored | dict(others or {}), held_out, resolution=1.0 if is_rounded else None)
    contest.table["training_balance"] = pd.Series(balance)
    contest.table["seconds"] = pd.Series(contest.seconds)

    def rescore(some: list[str]) -> pd.DataFrame:
        return compare({name: scored[name] for name in some}, held_out, resolution=contest.table.attrs["resolution"])

    flat, glm = (getattr(contest.models.get(name), "aic_", np.nan) for name in ("baseline", "glm"))
    must_balance = plan.support is not Support.REAL
    contest.winner, contest.reasons = choose(contest.table.loc[list(scored)], must_balance, rescore, glm < flat - 10)
    return contest


def _attempt(
    plan: Plan, earlier: dict[str, Model], training: Table, held_out: Table, seed: int, job: tuple[str, float]
) -> tuple[tuple[Model, float, float] | Exception | None, list[str]]:
    """The model, its balance and its seconds; or why it failed; or None if it is too late to start. Then warnings."""
    (name, latest), begun = job, time.time()
    if begun > latest:
        return None, []
    with collecting_warnings() as notes:
        try:
            model, rows = fit_candidate(name, plan, earlier, training, seed), read_rows(training, plan.roles)
            balance = dot(rows.weights, model.predict(training)) / (dot(rows.weights, rows.y) or np.nan)
            model.recorded(held_out)
        except Exception as error:
            return error, notes
    return (model, balance, time.time() - begun), notes


def choose(
    table: pd.DataFrame, must_balance: bool, rescore: Callable[[list[str]], pd.DataFrame], rating_pays: bool = False
) -> tuple[str | None, list[str]]:
    """The simplest sound model whose log score is within two standard errors of the best sound one's.

    One that is far behind the best of all never wins.

    The rows of `table` run from simple to complex. `rescore` gives the table for some of them alone. With rare
    claims, held-out rows often cannot tell the GLM from the baseline; `rating_pays` says that the training rows can.
    """
    unbalanced = must_balance & (abs(table["training_balance"] - 1) > _BALANCE)
    bad_tail = ~table["tail_ok"].astype(bool)
    reasons = [
        f"{fault}: {', '.join(table.index[failed])}."
        for fault, failed in (("Off the training total by over 5%", unbalanced), ("Failed the tail check", bad_tail))
        if failed.any()
    ]
    sound = table[~unbalanced & ~bad_tail & np.isfinite(table["log_score"])]
    if sound.empty:
        return None, [
            f"No model passes both checks. The best log score is that of {table['log_score'].idxmin()}.",
            *reasons,
        ]
    if (sound := sound[~far_behind(table)[sound.index]]).empty:
        leader = table["log_score"].idxmin()
        return None, [
            f"{leader} has the best log score but fails a check. Those that pass are far behind it.",
            *reasons,
        ]
    best = str(sound["log_score"].idxmin())
    if best != table["log_score"].idxmin() and len(sound) > 1:
        sound = rescore(list(sound.index))
    behind = sound["log_score"] - sound["log_score"].min()
    tied = list(sound.index[behind <= 2 * sound["log_score_se"]])
    if rating_pays and tied[:2] == ["baseline", "glm"]:
        tied.remove("baseline")
        reasons.insert(0, "The baseline ties on the held-out rows, but the training rows clearly favour the GLM.")
    winner = str(tied[0])
    if winner == best:
        return winner, [
            f"{winner} has the best log score of the models that pass the balance and tail checks.",
            *reasons,
        ]
    gap = f"{behind[winner]:.2g} behind {best}, with a standard error of {sound['log_score_se'][winner]:.2g}"
    return winner, [f"{winner} is the simplest sound model that ties with the best: its log score is {gap}.", *reasons]
