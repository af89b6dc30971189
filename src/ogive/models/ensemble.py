"""Models whose prediction is a mixture of members' predictions."""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ogive.arrays import Array, Codes, Number, dot, floats
from ogive.chunked import each, kept, positions
from ogive.data.table import Table
from ogive.distributions import Mixture
from ogive.errors import require_whole
from ogive.jobs import side_by_side
from ogive.models.base import Model, Sample, by_chunk, variance_table
from ogive.models.neural.base import Neural
from ogive.seeds import generator_of, seed_of
from ogive.threads import single_threaded_blas


class Committee(Model):
    """Takes its response, columns and family from its members."""

    formula = family = exposure = weights = offset = base = None
    _has_family_law = False

    members_: list[Model]
    #: The members' weights, if they are not equal.
    _shares: Array | None = None

    @property
    @abstractmethod
    def _member(self) -> Model: ...

    @abstractmethod
    def _members(self, X: Any, y: Any, sample_weight: Any) -> list[Model]: ...

    def _learn(self, X: Any, y: Any, sample_weight: Any) -> None:
        self._adopt(self._members(X, y, sample_weight))

    def _adopt(self, members: list[Model]) -> None:
        shared = ("n_features_in_", "feature_names_in_", "roles_", "formula_", "_parsed", "base_", "family_")
        self.__dict__.update(
            {name: value for name, value in vars(members[0]).items() if name in shared}, members_=members
        )

    def _fit(self, sample: Sample) -> None:
        raise NotImplementedError("Each member prepares its own rows.")

    def _declared(self) -> tuple[str | None, str | None, str | None]:
        return self._member._declared()

    def _kind_of_law(self) -> str:
        if self._shares is None:
            return f"{len(self.members_)} members, each {self.members_[0]._kind_of_law()}"
        return ", ".join(
            f"{share:.0%} {type(member).__name__}" for share, member in zip(self._shares, self.members_, strict=True)
        )

    def _raw_rate(self, table: Table) -> Array:
        shares = np.full(len(self.members_), 1 / len(self.members_)) if self._shares is None else self._shares
        return floats(sum(share * member._rate(table) for share, member in zip(shares, self.members_, strict=True)))

    def _law(self, table: Table, exposure: Array, weights: Number) -> Mixture:
        return Mixture([member._law(table, exposure, weights) for member in self.members_], self._shares)

    @by_chunk
    def uncertainty(self, X: Any) -> pd.DataFrame:
        """Each row's variance: `aleatoric` is the members' mean variance, `epistemic` that of their means."""
        given = self._table(X)
        table, exposure = self._exposed(given)
        within, between = self._law(table, np.where(exposure > 0, exposure, 1.0), 1.0).variance_parts()
        return variance_table(within * (exposure > 0), between * (exposure > 0), given)


class Ensemble(Committee):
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

    def _members(self, X: Any, y: Any, sample_weight: Any) -> list[Model]:
        if not isinstance(self.model, Model):
            raise TypeError(f"An Ensemble takes an ogive model, not a {type(self.model).__name__}.")
        require_whole(2, members=self.members)
        seed = seed_of(self.random_state)
        generator = np.random.default_rng(None if seed is None else [seed, seed_of(self.model.random_state) or 0])
        if isinstance(self.model, Committee):
            raise TypeError(f"An Ensemble takes a single model, not a {type(self.model).__name__}.")
        template: Model = clone(self.model)
        sample = template._prepare(X, y, sample_weight)

        weights = [sample.rows.repeats] * self.members
        if not isinstance(template, Neural):
            original = copy.copy(template)
            sample = original._fit_simplifying(sample)
            template._original, template._parsed, template.formula_ = original, original._parsed, original.formula_
            draws = each(
                _bootstrap, sample.rows.repeats, self.members, generator.integers(2**31), positions(sample.rows)
            )
            weights = [draws[:, i] for i in range(self.members)]

        def member(job: tuple[int, Array]) -> Model:
            fitted = copy.copy(template)
            fitted.random_state = job[0]
            fitted._fit(replace(sample, rows=sample.rows.but(repeats=kept(job[1]))))
            fitted._original = None
            return fitted

        seeds = generator.integers(2**31, size=self.members).tolist()
        with single_threaded_blas():
            return side_by_side(member, list(zip(seeds, weights, strict=True)), sample.rows)


class MCDropout(Committee):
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

    def _members(self, X: Any, y: Any, sample_weight: Any) -> list[Model]:
        if not isinstance(self.network, Neural) or not self.network.dropout:
            raise ValueError("MCDropout takes a Network, CANN or MDN with dropout above 0.")
        require_whole(2, passes=self.passes)
        fitted = self.network.__sklearn_is_fitted__()
        network: Neural = copy.deepcopy(self.network) if fitted else clone(self.network).fit(X, y, sample_weight)
        generator, keep = generator_of(self.random_state), 1 - network.dropout
        # Each unit is dropped in its fair share of the passes, which keeps their average close to the network.
        ranks = [
            generator.random((self.passes, width)).argsort(axis=0) + generator.random(width)
            for width in network._layers.hidden
        ]
        kept = [rank < keep * self.passes for rank in ranks]
        members = [copy.copy(network) for _ in range(self.passes)]
        for i, member in enumerate(members):
            member._masks = [mask[i] / np.maximum(mask.mean(axis=0), 1e-9) for mask in kept]
        # Under a log link, noise in the predictor raises the mean. The passes are brought back to the network's total.
        table, rows = network._informative(X, y, sample_weight)
        if not network.family_.real:
            total = sum(dot(rows.volume, member._rate(table)) for member in members)
            ratio = dot(rows.volume, network._rate(table) * self.passes) / total
            for member in members:
                member._rescale(ratio)
        return list(members)


def _bootstrap(repeats: Array, members: int, seed: int, rows: Codes) -> Array:
    """Weights that vary as a resampled row's count does, but average to `repeats` over the members, for balance."""
    generator = np.random.default_rng([seed, *rows[:1]])
    draws = (
        generator.gamma(np.maximum(repeats * (1 - 1 / members) - 1 / members, 0.2), size=(members, len(repeats))) + 1e-6
    )
    return floats(draws * repeats / draws.mean(axis=0)).T
