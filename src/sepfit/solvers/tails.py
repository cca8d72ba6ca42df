"""Checking a fit where validation cannot: in the tails of inputs that have no sharp bounds."""

import numpy as np

from sepfit.solvers.task import Outcome, Task

# A fit this precise has found the true form, and may be trusted to grow.
_PRECISE = 0.01
# How many times the output's range a prediction must stray to count as wild.
_WILD = 5.0


def runs_wild(task: Task, outcome: Outcome) -> bool:
    """Say whether a fit explodes at runs that are pushed a little further into the tails.

    Several inputs in their tails at once multiply their end slopes, and a few hundred runs may hold no such case.
    """
    has_tails = np.array([item.law.name != "uniform" and not item.categories for item in task.space.inputs])
    if not has_tails.any() or outcome.held_out.rmse < _PRECISE:
        return False
    rng = task.rng(3)
    # Half the probes start from the most outlying runs.
    offsets = (task.points - np.median(task.points, axis=0)) * has_tails
    outlying = np.argsort(-np.abs(offsets).sum(axis=1))[:20]
    rows = np.concatenate([rng.choice(outlying, 1000), rng.integers(len(offsets), size=1000)])
    probes = task.points[rows] + offsets[rows] * rng.uniform(0, 0.5, (len(rows), len(has_tails)))
    values = outcome.transform(outcome.offset + sum((train(probes) for train in outcome.trains), np.zeros(len(rows))))
    return bool(
        np.abs(values - values.clip(task.targets.min(), task.targets.max())).max() > _WILD * np.ptp(task.targets)
    )
