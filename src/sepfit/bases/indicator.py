"""The basis of a categorical input."""

from dataclasses import dataclass

from sepfit._kernels.tables import BasisCode
from sepfit._types import Floats
from sepfit.bases.base import Basis
from sepfit.bases.bspline import BSpline
from sepfit.errors import InputError


@dataclass(frozen=True)
class Indicator(Basis):
    """One function for each category: 1 there and 0 at the others.

    The categories stand at even steps from -1 to 1, so the kernels evaluate these as hat functions.

    Parameters
    ----------
    count : int
        The number of categories.
    """

    count: int

    symbol = "I"
    legend = "Ik is 1 for the category at position k, from 0, and 0 for the others"

    def __post_init__(self) -> None:
        if self.count < 2:
            raise InputError(f"Indicators need at least two categories, not {self.count}.")

    @property
    def size(self) -> int:
        """The number of functions."""
        return self.count

    @property
    def resolution(self) -> int:
        """The degree of the hat functions."""
        return 1

    @property
    def breakpoints(self) -> Floats:
        """The places of the inner categories."""
        return BSpline.uniform(self.count, 1).breakpoints

    @property
    def code(self) -> BasisCode:
        """The basis as the kernels know it."""
        return BSpline.uniform(self.count, 1).code
