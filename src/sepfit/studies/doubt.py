"""What a model does not know at some points, and how runs there would change that."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from sepfit._types import Floats
from sepfit.bases.spans import common_basis, conversion
from sepfit.solvers.features import input_features, polynomials_for
from sepfit.solvers.tangent import tangent_features
from sepfit.solvers.task import Task
from sepfit.space import Space
from sepfit.surrogate import Surrogate
from sepfit.train.product_kernel import ProductKernel

# The variance that widening adds over all inputs, its decay from degree to degree, and the last degree.
_WIDENING, _DECAY, _DEGREE = 0.3, 0.35, 8
_MOST_KNOWN, _MOST_FOR_A_TRAIN = 2500, 10_000


class Doubt:
    """A posterior covariance at some points, as runs are added at them. The first points are the targets."""

    def __init__(
        self,
        prior: Callable[[slice], Floats],
        variances: Floats,
        explained: Floats,
        nugget: float,
        scales: Floats,
        n_targets: int,
    ) -> None:
        self.prior, self.explained, self.scales = prior, explained, scales
        self.nugget = nugget + 1e-13 * len(explained) * variances.max()
        self.variances = variances - (explained**2).sum(axis=0)
        self.at_targets = self._covariances(slice(n_targets))

    @classmethod
    def of_kernel(cls, surrogate: Surrogate, output: int, points: Floats, n_targets: int = 0) -> "Doubt":
        """Return that of an output's error bars. With targets it also suspects effects that no run has shown."""
        bars, history = surrogate.error_bars[output], surrogate.history
        nugget = float(np.median(bars.nuggets))
        if history is not None and len(history.inputs) > len(bars.points):
            # The bars know only some runs, and not those that failed, which are not worth trying again.
            known = surrogate.space.to_reference(history.inputs[:: len(history.inputs) // _MOST_KNOWN + 1])
            bars = replace(bars, points=known, nuggets=np.full(len(known), nugget))
        stretches = surrogate.response.parts[output].stretches(surrogate.space.from_reference(points))
        if n_targets:
            # The stretches are a guess too, so their say is halved.
            bars, stretches = replace(bars, kernel=_widened(bars.kernel, surrogate.space)), np.sqrt(stretches)
        kernel, embedded = bars.kernel, bars.kernel.embed(points)
        parts = kernel.variances(embedded), bars.explained(embedded), nugget, bars.size * stretches
        return cls(lambda rows: kernel.between(embedded[rows], embedded), *parts, n_targets)

    @classmethod
    def of_train(cls, surrogate: Surrogate, output: int, points: Floats, n_targets: int) -> "Doubt | None":
        """Return that of a function train through the runs, where they are few enough for it to matter."""
        history = surrogate.history
        if history is None or history.inputs.size > _MOST_FOR_A_TRAIN or len(history.inputs) > _MOST_KNOWN // 2:
            return None
        task = Task.of_runs(surrogate.space, history.inputs, history.outputs[:, output])
        error = max(
            float(np.sqrt(np.nanmean(history.errors[:, output] ** 2)) / np.nanstd(history.outputs[:, output])), 1e-4
        )
        embed, nugget = tangent_features(task, error), 0.01 * error**2
        known, embedded = embed(surrogate.space.to_reference(history.inputs)), embed(points)
        root = np.linalg.qr(np.vstack([known.T, np.sqrt(nugget) * np.eye(len(known))])).R
        explained = solve_triangular(root, known @ embedded.T, "T")
        parts = (embedded**2).sum(axis=1), explained, nugget, np.ones(len(points))
        return cls(lambda rows: embedded[rows] @ embedded.T, *parts, n_targets)

    def _covariances(self, rows: slice) -> Floats:
        return self.prior(rows) - self.explained[:, rows].T @ self.explained

    def add(self, index: int) -> None:
        """Take one of the points as run."""
        update = self._covariances(slice(index, index + 1))[0] / np.sqrt(max(self.variances[index], 0) + self.nugget)
        self.explained, self.variances = np.vstack([self.explained, update]), self.variances - update**2
        self.at_targets -= np.outer(update[: len(self.at_targets)], update)

    def gains(self) -> Floats:
        """Return by how much a run at each point would lower the mean squared error at the targets."""
        weights = self.scales[: len(self.at_targets)] ** 2
        return np.einsum("t,tp,tp->p", weights, self.at_targets, self.at_targets) / (
            self.variances.clip(0) + self.nugget
        )

    @property
    def errors(self) -> Floats:
        """The scale of the error at each point, without noise."""
        return self.scales * np.sqrt(self.variances.clip(0) + 1e-3 * self.nugget)


def _widened(kernel: ProductKernel, space: Space) -> ProductKernel:
    """Add a little of every degree to each factor. A kernel that was learned from few runs rules out too much."""
    bases, roots = [], []
    for item, basis, root in zip(space.inputs, kernel.bases, kernel.roots, strict=True):
        features = input_features(polynomials_for(item, _DEGREE), item, np.linspace(-1, 1, _DEGREE + 1))
        steps = np.arange(features.size - 1) * (not features.is_nominal)
        extra = features.mixing[:, 1:] * np.sqrt(_WIDENING / len(space) * _DECAY**steps * (item.low < item.high))
        bases.append(shared := common_basis([basis, features.basis]))
        roots.append(np.hstack([conversion(basis, shared) @ root, conversion(features.basis, shared) @ extra]))
    return ProductKernel(tuple(bases), tuple(roots))
