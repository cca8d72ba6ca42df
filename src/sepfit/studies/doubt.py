"""What a model does not know at some points, and how runs there would change that."""

from dataclasses import replace

import numpy as np

from sepfit._types import Floats
from sepfit.bases.spans import common_basis, conversion
from sepfit.solvers.features import input_features, polynomials_for
from sepfit.space import Space
from sepfit.surrogate import Surrogate
from sepfit.train.product_kernel import ProductKernel
from sepfit.uncertainty import Uncertainty

# The variance that widening adds over all inputs, its decay from degree to degree, and the last degree.
_WIDENING, _DECAY, _DEGREE = 0.3, 0.35, 8
_MOST_KNOWN = 2500


class Doubt:
    """A kriging covariance at some points, as runs are added at them."""

    def __init__(self, bars: Uncertainty, points: Floats, scales: Floats, n_targets: int) -> None:
        self.kernel, self.embedded, self.scales = bars.kernel, bars.kernel.embed(points), scales
        self.explained, prior = bars.explained(self.embedded), bars.kernel.variances(self.embedded)
        self.nugget = float(np.median(bars.nuggets)) + 1e-13 * len(bars.points) * prior.max()
        self.variances = prior - (self.explained**2).sum(axis=0)
        self.at_targets = self._covariances(slice(n_targets))

    @classmethod
    def of(cls, surrogate: Surrogate, output: int, points: Floats, n_targets: int = 0, widen: bool = False) -> "Doubt":
        """Return one output's doubt; widened, it also suspects effects that the runs gave no sign of."""
        bars, history = surrogate.error_bars[output], surrogate.history
        if history is not None and len(history.inputs) > len(bars.points):
            # The bars know only some runs, and not those that failed, which are not worth trying again.
            known = surrogate.space.to_reference(history.inputs[:: len(history.inputs) // _MOST_KNOWN + 1])
            bars = replace(bars, points=known, nuggets=np.full(len(known), np.median(bars.nuggets)))
        if widen:
            bars = replace(bars, kernel=_widened(bars.kernel, surrogate.space))
        stretches = surrogate.response.parts[output].stretches(surrogate.space.from_reference(points))
        # The stretches are a guess too, so widening halves their say.
        return cls(bars, points, bars.size * stretches ** (0.5 if widen else 1), n_targets)

    def _covariances(self, rows: slice) -> Floats:
        return self.kernel.between(self.embedded[rows], self.embedded) - self.explained[:, rows].T @ self.explained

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
