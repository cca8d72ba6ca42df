"""Reading a table of runs from a file of any kind."""

import csv
import fnmatch
import os
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from sepfit.errors import InputError, listing
from sepfit.io.cells import is_number, read_column
from sepfit.io.layout import as_frame, require_size, with_names
from sepfit.io.text_rows import Row, text_rows
from sepfit.limits import MOST_SHEET_CELLS, MOST_TEXT_BYTES, require_at_most

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_table(path: str | os.PathLike[str], decimal: str | None = None) -> pd.DataFrame:
    """Read a table of runs.

    Parameters
    ----------
    path : str or path
        A text table (CSV, TSV, whitespace), a spreadsheet, or a Parquet or npy file; ``"-"`` is standard input.
    decimal : {".", ","}, optional
        The decimal mark, needed only where the numbers do not show it.

    Returns
    -------
    DataFrame
        One row for each run, indexed by its line in the file. Without a header, the columns are named
        ``column 1``, ``column 2`` and so on. An array with more than two axes is flattened, and ``attrs["shape"]``
        keeps the shape of one run.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    file = Path(path)
    try:
        if file.suffix.lower() == ".npy":
            return _array_frame(file)
        if file.suffix.lower() in (".parquet", ".pq"):
            return _parquet_frame(file)
        return as_frame(_sheet_rows(file) if file.suffix.lower() in _SPREADSHEETS else text_rows(_text(file)), decimal)
    except OSError as error:
        raise InputError(f"Cannot read the table {path}: {error.strerror or error}.") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def _text(path: Path) -> str:
    is_piped = str(path) == "-"
    require_at_most(0 if is_piped else path.stat().st_size, MOST_TEXT_BYTES, "It", "bytes")
    data = sys.stdin.buffer.read() if is_piped else path.read_bytes()
    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if found is None or "\0" in str(found):
        raise InputError("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV or xlsx.")
    return str(found)


def _array_frame(path: Path) -> pd.DataFrame:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise InputError(f"It is not an npy array of numbers ({error}).") from None
    if not array.ndim or not array.size or array.dtype.kind not in "fiubV":
        raise InputError(f"It holds an array of shape {array.shape} and type {array.dtype}, not rows of real numbers.")
    require_size(len(array), array.size // len(array))
    if array.dtype.kind == "V":
        return _typed_frame(pd.DataFrame(np.array(array).ravel()))
    flat = np.array(array, dtype=np.float32 if array.dtype == np.float32 else np.float64, order="C").reshape(
        len(array), -1
    )
    frame = pd.DataFrame(flat, pd.RangeIndex(1, len(flat) + 1, name="row"), copy=False)
    frame = with_names(frame, [""] * flat.shape[1], keeps_empty=True)
    if array.ndim > 2:
        frame.attrs["shape"] = array.shape[1:]
    return frame


def _parquet_frame(path: Path) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet

    try:
        with path.open("rb") as file:
            source = parquet.ParquetFile(file)
            require_size(source.metadata.num_rows, source.metadata.num_columns)
            frame = source.read().to_pandas()
    except ArrowException as error:
        raise InputError(f"It is not a readable Parquet file ({error}).") from None
    return _typed_frame(frame.reset_index() if any(frame.index.names) else frame)


def _typed_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Bring columns that know their types into the form that text gives: floats, or else text."""
    if frame.empty:
        raise InputError("It holds no rows of numbers.")

    def plain(column: pd.Series) -> np.ndarray:
        if column.dtype.kind in "fiub":
            return column.to_numpy(np.float64, na_value=np.nan)
        return read_column(["" if cell is None or cell is pd.NA else str(cell).strip() for cell in column], ".")

    columns = {position: plain(column) for position, (_, column) in enumerate(frame.items())}
    return with_names(
        pd.DataFrame(columns, pd.RangeIndex(1, len(frame) + 1, name="row")),
        [str(name).strip() for name in frame.columns],
    )


def _require_small_sheets(path: Path) -> None:
    """Refuse a workbook by its unpacked size and the ranges that it states, before its cells take any memory."""
    with zipfile.ZipFile(path) as archive:
        require_at_most(sum(item.file_size for item in archive.infolist()), MOST_TEXT_BYTES, "It", "bytes")
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as sheet:
                for letters, rows in re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096)):
                    columns = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters)))
                    corner = f"The sheet that reaches {letters.decode()}{rows.decode()}"
                    require_at_most(int(rows) * columns, MOST_SHEET_CELLS, corner, "cells")


def _sheet_rows(path: Path) -> list[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            _require_small_sheets(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"It is not a readable spreadsheet ({error}).") from None
    tables = {
        name: [Row(line, [str(cell).strip() for cell in cells]) for line, cells in enumerate(sheet, 1)]
        for name, sheet in sheets.items()
    }
    filled = {
        name: rows for name, rows in tables.items() if any(sum(map(is_number, row.first_cells)) > 1 for row in rows)
    }
    if len(filled) > 1:
        raise InputError(f"The sheets {listing(filled)} all hold numbers. Save the one with the runs by itself.")
    return next(iter((filled or tables).values()))
