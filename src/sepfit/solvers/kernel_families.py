"""The product kernels on offer, as covariance matrices of each input's features.

Every factor is ``(1 + a linear + b curved) / (1 + a + b)``, with a length that shapes the curved part. Small
``a`` and ``b`` make the product nearly additive; a large ``b`` makes it an ordinary kriging kernel.
"""

from collections.abc import Sequence

import numpy as np

from sepfit._types import Floats
from sepfit.bases import BSpline, Legendre
from sepfit.solvers.features import Features, input_features
from sepfit.solvers.task import Task
from sepfit.solvers.warps import unwarp, warp, warped_features
from sepfit.train.product_kernel import ProductKernel

KERNELS = ("spectral", "gaussian", "matern", "quantile")


class KernelFamily:
    """One kind of kernel on one task's inputs. Its parameters are ``log(a, b, length)`` for each input."""

    def __init__(self, name: str, task: Task, bends: Sequence[float]) -> None:
        self.name, count = name, len(task.space)
        degree = int(
            np.clip(min(130 // count, len(task.targets)), 8 if count < 40 else 6, 20 if name == "spectral" else 44)
        )
        grid = np.linspace(0, 1, 2 * degree + 10)
        if name == "quantile":
            self.features, nodes, coordinates = zip(
                *(_on_quantiles(task, k, degree + 4, grid) for k in range(count)), strict=True
            )
        else:
            self.features = tuple(warped_features(task, bends, degree))
            nodes = tuple(unwarp(-np.cos(np.pi * grid), bend) for bend in bends)
            coordinates = tuple(
                warp(t, bend) * (1 + item.is_normal)
                for t, bend, item in zip(nodes, bends, task.space.inputs, strict=True)
            )
        width = max(item.size for item in self.features)
        self.exists = np.arange(width) < np.array([item.size for item in self.features])[:, None]
        self.projections = np.zeros((count, width, len(grid)))
        for k, (item, points) in enumerate(zip(self.features, nodes, strict=True)):
            self.projections[k, : item.size] = np.linalg.pinv(item.values(points))
        self.distances = np.abs(np.array(coordinates)[:, :, None] - np.array(coordinates)[:, None])
        self.constant, self.linear = (self._diagonal(np.arange(width) == place) for place in (0, 1))
        # Any two categories are equally far apart, so both their linear and curved parts are these.
        self.nominal = np.array([item.is_nominal for item in self.features])
        contrasts = self._diagonal((np.arange(width) > 0) / np.maximum(self.exists.sum(axis=1, keepdims=True) - 1, 1))
        self.linear[self.nominal] = contrasts[self.nominal]

    def start(self) -> Floats:
        """Return the parameters that a search starts from."""
        count = len(self.features)
        return np.tile(np.log([0.5 / count, (0.3 if self.name == "spectral" else 3.0) / count, 1.0]), (count, 1))

    def matrices(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return each factor's matrix, and its derivatives by the factor's three parameters."""
        linear, curved, length = np.exp(parameters).T[:, :, None, None]
        shape, slope = self._curved(length)
        shape[self.nominal], slope[self.nominal] = self.linear[self.nominal], 0.0
        total = 1 + linear + curved
        matrix = (self.constant + linear * self.linear + curved * shape) / total
        return matrix, np.stack(
            [linear * (self.linear - matrix), curved * (shape - matrix), curved * slope], 1
        ) / total[:, None]

    def kernel(self, parameters: Floats) -> ProductKernel:
        """Return the kernel, without the directions and degrees that carry nothing."""
        bases, roots = [], []
        for item, matrix in zip(self.features, self.matrices(parameters)[0], strict=True):
            item = item.first(int(np.flatnonzero(matrix.diagonal() > 1e-17 * matrix.max())[-1]) + 1)
            strengths, directions = np.linalg.eigh(matrix[: item.size, : item.size])
            kept = strengths > 1e-16 * strengths[-1]
            bases.append(item.basis)
            roots.append(item.mixing @ (directions[:, kept] * np.sqrt(strengths[kept])))
        return ProductKernel(tuple(bases), tuple(roots))

    def _diagonal(self, values: Floats) -> Floats:
        return (values * self.exists)[:, :, None] * np.eye(self.exists.shape[1])

    def _curved(self, length: Floats) -> tuple[Floats, Floats]:
        """Return the curved part, and its derivative by the log length."""
        if self.name == "spectral":
            steps, decay = np.arange(self.exists.shape[1]) - 2.0, 1 / (1 + 4 * length[:, 0] ** 2)
            variances = (steps >= 0) * decay ** steps.clip(0)
            return self._diagonal(variances), self._diagonal(-2 * (1 - decay) * steps * variances)
        r = self.distances / length
        if self.name == "gaussian":
            values = np.exp(-np.minimum(r**2 / 2, 100))
            slopes = r**2 * values
        elif self.name == "matern":
            r, decay = np.sqrt(5) * r, np.exp(-np.sqrt(5) * r)
            values, slopes = (1 + r + r**2 / 3) * decay, r**2 * (1 + r) / 3 * decay
        else:
            r, decay = np.sqrt(3) * r, np.exp(-np.sqrt(3) * r)
            values, slopes = (1 + r) * decay, r**2 * decay
        back = self.projections.swapaxes(1, 2)
        return self.projections @ values @ back, self.projections @ slopes @ back


def _on_quantiles(task: Task, column: int, size: int, grid: Floats) -> tuple[Features, Floats, Floats]:
    """Return splines with knots at an input's quantiles, nodes among them, and the nodes' ranks in [-1, 1]."""
    points = task.points[:, column]
    # A little of the uniform law keeps the knots apart, and gives the tails a length.
    levels = np.linspace(0, 1, 129)
    positions = 0.998 * np.quantile(points, levels) + 0.002 * (2 * levels - 1)
    positions[[0, -1]] = -1, 1
    ranks = 0.85 * levels + 0.15 * (positions + 1) / 2
    distinct = np.unique(points.round(7))
    if len(distinct) <= size:
        basis = BSpline(tuple(distinct[1:-1]), 1)
        nodes = np.interp(grid, np.linspace(0, 1, max(len(distinct), 2)), [-1, *distinct[1:-1], 1])
    else:
        basis, nodes = (
            BSpline(tuple(np.interp(np.linspace(0, 1, size - 1)[1:-1], ranks, positions)), 2),
            np.interp(grid, ranks, positions),
        )

    def rank_of(t: Floats) -> Floats:
        return 2 * np.interp(t, positions, ranks) - 1

    def shapes(t: Floats) -> Floats:
        # The line first; the basis's own functions then fill the span.
        return np.column_stack([Legendre(1).values(t), basis.values(t)[:, 1:-1]])

    return input_features(basis, task.space.inputs[column], points, shapes), nodes, rank_of(nodes)
