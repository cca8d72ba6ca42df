"""Kernels that evaluate and differentiate a sum of trains, ``WIDTH`` points at a time.

A model arrives as a graph. Each *edge* is one univariate function: it adds ``node[source]`` times a
weighted sum of basis values to ``node[target]``. Node 0 holds one, and the last nodes hold the outputs.
Dense, diagonal and sparse cores differ only in which edges they have.

The arrays, one row for each item:

``maps``
    (centre, 1 / half width, logarithmic?, low, high, origin) of each input; all but the last count from the origin.
``bases``
    (family, input, first table row, size, first number, count of numbers); the numbers describe the basis.
``edges``
    (source, target, first table row, size, first coefficient), in an order that respects the graph.
``segments``
    (first edge, end edge, nodes) of each part that runs by itself. All parts share their nodes, which so stay in cache.
``table``
    The value of one basis function at ``WIDTH`` points.

These kernels call each other, so they share a file: Numba's cache only watches the caller's file.
"""

import math

import numpy as np

from sepfit._kernels.lanes import (
    PARTS,
    WIDTH,
    add_product,
    at_least,
    clip,
    exp,
    load,
    load_part,
    spread,
    spread_part,
    store,
    total,
)
from sepfit._kernels.runtime import kernel
from sepfit._types import Floats, Integers

RECURRENCE, FOURIER, BSPLINE, GAUSSIAN = range(4)

# Beyond [-1, 1] a function follows its tangent, then levels off after about this distance.
REACH = 2.0


@kernel
def _recurrence(numbers: Floats, first: int, row: int, size: int, point: Floats, table: Floats) -> None:
    t, older, value = clip(load(point, 0)), spread(0.0), spread(1.0)
    store(table, row, value)
    for degree in range(1, size):
        gain, loss = spread(numbers[first + 2 * degree - 2]), spread(numbers[first + 2 * degree - 1])
        older, value = value, gain * t * value - loss * older
        store(table, row + degree, value)


@kernel
def _recurrence_slopes(
    numbers: Floats, first: int, row: int, size: int, point: Floats, table: Floats, slopes: Floats
) -> None:
    t, older, slope = clip(load(point, 0)), spread(0.0), spread(0.0)
    store(slopes, row, slope)
    for degree in range(1, size):
        gain, loss = spread(numbers[first + 2 * degree - 2]), spread(numbers[first + 2 * degree - 1])
        older, slope = slope, gain * (t * slope + load(table, row + degree - 1)) - loss * older
        store(slopes, row + degree, slope)


