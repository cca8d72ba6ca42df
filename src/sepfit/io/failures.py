"""Finding the runs that a solver marked as failed."""

import re

import numpy as np

from sepfit._types import Flags, Floats


def _is_marker(value: float) -> bool:
    return abs(value) > 1e30 or bool(re.fullmatch(r"-?(999+(\.9+|\.25)?|1e\+[1-9]\d+)", f"{value:.12g}"))


def marked_cells(outputs: Floats) -> Flags:
    """Flag the cells where one output holds a marker such as -999, well outside its other values."""
    flags = np.zeros(outputs.shape, dtype=bool)
    for column, values in enumerate(outputs.T):
        levels = np.unique(values[np.isfinite(values)])
        for marker, others in ((levels[0], levels[1:]), (levels[-1], levels[:-1])) if len(levels) > 4 else ():
            # Values of 1e30 can be real, but not beside others that are a million times smaller.
            gap = (1e6 if abs(marker) > 1e30 else 0.25) * np.ptp(others)
            flags[:, column] |= (values == marker) & (_is_marker(marker) and np.abs(others - marker).min() > gap)
    return flags


def marked_failed(outputs: Floats, inputs: Floats) -> Flags:
    """Flag the rows where every output holds one marker, such as -1, that no true run comes near."""
    failed = np.zeros(len(outputs), dtype=bool)
    is_level = outputs.min(axis=1) == outputs.max(axis=1)
    values = outputs[:, :: outputs.shape[1] // 100 + 1]
    for marker in np.unique(values[is_level, 0]):
        is_usual = marker == -1 or _is_marker(marker)
        if not is_usual and (values.shape[1] < 2 or is_level.mean() > 0.6):
            continue
        rows = is_level & (values[:, 0] == marker)
        others = values[~rows & np.isfinite(values).all(axis=1)]
        if len(others) <= 2:
            continue
        is_far = ((others > 0).all(axis=0) & (marker < 0)) | (10 * np.abs(others) < abs(marker)).all(axis=0)
        if marker == 0:
            # No load gives no response, and a response may fade to nothing. A failure jumps there.
            nearest = np.sort(np.abs(others), axis=0)[:6]
            is_far = (nearest[0] > np.ptp(nearest, axis=0)) & (np.ptp(np.sign(others), axis=0) == 0)
            rows &= ~((inputs == 0) & (np.nanmax(np.abs(inputs), axis=0, initial=0) > 0)).any(axis=1)
        failed |= rows & is_far.any()
    return failed
