"""From fitted models to rating tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, floats
from ogive.data.book import Book
from ogive.data.levels import free_name
from ogive.data.table import Table
from ogive.errors import DataError, listing
from ogive.families import Link
from ogive.families.links import LOG
from ogive.models import Model
from ogive.predictors import Fitted, Tabular
from ogive.pricing.rating.grid import OTHER, table_rows
from ogive.pricing.rating.surrogate import surrogate_of
from ogive.pricing.rating.tables import RatingTables, cell_text
from ogive.terms.offsets import offset_of
from ogive.terms.spec import Formula
from ogive.terms.volumes import Columns, Volumes

#: The normal law's 97.5% quantile.
_REACH = 1.959963984540054
_RULES = {
    "log": "The rate is the base rate times one relativity from each table.",
    "identity": "The rate is the base rate plus one effect from each table.",
    "logit": "The odds, rate / (1 - rate), are those of the base rate times one relativity from each table.",
    "cloglog": "-log(1 - rate) is that of the base rate times one relativity from each table.",
}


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
    return combined_tables({"rating": model.fitted_}, data, values, approximate)


def combined_tables(
    models: Mapping[str, Fitted], data: Any, values: Mapping[str, Sequence[float]] | None, approximate: bool
) -> RatingTables:
    """The tables of the product of the models' rates."""
    notes: list[str] = []
    stacks = {role: _additive(role, model, data, approximate, notes) for role, model in models.items()}
    first = next(iter(models.values()))
    link = first.family.link if len(models) == 1 else LOG
    for role, ((lowest, predictor), *upper) in stacks.items():
        if lowest.family.link != link and (upper or not predictor.has_any_link):
            raise ValueError(
                f"The {role} model has the {lowest.family.link.name} link, so the premium is no product of "
                "relativities. Take og.rating_tables of each model, and multiply the two rates."
            )
    fits = [fitted for stack in stacks.values() for fitted, _ in stack]
    layers = [(role, predictor) for role, stack in stacks.items() for _, predictor in stack]
    axes = [item for _, layer in layers for item in layer.volumes.axes.items()]
    if unknown := set(values or {}) - {name for name, axis in axes if axis.is_number}:
        raise DataError(f"values names {listing(sorted(unknown))}, which the model does not rate as a number.")
    shown = []
    if data is not None:
        every = Formula(None, tuple(term for fitted in fits for term in fitted.formula.terms))
        book = Book.by_exposure(first.read(data), first.roles.exposure)
        shown = [Volumes.of(every, book, {name for name, axis in axes if not axis.is_number})]
    level, tables, keys_of = sum(layer.constant(link) for _, layer in layers), {}, {}
    rated: dict[Columns, list[tuple[str, Tabular]]] = {}
    for role, layer in layers:
        for key in layer.variables():
            rated.setdefault(key, []).append((role, layer))
    for key, own in rated.items():
        table_of_key, at_base = _table(own, list(models), shown, key, values or {}, link)
        name = ":".join(keys := list(table_of_key.columns[: len(key)]))
        tables[name], keys_of[name], level = table_of_key, keys, level + at_base
    usage = [_RULES[link.name]]
    if first.roles.exposure is not None:
        usage.append(f"It is per unit of {first.roles.exposure}.")
    offsets = [offset.column for fitted in fits if (offset := offset_of(fitted.roles))]
    usage += [f"The offset {name} is added on the {link.name} scale." for name in offsets]
    if any((table.iloc[-1:, 0].astype(str) == OTHER).any() for table in tables.values()):
        usage.append(f"A level that is not listed takes the row {OTHER}.")
    return RatingTables(float(link.rate(NUMPY, np.array(level))), tables, keys_of, usage + notes)


def _additive(role: str, model: Fitted, data: Any, approximate: bool, notes: list[str]) -> list[tuple[Fitted, Tabular]]:
    if (layers := model.tabular_layers()) is not None:
        return layers
    if not approximate or data is None:
        raise ValueError(
            f"The {role} model ({model.learner}) is not additive, so it has no exact rating tables. For those "
            "of a GLM fitted to its predictions, call rating_tables(data, approximate=True), or see og.surrogate."
        )
    errors = (glm := surrogate_of(model, data)).approximation_
    notes.append(
        f"The {role} model ({model.learner}) is approximated by a GLM. Its rates are off by "
        f"{errors['mean_error']:.1%} on average, and by over {errors['error_95']:.1%} for 5% of the volume."
    )
    return _additive(role, glm.fitted_, data, False, notes)


def _table(
    layers: Sequence[tuple[str, Tabular]],
    roles: Sequence[str],
    shown: Sequence[Volumes],
    key: Columns,
    values: Mapping[str, Sequence[float]],
    link: Link,
) -> tuple[pd.DataFrame, float]:
    """One table, and the effect of its base row, which goes into the base rate."""
    lenient = all(layer.takes_new_levels(key) for _, layer in layers)
    frame, volume = table_rows([*shown, *(layer.volumes for _, layer in layers)], key, values, lenient)
    rated = np.logical_and.reduce([layer.can_rate(key, Table.of(frame)) for _, layer in layers])
    frame, volume = frame[rated].reset_index(drop=True), volume[rated]
    rows = Table.of(frame)
    each = [layer.effect(key, rows, link) for _, layer in layers]
    # Shrunken levels are shown against the collective.
    base = None if lenient else _base_row(frame, volume, key, [layer for _, layer in layers])
    added = [effect.values - (0 if base is None else effect.values[base]) for effect in each]
    reach = _REACH * np.sqrt(sum(layer.effect_variance(key, rows, base, link) for _, layer in layers))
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


def _base_row(frame: pd.DataFrame, volume: Array, key: Columns, layers: Sequence[Tabular]) -> int:
    """The row at the first model's base levels, and otherwise the one with most volume."""
    bases = {name: level for layer in layers[::-1] for name, level in layer.base_levels().items()}
    usual = np.ones(len(frame), dtype=bool)
    for name in set(key) & set(bases):
        usual &= (frame[name].map(cell_text) == bases[name]).to_numpy()
    return int(np.argmax(np.where(usual, volume + volume.max() + 1, volume)))
