"""Rating tables, and their files."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, floats
from ogive.data.levels import free_name, label
from ogive.data.rows import read_amount
from ogive.data.table import as_table
from ogive.errors import DataError, listing
from ogive.families import Link
from ogive.families.links import LOG
from ogive.files.writing import write_table, write_workbook
from ogive.models import Model
from ogive.pricing.rating import effects
from ogive.pricing.rating.grid import OTHER, table_rows
from ogive.pricing.rating.surrogate import surrogate
from ogive.terms.census import Census, Columns
from ogive.terms.offsets import offset_name
from ogive.terms.spec import Formula

_RULES = {
    "log": "The rate is the base rate times one relativity from each table.",
    "identity": "The rate is the base rate plus one effect from each table.",
    "logit": "The odds, rate / (1 - rate), are those of the base rate times one relativity from each table.",
    "cloglog": "-log(1 - rate) is that of the base rate times one relativity from each table.",
}


@dataclass(frozen=True, eq=False, repr=False)
class RatingTables(Mapping[str, pd.DataFrame]):
    """A base rate, and a frame for each column or interaction, by name.

    Examples
    --------
    >>> import ogive as og
    >>> book = {"group": list("aaab"), "claims": [1, 2, 3, 4]}
    >>> tables = rating_tables(og.GLM("claims ~ group", family="poisson").fit(book))
    >>> round(tables.base_rate, 6), tables["group"]["relativity"].round(6).tolist()
    (2.0, [1.0, 2.0])
    """

    #: The rate, per unit of exposure, where every relativity is 1.
    base_rate: float
    tables: dict[str, pd.DataFrame]
    #: The columns that pick a row of each table.
    keys_of: dict[str, list[str]]
    #: How to use the tables, and how far they are from a model that they only approximate.
    notes: list[str]

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __repr__(self) -> str:
        shown = (
            table.to_string(index=False, max_rows=12, float_format=lambda v: f"{v:.6g}") for table in self.values()
        )
        return "\n\n".join(["\n".join([f"Base rate {self.base_rate:.9g}", *self.notes]), *shown])

    def _repr_html_(self) -> str:
        shown = (table.to_html(index=False, max_rows=12, float_format=lambda v: f"{v:.6g}") for table in self.values())
        return f"<p>Base rate {self.base_rate:.9g}<br>{'<br>'.join(map(escape, self.notes))}</p>{''.join(shown)}"

    def to_frame(self) -> pd.DataFrame:
        """All the tables in one frame, under a first row for the base rate."""
        figure = "effect" if any("effect" in table for table in self.values()) else "relativity"
        keys = list(dict.fromkeys(key for own in self.keys_of.values() for key in own))
        name = free_name("table", keys)
        parts = [pd.DataFrame({name: ["(base rate)"], free_name(figure, keys): [self.base_rate]})]
        for title, table in self.items():
            own = self.keys_of[title]
            shown = table.assign(**{key: table[key].map(_cell_text) for key in own}, **{name: title})
            parts.append(
                shown.rename(columns={column: free_name(column, keys) for column in table.columns if column not in own})
            )
        joined = pd.concat(parts, ignore_index=True)
        return joined[[name, *keys, *(column for column in joined if column not in (name, *keys))]]

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame`."""
        write_table([self.to_frame()], Path(path))

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write a workbook: a summary with the base rate, then a sheet for each table."""
        sheets: dict[str, list[pd.DataFrame]] = {}
        summary: list[tuple[str, Any]] = [("Base rate", self.base_rate)]
        for name, table in self.items():
            title = re.sub(r"[\[\]*?/\\'\x00-\x1f]", "_", name.replace(":", " x "))[:31]
            if title.lower() in {"", "summary", "history", *map(str.lower, sheets)}:
                title = f"{title[:24]} ({len(sheets) + 1})"
            sheets[title] = [
                table.assign(
                    **{
                        key: table[key].astype(object).where(table[key].notna(), label(None))
                        for key in self.keys_of[name]
                    }
                )
            ]
            summary.append(("Table", title))
        summary += [("Note", note) for note in self.notes]
        write_workbook({"Summary": [pd.DataFrame(summary, columns=["item", "value"])], **sheets}, path)


def _cell_text(value: Any) -> str:
    return (
        label(None)
        if pd.isna(value)
        else label(int(value) if isinstance(value, float) and value.is_integer() else value)
    )


def rating_tables(
    model: Model, data: Any = None, *, values: Mapping[str, Sequence[float]] | None = None, approximate: bool = False
) -> RatingTables:
    """The model as a base rate and a table of relativities, with volumes, 95% intervals and Z, for each term.

    Parameters
    ----------
    data : frame, optional
        Rows whose levels and volumes are shown, in place of the training rows'.
    values : dict, optional
        For a number, the values to list, such as ``{"age": range(18, 100)}``.
    approximate : bool
        For a model that is not additive, gives the tables of its `surrogate` on `data`.

    Examples
    --------
    >>> import ogive as og
    >>> model = og.GLM("claims ~ s(age)", family="poisson").fit(og.datasets.simulate_motor(2000))
    >>> rating_tables(model, values={"age": [20, 40, 60]})["age"].columns.tolist()
    ['age', 'volume', 'relativity', 'lower', 'upper']
    """
    model._require_fitted()
    return combined_tables({"rating": model}, data, values, approximate)


def combined_tables(
    models: Mapping[str, Model], data: Any, values: Mapping[str, Sequence[float]] | None, approximate: bool
) -> RatingTables:
    """The tables of the product of the models' rates."""
    notes: list[str] = []
    stacks = {role: _additive(role, model, data, approximate, notes) for role, model in models.items()}
    first = next(iter(models.values()))
    link = first.family_.link if len(models) == 1 else LOG
    for role, stack in stacks.items():
        if stack[0].family_.link != link and not effects.has_any_link(stack):
            raise ValueError(
                f"The {role} model has the {stack[0].family_.link.name} link, so the premium is no product of "
                "relativities. Take og.rating_tables of each model, and multiply the two rates."
            )
    layers = [(role, layer) for role, own in stacks.items() for layer in own]
    if unknown := set(values or {}) - {
        name for _, layer in layers for name, axis in layer._census.axes.items() if axis.is_number
    }:
        raise DataError(f"values names {listing(sorted(unknown))}, which the model does not rate as a number.")
    shown = []
    if data is not None:
        table = first._table(data)
        volume = read_amount(table, first.roles_.exposure if first.roles_.exposure in table.names else None)
        terms = tuple(term for _, layer in layers for term in layer._parsed.terms)
        factors = {name for _, layer in layers for name, axis in layer._census.axes.items() if not axis.is_number}
        shown = [Census.take(Formula(None, terms), table, volume, factors)]
    level, tables, keys_of = sum(effects.constant_of(layer, link) for _, layer in layers), {}, {}
    for key in dict.fromkeys(key for _, layer in layers for key in effects.keys_of(layer)):
        own = [(role, layer) for role, layer in layers if key in effects.keys_of(layer)]
        table_of_key, at_base = _table(own, list(models), shown, key, values or {}, link)
        name = ":".join(keys := list(table_of_key.columns[: len(key)]))
        tables[name], keys_of[name], level = table_of_key, keys, level + at_base
    usage = [_RULES[link.name]]
    if first.roles_.exposure is not None:
        usage.append(f"It is per unit of {first.roles_.exposure}.")
    offsets = [offset_name(layer.roles_.offset) for _, layer in layers if layer.roles_.offset]
    usage += [f"The offset {name} is added on the {link.name} scale." for name in offsets]
    if any((table.iloc[-1:, 0].astype(str) == OTHER).any() for table in tables.values()):
        usage.append(f"A level that is not listed takes the row {OTHER}.")
    return RatingTables(float(link.rate(NUMPY, np.array(level))), tables, keys_of, usage + notes)


