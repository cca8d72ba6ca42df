"""The shape functions of ordinary kriging."""

from dataclasses import dataclass

import numpy as np

from sepfit._types import Floats
from sepfit.bases.gaussian import Gaussian


@dataclass(frozen=True)
class Kriging(Gaussian):
    """Ordinary kriging with a Gaussian covariance, through control points.

    A fit combines one shape function for each control point, which is 1 there and 0 at the others. The model
    stores them as a constant and Gaussian kernels.

    Parameters
    ----------
    centres : tuple of float
        The control points.
    width : float
        The correlation length.
    """

    @property
    def natural(self) -> Floats:
        """The coefficients of the shape functions, one a column."""
        # The first row is the condition of unbiasedness: the kernels' weights add up to zero.
        system = np.vstack([np.arange(self.size) > 0, self.values(self.centres)])
        return np.linalg.solve(system, np.eye(self.size)[:, 1:])
