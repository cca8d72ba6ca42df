"""Legendre polynomials."""

from dataclasses import dataclass

import numpy as np

from sepfit._types import Floats
from sepfit.bases.polynomial import Polynomial


@dataclass(frozen=True)
class Legendre(Polynomial):
    """Legendre polynomials, scaled to be orthonormal under the uniform law.

    Parameters
    ----------
    degree : int
        The highest degree.
    """

    symbol = "L"
    legend = "Lk is sqrt(2k + 1) times the Legendre polynomial of degree k"

    def recurrence(self, k: Floats) -> tuple[Floats, Floats]:
        """Return the gain and the loss for each degree ``k`` from 1 on."""
        return np.sqrt(4 * k**2 - 1) / k, (k - 1) / k * np.sqrt((2 * k + 1) / np.abs(2 * k - 3))


CONSTANT = Legendre(0)
