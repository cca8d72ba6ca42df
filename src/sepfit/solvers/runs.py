"""Runs with their features laid out for the kernels, and models evaluated on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepfit._kernels import graph as kernels
from sepfit._kernels.lanes import WIDTH
from sepfit._kernels.runtime import over_ranges
from sepfit._kernels.tables import aligned_zeros, count_blocks, from_blocks, to_blocks
from sepfit._types import Floats, Integers
from sepfit.solvers.features import Features, feature_columns
from sepfit.train.graph import coefficient_places

# Blocks that are tabulated, or summed into one partial gradient, at a time.
_CHUNK = 128


@dataclass(frozen=True, eq=False)
class Runs:
    """Targets, and the value of every feature at every run.

    Table row 0 multiplies the offset. The features of input ``k`` start at row ``starts[k]``.
    """

    tables: Floats
    targets: Floats
    starts: Integers
    points: Floats
    weights: Floats  # what each run's error is multiplied by

    @classmethod
    def tabulate(
        cls, features: Sequence[Features], points: Floats, targets: Floats, weights: Floats | None = None
    ) -> "Runs":
        """Evaluate the features at rows of reference coordinates."""
        starts = np.cumsum([1, *(item.size for item in features)])
        tables = aligned_zeros(count_blocks(len(points)), starts[-1], WIDTH)
        for block in range(0, len(tables), _CHUNK):
            rows = points[block * WIDTH : (block + _CHUNK) * WIDTH]
            tables[block : block + _CHUNK] = to_blocks(feature_columns(features, rows))
        return cls(tables, targets, starts, points, np.ones(len(points)) if weights is None else weights)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def sizes(self) -> Integers:
        """The number of features of each input."""
        return np.diff(self.starts)

    def misfit(self, values: Floats) -> Floats:
        """Return the targets less a model's values, weighted."""
        return self.weights * (self.targets - values)

    def columns(self, rows: Integers) -> Floats:
        """Return some table rows as the columns of a (runs, rows) array."""
        return from_blocks(self.tables[:, rows], len(self))

    def take(self, rows: Integers) -> "Runs":
        """Return some of the runs."""
        return Runs(
            to_blocks(self.tables[rows // WIDTH, :, rows % WIDTH]),
            self.targets[rows],
            self.starts,
            self.points[rows],
            self.weights[rows],
        )

    def blocks(self, start: int, stop: int) -> "Runs":
        """Return the runs of some blocks, without a copy."""
        rows = slice(start * WIDTH, stop * WIDTH)
        return Runs(self.tables[start:stop], self.targets[rows], self.starts, self.points[rows], self.weights[rows])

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
        out = np.zeros((count, len(runs.tables) * WIDTH))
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