@kernel
def _fourier(row: int, size: int, point: Floats, table: Floats, slopes: Floats) -> None:
    # The Taylor series of half the angle, then doubled.
    half = spread(math.pi / 2) * clip(load(point, 0))
    half_cos, half_sin = spread(1.0), spread(1.0)
    for order in range(22, 0, -2):
        half_cos = spread(1.0) - half * half * spread(1 / (order * (order - 1))) * half_cos
        half_sin = spread(1.0) - half * half * spread(1 / (order * (order + 1))) * half_sin
    half_sin = half * half_sin
    turn_cos, turn_sin = half_cos * half_cos - half_sin * half_sin, spread(2.0) * half_sin * half_cos
    cos, sin = spread(math.sqrt(2.0)), spread(0.0)
    store(table, row, spread(1.0))
    store(slopes, row, spread(0.0))
    for harmonic in range(1, size // 2 + 1):
        cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin
        at = row + 2 * harmonic
        store(table, at - 1, cos)
        store(table, at, sin)
        store(slopes, at - 1, spread(-math.pi * harmonic) * sin)
        store(slopes, at, spread(math.pi * harmonic) * cos)


@kernel
def _bspline(
    knots: Floats, first: int, degree: int, row: int, size: int, point: Floats, table: Floats, slopes: Floats
) -> None:
    t, later = clip(load(point, 0)), spread(0.0)
    for index in range(size - 1, -1, -1):
        reached = at_least(t, spread(knots[first + index]))
        store(table, row + index, reached - later)
        store(slopes, row + index, spread(0.0))
        later = reached
    # Cox-de Boor in place: each spline hands its value on to the two of the next degree.
    for order in range(1, degree + 1):
        for index in range(degree - order + 1, size):
            start, stop = knots[first + index], knots[first + index + order]
            share = load(table, row + index) * spread(1 / (stop - start) if stop > start else 0.0)
            store(table, row + index - 1, load(table, row + index - 1) + (spread(stop) - t) * share)
            store(table, row + index, (t - spread(start)) * share)
            if order == degree:
                store(slopes, row + index - 1, load(slopes, row + index - 1) - spread(float(degree)) * share)
                store(slopes, row + index, spread(float(degree)) * share)


@kernel
def _gaussian(numbers: Floats, first: int, row: int, size: int, point: Floats, table: Floats, slopes: Floats) -> None:
    t, precision = clip(load(point, 0)), spread(-1.0 / (numbers[first] * numbers[first]))
    store(table, row, spread(1.0))
    store(slopes, row, spread(0.0))
    for index in range(1, size):
        offset = t - spread(numbers[first + index])
        store(table, row + index, exp(spread(0.5) * precision * offset * offset))
        store(slopes, row + index, precision * offset * load(table, row + index))


@kernel
def _continue_outside(row: int, size: int, point: Floats, table: Floats, slopes: Floats) -> None:
    for lane in range(WIDTH):
        excess = point[lane] - min(max(point[lane], -1.0), 1.0)
        if excess != 0.0:
            level = math.tanh(excess / REACH)
            for index in range(row, row + size):
                table[index, lane] += slopes[index, lane] * REACH * level
                slopes[index, lane] *= 1.0 - level * level


@kernel
def _fill_table(
    bases: Integers, numbers: Floats, points: Floats, table: Floats, slopes: Floats, with_slopes: bool
) -> bool:
    """Evaluate every basis at one block of points; say whether any point is not inside [-1, 1]."""
    strayed = False
    for basis in range(bases.shape[0]):
        family, row, size, first = bases[basis, 0], bases[basis, 2], bases[basis, 3], bases[basis, 4]
        point = points[bases[basis, 1]]
        excess = load(point, 0) - clip(load(point, 0))
        outside = total(excess * excess) != 0.0
        if family == RECURRENCE:
            _recurrence(numbers, first, row, size, point, table)
            if outside or with_slopes:
                _recurrence_slopes(numbers, first, row, size, point, table, slopes)
        elif family == FOURIER:
            _fourier(row, size, point, table, slopes)
        elif family == BSPLINE:
            _bspline(numbers, first, bases[basis, 5] - size - 1, row, size, point, table, slopes)
        else:
            _gaussian(numbers, first, row, size, point, table, slopes)
        if outside:
            _continue_outside(row, size, point, table, slopes)
            strayed = True
    return strayed


@kernel
def _map_block(maps: Floats, x: Floats, block: int, points: Floats) -> None:
    """Transpose one block of rows into reference coordinates. Spare lanes hold zero."""
    start = block * WIDTH
    count = min(WIDTH, x.shape[0] - start)
    for column in range(x.shape[1]):
        centre, gain = maps[column, 0], maps[column, 1]
        store(points, column, spread(centre))
        for lane in range(count):
            points[column, lane] = x[start + lane, column]
        if maps[column, 2] != 0.0:
            for lane in range(count):
                # The logarithm goes on along its tangent outside the range, so that zero has a value.
                value = points[column, lane] - maps[column, 5]
                inside = min(max(value, maps[column, 3]), maps[column, 4])
                points[column, lane] = math.log(inside) + (value - inside) / inside
        store(points, column, (load(points, column) - spread(centre)) * spread(gain))


@kernel
def _rows(count: int) -> Floats:
    """Allocate work space that starts on a cache line. Numba's own starts on half of one, which splits wide loads."""
    raw = np.empty(count * WIDTH + 8)
    skip = -np.int64(raw.ctypes.data) % 64 // 8
    return raw[skip : skip + count * WIDTH].reshape(count, WIDTH)


@kernel
def _forward(edges: Integers, coefficients: Floats, table: Floats, nodes: Floats, count: int) -> None:
    """Run edges from the first ``count`` nodes' start. Any nodes beyond those go on adding up."""
    store(nodes, 0, spread(1.0))
    for node in range(1, count):
        store(nodes, node, spread(0.0))
    # Unsigned throughout: Numba compares mixed integers as floats, and checks signed indices.
    edge, end, one, parts = np.uint64(0), np.uint64(edges.shape[0]), np.uint64(1), np.uint64(PARTS)
    while edge < end:
        source, target, row, size, first = (
            edges[edge, 0],
            edges[edge, 1],
            edges[edge, 2],
            edges[edge, 3],
            edges[edge, 4],
        )
        other = edge + one
        if other < end and edges[other, 2] == row and edges[other, 3] == size:
            # Two edges with one basis share each read of the table, which is what limits the speed.
            its_source, its_target, its_first = edges[other, 0], edges[other, 1], edges[other, 4]
            for part in range(parts):
                values = load_part(table, parts * row + part)
                own, its = spread_part(coefficients[first]) * values, spread_part(coefficients[its_first]) * values
                for index in range(np.uint64(1), np.uint64(size)):
                    values = load_part(table, parts * (row + index) + part)
                    own = own + spread_part(coefficients[first + index]) * values
                    its = its + spread_part(coefficients[its_first + index]) * values
                at = parts * target + part
                store(nodes, at, load_part(nodes, at) + load_part(nodes, parts * source + part) * own)
                at = parts * its_target + part
                store(nodes, at, load_part(nodes, at) + load_part(nodes, parts * its_source + part) * its)
            edge = other + one
            continue
        value = spread(coefficients[first]) * load(table, row)
        for index in range(np.uint64(1), np.uint64(size)):
            value = value + spread(coefficients[first + index]) * load(table, row + index)
        store(nodes, target, load(nodes, target) + load(nodes, source) * value)
        edge = other


@kernel
def _backward(edges: Integers, coefficients: Floats, table: Floats, adjoints: Floats, output: int) -> None:
    """Give each node the derivative of node ``output`` with respect to it."""
    for node in range(adjoints.shape[0]):
        store(adjoints, node, spread(1.0 if node == output else 0.0))
    for edge in range(edges.shape[0] - 1, -1, -1):
        source, target, row, first = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 4]
        value = spread(coefficients[first]) * load(table, row)
        for index in range(np.uint64(1), np.uint64(edges[edge, 3])):
            value = value + spread(coefficients[first + index]) * load(table, row + index)
        store(adjoints, source, load(adjoints, source) + load(adjoints, target) * value)


