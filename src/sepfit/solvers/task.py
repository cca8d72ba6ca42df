"""What every fitting method is given for one output, and what it returns."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sepfit._types import Floats, Integers
from sepfit.solvers.features import Features
from sepfit.solvers.folds import Fold, HeldOut
from sepfit.solvers.runs import Runs
from sepfit.space import Space
from sepfit.train import Train
from sepfit.transform import IDENTITY, OutputTransform
from sepfit.uncertainty import Uncertainty

progress = logging.getLogger("sepfit")


@dataclass(frozen=True)
class Task:
    """One output's runs: reference coordinates, and targets with mean zero and variance one."""

    space: Space
    points: Floats
    targets: Floats
    folds: list[Fold]
    seed: int
    zero: float = 0.0  # the target at which the output is zero
    n_jobs: int | None = None
    folds_are_fixed: bool = False  # whether a method may not make folds of its own
    weights: Floats | None = None  # what each run's error is multiplied by
    deadline: float = math.inf  # the time after which a search settles for what it has
    slopes: Floats | None = None  # the targets' derivatives by the reference coordinates; NaN where unknown

    @classmethod
    def of_runs(cls, space: Space, rows: Floats, outputs: Floats) -> "Task":
        """Return the task of fitting a model's stored runs again, without those that are NaN and without folds."""
        rows, outputs = rows[~np.isnan(outputs)], outputs[~np.isnan(outputs)]
        every = np.arange(len(rows))
        targets = (outputs - outputs.mean()) / (outputs.std() or 1.0)
        return cls(space, space.to_reference(rows), targets, [Fold(every, every[:0])], 0)

    @property
    def is_late(self) -> bool:
        """Whether the time budget is spent."""
        return time.time() > self.deadline

    @property
    def held_out_rows(self) -> Integers:
        """The rows that the folds hold out, fold after fold."""
        return np.concatenate([fold.held_out for fold in self.folds])

    @property
    def is_sampled(self) -> bool:
        """Whether the folds cover only some of the runs."""
        return len(self.folds[0].fitted) + len(self.folds[0].held_out) < len(self.targets)

    def weights_at(self, rows: Integers | slice) -> Floats:
        """Return the weights of some runs; ones where the task has none."""
        return np.ones_like(self.targets[rows]) if self.weights is None else self.weights[rows]

    def tabulate(self, features: Sequence[Features], rows: Integers | slice = slice(None)) -> Runs:
        """Evaluate features at some of the runs, by default all."""
        runs = Runs.tabulate(features, self.points[rows], self.targets[rows], self.weights_at(rows))
        return runs if self.slopes is None else runs.with_slopes(features, self.slopes[rows])

    def split(self, features: Sequence[Features]) -> "Split":
        """Tabulate the runs that the folds cover, and each fold's two parts."""
        rows = np.union1d(self.folds[0].fitted, self.folds[0].held_out)
        runs = self.tabulate(features, rows)
        if self.slopes is not None:
            # A held-out run gives up its derivatives too, and is judged by its value alone.
            held_out = [self.tabulate(features, fold.held_out) for fold in self.folds]
            values = [part.take(np.arange(len(fold.held_out))) for part, fold in zip(held_out, self.folds, strict=True)]
            return Split(runs, [self.tabulate(features, fold.fitted) for fold in self.folds], values)
        fitted = [runs.take(np.searchsorted(rows, fold.fitted)) for fold in self.folds]
        return Split(runs, fitted, [runs.take(np.searchsorted(rows, fold.held_out)) for fold in self.folds])

    def rng(self, *key: int) -> np.random.Generator:
        """Return a stream of its own for each key, so that results do not depend on who runs what."""
        return np.random.default_rng([self.seed, *key])


@dataclass(frozen=True)
class Split:
    """The runs that choices are made on, whole and by fold."""

    runs: Runs
    fitted: list[Runs]
    held_out: list[Runs]

    def errors(self, fits: Sequence[Any]) -> HeldOut:
        """Return the held-out errors of each fold's fit; any further fits are ignored."""
        return HeldOut([-runs.misfit(fit.predict(runs)) for fit, runs in zip(fits, self.held_out, strict=False)])


@dataclass(frozen=True)
class Outcome:
    """A fitted output: ``offset + sum(trains)``, its held-out errors, and what was chosen."""

    trains: list[Train]
    offset: float
    held_out: HeldOut
    details: dict[str, Any] = field(default_factory=dict)
    transform: OutputTransform = IDENTITY
    uncertainty: Uncertainty | None = None
    notes: tuple[str, ...] = ()
    held_out_rows: Integers | None = None  # the run of each held-out error, if not by the task's folds
