"""Finding the header and the runs among a table's rows."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from sepfit._types import Floats
from sepfit.errors import InputError, listing
from sepfit.io.cells import decimal_mark, is_missing, is_number, read_column
from sepfit.io.text_rows import SAMPLE, Row
from sepfit.limits import MOST_CELLS, MOST_COLUMNS, MOST_ROWS, require_at_most

# What shows that Dakota, COMSOL or Ansys Workbench wrote a table. They put responses after the parameters.
_SOLVER = re.compile(r"eval_id\b|Version\W+COMSOL|P\d+ - ")


def as_frame(rows: list[Row], decimal: str | None) -> pd.DataFrame:
    """Return the runs under their columns' names, indexed by line."""
    rows = [row for row in rows if not row.is_empty]
    first, numeric = _first_run(rows)
    runs = [row for row in rows[first:] if not row.comment]
    if not runs:
        raise InputError("It holds no rows of numbers.")
    sample = [row.cells for row in runs[: max(SAMPLE * 1000 // len(runs[0].cells), 3)][:SAMPLE]]
    width = Counter(map(len, sample)).most_common(1)[0][0]
    require_size(len(runs), width)
    names = _names(rows[:first], width, numeric)
    header = next((row.content for row in reversed(rows[:first]) if not row.comment), None)
    runs = [row for row in runs if row.content != header]  # files that were joined end to end
    values = _plain_numbers(runs, sample, width, decimal)
    frame = pd.DataFrame(_any_cells(runs, width, decimal) if values is None else values, copy=False)
    frame.index = pd.Index([row.line for row in runs], name="line")
    frame = with_names(frame, names)
    frame.attrs["outputs_come_last"] = any(_SOLVER.search(" ".join(row.first_cells)) for row in rows[:first])
    return frame


def require_size(rows: int, columns: int) -> None:
    """Refuse a table beyond the limits."""
    require_at_most(rows, MOST_ROWS, "It", "rows")
    require_at_most(columns, MOST_COLUMNS, "It", "columns")
    require_at_most(rows * columns, MOST_CELLS, "It", "cells")


def with_names(frame: pd.DataFrame, names: list[str], keeps_empty: bool = False) -> pd.DataFrame:
    """Name a frame's columns; those without a name by their position. By default they go if they are empty too."""
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}.")
    frame.columns = pd.Index([name or f"column {position}" for position, name in enumerate(names, 1)], dtype=object)
    if not (keeps_empty or all(names)):
        is_used = np.array(names, dtype=bool) | frame.iloc[:1].notna().any().to_numpy()
        is_used[~is_used] = frame.loc[:, ~is_used].notna().any()
        frame = frame if is_used.all() else frame.loc[:, is_used]
    frame.attrs["has_header"] = any(names)
    return frame


def _first_run(rows: list[Row]) -> tuple[int, list[int]]:
    """Return the place of the first run, and the first columns that hold numbers."""
    sample = [row for row in rows[: 10 * SAMPLE] if not row.comment][:SAMPLE]
    counts = Counter(column for row in sample for column, cell in enumerate(row.first_cells) if is_number(cell))
    if not counts:
        raise InputError("It holds no rows of numbers.")
    numeric = [column for column, count in counts.items() if 2 * count >= max(counts.values())]

    def is_run(row: Row) -> bool:
        cells = [row.first_cells[column] if column < len(row.first_cells) else "" for column in numeric]
        found, texts = sum(map(is_number, cells)), sum(not (is_number(cell) or is_missing(cell)) for cell in cells)
        return not row.comment and found > 0 and found >= texts and (2 * found > len(cells) or not texts)

    first = next((index for index, row in enumerate(rows) if is_run(row)), len(rows))
    # A first run with bad cells is neither a header nor a row of units.
    while first > 1 and _is_damaged_run(rows[first - 2], rows[first - 1], numeric):
        first -= 1
    if (
        first + 1 < len(rows)
        and not any(not row.comment for row in rows[:first])
        and _is_header(*rows[first : first + 2])
    ):
        first += 1
    return first, numeric


def _is_damaged_run(above: Row, row: Row, numeric: list[int]) -> bool:
    cells = row.first_cells
    if row.comment or len(cells) != len(above.first_cells) or not all(above.first_cells[1:]) or _is_axis(cells):
        return False
    return any(is_number(cell) and cell != "1" for column, cell in enumerate(cells) if column in numeric)


def _is_axis(cells: list[str]) -> bool:
    """Say whether the numbers among some cells rise or fall throughout, as the times along a curve do."""
    numbers = read_column([cell.replace(",", ".") for cell in cells if is_number(cell)], ".")
    steps = np.diff([number for number in numbers if not isinstance(number, str)])
    return len(steps) > 3 and bool(np.all(steps > 0) or np.all(steps < 0))


def _is_header(row: Row, following: Row) -> bool:
    """Say whether a row of mostly numbers names the columns, as pandas' 0, 1, 2 or the times along a curve do."""
    cells, below = row.first_cells, following.first_cells
    counted = [str(position) for position in range(len(cells))]
    if cells in (counted, ["", *counted[:-1]]):
        return not all(cell.lstrip("-").isdigit() for cell in below)
    is_name = [
        not (is_number(cell) or is_missing(cell)) and is_number(other)
        for cell, other in zip(cells, below, strict=False)
    ]
    return any(is_name) and _is_axis(cells)


def _plain_numbers(runs: list[Row], sample: list[list[str]], width: int, decimal: str | None) -> Floats | None:
    """Read the common table of nothing but plain numbers in one call, or return None for any other."""
    separator = runs[0].separator
    try:
        if not separator or (decimal or decimal_mark(sample, range(len(sample)), separator)) != ".":
            return None
        lines: list[Any] = [row.content for row in runs]
        values = np.loadtxt(lines, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
    except (ValueError, TypeError):
        return None
    return values if values.shape == (len(runs), width) else None


def _any_cells(runs: list[Row], width: int, decimal: str | None) -> Any:
    cells, separator = [], runs[0].separator
    for row in runs:
        cells.append(own := row.cells)
        if len(own) < width or any(own[width:]):
            raise InputError(f"Line {row.line} has {len(own)} cells, but the other rows have {width}.")
    mark = decimal or (decimal_mark(cells, [row.line for row in runs], separator) if separator else ".")
    if width > max(len(runs), 1000):
        # A field's table is quicker to read along its rows.
        return pd.DataFrame(np.array([read_column(own[:width], mark) for own in cells])).infer_objects()
    return dict(enumerate(read_column(column, mark) for column in zip(*(own[:width] for own in cells), strict=True)))


def _names(above: list[Row], width: int, numeric: list[int]) -> list[str]:
    """Return the columns' names from the rows above the runs; empty where there is none."""

    def is_header(row: Row) -> bool:
        cells = row.cells
        named = sum(bool(cells[column]) for column in numeric if column < len(cells))
        return len(cells) >= width and not any(cells[width:]) and (2 * named > len(numeric) or named > 1)

    written = [row for row in above if not row.comment]
    headers = [row for row in written if is_header(row)] or [row for row in above if is_header(row)][-1:]
    if not headers:
        if written and sum(map(bool, written[-1].cells)) > 1:
            row = written[-1]
            raise InputError(
                f"The header in line {row.line} has {len(row.cells)} names, but the rows have {width} cells."
            )
        return [""] * width
    names = headers[-1].cells[:width]
    if (
        len(headers) > 1
        and headers[-2].line == headers[-1].line - 1
        and all(headers[-2].first_cells[k] for k in numeric)
        and (len(set(headers[-2].cells)) >= width or len(set(names)) < width)  # else it groups the columns
    ):
        pairs = zip(headers[-2].cells, names, strict=False)
        names = [
            f"{name} [{unit.strip('[]()')}]" if unit.strip("[]()-") and f"[{unit.strip('[]()')}]" not in name else name
            for name, unit in pairs
        ]
    # Ansys Workbench heads its columns P1, P2, ... and spells them out in a comment.
    spelled = (re.fullmatch(r"(P\d+) - (.+)", cell) for row in above if row.comment for cell in row.cells)
    aliases = {match[1]: match[2] for match in spelled if match}
    return [aliases.get(name, name) for name in names]
