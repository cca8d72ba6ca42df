"""Finding the header and the runs in a text table or a spreadsheet."""

import csv
import os
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from sepfit.errors import InputError, listing
from sepfit.io.cells import decimal_mark, is_missing, is_number, read_column

# A spreadsheet's error values, such as #REF! and ####, start no comment.
_COMMENT = re.compile(r"\s*(?!#N/A|#NV\b|#[A-Z/0]+[!?]|#+[,;])(?:[#%!]+|//|```)\s*")
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_SAMPLE = 200


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]
    comment: bool = False


def read_table(path: str | os.PathLike[str], decimal: str | None = None) -> pd.DataFrame:
    """Read a table of runs.

    Parameters
    ----------
    path : str or path
        A text table (CSV, TSV, whitespace) or a spreadsheet; ``"-"`` is standard input.
    decimal : {".", ","}, optional
        The decimal mark, needed only where the numbers do not show it.

    Returns
    -------
    DataFrame
        One row for each run, indexed by its line in the file. Without a header, the columns are named
        ``column 1``, ``column 2`` and so on.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    try:
        if Path(path).suffix.lower() in _SPREADSHEETS:
            return _frame(_sheet_rows(Path(path)), "", decimal)
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
        if text is None or "\0" in str(text):
            raise InputError("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV or xlsx.")
        return _frame(*_text_rows(str(text)), decimal)
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror}.") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _sheet_rows(path: Path) -> list[_Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"It is not a readable spreadsheet ({error}).") from None
    tables = {
        name: [_Row(line, [str(cell).strip() for cell in cells]) for line, cells in enumerate(sheet, 1)]
        for name, sheet in sheets.items()
    }
    filled = {name: rows for name, rows in tables.items() if any(sum(map(is_number, row.cells)) > 1 for row in rows)}
    if len(filled) > 1:
        raise InputError(f"The sheets {listing(filled)} all hold numbers. Save the one with the runs by itself.")
    return next(iter((filled or tables).values()))


def _text_rows(text: str) -> tuple[list[_Row], str]:
    lines = re.split(r"\r\n|\r|\n", text.rstrip("\x1a"))
    sample = [line for line in lines[: 10 * _SAMPLE] if line.strip() and not _COMMENT.match(line)][:_SAMPLE]

    def numbers_found(separator: str) -> int:
        # By length, so that cutting numbers at their decimal commas gains nothing.
        lengths = (len(cell) for line in sample for cell in _split(line, separator) if is_number(cell))
        return sum(lengths)

    present = [mark for mark in _SEPARATORS if 2 * sum(mark in line.strip() for line in sample) >= len(sample)]
    best = max(map(numbers_found, present), default=0)
    # Text cells hide a few digits, so a true separator wins over spaces unless it finds far fewer numbers.
    separator = next((mark for mark in present if numbers_found(mark) >= 0.7 * best), ",")
    rows = []
    for number, line in enumerate(lines, 1):
        marker = _COMMENT.match(line)
        rows.append(_Row(number, _split(line[marker.end() :] if marker else line, separator), bool(marker)))
    if separator == " ":
        rows = [_rejoin_names(row, lines[row.line - 1], rows) for row in rows[:_SAMPLE]] + rows[_SAMPLE:]
    return rows, separator


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _rejoin_names(row: _Row, line: str, rows: list[_Row]) -> _Row:
    """In aligned columns, a name may hold single spaces."""
    width = next((len(other.cells) for other in reversed(rows) if other.cells and not other.comment), 0)
    if len(row.cells) <= width:
        return row
    text = _COMMENT.sub("", line, 1) if row.comment else line
    for cells in (re.split(r"\s{2,}|\t", text.strip()), re.split(r"\s+(?![\s(\[])", text.strip())):
        if len(cells) == width:
            return _Row(row.line, cells, row.comment)
    return row


def _frame(rows: list[_Row], separator: str, decimal: str | None) -> pd.DataFrame:
    rows = [row for row in rows if any(row.cells)]
    sample = [row for row in rows if not row.comment][:_SAMPLE]
    counts = Counter(column for row in sample for column, cell in enumerate(row.cells) if is_number(cell))
    if not counts:
        raise InputError("It holds no rows of numbers.")
    numeric = [column for column, count in counts.items() if 2 * count >= max(counts.values())]

    def is_run(row: _Row) -> bool:
        cells = [row.cells[column] if column < len(row.cells) else "" for column in numeric]
        found, texts = (
            sum(map(is_number, cells)),
            sum(not (is_number(cell) or is_missing(cell)) for cell in cells),
        )
        return not row.comment and found > 0 and found >= texts and (2 * found > len(cells) or not texts)

    first = next((index for index, row in enumerate(rows) if is_run(row)), len(rows))
    if first == 0 and len(rows) > 1 and _counts_columns(rows[0], rows[1]):
        first = 1
    runs = [row for row in rows[first:] if not row.comment]
    if not runs:
        raise InputError("It holds no rows of numbers.")
    width = Counter(len(row.cells) for row in runs).most_common(1)[0][0]
    names = _names(rows[:first], width, numeric)
    header = next((row.cells for row in reversed(rows[:first]) if not row.comment), None)
    runs = [row for row in runs if row.cells != header]  # files that were joined end to end
    for row in runs:
        if len(row.cells) < width or any(row.cells[width:]):
            raise InputError(f"Line {row.line} has {len(row.cells)} cells, but the other rows have {width}.")
    cells, lines = [row.cells[:width] for row in runs], [row.line for row in runs]
    mark = decimal or (decimal_mark(cells, lines, separator) if separator else ".")
    columns = {
        name or f"column {position}": read_column(column, mark)
        for position, (name, column) in enumerate(zip(names, zip(*cells, strict=True), strict=True), 1)
        if name or any(column)
    }
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"More than one column is named {listing(repeated)}.")
    frame = pd.DataFrame(columns, index=pd.Index(lines, name="line"))
    frame.attrs["unnamed"] = [f"column {position}" for position, name in enumerate(names, 1) if not name]
    return frame


def _counts_columns(row: _Row, following: _Row) -> bool:
    """Say whether a row is the header 0, 1, 2, ... that pandas gives unnamed columns."""
    counted = [str(position) for position in range(len(row.cells))]
    return row.cells == counted and not all(cell.lstrip("-").isdigit() for cell in following.cells)


def _names(above: list[_Row], width: int, numeric: list[int]) -> list[str]:
    """Return the columns' names from the rows above the runs; empty where there is none."""

    def is_header(row: _Row) -> bool:
        named = sum(bool(row.cells[column]) for column in numeric if column < len(row.cells))
        return len(row.cells) >= width and not any(row.cells[width:]) and (2 * named > len(numeric) or named > 1)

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
    if len(headers) > 1 and headers[-2].line == headers[-1].line - 1 and all(headers[-2].cells[k] for k in numeric):
        pairs = zip(headers[-2].cells, names, strict=False)
        names = [f"{name} [{unit.strip('[]()')}]" if unit.strip("[]()-") else name for name, unit in pairs]
    # Ansys Workbench heads its columns P1, P2, ... and spells them out in a comment.
    spelled = (re.fullmatch(r"(P\d+) - (.+)", cell) for row in above if row.comment for cell in row.cells)
    aliases = {match[1]: match[2] for match in spelled if match}
    return [aliases.get(name, name) for name in names]
