"""Telling the columns that name or number the runs from those that are inputs."""

import re

import numpy as np
import pandas as pd

_RUN = r"run|case|sample|trial|eval|design|dp|row|job|sim|simulation|experiment"
_NUMBER = r"id|idx|index|no|nr"
_SURE_NAME = re.compile(rf"({_NUMBER}|#|unnamed: 0|({_RUN})[\W_]?({_NUMBER}|#|num\w*|order|point)?)\.?")
# Such a name may also be an input's: a Reynolds no., or a pipe's ID.
_LIKELY_NAME = re.compile(rf".*[\W_]({_NUMBER})\.?|iteration")


def names_runs(table: pd.DataFrame, name: str) -> bool:
    """Say whether a column names or numbers the runs."""
    column = table[name].dropna()
    count = column.nunique()
    if column.dtype.kind != "f":
        if not all(isinstance(cell, str) for cell in column):
            return 2 * count > len(column) and bool(_SURE_NAME.fullmatch(name.casefold()))
        return 2 * count > len(column) + 3 or count == len(column) or (count > 20 and _is_serial(column.unique()))
    if 2 * count <= len(column) or (column % 1 != 0).any():
        return False
    is_first, is_rising = name == table.columns[0] and len(table.columns) > 2, column.is_monotonic_increasing
    # pandas leaves its index without a heading.
    is_index = table.attrs.get("has_header") and re.fullmatch(r"column \d+", name) and count == len(column)
    if is_index or _SURE_NAME.fullmatch(name.casefold()):
        return True
    if _LIKELY_NAME.fullmatch(name.casefold()):
        return is_rising or np.ptp(column) < 2 * count
    return is_first and is_rising and column.min() in (0, 1) and np.ptp(column) == len(column) - 1


def _is_serial(cells: np.ndarray) -> bool:
    """Say whether texts differ only by a number that counts up from 0 or 1, as "Job-1" and "Job-2" do."""
    numbers = [int(found[0][:18]) if (found := re.findall(r"\d+", cell)[-1:]) else -1 for cell in cells]
    return (
        len({re.sub(r"\d+", "", cell) for cell in cells}) == 1
        and min(numbers) in (0, 1)
        and max(numbers) < 2 * len(cells)
    )
