"""The box that a search may move in, and the limits that it must keep on other outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import qmc

from sepfit._types import Flags, Floats
from sepfit.analysis.support import Support, nearest_level
from sepfit.categories import Categorical, encode
from sepfit.errors import InputError
from sepfit.measures import TabulatedLaw
from sepfit.parameters import number
from sepfit.space import Input, read_law
from sepfit.studies.quantity import Quantity
from sepfit.surrogate import Surrogate

# How far, as a share of the fitted range, bounds and fixed values may pass it.
_SLACK = 0.05


def as_mapping(name: str, value: Any) -> dict[Any, Any]:
    """Read an optional dict or Series."""
    if value is not None and not hasattr(value, "keys"):
        raise InputError(f"{name} must be a dict by name, not {value!r}.")
    return {} if value is None else dict(value)


class Region:
    """Bounds on each input, or its allowed levels, for a study of some outputs. Points are in reference coordinates."""

    def __init__(
        self, surrogate: Surrogate, fixed: Any, bounds: Any, outputs: list[int], near_runs: bool = True
    ) -> None:
        self.space, runs, history = surrogate.space, surrogate.runs, surrogate.history
        ends = [
            _default_bounds(item, None if runs is None else runs[:, k], near_runs)
            for k, item in enumerate(self.space.inputs)
        ]
        labels: dict[int, Floats] = {
            k: np.arange(len(item.categories), dtype=np.float64)
            for k, item in enumerate(self.space.inputs)
            if item.categories
        }
        for what, entries in (("bounds", as_mapping("bounds", bounds)), ("fixed", as_mapping("fixed", fixed))):
            for name, entry in entries.items():
                item = self.space.inputs[column := self.space.position(name, what)]
                if item.categories:
                    kept = entry.labels if isinstance(entry, Categorical) else np.array(entry, dtype=object, ndmin=1)
                    labels[column] = np.unique(encode(name, item.categories, kept))
                else:
                    ends[column] = _given_bounds(item, entry, what)
        for column, item in enumerate(self.space.inputs):
            low, high = ends[column]
            if not item.categories and isinstance(item.law, TabulatedLaw) and item.law.is_discrete and low < high:
                labels[column] = np.unique([value for value in item.law.values if low <= value <= high])
                if not len(labels[column]):
                    raise InputError(f"bounds: the law of {item.name!r} takes no value from {low:g} to {high:g}.")
        self.ends, self.values = np.transpose(ends), labels
        self.low, self.high = self.space.to_reference(self.ends)
        self.levels = {k: self.space.inputs[k].to_reference(codes) for k, codes in labels.items()}
        self.is_free: Flags = (self.low < self.high) & ~np.isin(np.arange(len(ends)), list(labels))
        if history is None or (failed := np.isnan(history.outputs[:, outputs]).any(axis=1)).all():
            self.support = Support(self.space, runs)
        else:
            self.support = Support(self.space, history.inputs[~failed], history.inputs[failed])
        self.runs = np.empty((0, len(self.space))) if runs is None else self.space.to_reference(runs)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Return evenly spread points; ``count`` is a power of 2."""
        return self.at(qmc.Sobol(len(self.space), rng=rng).random(count))

    def at(self, unit: Floats) -> Floats:
        """Map points of the unit cube into the region."""
        points = self.low + unit * (self.high - self.low)
        for column, levels in self.levels.items():
            points[:, column] = levels[np.minimum(unit[:, column] * len(levels), len(levels) - 1).astype(int)]
        return points

    def nearest(self, points: Floats) -> Floats:
        """Move points into the region."""
        points = points.clip(self.low, self.high)
        for column, levels in self.levels.items():
            points[:, column] = levels[nearest_level(levels, points[:, column])]
        return points

    def among_runs(self, count: int, rng: np.random.Generator) -> Floats:
        """Return points between runs and their neighbours, which keep to any pattern that the runs have."""
        if len(self.runs) < 2:
            return self.runs
        first, rivals = (
            self.runs[rng.integers(len(self.runs), size=count)],
            self.runs[rng.integers(len(self.runs), size=(count, 8))],
        )
        second = rivals[np.arange(count), ((rivals - first[:, None]) ** 2).sum(axis=2).argmin(axis=1)]
        shares = rng.uniform(-0.2, 0.7, (count, 1)) * ~self.space.is_categorical
        points = first + shares * (second - first)
        # A pattern may be straight in the user's units, as shares that add up to one are.
        start, stop = self.space.from_reference(first[::2]), self.space.from_reference(second[::2])
        points[::2] = self.space.to_reference((start + shares[::2] * (stop - start)).clip(*self.ends))
        return self.nearest(points)

    def rows(self, points: Floats) -> Floats:
        """Return points in the user's units, exactly on a bound where they reach one."""
        rows = self.space.from_reference(points).clip(*self.ends)
        rows = np.where(
            points <= self.low + 1e-12, self.ends[0], np.where(points >= self.high - 1e-12, self.ends[1], rows)
        )
        for column, levels in self.levels.items():
            rows[:, column] = self.values[column][nearest_level(levels, points[:, column])]
        return rows


