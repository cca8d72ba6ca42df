"""Calibrating a fit's error bars on its held-out errors."""

import numpy as np

from sepfit._types import Floats
from sepfit.solvers.kriging import Kriging
from sepfit.solvers.warps import View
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
