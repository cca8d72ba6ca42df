"""Inputs that are labels. Inside sepfit a label is its position in the input's list."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from sepfit._types import Floats
from sepfit.errors import InputError, listing, rows_of
from sepfit.limits import MOST_CATEGORIES, require_at_most
from sepfit.measures import TabulatedLaw

Label = str | int | float


@dataclass(frozen=True, init=False)
class Categorical:
    """An input that takes one of a few labels, which have no order.

    Parameters
    ----------
    labels : sequence of str or numbers
        At most 200.
    probabilities : sequence of float, optional
        The weight of each label in means and sensitivity indices; equal by default.
    """

    labels: tuple[Label, ...]
    probabilities: tuple[float, ...]

    def __init__(self, labels: Iterable[Any], probabilities: Iterable[float] | None = None) -> None:
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            raise InputError(f"Categorical needs a list of labels, not {labels!r}.")
        plain = tuple(map(_plain, labels))
        if not 1 <= len(plain) <= MOST_CATEGORIES:
            raise InputError(f"Categorical takes 1 to {MOST_CATEGORIES} labels, not {len(plain)}.")
        if len(set(map(_key, plain))) < len(plain) or any(map(is_empty, plain)):
            raise InputError(f"The labels of a Categorical must differ and not be empty: {listing(plain)}.")
        weights = np.ones(len(plain)) if probabilities is None else np.array(list(probabilities), dtype=np.float64)
        if weights.shape != (len(plain),) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise InputError("Categorical needs one probability for each label, none of them negative.")
        object.__setattr__(self, "labels", plain)
        object.__setattr__(self, "probabilities", tuple((weights / weights.sum()).tolist()))

    def law(self, name: str, labels: Sequence[Label]) -> TabulatedLaw:
        """Return the law of the labels' positions in a list that holds them all."""
        weights = np.bincount(encode(name, labels, self.labels).astype(int), self.probabilities)
        return TabulatedLaw.of_atoms(np.flatnonzero(weights), weights[weights > 0])


def _plain(label: Any) -> Label:
    if isinstance(label, Real) and not isinstance(label, bool):
        return int(float(label)) if float(label).is_integer() else float(label)
    return str(label).strip()


def _key(label: Any) -> Label:
    """Let the text "6061" match the number 6061, since a table does not tell them apart."""
    plain = _plain(label)
    return float(plain) if reads_as_number(plain) else plain


def reads_as_number(cell: Any) -> bool:
    """Say whether a cell is anything but text that spells no number."""
    try:
        return not isinstance(cell, str) or ("_" not in cell and bool(np.isfinite(float(cell))))
    except ValueError:
        return False


def is_empty(cell: Any) -> bool:
    """Say whether a cell holds nothing, in any of the forms that pandas and NumPy have for that."""
    return cell is None or (not cell.strip() if isinstance(cell, str) else str(cell) in ("nan", "<NA>", "NaT"))


def labels_in(name: str, cells: Iterable[Any]) -> tuple[Label, ...]:
    """Return the distinct labels of a column, in an order that does not depend on the rows'."""
    distinct = {_key(cell): _plain(cell) for cell in sorted(set(cells), key=str) if not is_empty(cell)}
    for label, other in pairwise(sorted(map(str, distinct.values()), key=str.casefold)):
        if label.casefold() == other.casefold():
            raise InputError(
                f"Input {name!r} has both {label!r} and {other!r}. Spell them alike, or declare both labels."
            )
    require_at_most(len(distinct), MOST_CATEGORIES, f"Input {name!r}", "categories")
    return tuple(sorted(distinct.values(), key=lambda label: (isinstance(label, str), label)))


def encode(name: str, labels: Sequence[Label], cells: Any) -> Floats:
    """Return the position of each cell's label, or name the first label that is not in the list."""
    column, positions = np.asarray(cells, dtype=object), {_key(label): k for k, label in enumerate(labels)}
    codes = {cell: positions.get(_key(cell), np.nan) for cell in set(column.flat)}
    encoded = np.array([codes[cell] for cell in column.flat], dtype=np.float64)
    for row in np.flatnonzero(np.isnan(encoded))[:1]:
        cell, place = column.flat[row], f" at {rows_of(cells, [row])}" * bool(column.ndim)
        found = "is empty" if is_empty(cell) else f"has the unknown label {_plain(cell)!r}"
        raise InputError(f"Input {name!r} {found}{place}. Its categories are {listing(labels, 20)}.")
    return encoded.reshape(column.shape)
