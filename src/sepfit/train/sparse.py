"""Trains with sparse cores: building them, and pruning others down to them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from sepfit._types import Floats
from sepfit.bases import CONSTANT, Basis, Chebyshev
from sepfit.bases.polynomial import Polynomial
from sepfit.errors import InputError
from sepfit.train.cores import Block, Core, DiagonalCore, SparseCore
from sepfit.train.train import Train

Entry = tuple[int, int, Basis, Floats]
_ONE = np.ones(1)


def sparse_core(shape: tuple[int, int], entries: Iterable[Entry]) -> SparseCore:
    """Build a core from (row, column, basis, coefficients), storing no zero and no trailing zero degree."""
    groups = defaultdict(list)
    for row, column, basis, coefficients in entries:
        if coefficients.any():
            degree = int(np.flatnonzero(coefficients)[-1])
            if isinstance(basis, Polynomial):
                basis, coefficients = basis.up_to(degree) if degree else CONSTANT, coefficients[: degree + 1]
            groups[basis].append((row, column, coefficients))
    blocks = (Block(basis, *map(np.array, zip(*members, strict=True))) for basis, members in groups.items())
    return SparseCore(shape, tuple(blocks))


def entries_of(core: Core) -> list[Entry]:
    """Return the entries that a core stores."""
    return [
        (int(row), int(column), block.basis, coefficients)
        for block in core.blocks
        for row, column, coefficients in zip(block.rows, block.columns, block.coefficients, strict=True)
    ]


def train_between(ranks: Sequence[int], entries: Sequence[Sequence[Entry]], start: int, end: int) -> Train:
    """Build the train that enters the first core in one state and leaves the last in another."""
    entries = list(entries)
    entries[0] = [(0, column, basis, weights) for row, column, basis, weights in entries[0] if row == start]
    entries[-1] = [(row, 0, basis, weights) for row, column, basis, weights in entries[-1] if column == end]
    return Train([sparse_core(*pair) for pair in zip(pairwise([1, *ranks, 1]), entries, strict=True)])


def constant(value: float, n_inputs: int) -> Train:
    """Return a constant function."""
    return Train([DiagonalCore(CONSTANT, np.array([[1.0 if column else value]])) for column in range(n_inputs)])


def additive(bases: Sequence[Basis], coefficients: Sequence[ArrayLike]) -> Train:
    """Return a sum of functions of one input each, at rank 2.

    With ``p`` functions in each of ``d`` bases it stores ``d (p + 2) - 2`` numbers.

    Parameters
    ----------
    bases : sequence of Basis
        One for each input.
    coefficients : sequence of array-like
        The weights of each input's basis functions.

    Returns
    -------
    Train
        The sum.
    """
    entries = [
        [(0, 0, CONSTANT, _ONE), (1, 0, basis, np.asarray(weights, dtype=np.float64)), (1, 1, CONSTANT, _ONE)]
        for basis, weights in zip(bases, coefficients, strict=True)
    ]
    return train_between([2] * (len(entries) - 1), entries, start=1, end=0)


def quadratic(matrix: ArrayLike) -> Train:
    """Return the quadratic form ``t @ matrix @ t`` of the reference coordinates, in O(d²) numbers.

    Parameters
    ----------
    matrix : array-like of shape (inputs, inputs)
        It need not be symmetric.

    Returns
    -------
    Train
        The form.
    """
    form = np.asarray(matrix, dtype=np.float64)
    count = len(form)
    if form.shape != (count, count):
        raise InputError(f"matrix must be square, not of shape {form.shape}.")
    linear, entries = Chebyshev(1), []
    for k in range(count):
        # State 0 is the finished sum, the last is still 1, and those between wait for a later input.
        waiting, row = count - k - 1, count - k + 1
        core: list[Entry] = [(0, 0, CONSTANT, _ONE), (1, 0, linear, np.array([0.0, 1.0]))]
        core += [
            (row, 0, Chebyshev(2), form[k, k] * np.array([0.5, 0, 0.5])),
            (row, waiting + 1, CONSTANT, _ONE),
        ]
        for state in range(1, waiting + 1):
            coupling = np.array([0.0, form[k, k + state] + form[k + state, k]])
            core += [(state + 1, state, CONSTANT, _ONE), (row, state, linear, coupling)]
        entries.append(core)
    return train_between(range(count + 1, 2, -1), entries, start=count + 1, end=0)


def prune(train: Train) -> Train:
    """Return the same function without its zero entries, and without the states that lead nowhere."""
    entries = [[entry for entry in entries_of(core) if entry[3].any()] for core in train.cores]
    states = [set(range(train.ranks[0]))]
    for core in entries:
        states.append({column for row, column, *_ in core if row in states[-1]})
    for position in reversed(range(len(entries))):
        states[position] &= {row for row, column, *_ in entries[position] if column in states[position + 1]}
    numbers = [{state: index for index, state in enumerate(sorted(bond))} for bond in states]
    cores = [
        sparse_core(
            (len(left) or 1, len(right) or 1),
            (
                (left[row], right[column], basis, weights)
                for row, column, basis, weights in core
                if row in left and column in right
            ),
        )
        for core, (left, right) in zip(entries, pairwise(numbers), strict=True)
    ]
    return Train(cores, train.order)
