"""Four ways to minimise the shared objective. Each returns the vector that it reached."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from sepfit._types import Floats
from sepfit.solvers.gauss_newton import Iterate, Step
from sepfit.solvers.objective import Objective
from sepfit.solvers.runs import Runs

Minimizer = Callable[[Objective, Runs, np.random.Generator], Floats]

# Stands in for a curvature of zero, so that every linear system has one solution.
_LEAST_CURVATURE = 1e-13
# ALS builds a core's design matrix in pieces of this many runs.
_PIECE = 4096


def lbfgs(objective: Objective, runs: Runs, rng: np.random.Generator) -> Floats:
    """Move all parameters at once with a quasi-Newton method."""
    scales = objective.scales

    def logarithm(position: Floats) -> tuple[float, Floats]:
        # On this scale one tolerance serves errors of any size.
        value, gradient = objective.value_gradient(position * scales, runs)
        if not value < 1e100:
            return 300.0, np.zeros(len(position))
        return float(np.log(value + 1e-24)), scales * gradient / (value + 1e-24)

    options = {"maxiter": 1500, "maxcor": 15, "ftol": 1e-7, "gtol": 0.0}
    return scales * minimize(logarithm, objective.start / scales, jac=True, method="L-BFGS-B", options=options).x


def adam(objective: Objective, runs: Runs, rng: np.random.Generator) -> Floats:
    """Follow stochastic gradients of mini-batches, with a rate that falls geometrically."""
    vector, steps = objective.start.copy(), 4000
    momentum, power = np.zeros((2, len(vector)))
    blocks = 1 + min(len(runs.tables) // 32, 15)
    batches: list[Runs] = []
    for step, rate in enumerate(np.geomspace(0.03, 3e-4, steps) / np.sqrt(len(runs.sizes)), 1):
        if not batches:
            # Whole blocks of several shuffles in a row, so that every batch has the same weight.
            shuffled = runs.take(np.concatenate([rng.permutation(len(runs)) for _ in range(1 + 2048 // len(runs))]))
            batches = [shuffled.blocks(k, k + blocks) for k in range(0, len(shuffled.tables) - blocks, blocks)]
        gradient = objective.value_gradient(vector, batches.pop())[1]
        momentum += 0.1 * (gradient - momentum)
        power += 0.01 * (gradient**2 - power)
        vector -= rate * objective.scales * min(step / 100, 1) * momentum / (np.sqrt(power / (1 - 0.99**step)) + 1e-12)
    return min(vector, objective.start, key=lambda candidate: objective.value_gradient(candidate, runs)[0])


def newton(objective: Objective, runs: Runs, rng: np.random.Generator) -> Floats:
    """Take Levenberg-Marquardt steps, with the penalty as a Gaussian prior."""
    # Steps weigh errors against the noise; any tiny value keeps their tolerances out of the way.
    iterate = Iterate(objective.start, noise=1e-10, damping=1e-3 / max(objective.penalty.weight, _LEAST_CURVATURE))
    stalls = 0
    for _ in range(100):
        value, gradient, curvature = objective.penalty_terms(iterate.coefficients)
        curvature = np.maximum(curvature, _LEAST_CURVATURE / objective.scales**2)
        variance = objective.free * iterate.noise / (len(runs) * curvature)
        step = Step(objective, runs, iterate.coefficients - gradient / curvature, variance, iterate)
        gain = step.descend() * iterate.noise
        stalls = stalls + 1 if gain <= 1e-3 * (step.residual @ step.residual + len(runs) * value) + 1e-20 else 0
        if stalls == 4:
            break
    return iterate.coefficients


def als(objective: Objective, runs: Runs, rng: np.random.Generator) -> Floats:
    """Solve for one core at a time, exactly, in sweeps from left to right."""
    vector, edges = objective.start.copy(), objective.wiring.edges[:-2].astype(np.int64)
    counts = [sum(len(block.rows) for block in core.blocks) for core in objective.train.cores]
    cores = [_CoreEdges(part, runs) for part in np.split(edges, np.cumsum(counts)[:-1]) if len(part)]
    value, size, has_offset = np.inf, objective.size, runs.columns(np.array([runs.offset_row]))[:, 0]
    for _ in range(100 if cores else 0):
        left, right = np.zeros((2, objective.wiring.n_nodes, len(runs)))
        left[0], right[-2] = 1.0, 1.0
        for core in reversed(cores):
            core.pull(vector, right)
        curvature = np.maximum(objective.penalty_terms(vector)[2], _LEAST_CURVATURE / objective.scales**2)
        for core in cores:
            targets = runs.targets - vector[size + 1] * has_offset
            vector[core.places] = core.solve(left, right, targets, curvature[core.places])
            core.push(vector, left)
        vector[size + 1] = np.average(runs.targets - left[-2], weights=has_offset)
        before, value = value, objective.value_gradient(vector, runs)[0]
        if value > (1 - 1e-4) * before:
            break
    return vector


class _CoreEdges:
    """The edges of one core of any kind, with its input's features."""

    def __init__(self, edges: np.ndarray, runs: Runs) -> None:
        self.sources, self.targets, rows, sizes, firsts = edges.T
        self.features = runs.columns(rows[0] + np.arange(sizes.max())).T
        self.used = np.arange(sizes.max()) < sizes[:, None]
        self.places = slice(firsts[0], firsts[-1] + sizes[-1])

    def _functions(self, vector: Floats) -> Floats:
        weights = np.zeros(self.used.shape)
        weights[self.used] = vector[self.places]
        return weights @ self.features

    def push(self, vector: Floats, left: Floats) -> None:
        for source, target, values in zip(self.sources, self.targets, self._functions(vector), strict=True):
            left[target] += left[source] * values

    def pull(self, vector: Floats, right: Floats) -> None:
        for source, target, values in zip(self.sources, self.targets, self._functions(vector), strict=True):
            right[source] += right[target] * values

    def solve(self, left: Floats, right: Floats, targets: Floats, curvature: Floats) -> Floats:
        gram, moment = np.diag(len(targets) * curvature), np.zeros(len(curvature))
        for start in range(0, len(targets), _PIECE):
            piece = slice(start, start + _PIECE)
            weights = left[self.sources, piece] * right[self.targets, piece]
            design = (weights[:, None] * self.features[:, piece])[self.used]
            gram += design @ design.T
            moment += design @ targets[piece]
        return np.linalg.solve(gram + np.diag(1e-14 * gram.diagonal()), moment)


MINIMIZERS: dict[str, Minimizer] = {"newton": newton, "lbfgs": lbfgs, "adam": adam, "als": als}