@kernel
def to_reference(maps: Floats, x: Floats, out: Floats) -> None:
    """Map rows of inputs to reference coordinates."""
    points = _rows(x.shape[1])
    for start in range(0, x.shape[0], WIDTH):
        _map_block(maps, x, start // WIDTH, points)
        for lane in range(min(WIDTH, x.shape[0] - start)):
            for column in range(x.shape[1]):
                out[start + lane, column] = points[column, lane]


@kernel
def tabulate(maps: Floats, bases: Integers, numbers: Floats, x: Floats, tables: Floats, slopes: Floats) -> None:
    """Fill a table of basis values, and one of slopes, for each block of rows."""
    points = _rows(x.shape[1])
    for block in range(tables.shape[0]):
        _map_block(maps, x, block, points)
        _fill_table(bases, numbers, points, tables[block], slopes[block], np.bool_(True))


@kernel
def evaluate(
    maps: Floats, bases: Integers, numbers: Floats, edges: Integers, segments: Integers, x: Floats, out: Floats
) -> bool:
    """Write the outputs for rows of inputs; say whether any input is outside its range or not a number.

    ``numbers`` starts with the edges' coefficients.
    """
    n_rows, n_nodes, n_outputs = np.int64(bases[-1, 2] + bases[-1, 3]), segments[-1, 2], out.shape[1]
    points, table, slopes = _rows(x.shape[1]), _rows(n_rows), _rows(n_rows)
    nodes, strayed = _rows(n_nodes + n_outputs), False
    for start in range(0, x.shape[0], WIDTH):
        _map_block(maps, x, start // WIDTH, points)
        strayed |= _fill_table(bases, numbers, points, table, slopes, np.bool_(False))
        for output in range(n_outputs):
            store(nodes, n_nodes + output, spread(0.0))
        for segment in range(len(segments)):
            _forward(edges[segments[segment, 0] : segments[segment, 1]], numbers, table, nodes, segments[segment, 2])
        for output in range(n_outputs):
            for lane in range(min(WIDTH, x.shape[0] - start)):
                out[start + lane, output] = nodes[n_nodes + output, lane]
    return strayed


@kernel
def evaluate_one(
    maps: Floats, bases: Integers, numbers: Floats, edges: Integers, segments: Integers, x: Floats, out: Floats
) -> bool:
    """Do as `evaluate` does, to the last bit, for one point and without paying for the other lanes."""
    n_rows, n_nodes = np.int64(bases[-1, 2] + bases[-1, 3]), segments[-1, 2]
    work = _rows(len(x) + 2 * n_rows + (n_nodes + len(out)) // WIDTH + 1)
    points, wide, slopes = work[: len(x)], work[len(x) : len(x) + n_rows], work[len(x) + n_rows :]
    _map_block(maps, x.reshape(1, len(x)), np.int64(0), points)
    strayed = _fill_table(bases, numbers, points, wide, slopes, np.bool_(False))
    table, nodes = slopes.reshape(-1), work[len(x) + 2 * n_rows :].reshape(-1)
    for row in range(n_rows):
        table[row] = wide[row, 0]
    for node in range(n_nodes + len(out)):
        nodes[node] = 1.0 if node == 0 else 0.0
    for segment in range(len(segments)):
        for edge in range(segments[segment, 0], segments[segment, 1]):
            source, target, row, first = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 4]
            value = numbers[first] * table[row]
            for index in range(np.uint64(1), np.uint64(edges[edge, 3])):
                value = add_product(value, numbers[first + index], table[row + index])
            nodes[target] = add_product(nodes[target], nodes[source], value)
        for node in range(1, segments[segment, 2]):
            nodes[node] = 0.0
    for output in range(len(out)):
        out[output] = nodes[n_nodes + output]
    return strayed


@kernel
def by_input(
    numbers: Floats, edges: Integers, segments: Integers, inputs: Integers, tables: Floats, probes: Floats, out: Floats
) -> None:
    """Add to ``out[block, k]`` the one output's value with the table rows of input ``k`` taken from the probes.

    A train is linear in each core, so one sweep each way serves all inputs. The probes of a constant must be zero.
    """
    n_nodes = segments[-1, 2]
    nodes, adjoints = _rows(n_nodes + 1), _rows(n_nodes + 1)
    store(adjoints, n_nodes, spread(1.0))
    for block in range(tables.shape[0]):
        table, probe, sums = tables[block], probes[block], out[block]
        for segment in range(len(segments)):
            start, end, count = segments[segment, 0], segments[segment, 1], segments[segment, 2]
            store(nodes, n_nodes, spread(0.0))
            _forward(edges[start:end], numbers, table, nodes, count)
            for node in range(count):
                store(adjoints, node, spread(0.0))
            for edge in range(end - 1, start - 1, -1):
                source, target, row, first = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 4]
                value, probed = spread(0.0), spread(0.0)
                for index in range(np.uint64(edges[edge, 3])):
                    value = value + spread(numbers[first + index]) * load(table, row + index)
                    probed = probed + spread(numbers[first + index]) * load(probe, row + index)
                pull = load(adjoints, target)
                store(adjoints, source, load(adjoints, source) + pull * value)
                store(sums, inputs[row], load(sums, inputs[row]) + pull * probed * load(nodes, source))


@kernel
def values(edges: Integers, n_nodes: int, coefficients: Floats, tables: Floats, out: Floats) -> None:
    """Write the last node for each tabulated block."""
    nodes = _rows(n_nodes)
    for block in range(tables.shape[0]):
        _forward(edges, coefficients, tables[block], nodes, n_nodes)
        store(out, block, load(nodes, n_nodes - 1))


@kernel
def jacobian(
    edges: Integers,
    n_nodes: int,
    coefficients: Floats,
    tables: Floats,
    probes: Floats,
    slots: Integers,
    scales: Floats,
    out: Floats,
) -> None:
    """Add ``scales[c]`` times the last node's derivative by coefficient ``c`` to ``out[slots[c]]``.

    A negative slot is skipped. The derivative uses ``probes`` in place of the coefficient's own basis
    function: with the slopes there, this yields derivatives by inputs or by kernel centres.
    """
    nodes, adjoints = _rows(n_nodes), _rows(n_nodes)
    n_blocks = tables.shape[0]
    for block in range(n_blocks):
        table, probe = tables[block], probes[block]
        _forward(edges, coefficients, table, nodes, n_nodes)
        _backward(edges, coefficients, table, adjoints, n_nodes - 1)
        for edge in range(edges.shape[0]):
            weight = load(nodes, edges[edge, 0]) * load(adjoints, edges[edge, 1])
            row, first = edges[edge, 2], edges[edge, 4]
            for index in range(np.uint64(edges[edge, 3])):
                if slots[first + index] >= 0:
                    at = slots[first + index] * n_blocks + block
                    term = weight * load(probe, row + index)
                    store(out, at, load(out, at) + spread(scales[first + index]) * term)


@kernel
def loss_gradient(
    edges: Integers,
    n_nodes: int,
    coefficients: Floats,
    tables: Floats,
    probes: Floats,
    targets: Floats,
    weights: Floats,
    out: Floats,
) -> float:
    """Return half the weighted sum of squared errors, and add its gradient to ``out``."""
    nodes, adjoints = _rows(n_nodes), _rows(n_nodes)
    loss = 0.0
    for block in range(tables.shape[0]):
        table, probe = tables[block], probes[block]
        _forward(edges, coefficients, table, nodes, n_nodes)
        _backward(edges, coefficients, table, adjoints, n_nodes - 1)
        error = load(nodes, n_nodes - 1) - load(targets, block)
        pull = error * load(weights, block)
        loss += 0.5 * total(pull * error)
        for edge in range(edges.shape[0]):
            weight = pull * load(nodes, edges[edge, 0]) * load(adjoints, edges[edge, 1])
            row, first = edges[edge, 2], edges[edge, 4]
            for index in range(np.uint64(edges[edge, 3])):
                out[first + index] += total(weight * load(probe, row + index))
    return loss
