"""Where the runs support a model: not in holes among them, nor off the band that dependent inputs keep to."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from sepfit._types import Flags, Floats, Integers
from sepfit.analysis.dependence import dependent_groups
from sepfit.space import Space

_DEPENDENT, _NEIGHBOURS = 0.25, 6
# A point is in a hole if the empty ball around it would hold this many evenly spread runs.
_EMPTY = 12
# So many failures in a row are no chance.
_FAILURES = 3
_MOST_RUNS, _PROBES, _CHUNK = 1000, 4096, 512
# An input with this few levels is meant to be interpolated.
_FEW_LEVELS = 6


def nearest_level(levels: Floats, values: Floats) -> Integers:
    """Return the position among rising levels of the one that is nearest to each value."""
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, values)


class _Band:
    """The neighbourhood of the runs in some dependent inputs, measured along their own axes."""

    def __init__(self, space: Space, columns: tuple[int, ...], runs: Floats, undoes_logs: bool) -> None:
        self.space, self.columns = Space(tuple(space.inputs[column] for column in columns)), list(columns)
        self.undone = [k for k, item in enumerate(self.space.inputs) if item.logarithmic and undoes_logs]
        points, self.ends = self._coordinates(runs), np.quantile(runs[:, self.columns], (0, 1), axis=0)
        strengths, axes = np.linalg.eigh(np.cov(points.T))
        strengths = strengths.clip(1e-6 * strengths[-1])
        self.whitening, self.thickness = axes / np.sqrt(strengths), np.sqrt(strengths[0] / strengths[-1])
        self.tree = KDTree(np.unique((points @ self.whitening).round(6), axis=0))
        self.radius = min(1.2 * np.quantile(self.tree.query(self.tree.data, 2)[0][:, 1], 0.9), np.sqrt(len(axes)))

    @classmethod
    def around(cls, space: Space, columns: tuple[int, ...], runs: Floats) -> "_Band":
        """Return the band on the model's scales, or on the user's if it is flat there, as that of a mixture is."""
        own = cls(space, columns, runs, undoes_logs=False)
        if not any(item.logarithmic for item in own.space.inputs):
            return own
        plain = cls(space, columns, runs, undoes_logs=True)
        return plain if plain.thickness < 0.2 * own.thickness else own

    def distances(self, points: Floats) -> Floats:
        points, ranks = self._coordinates(points) @ self.whitening, np.arange(min(_NEIGHBOURS, self.tree.n)) + 1
        found = self.tree.query(points)[0] / self.radius
        # Means of the nearest runs fill the gaps that chance leaves among them, without widening the band.
        near = (found > 1) & (found < _NEIGHBOURS)
        means = self.tree.data[self.tree.query(points[near], ranks)[1]].cumsum(axis=1) / ranks[:, None]
        found[near] = np.linalg.norm(means - points[near, None], axis=2).min(axis=1) / self.radius
        return found

    def evenly(self, column: int, unit: Floats) -> Floats:
        """Map [0, 1] to an input's values in the runs' range, on the scale where the band is straight."""
        place = self.columns.index(column)
        item, ends = self.space.inputs[place], self.ends[:, place]
        if place in self.undone:
            return np.interp(unit, (0, 1), item.from_reference(ends))
        return item.from_reference(np.interp(unit, (0, 1), ends))

    def _coordinates(self, points: Floats) -> Floats:
        points = points[:, self.columns]
        for k in self.undone:
            item = self.space.inputs[k]
            points[:, k] = 2 * item.from_reference(points[:, k]) / (item.high - item.low)
        return self.space.without_order(points)


class Support:
    """The test of points in reference coordinates, given the runs that succeeded and those that failed.

    Without runs, every point passes.
    """

    def __init__(self, space: Space, rows: Floats | None, failed: Floats | None = None) -> None:
        self.space, self.attempts = space, None
        self.bands: list[_Band] = []
        self.columns: list[int] = []
        if rows is None:
            return
        runs = np.unique(space.to_reference(rows).round(7), axis=0)
        self.bands = [_Band.around(space, group, runs) for group in dependent_groups(space, rows, _DEPENDENT)]
        self.columns = [
            k for k, t in enumerate(runs.T) if len(np.unique(t)) > _FEW_LEVELS and not space.is_categorical[k]
        ]
        self.runs = np.random.default_rng(0).permutation(np.unique(runs[:, self.columns], axis=0))[:_MOST_RUNS]
        if failed is not None and len(failed) >= _FAILURES:
            self.n_failed = len(failed)
            self.attempts = KDTree(space.without_order(np.vstack([space.to_reference(failed), runs])))

    def distances(self, points: Floats) -> Floats:
        """Return how far each point's dependent inputs are from the runs, where 1 is the edge of their band."""
        return np.max([np.zeros(len(points)), *(band.distances(points) for band in self.bands)], axis=0)

    def may_be_run(self, points: Floats) -> Flags:
        """Flag the points that keep to the dependence of the inputs, and whose nearest runs did not all fail."""
        flags = self.distances(points) <= 1
        if self.attempts is not None:
            flags &= self.attempts.query(self.space.without_order(points), _FAILURES)[1].max(axis=1) >= self.n_failed
        return flags

    def holds(self, points: Floats) -> Flags:
        """Flag the points that also lie in no hole."""
        flags = self.may_be_run(points)
        left = np.flatnonzero(flags)
        for start in range(0, len(left) if self.columns else 0, _CHUNK):
            rows = left[start : start + _CHUNK]
            part = self._towards_levels(points[rows][:, self.columns])
            is_nearer = cdist(part, self._probes) < cdist(part, self.runs).min(axis=1, keepdims=True)
            flags[rows] = is_nearer.mean(axis=1) * len(self.runs) <= _EMPTY
        return flags

    def _towards_levels(self, points: Floats) -> Floats:
        """Move each input towards its nearest level by up to the usual step, since a grid's cells are no holes."""
        for values, runs in zip(points.T, self.runs.T, strict=True):
            levels = np.unique(runs)
            nearest, step = levels[nearest_level(levels, values)], np.median(np.diff(levels))
            values += (nearest - values).clip(-step, step)
        return points

    @cached_property
    def _probes(self) -> Floats:
        low, high = self.runs.min(axis=0), self.runs.max(axis=0)
        return low + (high - low) * qmc.Sobol(len(self.columns), rng=0).random(_PROBES)
