"""Cores under a law: each is its mean, plus a variation in coordinates that are orthonormal under that law."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sepfit._types import Floats
from sepfit.bases import Basis
from sepfit.bases.base import shared_rule
from sepfit.measures import Measure
from sepfit.train.cores import Core, DenseCore, DiagonalCore
from sepfit.train.rounding import Measures, measure_of
from sepfit.train.train import Train


class Expanded(NamedTuple):
    """A core's two parts, as (left, coordinates, right), or (modes, coordinates) if it is diagonal."""

    mean: Floats  # has one coordinate
    variation: Floats

    @property
    def mirrored(self) -> "Expanded":
        """The core as seen from the right."""
        return self if self.mean.ndim == 2 else Expanded(self.mean.T, self.variation.T)


def expand(trains: Sequence[Train], measures: Measures) -> list[list[Expanded]]:
    """Return each train's cores along its chain. All trains share the coordinates of an input."""
    by_input = [dict(train.chain) for train in trains]
    coordinates = []
    for column in range(len(trains[0].cores)):
        bases = dict.fromkeys(basis for cores in by_input for basis in _bases_of(cores[column]))
        coordinates.append(_coordinates(tuple(bases), measure_of(measures, column)))
    return [[_expanded(core, coordinates[column]) for column, core in train.chain] for train in trains]


def _bases_of(core: Core) -> list[Basis]:
    return [core.basis] if isinstance(core, DenseCore | DiagonalCore) else [block.basis for block in core.blocks]


@lru_cache(maxsize=1024)
def _coordinates(bases: tuple[Basis, ...], measure: Measure) -> dict[Basis, Floats]:
    """Return for each basis a row of its functions' means, over rows of their variations' coordinates."""
    if not bases:
        return {}
    nodes, weights = shared_rule(bases, measure)
    values = np.hstack([basis.values(nodes) for basis in bases])
    # Subtracting a row first makes the variation of a constant exactly zero, however large it is.
    first = values[weights.argmax()]
    values = values - first
    means = weights @ values
    rows = np.vstack([first + means, np.linalg.qr(np.sqrt(weights)[:, None] * (values - means), mode="r")])
    return dict(zip(bases, np.split(rows, np.cumsum([basis.size for basis in bases])[:-1], axis=1), strict=True))


def _expanded(core: Core, coordinates: dict[Basis, Floats]) -> Expanded:
    if isinstance(core, DiagonalCore):
        array = core.coefficients @ coordinates[core.basis].T
    elif isinstance(core, DenseCore):
        array = coordinates[core.basis] @ core.coefficients
    else:
        array = np.zeros((core.shape[0], max(map(len, coordinates.values()), default=2), core.shape[1]))
        for block in core.blocks:
            np.add.at(
                array.swapaxes(1, 2), (block.rows, block.columns), block.coefficients @ coordinates[block.basis].T
            )
    return Expanded(array[:, :1], array[:, 1:])


def push(vectors: Floats, part: Floats) -> Floats:
    """Carry row vectors (n, left) through one part of a core, which gives (n, coordinates, right)."""
    if part.ndim == 2:
        return vectors[:, None] * part.T
    return (vectors @ part.reshape(len(part), -1)).reshape(len(vectors), *part.shape[1:])


def push_pair(first: Floats, second: Floats, matrix: Floats) -> Floats:
    """Return ``first.T @ matrix @ second``, summed over the coordinates of two cores' parts."""
    # A diagonal core is never made dense: that would square its size.
    if first.ndim == second.ndim == 2:
        return matrix * (first @ second.T)
    if second.ndim == 2:
        return push_pair(second, first, matrix.T).T
    pushed = push(matrix, second)
    if first.ndim == 2:
        return np.einsum("ap,apc->ac", first, pushed)
    return first.reshape(-1, first.shape[2]).T @ pushed.reshape(-1, pushed.shape[2])


def running_means(cores: Sequence[Expanded]) -> list[Floats]:
    """Return, for each bond, the mean of everything to its left."""
    vectors: list[Floats] = [np.ones(len(cores[0].mean))]
    for core in cores:
        vectors.append(push(vectors[-1][None], core.mean)[0, 0])
    return vectors


def mirrored(cores: Sequence[Expanded]) -> list[Expanded]:
    """Return the same function with its chain reversed."""
    return [core.mirrored for core in reversed(cores)]
