"""Sampling a posterior that may have several peaks or long ridges, and telling the peaks apart."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.optimize import brentq
from scipy.stats import qmc

from sepfit._types import Floats, Integers

_PARTICLES, _MOVES, _MOST_STAGES = 2048, 10, 150
_BINS = 24
_KEPT = 0.25
# Peaks with less of the probability than this are not told apart.
_LEAST_SHARE = 0.02
# A sample is a thin ridge if straight steps across it change the residuals by this many standard deviations.
_THIN = 12.0


class Misfit(Protocol):
    """Residuals in standard deviations, as a function of points in the unit cube."""

    def residuals(self, points: Floats) -> Floats:
        """Return them as (points, residuals); infinite where a point is ruled out."""

    def jacobians(self, points: Floats) -> Floats:
        """Return their derivatives as (points, residuals, coordinates)."""


def allowed_sample(distances: Callable[[Floats], Floats], count: int, rng: np.random.Generator) -> Floats:
    """Return even points of the unit cube, of which many have a distance of at most 1, however thin that set is.

    Subset simulation: the nearest points are copied, and spread by Metropolis steps that take them no further out.
    """
    points = qmc.Sobol(count, rng=rng).random(4 * _PARTICLES)
    found, limit = distances(points), np.inf
    while 1 < (nearest := float(np.quantile(found, _KEPT))) < 0.99 * limit:
        kept, limit = np.resize(np.flatnonzero(found <= nearest), _PARTICLES), nearest
        points, found = points[kept], found[kept]
        for _ in range(2 * _MOVES):
            trials = points + _steps(points, rng)
            reached = distances(trials.clip(0, 1))
            moves = (reached <= limit) & ((trials > 0) & (trials < 1)).all(axis=1)
            points[moves], found[moves] = trials[moves], reached[moves]
    return points


def tempered_sample(misfit: Misfit, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return points of the unit cube with the density ``exp(-cost)``, and their costs: half the squared residuals.

    Sequential Monte Carlo from even points: the cost is turned on in stages, each followed by Metropolis steps.
    """
    residuals, power = misfit.residuals(points), 0.0
    allowed = points[np.isfinite(residuals).all(axis=1)]
    if len(allowed) < 2:
        return points, _costs(residuals)
    # Steps along a ridge take the shape of the allowed set: round for the whole cube, and flat for a thin band.
    shape = np.linalg.inv(12 * np.cov(allowed.T) + 1e-12 * np.eye(points.shape[1]))
    for _ in range(_MOST_STAGES):
        costs = _costs(residuals)
        if power >= 1 - 1e-12:
            break
        step = _next_step(costs[np.isfinite(costs)] - costs.min(), 1 - power)
        weights, power = np.cumsum(np.exp(-step * (costs - costs.min()))), power + step
        kept = np.searchsorted(weights, weights[-1] * (np.arange(_PARTICLES) + rng.random()) / _PARTICLES)
        points, residuals, rounds = points[kept], residuals[kept], 4 if power >= 1 - 1e-12 else 1
        for _ in range(_MOVES * rounds):
            trials = points + _steps(points, rng)
            found = _inside(misfit, trials, residuals)
            moves = power * (_costs(found) - _costs(residuals)) < rng.exponential(size=len(points))
            points[moves], residuals[moves] = trials[moves], found[moves]
        across = misfit.jacobians(points[::32]) @ (points[::32] - rng.permutation(points)[::32])[..., None]
        if power * np.quantile((across**2).mean(axis=(1, 2)), 0.75) > _THIN**2:
            _follow_ridges(misfit, points, residuals, power, shape, 4 * rounds, rng)
    return points, _costs(residuals)


def _costs(residuals: Floats) -> Floats:
    return (residuals**2).sum(axis=1) / 2


def _inside(misfit: Misfit, points: Floats, like: Floats) -> Floats:
    residuals, is_inside = np.full(like.shape, np.inf), ((points > 0) & (points < 1)).all(axis=1)
    residuals[is_inside] = misfit.residuals(points[is_inside])
    return residuals


