"""Levenberg-Marquardt steps under a Gaussian prior, and the evidence of the linearised model."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from sepfit._types import Floats, Integers
from sepfit.solvers.runs import Runs

# Below this noise variance, relative to the output's, the normal equations lose all their digits.
LEAST_NOISE = 1e-14
# A coefficient rests while all runs together could tell this little about it.
_NEGLIGIBLE = 1e-2


class Model(Protocol):
    """What a step needs of a model."""

    def values(self, coefficients: Floats, runs: Runs) -> Floats:
        """Return the model's value at each run."""

    def jacobian(self, coefficients: Floats, runs: Runs, free: Integers, scales: Floats) -> Floats:
        """Return the derivatives by the ``free`` coefficients times their scales, as (free, runs)."""


class Evidence(NamedTuple):
    """What the runs say about the coefficients. Both arrays are zero where a coefficient rests."""

    squares: Floats  # squared distance from the prior mean, in prior variances
    determined: Floats  # the share of the prior variance that the runs remove
    cost: float  # minus the log evidence


@dataclass
class Iterate:
    """The state of a Gauss-Newton fit."""

    coefficients: Floats
    noise: float = 1e-2
    damping: float = 1.0


class Linearization:
    """Ridge regression on a Jacobian of shape (parameters, runs), through its smaller Gram matrix."""

    def __init__(self, jacobian: Floats, dual: bool | None = None) -> None:
        self.jacobian = jacobian
        self.dual = jacobian.shape[0] > jacobian.shape[1] if dual is None else dual
        self.gram = jacobian.T @ jacobian if self.dual else jacobian @ jacobian.T

    def factorize(self, shift: float) -> bool:
        """Prepare for a ridge weight; say whether round-off allowed it."""
        shifted = self.gram.copy()
        shifted.flat[:: len(shifted) + 1] += shift
        self.shift = shift
        self.factor, failed = dpotrf(shifted.T, lower=1, overwrite_a=1)
        return not failed

    def solve(self, targets: Floats) -> Floats:
        """Return the parameters that fit the targets."""
        if self.dual:
            return self.jacobian @ dpotrs(self.factor, targets, lower=1)[0]
        return dpotrs(self.factor, self.jacobian @ targets, lower=1)[0]

    def log_determinant(self) -> float:
        """Return the log determinant of the runs' prior covariance."""
        spare = self.jacobian.shape[1] - len(self.factor)
        return float(2 * np.log(self.factor.diagonal()).sum() + spare * np.log(self.shift))

    def determined(self) -> Floats:
        """Return the share of each parameter's prior variance that the runs remove."""
        inverse = dtrtri(self.factor, lower=1)[0]
        if self.dual:
            whitened = dtrmm(1.0, inverse, self.jacobian.T, lower=1)
            return np.einsum("ij,ij->j", whitened, whitened)
        return np.maximum(1 - self.shift * np.einsum("ij,ij->j", inverse, inverse), 0.0)

    def unexplained_shares(self) -> Floats:
        """Return one minus each run's leverage."""
        inverse = dtrtri(self.factor, lower=1)[0]
        if self.dual:
            return self.shift * np.einsum("ij,ij->j", inverse, inverse)
        return np.maximum(1 - ((inverse @ self.jacobian) ** 2).sum(axis=0), 1e-12)