def _additive(role: str, model: Model, data: Any, approximate: bool, notes: list[str]) -> list[effects.Layer]:
    if (layers := effects.layers_of(model)) is not None:
        return layers
    if not approximate or data is None:
        raise ValueError(
            f"The {role} model ({type(model).__name__}) is not additive, so it has no exact rating tables. For those "
            "of a GLM fitted to its predictions, call rating_tables(data, approximate=True), or see og.surrogate."
        )
    errors = (glm := surrogate(model, data)).approximation_
    notes.append(
        f"The {role} model ({type(model).__name__}) is approximated by a GLM. Its rates are off by "
        f"{errors['mean_error']:.1%} on average, and by over {errors['error_95']:.1%} for 5% of the volume."
    )
    return [glm]


def _table(
    layers: Sequence[tuple[str, effects.Layer]],
    roles: Sequence[str],
    shown: Sequence[Census],
    key: Columns,
    values: Mapping[str, Sequence[float]],
    link: Link,
) -> tuple[pd.DataFrame, float]:
    """One table, and the effect of its base row, which goes into the base rate."""
    lenient = all(effects.takes_new_levels(layer, key) for _, layer in layers)
    frame, volume = table_rows([*shown, *(layer._census for _, layer in layers)], key, values, lenient)
    rated = np.logical_and.reduce([effects.can_rate(layer, key, as_table(frame)) for _, layer in layers])
    frame, volume = frame[rated].reset_index(drop=True), volume[rated]
    rows = as_table(frame)
    each = [effects.effect_of(layer, key, rows, link) for _, layer in layers]
    # Shrunken levels are shown against the collective.
    base = None if lenient else _base_row(frame, volume, key, [layer for _, layer in layers])
    added = [effect.values - (0 if base is None else effect.values[base]) for effect in each]
    reach = 1.959963984540054 * np.sqrt(sum(effects.variance_of(layer, key, rows, base, link) for _, layer in layers))
    reach = np.where((frame.iloc[:, 0].astype(str) == OTHER) & lenient, np.nan, reach)

    def shown_as(effect: Any) -> Array:
        return floats(effect if link.has_units else np.exp(effect))

    total, figure = floats(sum(added)), "effect" if link.has_units else "relativity"
    columns = {
        "volume": volume,
        figure: shown_as(total),
        "lower": shown_as(total - reach),
        "upper": shown_as(total + reach),
    }
    for role in roles if len(roles) > 1 else ():
        columns[role] = shown_as(sum((x for x, (own, _) in zip(added, layers, strict=True) if own == role), 0 * total))
    for (role, _), effect in zip(layers, each, strict=True):
        columns |= {} if effect.z is None else {"Z" if len(roles) == 1 else f"Z_{role}": effect.z}
    table = frame.assign(**{free_name(name, key): column for name, column in columns.items()})
    return table, 0.0 if base is None else float(sum(effect.values[base] for effect in each))


def _base_row(frame: pd.DataFrame, volume: Array, key: Columns, layers: Sequence[effects.Layer]) -> int:
    """The row at the first model's base levels, and otherwise the one with most volume."""
    terms = [term for layer in layers[::-1] for term in getattr(getattr(layer, "_predictor", None), "terms", ())]
    bases = {
        f.variable.column: label(f.levels[f.base])
        for term in terms
        if term.cells
        for f in term.cells.factors
        if f.variable.function == "C"
    }
    usual = np.ones(len(frame), dtype=bool)
    for name in set(key) & set(bases):
        usual &= (frame[name].map(_cell_text) == bases[name]).to_numpy()
    return int(np.argmax(np.where(usual, volume + volume.max() + 1, volume)))
