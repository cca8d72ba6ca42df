"""Outputs as functions of rows of numbers, without names or checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepfit._kernels.graph import evaluate_one
from sepfit._kernels.tables import plain
from sepfit._types import Floats
from sepfit.space import Space
from sepfit.train import TrainSum
from sepfit.train.graph import Graph
from sepfit.transform import IDENTITY, OutputTransform


@dataclass(frozen=True, eq=False)
class Response:
    """A sum of trains between its inputs' maps and its outputs' transforms.

    Rows are in the user's units, with positions in place of labels.
    """

    space: Space
    model: TrainSum
    transforms: tuple[OutputTransform, ...]

    def __len__(self) -> int:
        return len(self.transforms)

    def __call__(self, rows: Floats) -> Floats:
        """Return the outputs, as (points, outputs)."""
        return self.evaluate(plain(rows))[0]

    def evaluate(self, rows: Floats) -> tuple[Floats, bool]:
        """Return the outputs at contiguous rows, and whether any input needs a closer look."""
        values, strayed = self.graph.evaluate(self.space.maps, rows)
        for output, transform in self._transformed:
            values[:, output] = transform(values[:, output])
        return values, strayed

    @cached_property
    def at_one_point(self) -> Callable[[Floats], Floats | None]:
        """The short way to the outputs at one plain point inside the range. For any other array it gives None."""
        graph, shape, size, transformed = self.graph, (len(self.space),), len(self), self._transformed
        arrays = self.space.maps, graph.bases, graph.numbers, graph.edges, graph.segments
        # With one input, an array of one number is a column of points.
        is_plain, kind, run = len(self.space) > 1 and not self.space.has_categories, np.dtype(np.float64), evaluate_one

        def outputs(point: Floats) -> Floats | None:
            if point.shape != shape or point.dtype is not kind or not is_plain or not point.flags.carray:
                return None
            if run(*arrays, point, values := np.empty(size)):
                return None
            for output, transform in transformed:
                values[output] = transform(values[output])
            return values

        return outputs

    def sums(self, rows: Floats) -> Floats:
        """Return the outputs before their transforms."""
        return self.graph.evaluate(self.space.maps, plain(rows))[0]

    def gradient(self, rows: Floats) -> Floats:
        """Return the derivatives, as (points, outputs, inputs)."""
        slopes = np.stack([part.graph.gradient(self.space.maps, rows) for part in self.parts], axis=1)
        slopes *= self.space.reference_slopes(rows)[:, None]
        if self._transformed:
            sums = self.sums(rows)
            for output, transform in self._transformed:
                slopes[:, output] *= transform.slope(sums[:, output])[:, None]
        return slopes

    def stretches(self, rows: Floats) -> Floats:
        """Return the factor by which the first output's exponential, if it has one, magnifies errors."""
        transform = self.transforms[0]
        return np.abs(self(rows)[:, 0] - transform.origin) + 1e-300 if transform.sign else np.ones(len(rows))

    def swaps(self, rows: Floats, others: Floats) -> tuple[Floats, Floats]:
        """Return the outputs, and as (points, inputs, outputs) their changes when one input comes from other rows."""
        values = self.sums(rows)
        changes = np.stack([part.graph.swaps(self.space.maps, rows, others) for part in self.parts], axis=2)
        for output, transform in self._transformed:
            before = transform(values[:, output])
            changes[..., output] = transform(values[:, output, None] + changes[..., output]) - before[:, None]
            values[:, output] = before
        return values, changes

    def only(self, outputs: Sequence[int]) -> "Response":
        """Return some of the outputs, without the trains that they do not use."""
        if list(outputs) == list(range(len(self))):
            return self
        weights = self.model.weights[:, outputs]
        used = np.flatnonzero(weights.any(axis=1)).tolist() or [0]
        model = TrainSum(tuple(self.model.trains[k] for k in used), weights[used], self.model.offsets[list(outputs)])
        return Response(self.space, model, tuple(self.transforms[output] for output in outputs))

    @cached_property
    def parts(self) -> list["Response"]:
        """Each output by itself."""
        return [self.only([output]) for output in range(len(self))]

    @property
    def is_linear(self) -> bool:
        """Whether every output is its sum of trains, but for a floor far below its values."""
        return not any(transform.sign or transform.limits for transform in self.transforms)

    @cached_property
    def graph(self) -> Graph:
        """The form that the kernels run."""
        return self.model.lowered(range(len(self)))

    @cached_property
    def _transformed(self) -> list[tuple[int, OutputTransform]]:
        return [(output, transform) for output, transform in enumerate(self.transforms) if transform != IDENTITY]
