"""Trigonometric polynomials."""

from dataclasses import dataclass

import numpy as np

from sepfit._kernels.graph import FOURIER
from sepfit._kernels.tables import BasisCode
from sepfit.bases.base import Basis
from sepfit.errors import InputError


@dataclass(frozen=True)
class Fourier(Basis):
    """The functions 1, ``√2 cos(k π t)`` and ``√2 sin(k π t)``, for inputs whose range is one period.

    Parameters
    ----------
    harmonics : int
        The highest ``k``.
    """

    harmonics: int

    symbol = "F"
    legend = "F(2k-1)(t) is sqrt(2) cos(k pi t), and F(2k)(t) is sqrt(2) sin(k pi t)"

    def __post_init__(self) -> None:
        if self.harmonics < 1:
            raise InputError(f"A Fourier basis needs at least one harmonic, not {self.harmonics}.")

    @property
    def size(self) -> int:
        """The number of functions."""
        return 2 * self.harmonics + 1

    @property
    def resolution(self) -> int:
        """The degree at which polynomials match the functions to round-off."""
        return 4 * self.harmonics + 22

    @property
    def code(self) -> BasisCode:
        """The basis as the kernels know it."""
        return BasisCode(FOURIER, self.size, np.empty(0))
