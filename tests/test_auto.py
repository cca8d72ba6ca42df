import numpy as np
import pandas as pd
import pytest
from helpers import error, finite_differences, sample
from numpy.testing import assert_allclose

import sepfit


def smooth(a, b, c):
    return np.sin(2 * a) * (2 + b) + c**2


def fitted(x, y, **parameters):
    return sepfit.AutoRegressor(random_state=0, **parameters).fit(x, y)


@pytest.mark.parametrize("estimator", [sepfit.AutoRegressor, sepfit.ProductKernelRegressor])
def test_error_bars_and_validation_on_noisy_runs(estimator, rng):
    x, y, x_test, truth = sample(smooth, 3, 200, noise=0.1)
    model = estimator(random_state=0).fit(x, y)
    observed = truth + 0.1 * y.std() * rng.standard_normal(len(truth))
    predicted, std = model.predict(x_test, return_std=True)
    for level in (0.5, 0.95):
        low, high = model.predict_interval(x_test, level)
        assert np.mean((low < observed) & (observed < high)) == pytest.approx(level, abs=0.15 * (1.2 - level))
    assert np.std((observed - predicted) / std) == pytest.approx(1, abs=0.2)
    assert model.surrogate_.validation[0].rmse == pytest.approx(np.std(observed - predicted), rel=0.2)
    with pytest.warns(sepfit.ExtrapolationWarning):
        spreads = model.predict([[0, 0, 0], [1.5, 0, 0], [5, 0, 0]], return_std=True)[1]
    assert spreads[0] < spreads[1] / 1.5 < spreads[2] / 4
    with pytest.raises(sepfit.InputError, match="level"):
        model.predict_interval(x_test, 95)


def test_error_bars_widen_in_a_gap():
    x = np.concatenate([np.linspace(0, 1, 12), np.linspace(3, 4, 12)])[:, None]
    std = fitted(x, np.sin(3 * x[:, 0])).predict([[0.5], [2.0]], return_std=True)[1]
    assert std[1] > 10 * std[0]


def test_logarithmic_output_with_its_gradient_moments_and_floor():
    x, y, x_test, truth = sample(lambda a, b, c: np.exp(3 * a + 2 * b - c), 3, 60)
    model = fitted(x, y, inputs=[(-1, 1)] * 3).surrogate_
    assert model.transforms[0].sign == 1
    assert "logarithmic" in " ".join(model.notes[0])
    assert_allclose(model(x_test), truth, rtol=0.01)
    assert_allclose(model.gradient(x_test[:9]), finite_differences(model, x_test[:9]), rtol=1e-5)
    rates = np.array([3, 2, 1])
    mean, square = (np.prod(np.sinh(k * rates) / (k * rates)) for k in (1, 2))
    assert (model.mean(), model.variance()) == pytest.approx((mean, square - mean**2), rel=5e-3)
    with pytest.warns(sepfit.ExtrapolationWarning):
        assert model.interval(10 * x_test)[0].min() > 0


def test_wide_positive_output_stays_positive_on_the_plain_scale():
    x, y, x_test, _ = sample(lambda a, b: (a + b) ** 2 + 1e-4, 2, 40, seed=3)
    model = fitted(x, y * np.random.default_rng(0).lognormal(0, 0.2, 40))
    assert model.predict(x_test).min() > 0


@pytest.mark.parametrize("size", [-2, 1000])
def test_gross_outlier_is_named_and_left_out(size):
    x, y, x_test, truth = sample(smooth, 3, 100, noise=0.01)
    clean = fitted(x, y)
    y[41] += size
    with pytest.warns(sepfit.OutlierWarning, match="row index 41"):
        model = fitted(x, y)
    assert (clean.outliers_, model.outliers_) == ([], [41])
    assert error(truth, model.predict(x_test)) < 2 * error(truth, clean.predict(x_test))


def test_a_true_peak_is_no_outlier():
    x, y, *_ = sample(lambda a, b, c: (1.2 + (a + b + c) / 3) ** -8.0, 3, 80)
    assert fitted(x, y).outliers_ == []


def test_says_so_when_the_mean_is_as_good(rng):
    model = fitted(rng.random((30, 6)), rng.standard_normal(30)).surrogate_
    assert model.validation[0].error > 0.95
    assert "better than their mean" in model.notes[0][-1]


def test_an_exact_small_model_is_not_blended_with_a_kernel():
    x, y, *_ = sample(lambda a, b, c: a + 2 * b - c, 3, 80)
    assert sum(train.size for train in fitted(x, y).surrogate_.model.trains) < 50


def test_spent_budget_still_gives_a_model():
    x, y, x_test, truth = sample(smooth, 3, 100)
    model = fitted(x, y, time_budget=1e-3)
    assert "time budget" in model.surrogate_.notes[0][-1]
    assert error(truth, model.predict(x_test)) < 0.4
    with pytest.raises(sepfit.InputError, match="time_budget"):
        fitted(x, y, time_budget=0)


def test_a_step_is_not_put_on_a_logarithmic_scale():
    x, y, x_test, truth = sample(lambda a, b: 1.0 * (a > 0), 2, 50)
    assert error(truth, fitted(x, y).predict(x_test)) < 0.5


@pytest.mark.parametrize("x", [pd.DataFrame({"a": np.arange(20) == 2}), pd.DataFrame({"a": [*"xxz", *"xy" * 9]})])
def test_the_only_run_at_a_level_is_no_outlier(x):
    y = 1.0 + (x.index == 2)
    assert sepfit.AutoRegressor(random_state=0).fit(x, y).outliers_ == []
