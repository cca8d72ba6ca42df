import numpy as np
import pytest
from helpers import error, sample
from scipy import stats

from sepfit import ExtrapolationWarning, FunctionTrainRegressor, InputError
from sepfit.bases import Gaussian


def coupled(a, b, c, d):
    return np.exp(a * b / 2) * (2 + c) + np.sin(d)


def fitted(data, **parameters):
    return FunctionTrainRegressor(random_state=0, **parameters).fit(*data[:2])


def test_default_is_accurate_and_knows_it():
    data = sample(coupled, 4, 150)
    model = fitted(data)
    validation = model.surrogate_.validation[0]
    assert error(data[3], model.predict(data[2])) < 1e-3
    assert validation.error < 5e-3 < 0.1 < validation.linear_error


def test_noise_is_not_fitted():
    data = sample(lambda *x: x[0] + x[1] ** 2, 12, 120, noise=0.5)
    model = fitted(data)
    assert error(data[3], model.predict(data[2])) < 0.25
    assert 0.35 < model.surrogate_.validation[0].error < 0.6


@pytest.mark.parametrize(
    ("rank", "ranks"),
    [(1, [1] * 5), (4, [1, 4, 4, 4, 1]), ([3, 1, 2], [1, 3, 1, 2, 1]), ([1, 2, 3, 2, 1],) * 2],
)
def test_given_rank_and_degree_are_kept(rank, ranks):
    data = sample(lambda a, b, c, d: (2 + a) * np.exp(b) * c * (3 - d), 4, 100)
    model = fitted(data, rank=rank, degree=5)
    assert model.ranks_ == ranks
    assert [core.basis.degree for core in model.surrogate_.model.trains[0].cores] == [5] * 4
    assert error(data[3], model.predict(data[2])) < 5e-3


@pytest.mark.parametrize(
    "basis", ["legendre", "chebyshev", "hermite", "fourier", "bspline", "linear", "gaussian", "kriging"]
)
def test_every_basis_fits(basis):
    data = sample(lambda a, b: np.sin(np.pi * a) * (2 + np.cos(np.pi * b)), 2, 150)
    model = fitted(data, basis=basis, inputs=[(-1, 1)] * 2)
    assert error(data[3], model.predict(data[2])) < (0.05 if basis == "linear" else 2e-3)


def test_moments_follow_the_declared_laws():
    laws = {"a": stats.norm(1, 2), "b": stats.loguniform(1, 100), "c": stats.beta(2, 3)}
    a, b, c = (law.rvs(80, random_state=seed) for seed, law in enumerate(laws.values()))
    model = fitted((np.column_stack([a, b, c]), a * np.log(b) + c), inputs=laws).surrogate_
    half = np.log(10)
    assert model.input_names == ("a", "b", "c")
    assert model.mean() == pytest.approx(half + 0.4, rel=1e-4)
    assert model.variance() == pytest.approx(5 * 4 * half**2 / 3 - half**2 + 0.04, rel=1e-3)


def test_far_outside_the_prediction_is_tame():
    model = fitted(sample(lambda a: a**5, 1, 40))
    with pytest.warns(ExtrapolationWarning):
        near, far = model.predict([[1.05], [1e6]])
    assert near == pytest.approx(1.05**5, abs=0.05)
    assert 2 < far < 20


def test_many_runs_are_all_used():
    data = sample(lambda a, b, c: a * b + c**2, 3, 40_000, noise=0.3)
    assert error(data[3], fitted(data, rank=3, degree=2).predict(data[2])) < 0.008


