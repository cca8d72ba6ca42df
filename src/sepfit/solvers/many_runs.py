"""Finishing a fit on more runs than a Jacobian should hold."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from sepfit._types import Floats, Integers
from sepfit.solvers.gauss_newton import Linearization
from sepfit.solvers.learned_train import LearnedTrain
from sepfit.solvers.modes import Modes
from sepfit.solvers.runs import Runs, Wiring
from sepfit.train.graph import coefficient_places

_RUNS_PER_PARAMETER = 8
_GROWTH = 12


def polish(fit: LearnedTrain, runs: Runs, rng: np.random.Generator) -> LearnedTrain:
    """Carry a train that was fitted on a sample on to all the runs."""
    wiring, start = fit.wiring(runs), fit.iterate.coefficients
    mean, variance = fit.gaussian_prior()
    # A coefficient that rests keeps its value while its variance shrinks on, and would swamp the cost.
    variance, free = np.maximum(variance, (start - mean) ** 2), coefficient_places(wiring.edges)
    coefficients = _minimize(wiring, runs, start, free[(start != mean)[free]], mean, variance, fit.iterate.noise, rng)
    return replace(fit, iterate=replace(fit.iterate, coefficients=coefficients))


def polish_modes(modes: Modes, runs: Runs, intercept: bool, rng: np.random.Generator) -> Modes:
    """Carry modes that were fitted on a sample on to all the runs, keeping their zeros."""
    start = modes.vector
    free = np.flatnonzero(np.append(start[:-1] != 0, intercept))
    noise = max(float(np.mean((runs.targets - modes.predict(runs)) ** 2)), 1e-14)
    return modes.with_vector(_minimize(modes.wiring(runs), runs, start, free, start, start**2 + 1e-6, noise, rng))


def _minimize(
    wiring: Wiring,
    runs: Runs,
    start: Floats,
    free: Integers,
    mean: Floats,
    variance: Floats,
    noise: float,
    rng: np.random.Generator,
) -> Floats:
    """Minimise the posterior cost on ever more of the runs, so that few steps are left for them all."""
    if not len(free):
        return start
    if len(runs) > _GROWTH * _RUNS_PER_PARAMETER * max(len(free), 500):
        start = _minimize(wiring, runs.take(np.arange(0, len(runs), _GROWTH)), start, free, mean, variance, noise, rng)
        return _descend(wiring, runs, start, free, mean, variance, noise, rng, 10)
    return _descend(wiring, runs, start, free, mean, variance, noise, rng, 40)


def _descend(
    wiring: Wiring,
    runs: Runs,
    start: Floats,
    free: Integers,
    mean: Floats,
    variance: Floats,
    noise: float,
    rng: np.random.Generator,
    evaluations: int,
) -> Floats:
    """Take L-BFGS steps, preconditioned with the Hessian of a sample."""
    scales = np.sqrt(variance)
    sample = runs.take(rng.permutation(len(runs))[: max(_RUNS_PER_PARAMETER * len(free), 2000)])
    jacobian = wiring.jacobian(start, sample, free, scales * np.sqrt(len(runs) / len(sample)))
    hessian = Linearization(jacobian, dual=False)
    while not hessian.factorize(noise):
        noise *= 4

    def coefficients_at(whitened: Floats) -> Floats:
        coefficients = start.copy()
        coefficients[free] += (
            scales[free] * np.sqrt(noise) * solve_triangular(hessian.factor, whitened, "T", True, check_finite=False)
        )
        return coefficients

    def cost(whitened: Floats) -> tuple[float, Floats]:
        coefficients = coefficients_at(whitened)
        position = (coefficients - mean)[free] / scales[free]
        loss, gradient = wiring.loss_gradient(coefficients, runs)
        slope = scales[free] * gradient[free] / noise + position
        return loss / noise + float(position @ position) / 2, np.sqrt(noise) * solve_triangular(
            hessian.factor, slope, lower=True, check_finite=False
        )

    result = minimize(
        cost, np.zeros(len(free)), jac=True, method="L-BFGS-B", options={"maxfun": evaluations, "ftol": 1e-4}
    )
    return coefficients_at(result.x)
