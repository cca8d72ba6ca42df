"""Calibrating a fit's error bars on its held-out errors."""

from dataclasses import replace

import numpy as np

from sepfit._types import Floats
from sepfit.solvers.folds import Fold
from sepfit.solvers.kriging import Kriging
from sepfit.solvers.task import Outcome, Task
from sepfit.solvers.warps import View
from sepfit.space import Space
from sepfit.uncertainty import Uncertainty

# The bars are conditioned on at most this many runs, which bounds the cost of a prediction.
_MOST_POINTS = 800


def calibrate(view: View, kriging: Kriging, predicted: Floats, errors: Floats) -> Uncertainty:
    """Return error bars, given the predicted targets and the output's errors on the folds' held-out runs."""
    task, count = view.task, len(view.task.targets)
    rows = task.held_out_rows
    known = np.sort(task.rng().permutation(count)[:_MOST_POINTS])
    nuggets = kriging.nugget / task.weights_at(known) ** 2
    bars = Uncertainty(kriging.kernel(), task.points[known], nuggets)
    variances, is_known = bars.kriging_variances(task.points[rows]), np.isin(rows, known)
    variances[is_known] = bars.leave_one_out_variances()[np.searchsorted(known, rows[is_known])]
    return bars.calibrated(errors, variances, view.slopes(predicted) / view.spread)


def with_error_bars(view: View, kriging: Kriging) -> Outcome:
    """Fit and validate a kernel on the plain scale."""
    outcome = kriging.outcome(view.task)
    errors = np.concatenate(outcome.held_out.errors)
    return replace(outcome, uncertainty=calibrate(view, kriging, np.zeros(len(errors)), errors))


def bars_from_runs(space: Space, rows: Floats, outputs: Floats, errors: Floats) -> Uncertainty:
    """Return error bars for a model that was fitted without a kernel, given its runs and held-out errors."""
    task, spread = Task.of_runs(space, rows, outputs), float(np.nanstd(outputs))
    errors = errors[~np.isnan(outputs)]
    held_out = np.flatnonzero(~np.isnan(errors))
    view = View.plain(replace(task, folds=[Fold(task.folds[0].fitted, held_out)]))
    kriging = Kriging.start("gaussian", task, view.bends).screened(task)
    bars = calibrate(view, kriging, task.targets[held_out], errors[held_out] / (spread or 1.0))
    return replace(bars, size=bars.size * spread)
