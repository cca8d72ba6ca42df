import numpy as np
import pytest
from helpers import error, finite_differences, sample
from numpy.testing import assert_allclose
from scipy import stats

import sepfit
from sepfit.solvers import kriging
from sepfit.solvers.kernel_families import KERNELS
from sepfit.solvers.task import Task
from sepfit.space import build_space
from sepfit.uncertainty import Uncertainty


def bump(a, b):
    return np.exp(-3 * (a**2 + (b - a / 2) ** 2))


@pytest.fixture
def task(rng):
    x = rng.uniform(-1, 1, (45, 3))
    space = build_space(x, ["a", "b", "c"], [(-1, 1)] * 3)
    return Task(space, x, rng.standard_normal(45), [], 0, weights=rng.uniform(0.5, 2, 45))


@pytest.mark.parametrize("name", KERNELS)
def test_likelihood_and_its_gradient(task, rng, name):
    start = kriging.Kriging.start(name, task, (0.0, 1.5, 0.0))
    model = kriging.Kriging(start.family, start.vector + 0.5 * rng.standard_normal(10))
    runs = task.tabulate(model.family.features)
    cost, gradient = kriging.likelihood(model.family, model.vector, runs)
    truth = finite_differences(lambda v: np.array(kriging.likelihood(model.family, v, runs)[0]), model.vector, 1e-5)
    assert_allclose(gradient, truth, atol=1e-5)
    embedded = model.kernel().embed(task.points)
    matrix = model.kernel().between(embedded, embedded) + np.diag(model.nugget / task.weights**2)
    law = stats.multivariate_normal(cov=matrix * (task.targets @ np.linalg.solve(matrix, task.targets)) / 45)
    assert cost == pytest.approx(-law.logpdf(task.targets) - 22.5 * np.log(2 * np.pi) + np.log(task.weights).sum())


def test_gaussian_kernel_and_kriging_variance_match_the_closed_form(task):
    kernel = kriging.Kriging.start("gaussian", task, (0.0,) * 3).family.kernel(np.tile([-60, 30, np.log(0.5)], (3, 1)))
    known, new = task.points[:30], task.points[30:]
    truth = np.exp(-2 * ((task.points[:, None] - known) ** 2).sum(axis=2))
    assert_allclose(kernel.between(kernel.embed(task.points), kernel.embed(known)), truth, atol=1e-9)
    variances = 1 - np.einsum("ij,ji->i", truth[30:], np.linalg.solve(truth[:30] + 0.01 * np.eye(30), truth[30:].T))
    assert_allclose(Uncertainty(kernel, known, np.full(30, 0.01)).kriging_variances(new), variances, atol=1e-7)


@pytest.mark.parametrize(
    ("kernel", "limit"),
    [("auto", 0.01), ("spectral", 0.05), ("gaussian", 0.01), ("matern", 0.05), ("quantile", 0.1)],
)
def test_every_kernel_fits_a_bump(kernel, limit):
    x, y, x_test, truth = sample(bump, 2, 100)
    assert error(truth, sepfit.ProductKernelRegressor(kernel, random_state=0).fit(x, y).predict(x_test)) < limit


def test_moments_survive_weights_that_cancel():
    x, y, *_ = sample(lambda a, b: 1e3 + a + a * b**2, 2, 80)
    model = sepfit.ProductKernelRegressor("gaussian", inputs=[(-1, 1)] * 2, random_state=0).fit(x, y).surrogate_
    assert model.mean() == pytest.approx(1e3, abs=1e-4)
    assert model.variance() == pytest.approx((1 + 2 / 3 + 1 / 5) / 3, rel=1e-3)


def test_many_runs_use_the_reduced_form(monkeypatch):
    monkeypatch.setattr(kriging, "EXACT_RUNS", 300)
    monkeypatch.setattr(kriging, "REDUCED_MODES", 100)
    x, y, x_test, truth = sample(bump, 2, 6000, noise=0.1)
    model = sepfit.ProductKernelRegressor("gaussian", random_state=0).fit(x, y)
    assert model.surrogate_.model.trains[0].ranks[0] == 100
    assert error(truth, model.predict(x_test)) < 0.02
