"""Choosing the next runs from a model alone."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from sepfit._types import Floats
from sepfit.analysis.laws import JointLaw
from sepfit.errors import InputError
from sepfit.field import FieldSurrogate
from sepfit.parameters import choice, seed_from, whole
from sepfit.points import as_table
from sepfit.studies.doubt import Doubt
from sepfit.studies.global_search import Search
from sepfit.studies.quantity import Quantity
from sepfit.studies.region import Region, outputs_of, read_limits
from sepfit.surrogate import Surrogate, as_surrogate

MOST_SUGGESTIONS = 500
_CANDIDATES, _TARGETS = 1024, 1024
_MOST_OUTPUTS = 8
# The log probability of keeping the constraints below which no run is worth trying.
_HOPELESS = -30


def suggest(
    model: Any,
    runs: int = 1,
    goal: str = "improve",
    *,
    output: Any = None,
    fixed: Any = None,
    bounds: Any = None,
    constraints: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Return the runs to make next.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        The model.
    runs : int, default 1
        How many, up to 500. They are chosen together, so that they can run side by side.
    goal : {"improve", "minimize", "maximize"}, default "improve"
        To lower the model's error over the inputs' laws, or to find an output's optimum.
    output : str or int, optional
        The output to serve. By default "improve" serves all, the least accurate most.
    fixed, bounds, constraints, random_state
        As for `optimize`. Constraints go with an optimum only.

    Returns
    -------
    DataFrame
        One row for each run, the most useful first, and one column for each input.
    """
    surrogate, count = as_surrogate(model), whole("runs", runs, 1, MOST_SUGGESTIONS)
    rng = np.random.default_rng(seed_from(random_state))
    if choice("goal", goal, ["improve", "minimize", "maximize"]) == "improve":
        if constraints:
            raise InputError("constraints go with the goal 'minimize' or 'maximize'.")
        weights = _output_weights(surrogate, output)
        region = Region(surrogate, fixed, bounds, [int(weights.argmax())], near_runs=False)
        points = _to_improve(surrogate, weights, region, count, rng)
    else:
        quantity, limits = Quantity(surrogate, output), read_limits(surrogate, constraints)
        region = Region(surrogate, fixed, bounds, outputs_of(quantity, limits), near_runs=False)
        points = _to_optimize(Search(quantity, -1 if goal == "maximize" else 1, limits, region, rng), count)
    return as_table(surrogate.space, region.rows(points))


def _candidates(region: Region, rng: np.random.Generator) -> Floats:
    """Return even points, and as many again that crowd towards the bounds, where a model knows least."""
    even = region.sample(2 * _CANDIDATES, rng)
    middle, half = (region.high + region.low) / 2, (region.high - region.low) / 2 + 1e-300
    pushed = middle + half * np.sin(np.pi / 2 * (even[_CANDIDATES:] - middle) / half)
    even[_CANDIDATES:] = np.where(region.is_free, pushed, even[_CANDIDATES:])
    return np.vstack([even, region.among_runs(_CANDIDATES, rng)]) if region.support.bands else even


def _usable(points: Floats, region: Region) -> Floats:
    """Keep the distinct points that keep to any dependence of the inputs and clear of failed runs, in their order."""
    points = points[np.sort(np.unique(points.round(7), axis=0, return_index=True)[1])]
    return points[region.support.may_be_run(points)]


class _Choice:
    """Picks points one at a time, each at some distance from the runs and from those before it."""

    def __init__(self, points: Floats, region: Region, count: int) -> None:
        self.points, self.chosen = points, list[int]()
        self.distances = cdist(points, region.runs, "chebyshev").min(axis=1, initial=np.inf)
        # Half the step of an even grid of all the runs, and at most a twentieth of each range.
        width = (region.high - region.low)[region.is_free].max(initial=1e-3)
        self.spacing = width * min(0.5 / (len(region.runs) + count) ** (1 / max(region.is_free.sum(), 1)), 0.05)

    def take(self, scores: Floats) -> int:
        """Return the best point that keeps its distance; where all tie, the farthest."""
        if self.distances.max(initial=0) < 1e-6:
            raise InputError(f"fixed, bounds and the labels leave only {len(self.chosen)} runs that were not made yet.")
        is_open = self.distances >= min(self.spacing, self.distances.max() / 2)
        scores = scores if np.ptp(scores[is_open]) > 0 else self.distances
        return self.add(int(np.flatnonzero(is_open)[scores[is_open].argmax()]))

    def add(self, index: int) -> int:
        """Choose a point."""
        self.chosen.append(index)
        self.distances = np.minimum(self.distances, np.abs(self.points - self.points[index]).max(axis=1))
        return index


