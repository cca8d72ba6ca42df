"""Splitting runs for cross-validation, and comparing held-out errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sepfit._types import Floats, Integers

# Further folds are skipped once this many runs have been held out: the error is known well enough.
_ENOUGH_HELD_OUT = 400


@dataclass(frozen=True)
class Fold:
    """The rows to fit on, and the rows to predict."""

    fitted: Integers
    held_out: Integers


def make_folds(
    points: Floats,
    rng: np.random.Generator,
    count: int = 5,
    most_runs: int | None = None,
    every_run: bool = False,
) -> list[Fold]:
    """Deal runs into folds, keeping the runs at one point together.

    Neighbouring rows go to different folds, so rows sorted by their output give stratified folds.

    Parameters
    ----------
    points : ndarray of shape (runs, inputs)
        Reference coordinates, with at least two distinct rows.
    rng : Generator
        The source of randomness.
    count : int, default 5
        The number of parts.
    most_runs : int, optional
        Use a random subset of about this many runs if there are more.
    every_run : bool, default False
        Whether to hold out every part, even where a few of them already hold many runs.

    Returns
    -------
    list of Fold
        The folds.
    """
    group = replicate_groups(points)
    n_groups = int(group.max()) + 1
    chosen = np.arange(n_groups)
    if most_runs is not None and len(points) > most_runs:
        chosen = np.sort(rng.choice(n_groups, min(n_groups, max(count, n_groups * most_runs // len(points))), False))
    count = min(count, len(chosen))
    labels = np.full(n_groups, -1)
    hands = rng.permuted(np.tile(np.arange(count), (-(-len(chosen) // count), 1)), axis=1)
    labels[chosen] = hands.ravel()[: len(chosen)]
    label = labels[group]
    needed = count if every_run else min(count, -(-_ENOUGH_HELD_OUT * count // len(chosen)))
    return [Fold(np.flatnonzero((label != k) & (label >= 0)), np.flatnonzero(label == k)) for k in range(needed)]


def replicate_groups(points: Floats) -> Integers:
    """Return each row's group of equal points, numbered in order of first appearance."""
    # Sorting a 64-bit hash is far quicker than sorting rows.
    multipliers: Any = np.random.default_rng(0).integers(2**64, size=points.shape[1], dtype=np.uint64)
    hashes = np.zeros(len(points), dtype=np.uint64)
    for column, multiplier in zip(points.T, multipliers, strict=True):
        hashes += np.rint(column * 1e7).astype(np.int64).view(np.uint64) * (multiplier | np.uint64(1))
    if np.diff(np.sort(hashes)).all():
        return np.arange(len(points))
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


@dataclass(frozen=True)
class HeldOut:
    """Prediction minus truth on the held-out runs of each fold."""

    errors: list[Floats]

    @property
    def squares(self) -> Floats:
        """The squared error of every held-out run."""
        return np.concatenate(self.errors).clip(-1e50, 1e50) ** 2

    @property
    def rmse(self) -> float:
        """The root mean squared error over all folds."""
        return float(np.sqrt(self.squares.mean()))

    @property
    def fold_errors(self) -> Floats:
        """The root mean squared error of each fold."""
        return np.array([np.sqrt(np.mean(errors.clip(-1e50, 1e50) ** 2)) for errors in self.errors])

    def beats(self, simpler: "HeldOut") -> bool:
        """Say whether these errors are lower by more than chance would explain."""
        gains = simpler.squares - self.squares
        # One run can carry most of the error. A large gain is then real, though its spread is as large.
        return bool(gains.mean() > min(0.7 * gains.std() / np.sqrt(len(gains)), 0.25 * simpler.rmse**2))


def linear_errors(points: Floats, targets: Floats, folds: list[Fold]) -> HeldOut:
    """Return the held-out errors of ridge regression, weighted by generalised cross-validation."""
    errors = []
    for fold in folds:
        x, y = points[fold.fitted], targets[fold.fitted]
        centre, spread = x.mean(axis=0), np.maximum(x.std(axis=0), 1e-6)
        left, strengths, right = np.linalg.svd((x - centre) / spread, full_matrices=False)
        projected = left.T @ (y - y.mean())
        ridges = len(y) * np.logspace(-12, 3, 46)[:, None]
        kept = strengths**2 / (strengths**2 + ridges)
        unexplained = np.sum((y - y.mean() - left @ projected) ** 2) + (1 - kept) ** 2 @ projected**2
        best = np.argmin(unexplained / np.maximum(len(y) - 1 - kept.sum(axis=1), 1e-3) ** 2)
        slopes = right.T @ (projected * strengths / (strengths**2 + ridges[best]))
        errors.append(y.mean() + (points[fold.held_out] - centre) / spread @ slopes - targets[fold.held_out])
    return HeldOut(errors)
