"""Choosing the stage of a Gauss-Newton fit by cross-validation, and the best start by evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sepfit.solvers.features import Features, in_bases
from sepfit.solvers.folds import HeldOut
from sepfit.solvers.growth import ADDITIVE, FIRST_GROWTH, FIRST_INTERACTIONS, LINEAR, Growth, fit_main_effects
from sepfit.solvers.jobs import run_jobs
from sepfit.solvers.learned_train import LearnedTrain
from sepfit.solvers.many_runs import polish
from sepfit.solvers.objective import Fit
from sepfit.solvers.task import Outcome, Task, progress
from sepfit.train import Train, round_train, scale

_MOST_STAGES = 12
# Relative errors below this are not worth another stage.
_EXACT = 5e-6
# A richer fit must gain this much log evidence per run.
_CLEAR_GAIN = 0.05
# Up to this many runs times inputs, a second start is tried. With more, false minima are rare and starts costly.
_CHEAP = 20_000
# With this many runs, a fold supports the same rank as they all do.
_PLENTY = 3000
# No state is added once a step takes this many multiply-adds: runs times squared coefficients.
_MOST_WORK = 1.2e10
# Given ranks need only a start from a sample, if each coefficient has this many runs.
_AMPLE = 30


@dataclass(frozen=True)
class _Stage:
    """One stage, fitted on every fold."""

    index: int
    fits: list[LearnedTrain]
    held_out: HeldOut


class _Search:
    """One output's runs and folds, with their linear and additive fits."""

    def __init__(self, task: Task, features: Sequence[Features]) -> None:
        self.task, self.features = task, features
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
            size = np.count_nonzero(stage.fits[0].cores != stage.fits[0].mean)
            if growth.ranks is None and (is_done or self.task.is_late or len(self.runs) * size**2 > _MOST_WORK):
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
            most_gain = best.index >= FIRST_GROWTH and ratio < 0.7 and stage.held_out.rmse < 1.5 * best.held_out.rmse
            if most_gain or stage.held_out.beats(best.held_out):
                best = stage
        return best if growth.ranks is None else stage

    def refit(self, stage: _Stage) -> list[LearnedTrain]:
        """Carry the best folds' fits on to all the runs."""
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
        return list(run_jobs(LearnedTrain.fit, jobs, self.task.n_jobs))

    def walk(self, growth: Growth, start: LearnedTrain, stages: range) -> LearnedTrain:
        """Walk stages on all the runs while the evidence clearly rises, and return the best fit."""
        best = fit = start
        for index in stages:
            if growth.ranks is None and fit.iterate.noise < _EXACT**2 / 10:
                break
            fit = growth.advance(start, fit, index, self.runs, self.task.rng(growth.bold, index, len(self.fitted)))
            if growth.ranks is not None or fit.cost < best.cost - _CLEAR_GAIN * len(self.runs):
                best = fit
            elif index > FIRST_GROWTH:
                break
        return best

    def best(self, growth: Growth) -> tuple[_Stage, list[LearnedTrain]]:
        """Return the stage that validation prefers, and the fits to all runs that it vouches for, best first."""
        chosen = self.validate(growth) if len(self.runs.sizes) > 1 else self.simple
        fits = _by_evidence(self.refit(chosen))
        if len(self.runs.sizes) == 1 or chosen.held_out.rmse < _EXACT or self.task.is_late:
            return chosen, fits

        # The evidence flatters rich models on noisy runs, so it only decides where validation wanted one.
        def is_trusted(stage: _Stage) -> bool:
            return stage.index >= FIRST_GROWTH or growth.ranks is not None

        if len(self.runs) * len(self.runs.sizes) < _CHEAP:
            bold, last = replace(growth, bold=True), growth.last_stage or max(chosen.index, FIRST_GROWTH)
            rival = self.walk(bold, fit_main_effects(self.runs), range(FIRST_INTERACTIONS, last + 1))
            if (fits[0].cost - rival.cost) / len(self.runs) > (1.0 if is_trusted(chosen) else 0.3):
                second = self.validate(bold)
                if second.held_out.beats(chosen.held_out):
                    chosen, fits = second, self.refit(second)
            fits = _by_evidence([*fits, rival] if is_trusted(chosen) else fits)
        if is_trusted(chosen) and growth.ranks is None and len(self.runs) < _PLENTY:
            # All the runs may support one more state than the folds did.
            grown = self.walk(growth, fits[0], range(chosen.index + 1, chosen.index + 2))
            fits = fits if grown is fits[0] else [grown, *fits]
        return chosen, fits

    def finish(self, fit: LearnedTrain, error: float, trim: Sequence[bool], may_round: bool) -> tuple[Train, float]:
        """Drop what is far below the error, use any runs that the search left out, and return train and offset."""
        task, tolerance = self.task, 0.03 * min(error, np.sqrt(fit.iterate.noise))
        sizes = fit.needed_sizes(self.runs, tolerance)
        features = [
            item.first(size) if cut else item for item, size, cut in zip(self.features, sizes, trim, strict=True)
        ]
        if task.is_sampled:
            fit = polish(fit, task.tabulate(features), task.rng())
        train, offset = fit.to_train([item.size for item in features])
        if may_round:
            rounded = round_train(train, tolerance / np.hypot(1, offset))
            # Runs that are not spread as the laws say can notice a change that the laws do not.
            change = Fit(rounded, 0.0).predict(self.runs) - Fit(train, 0.0).predict(self.runs)
            if rounded.size < train.size and np.std(change) < 5 * tolerance + 1e-12:
                train = rounded
        return in_bases(train, features), offset


