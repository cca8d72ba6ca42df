"""Kernels for kriging with a product of finite-rank factors.

A *mode* is the covariance with one point. Row ``m`` of ``modes`` holds its coefficients, in the order of the
tables' rows. ``factors`` and both halves of ``work`` are aligned work space with a row for each input.
"""

import numpy as np

from sepfit._kernels.lanes import WIDTH, load, spread, store, total
from sepfit._kernels.runtime import kernel
from sepfit._types import Floats, Integers


@kernel
def _factors(table: Floats, starts: Integers, mode: Floats, out: Floats) -> None:
    for k in range(len(starts) - 1):
        value = spread(0.0)
        for row in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            value = value + spread(mode[row]) * load(table, row)
        store(out, k, value)


@kernel
def covariances(
    tables: Floats, starts: Integers, modes: Floats, triangular: bool, factors: Floats, out: Floats
) -> None:
    """Write each mode's value at each point; if ``triangular``, only from the mode's own block on."""
    for block in range(len(tables)):
        for mode in range(min(len(modes), (block + 1) * WIDTH) if triangular else len(modes)):
            _factors(tables[block], starts, modes[mode], factors)
            product = load(factors, 0)
            for k in range(1, len(starts) - 1):
                product = product * load(factors, k)
            store(out, mode * len(tables) + block, product)


@kernel
def covariance_gradient(
    tables: Floats, starts: Integers, modes: Floats, weights: Floats, work: Floats, out: Floats
) -> None:
    """Add to ``out`` the derivative by the modes of the weighted sum of their values, for upper triangular weights."""
    count = len(starts) - 1
    factors, before = work[0], work[1]
    for block in range(len(tables)):
        table = tables[block]
        for mode in range(min(len(modes), (block + 1) * WIDTH)):
            _factors(table, starts, modes[mode], factors)
            product = load(weights, mode * len(tables) + block)
            for k in range(count):
                store(before, k, product)
                product = product * load(factors, k)
            product = spread(1.0)
            for k in range(count - 1, -1, -1):
                others = product * load(before, k)
                for row in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
                    out[mode, row] += total(others * load(table, row))
                product = product * load(factors, k)
