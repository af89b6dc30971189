"""The classical credibility estimator."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from ogive.arrays import NUMPY, Array, sum_by
from ogive.data.outcomes import Outcomes
from ogive.data.rows import Roles, Rows
from ogive.data.table import Table
from ogive.errors import FitError
from ogive.families import MEAN, Family
from ogive.families.base import WithError
from ogive.models.base import FormulaLearner, Learnt
from ogive.models.credibility import hierarchy
from ogive.models.credibility.experience import Experience, Observed
from ogive.models.credibility.formula import groups_and_slope, read_formula
from ogive.models.credibility.regression import fit_lines
from ogive.models.credibility.tables import find_named, level_names, level_table
from ogive.models.estimates import Estimate
from ogive.models.sample import Sample
from ogive.models.summary import Summary
from ogive.predictors import Fitted, Regression
from ogive.predictors.credible import Credible, Hierarchy, Lines, Tier, on_prior, parents_of
from ogive.predictors.fitted import variance_table
from ogive.terms.automatic import Automatic
from ogive.terms.factors import Levels
from ogive.terms.spec import Formula
from ogive.terms.term import Cells
from ogive.terms.volumes import Volumes

_ESTIMATORS = {
    "buhlmann_gisler": hierarchy.buhlmann_gisler,
    "ohlsson": hierarchy.ohlsson,
    "iterative": hierarchy.iterative,
}


@dataclass(frozen=True)
class Structure:
    """What `Credibility` reports: its structural parameters, and a table for each tier."""

    method: str
    variances: Mapping[str, float]
    tables: Mapping[str, pd.DataFrame]


@dataclass(eq=False, repr=False, kw_only=True)
class Credibility(FormulaLearner):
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

    method: str | None = None
    mean: float | None = None
    tau: float | Sequence[float] | None = None

    variances_ = Estimate[dict[str, float]](lambda model: dict(model.learnt.report.variances))
    collective_ = Estimate[float](lambda model: model.fitted_.predictors[MEAN].collective)

    def _read_formula(self, automatic: Automatic, roles: Roles, base: Fitted | None) -> Formula:
        return read_formula(self.formula or "~ .", automatic, roles.response)

    def for_refits(self, sample: Sample) -> Sample:
        return replace(sample, held=self.variances_)

    def _method(self, has_slope: bool, has_prior: bool) -> str:
        method = "iterative" if has_slope else "buhlmann_gisler"
        if self.method is not None:
            text = unicodedata.normalize("NFKD", str(self.method)).encode("ascii", "ignore").decode()
            method = re.sub(r"[- ]", "_", text.lower())
        if method not in (*_ESTIMATORS, "reml"):
            raise ValueError(f"Unknown method {self.method!r}. The methods are {', '.join(_ESTIMATORS)} and reml.")
        if has_slope and (method != "iterative" or self.mean is not None or self.tau is not None):
            raise ValueError(
                "A slope takes only the iterative method, with no mean or tau. For REML, use GLM with cred()."
            )
        if self.mean is not None and has_prior:
            raise ValueError("Give one complement: a mean, or a base or offset.")
        return method

    def _chosen_variances(self, labels: list[str], held: Mapping[str, float]) -> Sequence[float] | None:
        if held:
            return [held[label] for label in labels]
        if self.tau is None:
            return None
        taus = np.atleast_1d(np.asarray(self.tau, dtype=np.float64))
        if taus.shape not in ((1,), (len(labels),)) or not (np.isfinite(taus) & (taus >= 0)).all():
            raise ValueError(f"tau is a number, zero or more, or one for each of the {len(labels)} tiers.")
        return [float(tau) ** 2 for tau in np.broadcast_to(taus, len(labels))]

    def learn(self, sample: Sample) -> Learnt:
        (terms, slope), book = groups_and_slope(sample.formula), sample.book
        method, labels = self._method(slope is not None, sample.has_start), [term.label for term in terms]
        groups = tuple(Cells.fit(tuple(Levels.fit(own, book) for own in term.variables), book) for term in terms)
        experience, volumes = Experience.of(sample, groups, slope), Volumes.of(sample.formula, book)
        link = sample.family.link if sample.has_start else None
        predictor: Hierarchy | Lines
        if slope is None:
            # The collective is known to be the prior itself: a ratio of 1, or a difference of 0.
            known = self.mean if link is None else float(not link.has_units)
            chosen = self._chosen_variances(labels, sample.held)
            tiers, observed, *collective, within = _fit_tiers(experience, groups, labels[-1], method, known, chosen)
            predictor = Hierarchy(
                volumes, link, groups, tuple(tiers), collective[0], collective[1], sample.family.support
            )
            variances = {label: tier.variance for label, tier in zip(labels, tiers, strict=True)} | {"residual": within}
            tables = _level_tables(sample, experience, groups, tiers, observed)
        else:
            predictor, tier, means, found = fit_lines(experience, groups[0], slope, volumes, link)
            tiers, variances = [tier], dict(zip([labels[0], f"{labels[0]}:{slope}", "residual"], found, strict=True))
            tables = _level_tables(sample, experience, groups, tiers, [means])
            tables[0]["slope"] = predictor.coefficients[:-1, 1] / predictor.scale
        family = _fitted_family(sample, predictor, variances["residual"], float(tiers[-1].z.sum()))
        report = Structure(method, variances, dict(zip(labels, tables, strict=True)))
        return Learnt(sample.fitted(family, {MEAN: predictor}, WithError(family)), report)

    def credibility_table(self, factor: str | None = None) -> pd.DataFrame:
        """For each level of one tier, by default the lowest: volume, observed rate, complement, Z and the estimate."""
        return pd.DataFrame(find_named(self.learnt.report.tables, factor, "tier"), copy=True)

    def uncertainty(self, X: Any) -> pd.DataFrame:
        """Each row's variance: `aleatoric` from chance, and `epistemic` from the error of the estimate."""
        fitted = cast(Regression, self.fitted_)

        def variances(given: Table) -> tuple[Array, Array]:
            table, exposure = fitted.exposed(given)
            epistemic = fitted.parameters(table)["error"] * exposure**2
            return fitted.distribution(given).var() - epistemic, epistemic

        return variance_table(fitted.read(X), variances)

    def summary(self) -> Summary:
        """The lowest tier's table, under the collective mean and the variances."""
        relative = " relative to the base" if self.fitted_.has_start else ""
        lines = [
            f"Credibility: {self.formula_} ({self.learnt.report.method})",
            f"Collective mean{relative} {self.collective_:.9g}",
        ]
        for name, variance in self.variances_.items():
            where = "Variance within levels" if name == "residual" else f"Variance between {name}"
            note = ": the levels differ by no more than chance, so every Z is 0" if variance == 0 else ""
            lines.append(f"{where} {variance:.9g}{note}")
        return Summary.of(self.credibility_table(), lines, collective=self.collective_, variances=self.variances_)


