"""Lowering chains of cores to the graph that the kernels run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepfit._kernels import graph as kernels
from sepfit._kernels.lanes import WIDTH
from sepfit._kernels.runtime import over_ranges
from sepfit._kernels.tables import count_blocks, pack_bases, tabulate
from sepfit._types import Floats, Integers
from sepfit.bases import CONSTANT, Basis
from sepfit.train.cores import Core

# Work arrays are cut into chunks of about this many numbers.
CHUNK_NUMBERS = 1 << 18

Chain = Sequence[tuple[int, Core]]


@dataclass(frozen=True, eq=False)
class Graph:
    """A model as the kernels read it; `sepfit._kernels.graph` describes the arrays."""

    bases: Integers
    numbers: Floats
    edges: Integers
    n_nodes: int
    n_outputs: int
    n_coefficients: int
    tables: tuple[tuple[int, Basis], ...]  # the input and the basis behind each row of ``bases``

    def evaluate(self, maps: Floats, x: Floats) -> tuple[Floats, bool]:
        """Return the outputs at contiguous rows, and whether any input is out of range or not a number."""
        out = np.empty((len(x), self.n_outputs))
        if len(x) <= WIDTH:
            return out, kernels.evaluate(maps, self.bases, self.numbers, self.edges, self.n_nodes, x, out)

        def run(start: int, stop: int) -> bool:
            rows = slice(start, stop)
            return kernels.evaluate(maps, self.bases, self.numbers, self.edges, self.n_nodes, x[rows], out[rows])

        return out, any(over_ranges(run, len(x), self.n_coefficients))

    def gradient(self, maps: Floats, x: Floats) -> Floats:
        """Return the last output's derivatives by the reference coordinates, of the shape of ``x``."""
        return self._in_chunks(lambda rows: self.by_input(*self.tabulate(maps, x[rows])), x.shape)

    def swaps(self, maps: Floats, x: Floats, others: Floats) -> Floats:
        """Return how the last output changes when one input at a time takes its value from other rows."""

        def changes(rows: slice) -> Floats:
            tables = self.tabulate(maps, x[rows])[0]
            return self.by_input(tables, self.tabulate(maps, others[rows])[0] - tables)

        return self._in_chunks(changes, x.shape)

    def tabulate(self, maps: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Return the values and the slopes of the bases, each as (blocks, rows, WIDTH)."""
        return tabulate(maps, self.bases, self.numbers, x)

    def by_input(self, tables: Floats, probes: Floats) -> Floats:
        """Return, for each input, the last output with that input's table rows taken from the probes.

        A train is linear in each core, so one sweep each way serves all inputs. The probes of a constant must be zero.
        """
        sums = np.zeros((self.input_of_row.max() + 1, len(tables) * WIDTH))
        kernels.jacobian(self.edges, self.n_nodes, self.numbers, tables, probes, self._slots, self.numbers, sums)
        return sums.T

    @cached_property
    def input_of_row(self) -> Integers:
        """The input that each table row reads."""
        return np.repeat(self.bases[:, 1], self.bases[:, 3])

    @cached_property
    def _slots(self) -> Integers:
        return self.input_of_row[coefficient_places(self.edges, 2)]

    def _in_chunks(self, task: Callable[[slice], Floats], shape: tuple[int, ...]) -> Floats:
        chunk, out = WIDTH * count_blocks(CHUNK_NUMBERS // len(self.input_of_row) // 8 + 1), np.empty(shape)

        def run(start: int, stop: int) -> None:
            for first in range(start, stop, chunk):
                rows = slice(first, min(first + chunk, stop))
                out[rows] = task(rows)[: rows.stop - first]

        over_ranges(run, len(out), 3 * self.n_coefficients)
        return out


def coefficient_places(edges: Integers, column: int = 4) -> Integers:
    """Return where each edge's coefficients stand, edge after edge; column 2 gives their table rows."""
    starts, sizes = edges[:, column].astype(np.int64), edges[:, 3].astype(np.int64)
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


def pack_edges(groups: Sequence[tuple[Integers, Integers, int, int]]) -> Integers:
    """Pack groups of (sources, targets, first table row, size) into the kernels' ``edges``."""
    counts = [len(group[0]) for group in groups]
    sources, targets, rows, sizes = zip(*groups, strict=True)
    # Unsigned, so that the kernels need not check for negative indices.
    edges = np.zeros((sum(counts), 5), dtype=np.uint32)
    edges[:, 0], edges[:, 1] = np.concatenate(sources), np.concatenate(targets)
    edges[:, 2], edges[:, 3] = np.repeat(rows, counts), np.repeat(sizes, counts)
    edges[1:, 4] = np.cumsum(edges[:-1, 3])
    return edges


def number_nodes(ranks: Sequence[int], first: int) -> list[Integers]:
    """Return the node of each index of each bond. The outer bonds are summed, so each is one node."""
    starts = first + np.cumsum([0, *ranks[1:-1]])
    inner = [start + np.arange(rank) for start, rank in zip(starts, ranks[1:-1], strict=False)]
    return [np.zeros(ranks[0], dtype=np.int64), *inner, np.full(ranks[-1], starts[-1])]


def lower(chains: Sequence[Chain], n_inputs: int, weights: Floats, offsets: Floats) -> Graph:
    """Return the graph of ``offsets + weights.T @ chains``.

    The chains' coefficients come first among its numbers, in the order of the cores' ``parameters``.
    """
    table_rows: dict[tuple[int, Basis], int] = {}
    n_rows = 0

    def row_of(column: int, basis: Basis) -> int:
        nonlocal n_rows
        if (column, basis) not in table_rows:
            table_rows[column, basis] = n_rows
            n_rows += basis.size
        return table_rows[column, basis]

    groups, coefficients, ends, n_nodes = [], [], [], 1
    for chain in chains:
        nodes = number_nodes([chain[0][1].shape[0], *(core.shape[1] for _, core in chain)], n_nodes)
        for position, (column, core) in enumerate(chain):
            for block in core.blocks:
                sources, targets = nodes[position][block.rows], nodes[position + 1][block.columns]
                groups.append((sources, targets, row_of(column, block.basis), block.basis.size))
                coefficients.append(block.coefficients.ravel())
        ends.append(nodes[-1][0])
        n_nodes = int(ends[-1]) + 1
    # The offset is added last, so that a large one rounds the sum only once.
    mixing = np.vstack([weights, offsets])
    terms, outputs = np.nonzero(mixing)
    groups.append((np.array([*ends, 0])[terms], n_nodes + outputs, row_of(0, CONSTANT), 1))
    coefficients.append(mixing[terms, outputs])
    # The range check happens as a basis is evaluated, so every input needs one.
    for column in set(range(n_inputs)) - {column for column, _ in table_rows}:
        row_of(column, CONSTANT)
    n_coefficients = sum(map(len, coefficients))
    bases, numbers = pack_bases([(column, basis.code) for column, basis in table_rows], n_coefficients)
    numbers = np.concatenate([*coefficients, numbers])
    return Graph(
        bases, numbers, pack_edges(groups), n_nodes + len(offsets), len(offsets), n_coefficients, tuple(table_rows)
    )
