import cloudpickle
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ogive.data.weighted import Weighted
from ogive.sources import InMemory, concatenated
from ogive.sources.chunks import Chunks
from ogive.sources.workers import Threads

generator = np.random.default_rng(0)
X, WEIGHTS = generator.lognormal(size=5000).round(2), generator.integers(1, 4, 5000)


@pytest.fixture(params=["in memory", "in chunks"])
def source(request):
    """Makes a source of an array, with one empty chunk."""
    if request.param == "in memory":
        return InMemory
    return lambda values: Chunks.of(Threads(), np.split(values, [700, 700, 3000]))


def test_a_pass_is_a_sum_over_aligned_batches(source):
    doubled = source(X).map(lambda x: 2 * x)
    both = doubled.keep() & source(WEIGHTS) & doubled
    assert_allclose(both.reduce(lambda a, w, b: (a @ w, len(b))), (2 * X @ WEIGHTS, 5000))
    assert both.reduce(lambda a, w, b: a.max(initial=0), max) == 2 * X.max()
    assert_array_equal(concatenated(doubled), 2 * X)


def test_what_is_kept_is_worked_out_once(source):
    calls = []
    kept = source(X).map(lambda x: calls.append(len(x)) or x).keep()
    assert kept.reduce(len) == kept.reduce(len) == sum(calls) == 5000


def test_a_weight_acts_as_repeated_rows(source):
    weighted, repeated = Weighted((source(X) & source(1.0 * WEIGHTS)).map(lambda *pair: pair)), np.repeat(X, WEIGHTS)
    p = np.array([0, 0.013, 0.5, 0.99, 1])
    assert_array_equal(weighted.quantiles(p), np.quantile(repeated, p, method="inverted_cdf"))
    assert_allclose(weighted.moments(), (repeated.mean(), repeated.std()))
    assert_array_equal(weighted.tally(), np.unique(repeated, return_counts=True))
    assert weighted.row_quantile(0.95) == np.quantile(X, 0.95, method="lower")


def test_chunks_cannot_be_sent_to_a_worker_by_mistake():
    chunks = Chunks.of(Threads(), [X])
    with pytest.raises(TypeError, match="all the chunks"):
        cloudpickle.dumps(lambda x: chunks)
