"""Walks many paths forward together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ogive.arrays import Array, floats
from ogive.distributions import Distribution, StudentT
from ogive.errors import FitError
from ogive.forecast.memory import Features, Memory
from ogive.forecast.one_step import OneStep, exposure_of, members_of, role_columns
from ogive.forecast.series import to_level
from ogive.models import Model
from ogive.threads import in_turn

#: Numbers in one simulation. This many take 4 GB.
MOST_VALUES = 500_000_000
#: How many times the past range a typical path may stray before the fit counts as explosive.
_RUNAWAY = 1000


@dataclass(frozen=True)
class Step:
    """One step of all the paths. Member i of the model drives paths i, i + members, and so on."""

    #: The law of each member's paths, before it is moved by `shift` and stretched by `scale`.
    laws: Sequence[Distribution]
    shift: Array | float
    scale: Array | float
    levels: Array


class _Noise:
    """Draws from each step's law. Student t noise takes a quarter of a step, so other cores make it ahead."""

    def __init__(self, generator: np.random.Generator) -> None:
        self.generator, self.kind, self.ahead = generator, (0.0, 0), iter(np.empty((0, 0)))

    def __call__(self, law: Distribution) -> Array:
        if isinstance(law, StudentT) and len(law.df) == 1 and len(law) >= 2000:
            if not self.kind[1]:
                self.kind, seed = (float(law.df[0]), len(law)), int(self.generator.integers(2**63))
                standard, steps = StudentT(np.zeros(len(law)), 1, law.df), max(1, 50_000 // len(law))
                blocks = in_turn(lambda i: standard.sample(steps, np.random.default_rng([seed, i])), range(MOST_VALUES))
                self.ahead = chain.from_iterable(blocks)
            if self.kind == (law.df[0], len(law)):
                return floats(law.mu + law.scale * next(self.ahead))
        return floats(law.sample(1, self.generator)[0])


def walk(
    model: OneStep,
    features: Features,
    on: str,
    memory: Memory,
    levels: Array,
    known: Callable[[int], Mapping[str, Any]],
    generator: np.random.Generator,
) -> Iterator[Step]:
    """`known(h)` gives the columns that do not depend on the paths, for step h."""
    members, exposed = members_of(model)[: len(levels)], bool(role_columns(model))
    draw = _Noise(generator)
    if isinstance(model, Model) and not any("mean_" in name for name in model.fitted_.columns):
        memory = replace(memory, means=memory.means[:0])
    lanes = [slice(i, None, len(members)) for i in range(len(members))]
    for h in range(MOST_VALUES):
        table, x = features.table(memory, known(h)), np.empty(len(levels))
        parts = [table] if len(members) == 1 else [table.take(lane) for lane in lanes]
        laws = [member.predict_distribution(part) for member, part in zip(members, parts, strict=True)]
        for lane, law in zip(lanes, laws, strict=True):
            x[lane] = draw(law)
        if on == "returns":
            # A price can lose all of its value, but no more.
            x = np.maximum(x, -1 + 1e-9)
        shift, scale = to_level(on, levels)
        levels = x if on == "levels" else shift + scale * x
        yield Step(laws, shift, scale, levels)
        memory = features.advance(memory, per_exposure(x, exposure_of(model, table)) if exposed else x)


def per_exposure(x: Array, exposure: Array) -> Array:
    return x / np.where(exposure > 0, exposure, 1.0)


def refuse_runaway(levels: Array, start: float, reach: float, step: int) -> None:
    """`reach` is the range of the past, grown as a trend would grow it."""
    if abs(levels - start).max() < _RUNAWAY * reach:
        return
    far = ~(abs(levels - start) < _RUNAWAY * reach)
    if far.mean() > 0.05 or not np.isfinite(levels).all():
        raise explosive(f"by step {step}, paths stray over {_RUNAWAY} times as far as the series has ever moved")


def explosive(cause: str) -> FitError:
    return FitError(f"The fit is explosive: {cause}. Model differences or returns, or use fewer lags or steps.")
