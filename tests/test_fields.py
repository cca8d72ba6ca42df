import numpy as np
import pandas as pd
import pytest
from helpers import finite_differences
from numpy.testing import assert_allclose, assert_array_equal

import sepfit
from sepfit import InputError

ROWS, COLUMNS = np.ogrid[0:1:6j, 0:1:20j]
INPUTS = [(0, 1)] * 3
X, X_TEST = (sepfit.design(INPUTS, count, random_state=count).to_numpy() for count in (50, 200))


def linear(x):
    a, b, _ = x.T[..., None, None]
    return 5 + a * ROWS + b * np.sin(np.pi * COLUMNS)


def travelling(x):
    a, b, c = x.T[..., None, None]
    return (1 + b) * np.exp(-((COLUMNS - a) ** 2) / 0.1) + c * ROWS


@pytest.fixture(scope="module")
def plane():
    return sepfit.FunctionTrainRegressor(inputs=INPUTS, random_state=0).fit(X, linear(X)).surrogate_


def test_field_keeps_its_shape_and_needs_two_modes(plane, tmp_path):
    assert len(plane.field.modes) == 2
    assert_allclose(plane(X_TEST), linear(X_TEST), atol=1e-6)
    assert plane(X_TEST[0]).shape == plane.mean().shape == plane.std(X_TEST[0]).shape == (6, 20)
    assert_allclose(plane.gradient(X_TEST[:4] / 2 + 0.2), finite_differences(linear, X_TEST[:4]), atol=1e-5)
    assert_allclose(plane.variance(), (ROWS**2 + np.sin(np.pi * COLUMNS) ** 2) / 12, atol=1e-7)
    sepfit.save(plane, tmp_path / "m")
    assert_array_equal(sepfit.load(tmp_path / "m").interval(X_TEST), plane.interval(X_TEST))


def test_indices_at_each_point_and_over_all(plane):
    result, first, second = (
        sepfit.sobol(plane),
        ROWS**2 + 0 * COLUMNS,
        np.sin(np.pi * COLUMNS).round(12) ** 2 + 0 * ROWS,
    )
    assert result.first["x1"] == pytest.approx(first.sum() / (first + second).sum(), abs=1e-6)
    assert_allclose(result.total_field["x1"], first / np.maximum(first + second, 1e-9), atol=1e-5)
    assert sepfit.shapley(plane)["x3"] < 1e-9
    assert_allclose(sepfit.anova(plane).main("x1")(1.0), 0.5 * ROWS + 0 * COLUMNS, atol=1e-5)


def test_studies_of_a_field(plane, rng):
    assert sepfit.optimize(plane, "max", constraints={(5, 0): (5.5, None)}).value == pytest.approx(5.5, abs=1e-4)
    assert sepfit.propagate(plane).mean["min"] == pytest.approx(5, abs=1e-5)
    measured = linear(np.array([0.3, 0.8, 0.5])) + rng.normal(0, 0.01, (6, 20))
    measured[:, 10:] = np.nan
    result = sepfit.calibrate(plane, measured)
    assert_allclose(result.x[:2], [0.3, 0.8], atol=0.01)
    assert 5e-4 < result.std.loc[1, "x1"] < 6e-3
    assert sepfit.suggest(plane, 2).shape == sepfit.suggest(plane, 2, "minimize", output="mean").shape == (2, 3)


def test_validation_and_intervals_of_a_noisy_field(rng):
    model = sepfit.AutoRegressor(inputs=INPUTS, random_state=0).fit(X, travelling(X) + rng.normal(0, 0.02, (50, 6, 20)))
    truth = travelling(X_TEST) + rng.normal(0, 0.02, (200, 6, 20))
    low, high = model.predict_interval(X_TEST)
    assert 4 <= len(model.surrogate_.field.modes) <= 12
    assert np.std(model.predict(X_TEST) - truth) == pytest.approx(model.surrogate_.validation[0].rmse, rel=0.3)
    assert 0.92 < np.mean((low < truth) & (truth < high)) < 0.995


def test_small_values_beside_large_ones_are_not_lost():
    def mixed(x):
        return np.hstack([1e9 * linear(x)[:, 1], 1e-3 * x[:, 2:] ** 2 * np.linspace(1, 2, 60)])

    predicted = sepfit.FunctionTrainRegressor(inputs=INPUTS, random_state=0).fit(X, mixed(X)).predict(X_TEST)
    assert_allclose(predicted[:, 20:], mixed(X_TEST)[:, 20:], atol=1e-7)


def test_what_counts_as_a_field():
    model, wide = (
        sepfit.SparsePGD(1, max_modes=1),
        pd.DataFrame(linear(X).reshape(50, -1).astype(np.float32)).add_prefix("u_"),
    )
    assert model.fit(X, wide).surrogate_.output_names == ("u",)
    assert model.surrogate_.value_names[-1] == "u_119"
    assert model.formula(1).startswith("mode 2 = ")
    assert len(model.fit(X, wide.iloc[:, :5]).surrogate_.output_names) == 5
    assert model.fit(X, wide.iloc[:, :5], field=True).predict(X).shape == (50, 5)
    assert_array_equal(model.fit(X, np.full((50, 8, 9), 0.1)).predict(X[:2]), 0.1)


def test_failed_runs_of_a_field():
    y, model = linear(X), sepfit.FunctionTrainRegressor(random_state=0)
    y[7, 2, 3] = np.nan
    with pytest.raises(InputError, match=r"row index 7.*fit_successful"):
        model.fit(X, y)
    assert model.fit_successful(X, y).surrogate_.validation[0].runs == 49
    assert_allclose(model.predict(X[7:8]), linear(X[7:8]), atol=1e-5)


def test_a_diverged_run_does_not_spoil_the_modes(rng):
    x, along = rng.random((40, 2)), np.linspace(0, 1, 100)
    truth = np.outer(x[:, 0], along) + np.outer(x[:, 1] ** 2, along**2)
    with pytest.warns(sepfit.OutlierWarning, match="index 3 "):
        model = sepfit.AutoRegressor(random_state=0).fit(x, truth * np.where(np.arange(40) == 3, 1e6, 1)[:, None])
    assert np.abs(model.predict(x) - truth).max() < 1e-5
    assert "row index 3." in model.surrogate_.notes[0][-1]
