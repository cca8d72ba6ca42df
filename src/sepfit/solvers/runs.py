"""Runs with their features laid out for the kernels, and models evaluated on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sepfit._kernels import graph as kernels
from sepfit._kernels.lanes import WIDTH
from sepfit._kernels.runtime import over_ranges
from sepfit._kernels.tables import (
    aligned_zeros,
    count_blocks,
    from_blocks,
    identity_maps,
    pack_bases,
    tabulate,
    to_blocks,
)
from sepfit._types import Flags, Floats, Integers
from sepfit.solvers.features import Features
from sepfit.train.graph import coefficient_places

# Blocks that are tabulated, or summed into one partial gradient, at a time.
_CHUNK = 128
# What a fit leaves unexplained has slopes of a few times its size, so derivatives count for less than values.
_SLOPE_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Runs:
    """Targets, and the value of every feature at every run.

    Table row 0 holds ones, and the features of input ``k`` start at row ``starts[k]``. The row before the first
    of those multiplies the offset.

    A measured derivative is one more run, after those with values. A train is linear in each core, so its
    derivative is its value with one input's features replaced by their slopes, and without the offset.
    """

    tables: Floats
    targets: Floats
    starts: Integers
    points: Floats
    weights: Floats  # what each run's error is multiplied by
    nominal: Flags  # the inputs whose features are contrasts of categories
    derived_by: Integers | None = None  # for each run, the input of its derivative, or -1 for a value

    @classmethod
    def tabulate(
        cls, features: Sequence[Features], points: Floats, targets: Floats, weights: Floats | None = None
    ) -> "Runs":
        """Evaluate the features at rows of reference coordinates."""
        starts = np.cumsum([1, *(item.size for item in features)])
        tables = aligned_zeros(count_blocks(len(points)), starts[-1], WIDTH)
        packed = pack_bases([(column, item.basis.code) for column, item in enumerate(features)])
        for block in range(0, len(tables), _CHUNK):
            rows = points[block * WIDTH : (block + _CHUNK) * WIDTH]
            values, part = tabulate(identity_maps(len(features)), *packed, rows)[0], tables[block : block + _CHUNK]
            for item, own, start in zip(features, packed[0][:, 2], starts, strict=False):
                np.matmul(item.mixing.T, values[:, own : own + item.basis.size], out=part[:, start : start + item.size])
        tables[:, 0] = 1.0
        tables[-1:, :, len(points) % WIDTH or WIDTH :] = 0.0  # the spare lanes
        nominal = np.array([item.is_nominal for item in features])
        return cls(tables, targets, starts, points, np.ones(len(points)) if weights is None else weights, nominal)

    def with_slopes(self, features: Sequence[Features], slopes: Floats) -> "Runs":
        """Add the derivatives by the reference coordinates that are not NaN."""
        inputs, rows = np.nonzero(~np.isnan(slopes.T))
        every, derived_by = np.append(np.arange(len(self)), rows), np.append(np.full(len(self), -1), inputs)
        columns, starts = np.insert(from_blocks(self.tables, len(self))[every], 1, derived_by < 0, 1), self.starts + 1
        for k, item in enumerate(features):
            own = item.basis.derivatives(self.points[rows[inputs == k], k]) @ item.mixing
            columns[derived_by == k, starts[k] : starts[k + 1]] = _SLOPE_WEIGHT * own
        targets = np.append(self.targets, _SLOPE_WEIGHT * slopes[rows, inputs])
        return Runs(
            to_blocks(columns), targets, starts, self.points[every], self.weights[every], self.nominal, derived_by
        )

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def sizes(self) -> Integers:
        """The number of features of each input."""
        return np.diff(self.starts)

    @property
    def offset_row(self) -> int:
        """The table row that multiplies the offset."""
        return int(self.starts[0]) - 1

    def contrasts(self, width: int) -> Flags:
        """Flag the contrasts of categories, by (input, feature - 1)."""
        return self.nominal[:, None] & (np.arange(1, width) < self.sizes[:, None])

    def misfit(self, values: Floats) -> Floats:
        """Return the targets less a model's values, weighted."""
        return self.weights * (self.targets - values)

    def columns(self, rows: Integers) -> Floats:
        """Return some table rows as the columns of a (runs, rows) array."""
        return from_blocks(self.tables[:, rows], len(self))

    def take(self, rows: Integers) -> "Runs":
        """Return some of the runs."""
        return self._part(to_blocks(self.tables[rows // WIDTH, :, rows % WIDTH]), rows)

    def blocks(self, start: int, stop: int) -> "Runs":
        """Return the runs of some blocks, without a copy."""
        return self._part(self.tables[start:stop], slice(start * WIDTH, stop * WIDTH))

    def _part(self, tables: Floats, rows: Integers | slice) -> "Runs":
        return replace(
            self,
            tables=tables,
            targets=self.targets[rows],
            points=self.points[rows],
            weights=self.weights[rows],
            derived_by=None if self.derived_by is None else self.derived_by[rows],
        )

    @cached_property
    def is_weighted(self) -> bool:
        """Whether some runs count more than others."""
        return bool(np.any(self.weights != 1))

    @cached_property
    def padded(self) -> tuple[Floats, Floats]:
        """The targets, and weights that leave out the spare lanes, as (blocks, WIDTH)."""
        padded = np.zeros((2, len(self.tables) * WIDTH))
        padded[0, : len(self)], padded[1, : len(self)] = self.targets, self.weights**2
        return padded[0].reshape(-1, WIDTH), padded[1].reshape(-1, WIDTH)


@dataclass(frozen=True, eq=False)
class Wiring:
    """The shape of a model with one output, whose coefficients a solver varies."""

    edges: Integers
    n_nodes: int

    def values(self, coefficients: Floats, runs: Runs) -> Floats:
        """Return the model's value at each run."""
        out = np.empty(len(runs.tables) * WIDTH)
        kernels.values(self.edges, self.n_nodes, coefficients, runs.tables, out)
        return out[: len(runs)]

    def jacobian(self, coefficients: Floats, runs: Runs, free: Integers, scales: Floats) -> Floats:
        """Return the derivatives by the ``free`` coefficients times their scales, as (free, runs)."""
        slots = np.full(len(coefficients), -1)
        slots[free] = np.arange(len(free))
        return self.sweep(coefficients, runs, runs.tables, slots, scales, len(free))

    def flows(self, coefficients: Floats, runs: Runs) -> Floats:
        """Return the part of the model's value that passes through each node, as (nodes, runs)."""
        slots = np.full(len(coefficients), -1)
        slots[coefficient_places(self.edges)] = np.repeat(self.edges[:, 1], self.edges[:, 3])
        return self.parts(coefficients, runs, slots, self.n_nodes)

    def parts(self, coefficients: Floats, runs: Runs, groups: Integers, count: int) -> Floats:
        """Return the part of the model's value that each group of one core's coefficients brings."""
        return self.sweep(coefficients, runs, runs.tables, groups, coefficients, count)

    def sweep(
        self, coefficients: Floats, runs: Runs, probes: Floats, slots: Integers, scales: Floats, count: int
    ) -> Floats:
        """Return sums of scaled derivatives as (count, runs); see `sepfit._kernels.graph.jacobian`."""
        out = aligned_zeros(count, len(runs.tables) * WIDTH)
        kernels.jacobian(self.edges, self.n_nodes, coefficients, runs.tables, probes, slots, scales, out)
        return out[:, : len(runs)] * runs.weights if runs.is_weighted else out[:, : len(runs)]

    def loss_gradient(self, coefficients: Floats, runs: Runs, probes: Floats | None = None) -> tuple[float, Floats]:
        """Return half the sum of squared errors, and its gradient, by one sweep each way."""
        arrays = runs.tables, runs.tables if probes is None else probes, *runs.padded
        chunks = range(0, len(runs.tables), _CHUNK)
        # One partial sum a chunk, so that the result does not depend on the number of threads.
        losses, gradients = np.zeros(len(chunks)), np.zeros((len(chunks), len(coefficients)))

        def run(start: int, stop: int) -> None:
            for chunk in range(start, stop):
                pieces = (array[chunks[chunk] : chunks[chunk] + _CHUNK] for array in arrays)
                losses[chunk] = kernels.loss_gradient(self.edges, self.n_nodes, coefficients, *pieces, gradients[chunk])

        over_ranges(run, len(chunks), 3 * _CHUNK * WIDTH * len(coefficients))
        return float(losses.sum()), gradients.sum(axis=0)