def _follow_ridges(
    misfit: Misfit, points: Floats, residuals: Floats, power: float, shape: Floats, moves: int, rng: np.random.Generator
) -> None:
    """Move points in place along a ridge: a step under the linearised posterior, bent back onto the true one.

    The straight step is an explicit function of where the bent one ends, which gives the Metropolis ratio.
    """
    slopes, identity = misfit.jacobians(points), np.eye(points.shape[1])

    def linearised(slopes: Floats, lengths: Floats) -> tuple[Floats, Floats]:
        precision = shape / lengths**2 + power * slopes.mT @ slopes
        return np.linalg.cholesky(precision), np.linalg.solve(precision, power * slopes.mT)

    def bend(gain: Floats, slopes: Floats, shift: Floats, change: Floats) -> Floats:
        return (gain @ (change[..., None] - slopes @ shift[..., None]))[..., 0]

    def log_density(
        root: Floats, gain: Floats, slopes: Floats, shift: Floats, change: Floats, ends: Floats
    ) -> tuple[Floats, Floats]:
        whitened = (root.mT @ (shift + bend(gain, slopes, shift, change))[..., None])[..., 0]
        volume = (
            np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
            + np.linalg.slogdet(identity + gain @ (ends - slopes))[1]
        )
        return volume - _costs(whitened), whitened

    for _ in range(moves):
        lengths, draws = 10 ** rng.uniform(-1.6, -0.6, (len(points), 1, 1)), rng.standard_normal(points.shape)
        root, gain = linearised(slopes, lengths)
        shift = straight = np.linalg.solve(root.mT, draws[..., None])[..., 0]
        for _ in range(8):
            change = misfit.residuals((points + shift).clip(0, 1)) - residuals
            shift = straight - bend(gain, slopes, shift, np.nan_to_num(change, posinf=0.0)).clip(-1, 1)
        found = _inside(misfit, points + shift, residuals)
        at = np.flatnonzero(np.isfinite(found).all(axis=1))
        ends, change = misfit.jacobians(points[at] + shift[at]), found[at] - residuals[at]
        forward, reached = log_density(root[at], gain[at], slopes[at], shift[at], change, ends)
        backward = log_density(*linearised(ends, lengths[at]), ends, -shift[at], -change, slopes[at])[0]
        loss = power * (_costs(found[at]) - _costs(residuals[at])) + forward - backward
        is_taken = (loss < rng.exponential(size=len(at))) & (_costs(reached - draws[at]) < 0.05)
        at = at[is_taken]
        points[at], residuals[at], slopes[at] = points[at] + shift[at], found[at], ends[is_taken]


def _next_step(excess: Floats, left: float) -> float:
    """Return the rise in power that leaves the weighted points worth half their number."""

    def spare(log_step: float) -> float:
        weights = np.exp(-np.exp(log_step) * excess)
        return float(weights.sum() ** 2 / (weights**2).sum() - len(excess) / 2)

    return left if spare(np.log(left)) >= 0 else float(np.exp(brentq(spare, -700, np.log(left), xtol=1e-2)))


def _steps(points: Floats, rng: np.random.Generator) -> Floats:
    """Return symmetric steps of many sizes, half of them in a few coordinates only, so that inert ones mix too."""
    count, size = points.shape
    differences = points[rng.integers(count, size=count)] - points[rng.integers(count, size=count)]
    is_partial = rng.random((count, 1)) < 0.4
    is_moved = (
        ~is_partial | (rng.random(points.shape) < 0.5 / size) | (np.arange(size) == rng.integers(size, size=(count, 1)))
    )
    sizes = np.minimum(10 ** rng.uniform(-1.7, 0.2, (count, 1)) * np.where(is_partial, 3, 1), 1.0)
    return sizes * differences * is_moved


def peaks(points: Floats, rows: Integers | None = None) -> list[Integers]:
    """Split a sample wherever it leaves a deep valley, along a coordinate or its longest axis."""
    rows = np.arange(len(points)) if rows is None else rows
    centred = points[rows] - points[rows].mean(axis=0)
    for along in [*centred.T, centred @ np.linalg.svd(centred, full_matrices=False)[2][0]]:
        if np.ptp(along) < 1e-3:
            continue
        counts, edges = np.histogram(along, _BINS)
        below = np.cumsum(counts)
        sides = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        is_valley = (10 * counts + 30 < sides) & (np.minimum(below, len(rows) - below) >= _LEAST_SHARE * len(points))
        if is_valley.any():
            is_low = along < edges[1 + np.where(is_valley, counts, np.inf).argmin()]
            return [*peaks(points, rows[is_low]), *peaks(points, rows[~is_low])]
    return [rows]
