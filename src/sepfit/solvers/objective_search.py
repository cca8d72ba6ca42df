"""Choosing ranks, basis size and penalty weight by cross-validation, for any solver of the shared objective."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sepfit._types import Integers
from sepfit.bases import Legendre
from sepfit.measures import Measure
from sepfit.solvers.features import Features, in_bases
from sepfit.solvers.folds import HeldOut
from sepfit.solvers.group_sparsity import at_penalty_minimum, without_noise
from sepfit.solvers.growth import fit_main_effects, interaction_order
from sepfit.solvers.jobs import run_jobs
from sepfit.solvers.minimizers import MINIMIZERS
from sepfit.solvers.moving_kernels import MovingObjective, release_centres
from sepfit.solvers.objective import Fit, Objective, Penalty
from sepfit.solvers.runs import Runs
from sepfit.solvers.task import Outcome, Split, Task, progress
from sepfit.train import DenseCore, Train, inner, round_train

_DEGREES = (2, 3, 4, 6, 8, 11, 15)
_MOST_RANK = 12


@dataclass(frozen=True)
class Recipe:
    """What the user fixed. None stands for "choose it"."""

    solver: str
    ranks: Integers | None
    degree_is_free: bool
    group: bool
    weight: float | None
    moving: bool
    reorder: bool
    round_tolerance: float | None


@dataclass(frozen=True)
class _Setting:
    ranks: tuple[int, ...]
    degree: int
    weight: float


@dataclass(frozen=True)
class _Trial:
    """One setting, fitted on each fold and last on all the runs."""

    setting: _Setting
    dense: list[Fit]  # where the next trial starts from
    final: list[Fit]
    held_out: HeldOut


def _resized(fit: Fit, ranks: Sequence[int], sizes: Integers, stir: float, rng: np.random.Generator) -> Fit:
    """Cut or pad the cores. A new state passes straight through, with weak random ways in and out."""
    cores, spread = [], 0.03 / np.sqrt(len(sizes))
    for (column, core), (left, right) in zip(fit.train.chain, pairwise([1, *ranks, 1]), strict=True):
        old = core.dense().coefficients[:left, : sizes[column], :right]
        array = spread * 0.4 ** np.arange(sizes[column])[:, None] * rng.standard_normal((left, sizes[column], right))
        # An entry that is zero would stay there, on a saddle or in the group penalty's kink, so stir it too.
        array[: len(old), :, : old.shape[2]] *= np.abs(old[:, 1:]).max(axis=1, keepdims=True, initial=0) < stir
        array[: len(old), : old.shape[1], : old.shape[2]] += old
        for state in range(min(left - len(old), right - old.shape[2])):
            array[len(old) + state, 0, old.shape[2] + state] = 1.0
        cores.append(DenseCore(Legendre(int(sizes[column]) - 1), array))
    return Fit(Train(cores, fit.train.order), fit.offset)


def _first_fit(runs: Runs, order: Integers, ranks: Sequence[int]) -> Fit:
    """Return the additive fit, or the product with the same main effects where a bond has rank 1."""
    train, offset = fit_main_effects(runs).with_interactions(order, 1.0).to_train(runs.sizes.tolist())
    if min(ranks, default=2) > 1:
        return Fit(train, offset)
    factors = [core.dense().coefficients[:1, :, -1:].copy() for core in train.cores]
    for factor in factors:
        factor[0, 0, 0] = 1.0
    return Fit(Train([DenseCore(Legendre(array.shape[1] - 1), array) for array in factors], train.order), offset - 1)


def _solve(
    recipe: Recipe,
    setting: _Setting,
    start: Fit,
    runs: Runs,
    features: Sequence[Features],
    measures: Sequence[Measure],
    rng: np.random.Generator,
) -> tuple[Fit, Fit]:
    """Return the dense fit, and the fit after pruning and moving kernels, where those were asked for."""
    minimizer = MINIMIZERS[recipe.solver]
    start = _resized(start, setting.ranks, runs.sizes, 1e-4 * recipe.group, rng)
    # Fixed kernels must not fit the runs exactly, or nothing is left to tell the centres where to go.
    objective = Objective(start, runs.starts, Penalty(max(setting.weight, 1e-6 * recipe.moving), recipe.group))
    vector = minimizer(objective, runs, rng)
    dense = final = objective.fit_at(vector)
    # A refit keeps only enough of a penalty to fix the scale of the cores.
    weight = 1e-2 * setting.weight**2 if recipe.group else setting.weight
    if recipe.group:
        for thin in (at_penalty_minimum, without_noise):
            objective = Objective(thin(objective, vector, runs), runs.starts, Penalty(weight))
            vector = minimizer(objective, runs, rng)
        final = objective.fit_at(vector)
    if recipe.moving:
        objective = MovingObjective(
            Fit(release_centres(in_bases(final.train, features), rng), final.offset), measures, weight
        )
        final = objective.fit_at(minimizer(objective, runs, rng))
    return dense, final


class _Search:
    def __init__(self, task: Task, features_at: Callable[[int], list[Features]], recipe: Recipe) -> None:
        self.task, self.recipe, self.features_at = task, recipe, features_at
        self.splits: dict[int, tuple[list[Features], Split]] = {}
        self.count = 0

    def tabulated(self, degree: int) -> tuple[list[Features], Split]:
        if degree not in self.splits:
            features = self.features_at(degree)
            self.splits[degree] = features, self.task.split(features)
        return self.splits[degree]

    def first(self) -> _Trial:
        recipe, count = self.recipe, len(self.task.space)
        runs = self.tabulated(_DEGREES[-1])[1].runs
        additive = fit_main_effects(runs)
        needed = max(additive.needed_sizes(runs, 0.3 * np.sqrt(additive.iterate.noise))) - 1
        degree = (
            next(degree for degree in _DEGREES if degree >= min(needed, 8)) if recipe.degree_is_free else _DEGREES[-1]
        )
        order = interaction_order(additive, runs) if recipe.reorder else np.arange(count)
        ranks = (2,) * (count - 1) if recipe.ranks is None else tuple(recipe.ranks.tolist())
        guess = 0.1 * (additive.iterate.noise / len(runs)) ** (0.5 if recipe.group else 1.0)
        setting = _Setting(ranks, degree, max(guess, 1e-5 * recipe.group) if recipe.weight is None else recipe.weight)
        split = self.tabulated(degree)[1]
        return self.trial(setting, [_first_fit(part, order, ranks) for part in (*split.fitted, split.runs)])

    def trial(self, setting: _Setting, starts: list[Fit]) -> _Trial:
        features, split = self.tabulated(setting.degree)
        self.count += 1
        jobs = [
            (
                self.recipe,
                setting,
                start,
                runs,
                features,
                self.task.space.inputs,
                self.task.rng(self.count, member),
            )
            for member, (start, runs) in enumerate(zip(starts, (*split.fitted, split.runs), strict=True))
        ]
        dense, final = map(list, zip(*run_jobs(_solve, jobs, self.task.n_jobs), strict=True))
        trial = _Trial(setting, dense, final, split.errors(final))
        progress.info("ranks %s, weight %.1e: held-out error %.3g", setting.ranks, setting.weight, trial.held_out.rmse)
        return trial

    def rounded(self, trial: _Trial) -> Train:
        train, tolerance = trial.dense[-1].train, self.recipe.round_tolerance
        if tolerance is None:
            runs = self.tabulated(trial.setting.degree)[1].runs
            unexplained = np.std(runs.misfit(trial.dense[-1].predict(runs)))
            tolerance = 0.3 * np.sqrt(trial.held_out.rmse * unexplained) + 1e-12
        return round_train(train, tolerance / max(np.sqrt(inner(train, train)), 1.0))

    def neighbours(self, trial: _Trial) -> dict[str, _Setting]:
        """Return the settings one step away, in the order in which to try them."""
        setting, recipe, found = trial.setting, self.recipe, {}
        if recipe.ranks is None and setting.ranks:
            # Raise each rank that rounding keeps. Where it lowers them all, the runs support no more.
            kept = np.array(self.rounded(trial).ranks[1:-1]) >= setting.ranks
            if kept.any() and max(setting.ranks) < _MOST_RANK:
                found["rank"] = replace(setting, ranks=tuple((setting.ranks + kept).tolist()))
        if recipe.weight is None:
            found["weaker"] = replace(setting, weight=setting.weight / 10)
            found["stronger"] = replace(setting, weight=setting.weight * 10)
        if recipe.degree_is_free:
            place = _DEGREES.index(setting.degree)
            for name, other in (("finer", place + 1), ("coarser", place - 1)):
                if 0 <= other < len(_DEGREES):
                    found[name] = replace(setting, degree=_DEGREES[other])
        return found

    def best(self) -> _Trial:
        """Step to the first neighbour that validates better, until none does."""
        best = self.first()
        tried, moved = {best.setting}, True
        while moved and self.count < 40:
            moved = False
            for name in ("rank", "weaker", "finer", "stronger", "coarser"):
                setting = self.neighbours(best).get(name)
                if setting is None or setting in tried or best.held_out.rmse < 1e-7:
                    continue
                tried.add(setting)
                trial = self.trial(setting, best.dense)
                # A richer model has to earn its size.
                allowed = (
                    1.02
                    if name == "stronger" and self.recipe.group
                    else 1.0
                    if name in ("stronger", "coarser")
                    else 0.95
                )
                if trial.held_out.rmse < allowed * best.held_out.rmse and setting.weight < 10:
                    best, moved = trial, True
        return best


def search_objective(task: Task, features_at: Callable[[int], list[Features]], recipe: Recipe) -> Outcome:
    """Fit one output by minimising the penalised squared error.

    Parameters
    ----------
    task : Task
        The runs and their folds.
    features_at : callable
        Returns the inputs' features, given the degree for those whose degree is free.
    recipe : Recipe
        The solver, the penalty, and what is not to be chosen.

    Returns
    -------
    Outcome
        One train.
    """
    search = _Search(task, features_at, recipe)
    best = search.best()
    if recipe.ranks is None and not (recipe.group or recipe.moving):
        best = replace(best, final=[Fit(search.rounded(best), best.final[-1].offset)])
    features = search.tabulated(best.setting.degree)[0]
    fit = best.final[-1]
    if task.is_sampled:
        start = best.dense[-1] if recipe.group or recipe.moving else fit
        setting = replace(best.setting, ranks=start.train.ranks[1:-1])
        # A Jacobian of all the runs would not fit in memory.
        solver = "lbfgs" if recipe.solver == "newton" else recipe.solver
        runs = task.tabulate(features)
        fit = _solve(replace(recipe, solver=solver), setting, start, runs, features, task.space.inputs, task.rng())[1]
    train = fit.train if recipe.moving else in_bases(fit.train, features)
    return Outcome([train], fit.offset, best.held_out, {"penalty_weight": best.setting.weight})
