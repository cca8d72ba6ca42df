"""Orthogonalising, rounding and reordering trains, in the L2 norm under the inputs' laws."""

from collections.abc import Sequence

import numpy as np

from sepfit._types import Floats
from sepfit.bases.spans import whitening
from sepfit.errors import InputError
from sepfit.measures import UNIFORM, Measure
from sepfit.train.cores import DenseCore, DiagonalCore
from sepfit.train.train import Train

Measures = Sequence[Measure] | None


class RankLimitError(Exception):
    """A train would need higher ranks than were allowed."""


def measure_of(measures: Measures, column: int) -> Measure:
    """Return the law of one input; None stands for uniform laws."""
    return UNIFORM if measures is None else measures[column]


def dense_cores(train: Train) -> list[DenseCore]:
    """Return dense cores for the same function, with outer ranks of one."""
    cores = [core.dense() for core in train.cores]
    cores[0] = DenseCore(cores[0].basis, cores[0].coefficients.sum(axis=0, keepdims=True))
    cores[-1] = DenseCore(cores[-1].basis, cores[-1].coefficients.sum(axis=2, keepdims=True))
    return cores


class _Whitened:
    """A train as plain arrays whose Frobenius norm is the function's L2 norm."""

    def __init__(self, train: Train, measures: Measures) -> None:
        cores = dense_cores(train)
        self.unsettled = 0, len(cores) - 1  # the cores outside this span are orthonormal
        self.order = list(train.order)
        self.bases = {column: core.basis for column, core in zip(self.order, cores, strict=True)}
        self.maps = {column: whitening(basis, measure_of(measures, column)) for column, basis in self.bases.items()}
        self.arrays: list[Floats] = [
            self.maps[column][0] @ core.coefficients for column, core in zip(self.order, cores, strict=True)
        ]

    def train(self) -> Train:
        pairs = zip(self.order, self.arrays, strict=True)
        return Train([DenseCore(self.bases[k], self.maps[k][1] @ array) for k, array in pairs], self.order)

    def move_right(self, position: int) -> None:
        array = self.arrays[position]
        factor, rest = np.linalg.qr(array.reshape(-1, array.shape[2]))
        self.arrays[position] = factor.reshape(*array.shape[:2], -1)
        self.arrays[position + 1] = np.tensordot(rest, self.arrays[position + 1], 1)

    def move_left(self, position: int) -> None:
        array = self.arrays[position]
        factor, rest = np.linalg.qr(array.reshape(len(array), -1).T)
        self.arrays[position] = factor.T.reshape(-1, *array.shape[1:])
        self.arrays[position - 1] = self.arrays[position - 1] @ rest.T

    def centre_on(self, centre: int) -> None:
        for position in range(self.unsettled[0], centre):
            self.move_right(position)
        for position in range(self.unsettled[1], centre, -1):
            self.move_left(position)
        self.unsettled = centre, centre

    def swap(self, position: int) -> None:
        self.centre_on(position)
        pair = np.einsum("apb,bqc->aqpc", *self.arrays[position : position + 2], optimize=True)
        left, right = _split(pair.reshape(np.prod(pair.shape[:2]), -1), 1e-15 * float(np.linalg.norm(pair)), None)
        self.arrays[position : position + 2] = (
            left.reshape(*pair.shape[:2], -1),
            right.reshape(-1, *pair.shape[2:]),
        )
        self.order[position], self.order[position + 1] = self.order[position + 1], self.order[position]
        self.unsettled = position + 1, position + 1


def _split(matrix: Floats, allowed_error: float, max_rank: int | None) -> tuple[Floats, Floats]:
    left, strengths, right = np.linalg.svd(matrix, full_matrices=False)
    tails = np.sqrt(np.cumsum(strengths[::-1] ** 2))
    rank = max(1, min(int((tails > allowed_error).sum()), max_rank or len(tails)))
    return left[:, :rank], strengths[:rank, None] * right[:rank]


def orthogonalize(train: Train, centre: int = 0, measures: Measures = None) -> Train:
    """Rewrite a train so that all its norm sits in one core.

    Parameters
    ----------
    train : Train
        The function.
    centre : int, default 0
        The position of that core. Cores before it get orthonormal columns, cores after it orthonormal rows.
    measures : sequence of Measure, optional
        The law of each input; uniform by default.

    Returns
    -------
    Train
        The same function, with dense cores.
    """
    whitened = _Whitened(train, measures)
    whitened.centre_on(range(len(train.cores))[centre])
    return whitened.train()


def round_train(train: Train, tolerance: float, measures: Measures = None, max_rank: int | None = None) -> Train:
    """Lower the ranks of a train as far as a tolerance allows.

    Parameters
    ----------
    train : Train
        The function.
    tolerance : float
        The largest L2 error, as a share of the train's L2 norm.
    measures : sequence of Measure, optional
        The law of each input; uniform by default.
    max_rank : int, optional
        A ceiling on the ranks, which overrides the tolerance.

    Returns
    -------
    Train
        The rounded function, with dense cores.
    """
    if not tolerance >= 0:
        raise InputError(f"tolerance must be zero or more, not {tolerance}.")
    whitened = _Whitened(train, measures)
    whitened.centre_on(0)
    arrays = whitened.arrays
    # The bonds' errors are orthogonal to each other, so their squares add up.
    allowed = tolerance * np.linalg.norm(arrays[0]) / np.sqrt(max(len(arrays) - 1, 1))
    for position in range(len(arrays) - 1):
        shape = arrays[position].shape
        left, rest = _split(arrays[position].reshape(-1, shape[2]), allowed, max_rank)
        arrays[position] = left.reshape(*shape[:2], -1)
        arrays[position + 1] = np.tensordot(rest, arrays[position + 1], 1)
    return whitened.train()


def is_diagonal(train: Train) -> bool:
    """Say whether a train is a PGD (CP) model."""
    return all(isinstance(core, DiagonalCore) for core in train.cores)


def reorder(train: Train, order: Sequence[int], rank_limit: float = np.inf) -> Train:
    """Return the same function with its cores in another order. Ranks may rise, unless it is diagonal."""
    if tuple(order) == train.order:
        return train
    if is_diagonal(train):
        return Train([train.cores[train.order.index(column)] for column in order], order)
    if tuple(order) == train.order[::-1]:
        cores = reversed([core.dense() for core in train.cores])
        return Train([DenseCore(core.basis, core.coefficients.T) for core in cores], order)
    whitened = _Whitened(train, None)
    for target, column in enumerate(order):
        for position in range(whitened.order.index(column) - 1, target - 1, -1):
            whitened.swap(position)
            if whitened.arrays[position].shape[2] > rank_limit:
                raise RankLimitError
    return whitened.train()


def align(first: Train, second: Train, rank_limit: float = np.inf) -> tuple[Train, Train]:
    """Give two trains the same order of cores, in the cheapest way."""
    if len(first.cores) != len(second.cores):
        raise InputError(f"The trains have {len(first.cores)} and {len(second.cores)} inputs.")
    if is_diagonal(first):
        return reorder(first, second.order), second
    return first, reorder(second, first.order, rank_limit)
