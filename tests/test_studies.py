"""Propagation, optima, calibration and next runs, against closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import error, finite_differences, fitted, sample
from numpy.testing import assert_allclose
from scipy import stats

import sepfit
from sepfit import InputError

SQUARE = dict.fromkeys("ab", (-2, 2))


@pytest.fixture(scope="module")
def bowl():
    return fitted(lambda a, b: pd.DataFrame({"bowl": a**2 + b**2, "sum": a + b, "product": a * b}), SQUARE, 40)


def test_propagation_of_normal_laws(bowl):
    result = sepfit.propagate(bowl, "bowl", inputs=dict.fromkeys("ab", stats.norm(0, 0.4)), threshold=1.0)
    law, errors = stats.chi2(2, scale=0.16), result.sampling_error["bowl"]
    assert result.mean == pytest.approx(law.mean(), abs=5 * errors["mean"] + 1e-6)
    assert result.variance == pytest.approx(law.var(), rel=2e-3)
    assert_allclose(result.quantiles, law.ppf([0.05, 0.5, 0.95]), rtol=5e-3)
    assert result.probability == pytest.approx(law.sf(1.0), abs=5 * errors["probability"])
    assert 0 < errors["probability"] < 3e-4
    assert result.probability_range[0] <= result.probability <= result.probability_range[1] < 0.05


def test_propagation_of_several_outputs(bowl):
    result = sepfit.propagate(bowl, threshold={"sum": 2, "bowl": 100})
    assert result.probability["sum"] == pytest.approx(1 / 8, abs=1e-3)
    assert result.probability["bowl"] == 0
    assert "one side of 100" in result.notes[0]
    with pytest.raises(InputError, match="threshold needs one output"):
        sepfit.propagate(bowl, threshold=2)


def test_optimum_with_fixed_inputs_bounds_and_constraints(bowl):
    free = sepfit.optimize(bowl, "bowl")
    assert_allclose(free.x, 0, atol=1e-4)
    assert free.interval[0] < free.value < free.interval[1]
    assert sepfit.optimize(bowl, "sum", maximize=True).x.tolist() == [2, 2]
    assert sepfit.optimize(bowl, "bowl", fixed={"a": 0.3}, bounds={"b": (0.5, 1)}).x.tolist() == [0.3, 0.5]
    limited = sepfit.optimize(bowl, "sum", constraints={"bowl": (None, 2)})
    assert_allclose(limited.x, -1, atol=1e-3)
    assert limited.outputs.loc["bowl", "value"] <= 2
    assert json.loads(json.dumps(limited.to_dict()))["x"]["a"] == limited.x["a"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": None}, "output must be one of the outputs 'bowl'"),
        ({"constraints": {"sum": (5, None)}}, "The closest breaks sum >= 5, with 4"),
        ({"constraints": {"sum": 3}}, r"must be \(low, high\)"),
        ({"fixed": {"q": 1}}, "fixed names 'q'"),
        ({"fixed": {"a": 7}}, "outside the range of 'a'"),
        ({"bounds": {"a": (1, 0)}}, "bounds: the bounds of 'a'"),
    ],
)
def test_bad_optimisations_are_named(bowl, options, message):
    with pytest.raises(InputError, match=message):
        sepfit.optimize(bowl, **{"output": "bowl"} | options)


def test_global_optimum_among_many_local_ones():
    names = dict.fromkeys("abcde", (-1, 1))
    model = fitted(lambda **x: sum((t - 0.3) ** 2 - 0.5 * np.cos(8 * (t - 0.3)) for t in x.values()), names, 300)
    assert_allclose(sepfit.optimize(model).x, 0.3, atol=0.01)


@pytest.mark.parametrize("shape", ["band", "triangle", "hole", "wide bounds"])
def test_optimum_stays_where_the_runs_are(rng, shape):
    x = rng.random((3000, 2))
    a, b = x.T
    distance = {
        "band": np.abs(a - b) - 0.05,
        "triangle": a - b,
        "hole": 0.4 - np.hypot(a - 0.5, b - 0.5),
        "wide bounds": -a,
    }[shape]
    x = x[distance < 0][:300]
    y = ((x - 0.5) ** 2).sum(axis=1) if shape == "hole" else x[:, 1] - x[:, 0]
    model = sepfit.FunctionTrainRegressor(2, 2, inputs=[(-1, 3)] * 2 if shape == "wide bounds" else None).fit(x, y)
    result = sepfit.optimize(model)
    assert np.linalg.norm(x - result.x.to_numpy(), axis=1).min() < 0.16
    assert result.value <= y.min() + 1e-6
    assert any("edge" in note for note in result.notes) == (shape != "wide bounds")


def test_calibration_of_a_linear_model_is_the_normal_posterior(bowl):
    result = sepfit.calibrate(bowl, {"sum": 1.0}, noise=0.1, fixed={"b": 0.25})
    assert len(result.answers) == 1
    assert result.x.tolist() == pytest.approx([0.75, 0.25], abs=1e-3)
    assert result.std.loc[1, "a"] == pytest.approx(0.1, rel=0.08)
    assert (result.low.loc[1, "a"], result.high.loc[1, "a"]) == pytest.approx((0.554, 0.946), abs=0.025)


@pytest.mark.parametrize("noise", [None, 0.01])
def test_calibration_finds_every_answer(bowl, noise):
    result = sepfit.calibrate(bowl, {"bowl": 2.5, "product": 0.75}, noise)
    expected = [[-1.5, -0.5], [-0.5, -1.5], [0.5, 1.5], [1.5, 0.5]]
    assert_allclose(result.answers.sort_values("a"), expected, atol=2e-3)
    assert_allclose(result.probability, 0.25, atol=0.12)


def test_a_thin_ring_is_one_answer_spread_evenly(bowl):
    result = sepfit.calibrate(bowl, {"bowl": 1.0}, 1e-4)
    assert len(result.answers) == 1
    assert (
        stats.kstest(np.arctan2(result.samples.a, result.samples.b), stats.uniform(-np.pi, 2 * np.pi).cdf).statistic
        < 0.08
    )
    assert_allclose(np.hypot(result.samples.a, result.samples.b), 1, atol=1e-3)


def test_a_thin_ridge_has_the_right_density(bowl):
    # Along a b = 0.5, the density of a is proportional to 1 / a.
    samples = sepfit.calibrate(bowl, {"product": 0.5}, 1e-4, inputs=dict.fromkeys("ab", (0, 2))).samples
    assert stats.kstest(samples.a, stats.loguniform(0.25, 2).cdf).statistic < 0.06


def test_several_experiments_and_unknown_noise(bowl, rng):
    settings = np.linspace(-2, 2, 40)
    measured = pd.DataFrame({"b": settings, "product": 0.7 * settings + rng.normal(0, 0.05, 40)})
    result = sepfit.calibrate(bowl, measured)
    assert result.x["a"] == pytest.approx(settings @ measured["product"] / (settings @ settings), abs=1e-3)
    assert result.std.loc[1, "a"] == pytest.approx(0.05 / np.linalg.norm(settings), rel=0.4)


@pytest.mark.parametrize(
    ("measured", "message"),
    [
        ({"bowl": 20}, "No inputs within their laws explain"),
        ({"q": 1}, "measured names 'q'"),
        ([1, 2], "needs 3 values"),
    ],
)
def test_measurements_that_cannot_be_used(bowl, measured, message):
    with pytest.raises(InputError, match=message):
        sepfit.calibrate(bowl, measured, 0.01)


@pytest.mark.parametrize("kind", [sepfit.AutoRegressor, sepfit.SparsePGD])
def test_suggested_runs_fill_the_gap(rng, kind):
    x = rng.random((40, 2)) * [0.5, 1]
    model = kind(inputs=[(0, 1)] * 2, random_state=0).fit(x, np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1]))
    runs = sepfit.suggest(model, 6)
    assert list(runs.columns) == ["x1", "x2"]
    assert len(runs.drop_duplicates()) == 6
    assert (runs.x1 > 0.5).sum() >= 5
    assert runs.stack().between(0, 1).all()
    assert runs.equals(sepfit.suggest(model, 6))
    assert sepfit.suggest(model, 2, fixed={"x2": 0.3}).x2.tolist() == [0.3, 0.3]


def test_suggested_runs_close_in_on_the_optimum():
    def function(a, b):
        return np.sin(2 * a) + 0.3 * (a + 0.5) ** 2 + (b - 0.3 * a) ** 2

    runs = sepfit.design(SQUARE, 10, random_state=0)
    for _ in range(4):
        model = sepfit.ProductKernelRegressor(inputs=SQUARE, random_state=0).fit(runs, function(**runs))
        runs = pd.concat([runs, sepfit.suggest(model, 3, "minimize")])
    assert not runs.duplicated().any()
    assert function(**runs).min() < function(*np.mgrid[-2:2:400j, -2:2:400j]).min() + 1e-3


def curved(a, b, c, d):
    return np.exp(a * b / 2) / (3 + c) + a * d**2


@pytest.mark.parametrize(
    "options", [{}, {"solver": "als", "rank": 3, "degree": 3}, {"solver": "lbfgs", "rank": 3, "degree": 3}]
)
def test_gradients_at_least_halve_the_error(options):
    x, y, x_test, truth = sample(curved, 4, 30)
    scale, model = np.array([1e-3, 1, 50, 1]), sepfit.FunctionTrainRegressor(random_state=0, **options)
    slopes = finite_differences(lambda rows: curved(*rows.T), x) / scale
    alone = error(truth + 1e4, model.fit(x * scale, y + 1e4).predict(x_test * scale))
    assert error(truth + 1e4, model.fit(x * scale, y + 1e4, gradients=slopes).predict(x_test * scale)) < alone / 2


def test_gradients_that_cannot_be_used():
    x, y, *_ = sample(lambda a, b: a * np.exp(b), 2, 30)
    slopes, model = np.column_stack([np.exp(x[:, 1]), y]), sepfit.FunctionTrainRegressor(random_state=0)
    partial = np.where([True, False], slopes, np.nan)
    for given, message in [
        (-slopes, "disagree with y"),
        (slopes[:, :1], r"shape \(30, 2\)"),
        (partial, "gradient by 'x2' is NaN"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(x, y, gradients=given)
    assert model.fit_successful(x, y, gradients=partial).surrogate_.validation[0].error < 1e-3
    with pytest.raises(InputError, match="takes no gradients"):
        sepfit.SparsePGD().fit(x, y, gradients=slopes)
