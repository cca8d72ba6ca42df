"""Deciding which columns of a table are inputs, and which runs failed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sepfit._types import Flags, Floats
from sepfit.errors import InputError, listing
from sepfit.io.columns import numeric, select
from sepfit.solvers.folds import linear_errors, make_folds

_ID_NAME = re.compile(
    r"(.*[\W_])?(id|idx|index|no|nr)\.?|#|run|case|sample|trial|eval|design|dp|row|(run|case).?(id|num\w*)|unnamed: 0"
)
# An input is never this predictable from the others, but an output can be.
_PLAIN_ERROR = 0.02


@dataclass(frozen=True)
class Roles:
    """A table's inputs and outputs, with NaN for the outputs of failed runs, and notes for the user."""

    inputs: pd.DataFrame
    outputs: pd.DataFrame
    notes: list[str]


def assign_roles(table: pd.DataFrame, outputs: Sequence[str], inputs: Sequence[str]) -> Roles:
    """Pick the outputs and inputs that the user named; without named inputs, take the columns that remain."""
    columns, notes = list(table.columns), []
    output_names = select(columns, outputs, "-y")
    y = numeric(table, output_names, allow_empty=True)
    if inputs:
        chosen = select(columns, inputs, "-x")
        if both := [name for name in output_names if name in chosen]:
            raise InputError(f"{listing(both)} cannot be both an input (-x) and an output (-y).")
        input_names = [name for name in columns if name in chosen]
    else:
        input_names = [name for name in columns if name not in output_names and not _is_label(table, name)]
    if not input_names:
        raise InputError("No column is left to be an input.")
    y = y.where(np.isfinite(y))
    y[_marked_failed(y.to_numpy())] = np.nan
    failed: dict[str, list[str]] = {}
    for name in output_names:
        if y[name].count() < 2:
            raise InputError(f"Output {name!r} has a value in fewer than two runs.")
        failed.setdefault(listing(table.index[y[name].isna()], 30), []).append(name)
    notes += [f"Failed runs, left out of {listing(names)}: line {lines}" for lines, names in failed.items() if lines]
    usable = y.notna().any(axis=1)
    x = numeric(table[usable], input_names)
    if not inputs and (derived := _derived_columns(x)):
        raise InputError(
            f"{listing(derived)} can be computed from the columns to the left, as an output can. "
            "Name the inputs with -x, or ask for it with -y."
        )
    notes.insert(0, f"{len(x)} runs. Inputs: {listing(input_names, 60)}. Outputs: {listing(output_names, 30)}.")
    if unused := [name for name in columns if name not in (*input_names, *output_names)]:
        notes.insert(1, f"Columns left out: {listing(unused, 30)}.")
    return Roles(x, y[usable], notes)


def _is_label(table: pd.DataFrame, name: str) -> bool:
    """Say whether a column names or numbers the runs, or is empty."""
    column = table[name].dropna()
    if column.dtype.kind != "f" or column.empty:
        return all(isinstance(cell, str) for cell in column) and column.nunique() in (0, 1, len(column))
    is_first = name == table.columns[0]
    if not column.is_unique or (column % 1 != 0).any():
        return False
    counts_up = column.min() in (0, 1) and np.ptp(column) == len(column) - 1 and len(table.columns) > 2
    return bool(_ID_NAME.fullmatch(name.casefold())) or (is_first and counts_up and column.is_monotonic_increasing)


def _marked_failed(values: Floats) -> Flags:
    """Flag the rows where every output holds one marker, such as -1, that no true run comes near."""
    failed = np.zeros(len(values), dtype=bool)
    for marker in np.unique(values[(values == values[:, :1]).all(axis=1), 0]):
        if marker != -1 and not re.fullmatch(r"-?(999+|1e\+[1-9]\d+)", f"{marker:.12g}"):
            continue
        rows = (values == marker).all(axis=1)
        others = values[~rows & np.isfinite(values).all(axis=1)]
        if len(others) > 2:
            other_sign = (others > 0).all(axis=0) & (marker < 0)
            failed |= rows & (other_sign | (10 * np.abs(others) < abs(marker)).all(axis=0)).any()
    return failed


def _derived_columns(table: pd.DataFrame) -> list[str]:
    """Return the last columns, if a power law or a quadratic in those before them predicts them closely."""
    varying = table.loc[:, table.nunique() > 2].iloc[:: len(table) // 1000 + 1].drop_duplicates()
    derived: list[str] = []
    while len(varying) >= 10 and varying.shape[1] > 2 and _is_predictable(varying.to_numpy()):
        derived.insert(0, varying.columns[-1])
        varying = varying.iloc[:, :-1]
    return derived


def _is_predictable(values: Floats) -> bool:
    for version in (values, np.where((values > 0).all(axis=0), np.log(np.abs(values) + 1e-300), values)):
        scaled = (version - version.mean(axis=0)) / np.maximum(version.std(axis=0), 1e-300)
        x, last = scaled[:, :-1], scaled[:, -1]
        first, second = np.triu_indices(x.shape[1])
        terms = np.hstack([x, x[:, first] * x[:, second]]) if 3 * len(first) < len(x) else x
        if linear_errors(terms, last, make_folds(x, np.random.default_rng(0))).rmse < _PLAIN_ERROR:
            return True
    return False
