"""B-splines, linear finite elements included."""

from dataclasses import dataclass

import numpy as np

from sepfit._kernels.graph import BSPLINE
from sepfit._kernels.tables import BasisCode
from sepfit._types import Floats
from sepfit.bases.base import Basis
from sepfit.errors import InputError


@dataclass(frozen=True)
class BSpline(Basis):
    """Clamped B-splines. Degree 1 gives the hat functions of linear elements.

    Parameters
    ----------
    knots : tuple of float
        The knots inside (-1, 1), in rising order. Repeating one lowers the smoothness there.
    degree : int, default 3
        The degree of the pieces.
    """

    knots: tuple[float, ...]
    degree: int = 3

    def __post_init__(self) -> None:
        object.__setattr__(self, "knots", tuple(map(float, self.knots)))
        if self.degree < 1:
            raise InputError(f"The degree of a B-spline must be at least 1, not {self.degree}.")
        if not (np.all(np.diff(self.knots) >= 0) and np.all(np.abs(self.knots) < 1)):
            raise InputError("The knots of a B-spline must rise, and lie inside (-1, 1).")

    @classmethod
    def uniform(cls, size: int, degree: int = 3) -> "BSpline":
        """Return ``size`` splines on even knots, of a lower degree if they are too few for this one."""
        degree = min(degree, size - 1)
        return cls(tuple(np.linspace(-1, 1, size - degree + 1)[1:-1]), degree)

    @property
    def size(self) -> int:
        """The number of functions."""
        return len(self.knots) + self.degree + 1

    @property
    def resolution(self) -> int:
        """The degree of the pieces."""
        return self.degree

    @property
    def breakpoints(self) -> Floats:
        """The distinct knots."""
        return np.unique(self.knots)

    @property
    def code(self) -> BasisCode:
        """The basis as the kernels know it."""
        ends = np.ones(self.degree + 1)
        return BasisCode(BSPLINE, self.size, np.concatenate([-ends, self.knots, ends]))