def _default_bounds(item: Input, runs: Floats | None, near_runs: bool) -> tuple[float, float]:
    """Return the runs' range, or the declared one: whole, or as far as so many runs can be said to fill it."""
    if runs is None or item.categories:
        return item.low, item.high
    if item.declared and not near_runs:
        tail = 0.0 if item.law.name == "uniform" else 1e-3
        low, high = item.law.quantile(np.array([tail, 1 - tail]))
        return min(low, runs.min()), max(high, runs.max())
    margin = item.declared * max(8 / len(runs), 0.02) * np.ptp(runs)
    return max(item.low, runs.min() - margin), min(item.high, runs.max() + margin)


def _given_bounds(item: Input, entry: Any, what: str) -> tuple[float, float]:
    if what == "fixed":
        low = high = number(f"fixed[{item.name!r}]", entry, -1e308, 1e308)
    else:
        low, high = read_law(item.name, entry, what).quantile(np.array([0.0, 1.0]))
    least, most = item.widened(item.low, item.high, _SLACK)
    if low < least or high > most:
        raise InputError(
            f"{what}: {entry!r} lies outside the range of {item.name!r}, which is {item.low:.6g} to {item.high:.6g}."
        )
    return low, high


@dataclass(frozen=True)
class Limit:
    """One side of a constraint: ``sign * (value - bound)`` may not be positive."""

    quantity: Quantity
    sign: int
    bound: float

    def excess(self, rows: Floats) -> Floats:
        """Return by how much each row breaks the limit; negative where it keeps it."""
        return self.sign * (self.quantity(rows) - self.bound)

    def __str__(self) -> str:
        return f"{self.quantity.name} {'<=' if self.sign > 0 else '>='} {self.bound:.10g}"


def outputs_of(quantity: Quantity, limits: list[Limit]) -> list[int]:
    """Return the outputs that a search depends on."""
    return [output for item in (quantity, *(limit.quantity for limit in limits)) for output in item.outputs]


def read_limits(surrogate: Surrogate, constraints: Mapping[Any, Any] | None) -> list[Limit]:
    """Read ``{output: (low, high)}``, where None is no limit."""
    limits = []
    for name, entry in as_mapping("constraints", constraints).items():
        quantity, what = Quantity(surrogate, name, "A constraint's name"), f"constraints[{name!r}]"
        if not isinstance(entry, list | tuple) or len(entry) != 2:
            raise InputError(f"{what} must be (low, high), with None for no limit, not {entry!r}.")
        low, high = (number(what, bound, -np.inf, np.inf, [None]) for bound in entry)
        limits += [
            Limit(quantity, sign, bound)
            for sign, bound in ((-1, low), (1, high))
            if bound is not None and np.isfinite(bound)
        ]
    return limits
