"""Changing from one basis to another."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from sepfit._types import Floats
from sepfit.bases.base import Basis, shared_rule
from sepfit.bases.bspline import BSpline
from sepfit.bases.legendre import CONSTANT, Legendre
from sepfit.bases.polynomial import Polynomial
from sepfit.measures import UNIFORM, Measure


def piecewise_basis(bases: Sequence[Basis], degree: int) -> Basis:
    """Return the continuous piecewise polynomials of a degree, with the breakpoints of all these bases."""
    breakpoints = np.unique(np.concatenate([basis.breakpoints for basis in bases]))
    return BSpline(tuple(np.repeat(breakpoints, degree)), degree) if len(breakpoints) else Legendre(degree)


def common_basis(bases: Sequence[Basis]) -> Basis:
    """Return one basis whose span holds all these, on [-1, 1] and beyond."""
    varying = [basis for basis in dict.fromkeys(bases) if basis.size > 1] or [CONSTANT]
    if len(varying) == 1 or all(isinstance(basis, Polynomial) for basis in varying):
        return max(varying, key=lambda basis: basis.size)
    return piecewise_basis(varying, max(basis.resolution for basis in varying))


@lru_cache(maxsize=1024)
def conversion(source: Basis, target: Basis) -> Floats:
    """Return the (target.size, source.size) matrix that rewrites coefficients for a wider basis."""
    if source == target:
        return np.eye(source.size)
    if isinstance(source, Polynomial) and isinstance(target, Polynomial):
        shared = target.code.numbers[: len(source.code.numbers)]
        if np.array_equal(source.code.numbers, shared):
            return np.eye(target.size, source.size)
    nodes, _ = shared_rule([source, target], UNIFORM)
    return np.linalg.lstsq(target.values(nodes), source.values(nodes), rcond=None)[0]


@lru_cache(maxsize=1024)
def whitening(basis: Basis, measure: Measure) -> tuple[Floats, Floats]:
    """Return the maps of coefficients to and from coordinates whose length is the L2 norm under a law.

    Combinations that vanish under the law have no coordinate.
    """
    nodes, weights = shared_rule([basis], measure)
    _, strengths, directions = np.linalg.svd(np.sqrt(weights)[:, None] * basis.values(nodes), full_matrices=False)
    kept = strengths > 1e-14 * strengths[0]
    return strengths[kept, None] * directions[kept], directions[kept].T / strengths[kept]
