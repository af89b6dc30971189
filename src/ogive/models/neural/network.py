"""Networks that predict one distribution of a family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ogive.arrays import NUMPY, Array, Namespace
from ogive.data.outcomes import Outcomes, dispersed
from ogive.data.rows import Rows
from ogive.families import DISPERSION, MEAN, Family
from ogive.models.balance import balancing_shift, standardised, starting_intercept
from ogive.models.base import Learnt, Model
from ogive.models.neural.base import Neural, Trained
from ogive.models.neural.settings import Training, as_training
from ogive.models.sample import Sample
from ogive.predictors import Constant, Predictor, Regression, Sum
from ogive.predictors.net import Net, bounded
from ogive.solvers.loss import rates
from ogive.sources import Source

#: How far a network may move the mean's predictor, if that has no units, and the log dispersion. Both keep float32
#: from overflowing, and neither binds on real books.
_MEAN_BOUND, _DISPERSION_BOUND = 15.0, 8.0


def _mean_bound(family: Family) -> float | None:
    return None if family.link.has_units else _MEAN_BOUND


@dataclass(frozen=True)
class _Objective:
    #: Its numbers are replaced by the constants: the scale of the loss, then each of `names`.
    family: Family
    names: tuple[str, ...]
    learns_dispersion: bool

    def losses(self, xp: Namespace, outputs: Array, rows: Rows, constants: Array) -> Array:
        family = replace(self.family, **{name: constants[1 + i] for i, name in enumerate(self.names)})
        mu = family.link.rate(xp, rows.offset + bounded(xp, outputs[0], _mean_bound(family)))
        if self.learns_dispersion:
            ratio = xp.exp(bounded(xp, outputs[1], _DISPERSION_BOUND))
            return -family.log_density(xp, rows, mu, family.dispersion * rows.relative_dispersion * ratio)
        weight = rows.exposure * rows.weights / (rows.relative_dispersion if family.dispersion_is_scale else 1.0)
        return weight * family.unit_deviance(xp, rows, mu) / (2 * constants[:1])


@dataclass(eq=False, repr=False, kw_only=True)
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

    dispersion: str | None = None

    def learn(self, sample: Sample) -> Learnt:
        family, rows = sample.family, sample.book.rows
        if self.dispersion not in (None, "network") or (self.dispersion and not family.has_dispersion):
            raise ValueError(f"dispersion is None or, if the family has one, 'network'; not {self.dispersion!r}.")
        # With no family of its own, it takes over the base's dispersion too.
        parent = None
        if self.family is None and isinstance(sample.base, Regression) and sample.base.has_family_law:
            parent = sample.base
        if parent is not None:
            relative = sample.book.data.batches().map(parent.relative_dispersion).keep()
            rows = dispersed(rows, relative)
        start = 0.0 if sample.base is not None else starting_intercept(family, rows)
        rows = rows.map(lambda own: own.but(offset=own.offset + start))
        standard, unit = standardised(family, rows)
        trained, shift, bound = self._train_on(sample, standard), 0.0, _mean_bound(family)
        if parent is None or as_training(self.training).epochs != 0:
            outputs = trained.outputs.keep()
            eta = (rows & outputs).map(lambda own, output: own.offset + unit * bounded(NUMPY, output[0], bound))
            shift = balancing_shift(family, rows, eta)
            if self.dispersion:
                rows = (rows & outputs).map(_with_learnt_dispersion)
            outcomes = Outcomes(rows, rates(family, eta.map(lambda own: own + shift)))
            rule = None if parent is None else getattr(self.base, "dispersion", None)
            family = _fitted_family(family, outcomes, trained, rule)
        predictors: dict[str, Predictor] = {MEAN: Net(trained.perceptron, 0, start + shift, unit, bound)}
        level, parts = float(np.log(family.dispersion)), []
        if parent is not None and DISPERSION in parent.predictors:
            level, parts = level - float(np.log(parent.family.dispersion)), [parent.predictors[DISPERSION]]
        if self.dispersion:
            parts.append(Net(trained.perceptron, 1, bound=_DISPERSION_BOUND))
        if parts:
            predictors[DISPERSION] = Sum((Constant(level), *parts))
        return Learnt(sample.fitted(family, predictors), trained.epochs)

    def _train_on(self, sample: Sample, rows: Source[Rows]) -> Trained:
        family = sample.family
        outcomes = Outcomes(rows, rates(family, rows.map(lambda own: own.offset)))
        fitted = family.unfitted().fit_shape(outcomes)
        names = (DISPERSION, *(name for name in family.shape if hasattr(family, name)))
        # A base that fits perfectly leaves a dispersion too small for float32.
        constants = np.maximum(
            [fitted.error_scale(outcomes, outcomes.count), *(getattr(fitted, name) for name in names)], 1e-8
        )
        objective = _Objective(type(family)(family.link), names, bool(self.dispersion))
        return self._train(sample, rows, objective, 1 + objective.learns_dispersion, constants)


def _with_learnt_dispersion(rows: Rows, outputs: Array) -> Rows:
    return rows.but(
        relative_dispersion=rows.relative_dispersion * np.exp(bounded(NUMPY, outputs[1], _DISPERSION_BOUND))
    )


def _fitted_family(family: Family, outcomes: Outcomes, trained: Trained, rule: object) -> Family:
    """`rule` is the base's `dispersion` argument, where the base's dispersion is taken over."""
    is_given = isinstance(rule, int | float)
    family = family.fit_shape(outcomes, hold_dispersion=is_given)
    if rule == "pearson":
        return family.with_dispersion(outcomes.total(family.pearson) / (outcomes.count - 1))
    if is_given or not family.dispersion_is_scale or not trained.epochs.best:
        return family
    # Residuals on the rows that trained the network are too small.
    held_out = outcomes.where(trained.held_out)
    if not held_out.total(lambda rows, _: np.count_nonzero(rows.y)):
        return family
    return family.with_dispersion(max(family.dispersion, family.fit_dispersion(held_out).dispersion))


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
