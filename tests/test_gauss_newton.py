import numpy as np
import pytest
from helpers import finite_differences
from numpy.testing import assert_allclose
from scipy import stats

from sepfit.bases import Legendre
from sepfit.measures import UNIFORM
from sepfit.solvers.features import graded_features
from sepfit.solvers.folds import make_folds
from sepfit.solvers.gauss_newton import Step
from sepfit.solvers.learned_train import LearnedTrain
from sepfit.solvers.many_runs import polish
from sepfit.solvers.runs import Runs

FEATURES = [graded_features(Legendre(degree), UNIFORM) for degree in (4, 2, 3)]


def random_runs(rng, count):
    points = rng.uniform(-1, 1, (count, 3))
    return points, Runs.tabulate(FEATURES, points, rng.standard_normal(count))


@pytest.mark.parametrize("count", [5, 70, 5000])
def test_parameter_derivatives_match_finite_differences(rng, count):
    _, runs = random_runs(rng, count)
    fit = LearnedTrain.start(runs.sizes, np.array([2, 0, 1])).grown(np.array([True, False]), rng)
    wiring, coefficients = fit.wiring(runs), rng.normal(size=len(fit.iterate.coefficients))
    truth = finite_differences(lambda c: wiring.values(c, runs), coefficients, 1e-3)
    everything = np.arange(len(coefficients))
    assert_allclose(wiring.jacobian(coefficients, runs, everything, np.ones(len(everything))).T, truth, atol=1e-8)
    loss, gradient = wiring.loss_gradient(coefficients, runs)
    residual = wiring.values(coefficients, runs) - runs.targets
    assert loss == pytest.approx(residual @ residual / 2)
    assert_allclose(gradient, residual @ truth, rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize("count", [6, 50], ids=["dual", "primal"])
def test_evidence_of_a_linear_model_is_exact(rng, count):
    _, runs = random_runs(rng, count)
    fit = LearnedTrain.start(runs.sizes, np.arange(3)).main_effects()
    fit.prior.spectrum = 1.0 * (fit.prior.spectrum > 0)
    step = Step(fit.wiring(runs), runs, *fit.gaussian_prior(), fit.iterate)
    step.descend()
    varying = runs.columns(np.setdiff1d(np.arange(1, runs.starts[-1]), runs.starts))
    law = stats.multivariate_normal(cov=9 + varying @ varying.T + 0.5 * np.eye(count))
    assert step.weigh().cost == pytest.approx(-law.logpdf(runs.targets) - count / 2 * np.log(2 * np.pi))


def test_growing_and_converting_keep_the_function(rng):
    points, runs = random_runs(rng, 40)
    fit = LearnedTrain.start(runs.sizes, np.array([1, 2, 0])).fit(runs, 6)
    train, offset = fit.grown(np.array([True, True]), rng).to_train([5, 3, 4])
    assert train.ranks == (1, 3, 3, 1)
    assert_allclose(train(points) + offset, fit.predict(runs), atol=1e-12)


def test_folds_hold_out_each_point_once_with_its_repeats(rng):
    points = rng.permutation(np.repeat(rng.random((23, 2)), 3, axis=0))
    folds = make_folds(points, rng)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(69))
    assert not any(set(points[fold.fitted, 0]) & set(points[fold.held_out, 0]) for fold in folds)


def test_a_resting_coefficient_does_not_derail_the_last_steps(rng):
    points = rng.uniform(-1, 1, (3000, 3))
    runs = Runs.tabulate(
        [graded_features(Legendre(3), UNIFORM)] * 3, points, points[:, 0] * points[:, 1] + rng.normal(0, 0.1, 3000)
    )
    fit = LearnedTrain.start(runs.sizes, np.arange(3)).fit(runs, 20)
    fit.cores[..., 3], fit.prior.spectrum[:, 2] = 1e-3, 1e-30
    assert np.std(runs.misfit(polish(fit, runs, rng).predict(runs))) < 0.105
