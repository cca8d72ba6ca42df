"""A covariance that is a product of one finite-rank factor for each input."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sepfit._kernels import product_kernel as kernels
from sepfit._kernels.lanes import WIDTH
from sepfit._kernels.tables import aligned_zeros, to_blocks
from sepfit._types import Floats, Integers
from sepfit.bases import Basis
from sepfit.train.cores import DiagonalCore
from sepfit.train.train import Train

_CHUNK = 1024


def covariances(tables: Floats, starts: Integers, modes: Floats, count: int, triangular: bool = False) -> Floats:
    """Return each mode's value at ``count`` tabulated points; only the upper triangle is sure if ``triangular``."""
    out = aligned_zeros(len(modes), len(tables) * WIDTH)
    kernels.covariances(tables, starts, modes, triangular, aligned_zeros(len(starts), WIDTH), out)
    return out[:, :count]


@dataclass(frozen=True, eq=False)
class ProductKernel:
    """``k(s, t) = prod over inputs of (basis(s) @ root) · (basis(t) @ root)``.

    Parameters
    ----------
    bases : tuple of Basis
        One for each input.
    roots : tuple of ndarray of shape (basis.size, rank)
        The square root of each factor.
    """

    bases: tuple[Basis, ...]
    roots: tuple[Floats, ...]

    @property
    def starts(self) -> Integers:
        """Where each input's coordinates begin in `embed`."""
        return np.cumsum([0, *(root.shape[1] for root in self.roots)])

    def embed(self, points: Floats) -> Floats:
        """Return, side by side, the coordinates in which each factor is a dot product."""
        return np.hstack(
            [basis.values(t) @ root for basis, root, t in zip(self.bases, self.roots, points.T, strict=True)]
        )

    def between(self, first: Floats, second: Floats) -> Floats:
        """Return the covariances of two sets of embedded points."""
        return covariances(to_blocks(second), self.starts, first, len(second))

    def variances(self, embedded: Floats) -> Floats:
        """Return the covariance of each embedded point with itself."""
        return np.add.reduceat(embedded**2, self.starts[:-1], axis=1).prod(axis=1)

    def in_chunks(self, points: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield rows and their embedding, a bounded number at a time."""
        for start in range(0, len(points), _CHUNK):
            yield slice(start, start + _CHUNK), self.embed(points[start : start + _CHUNK])

    def to_train(self, embedded: Floats, weights: Floats) -> Train:
        """Return the weighted sum of the covariances with some points: one mode a point."""
        factors = [
            part @ root.T for part, root in zip(np.split(embedded, self.starts[1:-1], axis=1), self.roots, strict=True)
        ]
        factors[0] = factors[0] * weights[:, None]
        return Train([DiagonalCore(basis, factor) for basis, factor in zip(self.bases, factors, strict=True)])
