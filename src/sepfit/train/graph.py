"""Lowering chains of cores to the graph that the kernels run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepfit._kernels import graph as kernels
from sepfit._kernels.lanes import WIDTH
from sepfit._kernels.runtime import over_ranges
from sepfit._kernels.tables import aligned_zeros, count_blocks, from_blocks, pack_bases, tabulate
from sepfit._types import Floats, Integers
from sepfit.bases import CONSTANT, Basis
from sepfit.train.cores import Core, DiagonalCore

# Work arrays are cut into chunks of about this many numbers.
CHUNK_NUMBERS = 1 << 18
# A wide diagonal train runs in parts of about this many nodes.
_CACHED_NODES = 768

Chain = Sequence[tuple[int, Core]]
_Entries = tuple[Integers, Integers, int, Basis, Floats]  # sources, targets, input, basis, coefficients


@dataclass(frozen=True, eq=False)
class Graph:
    """A model as the kernels read it; `sepfit._kernels.graph` describes the arrays."""

    bases: Integers
    numbers: Floats
    edges: Integers
    segments: Integers
    n_nodes: int
    n_outputs: int
    n_coefficients: int
    tables: tuple[tuple[int, Basis], ...]  # the input and the basis behind each row of ``bases``

    def evaluate(self, maps: Floats, x: Floats) -> tuple[Floats, bool]:
        """Return the outputs at contiguous rows, and whether any input is out of range or not a number."""
        out = np.empty((len(x), self.n_outputs))
        if len(x) <= WIDTH:
            return out, kernels.evaluate(maps, self.bases, self.numbers, self.edges, self.segments, x, out)

        def run(start: int, stop: int) -> bool:
            rows = slice(start, stop)
            return kernels.evaluate(maps, self.bases, self.numbers, self.edges, self.segments, x[rows], out[rows])

        return out, any(over_ranges(run, len(x), self.n_coefficients))

    def gradient(self, maps: Floats, x: Floats) -> Floats:
        """Return the one output's derivatives by the reference coordinates, of the shape of ``x``."""
        return self._in_chunks(lambda rows: self.by_input(*self.tabulate(maps, x[rows])), x.shape)

    def swaps(self, maps: Floats, x: Floats, others: Floats) -> Floats:
        """Return how the one output changes when one input at a time takes its value from other rows."""

        def changes(rows: slice) -> Floats:
            tables = self.tabulate(maps, x[rows])[0]
            return self.by_input(tables, self.tabulate(maps, others[rows])[0] - tables)

        return self._in_chunks(changes, x.shape)

    def tabulate(self, maps: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Return the values and the slopes of the bases, each as (blocks, rows, WIDTH)."""
        return tabulate(maps, self.bases, self.numbers, x)

    def by_input(self, tables: Floats, probes: Floats) -> Floats:
        """Return the one output as (points, inputs), with each input's table rows in turn taken from the probes."""
        sums = aligned_zeros(len(tables), self.input_of_row.max() + 1, WIDTH)
        kernels.by_input(self.numbers, self.edges, self.segments, self.input_of_row, tables, probes, sums)
        return from_blocks(sums, len(tables) * WIDTH)

    @cached_property
    def input_of_row(self) -> Integers:
        """The input that each table row reads."""
        return np.repeat(self.bases[:, 1], self.bases[:, 3])

    def _in_chunks(self, task: Callable[[slice], Floats], shape: tuple[int, ...]) -> Floats:
        chunk, out = WIDTH * count_blocks(CHUNK_NUMBERS // len(self.input_of_row) // 4 + 1), np.empty(shape)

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


def _parts(chain: Chain, in_parts: bool) -> Iterator[tuple[list[_Entries], int]]:
    """Yield a chain's entries between numbered nodes, and its last node; a diagonal one some modes at a time."""
    ranks = [chain[0][1].shape[0], *(core.shape[1] for _, core in chain)]
    diagonals = [(column, core) for column, core in chain if isinstance(core, DiagonalCore)]
    step = max(_CACHED_NODES // len(chain), 16) if in_parts and len(diagonals) == len(chain) else ranks[0]
    for start in range(0, ranks[0], step):
        widths = ranks if step >= ranks[0] else [min(step, ranks[0] - start)] * len(ranks)
        # The outer bonds are summed, so each is one node.
        firsts = np.cumsum([1, *widths[1:-1]])
        inner = [np.arange(first, first + width) for first, width in zip(firsts, widths[1:-1], strict=False)]
        nodes = [np.zeros(widths[0], dtype=np.int64), *inner, np.full(widths[-1], firsts[-1])]
        if step < ranks[0]:
            entries = [
                (nodes[k], nodes[k + 1], column, core.basis, core.coefficients[start : start + step])
                for k, (column, core) in enumerate(diagonals)
            ]
        else:
            entries = [
                (nodes[k][block.rows], nodes[k + 1][block.columns], column, block.basis, block.coefficients)
                for k, (column, core) in enumerate(chain)
                for block in core.blocks
            ]
        yield entries, int(firsts[-1])


def lower(chains: Sequence[Chain], n_inputs: int, weights: Floats, offsets: Floats, in_parts: bool = True) -> Graph:
    """Return the graph of ``offsets + weights.T @ chains``.

    For one chain that is not cut in parts, its numbers start with the cores' ``parameters``, the weight and the offset.
    """
    table_rows: dict[tuple[int, Basis], int] = {}
    n_rows = 0

    def row_of(column: int, basis: Basis) -> int:
        nonlocal n_rows
        if (row := table_rows.setdefault((column, basis), n_rows)) == n_rows:
            n_rows += basis.size
        return row

    parts = [(*part, row) for chain, row in zip(chains, weights, strict=True) for part in _parts(chain, in_parts)]
    n_nodes = 1 + max((last for _, last, _ in parts), default=0)
    groups, coefficients, ends = [], [], [0]
    # The offset is added last, so that a large one rounds the sum only once.
    for entries, last, row in [*parts, ([], 0, offsets)]:
        outputs = np.flatnonzero(row)
        entries = [*entries, (np.full(len(outputs), last), n_nodes + outputs, 0, CONSTANT, row[outputs])]
        groups += [
            (sources, targets, row_of(column, basis), basis.size) for sources, targets, column, basis, _ in entries
        ]
        coefficients += [entry[4].ravel() for entry in entries]
        ends.append(ends[-1] + sum(len(entry[0]) for entry in entries))
    # The last segment, which has only the offsets, says where the outputs' nodes start.
    segments = np.column_stack([ends[:-1], ends[1:], [*(last + 1 for _, last, _ in parts), n_nodes]])
    # The range check happens as a basis is evaluated, so every input needs one.
    for column in set(range(n_inputs)) - {column for column, _ in table_rows}:
        row_of(column, CONSTANT)
    n_coefficients = sum(map(len, coefficients))
    bases, numbers = pack_bases([(column, basis.code) for column, basis in table_rows], n_coefficients)
    arrays = bases, np.concatenate([*coefficients, numbers]), pack_edges(groups), segments
    return Graph(*arrays, n_nodes + len(offsets), len(offsets), n_coefficients, tuple(table_rows))
