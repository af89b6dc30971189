"""The mixture density network."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ogive.arrays import NUMPY, Array, Number, dot, floats, moments, sum_by
from ogive.chunked import is_chunked, kept
from ogive.data.rows import Rows
from ogive.data.sampling import random_rows
from ogive.data.table import Table
from ogive.distributions import Distribution
from ogive.errors import FitError
from ogive.families import Family, family_named, likely_family, tweedie
from ogive.models.base import Model, Sample
from ogive.models.neural import slabs
from ogive.models.neural.base import Neural
from ogive.models.neural.components import FAMILIES, LOMAX, MixtureHead, Parts, Units
from ogive.models.neural.settings import Training
from ogive.models.neural.start import Start
from ogive.threads import ranges, single_threaded_blas, threaded

_MOST_ATOMS = 20


class MDN(Neural):
    """A mixture density network: the weights, locations and spreads of a mixture all depend on the inputs.

    It starts from the best covariate-free mixture, keeps every spread above 2%, and balances its mean.

    Parameters not listed are those of `Network`.

    Parameters
    ----------
    components : int or list of str, optional
        How many components of `family`, or the name of each, such as ``["gamma", "lognormal", "lomax"]``.
    family : str, optional
        By default lognormal for amounts, Poisson for counts and normal otherwise. Amounts with zeros get a mass at
        zero, which falls as exposure rises.
    tail : bool, optional
        Whether to add a heavy component: Lomax for amounts, Student t on the real line. By default it is added
        when ogive chooses the components.
    atoms : "auto" or list of float, optional
        Fixed settlement amounts that get a mass of their own. "auto" takes the amounts that often recur.
    base : Model, optional
        The mean is then exactly the base's, and only the shape is learnt.

    Examples
    --------
    >>> import ogive as og
    >>> claims = og.datasets.simulate_claims(2000)
    >>> law = MDN("amount ~ age + power").fit(claims).predict_distribution(claims)
    >>> round(float(law.mean().mean() / claims["amount"].mean()), 3)
    1.0
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        components: int | Sequence[str] | None = None,
        family: str | Family | None = None,
        tail: bool | None = None,
        atoms: str | Sequence[float] | None = None,
        exposure: str | None = None,
        weights: str | None = None,
        offset: str | None = None,
        base: Model | None = None,
        hidden: int | Sequence[int] = (64, 32),
        activation: str = "silu",
        dropout: float = 0.0,
        l1: float = 0.0,
        l2: float = 0.0,
        training: Training | dict[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._keep(locals())

    components: int | Sequence[str] | None
    tail: bool | None
    atoms: str | Sequence[float] | None

    _has_family_law = False

    def _listed(self) -> list[str]:
        """The kinds of component that the arguments name."""
        if self.components is None or isinstance(self.components, int | np.integer):
            if self.components is not None and self.components < 1:
                raise ValueError(f"components is 1 or more, not {self.components}.")
            named = [] if self.family is None else [self.family if isinstance(self.family, str) else self.family.name]
            return [name for name in named if name != "tweedie"]
        if self.family is not None or isinstance(self.components, str) or not len(self.components):
            raise ValueError("components is a number, or a list of names in place of family.")
        return list(self.components)

    def _choose_family(self, table: Table, rows: Rows) -> Family:
        """The family that says which responses are possible, and which deviance judges the mean."""
        listed, some = self._listed(), kept(np.flatnonzero(rows.informative))
        table, rows = table.take(some), rows.take(some)
        if unknown := [name for name in listed if name not in (*FAMILIES, LOMAX)]:
            raise ValueError(f"Unknown component {unknown[0]!r}. The components are {', '.join(FAMILIES)} and {LOMAX}.")
        named = [FAMILIES.get(name, FAMILIES["gamma"]) for name in listed]
        if len({(family.real, family.counts, family.ceiling) for family in named}) > 1:
            raise ValueError("The components must all be for amounts, for counts, or for the real line.")
        if named and (named[0].real or named[0].counts or self.family is not None):
            return family_named("normal") if named[0].real else named[0]
        if not named and self.family is not None:
            return tweedie(1.5) if self.family == "tweedie" else family_named(self.family)
        if not named and self.base_ is not None:
            return self.base_.family_
        name = likely_family(table, self.roles_, rows) if not named else "gamma" if rows.y.all() else "tweedie"
        return tweedie(1.5) if name == "tweedie" else family_named(name)

    def _kinds(self, family: Family, rows: Rows) -> tuple[str, ...]:
        listed = self._listed()
        if self.components is None or isinstance(self.components, int | np.integer):
            informative = float(rows.repeats[(rows.y != 0) | family.real].sum())
            most = 1 if family.ceiling == (rows.exposure * rows.weights).max() else 3 if family.counts else 7
            count = self.components or int(np.clip(np.log2(informative / 25), 1, most))
            default = "normal" if family.real else "lognormal" if not family.counts else "poisson"
            listed = (listed or ["binomial" if family.ceiling < np.inf else default]) * count
        chosen = self.components is None and not self._listed() and not family.counts
        if self.tail and family.counts:
            raise ValueError("A mixture of counts has no tail component. Use negative_binomial components.")
        heavy = chosen if self.tail is None else self.tail
        return (*listed, *["student_t" if family.real else LOMAX] * heavy)

    def _atoms(self, family: Family, rows: Rows) -> tuple[float, ...]:
        if self.atoms is None:
            return ()
        if family.counts or self.roles_.exposure is not None or (family.has_zero and self.roles_.weights is not None):
            raise ValueError("Atoms are fixed amounts of single claims, so they do not go with counts or exposure.")
        values, codes = np.unique(rows.y, return_inverse=True)
        if isinstance(self.atoms, str) and self.atoms == "auto":
            counts = sum_by(codes, rows.repeats) * ((values != 0) | family.real)
            common = np.argsort(-counts, kind="stable")[: min(_MOST_ATOMS, len(values) - 2)]
            atoms = np.sort(values[common[counts[common] >= max(5, 0.001 * counts.sum())]])
        elif isinstance(self.atoms, str):
            raise ValueError(f"atoms is 'auto' or a list of amounts, not {self.atoms!r}.")
        else:
            atoms = np.unique(floats(self.atoms))
        atoms = atoms[(atoms != 0) | family.real]
        if not (np.isfinite(atoms) & ((atoms > 0) | family.real)).all():
            raise ValueError("Atoms must be finite and, for amounts, not negative.")
        if np.isin(values, [*atoms, *[0] * family.has_zero]).all():
            raise FitError("Every response is an atom, which leaves nothing for the components.")
        return tuple(atoms.tolist())

    def _fit(self, sample: Sample) -> None:
        family, rows = sample.family, sample.rows
        if family.link != type(family)().link or (family.ceiling < np.inf and self.base_ is not None):
            raise ValueError(
                "An MDN cannot hold its mean to a binomial base, or to one with an unusual link. Use CANN."
            )
        # Of chunked rows, a sample sets the mixture up. All of them train it, and set its prices.
        some = kept(random_rows(rows, slabs.SLAB_ROWS, self.random_state)) if is_chunked(rows) else slice(None)
        few = rows.take(some).in_memory()
        self.components_, self.atoms_ = self._kinds(family, few), self._atoms(family, few)
        self._head = head = MixtureHead(
            self.components_, len(self.atoms_), family.has_zero and not family.counts, self.base_ is not None
        )
        self._units = units = self._choose_units(family, few)
        standard = rows.but(
            y=(rows.y - units.centre * rows.exposure) / units.y,
            exposure=rows.exposure / units.exposure,
            weights=rows.weights / units.weights,
            offset=self._standard_offset(rows.offset),
        )
        start = Start(head, standard, some, (floats(self.atoms_) - units.centre) / units.y)
        with single_threaded_blas():
            outputs, _ = self._train(sample, standard, head, head.outputs, start.fit().packed())
            self._constants = start.balanced(outputs)
            # A few held-out rows can favour an epoch that is worse, over all the rows, than the start.
            if not start.log_likelihood(self._constants, outputs) >= start.log_likelihood(start.constants, 0 * outputs):
                self._weights, self.best_epoch_ = 0 * self._weights, 0
                self._constants = start.balanced(0 * outputs)

    def _choose_units(self, family: Family, rows: Rows) -> Units:
        exposure = 1.0 if family.ceiling < np.inf else float(rows.exposure.mean())
        weights = 1.0 if family.counts else float(np.median(rows.weights))
        offset = dot(rows.volume, rows.offset) / float(rows.volume.sum())
        if family.real:
            centre, sd = moments(rows.rate - rows.offset, rows.volume)
            return Units(
                (sd or 1.0) * exposure, offset + centre * (self.base_ is None), exposure, weights, offset, self.atoms_
            )
        scale = 1.0 if family.counts else float(np.median(rows.y[rows.y > 0]))
        # With a base, the standardised offset is the log of the standardised mean itself.
        offset = offset if self.base_ is None else float(np.log(scale / exposure))
        return Units(scale, 0.0, exposure, weights, offset, self.atoms_)

    def _standard_offset(self, offset: Array) -> Array:
        units = self._units
        return (offset - units.offset) * (units.exposure / units.y if self.family_.real else 1.0)

    def _parts(self, table: Table) -> Parts:
        (positions, codes), offset = self._encoder.read(table), self._standard_offset(self._start(table))

        def run(rows: slice) -> Parts:
            return self._head.parts(NUMPY, self._forward(positions[rows], codes[rows]), offset[rows], self._constants)

        with single_threaded_blas():
            runs = threaded(run, ranges(0, len(table), 4096))
        return Parts._make(
            np.concatenate(own, axis=-1) if np.ndim(own[0]) else own[0] for own in zip(*runs, strict=True)
        )

    def _kind_of_law(self) -> str:
        counts = Counter([*self.components_, *["atom"] * len(self.atoms_)])
        return "a mixture of " + ", ".join(f"{count} {kind}" for kind, count in counts.items())

    def _rescale(self, ratio: float) -> None:
        self._constants = self._constants._replace(locations=self._constants.locations + np.log(ratio))

    def _raw_rate(self, table: Table) -> Array:
        return self._parts(table).rate * self._units.y / self._units.exposure + self._units.centre

    def _law(self, table: Table, exposure: Array, weights: Number) -> Distribution:
        return self._head.law(self._parts(table), exposure, weights, self._units)
