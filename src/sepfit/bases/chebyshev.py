"""Chebyshev polynomials."""

from dataclasses import dataclass

import numpy as np

from sepfit._types import Floats
from sepfit.bases.polynomial import Polynomial


@dataclass(frozen=True)
class Chebyshev(Polynomial):
    """Chebyshev polynomials of the first kind, ``T[k](cos a) = cos(k a)``.

    Parameters
    ----------
    degree : int
        The highest degree.
    """

    symbol = "T"
    legend = "Tk is the Chebyshev polynomial of degree k"

    def recurrence(self, k: Floats) -> tuple[Floats, Floats]:
        """Return the gain and the loss for each degree ``k`` from 1 on."""
        return np.minimum(k, 2.0), np.ones_like(k)
