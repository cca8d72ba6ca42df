"""What all estimators share: reading X and y, fitting output by output, and predicting."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from sepfit._types import Flags, Floats
from sepfit.errors import InputError, listing
from sepfit.estimators.fields import FULL_FITS, as_field, fit_modes
from sepfit.estimators.outputs import Column, FittedOutput, assemble
from sepfit.estimators.reading import Table, read_gradients, read_runs
from sepfit.parameters import seed_from
from sepfit.solvers.features import snap
from sepfit.solvers.jobs import run_jobs, sharing_data
from sepfit.solvers.pod import Snapshots
from sepfit.solvers.task import Outcome, Task, progress
from sepfit.space import default_names


class SeparatedRegressor(RegressorMixin, BaseEstimator):
    """A regressor whose model is a sum of trains. Subclasses say how to fit one output."""

    method: ClassVar[str]
    takes_gradients: ClassVar[bool] = False
    inputs: Any
    random_state: Any
    n_jobs: int | None

    def fit(self, X: Any, y: Any, *, gradients: Any = None, field: Any = "auto") -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (runs, inputs)
            The inputs of each run. A column of text is categorical.
        y : array-like, Series or DataFrame of shape (runs,), (runs, outputs) or (runs, ...)
            The outputs, each fitted on its own scale; or a field.
        gradients : array-like of shape (runs, inputs) or (runs, outputs, inputs), optional
            The outputs' derivatives by the inputs. Only `FunctionTrainRegressor` takes them.
        field : bool or "auto", default "auto"
            Whether ``y`` is one curve or field, to be fitted through its POD modes. "auto" takes it for one if it
            has more than two axes, or 64 or more columns.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, gradients, field, skip_failed=False)

    def fit_successful(self, X: Any, y: Any, *, gradients: Any = None, field: Any = "auto") -> Self:
        """Fit as `fit` does, but each output only on the runs where it is not NaN.

        Parameters
        ----------
        X, y, gradients, field
            As for `fit`, with NaN where a run failed or a derivative is unknown. A field with any NaN has failed.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, gradients, field, skip_failed=True)

    def _fit(self, X: Any, y: Any, gradients: Any, field: Any, skip_failed: bool) -> Self:
        if gradients is not None and not self.takes_gradients:
            raise InputError(f"{type(self).__name__} takes no gradients. Use FunctionTrainRegressor (function-train).")
        table = read_runs(self, X, y, field, skip_failed)
        slopes = None if gradients is None else read_gradients(gradients, table, skip_failed)
        seed = seed_from(self.random_state)
        with sharing_data():
            if table.is_field:
                fits = self._fit_field(table, seed, table.complete_rows(skip_failed))
            else:
                fits = self._fit_outputs(table, seed, slopes)
        for name in fits[0].details:
            values = [fit.details[name] for fit in fits]
            setattr(self, f"{name}_", values if table.shape or table.is_field else values[0])
        return self

    def _fit_outputs(self, table: Table, seed: int, slopes: Floats | None) -> list[FittedOutput]:
        names, columns, fits = table.output_names, [], []
        for output, name in enumerate(names):
            values, own = table.outputs[:, output], None if slopes is None else slopes[output]
            _require_runs(table, name, values)
            columns.append(Column(table.space, table.inputs, values, seed, slopes=own))
        for name, fit in zip(names, self._fit_columns(clone(self)._fit_column, columns, len(names)), strict=True):
            fits.append(fit)
            progress.info("fitted %s", name, extra={"outputs_done": len(fits), "outputs": len(names)})
        self.surrogate_ = assemble(table.space, table.inputs, fits, names, bool(table.shape), self.method)
        return fits

    def _fit_field(self, table: Table, seed: int, is_complete: Flags) -> list[FittedOutput]:
        _require_runs(table, table.field_name, np.where(is_complete, 0.0, np.nan))
        rows = np.flatnonzero(is_complete)
        # In an order that does not depend on the table's.
        rows = rows[np.lexsort(snap(table.space.to_reference(table.inputs[rows])).T)]
        snapshots, worker = Snapshots(table.outputs, rows), clone(self)

        def fit(method: Callable[[Column], FittedOutput], modes: Sequence[int]) -> list[FittedOutput]:
            values = np.full((len(modes), len(table.inputs)), np.nan)
            values[:, rows] = snapshots.coefficients[:, modes].T
            return list(
                self._fit_columns(method, [Column(table.space, table.inputs, row, seed) for row in values], FULL_FITS)
            )

        sketch = partial(fit, worker._sketch_column) if hasattr(worker, "_sketch_column") else None
        fits = fit_modes(snapshots.energies, partial(fit, worker._fit_column), sketch)
        modes = assemble(table.space, table.inputs, fits, default_names("mode", len(fits)), True, self.method)
        self.surrogate_ = as_field(modes, snapshots, table.field_name, table.shape or (1,), table.output_names)
        return fits

    def _fit_columns(
        self, method: Callable[[Column], FittedOutput], columns: list[Column], of: int
    ) -> Iterator[FittedOutput]:
        """Yield the fit of each column, given how many columns share the time budget."""
        # Outputs are the coarser jobs, so they get the workers where there are enough of them.
        workers = effective_n_jobs(self.n_jobs)
        across = len(columns) >= min(workers, 4) and len(columns) > 1
        share = min(workers if across else 1, len(columns)) / of
        jobs = [(method, column, 1 if across else self.n_jobs, share) for column in columns]
        return run_jobs(_fit_a_copy, jobs, self.n_jobs if across else 1)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the outputs.

        Parameters
        ----------
        X : array-like or DataFrame of shape (points, inputs)
            The points. A DataFrame's columns are matched by name.
        return_std : bool, default False
            Whether to return the standard deviation of a new run's error too, noise included.

        Returns
        -------
        values : ndarray of shape (points,) or (points, outputs)
            The predictions; for a field, (points, ...) in its shape.
        std : ndarray
            Of the same shape, if asked for.
        """
        points = self._points(X)
        return (self.surrogate_(points), self.surrogate_.std(points)) if return_std else self.surrogate_(points)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the bounds between which a new run falls with some probability.

        Parameters
        ----------
        X : array-like or DataFrame of shape (points, inputs)
            The points.
        level : float, default 0.95
            The probability.

        Returns
        -------
        low, high : ndarray of shape (points,) or (points, outputs)
            The bounds.
        """
        points = self._points(X)
        return self.surrogate_.interval(points, level)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "surrogate_")

    def _solve(self, task: Task) -> Outcome:
        """Fit one output."""
        raise NotImplementedError

    def _points(self, X: Any) -> Any:
        check_is_fitted(self)
        if hasattr(X, "columns") or self.surrogate_.space.has_categories:
            return X
        return validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)

    def _fit_column(self, column: Column) -> FittedOutput:
        return column.in_units(self._solve(column.task))


def _fit_a_copy(
    method: Callable[[Column], FittedOutput], column: Column, n_jobs: int | None, share: float
) -> FittedOutput:
    # What the copy caches is freed as soon as its fit ends.
    return method(replace(column, n_jobs=n_jobs, time_share=share))


def _require_runs(table: Table, name: str, values: Floats) -> None:
    known = ~np.isnan(values)[:, None]
    ends = table.inputs.min(axis=0, where=known, initial=np.inf), table.inputs.max(axis=0, where=known, initial=-np.inf)
    if not known.any() or np.ptp(table.space.to_reference(np.array(ends)), axis=0).max() < 1e-6:
        raise InputError(f"Output {name!r} needs runs at two or more different points.")
    for item, column in zip(table.space.inputs, table.inputs.T, strict=True):
        if item.categories and len(unseen := np.setdiff1d(column, column[known[:, 0]])):
            labels = listing(item.shown(unseen))
            raise InputError(f"Output {name!r} failed in every run where {item.name!r} is {labels}. Leave those out.")
