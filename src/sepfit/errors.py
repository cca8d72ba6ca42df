"""The errors and warnings that sepfit raises."""

from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """Data, a parameter or a file cannot be used. The message names the cause."""


class ModelFileError(InputError):
    """A model file is missing, damaged, or from a newer release."""


class ExtrapolationWarning(UserWarning):
    """Some points lie outside the range that the model was fitted on."""


class OutlierWarning(UserWarning):
    """A run is so far from all others that it was left out of the fit."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, quoting text and cutting a long list short."""
    texts = [repr(str(item)) if isinstance(item, str) else str(item) for item in items]
    shown = ", ".join(texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most} more"


def rows_of(table: Any, positions: Any, most: int = 8) -> str:
    """Name some rows for a message: by the index of a pandas table, which for a file is its lines."""
    if hasattr(table, "iloc"):
        return f"{table.index.name or 'row'} {listing(table.index[positions], most)}"
    return f"row index {listing(positions, most)}"
