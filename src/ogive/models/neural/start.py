"""A mixture's covariate-free fit, and its prices after training. Rare, wide components need this full fit."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import special

from ogive.arrays import NUMPY, Array, Codes, Mask, dot, floats, sum_by
from ogive.data.outcomes import count_of, gathered
from ogive.data.rows import Rows
from ogive.data.weighted import moments, quantiles
from ogive.errors import FitError
from ogive.families import Support
from ogive.families.mixture import LOMAX, Constants, MixtureHead, Parts, family_of
from ogive.models.neural.calibration import Prices
from ogive.sources import Source

#: A component with fewer rows than this has no covariates of its own, if it is a small part of the whole.
_RARE = 500
_NUDGE = 1e-7


def condense(rows: Rows, size: int = 500) -> tuple[Codes, Array]:
    """Rows that stand for all, and their shares: evenly through the ranks of y, but every one of the extremes."""
    order = np.lexsort((np.round(rows.exposure * rows.weights * np.exp(np.clip(rows.offset, -9, 9)), 9), rows.y))
    zeros = int(np.count_nonzero(rows.y == 0)) if rows.y.min() == 0 else 0
    edges = np.zeros(1)
    for first, count, points in ((0, zeros, size // 5), (zeros, len(rows) - zeros, size)):
        ranks = special.expit(np.linspace(-1, 1, points // 2) * np.log(count + 1.0))
        edges = np.union1d(edges, np.round(first + count * np.concatenate([ranks, np.linspace(0, 1, points // 2)])))
    cuts = edges.astype(np.intp)
    shares = np.add.reduceat(rows.repeats[order], cuts[:-1])
    return order[(cuts[:-1] + cuts[1:] - 1) // 2], shares / shares.sum()


class Start:
    def __init__(self, head: MixtureHead, whole: Source[Rows], some: Source[Mask], atoms: Array) -> None:
        """`some` of the `whole` rows are held in memory."""
        self.head, self.whole, self.some = head, whole, some
        self.all_rows = rows = gathered((whole & some).map(Rows.take))
        self.picked, self.shares = condense(rows)
        self.rows, self.count = rows.take(self.picked), count_of(whole)
        self.constants = self._guess(rows, atoms)
        self.prices = Prices.observed(head, whole, atoms)
        self.size = head.logits + 2 * len(head.kinds)

    def _guess(self, rows: Rows, atoms: Array) -> Constants:
        """Components side by side along the quantiles, each as wide as its share of the data."""
        head, support, least = self.head, self.head.support, self.head.limits.least_spread
        at_atom = rows.y == atoms[:, None]
        loose = ~at_atom.any(axis=0) & ((rows.y > 0) | (not head.zero))
        part, k, spiky = rows.take(loose), len(head.kinds), False
        if support.is_count:
            rate = dot(rows.volume, rows.rate) / dot(rows.volume, np.exp(rows.offset))
            z = np.linspace(-1, 1, len(part)) + float(
                family_of(head.kinds[0]).link.predictor(np.array(min(rate, 0.999 * support.highest_rate)))
            )
            low, high, widest = z[0] - 12, z[-1] + 12, 3.0
        else:
            z = (
                part.rate - part.offset
                if support is Support.REAL
                else np.log(part.y * part.weights if head.zero else part.rate)
            )
            # Fixed settlement amounts ignore the base's mean, so where they are common, spikes are sought in y itself.
            spiky = head.tied and k > 2 and int(np.unique(z, return_counts=True)[1].max()) > max(5, 0.1 * len(z))
            z = z - (0 if support is Support.REAL or head.zero or spiky else part.offset)
            sd = max(moments(z, part.repeats)[1], 0.1)
            low, high = z.min() - 0.5 * sd, z.max() + 0.5 * sd
            widest = (
                10 * sd
                if support is Support.REAL
                else max(1.5 * sd, 3.0 * ("gamma" in head.kinds or "inverse_gaussian" in head.kinds))
            )
        tails = np.array([kind == LOMAX for kind in head.kinds]) & (set(head.kinds) != {LOMAX})
        tops = np.where(tails, quantiles(z, part.repeats, np.array([0.99]))[0], (z.max() + np.quantile(z, 0.999)) / 2)
        # With components to spare, one starts among the very largest claims.
        tails[0] |= k > 7 and support is Support.POSITIVE
        cuts = quantiles(z, part.repeats, np.linspace(0.02, 0.98, 2 * (k - tails.sum()) + 1))
        locations, widths = tops.copy(), np.full(k, widest / 2)
        locations[~tails], widths[~tails] = cuts[1::2], (cuts[2::2] - cuts[:-1:2]) / 2
        position = np.log(np.clip(widths, least, None) / least) / np.log(widest / least)
        shares = np.where(tails, np.where(np.array(head.kinds) == LOMAX, 0.01, 3e-4), 1 / k) * part.repeats.sum()
        logits = np.log(np.concatenate([shares, at_atom @ rows.repeats + 0.5]) / part.repeats.sum())
        if head.zero:
            chance = rows.repeats[rows.y > 0].sum() / (rows.repeats.sum() + 0.5)
            logits = np.append(
                logits, np.log(-np.log1p(-chance) * rows.repeats.sum() / dot(rows.volume, np.exp(rows.offset)))
            )
        limits = np.array([low, high, widest, moments(z, part.repeats)[0]])
        follows = (widths > 2 * least) | (widths == widths.max()) | (not spiky)
        values = (logits, locations, special.logit(np.clip(position, 0.05, 0.9)), follows, np.ones(k), atoms, limits)
        return Constants(*(floats(value)[:, None] for value in values))

    def _moved(self, change: Array) -> Constants:
        """The constants with their logits, locations and spreads changed: by a column per row."""
        n, k, old = self.head.logits, len(self.head.kinds), self.constants
        return old._replace(
            logits=old.logits + change[:n],
            locations=old.locations + change[n : n + k],
            spreads=old.spreads + change[n + k :],
        )

    def _nudged(self, change: Array, rows: Rows, outputs: Array) -> tuple[Constants, Array, Rows]:
        """A batch with a copy of the rows for `change`, and one for a nudge to each of its entries."""
        start = self._moved(
            np.repeat(change[:, None] + _NUDGE * np.eye(self.size, self.size + 1, 1), len(rows), axis=1)
        )
        copies = Rows(*(np.tile(getattr(rows, field.name), self.size + 1) for field in fields(Rows)))
        return start, np.tile(outputs, self.size + 1) if outputs.shape[1] > 1 else outputs, copies

    def _likelihood(self, change: Array, outputs: Array) -> tuple[float, Array, Array]:
        """Minus the mean log density of the condensed rows, its gradient, and its information."""
        if outputs.shape[1] == 1 and not self.rows.offset.any():
            # Every row then has the same mixture, which is worked out once for each nudge.
            start, _, rows = self._nudged(change, self.rows.take(slice(1)), outputs)
            parts = Parts(
                *(np.asarray(part)[..., None] for part in self.head.parts(NUMPY, outputs, rows.offset, start))
            )
            density = self.head.log_density(NUMPY, parts, self.rows, start._replace(atoms=start.atoms[..., None]))
        else:
            start, outputs, rows = self._nudged(change, self.rows, outputs)
            density = self.head.log_density(NUMPY, self.head.parts(NUMPY, outputs, rows.offset, start), rows, start)
        density = density.reshape(self.size + 1, -1)
        scores = (density[1:] - density[0]) / _NUDGE
        return -dot(self.shares, density[0]), -scores @ self.shares, (scores * self.shares) @ scores.T

    def _pricing(self, change: Array, rows: Rows, outputs: Array, shares: Array) -> tuple[Array, Array]:
        """The errors of the prices on a few rows, and their derivatives."""
        predicted = self.prices.predicted(*self._nudged(change, rows, outputs))
        errors = self.prices.errors((predicted.reshape(-1, self.size + 1, len(rows)) @ shares).T)
        return errors[0], (errors[1:] - errors[0]) / _NUDGE

    def _typical(self) -> tuple[Rows, Array]:
        """Averages of runs of rows of similar size, with their shares."""
        rows = self.all_rows
        keys = np.round(np.log(rows.exposure * rows.weights), 1) * 1e3 + np.round(rows.offset, 1)
        rank = np.unique(keys, return_inverse=True)[1]
        groups = rank * min(24, int(rank.max()) + 1) // (rank.max() + 1)
        shares = sum_by(groups, rows.repeats)

        def average(values: Array, weights: Array) -> Array:
            return sum_by(groups, weights * values) / sum_by(groups, weights)

        logs = self.head.support is not Support.REAL
        offset = np.log(average(np.exp(rows.offset), rows.volume)) if logs else average(rows.offset, rows.volume)
        exposure, weights = average(rows.exposure, rows.repeats * rows.weights), average(rows.weights, rows.repeats)
        return Rows(shares, exposure, weights, shares, offset, shares), shares / shares.sum()

    def fit(self) -> Constants:
        head, blank, weights = self.head, np.zeros((self.head.outputs, 1)), self.prices.weights
        typical, shares = self._typical()
        # A faint pull to the first guess keeps a component that the data do not need from drifting off.
        faint = 0.05 / self.count

        def objective(change: Array) -> tuple[float, Array, Array]:
            with np.errstate(all="ignore"):
                value, gradient, information = self._likelihood(change, blank)
                errors, levers = self._pricing(change, typical, blank, shares)
                value += dot(weights, errors**2) + faint * dot(change, change)
                gradient = gradient + 2 * (levers @ (weights * errors) + faint * change)
                information = information + 2 * ((levers * weights) @ levers.T + faint * np.eye(self.size))
            return (value if np.isfinite(information).all() else np.inf), gradient, information

        start = self._moved(_descend(objective, self.size)[:, None])
        parts = head.parts(NUMPY, blank, np.zeros(1), start)
        shares = np.exp(parts.log_weights[: len(head.kinds)])
        seen = self.all_rows.repeats[(self.all_rows.y > 0) | (not head.zero)].sum()
        rare = (
            ((shares * seen < _RARE) | (np.array(head.kinds) == LOMAX)[:, None])
            & (shares < 0.1)
            & (not head.support.is_count)
        )
        spikes = (
            (parts.spreads < 1.5 * head.limits.least_spread)
            & (not head.support.is_count)
            & (parts.spreads < parts.spreads.max())
        )
        self.constants = start._replace(follows=start.follows if head.tied else floats(~spikes), free=1.0 * ~rare)
        return self.constants

    def balanced(self, everywhere: Source[Array]) -> Constants:
        """Training serves the likelihood alone. Move the constants, at least cost in it, until the prices are right."""
        prices, rows, change = self.prices, self.all_rows, np.zeros(self.size)
        if not prices.weights.any():
            return self.constants
        outputs = np.hstack(list((everywhere & self.some).stream(lambda own, some: own[:, some])))
        picked = outputs[:, self.picked]

        def mean_error(change: Array) -> Array:
            start = self._moved(change[:, None])
            total = (everywhere & self.whole).reduce(
                lambda own, part: prices.predicted(start, own, part, False) @ part.repeats
            )
            return prices.errors(total / self.count)

        with np.errstate(all="ignore"):
            information = self._likelihood(change, picked)[2] + np.eye(self.size) * 2 / self.count
            weights = prices.weights * np.append(100, np.ones(len(prices.weights) - 1))
            few, some = (np.arange(0, len(rows), max(1, len(rows) // size)) for size in (100, 4000))

            def errors(change: Array, subset: Any, layers: bool) -> Array:
                part = rows.take(subset)
                values = prices.predicted(self._moved(change[:, None]), outputs[:, subset], part, layers)
                return prices.errors(values @ part.repeats / part.repeats.sum())

            # A sample of the rows gives the errors, after allowing for how its mean differs from that of all rows.
            bias = mean_error(change) - errors(change, some, False)
            part = rows.take(few)

            def objective(change: Array) -> tuple[float, Array, Array]:
                wrong = errors(change, some, True) + bias
                levers = self._pricing(change, part, outputs[:, few], part.repeats / part.repeats.sum())[1]
                value = float(change @ information @ change) / 2 + dot(weights, floats(wrong**2))
                gradient = information @ change + 2 * levers @ (weights * wrong)
                return (
                    (value if np.isfinite(levers).all() else np.inf),
                    gradient,
                    information + 2 * (levers * weights) @ levers.T,
                )

            change = _descend(objective, self.size, 12, 1e-4, 1e-6)
            # What little is left of the mean's error goes in a shift of all the components but the spikes.
            shift = np.zeros(self.size)
            shift[self.head.logits : self.head.logits + len(self.head.kinds)] = self.constants.follows[:, 0]
            for _ in range(0 if self.head.tied else 50):
                if abs(left := float(mean_error(change)[0])) < 1e-4:
                    break
                # The components that move may hold only part of the mean.
                slope = (float(errors(change + 1e-4 * shift, some, False)[0] - errors(change, some, False)[0])) / 1e-4
                change -= np.clip(left / max(slope, 0.01), -1, 1) * shift
        return self._moved(change[:, None])

    def log_likelihood(self, constants: Constants, outputs: Source[Array]) -> float:
        head = self.head

        def batch(own: Array, rows: Rows) -> float:
            return dot(
                rows.repeats, head.log_density(NUMPY, head.parts(NUMPY, own, rows.offset, constants), rows, constants)
            )

        with np.errstate(all="ignore"):
            return (outputs & self.whole).reduce(batch)


def _descend(
    objective: Callable[[Array], tuple[float, Array, Array]],
    size: int,
    steps: int = 100,
    tolerance: float = 2e-5,
    damping: float = 1e-2,
) -> Array:
    """Levenberg and Marquardt's method, from zero, on a value with its gradient and information."""
    change = np.zeros(size)
    value, gradient, information = objective(change)
    if not np.isfinite(value):
        raise FitError("The mixture's likelihood is not finite at its start. Check the response for extreme values.")
    for _ in range(steps):
        step = -np.linalg.solve(information + damping * np.diag(np.minimum(information.diagonal(), 1) + 1e-3), gradient)
        step /= max(1.0, float(abs(step).max()))
        trial, hoped = objective(change + step), -float(gradient @ step)
        gain = value - trial[0]
        if gain > 0:
            change, (value, gradient, information) = change + step, trial
        damping = max(damping / 3, 1e-6) if gain > 0.25 * hoped else max(damping * 4, 1e-4)
        if hoped < tolerance:
            break
    return change
