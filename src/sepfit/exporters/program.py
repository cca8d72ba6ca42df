"""The lowered form of a model: nothing but piecewise Chebyshev series, and sums of their products.

Any basis is a polynomial between its breakpoints, to round-off, so no exporter knows one family from another.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from sepfit._types import Floats, Integers
from sepfit.bases import Basis
from sepfit.bases.polynomial import Polynomial
from sepfit.field import Field, field_of
from sepfit.surrogate import Surrogate
from sepfit.train import DiagonalCore, Train
from sepfit.train.rounding import is_diagonal


@dataclass(frozen=True)
class Table:
    """Functions of one input: the Chebyshev polynomials themselves, or combinations of them on each of some pieces.

    Beyond [-1, 1] each function goes on as ``value + slope * 2 tanh(excess / 2)``.
    """

    input: int
    degree: int
    edges: Floats  # of the pieces, from -1 to 1
    pieces: Floats | None = None  # indexed by (piece, function, degree)

    @property
    def size(self) -> int:
        """The number of functions."""
        return self.degree + 1 if self.pieces is None else self.pieces.shape[1]

    def bands(self) -> tuple[Integers, Floats]:
        """Return for each piece the first function that is not zero there, and the few from it on."""
        pieces = np.eye(self.size)[None] if self.pieces is None else self.pieces
        used = np.count_nonzero(pieces, axis=2) > 0
        width = int((self.size - used[:, ::-1].argmax(axis=1) - used.argmax(axis=1)).max())
        firsts = np.minimum(used.argmax(axis=1), self.size - width)
        return firsts, np.array([piece[first : first + width] for piece, first in zip(pieces, firsts, strict=True)])


@dataclass(frozen=True)
class Terms:
    """Each entry adds ``state[row] * (coefficients @ the table's first functions)`` to ``next_state[column]``."""

    table: int
    rows: Integers
    columns: Integers
    coefficients: Floats  # indexed by (entry, function)


@dataclass(frozen=True)
class Chain:
    """Steps from the one state 1 to one last state, which each output takes with a weight."""

    widths: list[int]  # the number of states after each step
    steps: list[list[Terms]]
    weights: Floats


class Program:
    """A whole model: maps of the inputs, tables, chains, transforms of their sums, and the modes of a field.

    Parameters
    ----------
    surrogate : Surrogate
        The model.
    most_modes : int
        Wider diagonal trains are cut into several chains, which bounds the work space.
    """

    def __init__(self, surrogate: Surrogate, most_modes: int = 1 << 30) -> None:
        self.surrogate, self.inputs, model = surrogate, surrogate.space.inputs, surrogate.model
        self.offsets, self.transforms = model.offsets, surrogate.response.transforms
        self.field: Field | None = field_of(surrogate)
        self.tables: list[Table] = []
        self._places: dict[tuple[int, Basis | None], int] = {}
        self._series: dict[Basis, Floats] = {}
        self.chains = [
            self._chain(part, weights)
            for train, weights in zip(model.trains, model.weights, strict=True)
            if weights.any()
            for part in _cut(train, most_modes)
        ]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one prediction."""
        is_vector = self.surrogate.vector_output or len(self.offsets) > 1
        return self.field.mean.shape if self.field else (len(self.offsets),) * is_vector

    def _chain(self, train: Train, weights: Floats) -> Chain:
        steps, last = list[list[Terms]](), len(train.cores) - 1
        for position, (column, core) in enumerate(train.chain):
            steps.append(step := [])
            for block in core.blocks:
                table, coefficients = self._tabled(column, block.basis, block.coefficients)
                step.append(Terms(table, block.rows * (position > 0), block.columns * (position < last), coefficients))
        return Chain([*train.ranks[1:-1], 1], steps, weights * all(steps))

    def _tabled(self, column: int, basis: Basis, coefficients: Floats) -> tuple[int, Floats]:
        """Return a basis's table and the coefficients for it. All the polynomials of an input share one table."""
        edges, is_plain = np.array([-1.0, *basis.breakpoints, 1.0]), isinstance(basis, Polynomial)
        if basis not in self._series:
            self._series[basis] = _series(basis, edges)
        place = self._places.setdefault((column, None if is_plain else basis), len(self.tables))
        if place == len(self.tables):
            self.tables.append(Table(column, basis.resolution, edges, None if is_plain else self._series[basis]))
        self.tables[place] = replace(self.tables[place], degree=max(self.tables[place].degree, basis.resolution))
        return place, coefficients @ self._series[basis][0] if is_plain else coefficients

    def as_data(self, points: Integers | slice = slice(None), step: float = 0.0) -> tuple[dict[str, Any], Floats]:
        """Return the program as JSON data and the numbers that it points into, for evaluators that interpret it.

        Only some ``points`` of a field may be kept, and the coefficients may be rounded to a relative ``step``.
        """
        pool: list[Floats] = [np.zeros(1)]
        patterns: dict[tuple[int, ...], int] = {}
        length = 1

        def at(array: Floats) -> int:
            nonlocal length
            pool.append(array.ravel())
            length += array.size
            return length - array.size

        def terms(item: Terms) -> list[int]:
            rows, columns = (
                patterns.setdefault(tuple(part.tolist()), len(patterns)) for part in (item.rows, item.columns)
            )
            return [item.table, item.coefficients.shape[1], rows, columns, at(rounded(item.coefficients, step))]

        def table(item: Table) -> dict[str, Any]:
            firsts, bands = item.bands()
            pieces = (
                {"firsts": firsts.tolist(), "band": bands.shape[1], "at": at(bands)}
                if item.pieces is not None
                else None
            )
            return {
                "input": item.input,
                "degree": item.degree,
                "size": item.size,
                "edges": item.edges.tolist(),
                "pieces": pieces,
            }

        field = np.vstack([self.field.mean.ravel()[points], self.field.modes[:, points]]) if self.field else None
        data = {
            "inputs": [
                {"name": item.name, "map": list(map(float, item.map)), "labels": item.categories}
                for item in self.inputs
            ],
            "tables": list(map(table, self.tables)),
            "chains": [
                {
                    "widths": chain.widths,
                    "steps": [list(map(terms, part)) for part in chain.steps],
                    "weights": [[int(k), float(chain.weights[k])] for k in np.flatnonzero(chain.weights)],
                }
                for chain in self.chains
            ],
            "offsets": self.offsets.tolist(),
            "transforms": list(map(asdict, self.transforms)),
            "field": None if field is None else {"at": at(field), "size": field.shape[1]},
            "shape": self.shape,
        }
        return data | {"patterns": list(patterns)}, np.concatenate(pool)


def _series(basis: Basis, edges: Floats) -> Floats:
    """Return the Chebyshev series of each function on each piece, by interpolation."""
    nodes = chebyshev.chebpts1(basis.resolution + 1)
    points = (edges[:-1, None] + edges[1:, None] + np.diff(edges)[:, None] * nodes) / 2
    values = basis.values(points).reshape(*points.shape, -1)
    series = np.linalg.solve(chebyshev.chebvander(nodes, basis.resolution), values).swapaxes(1, 2)
    # What is zero by symmetry should be exactly that.
    return np.where(np.abs(series) > 1e-15 * np.abs(values).max(axis=1)[..., None], series, 0.0)


def rounded(coefficients: Floats, step: float) -> Floats:
    """Round each entry's coefficients to a step times their largest, so that their low bytes are zero."""
    if not step:
        return coefficients
    units = 2.0 ** np.floor(np.log2(step * np.abs(coefficients).max(axis=1, keepdims=True) + 1e-300))
    return np.round(coefficients / units) * units + 0.0


def _cut(train: Train, most_modes: int) -> list[Train]:
    if not is_diagonal(train) or train.ranks[0] <= most_modes:
        return [train]
    cores = [core for core in train.cores if isinstance(core, DiagonalCore)]
    return [
        Train(
            [replace(core, coefficients=core.coefficients[start : start + most_modes]) for core in cores], train.order
        )
        for start in range(0, train.ranks[0], most_modes)
    ]