def _by_evidence(fits: list[LearnedTrain]) -> list[LearnedTrain]:
    return sorted(fits, key=lambda fit: fit.cost)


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
    if growth.ranks is not None and len(features) > 1 and task.is_sampled and task.slopes is None:
        size = int(
            np.sort([item.size for item in features]) @ np.sort(np.append(1, growth.ranks) * np.append(growth.ranks, 1))
        )
        if len(task.targets) > _AMPLE * size and not any(trim):
            return _from_a_sample(task, features, growth, size)
    search = _Search(task, features)
    chosen, fits = search.best(growth)
    train, offset = search.finish(fits[0], chosen.held_out.rmse, trim, growth.ranks is None)
    return Outcome([train], offset, chosen.held_out)


def _from_a_sample(task: Task, features: Sequence[Features], growth: Growth, size: int) -> Outcome:
    """Fit a given shape to runs that far outnumber its coefficients, where nothing has to be chosen."""
    rng, growth = task.rng(), replace(growth, steps=8)
    sample = task.tabulate(features, rng.permutation(task.folds[0].fitted)[: max(2 * size, 1000)])
    fit = additive = fit_main_effects(sample)
    for stage in range(FIRST_INTERACTIONS, (growth.last_stage or 0) + 1):
        fit = growth.advance(additive, fit, stage, sample, rng)
    fit = polish(fit, task.tabulate(features), rng)
    train, offset = fit.to_train([item.size for item in features])
    # So many runs hardly flatter the errors, and this factor is by how much.
    checked = [task.tabulate(features, fold.held_out) for fold in task.folds]
    errors = [-runs.misfit(fit.predict(runs)) / (1 - size / len(task.targets)) for runs in checked]
    return Outcome([in_bases(train, features)], offset, HeldOut(errors))


def average_trains(task: Task, features: Sequence[Features]) -> Outcome:
    """Fit as `search_train` does, but average the starts that are about as good as the best.

    A fold lacks a fifth of the runs, which can cost a precise fit orders of magnitude. So each fold's errors are
    scaled down by how much its own leave-one-out error exceeds that of the final fit.
    """
    search = _Search(task, features)
    chosen, fits = search.best(Growth())
    runs, trim = search.runs, [True] * len(features)
    close = [
        fit for fit in fits if fit.cost <= fits[0].cost + 0.2 * len(runs) and (not task.is_sampled or fit is fits[0])
    ]
    trains, offsets = zip(*(search.finish(fit, chosen.held_out.rmse, trim, True) for fit in close), strict=True)
    errors, final = chosen.held_out.errors, fits[0].linearised_error(runs)
    if chosen.index >= FIRST_GROWTH or chosen.held_out.rmse < 0.01:
        own = [fit.linearised_error(part) + 1e-300 for fit, part in zip(chosen.fits, search.fitted, strict=True)]
        errors = [part * min(1.0, 1.15 * final / before) for part, before in zip(errors, own, strict=True)]
    name = {LINEAR: "linear trend", ADDITIVE: "additive model"}.get(
        chosen.index, f"function train of rank {max(trains[0].ranks)}"
    )
    return Outcome(
        [scale(train, 1 / len(trains)) for train in trains],
        float(np.mean(offsets)),
        HeldOut(errors),
        notes=(name,),
    )
