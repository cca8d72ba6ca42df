import numpy as np
import pytest
import teneva
import tensorly
from helpers import BASES, random_train
from numpy.testing import assert_allclose

from sepfit import InputError
from sepfit import train as tt
from sepfit.bases import BSpline, Chebyshev, Legendre


@pytest.mark.parametrize(("count", "size"), [(2, 3), (5, 4), (30, 6)])
def test_additive_function_and_its_storage(rng, count, size):
    weights, points = rng.normal(size=(count, size)), rng.uniform(-1, 1, (20, count))
    train = tt.additive([Legendre(size - 1)] * count, weights)
    assert_allclose(
        train(points), sum(Legendre(size - 1).values(t) @ w for t, w in zip(points.T, weights, strict=True))
    )
    # The slides' count includes the zero in each inner core.
    assert train.size + (count - 2) == count * (size + 3) - 4
    assert sum(array.size for array in tt.to_arrays(train)) == 4 * size * (count - 1)
    assert train.graph.n_coefficients == train.size + 1


def test_additive_function_with_a_basis_for_each_input(rng):
    weights, points = [rng.normal(size=basis.size) for basis in BASES], rng.uniform(-1, 1, (20, len(BASES)))
    truth = sum(basis.values(t) @ w for basis, t, w in zip(BASES, points.T, weights, strict=True))
    assert_allclose(tt.additive(BASES, weights)(points), truth)


@pytest.mark.parametrize("count", [1, 2, 3, 12])
def test_quadratic_form_and_its_storage(rng, count):
    matrix, points = rng.normal(size=(count, count)), rng.uniform(-1, 1, (20, count))
    train = tt.quadratic(matrix)
    assert_allclose(train(points), np.einsum("ni,ij,nj->n", points, matrix, points), atol=1e-12)
    couplings, passes = count * (count - 1) // 2, (count - 1) * (count - 2) // 2
    assert train.size == 3 * count + 2 * couplings + passes + 4 * (count - 1)


def test_pruning_drops_states_that_lead_nowhere(rng):
    cores = [array.copy() for array in tt.to_arrays(random_train(rng, "dense", bases=[Chebyshev(3)], shuffle=False))]
    cores[2][1] = 0
    cores[0][0, 1:, 0] = 0
    train, points = tt.from_arrays(cores), rng.uniform(-1, 1, (20, 3))
    pruned = tt.prune(train)
    assert (pruned.ranks, pruned.size) == ((1, 3, 2, 1), 9 + 24 + 8)
    assert_allclose(pruned(points), train(points))


def test_arrays_work_in_teneva_and_tensorly(rng):
    train, points = random_train(rng, "sparse", bases=BASES[:4]), rng.uniform(-1, 1, (20, 3))
    arrays = tt.to_arrays(train)
    assert_allclose(teneva.func_get(points, arrays, -1, 1), train(points), atol=1e-8)
    assert_allclose(
        np.polynomial.chebyshev.chebval3d(*points.T, tensorly.tt_to_tensor(arrays)), train(points), atol=1e-8
    )
    assert_allclose(tt.from_arrays(arrays)(points), train(points), atol=1e-8)


def test_arrays_never_lose_accuracy_silently(rng):
    spline = BSpline((0.0,))
    train = random_train(rng, "dense", bases=[spline], shuffle=False)
    assert_allclose(tt.to_arrays(train, [spline] * 3)[1], train.cores[1].coefficients)
    with pytest.raises(InputError, match="cannot hold"):
        tt.to_arrays(train)


def test_from_cp(rng):
    weights, factors = rng.normal(size=4), [rng.normal(size=(size, 4)) for size in (3, 5, 2)]
    assert_allclose(
        tensorly.tt_to_tensor(tt.to_arrays(tt.from_cp(factors, weights=weights))),
        tensorly.cp_to_tensor((weights, factors)),
    )


def test_compaction_finds_the_few_modes_behind_many(rng):
    few = random_train(rng, "diagonal", 4, 2, bases=[Legendre(4)])
    many = tt.multiply(few, random_train(rng, "diagonal", 4, 10, bases=[Legendre(0)]))
    result, points = tt.compact(many, 1e-5), rng.uniform(-1, 1, (500, 4))
    assert (many.ranks[0], result.ranks[0]) == (20, 2)
    assert np.linalg.norm(result(points) - many(points)) < 2e-5 * np.linalg.norm(many(points))
    assert tt.compact(few, 1e-5) is few
