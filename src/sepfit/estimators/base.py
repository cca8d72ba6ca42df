"""What all estimators share: reading X and y, fitting output by output, and predicting."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from sepfit._types import Floats
from sepfit.errors import InputError, listing
from sepfit.estimators.outputs import Column, FittedOutput, assemble
from sepfit.points import require_finite
from sepfit.solvers.features import snap
from sepfit.solvers.task import Outcome, Task, progress, run_jobs
from sepfit.space import build_space, default_names


class SeparatedRegressor(RegressorMixin, BaseEstimator):
    """A regressor whose model is a sum of trains. Subclasses say how to fit one output."""

    method: ClassVar[str]
    inputs: Any
    random_state: Any
    n_jobs: int | None

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (runs, inputs)
            The inputs of each run.
        y : array-like, Series or DataFrame of shape (runs,) or (runs, outputs)
            The outputs. Each is fitted on its own scale.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, skip_failed=False)

    def fit_successful(self, X: Any, y: Any) -> Self:
        """Fit as `fit` does, but each output only on the runs where it is not NaN.

        Parameters
        ----------
        X : array-like or DataFrame of shape (runs, inputs)
            The inputs of each run.
        y : array-like, Series or DataFrame of shape (runs,) or (runs, outputs)
            The outputs, with NaN where a run failed.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, skip_failed=True)

    def _fit(self, X: Any, y: Any, skip_failed: bool) -> Self:
        x, table, input_names, output_names = self._read(X, y)
        columns = table.reshape(len(x), -1).T
        require_finite(x, input_names, "Input")
        known = np.where(np.isnan(columns) & skip_failed, 0.0, columns)
        require_finite(known.T, output_names, "Output", "Leave those rows out, or call fit_successful to skip NaN.")
        space = build_space(x, input_names, self.inputs)
        points = snap(space.to_reference(x))
        for name, column in zip(output_names, columns, strict=True):
            known = points[~np.isnan(column)]
            if not len(known) or np.ptp(known, axis=0).max() < 1e-6:
                raise InputError(f"Output {name!r} needs runs at two or more different points.")
        seed = _seed(self.random_state)
        # Outputs are the coarser jobs, so they get the workers where there are enough of them.
        across = len(columns) >= effective_n_jobs(self.n_jobs)
        share = min(effective_n_jobs(self.n_jobs) if across else 1, len(columns)) / len(columns)
        jobs = [(Column(space, points, values, seed, 1 if across else self.n_jobs, share),) for values in columns]
        fits = []
        for name, fit in zip(
            output_names, run_jobs(clone(self)._fit_column, jobs, self.n_jobs if across else 1), strict=True
        ):
            fits.append(fit)
            progress.info("fitted %s", name, extra={"outputs_done": len(fits)})
        self.surrogate_ = assemble(space, fits, output_names, table.ndim == 2, self.method)
        for name in fits[0].details:
            values = [fit.details[name] for fit in fits]
            setattr(self, f"{name}_", values if table.ndim == 2 else values[0])
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the outputs.

        Parameters
        ----------
        X : array-like or DataFrame of shape (points, inputs)
            The points. A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (points,) or (points, outputs)
            The predictions.
        """
        points = self._points(X)
        return self.surrogate_(points)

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
        if hasattr(X, "columns"):
            return X
        return validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)

    def _read(self, X: Any, y: Any) -> tuple[Floats, Floats, tuple[str, ...], tuple[str, ...]]:
        for kind, frame in (("Input", X), ("Output", y)):
            _require_numeric_columns(frame, kind)
        numbers = {"dtype": np.float64, "ensure_all_finite": False, "ensure_min_samples": 2}
        x, table = validate_data(self, X, y, validate_separately=(numbers, numbers | {"ensure_2d": False}))
        if len(x) != len(table):
            raise InputError(f"X has {len(x)} rows, but y has {len(table)}.")
        input_names = _column_names(X) or default_names("x", x.shape[1])
        keys = tuple(map(str, self.inputs)) if isinstance(self.inputs, Mapping) else ()
        if not _column_names(X) and len(keys) == x.shape[1] and not set(keys) & set(input_names):
            input_names = keys
        count = table.size // len(table)
        output_names = _column_names(y) or (default_names("y", count) if count > 1 else ("y",))
        for kind, names in (("Input", input_names), ("Output", output_names)):
            if len(set(names)) < len(names):
                raise InputError(f"{kind} names repeat: {listing({name for name in names if names.count(name) > 1})}.")
        return x, table, input_names, output_names

    def _fit_column(self, column: Column) -> FittedOutput:
        return column.in_units(self._solve(column.task))


def _seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    try:
        return int(check_random_state(random_state).randint(2**31))
    except ValueError:
        raise InputError(
            f"random_state must be None, a whole number from 0, or a generator, not {random_state!r}."
        ) from None


def _column_names(table: Any) -> tuple[str, ...]:
    labels = list(table.columns) if hasattr(table, "columns") else [getattr(table, "name", None)]
    return tuple(map(str, labels)) if any(isinstance(label, str) for label in labels) else ()


def _require_numeric_columns(frame: Any, kind: str) -> None:
    for name, column in frame.items() if hasattr(frame, "columns") and hasattr(frame, "items") else ():
        for row, cell in column.items() if column.dtype.kind == "O" else ():
            try:
                float(np.nan if cell is None else cell)
            except (TypeError, ValueError):
                raise InputError(f"{kind} {name!r} holds {cell!r} in row {row}, which is not a number.") from None


class RegressorWithErrorBars(SeparatedRegressor):
    """A regressor that also says how far off each prediction may be."""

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
            The predictions.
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
