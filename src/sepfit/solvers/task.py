"""What every fitting method is given for one output, and what it returns."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from sepfit._types import Floats, Integers
from sepfit.solvers.features import Features
from sepfit.solvers.folds import Fold, HeldOut
from sepfit.solvers.runs import Runs
from sepfit.space import Space
from sepfit.train import Train
from sepfit.transform import IDENTITY, OutputTransform
from sepfit.uncertainty import Uncertainty

Result = TypeVar("Result")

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

    @property
    def is_late(self) -> bool:
        """Whether the time budget is spent."""
        return time.time() > self.deadline

    @property
    def held_out_rows(self) -> Integers:
        """The rows that the folds hold out, fold after fold."""
        return np.concatenate([fold.held_out for fold in self.folds])

    def weights_at(self, rows: Integers | slice) -> Floats:
        """Return the weights of some runs; ones where the task has none."""
        return np.ones_like(self.targets[rows]) if self.weights is None else self.weights[rows]

    def tabulate(self, features: Sequence[Features], rows: Integers | slice = slice(None)) -> Runs:
        """Evaluate features at some of the runs, by default all."""
        return Runs.tabulate(features, self.points[rows], self.targets[rows], self.weights_at(rows))

    def split(self, features: Sequence[Features]) -> "Split":
        """Tabulate the runs that the folds cover, and each fold's two parts."""
        rows = np.union1d(self.folds[0].fitted, self.folds[0].held_out)
        runs = self.tabulate(features, rows)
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


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()


def _with_one_blas_thread(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    # The matrices are small, and a threaded BLAS would round differently from machine to machine.
    with _thread_pools().limit(limits=1, user_api="blas"):
        return function(*arguments)


def run_jobs(function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]], n_jobs: int | None) -> Iterator[Result]:
    """Yield ``function(*job)`` for each job in order, through joblib where there is more than one."""
    jobs = list(jobs)
    if len(jobs) < 2 or effective_n_jobs(n_jobs) == 1:
        return (_with_one_blas_thread(function, job) for job in jobs)
    parallel = Parallel(n_jobs, return_as="generator", max_nbytes=None)
    return parallel(delayed(_with_one_blas_thread)(function, job) for job in jobs)
