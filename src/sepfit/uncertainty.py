"""Error bars: the shape of a kriging variance, with its size and tails set by held-out errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, special

from sepfit._types import Floats
from sepfit.train.product_kernel import ProductKernel


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The error at a point follows Student's law with the scale ``size * sqrt(kriging variance + noise)``.

    Under an exponential output transform, the kriging variance is multiplied by the squared slope, and the noise by
    that to the power ``noise_power``.

    Parameters
    ----------
    kernel : ProductKernel
        The covariance.
    points : ndarray of shape (runs, inputs)
        The reference coordinates of the runs that it is conditioned on.
    nuggets : ndarray of shape (runs,)
        Their noise variances.
    size, noise, noise_power : float
        As above.
    freedom : float
        The degrees of freedom of Student's law.
    """

    kernel: ProductKernel
    points: Floats
    nuggets: Floats
    size: float = 1.0
    noise: float = 0.0
    noise_power: float = 1.0
    freedom: float = 100.0

    @cached_property
    def _conditioning(self) -> tuple[Floats, Floats]:
        embedded = self.kernel.embed(self.points)
        matrix = self.kernel.between(embedded, embedded)
        # This much jitter lets the factorisation succeed on any machine.
        return embedded, linalg.cholesky(matrix + np.diag(self.nuggets + 1e-14 * np.trace(matrix)), lower=True)

    def explained(self, embedded: Floats) -> Floats:
        """Return vectors, one a column, whose products are the covariance that the runs explain at embedded points."""
        known, factor = self._conditioning
        # Solved from the right, so that BLAS takes the covariances as they lie.
        return linalg.blas.dtrsm(1.0, factor, self.kernel.between(known, embedded).T, 1, 1, 1, overwrite_b=1).T

    def kriging_variances(self, points: Floats) -> Floats:
        """Return the variance that the runs leave at each row of reference coordinates."""
        variances = np.empty(len(points))
        for rows, embedded in self.kernel.in_chunks(points):
            prior, explained = self.kernel.variances(embedded), self.explained(embedded)
            variances[rows] = np.maximum(prior - np.einsum("rp,rp->p", explained, explained), 1e-15 * prior)
        return variances

    def leave_one_out_variances(self) -> Floats:
        """Return the variance at each of its own points, given only the others."""
        factor = self._conditioning[1]
        precisions = (linalg.solve_triangular(factor, np.eye(len(factor)), lower=True) ** 2).sum(axis=0)
        return np.maximum(1 / precisions - self.nuggets, 1e-3 / precisions)

    def scales(self, variances: Floats, slopes: Floats) -> Floats:
        """Return the scale of the error, given kriging variances and the output transform's slopes."""
        return self.size * np.sqrt(variances * slopes**2 + self.noise * np.abs(slopes) ** (2 * self.noise_power))

    @property
    def std_factor(self) -> float:
        """The standard deviation over the scale."""
        return float(np.sqrt(self.freedom / (self.freedom - 2)))

    def interval_factor(self, level: float) -> float:
        """Return the half width of a central interval over the scale."""
        return float(special.stdtrit(self.freedom, (1 + level) / 2))

    def calibrated(self, errors: Floats, variances: Floats, slopes: Floats) -> "Uncertainty":
        """Choose the noise and tails of greatest likelihood, and the size that covers the held-out errors."""
        errors, best = np.abs(errors) + 1e-13, (np.inf, self)
        typical = float(np.median(variances))
        # The noise is bounded by the kriging variance, so that bars always widen away from the runs.
        noises = np.minimum(np.median(self.nuggets) * np.array([0.3, 1.0, 3.0]), 300 * typical)
        for noise in (*noises, *typical * np.array([0.03, 0.3, 3.0])):
            for power in (0.0, 0.5, 1.0) if np.ptp(slopes) else (1.0,):
                for freedom in (4.0, 8.0, min(100.0, max(len(errors) - 1.0, 4.0))):
                    trial = replace(
                        self,
                        size=1.0,
                        noise=noise * float(np.median(slopes**2)) ** (1 - power),
                        noise_power=power,
                        freedom=freedom,
                    )
                    cost, size = trial._likelihood(errors, trial.scales(variances, slopes))
                    best = min(best, (cost, replace(trial, size=size)), key=lambda pair: pair[0])
        law = best[1]
        ratios = errors / law.scales(variances, slopes)
        # Match the tail itself, where there are runs enough to see it, at ranks that allow for a new run.
        levels = [level for level in (0.9, 0.925, 0.95, 0.97) if (1 - level) * (len(ratios) + 1) >= 1]
        matches = [np.quantile(ratios, level, method="weibull") / law.interval_factor(level) for level in levels]
        return replace(law, size=law.size * float(np.mean(matches) if matches else 1 + 3 / len(errors)))

    def _likelihood(self, errors: Floats, scales: Floats) -> tuple[float, float]:
        """Return minus the log likelihood at the best size, and that size."""
        squares, freedom = (errors / scales) ** 2, self.freedom
        variance = squares.mean()
        for _ in range(20):
            variance = np.mean(squares * (freedom + 1) / (freedom + squares / variance))
        constant = special.gammaln(freedom / 2) - special.gammaln((freedom + 1) / 2) + np.log(freedom * variance) / 2
        cost = constant + np.mean(np.log(scales) + (freedom + 1) / 2 * np.log1p(squares / (freedom * variance)))
        return float(cost), float(np.sqrt(variance))
