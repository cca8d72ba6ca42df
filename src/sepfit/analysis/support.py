"""Where the runs support a model: not in holes among them, nor off the band that dependent inputs keep to."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from sepfit._types import Flags, Floats
from sepfit.analysis.dependence import dependent_groups
from sepfit.space import Space

_DEPENDENT = 0.25
# A point is in a hole if the empty ball around it would hold this many evenly spread runs.
_EMPTY = 12
_MOST_RUNS, _PROBES, _CHUNK = 1000, 4096, 512
# An input with this few levels is meant to be interpolated.
_FEW_LEVELS = 6


class _Band:
    """The neighbourhood of the runs in some dependent inputs, measured along their own axes."""

    def __init__(self, space: Space, columns: tuple[int, ...], runs: Floats) -> None:
        self.space, self.columns = Space(tuple(space.inputs[column] for column in columns)), list(columns)
        points = self.space.without_order(runs[:, self.columns])
        strengths, axes = np.linalg.eigh(np.cov(points.T))
        self.whitening = axes / np.sqrt(strengths.clip(1e-6 * strengths[-1]))
        self.tree = KDTree(np.unique((points @ self.whitening).round(6), axis=0))
        self.radius = min(1.2 * np.quantile(self.tree.query(self.tree.data, 2)[0][:, 1], 0.9), np.sqrt(len(axes)))

    def holds(self, points: Floats) -> Flags:
        return self.tree.query(self.space.without_order(points[:, self.columns]) @ self.whitening)[0] <= self.radius


class Support:
    """The test of points in reference coordinates. Without runs, every point passes."""

    def __init__(self, space: Space, rows: Floats | None) -> None:
        self.bands: list[_Band] = []
        self.columns: list[int] = []
        if rows is None:
            return
        runs = np.unique(space.to_reference(rows).round(7), axis=0)
        self.bands = [_Band(space, group, runs) for group in dependent_groups(space, rows, _DEPENDENT)]
        self.columns = [
            k for k, t in enumerate(runs.T) if len(np.unique(t)) > _FEW_LEVELS and not space.is_categorical[k]
        ]
        self.runs = np.random.default_rng(0).permutation(runs[:, self.columns])[:_MOST_RUNS]

    def follows_dependence(self, points: Floats) -> Flags:
        """Flag the points whose dependent inputs go together as they do in the runs."""
        return np.all([np.ones(len(points), dtype=bool), *(band.holds(points) for band in self.bands)], axis=0)

    def holds(self, points: Floats) -> Flags:
        """Flag the points that also lie in no hole."""
        flags = self.follows_dependence(points)
        for start in range(0, len(points) if self.columns else 0, _CHUNK):
            part = points[start : start + _CHUNK, self.columns]
            is_nearer = cdist(part, self._probes) < cdist(part, self.runs).min(axis=1, keepdims=True)
            flags[start : start + _CHUNK] &= is_nearer.mean(axis=1) * len(self.runs) <= _EMPTY
        return flags

    @cached_property
    def _probes(self) -> Floats:
        low, high = self.runs.min(axis=0), self.runs.max(axis=0)
        return low + (high - low) * qmc.Sobol(len(self.columns), rng=0).random(_PROBES)
