import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import finite_differences, random_train, tensor_grid
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sepfit import ExtrapolationWarning, InputError, Surrogate
from sepfit.space import build_space
from sepfit.train import TrainSum

POINTS = np.array([[0.3, 2e-9, 5.0], [0.9, 7e-9, 60.0]])


@pytest.fixture
def surrogate(rng):
    space = build_space(POINTS, ["a", "b", "c"], [(0, 1), (1e-9, 9e-9), stats.loguniform(1, 100)])
    trains = tuple(random_train(rng, kind) for kind in ("dense", "diagonal", "sparse"))
    return Surrogate(space, TrainSum(trains, [[1, 0], [2, -1], [0, 3]], [10, 1e8]), ("f", "g"))


def test_moments_include_the_cross_terms(surrogate):
    grid, weights = tensor_grid(3)
    parts = np.column_stack([train(grid) for train in surrogate.model.trains]) @ surrogate.model.weights
    assert_allclose(surrogate.mean(), weights @ parts + [10, 1e8], rtol=1e-10)
    assert_allclose(surrogate.variance(), weights @ (parts - weights @ parts) ** 2, rtol=1e-10)


def test_gradient_is_in_the_users_units(surrogate):
    truth = finite_differences(lambda x: surrogate(x)[:, 0], POINTS, np.array([1e-6, 1e-14, 1e-5]))
    assert surrogate.gradient(POINTS).shape == (2, 2, 3)
    assert_allclose(surrogate.gradient(POINTS)[:, 0], truth, rtol=1e-5)


def test_points_may_come_in_many_forms(surrogate):
    expected, frame = surrogate(POINTS), pd.DataFrame(POINTS, columns=["a", "b", "c"])
    assert_array_equal(surrogate(frame[["c", "a", "b"]].assign(label="x")), expected)
    assert_array_equal(surrogate(np.asfortranarray(POINTS)), expected)
    assert_array_equal(surrogate(POINTS.tolist()), expected)
    for one in (POINTS[1], frame.iloc[1], frame.iloc[1].to_dict()):
        assert_array_equal(surrogate(one), expected[1])
    assert surrogate(np.empty((0, 3))).shape == (0, 2)
    assert_array_equal(pickle.loads(pickle.dumps(surrogate))(POINTS), expected)


def test_warning_names_only_the_inputs_outside(surrogate):
    with pytest.warns(ExtrapolationWarning, match=r"range: 'c' at 1 of 2 points \(fitted on 1 to 100\)\.$"):
        values = surrogate([[0.5, 2e-9, -3.0], [1.0, 9e-9, 100.0]])
    assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[0.5, np.nan, 5.0]], "'b' is NaN or infinite at row index 0"),
        ([[0.5, 2e-9, np.inf]], "'c' is NaN or infinite"),
        (np.zeros((2, 4)), "has 3 inputs"),
        (pd.DataFrame({"a": [0.5], "B": [2e-9], "c": [5]}), "lacks the inputs 'b'"),
        (pd.DataFrame({"u": [0.5], "v": [2e-9], "w": [5]}), "lacks the inputs"),
        ({"a": "wide", "b": 2e-9, "c": 5}, "Input 'a' must hold real numbers"),
    ],
)
def test_bad_points_are_named(surrogate, points, message):
    with pytest.raises(InputError, match=message):
        surrogate(points)
