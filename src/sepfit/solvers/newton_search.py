"""Choosing the stage of a Gauss-Newton fit by cross-validation, and the best start by evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sepfit.solvers.features import Features, in_bases
from sepfit.solvers.folds import HeldOut
from sepfit.solvers.growth import ADDITIVE, FIRST_GROWTH, FIRST_INTERACTIONS, LINEAR, Growth, fit_main_effects
from sepfit.solvers.learned_train import LearnedTrain
from sepfit.solvers.many_runs import polish
from sepfit.solvers.runs import Runs
from sepfit.solvers.task import Outcome, Task, progress, run_jobs
from sepfit.train import round_train

_MOST_STAGES = 12
# Relative errors below this are not worth another stage.
_EXACT = 2e-6
# A richer fit must gain this much log evidence per run.
_CLEAR_GAIN = 0.05


@dataclass(frozen=True)
class _Stage:
    """One stage, fitted on every fold."""

    index: int
    fits: list[LearnedTrain]
    held_out: HeldOut


class _Search:
    """One output's runs and folds, with their linear and additive fits."""

    def __init__(self, task: Task, features: Sequence[Features]) -> None:
        self.task = task
        self.split = task.split(features)
        self.runs, self.fitted = self.split.runs, self.split.fitted
        linear, self.additive = (
            self._scored(index, [fit_main_effects(runs, index == LINEAR) for runs in self.fitted])
            for index in (LINEAR, ADDITIVE)
        )
        self.simple = self.additive if self.additive.held_out.beats(linear.held_out) else linear

    def _scored(self, index: int, fits: list[LearnedTrain]) -> _Stage:
        errors = self.split.errors(fits)
        name = {LINEAR: "linear", ADDITIVE: "additive"}.get(index, f"rank {fits[0].ranks.max(initial=1)}")
        progress.info("%s: held-out error %.3g", name, errors.rmse)
        return _Stage(index, fits, errors)

    def validate(self, growth: Growth) -> _Stage:
        """Walk the stages on all folds at once until they stop getting better, and return the best."""
        stage, best, misses = self.additive, self.simple, 0
        for index in range(FIRST_INTERACTIONS, (growth.last_stage or _MOST_STAGES) + 1):
            is_done = np.median(best.held_out.fold_errors) < _EXACT or misses > (index <= FIRST_GROWTH)
            if growth.ranks is None and is_done:
                break
            jobs = [
                (
                    self.additive.fits[fold],
                    stage.fits[fold],
                    index,
                    runs,
                    self.task.rng(growth.bold, index, fold),
                )
                for fold, runs in enumerate(self.fitted)
            ]
            before, stage = stage, self._scored(index, list(run_jobs(growth.advance, jobs, self.task.n_jobs)))
            # Judge progress fold by fold, since one that is stuck would hide that of the others.
            ratio = np.median((stage.held_out.fold_errors + 1e-12) / (before.held_out.fold_errors + 1e-12))
            misses = 0 if ratio < 0.85 else misses + 1
            most_gain = (
                best.index >= FIRST_GROWTH and ratio < 0.7 and stage.held_out.rmse < 1.5 * best.held_out.rmse
            )
            if most_gain or stage.held_out.beats(best.held_out):
                best = stage
        return best if growth.ranks is None else stage

    def refit(self, stage: _Stage) -> LearnedTrain:
        """Carry the best folds' fits on to all the runs, and return the one with the best evidence."""
        errors = stage.held_out.fold_errors
        jobs = [
            (
                stage.fits[fold],
                self.runs,
                20,
                max(stage.fits[fold].iterate.noise, 0.1 * min(errors[fold], 1) ** 2),
            )
            for fold in np.argsort(errors)[: 1 if stage.index <= ADDITIVE else 2]
        ]
        return min(run_jobs(LearnedTrain.fit, jobs, self.task.n_jobs), key=lambda fit: fit.cost)

    def walk(self, growth: Growth, start: LearnedTrain, stages: range) -> LearnedTrain:
        """Walk stages on all the runs while the evidence clearly rises, and return the best fit."""
        best = fit = start
        for index in stages:
            if growth.ranks is None and fit.iterate.noise < _EXACT**2 / 10:
                break
            fit = growth.advance(
                start, fit, index, self.runs, self.task.rng(growth.bold, index, len(self.fitted))
            )
            if growth.ranks is not None or fit.cost < best.cost - _CLEAR_GAIN * len(self.runs):
                best = fit
            elif index > FIRST_GROWTH:
                break
        return best

    def best(self, growth: Growth) -> tuple[_Stage, LearnedTrain]:
        """Return the stage that validation prefers, and the best fit to all runs that it vouches for."""
        chosen = self.validate(growth) if len(self.runs.sizes) > 1 else self.simple
        fit = self.refit(chosen)
        if len(self.runs.sizes) == 1 or chosen.held_out.rmse < _EXACT:
            return chosen, fit

        # The evidence flatters rich models on noisy runs, so it only decides where validation wanted one.
        def is_trusted(stage: _Stage) -> bool:
            return stage.index >= FIRST_GROWTH or growth.ranks is not None

        bold, last = replace(growth, bold=True), growth.last_stage or max(chosen.index, FIRST_GROWTH)
        rival = self.walk(bold, fit_main_effects(self.runs), range(FIRST_INTERACTIONS, last + 1))
        if (fit.cost - rival.cost) / len(self.runs) > (1.0 if is_trusted(chosen) else 0.3):
            second = self.validate(bold)
            if second.held_out.beats(chosen.held_out):
                chosen, fit = second, self.refit(second)
        if not is_trusted(chosen):
            return chosen, fit
        fit = min(fit, rival, key=lambda candidate: candidate.cost)
        # All the runs may support one more state than the folds did.
        further = range(chosen.index + 1, chosen.index + 2)
        return chosen, self.walk(growth, fit, further) if growth.ranks is None else fit


def search_train(task: Task, features: Sequence[Features], growth: Growth, trim: Sequence[bool]) -> Outcome:
    """Fit one output by Gauss-Newton with learned priors.

    Parameters
    ----------
    task : Task
        The runs and their folds.
    features : sequence of Features
        The functions that each input may use.
    growth : Growth
        The ranks, if they are given, and whether inputs may be reordered.
    trim : sequence of bool
        For each input, whether to drop the degrees that turn out to be of no use.

    Returns
    -------
    Outcome
        One train.
    """
    search = _Search(task, features)
    chosen, fit = search.best(growth)
    tolerance = 0.03 * min(chosen.held_out.rmse, np.sqrt(fit.iterate.noise))
    sizes = fit.needed_sizes(search.runs, tolerance)
    features = [
        item.first(size) if cut else item for item, size, cut in zip(features, sizes, trim, strict=True)
    ]
    if len(task.targets) > len(search.runs):
        fit = polish(fit, Runs.tabulate(features, task.points, task.targets), task.rng())
    train, offset = fit.to_train([item.size for item in features])
    train = in_bases(train, features)
    if growth.ranks is None:
        rounded = round_train(train, tolerance / np.hypot(1, offset), task.space.inputs)
        # Runs that are not spread as the laws say can notice a change that the laws do not.
        sample = task.points[:: len(task.points) // 2000 + 1]
        if rounded.size < train.size and np.std(rounded(sample) - train(sample)) < 5 * tolerance + 1e-12:
            train = rounded
    return Outcome([train], offset, chosen.held_out)
