"""The directions in which a function train can move, which say where it is unsure."""

from collections.abc import Callable

import numpy as np

from sepfit._types import Floats
from sepfit.solvers.features import degree_ceiling
from sepfit.solvers.growth import FIRST_GROWTH, FIRST_INTERACTIONS, Growth, fit_main_effects
from sepfit.solvers.runs import Runs
from sepfit.solvers.task import Task
from sepfit.solvers.warps import warped_features


def tangent_features(task: Task, error: float) -> Callable[[Floats], Floats]:
    """Fit a train of rank 3, and return a map of points to vectors whose products are its linearised covariance.

    Every degree keeps some variance, on the scale of a relative error, since more runs may show a need for it.
    """
    count = len(task.space)
    features = warped_features(task, [0.0] * count, degree_ceiling(2 * len(task.targets), count))
    runs, rng = task.tabulate(features), task.rng()
    fit = additive = fit_main_effects(runs)
    for stage in (FIRST_INTERACTIONS, FIRST_GROWTH) if count > 1 else ():
        fit = Growth().advance(additive, fit, stage, runs, rng)
    fit = fit.expecting(np.tile(3 * error**2 / count * 0.5 ** np.arange(fit.prior.spectrum.shape[1]), (count, 1)))
    variance, wiring = fit.gaussian_prior()[1], fit.wiring(runs)

    def embed(points: Floats) -> Floats:
        there = Runs.tabulate(features, points, np.zeros(len(points)))
        return wiring.jacobian(fit.iterate.coefficients, there, np.flatnonzero(variance), np.sqrt(variance)).T

    return embed
