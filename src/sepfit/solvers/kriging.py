"""Kriging with a product kernel: its parameters by marginal likelihood, its weights exactly or in reduced form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs, dtrtri
from scipy.optimize import minimize

from sepfit._kernels.lanes import WIDTH
from sepfit._kernels.product_kernel import covariance_gradient
from sepfit._kernels.tables import aligned_zeros
from sepfit._types import Floats, Integers
from sepfit.solvers.folds import HeldOut
from sepfit.solvers.jobs import run_jobs
from sepfit.solvers.kernel_families import KernelFamily
from sepfit.solvers.runs import Runs
from sepfit.solvers.task import Outcome, Task, progress
from sepfit.solvers.warps import View
from sepfit.train.product_kernel import ProductKernel, covariances

# Up to this many runs each gets a mode. Beyond it, a sample of them does, and no larger matrix is built.
EXACT_RUNS, REDUCED_MODES = 3000, 1500
# The parameters are learned from at most this many runs, and first screened on fewer.
_LEARNING_RUNS, _SCREENING_RUNS = 1000, 400
# Minus the log evidence per run, which is 0.5 for pure noise, above which a second start is tried.
_MOSTLY_NOISE = 0.2
# Runs times squared modes, beyond which there are fewer modes.
_MOST_WORK = 1e11
_BOUNDS = np.log([(1e-9, 1e4), (1e-12, 1e4), (0.04, 30.0)])
_NUGGET_BOUNDS = np.log([1e-13, 1e2])
# How far each kind of parameter may differ between inputs: the scale of a Student prior with four degrees.
_SPREADS = np.array([2.0, 2.0, 0.7])


def _factorize(matrix: Floats, nuggets: Floats) -> Floats:
    """Return the lower Cholesky factor of a matrix given by its upper triangle, adding jitter if need be."""
    for jitter in (0.0, *np.logspace(-14, 2, 9)):
        shifted = np.array(matrix.T, order="F")
        shifted.flat[:: len(matrix) + 1] += nuggets + jitter * matrix.diagonal().max()
        factor, failed = dpotrf(shifted, lower=1, overwrite_a=1)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("The kernel's matrix is not finite.")


def likelihood(family: KernelFamily, vector: Floats, runs: Runs) -> tuple[float, Floats]:
    """Return minus the log marginal likelihood at the best amplitude, and its gradient.

    The vector holds the family's parameters, then the log of the noise variance over the amplitude.
    """
    count, (matrices, derivatives) = len(runs), family.matrices(vector[:-1].reshape(-1, 3))
    rows = np.where(family.exists, runs.starts[:-1, None] + np.arange(family.exists.shape[1]), 0)
    features = runs.columns(rows.ravel()).reshape(count, *rows.shape).swapaxes(0, 1)
    modes = np.zeros((count, runs.starts[-1]))
    modes[:, 1:] = (features @ matrices).swapaxes(0, 1)[:, family.exists]
    nuggets = np.exp(vector[-1]) / runs.weights**2
    factor = _factorize(covariances(runs.tables, runs.starts, modes, count, triangular=True), nuggets)
    dual = dpotrs(factor, runs.targets, lower=1)[0]
    amplitude = max(float(dual @ runs.targets) / count, 1e-300)
    cost = count * (1 + np.log(amplitude)) / 2 + np.log(factor.diagonal() * runs.weights).sum()

    weights = aligned_zeros(count, runs.padded[0].size)
    weights[:, :count] = np.triu(dpotri(factor, lower=1, overwrite_c=1)[0].T - np.outer(dual, dual / amplitude))
    weights[np.diag_indices(count)] /= 2
    by_mode = np.zeros(modes.shape)
    covariance_gradient(runs.tables, runs.starts, modes, weights, aligned_zeros(2, len(runs.starts), WIDTH), by_mode)
    by_matrix = features.swapaxes(1, 2) @ by_mode[:, rows].swapaxes(0, 1)
    return float(cost), np.append(np.einsum("kpq,kspq->ks", by_matrix, derivatives), weights.diagonal() @ nuggets)


def _tying_prior(parameters: Floats) -> tuple[float, Floats]:
    """Return the cost of the inputs' differences from their mean, which is mild for one that stands far out."""
    offsets = (parameters - parameters.mean(axis=0)) / _SPREADS
    slopes = 5 * offsets / (4 + offsets**2) / _SPREADS
    return float(2.5 * np.log1p(offsets**2 / 4).sum()), slopes - slopes.mean(axis=0)


