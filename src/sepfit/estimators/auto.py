"""The estimator without settings."""

import math
import time
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sepfit._types import Flags
from sepfit.errors import OutlierWarning, listing, rows_of
from sepfit.estimators.base import SeparatedRegressor
from sepfit.estimators.outputs import Column, FittedOutput
from sepfit.estimators.reading import Table
from sepfit.field import FieldSurrogate
from sepfit.parameters import number
from sepfit.solvers.portfolio import Portfolio
from sepfit.solvers.task import Outcome, Task

_MOST_OUTLIERS = 3
# Positive outputs whose extremes differ by this factor are taken to be positive everywhere.
_WIDE = 30.0


class AutoRegressor(SeparatedRegressor):
    """Chooses among and combines sepfit's models, input warps and an output transform, from the runs alone.

    Parameters
    ----------
    time_budget : float, optional
        The seconds after which it settles for the best model so far. The steps under way and the final fit come
        on top. Without a budget, the effort and the result do not depend on the clock.
    inputs : list or dict, optional
        By position or by name: ``(low, high)`` or a frozen `scipy.stats` law. By default taken from the runs.
    random_state : int or Generator, optional
        The same seed gives the same model.
    n_jobs : int, optional
        How many outputs, or folds, joblib fits at once. It does not change the result.

    Attributes
    ----------
    surrogate_ : Surrogate
        The fitted model; its ``notes`` say what was chosen and why.
    outliers_ : list of int
        The 0-based rows that were left out as gross outliers. For a 2-D ``y``, one list an output.
    """

    method = "auto"
    outliers_: list[Any]

    def __init__(
        self,
        time_budget: float | None = None,
        *,
        inputs: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.time_budget = time_budget
        self.inputs = inputs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, X: Any, y: Any, gradients: Any, field: Any, skip_failed: bool) -> Self:
        super()._fit(X, y, gradients, field, skip_failed)
        found = self.outliers_ if self.surrogate_.vector_output else [self.outliers_]
        if isinstance(self.surrogate_, FieldSurrogate):
            found = [sorted({row for rows in found for row in rows})]
        for name, rows in zip(self.surrogate_.output_names, found, strict=True):
            if rows:
                place = rows_of(X, rows)
                message = f"Output {name!r} in {place} is a gross outlier, and was left out of the fit. Check that run."
                warnings.warn(message, OutlierWarning, stacklevel=3)
        return self

    def _fit_field(self, table: Table, seed: int, is_complete: Flags) -> list[FittedOutput]:
        """Fit a field; and again, without the outliers that a mode was made of, since they spoil the other modes."""
        fits, diverged = super()._fit_field(table, seed, is_complete), list[int]()
        for _ in range(_MOST_OUTLIERS):
            # A mode's coefficients have a mean square of one over all its runs.
            found = [row for fit in fits if np.nanmean(fit.values**2) < 0.5 for row in fit.details["outliers"]]
            if not found:
                break
            diverged += found
            fits = super()._fit_field(table, seed, is_complete & ~np.isin(np.arange(len(is_complete)), diverged))
        fits[0].details["outliers"] = sorted({*diverged, *fits[0].details["outliers"]})
        if diverged:
            self.surrogate_ = replace(self.surrogate_, notes=((*self.surrogate_.notes[0], _left_out(diverged)),))
        return fits

    def _solve(self, task: Task) -> Outcome:
        # As part of another model it has to add plain trains.
        return Portfolio(task, may_warp=False).solve()

    def _sketch_column(self, column: Column) -> FittedOutput:
        """Fit a mode of a field quickly. Only those that then hold much of the error are fitted in full."""
        outcome = Portfolio(replace(column.task, deadline=self._deadline(column, 0.2)), may_warp=False).sketch()
        return replace(column.in_units(outcome), notes=(), details={"outliers": []})

    def _deadline(self, column: Column, share: float) -> float:
        budget = number("time_budget", self.time_budget, 1e-3, math.inf, [None]) or math.inf
        return time.time() + share * budget * column.time_share

    def _fit_column(self, column: Column) -> FittedOutput:
        deadline, outliers = self._deadline(column, 0.8), list[int]()
        while True:
            portfolio = Portfolio(replace(column.task, deadline=deadline))
            row = portfolio.outlier() if len(outliers) < _MOST_OUTLIERS else None
            if row is None:
                break
            outliers.append(int(column.rows[row]))
            column = column.without(column.rows[[row]])
        fit = column.in_units(portfolio.solve())
        least, notes = float(np.nanmin(column.values)), list(fit.notes)
        if 0 < _WIDE * least < np.nanmax(column.values):
            fit = replace(fit, transform=replace(fit.transform, floor=1e-3 * least))
        if outliers:
            notes.append(_left_out(outliers))
        if fit.validation.error >= 0.95:
            notes.append("These runs are too few, or too noisy, to predict better than their mean does.")
        return replace(fit, notes=tuple(notes), details={"outliers": sorted(outliers)})


def _left_out(rows: list[int]) -> str:
    return f"Left out as gross outliers: the runs at row index {listing(sorted(rows))}."
