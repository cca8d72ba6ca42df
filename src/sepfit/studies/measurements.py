"""Measured outputs, and how far a model's predictions are from them in standard deviations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from sepfit._types import Floats, Integers
from sepfit.errors import InputError, listing
from sepfit.field import field_of
from sepfit.parameters import number
from sepfit.points import as_column
from sepfit.studies.region import as_mapping
from sepfit.surrogate import Surrogate


@dataclass(frozen=True)
class _Weighed:
    """An experiment whose residuals are ``targets - matrix @ outputs``, plus a part that no inputs can change."""

    matrix: Floats
    targets: Floats
    rest: float


class Measurements:
    """Experiments: each has the values of some outputs or points of a field, and may set some inputs."""

    def __init__(self, surrogate: Surrogate, measured: Any, noise: Any) -> None:
        self.surrogate, self.field = surrogate, field_of(surrogate)
        self.labels = self.field.labels if self.field else surrogate.output_names
        self.size = self.field.mean.size if self.field else len(self.labels)
        self.values, self.conditions = self._read(measured)
        if np.isinf(self.values).any() or np.isnan(self.values).all():
            raise InputError("measured needs at least one value, and no infinite ones.")
        self.count, self.has_noise = int(np.isfinite(self.values).sum()), noise is not None
        self.noise = self._read_noise(0.0 if noise is None else noise)
        seen = np.flatnonzero(np.isfinite(self.values).any(axis=0))
        self.outputs = list(range(len(surrogate.response))) if self.field else seen.tolist()
        self.response = surrogate.response.only(self.outputs)
        self.weighed: list[_Weighed] = []

    def _read(self, measured: Any) -> tuple[Floats, dict[int, Floats]]:
        if not hasattr(measured, "keys") or (isinstance(measured, pd.Series) and measured.index.dtype.kind == "i"):
            values = np.asarray(measured, dtype=np.float64)
            if values.size != self.size and (values.ndim < 1 or values[0].size != self.size) and self.size > 1:
                raise InputError(
                    f"measured needs {self.size} values for each experiment, not the shape {values.shape}."
                )
            return values.reshape(-1, self.size), {}
        space, places = self.surrogate.space, {name: place for place, name in enumerate(self.labels)}
        given = {str(name): np.array(cells, dtype=object, ndmin=1) for name, cells in dict(measured).items()}
        if unknown := [name for name in given if name not in places and name not in space.names]:
            raise InputError(f"measured names {listing(unknown)}, but the outputs are {listing(self.labels)}.")
        count = max(map(len, given.values()), default=1)
        if any(cells.shape not in ((1,), (count,)) for cells in given.values()):
            raise InputError("measured needs one value for each experiment under every name.")
        values, conditions = np.full((count, self.size), np.nan), {}
        for name, cells in given.items():
            if name in places:
                values[:, places[name]] = [
                    np.nan if pd.isna(cell) else number(f"measured[{name!r}]", cell, -np.inf, np.inf) for cell in cells
                ]
            else:
                conditions[space.names.index(name)] = np.resize(
                    as_column(space.inputs[space.names.index(name)], cells), count
                )
        return values, conditions

    def _read_noise(self, noise: Any) -> Floats:
        if hasattr(noise, "keys"):
            entries = as_mapping("noise", noise)
            if unknown := [name for name in entries if name not in self.labels]:
                raise InputError(f"noise names {listing(unknown)}, but the outputs are {listing(self.labels)}.")
            noise = [entries.get(name, 0.0) for name in self.labels]
        if np.size(noise) not in (1, self.size):
            raise InputError(f"noise needs one value, or one for each of the {self.size} outputs.")
        return np.resize([number("noise", value, 0, 1e300) for value in np.ravel(noise).tolist()], self.size)

    def rows_for(self, rows: Floats, experiment: int) -> Floats:
        """Return rows with the inputs that an experiment sets."""
        rows = rows.copy()
        for column, values in self.conditions.items():
            rows[:, column] = values[experiment]
        return rows

    def weigh(self, model_errors: Floats, extra: float, spreads: Floats) -> None:
        """Add to the noise the model's errors by (experiment, output), and an extra share of the outputs' spreads."""
        self.weighed = []
        # The model makes the same error in each repeat of an experiment, so repeats must not average it away.
        settings = np.column_stack([np.zeros(len(self.values)), *self.conditions.values()])
        _, kinds, repeats = np.unique(settings, axis=0, return_inverse=True, return_counts=True)
        for values, errors in zip(self.values, model_errors * np.sqrt(repeats[kinds, None]), strict=True):
            seen: Integers = np.flatnonzero(np.isfinite(values))
            if self.field:
                modes, values = self.field.modes[:, seen].T, (values - self.field.mean.ravel())[seen]
                own = self.field.remainder[seen] + extra**2 * (self.field.metric.diagonal() @ spreads**2)
            else:
                modes, values = 1.0 * (seen[:, None] == self.outputs), values[seen]
                own = extra**2 * (modes @ spreads) ** 2
            stds = np.sqrt(self.noise[seen] ** 2 + own + 1e-300)
            # However many points were measured, only as many combinations as there are modes depend on the inputs.
            span, matrix = np.linalg.qr(modes / stds[:, None])
            targets = span.T @ (values / stds)
            rest = float(np.sum((values / stds - span @ targets) ** 2)) if len(seen) > len(targets) else 0.0
            root = np.linalg.qr(np.vstack([np.eye(len(matrix)), (matrix * errors).T])).R.T
            matrix, targets = (solve_triangular(root, part, lower=True) for part in (matrix, targets))
            self.weighed.append(_Weighed(matrix, targets, rest))

    def residuals(self, rows: Floats) -> Floats:
        """Return the residuals in standard deviations, as (rows, residuals)."""
        shared = None if self.conditions else self.response(rows)
        return np.hstack(
            [
                item.targets - (self.response(self.rows_for(rows, index)) if shared is None else shared) @ item.matrix.T
                for index, item in enumerate(self.weighed)
            ]
        )

    def jacobians(self, rows: Floats) -> Floats:
        """Return the residuals' derivatives by the inputs, as (rows, residuals, inputs)."""
        shared = None if self.conditions else self.response.gradient(rows)
        return -np.hstack(
            [
                item.matrix @ (self.response.gradient(self.rows_for(rows, index)) if shared is None else shared)
                for index, item in enumerate(self.weighed)
            ]
        )

    def chi_squared(self, row: Floats) -> float:
        """Return the sum of one row's squared residuals."""
        return float((self.residuals(row[None]) ** 2).sum() + sum(item.rest for item in self.weighed))
