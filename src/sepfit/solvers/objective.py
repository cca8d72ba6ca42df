"""The penalised least-squares objective that every solver shares.

Solvers see a train of any kind as one flat vector. Its Legendre bases stand in for the runs' orthonormal
features, so the L2 norm of an entry is the length of its coefficients.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepfit._types import Flags, Floats, Integers
from sepfit.solvers.runs import Runs, Wiring
from sepfit.train import Train
from sepfit.train.graph import lower

# Keeps the group penalty differentiable at zero.
_SMOOTHING = 1e-7


@dataclass(frozen=True)
class Penalty:
    """``weight`` times the sum over the train's functions of their squared L2 norms, or of the norms themselves.

    The second, group, penalty takes each function's mean apart from the rest, so that a function can vanish or
    become a constant.
    """

    weight: float = 0.0
    group: bool = False


@dataclass(frozen=True)
class Fit:
    """A train over features, and the offset that is added to it."""

    train: Train
    offset: float

    def predict(self, runs: Runs) -> Floats:
        """Return the value at each run."""
        objective = Objective(self, runs.starts)
        return objective.values(objective.start, runs)


class Objective:
    """Half the mean squared error plus half a penalty, over the vector (coefficients, 1, offset).

    Parameters
    ----------
    fit : Fit
        The structure, and the starting point.
    starts : ndarray
        The first table row of each input.
    penalty : Penalty, optional
        None by default.
    """

    def __init__(self, fit: Fit, starts: Integers, penalty: Penalty | None = None) -> None:
        self.train, self.penalty = fit.train, penalty or Penalty()
        self.graph = lower([fit.train.chain], len(fit.train.cores), np.ones((1, 1)), np.ones(1), in_parts=False)
        self.size = self.graph.n_coefficients - 2
        self.start = np.append(self.graph.numbers[: self.size + 1], fit.offset)
        self.free: Flags = np.arange(self.size + 2) != self.size
        edges = self.graph.edges.copy()
        edges[:, 2] = np.repeat(starts[self.graph.bases[:, 1]], self.graph.bases[:, 3])[edges[:, 2]]
        edges[-2:, 2] = 0, starts[0] - 1
        self.wiring = Wiring(edges, self.graph.n_nodes)

    @cached_property
    def groups(self) -> Integers:
        """The group of each of the train's coefficients: even for an entry's mean, odd for its variation."""
        sizes, firsts = self.wiring.edges[:-2, 3], self.wiring.edges[:-2, 4]
        return 2 * np.repeat(np.arange(len(sizes)), sizes) + (np.arange(self.size) > np.repeat(firsts, sizes))

    @cached_property
    def scales(self) -> Floats:
        """How far each parameter is expected to move. Solvers that step in these units stay smooth."""
        degrees = np.arange(self.size) - self.wiring.edges[self.groups // 2, 4]
        return np.append(np.maximum(0.5**degrees, 0.01), [1.0, 1.0])

    def fit_at(self, vector: Floats) -> Fit:
        """Return the fit that a vector stands for."""
        return Fit(self.train.with_parameters(vector[: self.size]), float(vector[self.size + 1]))

    def values(self, coefficients: Floats, runs: Runs) -> Floats:
        """Return the model's value at each run."""
        return self.wiring.values(coefficients, runs)

    def jacobian(self, coefficients: Floats, runs: Runs, free: Integers, scales: Floats) -> Floats:
        """Return the derivatives by the ``free`` parameters times their scales, as (free, runs)."""
        return self.wiring.jacobian(coefficients, runs, free, scales)

    def loss_gradient(self, vector: Floats, runs: Runs) -> tuple[float, Floats]:
        """Return half the sum of squared errors, and its gradient."""
        return self.wiring.loss_gradient(vector, runs)

    def penalty_terms(self, vector: Floats) -> tuple[float, Floats, Floats]:
        """Return half the penalty, its gradient, and the curvature of a parabola that lies above it."""
        coefficients, weight = vector[: self.size], self.penalty.weight
        curvature = np.zeros(len(vector))
        if self.penalty.group:
            norms = np.sqrt(np.bincount(self.groups, coefficients**2) + _SMOOTHING**2)
            value, curvature[: self.size] = weight * norms.sum() / 2, weight / 2 / norms[self.groups]
        else:
            value, curvature[: self.size] = weight * (coefficients @ coefficients) / 2, weight
        return float(value), curvature * vector, curvature

    def value_gradient(self, vector: Floats, runs: Runs) -> tuple[float, Floats]:
        """Return the objective, and its gradient by the free parameters."""
        loss, gradient = self.loss_gradient(vector, runs)
        value, slope = self.penalty_terms(vector)[:2] if self.penalty.weight else (0.0, 0.0)
        return loss / len(runs) + value, (gradient / len(runs) + slope) * self.free
