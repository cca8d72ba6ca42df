"""Anchored ANOVA: the cross in a table, the functions along its arms, and polynomial couplings."""

from dataclasses import dataclass

import numpy as np

from sepfit._types import Flags, Floats, Integers
from sepfit.bases import CONSTANT, Basis, BSpline, Chebyshev, Indicator, Kriging, Legendre
from sepfit.bases.spans import conversion
from sepfit.errors import InputError, listing
from sepfit.solvers.folds import Fold, HeldOut, replicate_groups
from sepfit.space import Space
from sepfit.train import Train, additive, prune
from sepfit.train.sparse import Entry, train_between

# Coordinates closer than this are the same: tables round their numbers.
_SAME = 1e-6
_HELP = "Make the runs with sepfit.design(method='cross') or `sepfit design --method cross`, or use another method."


@dataclass(frozen=True)
class Cross:
    """An anchor, and for each run which coordinates differ from it."""

    anchor: Floats
    differs: Flags

    @property
    def off(self) -> Flags:
        """The runs that are not on the cross."""
        return self.differs.sum(axis=1) > 1

    def arm(self, column: int) -> Flags:
        """Return the runs on one arm, with those at the anchor."""
        return self.differs.sum(axis=1) == self.differs[:, column]


def find_cross(points: Floats, space: Space, anchor: Floats | None) -> Cross:
    """Return the cross around the given anchor, or around the run with the most runs on its arms."""
    varying = np.ptp(points, axis=0) > _SAME
    if anchor is None:
        arms, same = np.ones((len(points), 1)), replicate_groups(points)
        for column in np.flatnonzero(varying):
            lines = replicate_groups(np.where(np.arange(len(varying)) == column, 0.0, points))
            arms = np.column_stack(
                [
                    arms,
                    np.bincount(lines)[lines] - np.bincount(same)[same],
                ]
            )
        # On a grid many runs tie, and the most central one is the natural anchor.
        anchor = points[
            np.lexsort((-np.abs(points).sum(axis=1).round(6), arms.sum(axis=1), (arms > 0).sum(axis=1)))[-1]
        ]
    cross = Cross(anchor, np.abs(points - anchor) > _SAME)
    if cross.differs.any(axis=1).all():
        raise InputError("anchor is not among the runs. Give the inputs of one run, or leave it to be found.")
    bare = [name for k, name in enumerate(space.names) if varying[k] and not (cross.arm(k) & cross.differs[:, k]).any()]
    if bare:
        raise InputError(
            f"The runs hold no anchored cross: none differs from the anchor in just {listing(bare)}. {_HELP}"
        )
    for k, item in enumerate(space.inputs):
        if len(np.unique(points[cross.arm(k), k].round(6))) < len(item.categories):
            raise InputError(f"The cross lacks some labels of {item.name!r}: each needs a run on its arm. {_HELP}")
    return cross


def _interpolating_basis(nodes: Floats, method: str) -> Basis:
    if len(nodes) == 1:
        return CONSTANT
    if method == "labels":
        return Indicator(len(nodes))
    if method == "polynomial":
        # Least squares beyond this degree, since interpolation at even nodes would oscillate.
        return Legendre(min(len(nodes) - 1, int(2 * np.sqrt(len(nodes)))))
    if method == "kriging":
        return Kriging(tuple(nodes), max(1.5 * float(np.ptp(nodes)) / (len(nodes) - 1), 0.01))
    if method == "linear" or len(nodes) == 2:
        return BSpline(tuple(nodes[1:-1]), 1)
    return BSpline(tuple(nodes[2:-2]), min(len(nodes) - 1, 3))  # not-a-knot


def fit_arm(coordinates: Floats, targets: Floats, anchor: float, method: str) -> tuple[Basis, Floats]:
    """Return the function through an arm's runs, shifted to vanish at the anchor. Repeats are averaged."""
    _, first, level = np.unique(coordinates.round(6), return_index=True, return_inverse=True)
    nodes, means = coordinates[first], np.bincount(level, targets) / np.bincount(level)
    basis = _interpolating_basis(nodes, method)
    weights = basis.natural @ np.linalg.lstsq(basis.values(nodes) @ basis.natural, means, rcond=None)[0]
    return basis, weights - conversion(CONSTANT, basis)[:, 0] * (basis.values(anchor) @ weights)


