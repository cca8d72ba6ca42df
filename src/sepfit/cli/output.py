"""Results for standard output; notes and progress for standard error."""

import csv
import io
import json
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sepfit.errors import InputError


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(text, file=sys.stderr)


def print_json(data: Any) -> None:
    """Print a result as JSON."""
    print(json.dumps(data, indent=2))


def print_columns(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print a small table for people: text to the left, numbers to the right."""
    texts = [
        list(header),
        *([f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    sides = ["<" if isinstance(cell, str) else ">" for cell in rows[0]]
    for row in texts:
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)).rstrip())


def write_bytes(data: bytes, path: Path | None, replace: bool) -> None:
    """Write to a file, whole or not at all, or else to standard output."""
    from sepfit.files import replacing

    if path is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    # A design is usually filled in with results, which are costly to lose.
    if not replace and path.is_file() and path.read_bytes() != data:
        raise InputError(f"{path} exists and holds something else. Remove it, or choose another name.")
    with replacing(path) as file:
        file.write(data)


def write_csv(names: Sequence[str], values: Any, path: Path | None, replace: bool = True) -> None:
    """Write a table as CSV, with every digit."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_kept_as_text, names))
    rows = values.tolist()
    writer.writerows((map(_kept_as_text, row) for row in rows) if values.dtype == object else rows)
    write_bytes(text.getvalue().encode(), path, replace)


def write_table(table: Any, path: Path | None) -> None:
    """Write a DataFrame of runs to make, but never over a file that holds something else."""
    write_csv(list(table.columns), table.astype(object).to_numpy(), path, replace=False)


def write_array(array: Any, path: Path) -> None:
    """Write an npy file, whole or not at all."""
    import numpy as np

    from sepfit.files import replacing

    with replacing(path) as file:
        np.save(file, array, allow_pickle=False)


def _kept_as_text(cell: Any) -> Any:
    """Put an apostrophe before text such as =1+1, which a spreadsheet would run."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def print_result(result: Any, as_json: bool, **extra: Any) -> None:
    """Print a study's result, and its notes."""
    if as_json:
        print_json(result.to_dict() | extra)
    else:
        print(result.text())
    for text in result.notes:
        note(text)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the library's progress messages: in place on a terminal, otherwise a line for each output."""
    from rich.console import Console
    from rich.text import Text

    console, start = Console(stderr=True), time.monotonic()

    class Display(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if done := getattr(record, "outputs_done", 0):
                total = getattr(record, "outputs", done)
                line = f"[{done}/{total}] {record.getMessage()} ({time.monotonic() - start:.0f} s)"
                console.print(Text(line), soft_wrap=True)
            elif record.levelno >= logging.WARNING:
                console.print(Text(record.getMessage()), soft_wrap=True)
            else:
                status.update(Text(record.getMessage()))

    logger, handler = logging.getLogger("sepfit"), Display()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with console.status("fitting") as status:
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
