"""Laying out bases and points the way the kernels read them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepfit._kernels import graph
from sepfit._kernels.lanes import WIDTH
from sepfit._types import Floats, Integers


class BasisCode(NamedTuple):
    """One basis as the kernels know it."""

    family: int
    size: int
    numbers: Floats


def plain(array: Floats) -> Floats:
    """Return contiguous, writable float64 data: any other layout would compile each kernel again."""
    array = np.ascontiguousarray(array, dtype=np.float64)
    return array if array.flags.writeable else array.copy()


def aligned_zeros(*shape: int) -> Floats:
    """Allocate zeros that start on a cache line, so that no vector load straddles two."""
    count = math.prod(shape)
    raw = np.zeros(count + 8)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + count].reshape(shape)


def count_blocks(n_points: int) -> int:
    """Return the number of blocks that hold this many points."""
    return -(-n_points // WIDTH)


def to_blocks(columns: Floats) -> Floats:
    """Turn (points, rows) into (blocks, rows, WIDTH), padded with zeros."""
    n_points, n_rows = columns.shape
    blocks = aligned_zeros(count_blocks(n_points), n_rows, WIDTH)
    full, rest = divmod(n_points, WIDTH)
    blocks[:full] = columns[: full * WIDTH].reshape(full, WIDTH, n_rows).transpose(0, 2, 1)
    blocks[full:, :, :rest] = columns[full * WIDTH :].T
    return blocks


def from_blocks(blocks: Floats, n_points: int) -> Floats:
    """Undo `to_blocks`."""
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:n_points]


def identity_maps(n_inputs: int) -> Floats:
    """Return the maps for points that are in reference coordinates already."""
    return np.tile([0.0, 1.0, 0.0, -1.0, 1.0, 0.0], (n_inputs, 1))


def pack_bases(codes: Sequence[tuple[int, BasisCode]], first_number: int = 0) -> tuple[Integers, Floats]:
    """Pack (input, basis) pairs into the kernels' ``bases`` and their numbers."""
    packed, row = [], 0
    for column, code in codes:
        packed.append((code.family, column, row, code.size, first_number, len(code.numbers)))
        row += code.size
        first_number += len(code.numbers)
    return np.array(packed, dtype=np.int64), np.concatenate([code.numbers for _, code in codes])


def tabulate(maps: Floats, bases: Integers, numbers: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Return the values and the slopes of packed bases, each as (blocks, rows, WIDTH)."""
    shape = count_blocks(len(x)), int(bases[:, 3].sum()), WIDTH
    tables, slopes = aligned_zeros(*shape), aligned_zeros(*shape)
    graph.tabulate(maps, bases, numbers, plain(x), tables, slopes)
    return tables, slopes