def _fit_tiers(
    experience: Experience,
    groups: Sequence[Cells],
    lowest: str,
    method: str,
    known: float | None,
    chosen: Sequence[float] | None,
) -> tuple[list[Tier], list[Array], float, float, float]:
    """What `fit_hierarchy` gives, and the variance within the lowest levels."""
    totals, claims = experience.sums(lambda _: 1.0, lambda rows: rows.y)
    means, freedom = claims / totals, experience.count - len(totals)
    if experience.within is None and freedom <= 0:
        raise FitError(f"Each level of {lowest} has one row, so the variance within levels is unknown.")
    within = experience.within or experience.within_variance(lambda rows: means[rows.codes[-1]], freedom)
    if method == "reml":
        from ogive.models.credibility.likelihood import reml_variances

        chosen, within = reml_variances(experience, known, chosen)
    estimators = [_ESTIMATORS[method]] * len(groups) if chosen is None else [_fixed(own) for own in chosen]
    return *hierarchy.fit_hierarchy(means, totals / within, parents_of(groups), estimators, known), within


def _fixed(variance: float) -> hierarchy.Estimator:
    return lambda *_: variance


def _level_tables(
    sample: Sample, experience: Experience, groups: Sequence[Cells], tiers: Sequence[Tier], observed: Sequence[Array]
) -> list[pd.DataFrame]:
    link, sizes, has_prior, tables = sample.family.link, experience.sizes, sample.has_start, []

    def sums(own: Observed, rows: Rows) -> tuple[Array, ...]:
        values = [rows.volume, rows.volume * link.rate(NUMPY, rows.offset)] if has_prior else [rows.volume]
        return tuple(
            np.array([sum_by(codes, x, size) for x in values]) for codes, size in zip(own.codes, sizes, strict=True)
        )

    totals = (experience.batches & sample.book.rows).reduce(sums)
    for cells, tier, means, (volume, *priors) in zip(groups, tiers, observed, totals, strict=True):
        rates, error = np.array([means, tier.complement, tier.estimate]), tier.error
        if has_prior:
            rates, error = on_prior(link, priors[0] / volume, rates, error)
        tables.append(level_table(level_names(cells), volume, rates[0], rates[1], tier.z, rates[2], np.sqrt(error)))
    return tables


def _fitted_family(sample: Sample, predictor: Credible, within: float, absorbed: float) -> Family:
    """`absorbed` is the sum of the levels' Z, each of which is a share of a degree of freedom."""
    family, book = sample.family, sample.book
    mu = book.data.batches().map(sample.fitted(family, {MEAN: predictor}, WithError(family)).rate).keep()
    outcomes = Outcomes(book.rows, mu)
    family = family.fit_shape(outcomes)
    if family.is_quadratic and family.link.has_units:
        return family.with_dispersion(within)
    if family.dispersion_is_scale:
        return family.with_dispersion(family.restricted_dispersion(outcomes, book.count - absorbed))
    return family
