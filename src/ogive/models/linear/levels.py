"""What a GLM's credibility terms say about each level."""

from functools import partial

import numpy as np
from scipy import sparse

from ogive.arrays import NUMPY, Array, Codes, constant, sum_by
from ogive.data.rows import Rows
from ogive.models.credibility.tables import level_names, level_table
from ogive.models.linear.fitting import Fit
from ogive.models.linear.half_claims import cell_codes
from ogive.models.linear.reporting import LevelReport
from ogive.solvers.newton import gram_of
from ogive.terms.model_matrix import key_of
from ogive.terms.shrinkage import is_credible
from ogive.terms.term import Cells


def level_reports(fit: Fit) -> dict[str, LevelReport]:
    credible = {
        term.spec: (term.cells, span)
        for term, span in fit.mean.matrix.placed()
        if is_credible(term.spec) and term.cells and not term.bases
    }
    reports = {}
    for spec, (cells, span) in credible.items():
        children = [own for own in credible if key_of(spec.variables) < key_of(own.variables)]
        children.sort(key=lambda own: -len(key_of(own.variables)))
        reports[spec.label] = _report(fit, cells, span, [credible[own] for own in children])
    return reports


def _report(fit: Fit, cells: Cells, span: slice, children: list[tuple[Cells, slice]]) -> LevelReport:
    """`children` are the terms nested within this one, from the deepest up."""
    data, link, beta = fit.book.data, fit.family.link, fit.mean.beta
    penalty, counted = fit.mean.penalty(fit.mean.lams, bounded=False).quadratic, np.ones(len(beta))
    eta, passed, gram = fit.point.eta, fit.book.rows.map(lambda rows: constant(len(rows), 1.0)), fit.gram
    # A child tells about its parent only with the part of its experience that it does not keep for itself.
    for child, at in children:
        codes = cell_codes(child, data)
        information = (codes & (fit.information & passed).map(np.multiply)).reduce(partial(sum_by, size=len(child)))
        passed = (passed & codes.map((1 + information / penalty.diagonal[at]).take)).map(np.divide)
        eta, counted[at] = (eta & codes.map(beta[at].take)).map(np.subtract), 0
    if children:
        gram = gram_of(fit.mean.design, (fit.information & passed).map(np.multiply))
    effects, size, is_parent = beta[span], len(cells), bool(children)

    def sums(rows: Rows, codes: Codes, own: Array, share: Array) -> Array:
        # NumPy would convert the codes again for each sum.
        levels, weight = codes.astype(np.intp), rows.volume * share
        rates = rows.rate, link.rate(NUMPY, own - effects[levels]), link.rate(NUMPY, own)
        volume = sum_by(levels, rows.volume, size)
        total = sum_by(levels, weight, size) if is_parent else volume
        return np.array([volume, total, *(sum_by(levels, weight * rate, size) for rate in rates)])

    volume, total, *totals = (fit.book.rows & cell_codes(cells, data) & eta & passed).reduce(sums)
    (observed, complement, estimate), information = totals / total, gram.diagonal()[span]
    z = np.where(penalty.pinned[span], 0, information / (information + penalty.diagonal[span]))
    averages = sparse.diags_array(link.slope(estimate) / information) @ gram.rows(np.arange(span.start, span.stop))
    table = level_table(level_names(cells), volume, observed, complement, z, estimate, np.nan * z)
    return LevelReport(table, averages @ sparse.diags_array(counted))
