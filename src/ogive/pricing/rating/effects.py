"""A model as a constant plus one effect for each rating table, on the scale of its link."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ogive.arrays import Array, Mask, floats
from ogive.data.table import Table
from ogive.families import Link
from ogive.models import GLM, Credibility, Model
from ogive.models.linear.additive import Additive
from ogive.terms.arithmetic import expression
from ogive.terms.block import Matrix
from ogive.terms.census import Columns, columns_of
from ogive.terms.term import Term

Layer = Additive | Credibility


@dataclass(frozen=True)
class Effect:
    """What one model adds in the rows of one table."""

    values: Array
    z: Array | None = None


def layers_of(model: Model) -> list[Layer] | None:
    """The model and its bases, or None if their sum is not additive on one scale."""
    below = [] if model.base_ is None else layers_of(model.base_)
    if below is None or not isinstance(model, Additive | Credibility):
        return None
    return [*below, model] if all(layer.family_.link == model.family_.link for layer in below) else None


def has_any_link(layers: list[Layer]) -> bool:
    """Plain credibility estimates rates as they are, so its tiers can be written on any scale."""
    return len(layers) == 1 and isinstance(layers[0], Credibility) and layers[0].roles_.offset is None


def constant_of(layer: Layer, link: Link) -> float:
    if isinstance(layer, Additive):
        return float(layer._beta[0]) if layer._predictor.intercept else 0.0
    return float(link.predictor(np.array(layer.collective_)))


def keys_of(layer: Layer) -> list[Columns]:
    keys = [columns_of(term) for term in layer._parsed.terms]
    return [max(keys, key=len)] if isinstance(layer, Credibility) and layer._slopes else list(dict.fromkeys(keys))


def _terms(layer: Additive, key: Columns) -> Iterator[tuple[Term, slice]]:
    pairs = zip(layer._predictor.terms, layer._predictor.spans, strict=True)
    return ((term, span) for term, span in pairs if columns_of(term.spec) == key)


def takes_new_levels(layer: Layer, key: Columns) -> bool:
    """Whether a level that the table does not list has a rate."""
    return isinstance(layer, Credibility) or all(
        term.allows_unseen and term.cells is not None and all(f.variable.function == "C" for f in term.cells.factors)
        for term, _ in _terms(layer, key)
    )


def can_rate(layer: Layer, key: Columns, rows: Table) -> Mask:
    """The rows whose levels the model has seen, or does not need to have, and whose arithmetic has an answer."""
    good = np.ones(len(rows), dtype=bool)
    for name in key:
        if None not in layer._census.axes[name].values:
            good &= rows.column(name).notna().to_numpy()
    for spec in (spec for spec in layer._parsed.terms if columns_of(spec) == key):
        for variable in (variable for variable in spec.variables if variable.is_computed):
            good &= ~np.isinf(expression(variable.column).values(rows))
    for term, _ in _terms(layer, key) if isinstance(layer, Additive) else ():
        if term.cells is not None and not term.allows_unseen:
            good[good] = term.cells.codes(rows.take(np.flatnonzero(good)), True) >= 0
    return good


def effect_of(layer: Layer, key: Columns, rows: Table, link: Link) -> Effect:
    if isinstance(layer, Credibility):
        return _credible_effect(layer, key, rows, link)
    terms, z = list(_terms(layer, key)), None
    for term, _ in terms:
        if (
            isinstance(layer, GLM)
            and term.cells is not None
            and term.spec.label in layer._levels
            and not layer._census.axes[key[0]].is_number
        ):
            z = np.append(layer._levels[term.spec.label].table["Z"], 0)[term.cells.codes(rows, True)]
    values = floats(sum(term.times(rows, layer._beta[span]) for term, span in terms))
    return Effect(values, z)


def _credible_effect(layer: Credibility, key: Columns, rows: Table, link: Link) -> Effect:
    depth = 0 if layer._slopes else [columns_of(term) for term in layer._groups].index(key)
    codes, tier = layer._cells[depth].codes(rows, True), layer._tiers[depth]
    with np.errstate(invalid="ignore", divide="ignore"):
        if layer._slopes:
            estimate = layer._lines.at(codes, layer._lines.rows(rows.numbers(layer._slopes[0])))[0]
            values = link.predictor(estimate) - constant_of(layer, link)
        else:
            values = np.append(link.predictor(tier.estimate) - link.predictor(tier.complement), 0)[codes]
    return Effect(values, np.append(tier.z, 0)[codes])


def variance_of(layer: Layer, key: Columns, rows: Table, base: int | None, link: Link) -> Array:
    """The variance of each row's effect, less that of the row `base` if there is one."""
    if isinstance(layer, Credibility) and not layer._slopes:
        depth = [columns_of(term) for term in layer._groups].index(key)
        tier = layer._tiers[depth]
        variances = (1 - tier.z) * tier.variance / link.slope(tier.estimate) ** 2
        return floats(np.append(variances, np.nan)[layer._cells[depth].codes(rows, True)])
    terms = list(_terms(layer, key)) if isinstance(layer, GLM) else []
    # A lasso's estimates, a boosted model's and a surrogate's have no valid standard error.
    if (
        not isinstance(layer, GLM)
        or hasattr(layer, "approximation_")
        or any(term.spec.shrinkage and term.spec.shrinkage.l1_ratio for term, _ in terms)
    ):
        return np.full(len(rows), np.nan)
    everything = sparse.eye_array(len(layer._beta), format="csr")
    design: Matrix = sum(term.block(rows).matrix() @ everything[span] for term, span in terms)
    return layer._scale * layer._covariance.variances(
        design if base is None else design - design[np.full(len(rows), base)]
    )
