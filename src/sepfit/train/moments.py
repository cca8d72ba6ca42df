"""Exact means, inner products and covariances, by contraction along the chain."""

from typing import Any

import numpy as np

from sepfit._types import Floats
from sepfit.measures import Measure
from sepfit.train.cores import Core, DiagonalCore
from sepfit.train.rounding import Measures, align, measure_of
from sepfit.train.train import Train


def pull_mean(core: Core, vector: Floats, measure: Measure) -> Floats:
    """Return ``E[core] @ vector``."""
    result = np.zeros(core.shape[0])
    for block in core.blocks:
        np.add.at(result, block.rows, block.coefficients @ block.basis.mean(measure) * vector[block.columns])
    return result


def push_pair(first: Core, second: Core, matrix: Floats, measure: Measure, centred: bool = False) -> Floats:
    """Return ``E[first.T @ matrix @ second]``, with each core's mean removed if ``centred``."""
    if isinstance(first, DiagonalCore) and isinstance(second, DiagonalCore):
        gram = first.basis.gram(measure, second.basis, centred)
        return matrix * (first.coefficients @ gram @ second.coefficients.T)
    if isinstance(second, DiagonalCore):
        return push_pair(second, first, matrix.T, measure, centred).T
    # A diagonal core is never made dense: that would square its size.
    left, right = first if isinstance(first, DiagonalCore) else first.dense(), second.dense()
    pushed = np.tensordot(matrix, left.basis.gram(measure, right.basis, centred) @ right.coefficients, 1)
    if isinstance(left, DiagonalCore):
        return np.einsum("ap,apc->ac", left.coefficients, pushed)
    return np.tensordot(left.coefficients, pushed, ((0, 1), (0, 1)))


def right_means(train: Train, measures: Measures) -> list[Floats]:
    """Return, for each bond, the mean of everything to its right."""
    vectors: list[Floats] = [np.ones(train.ranks[-1])]
    for column, core in reversed(train.chain):
        vectors.append(pull_mean(core, vectors[-1], measure_of(measures, column)))
    return vectors[::-1]


def mean(train: Train, measures: Measures = None) -> float:
    """Return the mean of a train under independent laws, uniform by default."""
    return float(right_means(train, measures)[0].sum())


def inner(first: Train, second: Train, measures: Measures = None) -> float:
    """Return the mean of the product of two trains under independent laws, uniform by default."""
    first, second = align(first, second)
    matrix: Floats = np.ones((first.ranks[0], second.ranks[0]))
    for (column, left), right in zip(first.chain, second.cores, strict=True):
        matrix = push_pair(left, right, matrix, measure_of(measures, column))
    return float(matrix.sum())


def covariance(first: Train, second: Train, measures: Measures = None) -> float:
    """Return the covariance of two trains under independent laws, uniform by default.

    It adds up what each input contributes given those before it, so a large mean never has to cancel.
    """
    first, second = align(first, second)
    first_means, second_means = right_means(first, measures), right_means(second, measures)
    matrix: Floats = np.ones((first.ranks[0], second.ranks[0]))
    result: Any = 0.0
    for position, ((column, left), right) in enumerate(zip(first.chain, second.cores, strict=True), 1):
        measure = measure_of(measures, column)
        result += first_means[position] @ push_pair(left, right, matrix, measure, True) @ second_means[position]
        matrix = push_pair(left, right, matrix, measure)
    return float(result)


def variance(train: Train, measures: Measures = None) -> float:
    """Return the variance of a train under independent laws, uniform by default."""
    return max(covariance(train, train, measures), 0.0)
