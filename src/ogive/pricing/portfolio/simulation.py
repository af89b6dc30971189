"""A book's total, claim by claim."""

import numpy as np

from ogive.arrays import Array, sum_by
from ogive.distributions import Poisson
from ogive.pricing.policies import Policies
from ogive.threads import ranges, threaded

_BATCH = 500_000


def simulate_totals(policies: Policies, years: int, generator: np.random.Generator) -> Array:
    policies.require_positive_sizes()
    poisson = isinstance(policies.counts, Poisson)
    work = float(policies.count.sum()) + (not poisson) * len(policies)
    batches = ranges(0, years, max(1, int(max(_BATCH, 2 * len(policies)) / (work + 1))))

    def run(job: tuple[slice, np.random.Generator]) -> Array:
        count, own = job[0].stop - job[0].start, job[1]
        if poisson:
            # Poisson claims fall on the years independently, so one draw a policy serves them all.
            owners = np.repeat(np.arange(len(policies)), own.poisson(count * policies.count))
            year = own.integers(count, size=len(owners))
        else:
            claims = policies.counts.sample(count, own).astype(np.intp).ravel()
            year, owners = np.divmod(np.repeat(np.arange(len(claims)), claims), max(len(policies), 1))
        sizes = policies.sizes[owners].sample(1, own)[0]
        return sum_by(year, np.clip(sizes - policies.deductible[owners], 0, policies.limit[owners]), count)

    return np.concatenate(threaded(run, list(zip(batches, generator.spawn(len(batches)), strict=True))))
