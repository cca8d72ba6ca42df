import numpy as np
import pytest
from helpers import error, sample
from scipy import stats

from sepfit import ExtrapolationWarning, FunctionTrainRegressor, InputError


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
    "basis", ["legendre", "chebyshev", "hermite", "fourier", "bspline", "linear", "gaussian"]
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
    ],
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(InputError, match=f"^{next(iter(parameters))}"):
        fitted(sample(coupled, 4, 20), **parameters)
