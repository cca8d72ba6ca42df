"""What every basis offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sepfit._kernels.tables import BasisCode, from_blocks, identity_maps, pack_bases, tabulate
from sepfit._types import Floats
from sepfit.measures import UNIFORM, Measure, Rule


class Basis(ABC):
    """A finite set of functions of one reference coordinate, whose span holds the constants."""

    symbol: ClassVar[str] = "B"

    @property
    def legend(self) -> str:
        """What the symbol stands for in a formula."""
        return f"{self.symbol}k is function k of {self}"

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of functions."""

    @property
    @abstractmethod
    def code(self) -> BasisCode:
        """The basis as the kernels know it."""

    @property
    @abstractmethod
    def resolution(self) -> int:
        """The degree at which polynomials match the functions to round-off, between breakpoints."""

    @property
    def breakpoints(self) -> Floats:
        """The points inside (-1, 1) where the functions are not smooth."""
        return np.empty(0)

    @property
    def natural(self) -> Floats:
        """The coefficients of the functions that a fit combines, one a column."""
        return np.eye(self.size)

    def values(self, points: ArrayLike) -> Floats:
        """Return the functions' values, of shape (points, size)."""
        return self._tabulate(points, 0)

    def derivatives(self, points: ArrayLike) -> Floats:
        """Return the functions' derivatives, of shape (points, size)."""
        return self._tabulate(points, 1)

    def mean(self, measure: Measure = UNIFORM) -> Floats:
        """Return the mean of each function under a law."""
        nodes, weights = shared_rule([self], measure)
        values = self.values(nodes)
        first = values[weights.argmax()]  # taken apart, so that the mean of a constant is exact
        return first + weights @ (values - first)

    def gram(self, measure: Measure = UNIFORM, other: "Basis | None" = None, centred: bool = False) -> Floats:
        """Return the mean of each product of two functions under a law.

        Parameters
        ----------
        measure : Measure, default uniform
            The law, for example an `sepfit.space.Input`.
        other : Basis, optional
            Where the second factor comes from; by default from this basis.
        centred : bool, default False
            Whether to subtract each function's mean first, which gives covariances.

        Returns
        -------
        ndarray of shape (size, other.size)
            The Gram matrix.
        """
        pair = [self, other or self]
        nodes, weights = shared_rule(pair, measure)
        tables = [basis.values(nodes) for basis in pair]
        if centred:
            # Subtracting a row first makes a constant function exactly zero.
            tables = [table - table[weights.argmax()] for table in tables]
            tables = [table - weights @ table for table in tables]
        return (tables[0].T * weights) @ tables[1]

    def _tabulate(self, points: ArrayLike, order: int) -> Floats:
        column = np.asarray(points, dtype=np.float64).reshape(-1, 1)
        tables = tabulate(identity_maps(1), *pack_bases([(0, self.code)]), column)
        return from_blocks(tables[order], len(column))


def shared_rule(bases: Sequence[Basis], measure: Measure) -> Rule:
    """Return a rule that integrates the product of any two functions of these bases."""
    degree = 2 * max(basis.resolution for basis in bases)
    return measure.rule(degree, np.unique(np.concatenate([basis.breakpoints for basis in bases])))