@dataclass(frozen=True)
class Kriging:
    """A kernel family with parameters, and minus the log evidence per run that they reached."""

    family: KernelFamily
    vector: Floats
    cost: float = np.inf

    @classmethod
    def start(cls, name: str, task: Task, bends: Sequence[float]) -> "Kriging":
        """Return a family with its first parameters."""
        family = KernelFamily(name, task, bends)
        return cls(family, np.append(family.start(), np.log(1e-2)))

    @property
    def nugget(self) -> float:
        """The noise variance over the kernel's amplitude."""
        return float(np.exp(self.vector[-1]))

    def kernel(self) -> ProductKernel:
        """Return the kernel."""
        return self.family.kernel(self.vector[:-1].reshape(-1, 3))

    def learned(self, task: Task, rows: Integers, evaluations: int) -> "Kriging":
        """Return the parameters after a search on some runs."""
        runs = task.tabulate(self.family.features, rows)
        if not runs.targets.any():
            return replace(self, cost=0.0)

        def cost(vector: Floats) -> tuple[float, Floats]:
            (value, gradient), (tie, slope) = (
                likelihood(self.family, vector, runs),
                _tying_prior(vector[:-1].reshape(-1, 3)),
            )
            return (value + tie) / len(runs), (gradient + np.append(slope, 0.0)) / len(runs)

        def stop_when_late(_: Floats) -> None:
            if task.is_late:
                raise StopIteration

        bounds = np.vstack([np.tile(_BOUNDS, (len(task.space), 1)), _NUGGET_BOUNDS])
        options = {"maxfun": evaluations, "ftol": 5e-5, "gtol": 1e-4, "maxls": 6, "maxcor": 20}
        result = minimize(
            cost,
            self.vector,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=options,
            callback=stop_when_late,
        )
        return Kriging(self.family, result.x, float(result.fun))

    def screened(self, task: Task) -> "Kriging":
        """Return the parameters after a short search on a sample."""
        rows = _sample(task, _SCREENING_RUNS)
        found = self.learned(task, rows, 20)
        if found.cost < _MOSTLY_NOISE or self.family.name != "gaussian" or task.is_late:
            return found
        # From a smooth start, quick waves look like noise.
        wavy = np.append(np.tile(np.log([0.01, 10.0, 0.25]), len(task.space)), np.log(1e-2))
        rival = replace(self, vector=wavy).learned(task, rows, 20)
        return rival if rival.cost < found.cost - 2 / len(rows) else found

    def converged(self, task: Task) -> "Kriging":
        """Return the parameters after a full search."""
        return self.learned(task, _sample(task, _LEARNING_RUNS), 50)

    def solve(self, task: Task, rows: Integers) -> tuple[ProductKernel, Floats, Floats]:
        """Fit some runs; return the kernel, the embedded points that carry the modes, and the modes' weights."""
        kernel, points, targets = self.kernel(), task.points[rows], task.targets[rows]
        precisions = task.weights_at(rows) ** 2 / self.nugget
        if len(rows) <= EXACT_RUNS:
            centres = kernel.embed(points)
            return (
                kernel,
                centres,
                dpotrs(_factorize(kernel.between(centres, centres), 1 / precisions), targets, lower=1)[0],
            )
        count = int(np.clip(np.sqrt(_MOST_WORK / len(rows)), REDUCED_MODES // 5, REDUCED_MODES))
        centres = kernel.embed(points[task.rng().choice(len(rows), count, replace=False)])
        prior = kernel.between(centres, centres)
        root = _factorize(prior, 1e-12 * prior.diagonal())
        gram, moment = np.eye(count), np.zeros(count)
        for part, embedded in kernel.in_chunks(points):
            design = solve_triangular(root, kernel.between(centres, embedded), lower=True) * np.sqrt(precisions[part])
            gram += design @ design.T
            moment += design @ (targets[part] * np.sqrt(precisions[part]))
        return (
            kernel,
            centres,
            solve_triangular(root, dpotrs(_factorize(gram, 0 * moment), moment, lower=1)[0], "T", True),
        )

    def surprises(self, task: Task, rows: Integers, suspect: int | None = None) -> Floats:
        """Return some runs' leave-one-out errors over their predicted sizes, up to a common factor.

        A suspect run is left out of the others' predictions too.
        """
        kernel, scores = self.kernel(), np.empty(len(rows))
        # Many runs are judged in interleaved groups, which is enough to see a gross error.
        groups = len(rows) // (_LEARNING_RUNS if len(rows) <= EXACT_RUNS else _LEARNING_RUNS // 4) + 1
        for first in range(groups):
            group = rows[first::groups]
            embedded = kernel.embed(task.points[group])
            factor = _factorize(kernel.between(embedded, embedded), self.nugget / task.weights_at(group) ** 2)
            root = dtrtri(factor, lower=1)[0]
            dual, diagonal = root.T @ (root @ task.targets[group]), np.einsum("ij,ij->j", root, root)
            for at in np.flatnonzero(group == suspect):
                precisions = root[:, at] @ root
                link = precisions / precisions[at] * (group != suspect)
                dual, diagonal = dual - link * dual[at], np.maximum(diagonal - link * precisions, 1e-12 * diagonal)
            scores[first::groups] = dual / np.sqrt(diagonal)
        return scores

    def rough_error(self, view: View) -> float:
        """Return the output's error on the first fold, with the parameters as they are."""
        task, fold = view.task, view.task.folds[0]
        predicted = self.predict(task, task.rng().permutation(fold.fitted)[:_LEARNING_RUNS], fold.held_out)
        return float(np.sqrt(np.mean((view.outputs(predicted) - view.outputs(task.targets[fold.held_out])) ** 2)))

    def outcome(self, task: Task) -> Outcome:
        """Fit all the runs, and validate on the folds."""
        errors = list(run_jobs(self._fold_errors, [(task, fold) for fold in range(len(task.folds))], task.n_jobs))
        kernel, centres, weights = self.solve(task, np.arange(len(task.targets)))
        progress.info("%s kernel: held-out error %.3g", self.family.name, HeldOut(errors).rmse)
        return Outcome(
            [kernel.to_train(centres, weights)],
            0.0,
            HeldOut(errors),
            notes=(f"{self.family.name} product kernel",),
        )

    def _fold_errors(self, task: Task, index: int) -> Floats:
        fold = task.folds[index]
        # Parameters that have seen the held-out runs would flatter the error, unless runs far outnumber them.
        has_seen = len(fold.fitted) < min(20 * len(self.vector), _LEARNING_RUNS)
        fitted = self.learned(task, fold.fitted, 15) if has_seen else self
        errors = fitted.predict(task, fold.fitted, fold.held_out) - task.targets[fold.held_out]
        return errors * task.weights_at(fold.held_out)

    def predict(self, task: Task, fitted: Integers, wanted: Integers) -> Floats:
        """Fit some runs with the parameters as they are, and predict others."""
        kernel, centres, weights = self.solve(task, fitted)
        return weights @ kernel.between(centres, kernel.embed(task.points[wanted]))


def _sample(task: Task, most: int) -> Integers:
    """Return all rows, or if they are too many, some of those that the first fold does not hold out."""
    count = len(task.targets)
    return np.arange(count) if count <= most else np.sort(task.rng().permutation(task.folds[0].fitted)[:most])
