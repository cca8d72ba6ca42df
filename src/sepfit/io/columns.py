"""Finding a table's columns by name, glob or position, and reading them as numbers."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from sepfit.errors import InputError, listing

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


def select(columns: Sequence[str], patterns: Sequence[str], option: str) -> list[str]:
    """Return the columns that some names, globs or 1-based positions (``3`` or ``3-7``) stand for."""
    chosen = []
    for pattern in patterns:
        found = named(columns, pattern)
        if not found and (span := re.fullmatch(r"(\d+)(?:-(\d+))?", pattern)):
            first, last = int(span[1]), int(span[2] or span[1])
            found = list(columns[first - 1 : last]) if 1 <= first <= last <= len(columns) else []
        # Brackets belong to units, so only * and ? are wild.
        glob = _loosely(pattern).replace("[", "[[]")
        found = found or [column for column in columns if fnmatchcase(_loosely(column), glob)]
        if not found:
            raise InputError(f"{option} {pattern!r} matches no column. The table has {listing(columns, 30)}.")
        chosen += found
    return list(dict.fromkeys(chosen))


def numeric(table: pd.DataFrame, columns: Sequence[str], allow_empty: bool = False) -> pd.DataFrame:
    """Return some columns as floats, or name the first cell that is not a finite number."""
    for name in columns:
        column = table[name]
        if column.dtype.kind != "f":
            for line, cell in column.items():
                if isinstance(cell, str):
                    raise InputError(f"Column {name!r} holds {cell!r} in line {line}, which is not a number.")
        bad = ~np.isfinite(column.to_numpy(dtype=np.float64))
        if bad.any() and not allow_empty:
            raise InputError(f"Column {name!r} is empty, NaN or infinite in line {listing(table.index[bad])}.")
    return table[list(columns)].astype(np.float64)


def inputs_for(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return a model's inputs from a table: by name, or in order where the table has just those and no header."""
    columns = list(table.columns)
    if len(columns) == len(names) and set(columns) <= set(table.attrs.get("unnamed", ())):
        return numeric(table, columns).set_axis(list(names), axis=1)
    found = [named(columns, name) for name in names]
    uses = [column for match in found for column in match]
    missing = [
        name
        for name, match in zip(names, found, strict=True)
        if not match or (match != [name] and uses.count(match[0]) > 1)
    ]
    if missing:
        raise InputError(f"The table lacks the inputs {listing(missing)}. It has {listing(columns, 30)}.")
    return numeric(table, uses).set_axis(list(names), axis=1)
