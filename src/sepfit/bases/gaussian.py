"""Gaussian kernels."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sepfit._kernels.graph import GAUSSIAN
from sepfit._kernels.tables import BasisCode
from sepfit.bases.base import Basis
from sepfit.errors import InputError


@dataclass(frozen=True)
class Gaussian(Basis):
    """The constant 1, then ``exp(-(t - c)² / (2 width²))`` for each centre ``c``.

    Parameters
    ----------
    centres : tuple of float
        Where the kernels peak.
    width : float
        Their standard deviation.
    """

    centres: tuple[float, ...]
    width: float

    symbol = "G"

    def __post_init__(self) -> None:
        object.__setattr__(self, "centres", tuple(map(float, self.centres)))
        if not (self.width >= 1e-2 and np.isfinite([self.width, *self.centres]).all()):
            raise InputError("Gaussian kernels need finite centres and a width of at least 0.01.")

    @classmethod
    def uniform(cls, count: int) -> Self:
        """Return evenly spaced kernels, wide enough to add up to smooth functions."""
        centres = np.linspace(-1, 1, count) if count > 1 else [1.0]
        return cls(tuple(centres), max(4 / max(count - 1, 3), 1e-2))

    @property
    def size(self) -> int:
        """The number of functions."""
        return len(self.centres) + 1

    @property
    def resolution(self) -> int:
        """The degree at which polynomials match the functions to round-off."""
        return math.ceil(9 / self.width) + 14

    @property
    def code(self) -> BasisCode:
        """The basis as the kernels know it."""
        return BasisCode(GAUSSIAN, self.size, np.array([self.width, *self.centres]))
