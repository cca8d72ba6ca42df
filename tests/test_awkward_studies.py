"""Studies on runs as they really come: grids, sweeps, integers, decades, failures and repeats."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import sepfit
from sepfit import InputError


def fit(x, y, **options):
    return sepfit.FunctionTrainRegressor(random_state=0, **options).fit_successful(x, y)


def uniform(count, names, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((count, len(names))), columns=list(names))


def test_the_cells_of_a_grid_are_no_holes():
    x = pd.DataFrame(product(np.linspace(0, 1, 7), np.linspace(0, 1, 200)), columns=["a", "b"])
    assert sepfit.optimize(fit(x, (x.a - 0.42) ** 2 + (x.b - 0.5) ** 2)).x.tolist() == pytest.approx([0.42, 0.5], 1e-3)


def test_an_integer_input_stays_whole():
    laws = {"ribs": stats.randint(1, 9), "t": (0, 1)}
    x = sepfit.design(laws, 40, random_state=0)
    model = fit(x, (x.ribs - 3.4) ** 2 + (x.t - 0.3) ** 2, inputs=laws)
    assert sepfit.optimize(model).x.ribs == 3
    assert sepfit.optimize(model, bounds={"ribs": (4.5, 8)}).x.ribs == 5
    assert set(sepfit.suggest(model, 4).ribs) <= set(range(1, 9))


def test_searches_keep_out_of_the_corner_where_an_output_failed():
    x = uniform(150, "ab")
    model = fit(x, pd.DataFrame({"y": (-x.a - x.b).where(x.a + x.b < 1.4), "z": x.a * x.b}))
    assert 1.35 < sepfit.optimize(model, "y").x.sum() < 1.65
    assert sepfit.suggest(model, 5, "minimize", output="y").sum(axis=1).max() < 1.65


def test_constraints_that_are_equations_or_hopeless():
    x = uniform(80, "abcde")
    model = fit(x, pd.DataFrame({"y": ((x - 0.3) ** 2).sum(axis=1), "f": 1e9 + x.sum(axis=1)}))
    assert_allclose(sepfit.optimize(model, "y", constraints={"f": (1e9 + 2.5, 1e9 + 2.5)}).x, 0.5, atol=2e-3)
    with pytest.raises(InputError, match="breaks f >= 1000000050"):
        sepfit.optimize(model, "y", constraints={"f": (1e9 + 50, None)})
    with pytest.raises(InputError, match="breaks f >= 1000000050"):
        sepfit.suggest(model, 2, "minimize", output="y", constraints={"f": (1e9 + 50, None)})


@pytest.mark.parametrize("laws", [None, {"k": stats.loguniform(1e-6, 0.1)}])
def test_an_input_that_spans_decades(laws):
    x = uniform(60, "kb").assign(k=lambda table: 10 ** (5 * table.k - 6))
    model = fit(x, (np.log10(x.k) + 4) ** 2 + x.b, inputs=laws)
    assert sepfit.optimize(model).x.k == pytest.approx(1e-4, rel=1e-3)
    with pytest.raises(InputError, match="outside the range of 'k'"):
        sepfit.optimize(model, fixed={"k": 1e-9})
    with pytest.raises(InputError, match="beyond its runs"):
        sepfit.propagate(model, inputs={"k": stats.loguniform(1e-12, 1e-7)})


def test_calibration_weighs_the_prior():
    x = sepfit.design({"a": stats.norm()}, 30, random_state=0)
    result = sepfit.calibrate(fit(x, x.a.rename("y")), {"y": 1.0}, 0.7, inputs={"a": stats.norm(0, 0.1)})
    assert result.x.a == pytest.approx(0.02, abs=2e-3)
    assert (result.low.a[1], result.high.a[1]) == pytest.approx((-0.174, 0.214), abs=0.025)


def test_repeats_do_not_average_away_the_error_of_the_model(rng):
    x = uniform(30, "ab")
    model = fit(x, (x.a + x.b + rng.normal(0, 0.05, 30)).rename("y"))
    once, often = (sepfit.calibrate(model, {"y": [1.0] * n}, 1e-3, fixed={"b": 0.5}).std.a[1] for n in (1, 30))
    assert often == pytest.approx(once, rel=0.15)
    with pytest.raises(InputError, match="'b' is both fixed and set"):
        sepfit.calibrate(model, {"y": 1.0, "b": 0.2}, fixed={"b": 0.5})


def test_sweeps_of_one_input_at_a_time_cannot_rule_out_interactions():
    x = pd.DataFrame(np.vstack([0.5 + step * np.eye(3) for step in np.linspace(-0.5, 0.5, 9)]), columns=list("abc"))
    result = sepfit.sobol(fit(x, x.a + (x.b - 0.5) * (x.c - 0.5)))
    assert result.total_interval.high.min() == 1
    assert result.first_interval.low.max() == 0
    assert "one input at a time" in result.notes[-1]


def test_intervals_allow_for_ranges_that_were_estimated():
    truth, hits = np.array([1 / 12, 4 / 45]) / (1 / 12 + 4 / 45), []
    for seed in range(8):
        x = uniform(50, "ab", seed)
        low, high = sepfit.sobol(fit(x, x.a + x.b**2)).first_interval.to_numpy().T
        hits.append(np.all((low < truth) & (truth < high) & (high - low < 0.2)))
    assert sum(hits) >= 7


def test_gradients_need_no_column_for_labels():
    x = uniform(8, "ab").assign(metal=list("xy") * 4)
    y = x.a**3 * (1 + (x.metal == "x")) + x.b
    slopes = pd.DataFrame({"b": 1.0, "a": 3 * x.a**2 * (1 + (x.metal == "x"))})
    model = sepfit.FunctionTrainRegressor(random_state=0).fit(x, y, gradients=slopes)
    assert_allclose(model.surrogate_.gradient(x)[:, :2], slopes[["a", "b"]], atol=0.02)


def test_studies_keep_to_a_mixture_and_to_a_repeated_input():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.dirichlet(np.ones(3), 150), columns=list("abc")).assign(t=rng.random(150))
    y = pd.DataFrame({"p": x.a + 2 * x.b, "q": 2 * x.a + x.t, "r": (x.t - 0.5) ** 2})
    model = sepfit.FunctionTrainRegressor(random_state=0).fit(x.assign(kelvin=273 + 100 * x.t), y)
    answers = sepfit.calibrate(model, {"p": 0.9, "q": 1.1, "r": 0.04}, 0.005).answers.sort_values("a")
    assert_allclose(answers[list("abct")], [[0.2, 0.35, 0.45, 0.7], [0.4, 0.25, 0.35, 0.3]], atol=5e-3)
    runs = pd.concat([sepfit.suggest(model, 8), sepfit.optimize(model, "q").x.to_frame().T])
    assert_allclose(runs.a + runs.b + runs.c, 1, atol=1e-3)
    assert_allclose(runs.kelvin, 273 + 100 * runs.t, atol=0.01)


def test_the_range_of_a_probability_follows_the_errors_near_its_threshold(rng):
    x = uniform(120, "ab")
    model = sepfit.AutoRegressor(random_state=0).fit(x, np.exp(10 * x.a + x.b + rng.normal(0, 0.05, 120)))
    low, high = sepfit.propagate(model, threshold=np.exp(3)).probability_range
    assert 0.72 < low < high < 0.78  # the truth is 0.75


def test_a_ridge_through_identical_columns_is_one_answer():
    x = uniform(50, "abc")
    model = fit(x.assign(d=x.a), (x.a + 2 * x.b**2 + x.a * x.c).rename("y"))
    assert len(sepfit.calibrate(model, {"y": 1.2}).answers) == 1