class Step:
    """One linearisation of a model, in units of the prior's standard deviations.

    Parameters
    ----------
    wiring : Model
        The model.
    runs : Runs
        The data.
    mean, variance : ndarray
        The prior of each coefficient. A variance of zero fixes it.
    iterate : Iterate
        Where to linearise. `descend` and `weigh` update it.
    """

    def __init__(self, wiring: Model, runs: Runs, mean: Floats, variance: Floats, iterate: Iterate) -> None:
        self.wiring, self.runs, self.iterate = wiring, runs, iterate
        shift = iterate.coefficients - mean
        in_play = (variance * len(runs) > _NEGLIGIBLE * iterate.noise) | (shift**2 > _NEGLIGIBLE / 100 * iterate.noise)
        in_play[variance.argmax()] = True  # so that there is always a system to solve
        self.free = np.flatnonzero(in_play & (variance > 0))
        scales = np.sqrt(variance)
        self.origin, self.scales = iterate.coefficients.copy(), scales[self.free]
        self.origin[self.free] = mean[self.free]
        self.position: Floats = shift[self.free] / self.scales
        self.residual = runs.misfit(wiring.values(iterate.coefficients, runs))
        self.linear = Linearization(wiring.jacobian(iterate.coefficients, runs, self.free, scales))

    def descend(self) -> float:
        """Take a damped step if one helps, and return the drop in minus twice the log posterior."""
        iterate, jacobian = self.iterate, self.linear.jacobian
        cost = self._cost(self.position, self.residual)
        for _ in range(6):
            if self.linear.factorize(iterate.noise * (1 + iterate.damping)):
                pull = self.position / (1 + iterate.damping)
                move = self.linear.solve(self.residual + pull @ jacobian) - pull
                expected = self.residual - move @ jacobian
                promised = cost - self._cost(self.position + move, expected)
                reached, position, residual = self._corrected(self.position + move, expected, cost - 0.8 * promised)
                if reached < cost:
                    gain = cost - reached
                    iterate.damping *= 0.2 if gain > 0.5 * promised else 1 if gain > 0.2 * promised else 2
                    self.position, self.residual = position, residual
                    iterate.coefficients = self._coefficients(position)
                    return gain
                if promised < 1e-6:
                    break
            iterate.damping = 5 * iterate.damping + 0.2
        return 0.0

    def weigh(self) -> Evidence:
        """Measure the evidence, and move the noise variance towards the value that it favours."""
        iterate = self.iterate
        while not self.linear.factorize(iterate.noise):
            iterate.noise *= 4
        squares, determined = np.zeros((2, len(self.origin)))
        squares[self.free], determined[self.free] = self.position**2, self.linear.determined()
        cost = (self._cost(self.position, self.residual) + self.linear.log_determinant()) / 2
        favoured = self.residual @ self.residual / max(len(self.runs) - determined.sum(), 1.0)
        # A fit that has not converged looks noisy. Believing that would undo it, so noise rises slowly.
        iterate.noise = min(max(float(favoured), iterate.noise / 4, LEAST_NOISE), 1.2 * iterate.noise)
        return Evidence(squares, determined, cost)

    def leave_one_out(self) -> Floats:
        """Return each run's error if the linearised model were fitted without it."""
        while not self.linear.factorize(self.iterate.noise):
            self.iterate.noise *= 4
        targets = self.residual + self.position @ self.linear.jacobian
        return (targets - self.linear.solve(targets) @ self.linear.jacobian) / self.linear.unexplained_shares()

    def _corrected(self, position: Floats, expected: Floats, goal: float) -> tuple[float, Floats, Floats]:
        """Bend a step back towards the residual that the linear model promised, reusing the factor."""
        best = self._try(position)
        for _ in range(3):
            if best[0] < goal or best[0] == np.inf:
                break
            trial = self._try(best[1] + self.linear.solve(best[2] - expected))
            if trial[0] >= best[0]:
                break
            best = trial
        return best

    def _try(self, position: Floats) -> tuple[float, Floats, Floats]:
        residual = self.runs.misfit(self.wiring.values(self._coefficients(position), self.runs))
        usable = np.abs(residual).max() < 1e50
        return self._cost(position, residual) if usable else np.inf, position, residual

    def _coefficients(self, position: Floats) -> Floats:
        coefficients = self.origin.copy()
        coefficients[self.free] += self.scales * position
        return coefficients

    def _cost(self, position: Floats, residual: Floats) -> float:
        return float(residual @ residual / self.iterate.noise + position @ position)
