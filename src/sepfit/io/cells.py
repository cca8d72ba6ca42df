"""Reading the numbers in a table's cells, however they are spelled."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from sepfit.errors import InputError

_MISSING = {"", "-", "--", "?", "na", "n/a", "nan", "-nan", "null", "none", "#n/a", "#nv", "<na>"}
_TRUTHS = {"false": 0.0, "true": 1.0}
_GROUPING = "'\u2019 \u00a0\u202f"
_TO_PLAIN = str.maketrans("\u2212dD", "-ee", _GROUPING)
_EXPONENT = r"(?:[eEdD][-+\u2212]?\d+)?"
_SPELLINGS = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    )
    for mark, other in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    """Say whether a cell stands for no value."""
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    """Say whether a cell is a number with either decimal mark."""
    return any(spelling.fullmatch(cell) for spelling in _SPELLINGS.values())


def decimal_mark(rows: Sequence[Sequence[str]], lines: Sequence[int], separator: str) -> str:
    """Return the decimal mark that the cells show, or say which cell could mean two things."""
    doubtful = None
    for row, line in zip(rows, lines, strict=True):
        for cell in row:
            if "," in cell or "." in cell:
                marks = [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(cell)]
                if len(marks) == 1:
                    return marks[0]
                if marks and ("," in cell) != (separator == ";"):
                    doubtful = doubtful or (line, cell)
    if doubtful:
        raise InputError(
            f"Line {doubtful[0]}: {doubtful[1]!r} could have a decimal mark or a thousands separator. "
            "Say which mark is the decimal one, with --decimal (or decimal=)."
        )
    return "," if separator == ";" else "."


def read_column(cells: Sequence[str], mark: str) -> Any:
    """Return a column as floats, or as objects where some cells are text."""
    if mark == "." and "_" not in "".join(cells):  # float() would read 1_2 as 12
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            pass
    spelling, other = _SPELLINGS[mark], "," if mark == "." else "."

    def read(cell: str) -> float | str:
        if spelling.fullmatch(cell):
            return float(cell.translate(_TO_PLAIN).replace(other, "").replace(mark, "."))
        return np.nan if is_missing(cell) else cell

    values = [read(cell) for cell in cells]
    if not any(value == value for value in values if not isinstance(value, str)):
        words = {cell.lower() for cell in set(cells)}
        if words <= {*_TRUTHS, ""}:
            return np.array([_TRUTHS.get(cell.lower(), np.nan) for cell in cells])
        # Among labels, "none" is a label. An apostrophe only kept a spreadsheet from running it.
        if "none" in words or not words <= _MISSING:
            values = [re.sub("^'(?=[-=+@])", "", cell) if cell and cell.lower() != "nan" else np.nan for cell in cells]
    return np.array(values, dtype=object if any(isinstance(value, str) for value in values) else np.float64)
