"""Logarithmic warps of inputs and outputs. Their origin is learned, so they ignore units and offsets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from sepfit._types import Floats
from sepfit.bases import BSpline, Legendre
from sepfit.solvers.features import Features, input_features
from sepfit.solvers.growth import fit_main_effects
from sepfit.solvers.runs import Runs
from sepfit.solvers.task import Task
from sepfit.transform import IDENTITY, OutputTransform

_INPUT_BENDS = np.outer([1, -1], [0.3, 0.5, 0.8, 1.1, 1.5, 2.0, 2.6, 3.5, 4.5, 6.0]).ravel()
_OUTPUT_BENDS = (0.5, 1.2, 2.5, 5.0, 9.0, 15.0)
# Beyond this bend, polynomials no longer resolve a warped function.
_MILD = 3.0
# A prediction lies at most exp(this) times as far from the origin as the farthest run.
_HEADROOM = 4.0


def warp(points: Floats, bend: float) -> Floats:
    """Map [-1, 1] onto itself like a logarithm whose slope falls by the factor ``exp(bend)``."""
    return 2 * np.log1p(np.expm1(bend) * (points + 1) / 2) / bend - 1 if bend else points


def unwarp(points: Floats, bend: float) -> Floats:
    """Undo `warp`."""
    return 2 * np.expm1(bend * (points + 1) / 2) / np.expm1(bend) - 1 if bend else points


def warped_features(task: Task, bends: Sequence[float], degree: int) -> list[Features]:
    """Return polynomials of each warped input, written in a basis of the plain one."""
    features = []
    for item, column, bend in zip(task.space.inputs, task.points.T, bends, strict=True):
        if not bend:
            # The features follow the law either way, but Hermite coefficients of a high degree would cancel.
            features.append(input_features(Legendre(degree), item, column))
            continue
        knots = unwarp(-np.cos(np.linspace(0, np.pi, 2 * degree + 8)[1:-1]), bend)
        basis = Legendre(int(degree + 6 + 5 * abs(bend))) if abs(bend) < _MILD else BSpline(tuple(knots), 5)

        def shapes(points: Floats, bend: float = bend) -> Floats:
            return Legendre(degree).values(warp(points.clip(-1, 1), bend))

        features.append(input_features(basis, item, column, shapes))
    return features


@dataclass(frozen=True)
class View:
    """An output's runs on another scale.

    Parameters
    ----------
    task : Task
        The runs, with transformed targets and their weights.
    transform : OutputTransform
        From ``centre + spread * target`` back to the standardised output.
    centre, spread : float
        As above.
    bends : tuple of float
        The warp of each input.
    correction : float
        What to add to minus the log evidence, to compare it with that on the plain scale.
    """

    task: Task
    transform: OutputTransform
    centre: float
    spread: float
    bends: tuple[float, ...]
    correction: float = 0.0

    @classmethod
    def plain(cls, task: Task) -> "View":
        """Return the runs as they are."""
        return cls(task, IDENTITY, 0.0, 1.0, (0.0,) * len(task.space))

    @classmethod
    def logarithmic(cls, task: Task, bend: float, power: float = 0.0, guess: Floats | None = None) -> "View":
        """Return the logarithm of the output's distance from an origin.

        Runs are weighted by a power of that distance; power 1 suits noise that is even on the plain scale. The
        distance comes from a guess of the targets, since weights that follow the noise would bias the evidence.
        """
        sign, outputs = 1 if bend > 0 else -1, task.targets
        gap = np.ptp(outputs) / np.expm1(abs(bend))
        nearest = (sign * outputs).min()
        distances = sign * outputs - nearest + gap
        logs = np.log(distances)
        centre, spread = float(logs.mean()), float(logs.std())
        expected = logs if guess is None else np.clip(centre + spread * guess, logs.min(), logs.max())
        weights = np.exp(power * (expected - logs.max()))
        weights /= np.sqrt(np.mean(weights**2))
        transform = OutputTransform(sign, float(sign * (nearest - gap)), float(logs.max() + _HEADROOM))
        correction = float(np.log(distances * spread / weights).mean())
        changed = replace(task, targets=(logs - centre) / spread, weights=weights)
        return cls(changed, transform, centre, spread, (0.0,) * len(task.space), correction)

    def outputs(self, targets: Floats) -> Floats:
        """Return the standardised outputs that some targets stand for."""
        return self.transform(self.centre + self.spread * targets)

    def slopes(self, targets: Floats) -> Floats:
        """Return the size of the derivative of `outputs`."""
        inside = targets.clip(self.task.targets.min(), self.task.targets.max())
        return self.spread * np.exp(abs(self.transform.sign) * (self.centre + self.spread * inside))


def find_view(task: Task) -> View | None:
    """Return the scales on which the output is closest to a sum of simple functions, if they clearly help."""
    plain, count = View.plain(task), len(task.targets)
    if count < 12 or not task.targets.any():
        return None
    rows = np.arange(0, count, count // 600 + 1)
    degree = int(np.clip(len(rows) // (3 * len(task.space)), 2, 6))
    features = warped_features(task, plain.bends, degree)
    runs = task.tabulate(features, rows)

    def on(view: View, runs: Runs = runs) -> Runs:
        return replace(runs, targets=view.task.targets[rows], weights=view.task.weights_at(rows))

    def cost(view: View, runs: Runs = runs) -> float:
        return fit_main_effects(on(view, runs)).cost / len(rows) + view.correction

    everywhere = task.tabulate(features) if len(rows) < count else runs

    def logarithmic(bend: float, power: float) -> View:
        view = View.logarithmic(task, bend, power)
        return View.logarithmic(task, bend, power, fit_main_effects(on(view)).predict(everywhere)) if power else view

    def log_cost(bend: float, power: float) -> float:
        return cost(logarithmic(bend, power))

    plain_cost, sign = cost(plain), 1 if log_cost(0.5, 0.0) < log_cost(-0.5, 0.0) else -1
    least, place, power = min(
        (log_cost(sign * bend, power), place, power) for place, bend in enumerate(_OUTPUT_BENDS) for power in (0.0, 1.0)
    )
    # Evidence per run: the origin is one more parameter, and a small gain is not worth a second fit.
    view, margin = plain, 0.05 + 4 / len(rows)
    # Runs that tie at the extreme would reward an origin right beside them with endless likelihood.
    is_clamped = np.mean(sign * task.targets < (sign * task.targets).min() + 1e-8) > 0.05 + 1 / count
    if least < plain_cost and not is_clamped:
        bounds = (0.1, *_OUTPUT_BENDS, 25.0)[place : place + 3 : 2]
        found = minimize_scalar(
            lambda bend: log_cost(sign * bend, power),
            bounds=bounds,
            options={"maxiter": 25 if least < plain_cost - 1.5 else 8, "xatol": 1e-6},
        )
        view = logarithmic(sign * found.x, power) if found.fun < plain_cost - margin else plain

    additive = fit_main_effects(on(view))
    effects, chance = additive.cores[:, 0, 1], additive.iterate.noise / len(rows)
    bends = tuple(
        0.0
        if item.is_normal or item.categories or part.size < 3
        else _straightening_bend(column, part.values(column) @ effect[: part.size], chance)
        for item, part, column, effect in zip(task.space.inputs, features, runs.points.T, effects, strict=True)
    )
    if any(bends):
        gain = cost(view) - cost(view, task.tabulate(warped_features(task, bends, degree), rows))
        charge = np.count_nonzero(bends) / len(rows)
        if gain > (0.0 if view is not plain else margin + charge):
            view = replace(view, bends=bends, correction=view.correction + charge)
    return None if view is plain else view


def _straightening_bend(points: Floats, effect: Floats, chance: float) -> float:
    """Return the bend under which a main effect is nearly straight, or zero if its curve could be chance."""
    if effect.std() < 1e-6:
        return 0.0
    curved = [1 - np.corrcoef(warp(points.clip(-1, 1), bend), effect)[0, 1] ** 2 for bend in (0.0, *_INPUT_BENDS)]
    best = int(np.argmin(curved))
    return (
        float(_INPUT_BENDS[best - 1])
        if curved[best] < min(0.2 * curved[0], 0.03) and curved[0] * effect.var() > 5 * chance
        else 0.0
    )
