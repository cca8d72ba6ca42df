"""Combining fits by their held-out predictions."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from sepfit._types import Floats
from sepfit.solvers.folds import HeldOut
from sepfit.solvers.task import Outcome
from sepfit.solvers.warps import View

_RIDGE = 6.0


@dataclass(frozen=True)
class Stack:
    """Members on one scale, with their weights, and the blend's held-out predictions and output errors."""

    view: View
    members: list[Outcome]
    weights: Floats
    predicted: Floats
    held_out: HeldOut


def _convex_weights(errors: Floats, sizes: Floats) -> Floats:
    """Return weights that add up to one, after dropping each large member that hardly lowers the error."""
    scaled = errors / (np.linalg.norm(errors, axis=0).min() + 1e-100)
    scaled = scaled.clip(-1e12, 1e12)

    def solve(used: np.ndarray) -> tuple[Floats, float]:
        weights = np.zeros(len(sizes))
        # A ridge spreads the weight over members that the runs cannot tell apart.
        system = np.vstack([scaled[:, used], np.sqrt(_RIDGE / len(scaled)) * np.eye(used.sum())])
        # Any multiple of the best weights is best, so one soft row is enough to fix their sum.
        weights[used] = nnls(np.vstack([system, np.ones(used.sum())]), np.append(np.zeros(len(system)), 1.0))[0]
        weights /= weights.sum()
        return weights, float(np.linalg.norm(system @ weights[used]))

    used = np.ones(len(sizes), dtype=bool)
    weights, least = solve(used)
    for member in np.argsort(-sizes):
        fewer = used & (np.arange(len(sizes)) != member)
        if fewer.any() and ((trial := solve(fewer))[1] <= 1.002 * least or weights[member] < 0.02):
            used, weights = fewer, trial[0]
    return weights


def stack(view: View, members: list[Outcome]) -> Stack:
    """Blend members. Each fold is scored with weights from the other folds, so the blend is not flattered."""
    task = view.task
    rows = task.held_out_rows
    labels = np.repeat(np.arange(len(task.folds)), [len(fold.held_out) for fold in task.folds])
    targets = task.targets[rows]
    errors = np.column_stack([np.concatenate(member.held_out.errors) for member in members])
    errors = np.nan_to_num(errors, nan=1e6).clip(-1e6, 1e6) / task.weights_at(rows)[:, None]
    in_outputs = view.outputs(targets[:, None] + errors) - view.outputs(targets)[:, None]
    sizes = np.array([sum(train.size for train in member.trains) for member in members])
    parts, predicted = labels if len(task.folds) > 2 else np.arange(len(rows)) % 5, targets.copy()
    for part in np.unique(parts):
        predicted[parts == part] += errors[parts == part] @ _convex_weights(in_outputs[parts != part], sizes)
    misses = view.outputs(predicted) - view.outputs(targets)
    held_out = HeldOut([misses[labels == fold] for fold in range(len(task.folds))])
    return Stack(view, members, _convex_weights(in_outputs, sizes), predicted, held_out)
