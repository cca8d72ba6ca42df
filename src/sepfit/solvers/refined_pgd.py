"""PGD that goes beyond the greedy algorithm: restarts, and all modes re-optimised after each enrichment."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sepfit._types import Flags, Floats
from sepfit.solvers.greedy import Method, Path, enrich
from sepfit.solvers.jobs import run_jobs
from sepfit.solvers.joint import Refined, Refinement
from sepfit.solvers.modes import Enrichment, Modes
from sepfit.solvers.runs import Runs
from sepfit.solvers.task import Split, Task, progress

_TRIES = 12
_EXACT = 1e-6
# Above this held-out error the runs are noisy or too few, and the evidence would flatter a restart.
_TRUSTED = 0.5
# Joint steps cost the cube of the number of coefficients, so no mode is added beyond about this many.
_MOST_COEFFICIENTS = 1500


def refine(modes: Modes, runs: Runs, method: Method) -> Refined:
    """Optimise all modes together, revise which terms are zero, and optimise again."""
    keeps_zeros = (method.penalised > 0) & (max(method.l1_ratios) > 0)
    problem = Refinement(runs, keeps_zeros, method.intercept)
    refined, correction = problem.fit(modes, 16), 0.0
    weights = _relative_weights(refined.modes, runs)
    if weights is not None:
        problem = Refinement(replace(runs, weights=weights * runs.weights), keeps_zeros, method.intercept)
        refined, correction = problem.fit(refined.modes, 8), -float(np.log(weights).sum())
    if keeps_zeros.any():
        # Naming the true terms takes more proof than predicting well does.
        tested = problem.tested(refined, 4.0 if method.sparse.any() else 1.5)
        refined = problem.fit(
            replace(tested, factors=tested.factors * method.within_limit(tested.factors)), 12, refined.noise
        )
    return replace(refined, cost=refined.cost + correction)


def _relative_weights(modes: Modes, runs: Runs) -> Floats | None:
    """Return a weight for each run if the misfit plainly grows with the modes' value, as a factor's does."""
    predicted = modes.predict(runs)
    squares, sizes = runs.misfit(predicted) ** 2 + 1e-30, (predicted - modes.offset) ** 2
    variances = 1 + np.logspace(-1, 3, 9)[:, None] * sizes / (sizes.mean() + 1e-300)
    gains = np.log(squares.mean() / (squares / variances).mean(axis=1)) - np.log(variances).mean(axis=1)
    return variances[gains.argmax()] ** -0.5 if gains.max() > 1.0 + 50 / len(runs) else None


def refined_path(task: Task, split: Split, method: Method) -> Path:
    """Enrich and refine on every fold at once, stop where validation is best, and finish on all the runs."""
    path = best = Path.empty(task, split, method)
    members, rng, misses = (*split.fitted, split.runs), task.rng(), 0
    active = method.features_up_to(split.runs.sizes.max(), split.runs)
    most = min(method.max_modes, max(_MOST_COEFFICIENTS // split.runs.sizes.sum(), 3))
    while len(path.penalties) < most and misses < 3 and best.held_out.rmse > _EXACT and not task.is_late:
        longer = enrich(path, split, method, active, _TRIES, rng)
        jobs = [(modes, runs, method) for modes, runs in zip(longer.models, members, strict=True)]
        models = [refined.modes for refined in run_jobs(refine, jobs, task.n_jobs)]
        path = Path(models, split.errors(models), longer.penalties)
        progress.info("%d modes: held-out error %.3g", len(path.penalties), path.held_out.rmse)
        # Judge progress fold by fold, since one that is stuck would hide that of the others.
        ratio = np.median((path.held_out.fold_errors + 1e-12) / (best.held_out.fold_errors + 1e-12))
        misses = 0 if ratio < 0.9 else misses + 1 + (ratio > 0.97 and best.held_out.rmse < 0.1)
        if (ratio < 0.9 and path.held_out.rmse < 1.5 * best.held_out.rmse) or (
            ratio < 0.97 and path.held_out.beats(best.held_out)
        ):
            best = path
    # Each fold had starts of its own, so the best of them are restarts of the final fit.
    runs, count = split.runs, len(best.penalties)
    rivals = [best.models[-1], *(best.models[fold] for fold in np.argsort(best.held_out.fold_errors)[:2])]
    fits = list(run_jobs(refine, [(modes, runs, method) for modes in rivals], task.n_jobs))
    if (
        count
        and not task.is_late
        and best.held_out.rmse < _TRUSTED
        and (method.sparse.any() or not method.penalised.any())
    ):
        restarts = [
            (task, runs, method, min(count + 2, most), task.rng(2, restart)) for restart in range(_restarts(runs))
        ]
        fits += run_jobs(_walk, restarts, task.n_jobs)
    # More modes than validation chose must fit better by a wide margin.
    chosen = min(fits, key=lambda fit: fit.cost + len(runs) * (len(fit.modes) > count))
    final = _without_idle_modes(chosen, runs, method)
    return replace(best, models=[*best.models[:-1], final.modes])


def _restarts(runs: Runs) -> int:
    """Return more restarts for fewer runs, where they are cheap and false minima are many."""
    return int(np.clip(600 // len(runs), 1, 8))


def _walk(task: Task, runs: Runs, method: Method, most_modes: int, rng: np.random.Generator) -> Refined:
    """Add modes on all the runs while the evidence clearly rises."""
    active = method.features_up_to(runs.sizes.max(), runs)
    best = Refined(Modes.none(runs, 0.0 if method.intercept else task.zero), 1.0, np.inf)
    failures = 0
    while len(best.modes) < most_modes and best.noise > _EXACT**2 and failures < 2:
        enrichment = Enrichment(runs, runs.targets - best.modes.predict(runs), method.intercept)
        mode = enrichment.fit(enrichment.best_start(active, _TRIES, rng), active)[0]
        # The zeros of the earlier modes were found without this one, so a second try lets them go.
        earlier = replace(best.modes, factors=best.modes.factors + 1e-6 * failures * active)
        fit = refine(earlier.plus(mode), runs, method)
        if fit.cost < best.cost - 0.05 * len(runs):
            best, failures = fit, 0
        else:
            failures += 1
    return _without_idle_modes(best, runs, method)


def _without_idle_modes(fit: Refined, runs: Runs, method: Method) -> Refined:
    """Drop the mode that varies least, for as long as the others can take over its work."""
    while len(fit.modes) > 1:
        modes = fit.modes
        parts = [replace(modes, amplitudes=row, offset=0.0).predict(runs) for row in np.diag(modes.amplitudes)]
        weakest = int(np.argmin(np.var(parts, axis=1)))
        offset = modes.offset + method.intercept * float(parts[weakest].mean())
        fewer = refine(
            Modes(np.delete(modes.factors, weakest, 0), np.delete(modes.amplitudes, weakest), offset),
            runs,
            method,
        )
        if not fewer.cost < fit.cost + 0.05 * len(runs):
            break
        fit = fewer
    return fit


def find_sparse_inputs(task: Task, runs_with: Callable[[Flags], Runs], method: Method, limits: Floats) -> Flags:
    """Fit a few modes with rich bases, and flag the inputs that use few and scattered terms.

    ``runs_with`` tabulates the runs with the rich basis in the flagged inputs.
    """
    count = len(limits)
    trials, runs = [np.ones(count, dtype=bool)], runs_with(np.ones(count, dtype=bool))
    # Few runs cannot pin down rich bases in all inputs at once, so then try each input alone too.
    if len(runs) < 10 * runs.sizes.sum() and count <= 12:
        trials += list(np.eye(count, dtype=bool))
    jobs = [
        (
            task,
            runs_with(rich),
            replace(method, penalised=1.0 * rich, sparse=rich),
            min(method.max_modes, 4),
            task.rng(1, restart),
        )
        for rich in trials
        for restart in range(_restarts(runs) // 2 + 1)
    ]
    best, (*_, chosen, _, _) = min(
        zip(run_jobs(_walk, jobs, task.n_jobs), jobs, strict=True), key=lambda pair: pair[0].cost
    )
    factors = best.modes.factors
    lengths = np.linalg.norm(factors, axis=2, keepdims=True)
    energy = np.einsum("m,mkp->kp", (best.modes.amplitudes * lengths.prod(axis=1)[:, 0]) ** 2, (factors / lengths) ** 2)
    energy /= energy.sum(axis=1, keepdims=True) + 1e-300
    later = np.maximum.accumulate(energy[:, ::-1], axis=1)[:, ::-1]
    # A smooth function's terms fade; a sparse one skips a term and then has a large one.
    has_gap = ((energy < 1e-3 * later) & (later > 1e-3 + best.noise))[:, 1:].any(axis=1)
    beyond_limit = np.sort(energy, axis=1)[:, ::-1] * (np.arange(energy.shape[1]) >= limits[:, None])
    return chosen.sparse & has_gap & (beyond_limit.sum(axis=1) < 1e-4 + 10 * best.noise * energy.shape[1] / len(runs))
