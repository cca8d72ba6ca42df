"""Sums, multiples and products of trains."""

from dataclasses import replace

import numpy as np

from sepfit.bases.base import shared_rule
from sepfit.bases.spans import common_basis, conversion, piecewise_basis
from sepfit.measures import UNIFORM
from sepfit.train.cores import Core, DenseCore, DiagonalCore, SparseCore
from sepfit.train.rounding import align
from sepfit.train.train import Train


def scale(train: Train, factor: float) -> Train:
    """Return a multiple of a train."""
    first, *others = train.cores
    return Train([first.with_parameters(factor * first.parameters), *others], train.order)


def add(first: Train, second: Train) -> Train:
    """Return the sum of two trains as one train. Their ranks add up; diagonal trains stay diagonal."""
    first, second = align(first, second)
    return Train([_side_by_side(*pair) for pair in zip(first.cores, second.cores, strict=True)], first.order)


def multiply(first: Train, second: Train) -> Train:
    """Return the train that equals the product of two on [-1, 1]. Their ranks multiply."""
    first, second = align(first, second)
    return Train([_kronecker(*pair) for pair in zip(first.cores, second.cores, strict=True)], first.order)


def _side_by_side(first: Core, second: Core) -> Core:
    if isinstance(first, DiagonalCore) and isinstance(second, DiagonalCore):
        basis = common_basis([first.basis, second.basis])
        factors = [core.coefficients @ conversion(core.basis, basis).T for core in (first, second)]
        return DiagonalCore(basis, np.vstack(factors))
    down, across = first.shape
    moved = [replace(block, rows=block.rows + down, columns=block.columns + across) for block in second.blocks]
    return SparseCore((down + second.shape[0], across + second.shape[1]), (*first.blocks, *moved))


def _kronecker(first: Core, second: Core) -> Core:
    left: DenseCore | DiagonalCore
    right: DenseCore | DiagonalCore
    if isinstance(first, DiagonalCore) and isinstance(second, DiagonalCore):
        left, right = first, second
    else:
        left, right = first.dense(), second.dense()
    basis = piecewise_basis([left.basis, right.basis], left.basis.resolution + right.basis.resolution)
    nodes, _ = shared_rule([basis], UNIFORM)
    pairs = np.einsum("np,nq->npq", left.basis.values(nodes), right.basis.values(nodes))
    products = np.linalg.lstsq(basis.values(nodes), pairs.reshape(len(nodes), -1), rcond=None)[0]
    operands = left.coefficients, right.coefficients, products.reshape(-1, *pairs.shape[1:])
    if isinstance(left, DiagonalCore):
        return DiagonalCore(basis, np.einsum("ap,bq,spq->abs", *operands, optimize=True).reshape(-1, basis.size))
    entries = np.einsum("apc,bqd,spq->abscd", *operands, optimize=True)
    return DenseCore(basis, entries.reshape(left.shape[0] * right.shape[0], basis.size, -1))
