"""Trains, and weighted sums of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from sepfit._kernels.tables import identity_maps, plain
from sepfit._types import Floats
from sepfit.errors import InputError
from sepfit.train.cores import Core, frozen_copy
from sepfit.train.graph import Chain, Graph, lower


@dataclass(frozen=True, eq=False, init=False)
class Train:
    """A function of reference coordinates: the sum of all entries of a product of cores.

    Parameters
    ----------
    cores : sequence of Core
        One for each input. Neighbours must agree on the rank between them.
    order : sequence of int, optional
        The input that each core reads; by default the first core reads the first input, and so on.
    """

    cores: tuple[Core, ...]
    order: tuple[int, ...]

    def __init__(self, cores: Sequence[Core], order: Sequence[int] | None = None) -> None:
        object.__setattr__(self, "cores", tuple(cores))
        object.__setattr__(self, "order", tuple(map(int, range(len(cores)) if order is None else order)))
        if not self.cores or sorted(self.order) != list(range(len(self.cores))):
            raise InputError("A train needs exactly one core for each input.")
        if min(self.ranks) < 1 or any(left.shape[1] != right.shape[0] for left, right in pairwise(self.cores)):
            raise InputError(f"The cores' shapes do not chain: {[core.shape for core in self.cores]}.")

    @property
    def ranks(self) -> tuple[int, ...]:
        """The rank of every bond, the two outer ones included."""
        return self.cores[0].shape[0], *(core.shape[1] for core in self.cores)

    @property
    def chain(self) -> Chain:
        """Each core with the input that it reads."""
        return list(zip(self.order, self.cores, strict=True))

    @property
    def parameters(self) -> Floats:
        """All coefficients as one vector, core after core."""
        return np.concatenate([core.parameters for core in self.cores])

    @property
    def size(self) -> int:
        """The number of stored coefficients."""
        return len(self.parameters)

    @cached_property
    def graph(self) -> Graph:
        """The form that the kernels run."""
        return lower([self.chain], len(self.cores), np.ones((1, 1)), np.zeros(1))

    def with_parameters(self, parameters: Floats) -> "Train":
        """Return the same structure with other coefficients, in the order of `parameters`."""
        pieces = np.split(parameters, np.cumsum([len(core.parameters) for core in self.cores])[:-1])
        return Train([core.with_parameters(piece) for core, piece in zip(self.cores, pieces, strict=True)], self.order)

    def __call__(self, points: ArrayLike) -> Floats:
        """Return the value at each row of reference coordinates."""
        return self.graph.evaluate(identity_maps(len(self.cores)), self._rows(points))[0][:, 0]

    def gradient(self, points: ArrayLike) -> Floats:
        """Return the derivatives by the reference coordinates, of shape (points, inputs)."""
        return self.graph.gradient(identity_maps(len(self.cores)), self._rows(points))

    def _rows(self, points: ArrayLike) -> Floats:
        rows = plain(np.asarray(points))
        if rows.shape[1:] != (len(self.cores),):
            raise InputError(f"Points need the shape (n, {len(self.cores)}), not {rows.shape}.")
        return rows


@dataclass(frozen=True, eq=False)
class TrainSum:
    """Outputs that are each an offset plus a weighted sum of the same trains.

    Parameters
    ----------
    trains : tuple of Train
        All over the same inputs.
    weights : ndarray of shape (trains, outputs)
        The weight of each train in each output.
    offsets : ndarray of shape (outputs,)
        Kept apart from the trains, so that a large mean costs no accuracy.
    """

    trains: tuple[Train, ...]
    weights: Floats
    offsets: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", frozen_copy(self.weights))
        object.__setattr__(self, "offsets", frozen_copy(self.offsets))
        if len({len(train.cores) for train in self.trains}) != 1:
            raise InputError("A sum needs at least one train, and the same inputs in all.")
        if self.offsets.ndim != 1 or self.weights.shape != (len(self.trains), len(self.offsets)):
            raise InputError("A sum needs one weight for each train and output, and one offset for each output.")

    @property
    def n_inputs(self) -> int:
        """The number of inputs."""
        return len(self.trains[0].cores)

    def lowered(self, outputs: Sequence[int]) -> Graph:
        """Return the form that the kernels run, for some of the outputs."""
        weights = self.weights[:, outputs]
        used = np.flatnonzero(weights.any(axis=1))
        return lower([self.trains[index].chain for index in used], self.n_inputs, weights[used], self.offsets[outputs])
