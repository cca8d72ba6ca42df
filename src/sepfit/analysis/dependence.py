"""Finding the inputs that did not vary independently in the runs."""

import numpy as np
from scipy import special
from scipy.sparse.csgraph import connected_components

from sepfit._types import Floats
from sepfit.space import Space

# Correlations at which indices that assume independence mislead, and at which they cannot be known at all.
STRONG, LOCKED = 0.5, 0.98
# Crosses and sparse grids correlate the inputs' squares too, but never this much.
_RING = 0.8
_FALSE_ALARMS = 1e-4


def dependent_groups(space: Space, rows: Floats, strength: float) -> list[tuple[int, ...]]:
    """Return the sets of inputs that are linked by correlations above a strength, beyond what chance explains.

    It looks at ranks, their squares and labels, in pairs and given all the other inputs.
    """
    points = np.unique(space.to_reference(rows).round(7), axis=0)
    columns, owners, is_square = [], [], []
    for k, (item, t) in enumerate(zip(space.inputs, points.T, strict=True)):
        levels, level, counts = np.unique(t, return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2)[level] / len(t) - 0.5
        parts = [t == at for at in levels] if item.categories else [ranks, ranks**2][: len(levels) - 1]
        for place, part in enumerate(parts):
            if np.ptp(1.0 * part) > 1e-9:
                columns.append((part - part.mean()) / part.std())
                owners.append(k)
                is_square.append(place == 1 and not item.categories)
    if len(set(owners)) < 2 or len(points) < 6:
        return []
    correlations = np.abs(np.array(columns) @ np.transpose(columns)) / len(points)
    needed = np.where(np.outer(is_square, is_square), max(strength, _RING), strength)
    first, second = np.nonzero(correlations > np.maximum(needed, _chance(len(points) - 2, len(owners))))
    links = np.zeros((len(space), len(space)), dtype=bool)
    links[np.array(owners)[first], np.array(owners)[second]] = True
    # Shares that add up to one, say, are only weakly correlated in pairs.
    numeric = np.flatnonzero(~space.is_categorical & (np.ptp(points, axis=0) > 0))
    if 2 < len(numeric) < len(points) - 5:
        precision = np.linalg.inv(np.corrcoef(points[:, numeric].T) + 1e-10 * np.eye(len(numeric)))
        partial = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
        links[np.ix_(numeric, numeric)] |= partial > max(strength, _chance(len(points) - len(numeric), len(numeric)))
    labels = connected_components(links, directed=False)[1]
    groups = (tuple(np.flatnonzero(labels == label).tolist()) for label in np.unique(labels))
    return [group for group in groups if len(group) > 1]


def varies_one_at_a_time(rows: Floats | None) -> bool:
    """Say whether several inputs vary, but no run moves more than one of them from its usual value."""
    if rows is None:
        return False
    usual = [levels[counts.argmax()] for levels, counts in (np.unique(values, return_counts=True) for values in rows.T)]
    is_moved = rows != usual
    return bool(is_moved.sum(axis=1).max() == 1 < is_moved.any(axis=0).sum())


def _chance(freedom: int, count: int) -> float:
    """Return the correlation that hardly any pair among so many independent columns reaches."""
    score = -special.stdtrit(freedom, _FALSE_ALARMS / count**2)
    return float(score / np.sqrt(freedom + score**2))
