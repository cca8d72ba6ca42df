import numpy as np
import pytest
from helpers import KINDS, finite_differences, random_train
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sepfit.bases import Gaussian, Legendre
from sepfit.measures import UNIFORM
from sepfit.solvers.features import graded_features
from sepfit.solvers.minimizers import MINIMIZERS
from sepfit.solvers.moving_kernels import MovingObjective, release_centres
from sepfit.solvers.objective import Fit, Objective, Penalty
from sepfit.solvers.runs import Runs
from sepfit.train.sparse import entries_of

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def random_runs(rng, n_inputs=3, count=45):
    features = [graded_features(Legendre(3), UNIFORM)] * n_inputs
    return Runs.tabulate(features, rng.uniform(-1, 1, (count, n_inputs)), rng.standard_normal(count))


def check_derivatives(objective, runs):
    vector, free = objective.start, np.flatnonzero(objective.free)
    truth = finite_differences(lambda v: np.array(objective.value_gradient(v, runs)[0]), vector)
    assert_allclose(objective.value_gradient(vector, runs)[1][free], truth[free], atol=1e-6 * np.abs(truth).max())
    truth = finite_differences(lambda v: objective.values(v, runs), vector)
    jacobian = objective.jacobian(vector, runs, free, np.ones(len(vector)))
    assert_allclose(jacobian.T, truth[:, free], atol=1e-6 * np.abs(truth).max())


def squared_norms(train):
    return sum(weights @ basis.gram() @ weights for core in train.cores for *_, basis, weights in entries_of(core))


@given(seeds, st.sampled_from(KINDS), st.booleans())
def test_objective_and_gradient(rng, kind, group):
    train, runs = random_train(rng, kind, rank=2, bases=[Legendre(2), Legendre(3)]), random_runs(rng)
    objective = Objective(Fit(train, 0.7), runs.starts, Penalty(0.3, group))
    check_derivatives(objective, runs)
    if not group:
        expected = np.mean((train(runs.points) + 0.7 - runs.targets) ** 2) + 0.3 * squared_norms(train)
        assert 2 * objective.value_gradient(objective.start, runs)[0] == pytest.approx(expected)


@given(seeds, st.sampled_from(KINDS), st.sampled_from([0.0, 0.3]))
def test_moving_centres(rng, kind, weight):
    train = release_centres(random_train(rng, kind, rank=2, bases=[Gaussian((-0.5, 0.4), 0.6), Legendre(2)]), rng)
    runs, objective = random_runs(rng), MovingObjective(Fit(train, 0.7), [UNIFORM] * 3, weight)
    check_derivatives(objective, runs)
    vector = objective.start + 0.1 * objective.free * rng.standard_normal(len(objective.free))
    moved = objective.fit_at(vector)
    expected = np.mean((moved.predict(runs) - runs.targets) ** 2) + weight * squared_norms(moved.train)
    assert 2 * objective.value_gradient(vector, runs)[0] == pytest.approx(expected)


@pytest.mark.parametrize("solver", list(MINIMIZERS))
def test_one_core_is_ridge_regression(rng, solver):
    runs = random_runs(rng, 1, 200)
    objective = Objective(Fit(random_train(rng, "dense", 1, bases=[Legendre(3)]), 0.0), runs.starts, Penalty(0.5))
    design = np.column_stack([Legendre(3).values(runs.points), np.ones(200)])
    truth = np.linalg.solve(design.T @ design + np.diag([100.0] * 4 + [0]), design.T @ runs.targets)
    reached = MINIMIZERS[solver](objective, runs, rng)
    assert_allclose(objective.values(reached, runs), design @ truth, atol=0.02)
