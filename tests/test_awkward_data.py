"""Tables that break other surrogates: each gives the right result or a clear error, with every estimator."""

import numpy as np
import pandas as pd
import pytest
from helpers import error, sample
from numpy.testing import assert_allclose
from test_estimators import ESTIMATORS

import sepfit

pytestmark = pytest.mark.filterwarnings("ignore::sepfit.ExtrapolationWarning")


def smooth(a, b, *_):
    return np.exp(a / 2) * (2 + b)


X, Y, X_TEST, Y_TEST = sample(smooth, 2, 40)


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def fit(request):
    return type(request.param)(random_state=0).fit


@pytest.mark.parametrize("noise", [0, 0.05])
def test_repeated_runs(fit, rng, noise):
    model = fit(np.tile(X, (3, 1)), np.tile(Y, 3) + rng.normal(0, noise, 120))
    assert error(Y_TEST, model.predict(X_TEST)) < 0.003 + noise
    assert 0.7 * noise <= model.surrogate_.validation[0].rmse < 0.01 + 1.5 * noise


def test_identical_columns(fit):
    model = fit(X[:, [0, 1, 0]], Y)
    assert error(Y_TEST, model.predict(X_TEST[:, [0, 1, 0]])) < 0.01
    assert list(sepfit.sobol(model).first.index) == ["x1 + x3", "x2"]


def test_three_levels_are_interpolated(fit):
    x = np.column_stack([np.resize([-1, 0, 1], 40), X[:, 1]])
    assert_allclose(fit(x, (1 + x[:, 0]) ** 2 + x[:, 1]).predict([[-0.5, 0], [0.5, 0.5]]), [0.25, 2.75], atol=0.13)


def test_integers_float32_and_a_large_offset(fit):
    whole = np.rint(100 * X).astype(np.int16)
    truth = smooth(*whole.T / 100)
    assert error(Y_TEST, fit(whole, truth.astype(np.float32)).predict(100 * X_TEST.astype(np.float32))) < 0.003
    assert error(Y_TEST, fit(X, Y + 1e9).predict(X_TEST) - 1e9) < 0.003


def test_five_inputs_that_matter_among_fifty(fit):
    x, y, x_test, truth = sample(lambda *x: x[3] + 2 * x[11] + x[20] ** 2 + x[33] * (1 + x[49] / 2), 50, 150)
    model = fit(pd.DataFrame(x), y)
    found = error(truth, model.predict(x_test))
    assert found < 0.3
    assert model.surrogate_.validation[0].error > found / 2
    assert set(sepfit.sobol(model).total.nlargest(4).index) == {"x4", "x12", "x21", "x34"}


@pytest.mark.parametrize("kind", [sepfit.AutoRegressor, sepfit.FunctionTrainRegressor, sepfit.SparsePGD])
def test_no_collapse_where_runs_and_coefficients_are_equally_many(kind):
    for runs in (15, 16, 20, 21, 25, 28, 32, 33):
        x, y, x_test, truth = sample(smooth, 2, runs, seed=runs, noise=0.01)
        assert error(truth, kind(random_state=runs).fit(x, y).predict(x_test)) < 0.05
