"""Models whose prediction is a mixture of members' predictions."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ogive.arrays import Array, Codes, dot, floats
from ogive.data.book import Book
from ogive.data.rows import Rows
from ogive.data.table import Table
from ogive.distributions import Mixture
from ogive.errors import require_whole
from ogive.families import Support
from ogive.jobs import side_by_side
from ogive.models.base import Learner, Learnt, Model
from ogive.models.estimates import Estimate
from ogive.models.neural.base import Neural, perceptron_of, rescaled, thinned
from ogive.predictors import Blend
from ogive.predictors.fitted import variance_table
from ogive.seeds import generator_of, seed_of
from ogive.threads import single_threaded_blas


class Blended(Model):
    """Takes its response, columns and family from its members."""

    formula = family = exposure = weights = offset = base = None

    members_ = Estimate[list[Model]](lambda model: [member.detached() for member in model.learnt.members])

    @property
    @abstractmethod
    def _member(self) -> Model: ...

    def declared_roles(self) -> tuple[str | None, str | None, str | None]:
        return self._member.declared_roles()

    def _blend(self, members: Sequence[Model], shares: Array | None = None) -> Learnt:
        fitted = Blend.of(type(self).__name__, [member.fitted_ for member in members], shares)
        return Learnt(fitted, None, members[0].learnt.base, tuple(members))

    def uncertainty(self, X: Any) -> pd.DataFrame:
        """Each row's variance: `aleatoric` is the members' mean variance, `epistemic` that of their means."""
        fitted = self.fitted_

        def variances(table: Table) -> tuple[Array, Array]:
            law, exposed = fitted.exposed_law(table)
            assert isinstance(law, Mixture)
            within, between = law.variance_parts()
            return within * exposed, between * exposed

        return variance_table(fitted.read(X), variances)


class Ensemble(Blended):
    """An equal mixture of refits of one model: networks from different seeds, other models by the bootstrap.

    The bootstrap draws a random weight for each row rather than the rows themselves, so that every member sees every
    level. A network's base is fitted once.

    Examples
    --------
    >>> import ogive as og
    >>> houses = og.datasets.simulate_houses()
    >>> ensemble = Ensemble(og.GLM("price ~ block"), members=20).fit(houses)
    >>> ensemble.uncertainty(houses).columns.tolist()
    ['aleatoric', 'epistemic', 'total']
    """

    def __init__(self, model: Model, members: int = 10, *, random_state: int | None = 0) -> None:
        self._keep(locals())

    model: Model
    members: int

    @property
    def _member(self) -> Model:
        return self.model

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Learnt:
        if not isinstance(self.model, Model):
            raise TypeError(f"An Ensemble takes an ogive model, not a {type(self.model).__name__}.")
        require_whole(2, members=self.members)
        seed = seed_of(self.random_state)
        generator = np.random.default_rng(None if seed is None else [seed, seed_of(self.model.random_state) or 0])
        if not isinstance(self.model, Learner):
            raise TypeError(f"An Ensemble takes a single model, not a {type(self.model).__name__}.")
        template: Learner = clone(self.model)
        (sample, base), count, draws = template.prepare(X, y, sample_weight), self.members, None
        if not isinstance(template, Neural):
            sample, shared = template.holding(template.learn(sample)).for_refits(sample), int(generator.integers(2**31))
            draws = (sample.book.rows & sample.book.data.positions()).map(
                lambda rows, at: _bootstrap(rows, at, count, shared)
            )

        def member(job: tuple[int, int]) -> Model:
            (number, own_seed), book = job, sample.book
            if draws is not None:
                book = Book(book.data, (book.rows & draws).map(lambda rows, own: rows.but(repeats=own[number])).keep())
            seeded = copy.copy(template)
            seeded.random_state = own_seed
            return seeded.holding(replace(seeded.learn(replace(sample, book=book)), base=base))

        jobs = list(enumerate(generator.integers(2**31, size=count).tolist()))
        with single_threaded_blas():
            return self._blend(side_by_side(member, jobs, sample.book.data.rows_in_memory))


class MCDropout(Blended):
    """An equal mixture of `passes` thinned copies of a network that was trained with dropout.

    Each pass drops the same units for every row, so a prediction does not depend on the other rows asked for. A
    fitted network is not trained again: `fit` only balances the passes on the rows given.

    Examples
    --------
    >>> import ogive as og
    >>> houses = og.datasets.simulate_houses()
    >>> model = MCDropout(og.Network("price ~ block", dropout=0.2), passes=20).fit(houses)
    >>> len(model.predict_distribution(houses).components)
    20
    """

    def __init__(self, network: Neural, passes: int = 30, *, random_state: int | None = 0) -> None:
        self._keep(locals())

    network: Neural
    passes: int

    @property
    def _member(self) -> Model:
        return self.network

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Learnt:
        if not isinstance(self.network, Neural) or not self.network.dropout:
            raise ValueError("MCDropout takes a Network, CANN or MDN with dropout above 0.")
        require_whole(2, passes=self.passes)
        fitted = self.network.__sklearn_is_fitted__()
        network: Neural = copy.deepcopy(self.network) if fitted else clone(self.network).fit(X, y, sample_weight)
        generator, keep = generator_of(self.random_state), 1 - network.dropout
        # Each unit is dropped in its fair share of the passes, which keeps their average close to the network.
        ranks = [
            generator.random((self.passes, width)).argsort(axis=0) + generator.random(width)
            for width in perceptron_of(network).hidden
        ]
        kept = [rank < keep * self.passes for rank in ranks]
        masks = [tuple(mask[i] / np.maximum(mask.mean(axis=0), 1e-9) for mask in kept) for i in range(self.passes)]
        whole, book = network.fitted_, network.fitted_.observe(X, y, sample_weight)
        passes = [thinned(network, own) for own in masks]
        if whole.family.support is not Support.REAL:
            # Under a log link, noise in the predictor raises the mean. The passes get the network's total back.
            totals = book.total(
                lambda table, rows: floats([dot(rows.volume, own.rate(table)) for own in (whole, *passes)])
            )
            passes = [rescaled(own, totals[0] / totals[1:].mean()) for own in passes]
        return self._blend([network.holding(replace(network.learnt, fitted=own)) for own in passes])


def _bootstrap(rows: Rows, positions: Codes, members: int, seed: int) -> Array:
    """Weights that vary as a resampled row's count does, but average to its repeats over the members, for balance."""
    generator, shape = np.random.default_rng([seed, *positions[:1]]), rows.repeats * (1 - 1 / members) - 1 / members
    draws = generator.gamma(np.maximum(shape, 0.2), size=(members, len(rows))) + 1e-6
    return floats(draws * rows.repeats / draws.mean(axis=0))
