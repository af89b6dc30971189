"""Networks that predict one distribution of a family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ogive.arrays import NUMPY, Array, Mask, Namespace, Number
from ogive.chunked import each, kept
from ogive.data.rows import Rows
from ogive.data.table import Table
from ogive.families import Family
from ogive.models.balance import balancing_shift, standardised, starting_intercept
from ogive.models.base import Model, Sample
from ogive.models.neural.base import Neural
from ogive.models.neural.settings import Training, as_training


def _dispersion_ratio(xp: Namespace, output: Array) -> Array:
    return xp.exp(8 * xp.tanh(output / 8))


def _bounded(xp: Namespace, family: Family, output: Array) -> Array:
    return output if family.link.has_units else 15 * xp.tanh(output / 15)


@dataclass(frozen=True)
class _Objective:
    #: Its numbers are replaced by the constants: the scale of the loss, then each of `names`.
    family: Family
    names: tuple[str, ...]
    varying: bool

    def losses(self, xp: Namespace, outputs: Array, rows: Rows, constants: Array) -> Array:
        family = replace(self.family, **{name: constants[1 + i] for i, name in enumerate(self.names)})
        mu = family.link.rate(xp, rows.offset + _bounded(xp, family, outputs[0]))
        if self.varying:
            return -family.log_density(
                xp, rows, mu, family.dispersion * rows.spread * _dispersion_ratio(xp, outputs[1])
            )
        weight = rows.exposure * rows.weights / (rows.spread if family.scaled else 1.0)
        return weight * family.unit_deviance(xp, rows, mu) / (2 * constants[:1])


class Network(Neural):
    """A neural network for the mean of one family, and optionally for its dispersion.

    The formula lists the inputs. The network finds its own curves and interactions, and scales x and y itself.

    Parameters not listed are those of `GLM`.

    Parameters
    ----------
    hidden : list of int
        The widths of the hidden layers.
    activation : {"silu", "relu", "leaky_relu", "elu", "gelu", "tanh"}
    dropout : float
        The share of hidden units dropped at each training step.
    l1, l2 : float
        Penalties on the sum of the weights' sizes and squares, added to the mean loss.
    dispersion : "network", optional
        Lets the dispersion depend on the inputs.
    training : Training or dict, optional

    Examples
    --------
    >>> import ogive as og
    >>> book = og.datasets.simulate_motor(2000)
    >>> network = Network("claims ~ age + power", family="poisson", exposure="exposure").fit(book)
    >>> bool(abs(network.predict(book).sum() - book["claims"].sum()) < 1e-6)
    True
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
        hidden: int | Sequence[int] = (64, 32),
        activation: str = "silu",
        dropout: float = 0.0,
        l1: float = 0.0,
        l2: float = 0.0,
        dispersion: str | None = None,
        training: Training | dict[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._keep(locals())

    dispersion: str | None

    def _fit(self, sample: Sample) -> None:
        family, rows = sample.family, sample.rows
        if self.dispersion not in (None, "network") or (self.dispersion and not family.dispersed):
            raise ValueError(f"dispersion is None or, if the family has one, 'network'; not {self.dispersion!r}.")
        self._inherits = self.base_ is not None and self.family is None and self.base_._has_family_law
        if self._inherits:
            rows = rows.but(spread=kept(each(lambda part: self._base_spread(part) * np.ones(len(part)), sample.table)))
        self._shift = 0.0 if self.base_ is not None else starting_intercept(family, rows)
        rows = rows.but(offset=rows.offset + self._shift)
        standard, self._unit = standardised(family, rows)
        names = ("dispersion", *(name for name in family.shape if hasattr(family, name)))

        mu = family.link.rate(NUMPY, standard.offset)
        fitted = family.unfitted().fit_shape(standard, mu)
        scale = fitted.error_scale(standard, mu, float(standard.repeats.sum())) if family.scaled else 1.0
        # A base that fits perfectly leaves a dispersion too small for float32.
        constants = np.maximum([scale, *(getattr(fitted, name) for name in names)], 1e-8)
        objective = _Objective(type(family)(family.link), names, bool(self.dispersion))
        outputs, held_out = self._train(sample, standard, objective, 1 + objective.varying, constants)
        if not (self._inherits and as_training(self.training).epochs == 0):
            outputs = kept(each(np.transpose, outputs))
            eta = rows.offset + self._unit * _bounded(NUMPY, family, outputs[:, 0])
            shift = balancing_shift(family, rows, eta)
            self._shift += shift
            rows = rows.but(spread=rows.spread * _dispersion_ratio(NUMPY, outputs[:, 1])) if objective.varying else rows
            self.family_ = self._fitted_family(rows, family.link.rate(NUMPY, eta + shift), held_out)
        self.dispersion_ = self.family_.dispersion

    def _fitted_family(self, rows: Rows, mu: Array, held_out: Mask) -> Family:
        rule = getattr(self.base_, "dispersion", None) if self._inherits else None
        family = self.family_.fit_shape(rows, mu, hold_dispersion=isinstance(rule, int | float))
        if rule == "pearson":
            return family.with_dispersion(family.pearson(rows, mu) / (float(rows.repeats.sum()) - 1))
        if isinstance(rule, int | float) or not family.scaled or not self.best_epoch_ or not rows.y[held_out].any():
            return family
        # Residuals on the rows that trained the network are too small.
        honest = family.fit_dispersion(rows.take(held_out), mu[held_out])
        return family.with_dispersion(max(family.dispersion, honest.dispersion))

    def _base_spread(self, table: Table) -> Number:
        assert self.base_ is not None
        return self.base_._dispersion(table) / self.base_.family_.dispersion

    def _rescale(self, ratio: float) -> None:
        self._shift += 0.0 if self.family_.link.has_units else float(np.log(ratio))

    def _raw_rate(self, table: Table) -> Array:
        change = self._unit * _bounded(NUMPY, self.family_, self._outputs(table)[0])
        return self.family_.link.rate(NUMPY, self._start(table) + self._shift + change)

    def _dispersion(self, table: Table) -> Number:
        dispersion = self.family_.dispersion * (self._base_spread(table) if self._inherits else 1.0)
        return dispersion * _dispersion_ratio(NUMPY, self._outputs(table)[1]) if self.dispersion else dispersion


class CANN(Network):
    """A combined actuarial neural network: a network added to a frozen model, on the link scale.

    It takes its response, columns, family, exposure and weights from `base`, and starts as exactly that model.
    Its default activation is ReLU, whose kinks find interactions from the first step.
    An unfitted base is fitted first. `formula` can give the network other inputs than the base's.

    Examples
    --------
    >>> import ogive as og
    >>> book = og.datasets.simulate_motor(2000)
    >>> glm = og.GLM("claims ~ age + power", family="poisson", exposure="exposure").fit(book)
    >>> untrained = CANN(glm, training={"epochs": 0}).fit(book)
    >>> bool(np.allclose(untrained.predict(book), glm.predict(book), rtol=1e-14))
    True
    """

    family = exposure = weights = offset = None

    def __init__(
        self,
        base: Model,
        *,
        formula: str | None = None,
        hidden: int | Sequence[int] = (64, 32),
        activation: str = "relu",
        dropout: float = 0.0,
        l1: float = 0.0,
        l2: float = 0.0,
        dispersion: str | None = None,
        training: Training | dict[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._keep(locals())
