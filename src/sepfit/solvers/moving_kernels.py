"""The objective for Gaussian kernels whose centres move, in each univariate function on their own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sepfit._kernels.graph import GAUSSIAN
from sepfit._kernels.tables import from_blocks, identity_maps, tabulate
from sepfit._types import Floats, Integers
from sepfit.bases import Gaussian
from sepfit.bases.base import shared_rule
from sepfit.measures import Measure
from sepfit.solvers.objective import Fit, Objective, Penalty
from sepfit.solvers.runs import Runs, Wiring
from sepfit.train import Block, SparseCore, Train
from sepfit.train.graph import coefficient_places
from sepfit.train.sparse import entries_of

# Blocks of runs that are tabulated at a time, since every function has table rows of its own.
_CHUNK = 32


class MovingFit(Fit):
    """A train in its own bases, and the offset that is added to it."""

    def predict(self, runs: Runs) -> Floats:
        """Return the value at each run."""
        return self.train(runs.points) + self.offset


def release_centres(train: Train, rng: np.random.Generator) -> Train:
    """Give every entry kernels of its own, each shifted by a hair."""
    cores = []
    for core in train.cores:
        blocks = []
        for row, column, basis, coefficients in entries_of(core):
            if isinstance(basis, Gaussian):
                basis = Gaussian(tuple(basis.centres + 1e-9 * rng.standard_normal(basis.size - 1)), basis.width)
            blocks.append(Block(basis, np.array([row]), np.array([column]), coefficients[None]))
        cores.append(SparseCore(core.shape, tuple(blocks)))
    return Train(cores, train.order)


class MovingObjective(Objective):
    """The shared objective over the vector (coefficients, 1, offset, each function's width and centres).

    Parameters
    ----------
    fit : Fit
        A train from `release_centres`.
    measures : sequence of Measure
        The law of each input, for the functions' norms.
    weight : float
        The weight of the sum of their squares.
    """

    def __init__(self, fit: Fit, measures: Sequence[Measure], weight: float) -> None:
        super().__init__(fit, np.zeros(len(measures), dtype=np.int64), Penalty(weight))
        graph = self.graph
        self.wiring = Wiring(graph.edges, graph.n_nodes)
        self.start = np.append(self.start, graph.numbers[self.size + 2 :])
        basis_at = {row: index for index, row in enumerate(graph.bases[:, 2])}
        self.edge_bases = graph.bases[[basis_at[row] for row in graph.edges[:-2, 2]]]
        # Each kernel's amplitude and centre, as places in the vector.
        pairs = [
            (int(edge[4]) + kernel, basis[4] + kernel)
            for edge, basis in zip(graph.edges, self.edge_bases, strict=False)
            for kernel in range(1, basis[3] * (basis[0] == GAUSSIAN))
        ]
        self.amplitudes, self.centres = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        self.free = np.append(self.free, np.zeros(len(self.start) - len(self.free), dtype=bool))
        self.free[self.centres] = True
        self.scales = np.ones(len(self.start))
        rules = [
            shared_rule([block.basis for block in core.blocks], measures[column]) if core.blocks and weight else None
            for column, core in sorted(fit.train.chain, key=lambda pair: pair[0])
        ]
        count = max((len(rule.nodes) for rule in rules if rule), default=1)
        self.nodes, self.weights = np.zeros((2, count, len(rules)))
        for column, rule in enumerate(rules):
            if rule:
                self.nodes[: len(rule.nodes), column], self.weights[: len(rule.nodes), column] = rule

    def fit_at(self, vector: Floats) -> MovingFit:
        """Return the fit that a vector stands for."""
        rows = iter(self.edge_bases)

        def moved(block: Block) -> Block:
            family, _, _, size, first, _ = next(rows)
            if family != GAUSSIAN:
                return block
            return replace(block, basis=Gaussian(tuple(vector[first + 1 : first + size]), float(vector[first])))

        fit = super().fit_at(vector)
        cores = [SparseCore(core.shape, tuple(map(moved, core.blocks))) for core in fit.train.cores]
        return MovingFit(Train(cores, fit.train.order), fit.offset)

    def values(self, coefficients: Floats, runs: Runs) -> Floats:
        """Return the model's value at each run."""
        graph = replace(self.graph, numbers=coefficients)
        return graph.evaluate(identity_maps(runs.points.shape[1]), runs.points)[0][:, 0]

    def jacobian(self, coefficients: Floats, runs: Runs, free: Integers, scales: Floats) -> Floats:
        """Return the derivatives by the ``free`` parameters times their scales, as (free, runs)."""
        slots, centre_slots, centre_scales = (
            np.full(len(scales), -1),
            np.full(len(scales), -1),
            np.zeros(len(scales)),
        )
        slots[free] = np.arange(len(free))
        # Moving a centre is moving the input the other way.
        centre_slots[self.amplitudes] = slots[self.centres]
        centre_scales[self.amplitudes] = -coefficients[self.amplitudes] * scales[self.centres]
        return np.hstack(
            [
                self.wiring.jacobian(coefficients, part, free, scales)
                + self.wiring.sweep(coefficients, part, slopes, centre_slots, centre_scales, len(free))
                for part, slopes in self._tabulated(coefficients, runs)
            ]
        )

    def loss_gradient(self, vector: Floats, runs: Runs) -> tuple[float, Floats]:
        """Return half the sum of squared errors, and its gradient."""
        total, gradient = 0.0, np.zeros(len(vector))
        for part, slopes in self._tabulated(vector, runs):
            loss, by_amplitude = self.wiring.loss_gradient(vector, part)
            by_shift = self.wiring.loss_gradient(vector, part, slopes)[1]
            total, gradient = total + loss, gradient + by_amplitude
            gradient[self.centres] -= (vector * by_shift)[self.amplitudes]
        return total, gradient

    def penalty_terms(self, vector: Floats) -> tuple[float, Floats, Floats]:
        """Return half the penalty, its gradient, and a rough curvature."""
        weight, gradient = self.penalty.weight, np.zeros(len(vector))
        rows, firsts = coefficient_places(self.graph.edges[:-2], 2), self.graph.edges[:-2, 4].astype(np.int64)
        values, slopes = (from_blocks(table, len(self.nodes))[:, rows] for table in self._tables(vector, self.nodes))
        functions = np.add.reduceat(values * vector[: self.size], firsts, axis=1)
        weighted = weight * self.weights[:, self.edge_bases[:, 1]] * functions
        spread = weighted[:, self.groups // 2]
        gradient[: self.size] = (spread * values).sum(axis=0)
        gradient[self.centres] = -((spread * slopes).sum(axis=0) * vector[: self.size])[self.amplitudes]
        return float((weighted * functions).sum() / 2), gradient, np.full(len(vector), weight)

    def _tables(self, vector: Floats, points: Floats) -> tuple[Floats, Floats]:
        return tabulate(identity_maps(points.shape[1]), self.graph.bases, vector, points)

    def _tabulated(self, vector: Floats, runs: Runs) -> Iterator[tuple[Runs, Floats]]:
        for block in range(0, len(runs.tables), _CHUNK):
            part = runs.blocks(block, block + _CHUNK)
            tables, slopes = self._tables(vector, part.points)
            yield replace(part, tables=tables), slopes
