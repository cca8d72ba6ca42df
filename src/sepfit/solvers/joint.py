"""Re-optimising all modes of a PGD model together, by Gauss-Newton with a learned prior."""

from dataclasses import dataclass, replace

import numpy as np

from sepfit._types import Flags
from sepfit.solvers.gauss_newton import Iterate, Step
from sepfit.solvers.modes import Modes
from sepfit.solvers.priors import Prior
from sepfit.solvers.runs import Runs


@dataclass(frozen=True)
class Refined:
    """Jointly optimised modes, with the noise variance and minus the log evidence that they reached."""

    modes: Modes
    noise: float
    cost: float


class Refinement:
    """The joint problem on one set of runs.

    Parameters
    ----------
    runs : Runs
        The data.
    keeps_zeros : ndarray of shape (inputs,)
        The inputs whose zero coefficients were identified, and stay zero.
    intercept : bool
        Whether the offset may move.
    """

    def __init__(self, runs: Runs, keeps_zeros: Flags, intercept: bool) -> None:
        self.runs, self.keeps_zeros, self.intercept = runs, keeps_zeros[:, None], intercept
        self.exists = np.arange(runs.sizes.max()) < runs.sizes[:, None]

    def fit(self, modes: Modes, steps: int, noise: float | None = None) -> Refined:
        """Return the modes after at most so many steps."""
        modes = _normalised(modes)
        if self.intercept:  # a mode that lost terms may have been cancelling the offset
            shift = np.average(self.runs.targets - modes.predict(self.runs), weights=self.runs.weights**2)
            modes = replace(modes, offset=modes.offset + float(shift))
        if not len(modes):
            return Refined(modes, 1.0, np.inf)
        factors, wiring = modes.factors, modes.wiring(self.runs)
        # Holding each factor's largest coefficient leaves the scale to the amplitude alone.
        held = np.arange(factors.shape[2]) == np.abs(factors).argmax(axis=2)[..., None]
        free = self.exists & ~held & ((factors != 0) | ~self.keeps_zeros)
        prior, sizes = self._first_prior(modes), 10 * modes.amplitudes**2 + 1
        mean = np.concatenate([(factors * held).ravel(), 0 * sizes, [modes.offset]])
        unexplained = np.mean(self.runs.misfit(modes.predict(self.runs)) ** 2)
        contrasts = self.runs.contrasts(factors.shape[2])
        prior.level(contrasts)
        iterate, cost = Iterate(modes.vector, max(noise or 0.3 * unexplained, 1e-14)), np.inf
        for _ in range(steps // 2):
            variance = np.concatenate(
                [(prior.variance()[:, :, 0].swapaxes(0, 1) * free).ravel(), sizes, [9.0 * self.intercept]]
            )
            Step(wiring, self.runs, mean, variance, iterate).descend()
            step = Step(wiring, self.runs, mean, variance, iterate)
            step.descend()
            evidence, before = step.weigh(), cost
            squares, determined = (
                array[: factors.size].reshape(factors.shape).swapaxes(0, 1)[:, :, None] for array in evidence[:2]
            )
            prior.learn(squares, determined, contrasts)
            cost = evidence.cost
            if abs(before - cost) < 2e-3 * len(self.runs):
                break
        # The evidence does not see the choice of the held coefficients and of the non-zeros, so charge for them.
        choices = held.sum() + 2 * (self.keeps_zeros & (factors != 0)).sum()
        return Refined(modes.with_vector(iterate.coefficients), iterate.noise, cost + 2.0 * choices)

    def _first_prior(self, modes: Modes) -> Prior:
        """Start from variances of the size that the coefficients have, with room for those that are zero."""
        varying = modes.factors.swapaxes(0, 1)[..., 1:] ** 2
        spectrum = varying.mean(axis=1) + 0.01 * 0.3 ** np.arange(varying.shape[2])
        entries = varying.sum(axis=2) / spectrum.sum(axis=1, keepdims=True) + 0.1
        return Prior(spectrum, entries[..., None], np.ones((*entries.shape, 1)))

    def tested(self, refined: Refined, to_stay: float) -> Modes:
        """Zero the terms within ``to_stay`` standard errors of zero; wake those called for by 1.5 times that."""
        modes, runs = _normalised(refined.modes), self.runs
        vector, size, shape = modes.vector.copy(), modes.factors.size, modes.factors.shape
        held = np.arange(shape[2]) == np.abs(modes.factors).argmax(axis=2)[..., None]
        movable = np.append(self.exists & ~held, np.ones(len(modes) + 1, dtype=bool))
        testable = np.append(self.exists & ~held & self.keeps_zeros, np.zeros(len(modes) + 1, dtype=bool))
        places = np.flatnonzero(movable)
        jacobian = modes.wiring(runs).jacobian(vector, runs, places, np.ones(len(vector)))
        residual, testable = runs.misfit(modes.predict(runs)), testable[places]
        noise = max(refined.noise, 1e-14)
        gram, pull = jacobian @ jacobian.T + noise * np.eye(len(places)), jacobian @ residual
        used = (vector[places] != 0) | ~testable
        inverse = np.linalg.pinv(gram[np.ix_(used, used)], hermitian=True, rcond=1e-14)
        link = gram[np.ix_(~used, used)]
        spare = np.maximum(gram.diagonal()[~used] - (link @ inverse * link).sum(axis=1), noise)
        # What a model cannot represent is largest where the output is, so weigh each run by its own residual too.
        influence = inverse @ jacobian[used]
        uneven = (jacobian[~used] - link @ influence) ** 2 @ residual**2
        is_called = pull[~used] ** 2 > (1.5 * to_stay) ** 2 * np.maximum(noise * spare, uneven)
        noises = np.maximum(noise, influence**2 @ residual**2 / np.maximum(inverse.diagonal(), 1e-100))
        # Drop terms one at a time, since two that overlap can each look needless.
        values, candidates = vector[places[used]], testable[used].copy()
        while candidates.any():
            scores = np.where(candidates, values**2 / (noises * np.maximum(inverse.diagonal(), 1e-100)), np.inf)
            weakest = int(scores.argmin())
            if scores[weakest] > to_stay**2:
                break
            column = inverse[weakest] / inverse[weakest, weakest]
            values, inverse = values - values[weakest] * column, inverse - np.outer(column, inverse[weakest])
            vector[places[used][weakest]], candidates[weakest] = 0.0, False
        vector[places[~used]] = is_called * 1e-6 * np.sign(pull[~used])
        return Modes(vector[:size].reshape(shape), modes.amplitudes, modes.offset)


def _normalised(modes: Modes) -> Modes:
    """Scale every factor to unit length, and drop the modes that have vanished."""
    lengths = np.linalg.norm(modes.factors, axis=2)
    amplitudes = modes.amplitudes * lengths.prod(axis=1)
    kept = np.abs(amplitudes) > 1e-12
    return Modes(modes.factors[kept] / lengths[kept, :, None], amplitudes[kept], modes.offset)
