"""Hermite polynomials."""

from dataclasses import dataclass

import numpy as np

from sepfit._types import Floats
from sepfit.bases.polynomial import Polynomial


@dataclass(frozen=True)
class Hermite(Polynomial):
    """Hermite polynomials, orthonormal under a centred normal law but for its tails beyond [-1, 1].

    Parameters
    ----------
    degree : int
        The highest degree.
    spread : float, default 4
        How many standard deviations of that law lie between 0 and 1.
    """

    spread: float = 4.0

    symbol = "H"

    @property
    def legend(self) -> str:
        """What the symbol stands for in a formula."""
        return f"Hk(t) is He_k({self.spread:g} t) / sqrt(k!), with the probabilists' Hermite polynomial He_k"

    def recurrence(self, k: Floats) -> tuple[Floats, Floats]:
        """Return the gain and the loss for each degree ``k`` from 1 on."""
        return self.spread / np.sqrt(k), np.sqrt((k - 1) / k)
