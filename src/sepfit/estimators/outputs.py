"""One output on its way to a solver and back: standardised and dealt into folds, then in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sepfit._types import Floats, Integers
from sepfit.solvers.features import snap
from sepfit.solvers.folds import linear_errors, make_folds
from sepfit.solvers.tails import runs_wild
from sepfit.solvers.task import Outcome, Task
from sepfit.space import Space
from sepfit.surrogate import Surrogate
from sepfit.train import Train, TrainSum
from sepfit.transform import IDENTITY, OutputTransform
from sepfit.uncertainty import Uncertainty
from sepfit.validation import SAMPLE_RUNS, History, Validation

# Choices are made on a sample of at most this many runs. The final fit uses them all.
SEARCH_RUNS = 5000


@dataclass(frozen=True)
class FittedOutput:
    """``transform(offset + weight * sum(trains))`` in the user's units, with what is known about it."""

    trains: list[Train]
    weight: float
    offset: float
    transform: OutputTransform
    validation: Validation
    uncertainty: Uncertainty | None
    notes: tuple[str, ...]
    details: dict[str, Any]
    values: Floats  # at every run; NaN where it was left out
    errors: Floats  # the same for the held-out errors


@dataclass(frozen=True)
class Column:
    """One output's values at the runs' inputs, with NaN for the runs to leave out."""

    space: Space
    inputs: Floats
    values: Floats
    seed: int
    n_jobs: int | None = None
    time_share: float = 1.0  # of the whole fit's time
    slopes: Floats | None = None  # the derivatives by the reference coordinates; NaN where unknown

    @cached_property
    def centre_and_spread(self) -> tuple[float, float]:
        """The mean and standard deviation; the latter is zero where only round-off varies."""
        ordered = np.sort(self.values[~np.isnan(self.values)])
        middle, size = ordered[len(ordered) // 2], np.abs(ordered).max()
        if ordered[-1] - ordered[0] <= 4 * np.spacing(size):
            return float(middle), 0.0
        unit = (ordered - middle) / size
        return float(middle + size * unit.mean()), float(size * unit.std())

    @cached_property
    def rows(self) -> Integers:
        """The runs to fit, in an order that does not depend on the table's."""
        known = np.flatnonzero(~np.isnan(self.values))
        targets = self._targets(known)
        order = np.argsort(targets)
        is_tied = np.diff(targets[order]) == 0
        places = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
        tied = order[places]
        order[places] = tied[np.lexsort((*self._points(known[tied]).T, targets[tied]))]
        return known[order]

    @cached_property
    def task(self) -> Task:
        """The standardised problem."""
        (centre, spread), points = self.centre_and_spread, self._points(self.rows)
        folds = make_folds(points, np.random.default_rng(self.seed), most_runs=SEARCH_RUNS)
        return Task(
            self.space,
            points,
            self._targets(self.rows),
            folds,
            self.seed,
            -centre / (spread or 1.0),
            self.n_jobs,
            slopes=None if self.slopes is None or not spread else snap(self.slopes[self.rows] / spread),
        )

    def without(self, rows: Integers) -> "Column":
        """Leave out some more of the table's rows."""
        values = self.values.copy()
        values[rows] = np.nan
        return replace(self, values=values)

    def in_units(self, outcome: Outcome) -> FittedOutput:
        """Undo the standardisation."""
        (centre, spread), task, held_out = self.centre_and_spread, self.task, outcome.held_out
        linear = linear_errors(self.space.without_order(task.points), task.targets, task.folds)
        validation = Validation(
            spread * held_out.rmse, spread * linear.rmse, spread, len(task.targets), len(held_out.squares)
        )
        transform, bars, notes = outcome.transform, outcome.uncertainty, outcome.notes
        if runs_wild(task, outcome):
            low, high = float(np.nanmin(self.values)), float(np.nanmax(self.values))
            low, high = low - 0.1 * (high - low), high + 0.1 * (high - low)
            transform = replace(transform, limits=(low, high))
            notes = (
                *notes,
                f"It runs wild in the inputs' tails, so predictions are kept within {low:.6g} to {high:.6g}.",
            )
        if transform.sign and transform.ceiling is not None:
            shift = float(np.log(spread))
            transform = replace(transform, origin=centre + spread * transform.origin, ceiling=transform.ceiling + shift)
            weight, offset = 1.0, outcome.offset + shift
            bars = bars and replace(bars, noise=bars.noise * spread ** (2 - 2 * bars.noise_power))
        else:
            weight, offset = spread, centre + spread * outcome.offset
            bars = bars and replace(bars, size=bars.size * spread)
        errors, rows = np.full(len(self.values), np.nan), outcome.held_out_rows
        errors[self.rows[task.held_out_rows if rows is None else rows]] = spread * np.concatenate(held_out.errors).clip(
            -1e50, 1e50
        )
        parts = transform, validation, bars, notes, outcome.details, self.values, errors
        return FittedOutput(outcome.trains, weight, offset, *parts)

    def _points(self, rows: Integers) -> Floats:
        return snap(self.space.to_reference(self.inputs[rows]))

    def _targets(self, rows: Integers) -> Floats:
        centre, spread = self.centre_and_spread
        return snap((self.values[rows] - centre) / spread) if spread else np.zeros(len(rows))


def assemble(
    space: Space, rows: Floats, fits: Sequence[FittedOutput], names: tuple[str, ...], vector_output: bool, method: str
) -> Surrogate:
    """Put the outputs together into one model."""
    weights = np.repeat(np.diag([fit.weight for fit in fits]), [len(fit.trains) for fit in fits], axis=0)
    model = TrainSum(
        tuple(train for fit in fits for train in fit.trains), weights, np.array([fit.offset for fit in fits])
    )
    return Surrogate(
        space,
        model,
        names,
        vector_output,
        tuple(fit.validation for fit in fits),
        method,
        tuple(fit.transform for fit in fits) if any(fit.transform != IDENTITY for fit in fits) else (),
        tuple(fit.uncertainty for fit in fits if fit.uncertainty),
        tuple(fit.notes for fit in fits),
        _history(rows, fits),
    )


def _history(rows: Floats, fits: Sequence[FittedOutput]) -> History:
    """Keep the runs that were held out, and others up to a bounded number, in an order of their own."""
    kept = np.arange(len(rows))
    if len(rows) > SAMPLE_RUNS:
        # A hash of the inputs picks the others, so that the order of the rows does not matter.
        draws = np.modf(1e4 * np.abs((rows / (np.abs(rows).max(axis=0) + 1e-300)).sum(axis=1)))[0]
        held_out = np.any([~np.isnan(fit.errors) for fit in fits], axis=0)
        kept = np.flatnonzero(held_out | (draws <= np.partition(draws, SAMPLE_RUNS)[SAMPLE_RUNS]))
    outputs, errors = (np.column_stack([getattr(fit, name)[kept] for fit in fits]) for name in ("values", "errors"))
    order = np.lexsort((outputs[:, 0], *rows[kept].T))
    return History(rows[kept][order], outputs[order], errors[order])
