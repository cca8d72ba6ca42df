"""Cutting a text table into rows and cells."""

import csv
import re
from dataclasses import dataclass
from functools import cached_property

from sepfit.io.cells import is_number
from sepfit.limits import MOST_COLUMNS, MOST_ROWS, require_at_most

# The layout is read off this many rows, and the separator off this much of each.
SAMPLE, _SAMPLE_CHARACTERS = 200, 4000

# A spreadsheet's error values, such as #REF! and ####, start no comment.
_COMMENT = re.compile(r"\s*(?!#N/A|#NV\b|#[A-Z/0]+[!?]|#+[,;])(?:[#%!]+|//|```)\s*")
_COMMENT_AMONG_LABELS = re.compile(r"(?!#\d[\w-]*[,;\t])" + _COMMENT.pattern)
_LEADING_NUMBER = re.compile(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?([,;\s]|$)")
_SEPARATORS = ("\t", ";", ",", "|", " ")


@dataclass
class Row:
    """A line of a file, or a row of a sheet. Text is split only when its cells are asked for."""

    line: int
    content: str | list[str]
    separator: str = ""
    comment: bool = False

    @property
    def cells(self) -> list[str]:
        """All its cells."""
        return _split(self.content, self.separator) if isinstance(self.content, str) else self.content

    @cached_property
    def first_cells(self) -> list[str]:
        """Enough of its cells to tell what kind of row it is."""
        if isinstance(self.content, str) and len(self.content) > _SAMPLE_CHARACTERS:
            return _split(self.content[:_SAMPLE_CHARACTERS], self.separator)[:-1][:100]
        return self.cells[:100]

    @property
    def is_empty(self) -> bool:
        """Whether no cell holds anything."""
        return not (
            self.content.strip(f' \t"\xa0{self.separator}') if isinstance(self.content, str) else any(self.content)
        )


def text_rows(text: str) -> list[Row]:
    """Return a text's rows, with the separator that finds the most numbers."""
    require_at_most(max(text.count("\n"), text.count("\r")) - SAMPLE, MOST_ROWS, "It", "rows")
    lines = text.rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    starts = (line[:_SAMPLE_CHARACTERS] for line in lines[: 10 * SAMPLE])
    # Where no row starts with a number, #4 is a label or a run's name, and not a run that was commented out.
    comment = _COMMENT if any(map(_LEADING_NUMBER.match, lines[: 10 * SAMPLE])) else _COMMENT_AMONG_LABELS
    sample = [line for line in starts if line.strip() and not comment.match(line)][:SAMPLE]

    def numbers_found(separator: str) -> int:
        # By length, so that cutting numbers at their decimal commas gains nothing.
        lengths = (len(cell) for line in sample for cell in _split(line, separator) if is_number(cell))
        return sum(lengths)

    present = [mark for mark in _SEPARATORS if 2 * sum(mark in line.strip() for line in sample) >= len(sample)]
    best = max(map(numbers_found, present), default=0)
    # Text cells hide a few digits, so a true separator wins over spaces unless it finds far fewer numbers.
    separator = next((mark for mark in present if numbers_found(mark) >= 0.7 * best), ",")
    if separator != " ":
        require_at_most(max(line.count(separator) for line in lines[:SAMPLE]) + 1, MOST_COLUMNS, "It", "columns")
    if '"' in text:
        _join_quoted_lines(lines, separator)
    rows = []
    for number, line in enumerate(lines, 1):
        marker = comment.match(line)
        rows.append(Row(number, line[marker.end() :] if marker else line, separator, bool(marker)))
    if separator == " ":
        width = next((len(row.cells) for row in reversed(rows) if not (row.is_empty or row.comment)), 0)
        rows[:SAMPLE] = [
            row if all(map(is_number, row.first_cells)) else _rejoin_names(row, width) for row in rows[:SAMPLE]
        ]
    return rows


def _join_quoted_lines(lines: list[str], separator: str) -> None:
    """Move the rest of a quoted cell that holds line breaks up to its first line, and leave empty lines."""
    opening = re.compile(rf'(^|{re.escape(separator)})"[^"]*$')
    for first, line in enumerate(lines):
        if line.count('"') % 2 and opening.search(line.replace('""', "")) and not _COMMENT.match(line):
            for last in range(first + 1, min(first + 50, len(lines))):
                if (joined := " ".join(lines[first : last + 1])).count('"') % 2 == 0:
                    lines[first : last + 1] = [joined, *[""] * (last - first)]
                    break


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _rejoin_names(row: Row, width: int) -> Row:
    """In aligned columns, a name may hold single spaces."""
    if len(row.cells) <= width:
        return row
    text = str(row.content).strip()
    for cells in (re.split(r"\s{2,}|\t", text), re.split(r"\s+(?![\s(\[])", text)):
        if len(cells) == width:
            return Row(row.line, cells, row.separator, row.comment)
    return row
