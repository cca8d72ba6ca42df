"""Greedy PGD: one mode at a time, on every fold at once, with penalty and degree chosen as it goes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from sepfit._types import Flags, Floats
from sepfit.solvers.folds import HeldOut
from sepfit.solvers.modes import Enrichment, Modes, Shrinkage
from sepfit.solvers.runs import Runs
from sepfit.solvers.task import Split, Task, progress

# From the weakest to the strongest, so that each solution starts the next.
_WEIGHTS = (1e-4, 1e-3, 3e-3, 1e-2, 0.02, 0.05, 0.1, 0.2, 0.5)
# The degree rises once a mode removes less than this share of the residual's mean square.
_STALL = 0.1
_PATIENCE = 8


@dataclass(frozen=True)
class Method:
    """Which of the paper's methods to run.

    Parameters
    ----------
    penalised : ndarray of shape (inputs,)
        What multiplies the penalty weight in each input. All zero for s-PGD.
    sparse : ndarray of shape (inputs,)
        The inputs whose basis is used whole from the start, limited in non-zeros and debiased.
    l1_ratios, weights : tuple of float
        The elastic nets to choose from.
    max_nonzero : ndarray of shape (inputs,), optional
        The limit for each sparse input.
    one_standard_error : bool
        Whether to take the strongest penalty that validates about as well as the best.
    intercept : bool
        Whether every enrichment also moves the offset.
    max_modes : int
        When to stop at the latest.
    """

    penalised: Floats
    sparse: Flags
    l1_ratios: tuple[float, ...] = (1.0,)
    weights: tuple[float, ...] = _WEIGHTS
    max_nonzero: Floats | None = None
    one_standard_error: bool = False
    intercept: bool = True
    max_modes: int = 100

    def features_up_to(self, degree: int, runs: Runs) -> Flags:
        """Return the features that a mode may use while the adaptive degree stands here."""
        limits = np.where(self.sparse | runs.nominal, runs.sizes, np.minimum(runs.sizes, degree + 1))
        return np.arange(runs.sizes.max()) < limits[:, None]

    def candidates(self, enrichment: Enrichment, start: Floats, active: Flags) -> Iterator[Modes]:
        """Yield one mode for each penalty, along warm-started paths."""
        if not self.penalised.any():
            yield enrichment.fit(start, active)[0]
            return
        for ratio in self.l1_ratios:
            factors = start
            for weight in self.weights:
                scaled = weight * self.penalised
                mode = enrichment.fit(factors, active, Shrinkage(ratio * scaled, (1 - ratio) * scaled))[0]
                factors = mode.factors[0] if mode.amplitudes[0] else factors
                yield (self.debiased(enrichment, mode, active) if self.sparse.any() and mode.amplitudes[0] else mode)

    def debiased(self, enrichment: Enrichment, mode: Modes, active: Flags) -> Modes:
        """Refit a mode by least squares on the terms that the lasso kept, within the limit on their number."""
        support = self.within_limit(mode.factors)[0] & (mode.factors[0] != 0)
        return enrichment.fit(mode.factors[0], np.where(self.sparse[:, None], support, active))[0]

    def within_limit(self, factors: Floats) -> Flags:
        """Flag the coefficients that the limit on non-zeros leaves, which are the largest of each factor."""
        places = np.argsort(np.argsort(-np.abs(factors), axis=-1), axis=-1)
        limits = np.inf if self.max_nonzero is None else self.max_nonzero
        return places < np.where(self.sparse, limits, np.inf)[:, None]

    def choose(self, errors: list[HeldOut]) -> int:
        """Return the index of the candidate to keep, given each one's held-out errors."""
        means = np.array([held_out.squares.mean() for held_out in errors])
        best = int(means.argmin())
        if not self.one_standard_error or len(errors) == 1:
            return best
        spread = errors[best].fold_errors ** 2 if len(errors[best].errors) > 1 else errors[best].squares
        close = np.flatnonzero(means <= means[best] + spread.std() / np.sqrt(max(len(spread) - 1, 1)))
        return int(close[close // len(self.weights) == best // len(self.weights)].max())

    def penalty_of(self, candidate: int) -> tuple[float, float]:
        """Return a candidate's weight and ``l1_ratio``."""
        ratio, weight = divmod(candidate, len(self.weights))
        return self.weights[weight] * bool(self.penalised.any()), self.l1_ratios[ratio]


@dataclass(frozen=True)
class Path:
    """The model of each fold and, last, of all the runs; their held-out errors; each mode's penalty."""

    models: list[Modes]
    held_out: HeldOut
    penalties: list[tuple[float, float]] = field(default_factory=list)

    @classmethod
    def empty(cls, task: Task, split: Split, method: Method) -> "Path":
        """Return the constant models."""
        models = [
            Modes.none(runs, float(runs.targets.mean()) if method.intercept else task.zero)
            for runs in (*split.fitted, split.runs)
        ]
        return cls(models, split.errors(models))


def enrich(path: Path, split: Split, method: Method, active: Flags, tries: int, rng: np.random.Generator) -> Path:
    """Add one mode to every model, under the penalty that the folds together prefer."""
    options = []
    for model, runs in zip(path.models, (*split.fitted, split.runs), strict=True):
        enrichment = Enrichment(runs, runs.targets - model.predict(runs), method.intercept)
        options.append(list(method.candidates(enrichment, enrichment.best_start(active, tries, rng), active)))
    errors = [
        HeldOut(
            [
                before + runs.weights * mode.predict(runs)
                for before, mode, runs in zip(path.held_out.errors, modes, split.held_out, strict=False)
            ]
        )
        for modes in zip(*options, strict=True)
    ]
    chosen = method.choose(errors)
    models = [model.plus(modes[chosen]) for model, modes in zip(path.models, options, strict=True)]
    return Path(models, errors[chosen], [*path.penalties, method.penalty_of(chosen)])


def greedy_path(task: Task, split: Split, method: Method) -> Path:
    """Run the paper's algorithm, with the modal adaptivity strategy, and stop where validation is best."""
    path = best = Path.empty(task, split, method)
    runs, rng = split.runs, task.rng()
    degree, top = 1, int(runs.sizes[~method.sparse & ~runs.nominal].max(initial=1)) - 1
    unexplained, misses = np.mean((runs.targets - path.models[-1].offset) ** 2), 0
    while len(path.penalties) < method.max_modes and misses < _PATIENCE and unexplained > 1e-18:
        longer = enrich(path, split, method, method.features_up_to(degree, runs), 1, rng)
        left = np.mean((runs.targets - longer.models[-1].predict(runs)) ** 2)
        is_useless = longer.held_out.rmse >= path.held_out.rmse
        if degree < top and (left > (1 - _STALL) * unexplained or is_useless):
            degree += 1
            if is_useless:
                continue
        path, unexplained = longer, left
        misses = 0 if path.held_out.rmse < 0.995 * best.held_out.rmse else misses + 1
        best = min(best, path, key=lambda candidate: candidate.held_out.rmse)
        progress.info("%d modes, degree %d: held-out error %.3g", len(path.penalties), degree, path.held_out.rmse)
    return best


def scan_inputs(count: int, error_with: Callable[[Flags], float]) -> Flags:
    """Take each input as sparse in turn and keep the best; add further ones while the error clearly falls."""
    sparse, least = np.zeros(count, dtype=bool), np.inf
    while not sparse.all():
        trials = [sparse | flags for flags in np.eye(count, dtype=bool)[~sparse]]
        errors = [error_with(trial) for trial in trials]
        if min(errors) > 0.8 * least:
            break
        sparse, least = trials[int(np.argmin(errors))], min(errors)
    return sparse
