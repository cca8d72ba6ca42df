"""Joining tables of the same runs side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from sepfit.errors import InputError
from sepfit.io.ids import names_runs
from sepfit.io.tables import read_table

# Names that pandas and R give to columns that had none.
_GENERIC = re.compile(r"[VX]?\d+")
_ID_COLUMNS = 10


@dataclass(frozen=True)
class Joined:
    """The whole table, the columns that each file brought, and the shape of a run in files that have one."""

    table: pd.DataFrame
    sources: dict[str, list[str]]
    shapes: dict[str, tuple[int, ...]]


def read_joined(paths: Sequence[str], decimal: str | None) -> Joined:
    """Read tables and join them: by an id that they share, or else row by row."""
    tables = [read_table(path, decimal) for path in paths]
    whole, sources = tables[0], {paths[0]: list(tables[0].columns)}
    for path, table in zip(paths[1:], tables[1:], strict=True):
        if not table.attrs["has_header"]:
            table = table.set_axis([f"column {whole.shape[1] + k + 1}" for k in range(table.shape[1])], axis=1)
        elif any(other is not table and _is_twin(table, other) for other in tables):
            table = table.set_axis([f"{Path(path).stem}:{name}" for name in table.columns], axis=1)
        aligned = _aligned(table, whole)
        if len(aligned) != len(whole):
            raise InputError(f"{paths[0]} has {len(whole)} runs, but {path} has {len(table)}.")
        table = aligned.set_axis(whole.index)
        shared = list(table.columns.intersection(whole.columns))
        for name in shared:
            if (table[name].notna() & (table[name] != whole[name])).any():
                raise InputError(f"{paths[0]} and {path} both have a column {name!r}, with different values.")
        table = table.drop(columns=shared) if shared else table
        whole, sources[path] = pd.concat([whole, table], axis=1), list(table.columns)
    whole.attrs["outputs_come_last"] = tables[-1].attrs.get("outputs_come_last", False)
    shapes = {path: table.attrs["shape"] for path, table in zip(paths, tables, strict=True) if "shape" in table.attrs}
    return Joined(whole, sources, shapes)


def _aligned(table: pd.DataFrame, whole: pd.DataFrame) -> pd.DataFrame:
    """Return a table's rows in the order of the runs so far, with empty ones for the runs that it lacks."""
    shared = table.columns.intersection(whole.columns)[:_ID_COLUMNS]
    own, theirs = (
        [name for name in (*shared, *part.columns[:_ID_COLUMNS]) if part[name].is_unique and names_runs(part, name)]
        for part in (table, whole)
    )
    for name, other in sorted(product(own, theirs), key=lambda pair: pair[0] != pair[1]):
        places = pd.Index(whole[other]).get_indexer(table[name])
        # A shorter table that counts its own rows does not say which runs it lacks.
        if places.min() >= 0 and (len(table) == len(whole) or places.max() >= len(table)):
            return table.set_index(name).reindex(whole[other])
    if len(table) < len(whole) == np.ptp(table.index) + 1:
        return table.reindex(table.index[0] + np.arange(len(whole)))  # failed runs left empty lines
    if len(table) == len(whole) + 1 and not table.attrs["has_header"] and _is_even(table.iloc[0]):
        return table.iloc[1:]  # the times along a curve head its columns
    return table


def _is_even(row: pd.Series) -> bool:
    steps = np.diff(row.to_numpy()) if row.dtype.kind == "f" else np.empty(0)
    return len(steps) > 3 and bool(np.ptp(steps) < 0.02 * np.abs(steps).max())


def _is_twin(table: pd.DataFrame, other: pd.DataFrame) -> bool:
    """Say whether two tables use the same names for different things."""
    shared = table.columns.intersection(other.columns)
    is_generic = len(shared) > 0 and all(map(_GENERIC.fullmatch, table.columns[:100]))
    return is_generic or (np.array_equal(table.columns, other.columns) and not table.equals(other))
