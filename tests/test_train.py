import numba
import numpy as np
import pytest
from helpers import BASES, KINDS, by_matrices, finite_differences, random_train, tensor_grid
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sepfit import InputError
from sepfit import train as tt
from sepfit._kernels.runtime import kernel
from sepfit.bases import Legendre

GRID, WEIGHTS = tensor_grid(3)
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
kinds = st.sampled_from(KINDS)


def assert_close(actual, desired, share=1e-10):
    assert_allclose(actual, desired, rtol=0, atol=share * np.abs(desired).max())


@given(seeds, kinds, st.integers(1, 5), st.sampled_from([1, 31, 32, 33, 100]))
def test_values_and_input_gradients(rng, kind, n_inputs, count):
    train, points = random_train(rng, kind, n_inputs), rng.uniform(-1.3, 1.3, (count, n_inputs))
    assert_close(train(points), by_matrices(train, points), 1e-12)
    assert_close(train.gradient(points), finite_differences(train, points), 1e-6)


def test_threads_and_batches_do_not_change_a_bit(rng):
    train, points = random_train(rng, "dense", 6, 5), rng.uniform(-1, 1, (30_001, 6))
    threaded = train(points), train.gradient(points)
    numba.set_num_threads(1)
    try:
        assert_array_equal(train(points), threaded[0])
        assert_array_equal(train(points[-7:]), threaded[0][-7:])
        assert_array_equal(train.gradient(points[-7:]), threaded[1][-7:])
    finally:
        numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)


@given(seeds, kinds, kinds)
def test_moments_match_quadrature(rng, first_kind, second_kind):
    first, second = random_train(rng, first_kind), random_train(rng, second_kind)
    f, g = first(GRID), second(GRID)
    size = np.sqrt((WEIGHTS @ f**2) * (WEIGHTS @ g**2))
    assert tt.mean(first) == pytest.approx(WEIGHTS @ f, abs=1e-12 * np.abs(f).max())
    assert tt.variance(first) == pytest.approx(WEIGHTS @ (f - WEIGHTS @ f) ** 2, rel=1e-10)
    assert tt.inner(first, second) == pytest.approx(WEIGHTS @ (f * g), abs=1e-10 * size)
    assert tt.covariance(first, second) == pytest.approx(WEIGHTS @ ((f - WEIGHTS @ f) * g), abs=1e-10 * size)


def test_variance_survives_a_huge_mean():
    first = tt.DenseCore(Legendre(1), [[[1e8, 1], [1, 0]]])
    second = tt.DenseCore(Legendre(1), [[[1], [0]], [[0], [2]]])
    assert tt.variance(tt.Train([first, second])) == pytest.approx(5, rel=1e-12)


@given(seeds, kinds, kinds)
def test_sum_multiple_and_product(rng, first_kind, second_kind):
    first, second = random_train(rng, first_kind, rank=2), random_train(rng, second_kind, rank=2)
    points = rng.uniform(-1, 1, (50, 3))
    f, g = first(points), second(points)
    assert_close(tt.add(first, tt.scale(second, -2.5))(points), f - 2.5 * g)
    assert_close(tt.multiply(first, second)(points), f * g, 1e-8)


def test_diagonal_trains_stay_diagonal(rng):
    first, second = (random_train(rng, "diagonal", bases=BASES[:3]) for _ in range(2))
    for result, modes in ((tt.add(first, second), 6), (tt.multiply(first, second), 9)):
        assert all(isinstance(core, tt.DiagonalCore) and core.shape[0] == modes for core in result.cores)


@given(seeds, kinds, st.integers(0, 2))
def test_orthogonalisation(rng, kind, centre):
    train = random_train(rng, kind)
    result = tt.orthogonalize(train, centre)
    assert_close(result(GRID[::97]), train(GRID[::97]), 1e-9)
    for position, core in enumerate(result.cores):
        if position != centre:
            pattern = "ipa,pq,iqb->ab" if position < centre else "api,pq,bqi->ab"
            gram = np.einsum(pattern, core.coefficients, core.basis.gram(), core.coefficients)
            assert_allclose(gram, np.eye(len(gram)), atol=1e-8)


@given(seeds, kinds, st.floats(1e-6, 0.9))
def test_rounding_keeps_its_tolerance(rng, kind, tolerance):
    train = random_train(rng, kind, rank=4)
    f = train(GRID)
    assert WEIGHTS @ (tt.round_train(train, tolerance)(GRID) - f) ** 2 <= tolerance**2 * WEIGHTS @ f**2


def test_rounding_finds_the_true_ranks(rng):
    train = random_train(rng, "dense", 4)
    assert tt.round_train(tt.add(train, train), 1e-12).ranks == train.ranks
    assert max(tt.round_train(train, 0, max_rank=2).ranks) == 2


def test_cores_that_do_not_fit_are_refused():
    core = tt.DenseCore(Legendre(1), np.ones((1, 2, 3)))
    with pytest.raises(InputError, match="do not chain"):
        tt.Train([core, core])
    with pytest.raises(InputError, match="outside its core"):
        tt.SparseCore((1, 1), (tt.Block(Legendre(0), [0], [1], [[1.0]]),))
    with pytest.raises(InputError, match="shape"):
        tt.Train([core])(np.zeros((4, 2)))


def test_kernels_run_where_nothing_can_be_cached():
    names = {}
    exec("def double(x): return 2 * x", names)  # no file, so no place for a cache, as in a read-only install
    assert kernel(names["double"])(2.0) == 4.0
