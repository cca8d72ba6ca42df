"""From a fit under the group penalty to a train with exact zeros."""

from collections.abc import Callable

import numpy as np

from sepfit._types import Floats
from sepfit.solvers.objective import Fit, Objective
from sepfit.solvers.runs import Runs
from sepfit.train import prune

# Given a group's Jacobian, its part of the model's values and the residual: should the group be zero?
Verdict = Callable[[Floats, Floats, Floats], bool]


def at_penalty_minimum(objective: Objective, vector: Floats, runs: Runs) -> Fit:
    """Zero each group for which zero is the penalised minimum given the others, then prune."""

    def is_zero(jacobian: Floats, part: Floats, residual: Floats) -> bool:
        return bool(np.linalg.norm(jacobian @ (residual + part)) <= len(runs) * objective.penalty.weight / 2)

    return _zeroed(objective, vector, runs, is_zero)


def without_noise(objective: Objective, vector: Floats, runs: Runs) -> Fit:
    """Zero each group of a refit that explains no more than chance would, then prune."""
    residual = runs.targets - objective.values(vector, runs)
    noise = residual @ residual / max(len(runs) - objective.size, len(runs) / 4)

    def is_zero(jacobian: Floats, part: Floats, residual: Floats) -> bool:
        return bool(part @ (2 * residual + part) < np.log(len(runs)) * len(jacobian) * noise)

    return _zeroed(objective, vector, runs, is_zero)


def _zeroed(objective: Objective, vector: Floats, runs: Runs, is_zero: Verdict) -> Fit:
    vector, groups, ones = vector.copy(), objective.groups, np.ones(len(vector))
    # The model is linear within a core, so one Jacobian serves all its groups in turn.
    for places in np.split(
        np.arange(objective.size), np.cumsum([len(core.parameters) for core in objective.train.cores])
    ):
        jacobian = objective.jacobian(vector, runs, places, ones)
        residual = runs.targets - objective.values(vector, runs)
        for group in np.unique(groups[places]):
            members = groups[places] == group
            part = vector[places[members]] @ jacobian[members]
            if is_zero(jacobian[members], part, residual):
                vector[places[members]], residual = 0.0, residual + part
    fit = objective.fit_at(vector)
    return Fit(prune(fit.train), fit.offset)
