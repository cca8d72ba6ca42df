"""What holds for every estimator."""

import numpy as np
import pandas as pd
import pytest
from helpers import error, sample
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import sepfit

ESTIMATORS = [
    sepfit.AutoRegressor(),
    sepfit.FunctionTrainRegressor(),
    sepfit.ProductKernelRegressor(),
    sepfit.SparsePGD(),
    sepfit.RegularizedPGD(),
    sepfit.DoublySparsePGD(),
]


def smooth(a, b, c):
    return np.exp(a / 2) * (2 + b) + c**2


X, Y, X_TEST, Y_TEST = sample(smooth, 3, 60)


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def estimator(request):
    return clone(request.param).set_params(random_state=0)


@pytest.mark.filterwarnings("ignore::sepfit.ExtrapolationWarning")
@parametrize_with_checks([*ESTIMATORS, sepfit.SparsePGD(refine=False)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_seed_fixes_the_model_and_a_reload_keeps_every_bit(estimator, tmp_path):
    first = estimator.fit(X, Y).predict(X_TEST)
    assert error(Y_TEST, first) < 0.03
    sepfit.save(clone(estimator).fit(X[::-1], Y[::-1]), tmp_path / "m")
    assert_array_equal(sepfit.load(tmp_path / "m")(X_TEST), first)


def test_units_and_offsets_change_nothing(estimator):
    gain, shift = np.array([1e-9, 1e11, 3.0]), np.array([0, 1e12, 273.15])
    expected = estimator.fit(X, Y).predict(X_TEST)
    estimator.fit(X * gain + shift, 1e-9 * Y - 2e-9)
    assert_allclose(estimator.predict(X_TEST * gain + shift) * 1e9 + 2, expected, atol=1e-7)


def test_outputs_are_fitted_each_on_its_own_and_workers_change_nothing(estimator):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    outputs = pd.DataFrame({"f": Y, "g": 1e9 + X[:, 0], "flat": 0.1})
    alone = estimator.fit(frame, outputs["f"]).surrogate_(X_TEST)
    both = (
        estimator.set_params(n_jobs=2)
        .fit(frame, outputs)
        .predict(pd.DataFrame(X_TEST[:, ::-1], columns=["c", "b", "a"]))
    )
    assert estimator.surrogate_.output_names == ("f", "g", "flat")
    assert_array_equal(both[:, 0], alone)
    assert_allclose(both[:, 1] - 1e9, X_TEST[:, 0], atol=2e-3)
    assert_array_equal(both[:, 2], 0.1)


def test_constant_and_two_level_inputs(estimator, rng):
    x = np.column_stack([X[:, 0], np.full(60, 7.0), rng.integers(2, size=60)])
    estimator.fit(x, x[:, 0] * (1 + x[:, 2]))
    assert estimator.predict([[0.5, 7, 0.5]]) == pytest.approx(0.75, abs=0.01)
    with pytest.warns(sepfit.ExtrapolationWarning, match="'x2'"):
        estimator.predict([[0.5, 8, 0.5]])


@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (5, 12)])
def test_very_few_runs_give_a_tame_model(estimator, rng, shape):
    x = rng.random(shape)
    y = x.sum(axis=1)
    inside = rng.uniform(x.min(axis=0), x.max(axis=0), (50, shape[1]))
    assert np.abs(estimator.fit(x, y).predict(inside) - y.mean()).max() < 4 * np.ptp(y)


def test_repeated_runs_do_not_flatter_the_validation(estimator, rng):
    x, noise = np.tile(X[:25], (4, 1)), np.tile(rng.standard_normal(25), 4)
    assert estimator.fit(x, noise).surrogate_.validation[0].error > 0.75


def test_failed_runs(estimator):
    y = np.where(np.arange(60) == 17, np.nan, Y)
    with pytest.raises(sepfit.InputError, match=r"'y' is NaN or infinite at row index 17.*fit_successful"):
        estimator.fit(X, y)
    assert estimator.fit_successful(X, y).surrogate_.validation[0].runs == 59


def test_text_in_a_frame_is_named(estimator):
    with pytest.raises(sepfit.InputError, match="'b' holds 'thick' in row 1"):
        estimator.fit(pd.DataFrame({"a": [1, 2, 3], "b": [1, "thick", 2]}), [1, 2, 3])
