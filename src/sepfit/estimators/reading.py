"""Turning the ``X``, ``y`` and ``gradients`` of a fit into checked arrays with names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, validate_data

from sepfit._types import Flags, Floats
from sepfit.categories import Categorical, Label, encode, is_empty, labels_in, reads_as_number
from sepfit.errors import InputError, listing
from sepfit.estimators.gradient_names import gradient_order
from sepfit.limits import FIELD_FROM, MOST_INPUTS, MOST_OUTPUTS, MOST_ROWS, require_at_most
from sepfit.parameters import choice
from sepfit.points import require_finite
from sepfit.space import Space, build_space, declared_entries, default_names

_FAILED = "Leave those rows out, or call fit_successful to skip NaN."
_NUMBERS = {"ensure_all_finite": False, "ensure_min_samples": 2}


@dataclass(frozen=True)
class Table:
    """The runs of a fit, with positions in place of labels and NaN in the outputs of failed runs."""

    space: Space
    inputs: Floats
    outputs: Floats  # (runs, outputs), also for a field
    output_names: tuple[str, ...]  # for a field, its columns' names if it had any
    shape: tuple[int, ...]  # of one run's outputs
    is_field: bool

    @property
    def field_name(self) -> str:
        """What the columns' names share, or else "y"."""
        first, last = min(self.output_names, default=""), max(self.output_names, default="")
        shared = next((k for k, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
        stem = first[:shared].rstrip("0123456789_-.:[(@= ")
        return stem if stem not in ("", "column", "Unnamed") else "y"

    def complete_rows(self, skip_failed: bool) -> Flags:
        """Flag the runs that hold a whole field."""
        lowest, highest = self.outputs.min(axis=1), self.outputs.max(axis=1)
        extremes = np.where(np.isnan(lowest) & skip_failed, 0.0, [lowest, highest]).T
        require_finite(extremes, (self.field_name,) * 2, "Output", _FAILED)
        return ~np.isnan(lowest)


def read_runs(estimator: Any, X: Any, y: Any, field: Any, skip_failed: bool) -> Table:
    """Read a fit's arguments, and set the attributes that scikit-learn expects of them."""
    names, cells = _column_names(X), _cells(X)
    if cells is not None:
        require_at_most(cells.shape[0], MOST_ROWS, "X", "rows")
        require_at_most(cells.shape[1], MOST_INPUTS, "X", "inputs")
        names = names or _unnamed_inputs(estimator.inputs, cells.shape[1])
        _require_distinct(names, "Input")
    X, labels = (X, {}) if cells is None else _encoded(X, cells, names, declared_entries(names, estimator.inputs))
    if isinstance(y, pd.DataFrame):
        for name, column in y.select_dtypes(exclude="number").items():
            _require_numbers("Output", name, column)
    # A field is kept in its own precision, so that it is never copied.
    outputs = _NUMBERS | {"dtype": [np.float64, np.float32], "ensure_2d": False, "allow_nd": True}
    x, table = validate_data(estimator, X, y, validate_separately=(_NUMBERS | {"dtype": np.float64}, outputs))
    if len(x) != len(table):
        raise InputError(f"X has {len(x)} rows, but y has {len(table)}.")
    names = names or _unnamed_inputs(estimator.inputs, x.shape[1])
    require_finite(x, names, "Input")
    shape, table, output_names = table.shape[1:], table.reshape(len(x), -1), _column_names(y)
    field = choice("field", field, ["auto", True, False])
    is_field = field is True or (field == "auto" and (len(shape) > 1 or table.shape[1] >= FIELD_FROM))
    if not is_field:
        require_at_most(table.shape[1], MOST_OUTPUTS, "y", "separate outputs")
        table = table.astype(np.float64, copy=False)
        output_names = output_names or (default_names("y", table.shape[1]) if table.shape[1] > 1 else ("y",))
        _require_distinct(output_names, "Output")
        require_finite(np.where(np.isnan(table) & skip_failed, 0.0, table), output_names, "Output", _FAILED)
    return Table(build_space(x, names, estimator.inputs, labels), x, table, output_names, shape, is_field)


def read_gradients(gradients: Any, table: Table, skip_failed: bool) -> Floats:
    """Return derivatives by the reference coordinates as (outputs, runs, inputs), with NaN where there is none."""
    space, (runs, outputs) = table.space, table.outputs.shape
    if table.is_field:
        raise InputError("gradients cannot go with a field. Pass field=False to fit each value by itself.")
    array = check_array(gradients, dtype=np.float64, ensure_all_finite=False, ensure_2d=False, allow_nd=True)
    # Categorical inputs have no derivatives, so their columns may be absent.
    is_short = array.size == runs * outputs * (~space.is_categorical).sum()
    columns = np.flatnonzero(~space.is_categorical | (not is_short))
    shapes = [(runs, outputs, len(columns)), (runs, outputs * len(columns)), *[(runs,)] * (outputs * len(columns) == 1)]
    if array.shape not in shapes:
        raise InputError(f"gradients needs the shape {shapes[outputs == 1]}, not {array.shape}.")
    if isinstance(gradients, pd.DataFrame):
        headings, names = list(map(str, gradients)), [space.names[column] for column in columns]
        array = array[:, gradient_order(headings, names, table.output_names)]
    known, array = array.reshape(shapes[0]).swapaxes(0, 1), np.zeros((outputs, runs, len(space)))
    array[..., columns] = known
    # Nothing can be learned across labels, or along an input that never varied.
    is_free = ~space.is_categorical & (np.ptp(table.inputs, axis=0) > 0)
    for slopes in array:
        given = np.where(~is_free | (np.isnan(slopes) & skip_failed), 0.0, slopes)
        require_finite(given, space.names, "The gradient by", _FAILED)
    return array / np.where(is_free, space.reference_slopes(table.inputs), np.nan)


def _cells(X: Any) -> pd.DataFrame | None:
    """Return ``X`` as a frame, or None if it is no table, which scikit-learn then refuses in its own words."""
    if isinstance(X, pd.DataFrame):
        return X
    cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
    return pd.DataFrame(cells, copy=False) if isinstance(cells, np.ndarray) and cells.ndim == 2 else None


def _encoded(
    X: Any, cells: pd.DataFrame, names: tuple[str, ...], entries: list[Any]
) -> tuple[Any, dict[str, tuple[Label, ...]]]:
    """Return ``X`` with positions in place of labels, and the labels of the columns that hold text."""
    encoded, found = cells.copy(deep=False), {}
    for position, (name, entry, (_, column)) in enumerate(zip(names, entries, cells.items(), strict=True)):
        if isinstance(entry, Categorical):
            found[name] = entry.labels
        elif entry is None and _holds_labels(column):
            found[name] = labels_in(name, column)
            if len(found[name]) == len(column) > 3:
                raise InputError(f"Input {name!r} has another label in every run, as an id has. Leave it out.")
        elif column.dtype.kind == "O":
            _require_numbers("Input", name, column, " If it is categorical, declare it with sepfit.Categorical.")
        if name in found:
            encoded.isetitem(position, encode(name, found[name], column))
    return (encoded if isinstance(X, pd.DataFrame) else encoded.to_numpy()) if found else X, found


def _holds_labels(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    filled = [cell for cell in column if not is_empty(cell)] if column.dtype.kind == "O" else []
    return bool(filled) and not any(map(reads_as_number, filled))


def _require_numbers(kind: str, name: str, column: pd.Series, hint: str = "") -> None:
    for row, cell in column.items():
        if not reads_as_number(cell) and cell.strip().lower().lstrip("+-") not in ("nan", "inf"):
            raise InputError(f"{kind} {name!r} holds {cell!r} in row {row}, which is not a number.{hint}")


def _column_names(table: Any) -> tuple[str, ...]:
    labels = list(table.columns) if hasattr(table, "columns") else [getattr(table, "name", None)]
    return tuple(map(str, labels)) if any(isinstance(label, str) for label in labels) else ()


def _unnamed_inputs(declared: Any, count: int) -> tuple[str, ...]:
    """Name the columns of an array: by the keys of ``inputs`` if it has one for each, or else x1, x2 and so on."""
    names, keys = default_names("x", count), tuple(map(str, declared)) if isinstance(declared, Mapping) else ()
    return keys if len(keys) == count and not set(keys) & set(names) else names


def _require_distinct(names: tuple[str, ...], kind: str) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"{kind} names repeat: {listing(sorted({name for name in names if names.count(name) > 1}))}.")
