"""The mixture density network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ogive.arrays import Mask, dot, floats, sum_by
from ogive.data.book import Book
from ogive.data.outcomes import gathered
from ogive.data.rows import Roles, Rows
from ogive.data.sampling import random_rows
from ogive.data.weighted import moments
from ogive.errors import DataError, FitError
from ogive.families import MEAN, Family, Support, family_named, likely_family, tweedie
from ogive.families.mixture import KINDS, LOMAX, MixtureHead, MixtureLikelihood, Units, family_of
from ogive.models.base import Learnt
from ogive.models.estimates import Estimate
from ogive.models.neural import slabs
from ogive.models.neural.base import Neural
from ogive.models.neural.start import Start
from ogive.models.sample import Sample
from ogive.predictors import Constant, Fitted
from ogive.predictors.net import Net
from ogive.sources import Source
from ogive.threads import single_threaded_blas

#: By default there is a component for each doubling of the claims beyond this many, up to a most for each support.
_CLAIMS = 25
_MOST_COMPONENTS, _MOST_FOR_COUNTS = 7, 3
_USUAL_KINDS = {Support.REAL: "normal", Support.COUNTS: "poisson", Support.SUCCESSES: "binomial"}
_MOST_ATOMS = 20


@dataclass(eq=False, repr=False, kw_only=True)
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

    components: int | Sequence[str] | None = None
    tail: bool | None = None
    atoms: str | Sequence[float] | None = None

    components_ = Estimate[tuple[str, ...]](lambda model: model.fitted_.likelihood.head.kinds)
    atoms_ = Estimate[tuple[float, ...]](lambda model: model.fitted_.likelihood.units.atoms)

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

    def _choose_family(self, book: Book, roles: Roles, base: Fitted | None) -> Family:
        """The family that says which responses are possible, and which deviance judges the mean."""
        listed = self._listed()
        if unknown := [name for name in listed if name not in KINDS]:
            raise ValueError(f"Unknown component {unknown[0]!r}. The components are {', '.join(KINDS)}.")
        named = [family_of(name) for name in listed]
        if len({family.support for family in named}) > 1:
            raise ValueError("The components must all be for amounts, for counts, or for the real line.")
        if named and (named[0].support is not Support.POSITIVE or self.family is not None):
            return family_named("normal") if named[0].support is Support.REAL else named[0]
        if not named and self.family is not None:
            return tweedie(1.5) if self.family == "tweedie" else family_named(self.family)
        if not named and base is not None:
            return base.family
        table, rows = book.where((book.rows & self._some(book)).map(_telling)).in_memory()
        if not len(rows):
            raise DataError("Every row has zero exposure or zero weight.")
        name = "gamma" if rows.y.all() else "tweedie"
        name = name if named else likely_family(table, roles, rows)
        return tweedie(1.5) if name == "tweedie" else family_named(name)

    def _some(self, book: Book) -> Source[Mask]:
        """Of rows that are not in memory, a sample sets the mixture up. All of them train it, and set its prices."""
        if book.data.rows_in_memory is None:
            return random_rows(book.data, slabs.SLAB_ROWS, self.random_state)
        return book.rows.map(lambda rows: np.ones(len(rows), dtype=bool))

    def _kinds(self, support: Support, rows: Rows) -> tuple[str, ...]:
        listed = self._listed()
        if self.tail and support.is_count:
            raise ValueError("A mixture of counts has no tail component. Use negative_binomial components.")
        has_tail = self.tail
        if has_tail is None:
            has_tail = self.components is None and not listed and not support.is_count
        if self.components is None or isinstance(self.components, int | np.integer):
            most = _MOST_FOR_COUNTS if support.is_count else _MOST_COMPONENTS
            if support is Support.SUCCESSES and (rows.exposure * rows.weights).max() == 1:
                # A mixture of single trials is a single trial.
                most = 1
            claims = rows.repeats[support.claims(rows.y)].sum()
            count = self.components or int(np.clip(np.log2(claims / _CLAIMS), 1, most))
            listed = (listed or [_USUAL_KINDS.get(support, "lognormal")]) * count
        tail = "student_t" if support is Support.REAL else LOMAX
        return (*listed, tail) if has_tail else tuple(listed)

    def _atoms(self, support: Support, roles: Roles, rows: Rows) -> tuple[float, ...]:
        if self.atoms is None:
            return ()
        if support.is_count or roles.exposure is not None or (support.has_zero and roles.weights is not None):
            raise ValueError("Atoms are fixed amounts of single claims, so they do not go with counts or exposure.")
        values, codes = np.unique(rows.y, return_inverse=True)
        if isinstance(self.atoms, str) and self.atoms == "auto":
            counts = sum_by(codes, rows.repeats) * support.claims(values)
            common = np.argsort(-counts, kind="stable")[: min(_MOST_ATOMS, len(values) - 2)]
            atoms = np.sort(values[common[counts[common] >= max(5, 0.001 * counts.sum())]])
        elif isinstance(self.atoms, str):
            raise ValueError(f"atoms is 'auto' or a list of amounts, not {self.atoms!r}.")
        else:
            atoms = np.unique(floats(self.atoms))
        atoms = atoms[support.claims(atoms)]
        if not support.admits(atoms).all():
            raise ValueError("Atoms must be finite and, for amounts, not negative.")
        if np.isin(values[support.claims(values)], atoms).all():
            raise FitError("Every response is an atom, which leaves nothing for the components.")
        return tuple(atoms.tolist())

    def learn(self, sample: Sample) -> Learnt:
        family, support, is_tied = sample.family, sample.family.support, sample.base is not None
        if family.link != type(family)().link or (support is Support.SUCCESSES and is_tied):
            raise ValueError(
                "An MDN cannot hold its mean to a binomial base, or to one with an unusual link. Use CANN."
            )
        some = self._some(sample.book)
        few = gathered((sample.book.rows & some).map(Rows.take))
        kinds, atoms = self._kinds(support, few), self._atoms(support, sample.roles, few)
        head = MixtureHead(kinds, len(atoms), support is Support.TOTALS, is_tied)
        units = _units(support, few, atoms, is_tied)
        standard = sample.book.rows.map(lambda rows: units.standardised(rows, support))
        start = Start(head, standard, some, (floats(atoms) - units.centre) / units.y)
        with single_threaded_blas():
            perceptron, epochs, outputs, _ = self._train(sample, standard, head, head.outputs, start.fit().packed())
            constants, blank = start.balanced(outputs), outputs.map(np.zeros_like)
            # A few held-out rows can favour an epoch that is worse, over all the rows, than the start.
            if not start.log_likelihood(constants, outputs) >= start.log_likelihood(start.constants, blank):
                perceptron = replace(perceptron, parts=tuple(0 * part for part in perceptron.parts))
                epochs, constants = replace(epochs, best=0), start.balanced(blank)
        predictors = {MEAN: Constant(0.0), "mixture": Net(perceptron, None)}
        return Learnt(sample.fitted(family, predictors, MixtureLikelihood(head, units, constants)), epochs)


def _telling(rows: Rows, some: Mask) -> Mask:
    """Those of `some` rows that have volume, and the extremes, which may rule a family out."""
    known, marked = np.flatnonzero(rows.informative), some & rows.informative
    if len(known):
        rates = rows.take(known).rate
        marked[known[[rates.argmin(), rates.argmax()]]] = True
    return marked


def _units(support: Support, rows: Rows, atoms: tuple[float, ...], is_tied: bool) -> Units:
    exposure = 1.0 if support is Support.SUCCESSES else float(rows.exposure.mean())
    weights = 1.0 if support.is_count else float(np.median(rows.weights))
    offset = dot(rows.volume, rows.offset) / float(rows.volume.sum())
    if support is Support.REAL:
        centre, sd = moments(rows.rate - rows.offset, rows.volume)
        return Units((sd or 1.0) * exposure, offset if is_tied else offset + centre, exposure, weights, offset, atoms)
    scale = 1.0 if support.is_count else float(np.median(rows.y[rows.y > 0]))
    # With a base, the standardised offset is the log of the standardised mean itself.
    return Units(scale, 0.0, exposure, weights, float(np.log(scale / exposure)) if is_tied else offset, atoms)
