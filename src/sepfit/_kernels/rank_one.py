"""Kernels for one PGD mode: alternating directions, each an elastic net solved on its Gram matrix."""

import numpy as np

from sepfit._kernels.lanes import WIDTH, load, spread, store, total
from sepfit._kernels.runtime import kernel
from sepfit._types import Flags, Floats, Integers


@kernel
def _solve_active(gram: Floats, right: Floats, active: Flags, factor: Floats, out: Floats) -> None:
    """Solve for the active unknowns by Cholesky; the others, and any that round-off hides, become zero."""
    size = len(right)
    for row in range(size):
        for column in range(row + 1):
            value = gram[row, column] if active[row] and active[column] else 0.0
            for k in range(column):
                value -= factor[row, k] * factor[column, k]
            if column < row:
                factor[row, column] = value * factor[column, column]
            else:  # the diagonal holds reciprocals
                factor[row, row] = 1 / np.sqrt(value) if value > 1e-11 * gram[row, row] + 1e-20 else 0.0
        value = right[row]
        for k in range(row):
            value -= factor[row, k] * out[k]
        out[row] = value * factor[row, row]
    for row in range(size - 1, -1, -1):
        value = out[row]
        for k in range(row + 1, size):
            value -= factor[k, row] * out[k]
        out[row] = value * factor[row, row]


@kernel
def elastic_net(gram: Floats, moment: Floats, lasso: float, active: Flags, factor: Floats, weights: Floats) -> None:
    """Minimise ``w G w / 2 - m w + lasso |w|₁`` over the active weights, from their present values."""
    size = len(moment)
    if lasso == 0.0:
        _solve_active(gram, moment, active, factor, weights)
        return
    for _ in range(200):
        largest_move = 0.0
        for row in range(size):
            pull = moment[row] + gram[row, row] * weights[row]
            for column in range(size):
                pull -= gram[row, column] * weights[column]
            shrunk = max(pull - lasso, 0.0) + min(pull + lasso, 0.0)
            value = shrunk / gram[row, row] if active[row] and gram[row, row] > 1e-20 else 0.0
            largest_move = max(largest_move, (value - weights[row]) ** 2 * gram[row, row])
            weights[row] = value
        if largest_move < 1e-14:
            break


@kernel
def _factor_values(tables: Floats, start: int, weights: Floats, out: Floats) -> float:
    """Write one factor's values at all runs, and return their sum of squares."""
    squares = spread(0.0)
    for block in range(tables.shape[0]):
        table, value = tables[block], spread(0.0)
        for index in range(len(weights)):
            value = value + spread(weights[index]) * load(table, start + index)
        store(out, block, value)
        squares = squares + value * value
    return total(squares)


@kernel
def _dot(first: Floats, second: Floats) -> float:
    products = spread(0.0)
    for block in range(len(first) // WIDTH):
        products = products + load(first, block) * load(second, block)
    return total(products)


@kernel
def alternate(
    tables: Floats,
    starts: Integers,
    count: int,
    residual: Floats,
    active: Flags,
    lasso: Floats,
    ridge: Floats,
    with_intercept: bool,
    sweeps: int,
    mode: Floats,
) -> tuple[float, float, float]:
    """Fit ``intercept + amplitude * product of factors`` to a residual, starting from ``mode``.

    ``residual`` is padded with zeros to whole blocks, as the tables are. Every factor is left with a mean
    square of one, so the penalty on the factor being solved for cannot escape into the others' scale.
    Returns the amplitude, the intercept and the mean squared error.
    """
    n_inputs, width = mode.shape
    n_blocks, padded = tables.shape[0], len(residual)
    factors, after = np.empty((n_inputs, padded)), np.empty((n_inputs, padded))
    before, design = np.empty(padded), np.empty((width + 1, padded))
    gram, work, moment, means = (
        np.empty((width, width)),
        np.empty((width, width)),
        np.empty(width),
        np.empty(width),
    )
    for block in range(n_blocks):
        store(design[width], block, load(tables[block], 0))
    level = _dot(design[width], residual) / count if with_intercept else 0.0
    energy = _dot(residual, residual) / count - level * level
    amplitude, intercept, error = 0.0, level, energy
    for k in range(n_inputs):
        _factor_values(tables, starts[k], mode[k, : starts[k + 1] - starts[k]], factors[k])
    for _ in range(sweeps):
        previous = error
        for block in range(n_blocks):
            product = spread(1.0)
            store(before, block, product)
            for k in range(n_inputs - 1, -1, -1):
                store(after[k], block, product)
                product = product * load(factors[k], block)
        for k in range(n_inputs):
            size = starts[k + 1] - starts[k]
            for block in range(n_blocks):
                others = load(before, block) * load(after[k], block)
                for index in range(size):
                    store(design[index], block, others * load(tables[block], starts[k] + index))
            for row in range(size):
                means[row] = _dot(design[row], design[width]) / count if with_intercept else 0.0
                moment[row] = _dot(design[row], residual) / count - means[row] * level
                for column in range(row + 1):
                    product_sum = _dot(design[row], design[column]) if active[k, row] and active[k, column] else 0.0
                    covariance = product_sum / count - means[row] * means[column]
                    # A column that the intercept explains must vanish, not turn into round-off.
                    is_lost = row == column and covariance < 1e-10 * means[row] ** 2
                    gram[row, column] = gram[column, row] = 0.0 if is_lost else covariance
                gram[row, row] += ridge[k]
                mode[k, row] *= amplitude
            weights = mode[k, :size]
            elastic_net(gram, moment[:size], lasso[k], active[k], work, weights)
            amplitude = np.sqrt(_factor_values(tables, starts[k], weights, factors[k]) / count)
            if not amplitude > 1e-12:
                return 0.0, level, energy
            intercept, error = level, energy
            for row in range(size):
                intercept -= means[row] * weights[row]
                error -= weights[row] * (2 * moment[row] + ridge[k] * weights[row])
                for column in range(size):
                    error += weights[row] * gram[row, column] * weights[column]
            for row in range(size):
                weights[row] /= amplitude
            for block in range(n_blocks):
                store(factors[k], block, load(factors[k], block) * spread(1 / amplitude))
                store(before, block, load(before, block) * load(factors[k], block))
        if abs(previous - error) < 1e-3 * min(error, energy - error) + 1e-15:
            break
    return amplitude, intercept, error