def _output_weights(surrogate: Surrogate, output: Any) -> Floats:
    """Return how much each output or mode counts: by its squared error, unless one was asked for."""
    if isinstance(surrogate, FieldSurrogate):
        return surrogate.field.metric.diagonal() * [item.rmse**2 for item in surrogate.field.validation]
    weights = np.array([item.error**2 for item in surrogate.validation] or np.ones(len(surrogate.response)))
    return weights if output is None else 1.0 * (np.arange(len(weights)) == surrogate.output_position(output))


def _to_improve(surrogate: Surrogate, weights: Floats, region: Region, count: int, rng: np.random.Generator) -> Floats:
    """Add, one at a time, the run that lowers the mean posterior variance most."""
    drawn = JointLaw.independent(surrogate.space).rows_at(qmc.Sobol(len(surrogate.space), rng=rng).random(_TARGETS))
    targets = surrogate.space.to_reference(drawn)
    is_inside = np.abs(region.nearest(targets) - targets).max(axis=1) < 0.05
    targets = _usable(np.vstack([targets[is_inside], _candidates(region, rng)]), region)[:_TARGETS]
    outputs = [int(k) for k in np.argsort(-weights, kind="stable")[:_MOST_OUTPUTS] if weights[k] > 0 and len(targets)]
    points = np.vstack([targets, _usable(_candidates(region, rng), region)])
    # A kernel and a train are unsure in different places, and the next fit may be either.
    found = [
        (k, kind(surrogate, k, points, len(targets))) for k in outputs for kind in (Doubt.of_kernel, Doubt.of_train)
    ]
    doubts = [doubt for _, doubt in found if doubt]
    shares = [weights[k] / (np.sum(doubt.errors[: len(targets)] ** 2) or 1.0) for k, doubt in found if doubt]
    picks = _Choice(points, region, count)
    picks.distances[: len(targets)] = 0  # they may lie just outside the region
    for _ in range(count):
        gains = sum((share * doubt.gains() for share, doubt in zip(shares, doubts, strict=True)), np.zeros(len(points)))
        index = picks.take(gains)
        for doubt in doubts:
            doubt.add(index)
    return points[picks.chosen]


def _to_optimize(search: Search, count: int) -> Floats:
    """Start at the model's optimum. Then add the runs of greatest expected improvement, believing each prediction."""
    region, rng, surrogate = search.region, search.rng, search.quantity.surrogate
    optimum = search.best()[0]
    points = _candidates(region, rng)
    if optimum is not None:
        steps = np.geomspace(0.005, 0.5, 512)[:, None] * rng.standard_normal((512, len(optimum))) * region.is_free
        points = np.vstack([optimum, region.nearest(optimum + steps), points])
    points = _usable(points, region)
    picks = _Choice(points, region, count)
    rows, quantities = region.rows(points), [search.quantity, *(limit.quantity for limit in search.limits)]
    doubts = {k: Doubt.of_kernel(surrogate, k, points) for item in quantities for k in item.outputs[:_MOST_OUTPUTS]}
    readings = [item.reading(item.response(rows))[1] for item in quantities]
    values, excesses = search.sign * search.quantity(rows), [limit.excess(rows) for limit in search.limits]
    is_feasible = np.all([np.ones(len(rows)), *(excess <= 0 for excess in excesses)], axis=0)
    best = values[0] if optimum is not None and is_feasible[0] else values.max(initial=0)
    for _ in range(count):
        errors = [
            np.sqrt(
                sum((weights[:, place] * doubts[k].errors) ** 2 for place, k in enumerate(item.outputs[:_MOST_OUTPUTS]))
            )
            + 1e-12 * scale
            for item, weights, scale in zip(quantities, readings, search.scales, strict=True)
        ]
        scores = np.log(errors[0]) + _log_improvement((best - values) / errors[0])
        chances = sum(special.log_ndtr(-excess / error) for excess, error in zip(excesses, errors[1:], strict=True))
        if optimum is not None and not picks.chosen and np.max(chances) < _HOPELESS:
            search.require_limits(optimum)
        scores += chances
        # The optimum itself is worth a run unless one is nearly there.
        index = picks.add(0) if optimum is not None and picks.distances[0] > 2e-3 else picks.take(scores)
        best = min(best, values[index]) if is_feasible[index] else best
        for doubt in doubts.values():
            doubt.add(index)
    return points[picks.chosen]


def _log_improvement(scores: Floats) -> Floats:
    """Return the log of the mean positive part of a standard normal value plus each score, also far in the tail."""
    near, far = np.maximum(scores, -6.0), np.minimum(scores, -6.0)
    exact = np.log(near * special.ndtr(near) + np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi))
    return exact - (far**2 - 36) / 2 - 2 * np.log(far / -6)
