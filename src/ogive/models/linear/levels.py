"""What a GLM's credibility terms say about each level."""

import numpy as np
from scipy import sparse

from ogive.arrays import NUMPY, Array, sum_by
from ogive.chunked import pick
from ogive.models.credibility.tables import level_names, level_table
from ogive.models.linear.fitting import Fit
from ogive.models.linear.level_report import LevelReport
from ogive.terms.block import first_codes
from ogive.terms.predictor import key_of


def level_reports(fit: Fit) -> dict[str, LevelReport]:
    terms = fit.predictor.terms
    credible = [i for i, t in enumerate(terms) if t.spec.shrinkage and t.spec.shrinkage.kind == "cred" and not t.bases]
    keys = {i: key_of(terms[i].spec.variables) for i in credible}
    nested = {i: sorted((j for j in credible if keys[i] < keys[j]), key=lambda j: -len(keys[j])) for i in credible}
    return {terms[i].spec.label: _report(fit, i, nested[i]) for i in credible}


def _report(fit: Fit, index: int, nested: list[int]) -> LevelReport:
    rows, link, ridge = fit.rows, fit.family.link, fit.model.penalty(fit.model.lams, cones=False).ridge
    blocks, spans = fit.blocks[fit.predictor.intercept :], fit.predictor.spans
    eta, kept, counted = fit.point.eta, np.ones(1), np.ones(len(ridge))
    # A child tells about its parent only with the part of its experience that it does not keep for itself.
    for j in nested:
        codes, span = first_codes(blocks[j]), spans[j]
        kept = kept / pick(1 + sum_by(codes, fit.information * kept) / ridge[span], codes)
        eta, counted[span] = eta - pick(fit.model.beta[span], codes), 0
    codes, span = first_codes(blocks[index]).astype(np.intp), spans[index]
    gram = fit.model.design.gram(fit.information * kept) if nested else fit.gram
    information, volume = gram.diagonal()[span], sum_by(codes, rows.volume)
    weight = rows.volume * kept if nested else rows.volume
    total = sum_by(codes, weight) if nested else volume

    def average(rates: Array) -> Array:
        return sum_by(codes, weight * rates) / total

    estimate = average(link.rate(NUMPY, eta) if nested else fit.mu)
    complement = average(link.rate(NUMPY, eta - pick(fit.model.beta[span], codes)))
    cells = fit.predictor.terms[index].cells
    assert cells is not None
    z = np.where(ridge[span] > 1e100, 0, information / (information + ridge[span]))
    table = level_table(level_names(cells), volume, average(rows.rate), complement, z, estimate, np.nan * z)
    sums = gram.rows(np.arange(span.start, span.stop))
    return LevelReport(
        table, sparse.diags_array(link.slope(estimate) / information) @ sums @ sparse.diags_array(counted)
    )
