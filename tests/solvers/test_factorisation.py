"""A factorisation gives what the dense matrix would."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from ogive.penalties import Quadratic
from ogive.solvers.design import Design
from ogive.terms.block import Block


@pytest.mark.parametrize("grouped", [[], [2]], ids=["dense", "one factor eliminated"])
def test_solves_determinants_and_traces_match_the_dense_ones(grouped):
    generator, sizes = np.random.default_rng(0), (6, 40)
    factors = [
        Block(generator.integers(n, size=(500, 1), dtype=np.int32), None, sparse.eye_array(n, format="csr"))
        for n in sizes
    ]
    blocks, weights = [Block(None, generator.normal(size=(500, 3)), np.eye(3)), *factors], generator.uniform(1, 2, 500)
    steps = np.diff(np.eye(6), axis=0)
    walk, ridge = Quadratic.on(49, np.arange(3, 9), steps.T @ steps), Quadratic.on(49, np.arange(9, 49))
    x, dense = sparse.hstack([block.matrix() for block in blocks]).toarray(), np.zeros((2, 49, 49))
    dense[0, 3:9, 3:9], dense[1, 9:, 9:] = steps.T @ steps, np.eye(40)
    hessian, vector = x.T * weights @ x + 7 * dense[0] + 3 * dense[1], generator.normal(size=49)
    factorisation, inverse = (
        Design(blocks, grouped).gram(weights).factorise(walk * 7 + ridge * 3),
        np.linalg.inv(hessian),
    )
    assert (walk.rank, ridge.rank) == (5, 40)
    assert_allclose(factorisation.solve(vector), inverse @ vector, rtol=1e-8)
    assert_allclose(factorisation.log_determinant(), np.linalg.slogdet(hessian)[1])
    assert_allclose(
        [factorisation.trace(walk), factorisation.trace(ridge)], np.trace(inverse @ dense, axis1=1, axis2=2)
    )
    assert_allclose(factorisation.covariance().variances(sparse.csr_array(x)), np.diag(x @ inverse @ x.T))
