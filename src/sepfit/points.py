"""Reading and checking the points at which a model is asked for something."""

import warnings
from typing import Any

import numpy as np

from sepfit._kernels.tables import plain
from sepfit._types import Floats
from sepfit.categories import encode
from sepfit.errors import ExtrapolationWarning, InputError, listing
from sepfit.space import Input, Space, default_names


def as_rows(space: Space, X: Any) -> tuple[Floats, Any]:
    """Return the points as rows, and the index that gives the result the shape that ``X`` had."""
    count = len(space.inputs)
    if type(X) is not np.ndarray or X.dtype != np.float64 or space.has_categories:
        X = _numbers(space, X)
    if X.ndim == 2 and X.shape[1] == count:
        return plain(X), slice(None)
    if X.ndim == 1 and count == 1:
        return plain(X[:, None]), slice(None)
    if X.ndim <= 1 and X.size == count:
        return plain(X.reshape(1, count)), 0
    raise InputError(f"The model has {count} inputs ({listing(space.names)}), but X has the shape {X.shape}.")


def _numbers(space: Space, X: Any) -> Floats:
    if hasattr(X, "keys"):
        labels = list(X.keys())
        texts = [str(label) for label in labels]
        missing = [name for name in space.names if name not in texts]
        unnamed = space.names == default_names("x", len(space)) or not any(isinstance(label, str) for label in labels)
        if not missing:
            if repeated := [name for name in space.names if texts.count(name) > 1]:
                raise InputError(f"X has more than one column named {listing(repeated)}.")
            columns = [as_column(item, X[labels[texts.index(item.name)]]) for item in space.inputs]
            try:
                return np.stack(np.broadcast_arrays(*columns), axis=-1)
            except ValueError:
                raise InputError("The columns of X differ in length.") from None
        if len(missing) < len(space) or not unnamed or isinstance(X, dict):
            raise InputError(f"X lacks the inputs {listing(missing)}. It has {listing(texts)}.")
    if not space.has_categories:
        return _floats(X, "X")
    cells = np.asarray(X, dtype=object)
    if len(space) == 1:
        return as_column(space.inputs[0], cells)
    if cells.shape[-1:] != (len(space),):
        return np.zeros(cells.shape)  # for the caller to refuse
    return np.stack([as_column(item, cells[..., k]) for k, item in enumerate(space.inputs)], axis=-1)


def as_column(item: Input, cells: Any) -> Floats:
    """Return one input's values as numbers, with positions in place of labels."""
    return encode(item.name, item.categories, cells) if item.categories else _floats(cells, f"Input {item.name!r}")


def as_table(space: Space, rows: Floats) -> Any:
    """Return rows as a DataFrame with the user's names and labels."""
    import pandas as pd  # slow to import, and prediction does not need it

    columns = {item.name: item.shown(column) for item, column in zip(space.inputs, rows.T, strict=True)}
    return pd.DataFrame(columns).infer_objects()


def check_range(space: Space, rows: Floats) -> None:
    """Refuse values that are not finite, and warn of those outside the fitted range."""
    if np.abs(space.to_reference(rows)).max(initial=0) <= 1:
        return
    require_finite(rows, space.names, "Input")
    counts = space.outside(rows).sum(axis=0)
    notes = [
        f"{item.name!r} at {count} of {len(rows)} points (fitted on {item.low:.6g} to {item.high:.6g})"
        for item, count in zip(space.inputs, counts, strict=True)
        if count
    ]
    if notes:
        warnings.warn(f"Outside the fitted range: {'; '.join(notes)}.", ExtrapolationWarning, stacklevel=3)


def _floats(values: Any, what: str) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold real numbers: {error}.") from None


def require_finite(
    table: Floats, names: tuple[str, ...], kind: str, remedy: str = "Leave those rows out, or fill them in."
) -> None:
    """Raise an error that names the first column with NaN or infinite values, and its rows."""
    bad = ~np.isfinite(table)
    if bad.any():
        column = int(bad.any(axis=0).argmax())
        rows = listing(np.flatnonzero(bad[:, column]))
        raise InputError(f"{kind} {names[column]!r} is NaN or infinite at row index {rows}. {remedy}")
