"""Finding a table's columns by name, glob or position, and reading them as numbers."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from sepfit.errors import InputError, listing, rows_of

_UNIT = re.compile(r"(?<=\S)(?:\s*\[.*\]|\s+\(.*\))$")


def _loosely(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().lstrip("'").split())


def _without_unit(name: str) -> str:
    return _UNIT.sub("", _loosely(name))


def _unit(name: str) -> list[str]:
    # A capital matters here: MPa is not mPa.
    return [unit.strip() for unit in _UNIT.findall(name.strip())]


def named(columns: Sequence[str], name: str) -> list[str]:
    """Return the columns with this name, ignoring letter case and spaces, then the columns' units."""
    # A unit may be missing on one side, but never differ: mm is not m.
    tests: tuple[Callable[[str], bool], ...] = (
        lambda column: column == name,
        lambda column: _loosely(column) == _loosely(name) and _unit(column) == _unit(name),
        lambda column: _without_unit(column) == _without_unit(name) and bool(_unit(column)) != bool(_unit(name)),
    )
    matches = next((found for test in tests if (found := list(filter(test, columns)))), [])
    if len(matches) > 1:
        raise InputError(f"{name!r} could mean any of the columns {listing(matches)}.")
    return matches


def select(
    columns: Sequence[str], patterns: Sequence[str], option: str, sets: Mapping[str, list[str]] | None = None
) -> list[str]:
    """Return the columns that some names, globs, 1-based positions (``3`` or ``3-7``) or named sets stand for."""
    chosen = []
    for pattern in patterns:
        found = (sets or {}).get(pattern) or named(columns, pattern)
        if not found and (span := re.fullmatch(r"(\d+)(?:-(\d*))?", pattern)):
            first, last = int(span[1]), len(columns) if span[2] == "" else int(span[2] or span[1])
            found = list(columns[first - 1 : last]) if 1 <= first <= last <= len(columns) else []
        # Brackets belong to units, so only * and ? are wild.
        glob = _loosely(pattern).replace("[", "[[]")
        found = found or [column for column in columns if fnmatchcase(_loosely(column), glob)]
        if not found:
            raise InputError(f"{option} {pattern!r} matches no column. The table has {listing(columns, 30)}.")
        chosen += found
    return list(dict.fromkeys(chosen))


def numeric(table: pd.DataFrame, columns: Sequence[str], allow_empty: bool = False, hint: str = "") -> pd.DataFrame:
    """Return some columns as floats, or name the first cell that is not a finite number."""
    places = table.columns.get_indexer(list(columns))
    # A span of columns needs no copy, which counts for a field.
    part = table.iloc[:, slice(places[0], places[-1] + 1) if len(places) and np.all(np.diff(places) == 1) else places]
    if len((texts := part.select_dtypes(exclude="floating")).columns):
        for name, column in texts.items():
            for position, cell in enumerate(column):
                if isinstance(cell, str):
                    raise InputError(
                        f"Column {name!r} holds {cell!r} in {rows_of(table, [position])}, which is not a number.{hint}"
                    )
        part = part.astype(np.float64)
    if not allow_empty and (bad := ~np.isfinite(part.to_numpy())).any():
        column = bad.any(axis=0).argmax()
        raise InputError(f"Column {columns[column]!r} is empty, NaN or infinite in {rows_of(table, bad[:, column])}.")
    return part


def numbers_and_labels(
    table: pd.DataFrame, columns: Sequence[str], labelled: Collection[str], hint: str = ""
) -> pd.DataFrame:
    """Return some columns as floats, but for those that hold labels."""
    for name in labelled:
        if name in columns and (is_empty := table[name].isna().to_numpy()).any():
            raise InputError(f"Column {name!r} is empty, or has a word for no value, in {rows_of(table, is_empty)}.")
    numbers = numeric(table, [name for name in columns if name not in labelled], hint=hint)
    return pd.concat([numbers, table[[name for name in columns if name in labelled]]], axis=1)[list(columns)]


def inputs_for(table: pd.DataFrame, names: Sequence[str], labelled: Collection[str] = ()) -> pd.DataFrame:
    """Return a model's inputs from a table: by name, or in order where the table has just those and no header."""
    uses = columns = list(table.columns)
    if len(columns) != len(names) or table.attrs.get("has_header", True):
        found = [named(columns, name) for name in names]
        uses = [column for match in found for column in match]
        missing = [
            name
            for name, match in zip(names, found, strict=True)
            if not match or (match != [name] and uses.count(match[0]) > 1)
        ]
        if missing:
            raise InputError(f"The table lacks the inputs {listing(missing)}. It has {listing(columns, 30)}.")
    texts = [column for column, name in zip(uses, names, strict=True) if name in labelled]
    return numbers_and_labels(table, uses, texts).set_axis(list(names), axis=1)
