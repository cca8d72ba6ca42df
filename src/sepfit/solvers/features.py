"""The functions that solvers work with: each basis made orthonormal, and ordered from smooth to rough."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import helmert, solve_triangular

from sepfit._types import Floats
from sepfit.bases import CONSTANT, Basis, Fourier, Hermite, Indicator, Legendre
from sepfit.bases.base import shared_rule
from sepfit.bases.polynomial import Polynomial
from sepfit.measures import UNIFORM, Measure, Rule
from sepfit.space import NORMAL_SPREAD, Input
from sepfit.train import DenseCore, SparseCore, Train

# Some uniform weight keeps the features tame in the gaps and thin tails of a law.
_UNIFORM_SHARE = 0.02
_GRID = 2.0**-30


def snap(values: Floats) -> Floats:
    """Remove the round-off that a change of units leaves, so that a fit takes the same path."""
    return np.round(values / _GRID) * _GRID


@dataclass(frozen=True, eq=False)
class Features:
    """Combinations of one input's basis functions.

    Parameters
    ----------
    basis : Basis
        The functions that are combined.
    mixing : ndarray of shape (basis.size, size)
        The coefficients of each feature.
    """

    basis: Basis
    mixing: Floats

    @property
    def size(self) -> int:
        """The number of features."""
        return self.mixing.shape[1]

    @property
    def is_nominal(self) -> bool:
        """Whether the features are contrasts of categories, of which none is smoother than another."""
        return isinstance(self.basis, Indicator)

    def values(self, points: Floats) -> Floats:
        """Return the features' values, of shape (points, size)."""
        return self.basis.values(points) @ self.mixing

    def first(self, size: int) -> "Features":
        """Keep the smoothest features, in a smaller basis where the family allows it."""
        if isinstance(self.basis, Polynomial) and not self.mixing[size:, :size].any():
            return Features(self.basis.up_to(size - 1), self.mixing[:size, :size])
        return Features(self.basis, self.mixing[:, :size])


def in_bases(train: Train, features: Sequence[Features]) -> Train:
    """Rewrite a train whose coefficients weigh features, with Legendre bases standing in for them."""

    def rewrite(part: Any, item: Features) -> Any:
        mixing = item.mixing[:, : part.basis.size]
        weights = mixing @ part.coefficients if isinstance(part, DenseCore) else part.coefficients @ mixing.T
        return replace(part, basis=item.basis, coefficients=weights)

    cores = [
        SparseCore(
            core.shape,
            tuple(block if block.basis == CONSTANT else rewrite(block, features[column]) for block in core.blocks),
        )
        if isinstance(core, SparseCore)
        else rewrite(core, features[column])
        for column, core in train.chain
    ]
    return Train(cores, train.order)


def graded_features(
    basis: Basis, measure: Measure, tame: bool = True, shapes: Callable[[Floats], Floats] | None = None
) -> Features:
    """Orthonormalise a basis under a law, from its smoothest function to its roughest.

    ``shapes`` gives the values of the functions to come close to, in order; by default the polynomials.
    """
    everywhere = shared_rule([basis, Legendre(basis.size)], UNIFORM)
    law = shared_rule([basis], measure)
    share = _UNIFORM_SHARE if tame else 1e-12
    nodes, weights = Rule(
        np.concatenate([law.nodes, everywhere.nodes]),
        np.concatenate([(1 - share) * law.weights, share * everywhere.weights]),
    )
    values = np.sqrt(weights)[:, None] * basis.values(nodes)
    if isinstance(basis, Polynomial | Fourier) and shapes is None:
        seeds: Floats = np.eye(basis.size)
    else:
        smooth = np.sqrt(weights)[:, None] * (shapes or Legendre(basis.natural.shape[1] - 1).values)(nodes)
        seeds = basis.natural @ np.linalg.lstsq(values @ basis.natural, smooth, rcond=1e-9)[0]
    triangle = np.linalg.qr(values @ seeds).R
    # Stop before the first function that round-off cannot tell from those before it.
    size = int(np.argmin([*(np.abs(triangle.diagonal()) > 1e-8), False]))
    triangle = (np.sign(triangle.diagonal())[:, None] * triangle)[:size, :size]
    return Features(basis, snap(seeds[:, :size] @ solve_triangular(triangle, np.eye(size))))


def input_features(
    basis: Basis, item: Input, points: Floats, shapes: Callable[[Floats], Floats] | None = None
) -> Features:
    """Return an input's graded features, no more of them than it has distinct values."""
    if (count := len(item.categories)) > 1:
        return Features(Indicator(count), np.sqrt(count) * helmert(count, full=True).T)
    graded = graded_features(basis, item, not item.is_normal, shapes)
    return Features(basis, graded.mixing[:, : _count_distinct(points, graded.size)])


def _count_distinct(points: Floats, enough: int) -> int:
    found = len(np.unique(points[:1000].round(7)))
    return found if found >= enough else len(np.unique(points.round(7)))


def polynomials_for(item: Input, degree: int) -> Basis:
    """Return the polynomials that suit an input's law."""
    return Hermite(degree, NORMAL_SPREAD) if item.is_normal else Legendre(degree)


def degree_ceiling(n_runs: int, n_inputs: int) -> int:
    """Return the highest degree that a learned prior is offered."""
    return int(np.clip(n_runs // (2 * n_inputs), 6, 16))


def natural_features(basis: Basis, measure: Measure, size: int) -> Features:
    """Return a basis's own functions, the first ``size`` of them, each scaled to a mean square of one."""
    natural = basis.natural[:, : size if isinstance(basis, Polynomial | Fourier) or size == 1 else None]
    squares = np.einsum("pi,pq,qi->i", natural, basis.gram(measure) + 1e-6 * basis.gram(), natural)
    return Features(basis, snap(natural / np.sqrt(squares)))
