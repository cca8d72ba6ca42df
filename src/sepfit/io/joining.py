"""Joining tables of the same runs side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sepfit.errors import InputError
from sepfit.io.roles import names_runs
from sepfit.io.tables import read_table

# Names that pandas and R give to columns that had none.
_GENERIC = re.compile(r"[VX]?\d+")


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
        if len(table) < len(whole) == np.ptp(table.index) + 1:
            table = table.reindex(table.index[0] + np.arange(len(whole)))  # failed runs left empty lines
        if len(table) != len(whole):
            raise InputError(f"{paths[0]} has {len(whole)} runs, but {path} has {len(table)}.")
        if not table.attrs["has_header"]:
            table = table.set_axis([f"column {whole.shape[1] + k + 1}" for k in range(table.shape[1])], axis=1)
        elif any(other is not table and _is_twin(table, other) for other in tables):
            table = table.set_axis([f"{Path(path).stem}:{name}" for name in table.columns], axis=1)
        shared = list(table.columns.intersection(whole.columns))
        for name in shared:
            if names_runs(table, name) and table[name].is_unique and set(table[name]) == set(whole[name]):
                table = table.iloc[pd.Index(table[name]).get_indexer(whole[name])]
        table = table.set_axis(whole.index)
        for name in shared:
            if not table[name].equals(whole[name]):
                raise InputError(f"{paths[0]} and {path} both have a column {name!r}, with different values.")
        table = table.drop(columns=shared) if shared else table
        whole, sources[path] = pd.concat([whole, table], axis=1), list(table.columns)
    whole.attrs["outputs_come_last"] = tables[-1].attrs.get("outputs_come_last", False)
    shapes = {path: table.attrs["shape"] for path, table in zip(paths, tables, strict=True) if "shape" in table.attrs}
    return Joined(whole, sources, shapes)


def _is_twin(table: pd.DataFrame, other: pd.DataFrame) -> bool:
    """Say whether two tables use the same names for different things."""
    shared = table.columns.intersection(other.columns)
    is_generic = len(shared) > 0 and all(map(_GENERIC.fullmatch, table.columns[:100]))
    return is_generic or (np.array_equal(table.columns, other.columns) and not table.equals(other))
