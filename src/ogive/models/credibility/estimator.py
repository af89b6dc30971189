"""The classical credibility estimator."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, Codes, Number, dot, sum_by
from ogive.chunked import filled, kept, pick
from ogive.data.rows import read_complete
from ogive.data.table import Table
from ogive.distributions import Distribution
from ogive.errors import FitError, FormulaError
from ogive.families import Family
from ogive.models.base import Model, Sample, by_chunk, variance_table
from ogive.models.credibility import hierarchy
from ogive.models.credibility.regression import fit_lines
from ogive.models.credibility.tables import find_named, level_names, level_table
from ogive.models.estimates import Estimate, publish
from ogive.models.summary import Summary
from ogive.terms.arithmetic import quoted
from ogive.terms.automatic import Automatic
from ogive.terms.census import Census
from ogive.terms.factors import Levels
from ogive.terms.formula import parse, split_formula, split_offset
from ogive.terms.spec import Formula
from ogive.terms.term import Cells

_ESTIMATORS = {
    "buhlmann_gisler": hierarchy.buhlmann_gisler,
    "ohlsson": hierarchy.ohlsson,
    "iterative": hierarchy.iterative,
}


class Credibility(Model):
    """Bühlmann, Bühlmann-Straub, hierarchical and regression credibility, on long data.

    The predicted distribution includes the error of the estimate.

    Parameters
    ----------
    formula : str
        ``"y ~ a"``, a hierarchy ``"y ~ a/b/c"``, or Hachemeister's model ``"y ~ cred(a, slope=x)"``.
    weights, exposure : str, optional
        The volume: `weights` if y is an average, and `exposure` if it is a total.
    method : {"buhlmann_gisler", "ohlsson", "iterative", "reml"}, optional
        How the variances are estimated: by default Bühlmann-Gisler, or iteratively for a slope.
    mean : float, optional
        The collective rate, if it is known.
    tau : float or list of float, optional
        The standard deviation between levels, from the top down, if it is chosen.
    base : Model, optional
        The complement. Under a log link, credibility applies to the ratio of actual to expected.

    Examples
    --------
    >>> data = {"group": list("aaabbbccc"), "y": [1, 2, 3, 4, 5, 6, 7, 8, 9]}
    >>> Credibility("y ~ group").fit(data).credibility_table()["estimate"].round(3).tolist()
    [2.111, 5.0, 7.889]
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str | Family | None = None,
        exposure: str | None = None,
        weights: str | None = None,
        offset: str | None = None,
        base: Model | None = None,
        method: str | None = None,
        mean: float | None = None,
        tau: float | Sequence[float] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._keep(locals())

    _streams = True
    method: str | None
    mean: float | None
    tau: float | Sequence[float] | None

    variances_ = Estimate[dict[str, float]]()

    def _read_formula(self, automatic: Automatic) -> Formula:
        right, offset = split_offset(split_formula(self.formula or "~ .")[1])
        if right.strip() == ".":
            names = [name for name in automatic.table.names if name not in automatic.without]
            if len(names) != 1:
                raise FormulaError("Name the grouping in the formula, as in 'y ~ region' or 'y ~ region/district'.")
            right = quoted(names[0])
        if not any(term.shrinkage for term in parse(f"~ {right}").terms):
            right = f"cred({right.strip()})"
        formula = parse(f"{quoted(self.roles_.response)} ~ {right}" + (f" + offset({offset})" if offset else ""))
        if any(v.function == "log" or (v.is_computed and not v.function) for t in formula.terms for v in t.variables):
            raise FormulaError("Credibility takes the slope of a column as it is. Use GLM with cred() for arithmetic.")
        groups = [term for term in formula.terms if all(variable.function for variable in term.variables)]
        keys = [{variable.label for variable in term.variables} for term in groups]
        numbers = (variable.column for term in formula.terms for variable in term.variables if not variable.function)
        self._slopes = list(dict.fromkeys(numbers))
        sloped = len(formula.terms) == 3 and len(groups) == 1 and len(self._slopes) == 1
        nested = len(groups) == len(formula.terms) and all(map(set.__lt__, keys, keys[1:]))
        if not (sloped or nested) or not all(
            t.shrinkage and t.shrinkage.kind == "cred" and t.shrinkage.tau is None for t in groups
        ):
            raise FormulaError(
                "Credibility takes 'y ~ a', a hierarchy 'y ~ a/b', or 'y ~ cred(a, slope=x)'. "
                "For crossed factors or other terms, use GLM with cred()."
            )
        self._groups = groups
        return formula

    def _method(self) -> str:
        text = unicodedata.normalize("NFKD", str(self.method)).encode("ascii", "ignore").decode()
        default = "iterative" if self._slopes else "buhlmann_gisler"
        method = default if self.method is None else re.sub(r"[- ]", "_", text.lower())
        if method not in (*_ESTIMATORS, "reml"):
            raise ValueError(f"Unknown method {self.method!r}. The methods are {', '.join(_ESTIMATORS)} and reml.")
        if self._slopes and (method != "iterative" or self.mean is not None or self.tau is not None):
            raise ValueError(
                "A slope takes only the iterative method, with no mean or tau. For REML, use GLM with cred()."
            )
        if self.mean is not None and (self.base is not None or self.roles_.offset is not None):
            raise ValueError("Give one complement: a mean, or a base or offset.")
        return method

    def _prior(self, table: Table) -> Array | None:
        """Each row's complement, where a base or an offset gives one."""
        if self.base_ is None and self.roles_.offset is None:
            return None
        return self.family_.link.rate(NUMPY, self._start(table))

    def _fit(self, sample: Sample) -> None:
        method, rows, family = self._method(), sample.rows, sample.family
        self._cells = [
            Cells.fit(tuple(Levels.fit(v, sample.table, rows.volume) for v in term.variables), sample.table)
            for term in self._groups
        ]
        codes = [kept(cells.codes(sample.table, False)) for cells in self._cells]
        prior = None if self.base_ is None and self.roles_.offset is None else family.link.rate(NUMPY, rows.offset)
        self._ratio = prior is not None and not family.link.has_units
        # Without a base the classical model takes y as it is, and the collective stands in for the prior.
        level = filled(rows.y, family.average(rows)) if prior is None else prior
        volume = rows.volume * (level**2 / family.variance(rows, level) if self._ratio else 1)
        y = rows.rate if prior is None else rows.rate / prior if self._ratio else rows.rate - prior
        within = None
        if not family.dispersed:
            within = (
                1.0
                if self._ratio
                else dot(rows.volume, family.variance(rows, level) * np.ones(1)) / float(rows.volume.sum())
            )
        known = self.mean if prior is None else float(self._ratio)
        if self._slopes:
            self._fit_lines(sample, codes[0], y, volume, within)
        else:
            self._fit_tiers(sample, codes, y, volume, within, known, method)
        self._finish(sample, codes, prior)

    def _fit_tiers(
        self,
        sample: Sample,
        codes: list[Codes],
        y: Array,
        volume: Array,
        within: float | None,
        known: float | None,
        method: str,
    ) -> None:
        totals = sum_by(codes[-1], volume)
        means = sum_by(codes[-1], volume * y) / totals
        freedom = float(sample.rows.repeats.sum()) - len(totals)
        if within is None and freedom <= 0:
            raise FitError(
                f"Each level of {self._groups[-1].label} has one row, so the variance within levels is unknown."
            )
        residual = within or hierarchy.within_variance(y - pick(means, codes[-1]), volume, freedom, y)
        variances = self._chosen_variances()
        if method == "reml":
            from ogive.models.credibility.likelihood import reml_variances

            variances, residual = reml_variances(codes, y, volume, sample.rows.repeats, known, within, variances)
        estimators = [_ESTIMATORS[method] if variance is None else _fixed(variance) for variance in variances]
        self._tiers, self.collective_, self._error = hierarchy.fit_hierarchy(
            means, totals / residual, self._parents(), estimators, known
        )
        between = {term.label: tier.variance for term, tier in zip(self._groups, self._tiers, strict=True)}
        publish(self, variances_=between | {"residual": residual})

    def _parents(self) -> list[Codes]:
        """For each depth, the parent of each of its nodes."""
        parents: list[Codes] = [np.zeros(len(self._cells[0]), dtype=np.intp)]
        for upper, lower in pairwise(self._cells):
            shared = [[f.variable for f in lower.factors].index(factor.variable) for factor in upper.factors]
            nodes, wanted = (
                pd.MultiIndex.from_arrays(list(levels.T)) for levels in (upper.levels, lower.levels[:, shared])
            )
            parents.append(nodes.get_indexer(wanted))
        return parents

    def _chosen_variances(self) -> list[float | None]:
        if self._original is not None:
            return [self._original.variances_[term.label] for term in self._groups]
        if self.tau is None:
            return [None] * len(self._groups)
        taus = np.atleast_1d(np.asarray(self.tau, dtype=np.float64))
        if taus.shape not in ((1,), (len(self._groups),)) or not (np.isfinite(taus) & (taus >= 0)).all():
            raise ValueError(f"tau is a number, zero or more, or one for each of the {len(self._groups)} tiers.")
        return [float(tau) ** 2 for tau in np.broadcast_to(taus, len(self._groups))]

    def _fit_lines(self, sample: Sample, groups: Codes, y: Array, volume: Array, within: float | None) -> None:
        x = read_complete(sample.table, self._slopes[0], 0.0)
        self._lines = lines = fit_lines(groups, x, y, volume, sample.rows.repeats, within)
        name, self.collective_ = self._groups[0].label, float(lines.coefficients[-1, 0])
        variances = {
            name: float(lines.between[0, 0]),
            f"{name}:{self._slopes[0]}": float(lines.between[1, 1]) / lines.scale**2,
            "residual": lines.within,
        }
        publish(self, variances_=variances)
        estimate, error = lines.at(np.arange(len(lines.middles)), lines.middles)
        observed = sum_by(groups, volume * y) / sum_by(groups, volume)
        z = np.einsum("gj,gj->g", lines.middles, lines.z[:-1, :, 0])
        self._tiers = [
            hierarchy.Tier(lines.between[0, 0], observed, z, lines.middles @ lines.coefficients[-1], estimate, error)
        ]

    def _finish(self, sample: Sample, codes: list[Codes], prior: Array | None) -> None:
        rows, family, self._tables = sample.rows, sample.family, {}
        self._census = Census.take(sample.formula, sample.table, rows.volume)
        for term, cells, own, tier in zip(self._groups, self._cells, codes, self._tiers, strict=True):
            volume = sum_by(own, rows.volume)
            level = None if prior is None else sum_by(own, rows.volume * prior) / volume
            observed, complement = (self._on_prior(v, tier.error, level)[0] for v in (tier.observed, tier.complement))
            estimate, error = self._on_prior(tier.estimate, tier.error, level)
            self._tables[term.label] = level_table(
                level_names(cells), volume, observed, complement, tier.z, estimate, np.sqrt(error)
            )
        if self._slopes:
            self._tables[self._groups[0].label]["slope"] = self._lines.coefficients[:-1, 1] / self._lines.scale
        mu = kept(self._rate(sample.table))
        self.family_ = family.fit_shape(rows, mu)
        if family.quadratic and family.link.has_units:
            self.family_ = family.with_dispersion(self.variances_["residual"])
        elif family.scaled:
            # Each level's estimate has absorbed Z of a degree of freedom.
            freedom = float(rows.repeats.sum() - self._tiers[-1].z.sum())
            self.family_ = self.family_.with_dispersion(self.family_.restricted_dispersion(rows, mu, freedom))
        self.dispersion_ = self.family_.dispersion

    def _on_prior(self, estimate: Array, error: Array, prior: Array | None) -> tuple[Array, Array]:
        if prior is None:
            return estimate, error
        return (estimate * prior, error * prior**2) if self._ratio else (estimate + prior, error)

    def _estimate(self, table: Table) -> tuple[Array, Array]:
        """Each row's rate and its mean squared error. A new level inherits its parent's, plus the variance between."""
        codes = [cells.codes(table, True) for cells in self._cells]
        if self._slopes:
            estimate, error = self._lines.at(codes[0], self._lines.rows(read_complete(table, self._slopes[0], 0.0)))
        else:
            estimate, error = np.full(len(table), float(self.collective_)), np.full(len(table), self._error)
            for own, tier in zip(codes, self._tiers, strict=True):
                estimate = np.where(own < 0, estimate, tier.estimate[own])
                error = np.where(own < 0, error + tier.variance, tier.error[own])
        return self._on_prior(estimate, error, self._prior(table))

    def _raw_rate(self, table: Table) -> Array:
        return self._estimate(table)[0]

    def _law(self, table: Table, exposure: Array, weights: Number) -> Distribution:
        return self.family_.law_with_error(self._rate(table), self._estimate(table)[1], exposure, weights)

    def credibility_table(self, factor: str | None = None) -> pd.DataFrame:
        """For each level of one tier, by default the lowest: volume, observed rate, complement, Z and the estimate."""
        self._require_fitted()
        return find_named(self._tables, factor, "tier").copy()

    @by_chunk
    def uncertainty(self, X: Any) -> pd.DataFrame:
        """Each row's variance: `aleatoric` from chance, and `epistemic` from the error of the estimate."""
        given = self._table(X)
        table, exposure = self._exposed(given)
        epistemic = self._estimate(table)[1] * exposure**2
        return variance_table(self.predict_distribution(given).var() - epistemic, epistemic, given)

    def summary(self) -> Summary:
        """The lowest tier's table, under the collective mean and the variances."""
        self._require_fitted()
        relative = "" if self.base_ is None and self.roles_.offset is None else " relative to the base"
        lines = [
            f"Credibility: {self.formula_} ({self._method()})",
            f"Collective mean{relative} {self.collective_:.9g}",
        ]
        for name, variance in self.variances_.items():
            where = "Variance within levels" if name == "residual" else f"Variance between {name}"
            note = ": the levels differ by no more than chance, so every Z is 0" if variance == 0 else ""
            lines.append(f"{where} {variance:.9g}{note}")
        return Summary.of(self.credibility_table(), lines, collective=self.collective_, variances=dict(self.variances_))


def _fixed(variance: float) -> hierarchy.Estimator:
    return lambda *_: variance