def fit_arms(points: Floats, targets: Floats, cross: Cross, methods: list[str]) -> tuple[Train, float]:
    """Return the sum of the arms' functions, and the value at the anchor."""
    arms = [
        fit_arm(points[cross.arm(k), k], targets[cross.arm(k)], at, methods[k]) for k, at in enumerate(cross.anchor)
    ]
    return additive(*zip(*arms, strict=True)), float(targets[~cross.differs.any(axis=1)].mean())


def arm_errors(points: Floats, targets: Floats, cross: Cross, methods: list[str]) -> tuple[Floats, Integers]:
    """Return the errors at runs of the arms when each is left out, and those runs; at ends only if need be."""
    errors, rows = [], []
    level = targets[~cross.differs.any(axis=1)].mean()
    for column, at in enumerate(cross.anchor):
        x, y = points[cross.arm(column), column], targets[cross.arm(column)]
        away = np.flatnonzero(np.abs(x - at) > _SAME)
        inner = away[(x[away] > x.min()) & (x[away] < x.max())]
        for row in (inner if len(inner) else away)[:: len(away) // 20 + 1]:
            others = np.abs(x - x[row]) > _SAME
            basis, weights = fit_arm(x[others], y[others], at, methods[column].replace("labels", "linear"))
            errors.append(level + (basis.values(x[row]) @ weights)[0] - y[row])
            rows.append(np.flatnonzero(cross.arm(column))[row])
    return np.array(errors), np.array(rows)


class Couplings:
    """The terms ``(t_i - c_i)^m (t_j - c_j)^n`` of every pair of inputs, which vanish on the cross."""

    def __init__(self, points: Floats, anchor: Floats, degree: int) -> None:
        self.anchor, self.powers = anchor, np.arange(1, degree + 1)
        self.monomials = (points - anchor)[:, :, None] ** self.powers

    def _kernel(self, rows: Integers, others: Integers) -> Floats:
        """Sum the terms' products without listing the terms, whose number grows as the inputs squared."""
        total, squares = np.zeros((2, len(rows), len(others)))
        for column in self.monomials.swapaxes(0, 1):
            single = column[rows] @ column[others].T
            total, squares = total + single, squares + single**2
        return (total**2 - squares) / 2

    def _dual(self, rows: Integers, residual: Floats) -> Floats:
        """Solve ridge regression with the weight of best evidence."""
        strengths, directions = np.linalg.eigh(self._kernel(rows, rows))
        strengths, projected = strengths.clip(0), directions.T @ residual[rows]
        spectra = strengths + (strengths.max() + 1e-12) * np.logspace(-11, 2, 40)[:, None]
        costs = len(rows) * np.log((projected**2 / spectra).sum(axis=1) + 1e-300) + np.log(spectra).sum(axis=1)
        # A few runs cannot tell noise from signal. Simulations have little noise, so that needs good evidence.
        return directions @ (projected / spectra[np.argmax(costs <= costs.min() + 6)])

    def errors(self, residual: Floats, folds: list[Fold]) -> HeldOut:
        """Return the held-out errors of the fit."""
        return HeldOut(
            [
                self._kernel(fold.held_out, fold.fitted) @ self._dual(fold.fitted, residual) - residual[fold.held_out]
                for fold in folds
            ]
        )

    def fit(self, rows: Integers, residual: Floats) -> Train:
        """Return the fitted terms as a sparse train: state 0 has not begun, and state 1 is finished."""
        count, degree = self.monomials.shape[1:]
        flat = self.monomials[rows].reshape(len(rows), -1)
        weights = ((flat.T * self._dual(rows, residual)) @ flat).reshape(count, degree, count, degree)
        basis, nodes, one = Chebyshev(degree), np.cos(np.linspace(0, np.pi, degree + 1)), np.ones(1)
        cores = []
        for k in range(count):
            powers = np.linalg.solve(basis.values(nodes), (nodes[:, None] - self.anchor[k]) ** self.powers).T
            waiting = k * degree
            entries: list[Entry] = [(state, state, CONSTANT, one) for state in range(2 + waiting)]
            entries += [(0, 2 + waiting + m, basis, powers[m]) for m in range(degree)]
            closing = weights[:k, :, k].reshape(waiting, degree) @ powers
            entries += [(2 + state, 1, basis, closing[state]) for state in range(waiting)]
            cores.append(entries)
        return prune(train_between(range(2 + degree, 2 + count * degree, degree), cores, start=0, end=1))
