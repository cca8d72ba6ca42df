"""One number that a study is about: an output, or something read off a field."""

from typing import Any

import numpy as np

from sepfit._types import Floats
from sepfit.errors import InputError
from sepfit.field import field_of, remainder_factor
from sepfit.surrogate import Surrogate

FIELD_SUMMARIES = ("min", "mean", "max")
_CHUNK_NUMBERS = 1 << 22


class Quantity:
    """An output by name or position; for a field, "min", "mean", "max", or one value by name or index."""

    def __init__(self, surrogate: Surrogate, output: Any, what: str = "output") -> None:
        self.surrogate, self.field = surrogate, field_of(surrogate)
        position = 0 if self.field else surrogate.output_position(output, what)
        self.outputs = list(range(len(surrogate.response))) if self.field else [position]
        self.response = surrogate.response if self.field else surrogate.response.parts[position]
        self.name = str(output) if self.field else surrogate.output_names[position]
        self.validation = surrogate.validation[position] if surrogate.validation else None
        self._place = self._field_place(output, what)

    def _field_place(self, output: Any, what: str) -> Any:
        field = self.field
        if field is None:
            return None
        if output in field.labels or output in FIELD_SUMMARIES:
            return field.labels.index(output) if output in field.labels else output
        try:
            return int(
                np.ravel_multi_index(np.atleast_1d(output), field.mean.shape if np.ndim(output) else field.mean.size)
            )
        except (TypeError, ValueError):
            raise InputError(
                f"{what} must be 'min', 'mean' or 'max' for a field, or the name or index of one value, not {output!r}."
            ) from None

    def __call__(self, rows: Floats) -> Floats:
        """Return the value at each row."""
        values = self.response(rows)
        offsets, weights, _ = self.reading(values)
        return offsets + (values * weights).sum(axis=1)

    def gradient(self, rows: Floats) -> Floats:
        """Return the derivatives, as (points, inputs)."""
        slopes = self.response.gradient(rows)
        return (slopes * self.reading(self.response(rows))[1][..., None]).sum(axis=1) if self.field else slopes[:, 0]

    def interval(self, row: Floats, level: float) -> tuple[float, float]:
        """Return the bounds on a new run at one row; NaN for a model that knows nothing of its errors."""
        surrogate, value = self.surrogate, float(self(row[None])[0])
        if not surrogate.uncertainty and surrogate.history is None:
            return np.nan, np.nan
        _, weights, remainder = self.reading(self.response(row[None]))
        widths = surrogate.half_widths_at(row[None], level, self.outputs)
        width = float(np.sqrt(((weights * widths) ** 2).sum() + np.sum(remainder) * remainder_factor(level) ** 2))
        floor = None if self.field else self.response.transforms[0].floor
        return max(value - width, -np.inf if floor is None else floor), value + width

    def reading(self, values: Floats) -> tuple[Any, Floats, Any]:
        """Return, given the response's values, the offset and weights that make this number, and its own variance."""
        field, place = self.field, self._place
        if field is None:
            return 0.0, np.ones((1, 1)), 0.0
        flat = field.mean.ravel()
        if place == "mean":
            return flat.mean(), field.modes.mean(axis=1)[None], field.remainder.mean()
        if place in ("min", "max"):
            pick, step = np.argmin if place == "min" else np.argmax, _CHUNK_NUMBERS // len(flat) + 1
            place = np.concatenate(
                [pick(values[k : k + step] @ field.modes + flat, axis=1) for k in range(0, len(values), step)]
            )
        return flat[place], np.atleast_2d(field.modes[:, place].T), field.remainder[place]

    def rmse_near(self, value: float) -> float:
        """Return the held-out error of the runs whose outputs are nearest to a value, in the output's units."""
        history = self.surrogate.history
        if self.field or history is None:
            return self.validation.rmse if self.validation else 0.0
        outputs, errors = history.outputs[:, self.outputs[0]], history.errors[:, self.outputs[0]]
        known = np.flatnonzero(~np.isnan(errors))
        nearest = known[np.argsort(np.abs(outputs[known] - value))[: max(len(known) // 4, 15)]]
        return float(np.sqrt(np.mean(errors[nearest] ** 2)))
