"""Polynomials that follow a three-term recurrence."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sepfit._kernels.graph import RECURRENCE
from sepfit._kernels.tables import BasisCode
from sepfit._types import Floats
from sepfit.bases.base import Basis
from sepfit.errors import InputError


@dataclass(frozen=True)
class Polynomial(Basis):
    """The polynomials ``p[0] = 1``, ``p[k] = gain[k] t p[k-1] - loss[k] p[k-2]`` up to a degree."""

    degree: int

    def __post_init__(self) -> None:
        if self.degree < 0:
            raise InputError(f"The degree of a basis cannot be negative, but it is {self.degree}.")

    @abstractmethod
    def recurrence(self, k: Floats) -> tuple[Floats, Floats]:
        """Return the gain and the loss for each degree ``k`` from 1 on."""

    def up_to(self, degree: int) -> "Polynomial":
        """Return the same family with another highest degree."""
        return replace(self, degree=degree)

    @property
    def size(self) -> int:
        """The number of functions."""
        return self.degree + 1

    @property
    def resolution(self) -> int:
        """The degree."""
        return self.degree

    @cached_property
    def code(self) -> BasisCode:
        """The basis as the kernels know it."""
        return BasisCode(RECURRENCE, self.size, np.column_stack(self.recurrence(np.arange(1.0, self.size))).ravel())
