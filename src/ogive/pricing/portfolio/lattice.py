"""The law of a book's total, by fast Fourier transforms on a ladder of lattices.

The chance that the total is at most x depends only on claims up to x. So each lattice gives the law exactly, up to its
spacing, over a range of its own, however heavy the tail beyond it. The next reaches eight times as far.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import fft

from ogive.arrays import Array, floats
from ogive.distributions import Distribution, Empirical
from ogive.distributions.tabulated import Tabulated
from ogive.errors import FitError
from ogive.pricing.portfolio.book import Book
from ogive.pricing.portfolio.counts import NEGLIGIBLE, Singles
from ogive.threads import threaded

#: Mass that wraps round a lattice is damped by exp(-_TILT). Only the lower half is read, where that costs few digits.
_TILT = 18.0
_POINTS, _MOST_POINTS = 2**17, 2**22
#: The ladder stops where the chance of a larger total, given any payment, is below this.
_FAR = 1e-9


class Lattice:
    """Its lower half covers the totals up to `top` that have any chance."""

    def __init__(self, book: Book, top: float, fine: bool) -> None:
        # Many groups mean many transforms, and a total that is smooth enough for fewer points.
        self.book, self.size = book, _POINTS // (4 if len(book.claims) > 4 else 1)
        # Rounding payments to a lattice adds about a sixth of its squared spacing to the variance of each.
        finest = min(0.5, 0.03 * (book.variance / (book.mean * book.typical_payment)) ** 0.5) * book.typical_payment
        while fine and 2 * (top - lowest_total(book)) / self.size > finest and self.size < _MOST_POINTS:
            self.size *= 2
        low = lowest_total(book, 2 * top / self.size if not fine else 4 * (top - lowest_total(book)) / self.size)
        self.step = 2 * (top - low) / self.size
        self.first = int(low / self.step)
        self.tilt = _TILT / self.size
        self._fade = np.exp(-self.tilt * np.arange(self.size))
        self._log_z = -self.tilt - 2j * np.pi / self.size * np.arange(self.size // 2 + 1)
        self.frequencies, self.u = self._transforms()

    def tails(self, group: int) -> Array:
        """The chance that a payment lies beyond each point, once rounded in the way that keeps its mean."""
        spline = self.book.stop_losses[group]
        points = self.step * np.arange(int(min(self.size, spline.x[-1] / self.step + 1)) + 1)
        return floats(-np.diff(spline(np.minimum(points, spline.x[-1]))) / (self.step * self.book.claims[group]))

    def transform(self, values: Array) -> Any:
        return fft.rfft(values * self._fade[: len(values)], self.size)

    def _transforms(self) -> tuple[Any, Any]:
        """The frequencies that may matter, the likeliest first, and each group's transform less 1 at them."""
        book, groups, lift = self.book, range(len(self.book.claims)), np.expm1(self._log_z)
        totals = np.zeros((2, self.size))
        for group in groups:
            tails = self.tails(group)
            totals[:, : len(tails)] += np.outer([book.damping[group], book.claims[group]], tails)
        bound, plain = (lift * self.transform(total) for total in totals)
        kept = np.flatnonzero(bound.real > bound[0].real - NEGLIGIBLE)
        kept = kept[np.argsort(-plain.real[kept], kind="stable")] if book.counts.singles else kept
        if len(groups) == 1:
            return kept, plain[kept, None] / book.claims
        return kept, np.column_stack(threaded(lambda group: (lift * self.transform(self.tails(group)))[kept], groups))

    def own_u(self, singles: Singles, part: slice) -> Any:
        groups = self.book.group_of(singles.groups)
        return self.u[part][:, groups] * (singles.payment / self.book.payment[groups])

    @cached_property
    def log_transform(self) -> Any:
        """Of the total less the first point, at as many of the frequencies as turn out to matter."""
        series = self.book.series[: 1 + 11 * self.book.series[1:].any()]
        logs: Any = sum(u * polyval(u, column) for u, column in zip(self.u.T, series.T, strict=True))
        done, width = 0, 64 if self.book.counts.singles else len(self.u)
        while done < len(self.u):
            block = slice(done, done := min(done + width, len(self.u)))
            parts = [part for singles in self.book.counts.singles for part in singles.parts(width)]
            logs[block] += sum(threaded(lambda part, at=block: part.excess(self.own_u(part, at)).sum(axis=1), parts))  # type: ignore[misc]
            if logs[block].real.max() < logs[0].real - 0.8 * NEGLIGIBLE:
                break
            width = done
        return logs[:done] - self.first * self._log_z[self.frequencies[:done]]

    def survival(self) -> tuple[Array, Array]:
        """The points halfway between those of the lattice, and the chance of a total above each."""
        # Taking the mass at the first point out of the transform keeps the digits of a small chance.
        spectrum = np.full(self.size // 2 + 1, -1, dtype=np.complex128)
        spectrum[self.frequencies[: len(self.log_transform)]] = np.expm1(self.log_transform)
        half = self.size // 2
        masses = fft.irfft(spectrum, self.size)[:half] / self._fade[:half]
        return self.step * (self.first + 0.5 + np.arange(half)), -np.cumsum(masses)

    def weights_up_to(self, total: float) -> Any:
        """What multiplies a factor of the transform, at each frequency, to sum the masses up to this total."""
        frequencies = self.frequencies[: len(self.log_transform)]
        growth, points = -self._log_z[frequencies], round(total / self.step) - self.first
        doubled = np.where(frequencies % (self.size // 2), 2, 1)
        return np.exp(self.log_transform) * doubled / self.size * np.expm1(growth * points) / np.expm1(growth)

    def size_biased(self, group: int) -> Any:
        """The transform of a payment's size times its chance."""
        tails, z = self.tails(group), np.exp(self._log_z)
        whole = z * self.transform(tails) + np.expm1(self._log_z) * self.transform(tails * np.arange(len(tails)))
        return self.step * whole[self.frequencies[: len(self.log_transform)]]


def lowest_total(book: Book, step: float = 0.0) -> float:
    """A total that is undershot with chance below 1e-21, even on a lattice of this spacing."""
    return max(
        0.0, book.mean - 10 * (book.lower_variance + step * min(book.mean, step * float(book.claims.sum()))) ** 0.5
    )


def total_law(book: Book) -> Distribution:
    if not book.sizes:
        return Empirical([0.0])
    paying, low = -float(np.expm1(book.log_no_payment)), lowest_total(book)
    reach = 2 * (book.mean - low) if book.log_no_payment < -20 else book.typical_payment / 500
    if not low and book.log_no_payment < -20:
        reach /= 8
    knots, survival = [np.zeros(1)], [np.array([paying])]
    while survival[-1][-1] > _FAR * paying and len(knots) < 30:
        fine = low + reach / 8 < 1.5 * book.mean and book.log_no_payment < -20 and (not low or len(knots) == 1)
        x, chance = Lattice(book, low + reach, fine).survival()
        # Once the chance is that small, rounding soon swamps it.
        used = slice(np.searchsorted(x, knots[-1][-1], "right"), np.argmax(np.append(chance, 0) <= _FAR * paying) + 1)
        if len(x[used]) == 0:
            break
        knots, survival, reach = [*knots, x[used]], [*survival, chance[used]], 8 * reach
    x, chance = np.concatenate(knots), np.concatenate(survival)
    law = Tabulated(x, chance, _remainder(book, x, chance), book.variance)
    if not abs(law.mean()[0] / book.mean - 1) < 1e-4:
        raise FitError(
            f"The total's distribution has mean {law.mean()[0]:.6g}, but the premiums sum to {book.mean:.6g}: the "
            "claim sizes are too heavy-tailed for it. Set a limit per claim."
        )
    return law


def _remainder(book: Book, x: Array, chance: Array) -> float:
    """The stop-loss at the last knot: that of one large claim on an ordinary year, or of the tail's recent decay."""
    end = max(float(chance[-1]), 1e-300)
    earlier = int(np.count_nonzero(chance[:-1] > 3 * end)) - 1
    decay = end * float(x[-1] - x[max(earlier, 0)]) / float(np.log(max(chance[max(earlier, 0)] / end, 3)))
    one_claim = float(book.above(np.array([x[-1] - book.mean]))[0].sum()) if x[-1] > 2 * book.mean else 0.0
    return max(min(one_claim, 200 * end * float(x[-1])), decay)


def scaled_at_random(law: Distribution, relative_variance: float) -> Distribution:
    """The law of the total times an independent lognormal factor of mean 1."""
    from scipy.signal import fftconvolve

    if not isinstance(law, Tabulated) or relative_variance < 1e-14:
        return law
    sd, x, chance = float(np.sqrt(np.log1p(relative_variance))), law.knots[0], law.survival[0]
    start = max(x[1], x[np.argmax(chance < chance[0] * (1 - 1e-10)) - 1]) * np.exp(-7 * sd - sd**2)
    logs, step = np.linspace(np.log(start), np.log(x[-1]) + 7 * sd, 2**18, retstep=True)
    offsets = step * np.arange(-(reach := int(7 * sd / step) + 1), reach + 1)
    kernel = np.exp(-0.5 * (offsets / sd) ** 2)
    padded = logs[0] + sd**2 / 2 + step * np.arange(-reach, len(logs) + reach)
    mixed = fftconvolve(law.sf(np.exp(padded)), kernel / kernel.sum(), "valid")
    used = slice(np.argmax(np.append(mixed, 0) < 1e-3 * _FAR * chance[0]))
    knots, mixed = np.append(0, np.exp(logs[used])), np.append(chance[0], mixed[used])
    variance = float(law.var()[0] * (1 + relative_variance) + law.mean()[0] ** 2 * relative_variance)
    return Tabulated(knots, mixed, max(float(law.layer(knots[-1])[0]), mixed[-1] * knots[-1] * sd / 7), variance)
