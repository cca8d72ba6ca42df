"""A curve or a field as the sum of a mean and a few modes, whose coefficients are fitted outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sepfit._types import Floats
from sepfit.errors import InputError
from sepfit.points import as_rows, check_range
from sepfit.surrogate import Surrogate
from sepfit.uncertainty import Uncertainty
from sepfit.validation import Validation


def remainder_factor(level: float) -> float:
    """Return half an interval over the spread of what the modes leave out, which is large in a few runs."""
    from scipy.special import stdtrit  # slow to import, and prediction does not need it

    return float(stdtrit(8, (1 + level) / 2))


@dataclass(frozen=True, eq=False)
class Field:
    """The modes of a proper orthogonal decomposition.

    Parameters
    ----------
    mean : ndarray
        The mean over the runs, in the field's shape.
    modes : ndarray of shape (modes, values)
        Flat, in C order.
    remainder : ndarray of shape (values,)
        The variance, at each point, of what the modes leave out of a new run.
    validation : tuple of Validation
        One for each mode's coefficient.
    labels : tuple of str, optional
        The name of each value, where they were the columns of a table.
    """

    mean: Floats
    modes: Floats
    remainder: Floats
    validation: tuple[Validation, ...]
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        size = self.mean.size
        if self.modes.shape != (len(self.validation), size) or {len(self.remainder), len(self.labels) or size} != {
            size
        }:
            raise InputError("A field's mean, modes, remainder and labels must match.")

    @cached_property
    def metric(self) -> Floats:
        """What turns a covariance of the coefficients into the mean variance over the points."""
        return self.modes @ self.modes.T / self.mean.size

    def combine(self, coefficients: Floats) -> Floats:
        """Return the sum of the modes without the mean; the last axis becomes the field's shape."""
        return self.shaped(coefficients @ self.modes)

    def variances(self, covariance: Floats) -> Floats:
        """Return the variance at each point, given the coefficients' covariance."""
        return self.shaped(np.einsum("kv,kv->v", covariance @ self.modes, self.modes).clip(0))

    def shaped(self, flat: Floats) -> Floats:
        """Turn the last axis into the field's shape."""
        return flat.reshape(*flat.shape[:-1], *self.mean.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FieldSurrogate(Surrogate):
    """A surrogate with one output that is a whole curve or field. Results end in the field's shape.

    Its ``output_names``, ``validation`` and ``notes`` have one entry, for the field. Its ``model``, ``transforms``,
    ``uncertainty`` and ``history`` belong to the modes' coefficients.

    Parameters
    ----------
    field : Field
        The modes. For the other parameters, see `Surrogate`.
    """

    field: Field

    def __post_init__(self) -> None:
        if len(self.output_names) != 1 or len(self.coefficients.output_names) != len(self.field.modes):
            raise InputError("A field's surrogate needs one name, and one sum of trains for each mode.")

    @property
    def _inputs_line(self) -> str:
        return f"{super()._inputs_line} A field of shape {self.field.mean.shape}, in {len(self.field.modes)} modes."

    @cached_property
    def coefficients(self) -> Surrogate:
        """The surrogate of the modes' coefficients."""
        names = tuple(f"mode {number}" for number in range(1, len(self.model.offsets) + 1))
        extras = self.method, self.transforms, self.uncertainty
        return Surrogate(self.space, self.model, names, True, self.field.validation, *extras, history=self.history)

    @property
    def value_names(self) -> tuple[str, ...]:
        """The columns that the field came in, or else its name with each index."""
        places = np.ndindex(self.field.mean.shape)
        return self.field.labels or tuple(f"{self.output_names[0]}[{','.join(map(str, place))}]" for place in places)

    @property
    def error_bars(self) -> tuple[Uncertainty, ...]:
        """The error bars of the modes' coefficients."""
        return self.coefficients.error_bars

    def __call__(self, X: Any) -> Any:
        """Predict the field at each point, or at one point; see `Surrogate.__call__`."""
        values = self.field.combine(self.coefficients(X))
        values += self.field.mean
        return values

    def gradient(self, X: Any) -> Floats:
        """Return the derivatives, of the shape of the predictions with one more axis for the inputs."""
        slopes = self.field.combine(self.coefficients.gradient(X).swapaxes(-1, -2))
        return np.moveaxis(slopes, -1 - self.field.mean.ndim, -1)

    def std(self, X: Any) -> Any:
        """Return the standard deviation of a new run's error at each point of the field."""
        return self._spread(self.coefficients.std(X), 1.0)

    def interval(self, X: Any, level: float = 0.95) -> tuple[Any, Any]:
        """Return the bounds between which each value of a new run falls with some probability."""
        rows, points = as_rows(self.space, X)
        check_range(self.space, rows)
        widths = self._spread(self.half_widths_at(rows, level)[points], remainder_factor(level))
        values = self.field.mean + self.field.combine(self.response(rows)[points])
        return values - widths, values + widths

    def _spread(self, by_mode: Floats, factor: float) -> Floats:
        return self.field.shaped(np.sqrt(by_mode**2 @ self.field.modes**2 + factor**2 * self.field.remainder))

    def mean(self) -> Any:
        """Return the mean field under the inputs' laws, taken as independent."""
        return self.field.mean + self.field.combine(self.coefficients.mean())

    def variance(self) -> Any:
        """Return the variance at each point of the field, under the same laws."""
        from sepfit.analysis import effects, laws

        return self.field.variances(effects.covariance(self.response, laws.JointLaw.independent(self.space)))


def field_of(surrogate: Surrogate) -> Field | None:
    """Return a surrogate's field, if it has one."""
    return surrogate.field if isinstance(surrogate, FieldSurrogate) else None


def scalars_of(surrogate: Surrogate) -> Surrogate:
    """Return the surrogate of what was fitted one by one: the outputs, or a field's coefficients."""
    return surrogate.coefficients if isinstance(surrogate, FieldSurrogate) else surrogate