@pytest.mark.parametrize(
    "parameters",
    [
        {"rank": 0},
        {"rank": [2, 2, 2, 2]},
        {"rank": 2.5},
        {"degree": -1},
        {"degree": [2]},
        {"basis": "wavelet"},
        {"solver": "x"},
        {"penalty": "l0"},
        {"penalty_weight": 0.1},
        {"moving_centres": True, "solver": "als"},
        {"moving_centres": True, "basis": "legendre"},
        {"round_tolerance": -1},
    ],
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(InputError, match=f"^{next(iter(parameters))}"):
        fitted(sample(coupled, 4, 20), **parameters)


@pytest.mark.parametrize(("solver", "limit"), [("newton", 2e-3), ("lbfgs", 5e-3), ("adam", 2e-2), ("als", 2e-2)])
def test_every_solver_fits(solver, limit):
    data = sample(lambda a, b, c: np.exp(a / 2) * (2 + b) + c**2, 3, 150)
    model = fitted(data, solver=solver, rank=2, degree=4, penalty="squared", penalty_weight=1e-9)
    assert error(data[3], model.predict(data[2])) < limit


@pytest.mark.parametrize("solver", ["newton", "lbfgs", "adam"])
def test_moving_kernels_find_the_bumps(solver):
    def bumps(t, *centres):
        return sum(np.exp(-((t - centre) ** 2) / 0.18) for centre in centres)

    data = sample(lambda a, b: (1 + bumps(a, -0.3, 0.7)) * (2 + bumps(b, -0.7, 0.4)), 2, 80)
    settings = {"solver": solver, "rank": 1, "basis": Gaussian((-0.5, 0.5), 0.3), "inputs": [(-1, 1)] * 2}
    fixed, moving = (fitted(data, moving_centres=moving, **settings) for moving in (False, True))
    assert error(data[3], moving.predict(data[2])) < error(data[3], fixed.predict(data[2])) / 10
    centres = dict(moving.surrogate_.model.trains[0].chain)[0].blocks[0].basis.centres
    assert centres == pytest.approx((-0.3, 0.7), abs=0.02)


def test_group_penalty_finds_the_additive_structure():
    data = sample(lambda *x: sum(np.sin(column + k) for k, column in enumerate(x)), 8, 200)
    model = fitted(data, penalty="group", degree=4, rank=3)
    assert model.n_coefficients_ <= 8 * (5 + 3) - 4
    assert error(data[3], model.predict(data[2])) < 2e-3


def test_group_penalty_may_remove_everything():
    data = sample(coupled, 4, 40)
    model = fitted(data, penalty="group", penalty_weight=100, degree=2)
    assert model.n_coefficients_ == 0
    assert model.predict(data[2]) == pytest.approx(data[1].mean())


def test_penalty_weight_and_degree_follow_the_noise():
    clean, noisy = (fitted(sample(coupled, 4, 150, noise=noise), penalty="squared") for noise in (0, 0.3))
    assert noisy.penalty_weight_ > 100 * clean.penalty_weight_
    assert noisy.n_coefficients_ < clean.n_coefficients_


@pytest.mark.parametrize("parameters", [{}, {"penalty": "squared", "round_tolerance": 1e-3}])
def test_ranks_adapt_bond_by_bond(parameters):
    data = sample(lambda a, b, c, d: a * b + (a * b) ** 2 + (a * b) ** 3 + c + d, 4, 250)
    model = fitted(data, degree=3, reorder=False, **parameters)
    assert model.ranks_[1] == 4
    assert max(model.ranks_[2:]) <= 3
    assert error(data[3], model.predict(data[2])) < 1e-3


def test_inputs_are_reordered_and_the_column_order_does_not_matter():
    x, y, x_test, truth = sample(lambda a, b, c, d, e, f: a * f + b * e + np.exp(c * d / 2), 6, 250)
    model, shuffle = fitted((x, y)), [3, 0, 5, 1, 4, 2]
    place = np.argsort(model.surrogate_.model.trains[0].order)
    assert np.abs(place - place[::-1]).tolist() == [1] * 6
    assert error(truth, model.predict(x_test)) < 1e-3
    assert fitted((x[:, shuffle], y)).predict(x_test[:, shuffle]) == pytest.approx(model.predict(x_test), abs=1e-3)
    as_one = model.surrogate_.to_train()
    assert as_one.order == tuple(range(6))
    assert as_one(model.surrogate_.space.to_reference(x_test)) == pytest.approx(model.predict(x_test), abs=1e-9)


def test_many_runs_with_a_given_shape():
    x, y, x_test, truth = sample(lambda a, b, c: a * b**2 + c, 3, 60_000, noise=0.1)
    model = FunctionTrainRegressor(2, 2, random_state=0).fit(x, y)
    # Only all the runs together average the noise down this far.
    assert error(truth, model.predict(x_test)) < 0.0035
    assert model.surrogate_.validation[0].error == pytest.approx(0.1, rel=0.08)
    assert 5000 <= len(model.surrogate_.history.inputs) < 6100
