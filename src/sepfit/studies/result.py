"""What all results share: they show themselves as text, in a notebook and as JSON data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from html import escape
from typing import Any

import pandas as pd

from sepfit.analysis.dependence import varies_one_at_a_time
from sepfit.surrogate import Surrogate


class Result(ABC):
    """Some titled tables, and notes on how far to trust them."""

    notes: tuple[str, ...]

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Return what is shown, by title."""

    @abstractmethod
    def _data(self) -> dict[str, Any]: ...

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON data."""
        return json_data(self._data() | {"notes": self.notes})

    def text(self) -> str:
        """Return the tables as text, without the notes."""
        return "\n\n".join(f"{title}\n{as_text(table)}" for title, table in self.tables().items())

    def __repr__(self) -> str:
        return "\n".join([self.text(), *self.notes])

    def _repr_html_(self) -> str:
        tables = (
            f"<p><b>{escape(title)}</b></p>{table.map(_cell).to_html(max_rows=50)}"
            for title, table in self.tables().items()
        )
        return "".join([*tables, *(f"<p><small>{escape(note)}</small></p>" for note in self.notes)])


def _cell(value: Any) -> str:
    return "" if value != value else f"{value:.6g}" if isinstance(value, float) else str(value)


def as_text(table: pd.DataFrame) -> str:
    """Return a table in aligned columns, with no name cut short."""
    with pd.option_context("display.max_colwidth", None):
        return str(table.map(_cell).to_string(index_names=False))


def json_data(value: Any) -> Any:
    """Turn pandas and NumPy data into dicts by name and lists, with None for what is not finite."""
    if isinstance(value, pd.DataFrame):
        return {str(name): json_data(row) for name, row in value.astype(object).iterrows()}
    if isinstance(value, pd.Series | dict):
        return {str(name): json_data(item) for name, item in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [json_data(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def trust_notes(surrogate: Surrogate, outputs: Collection[str] | None = None) -> list[str]:
    """Return a warning for each output whose fit is too poor to answer for the simulation, and for a poor design."""
    notes = [
        f"The fit of {name!r} is {item.verdict}: its validation error is {item.error:.2g} of its spread. Add runs."
        for name, item in zip(surrogate.output_names, surrogate.validation, strict=False)
        if item.verdict in ("poor", "useless") and (outputs is None or name in outputs)
    ]
    if varies_one_at_a_time(surrogate.runs):
        notes.append(
            "The runs vary one input at a time, so this holds only if the inputs do not interact. "
            "Add runs that vary them together."
        )
    return notes
