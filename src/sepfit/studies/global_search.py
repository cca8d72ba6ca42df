"""A global search: many points, then sweeps along each input, then gradient steps from the best."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.optimize import minimize

from sepfit._types import Floats
from sepfit.errors import InputError
from sepfit.studies.quantity import Quantity
from sepfit.studies.region import Limit, Region

_CANDIDATES, _STARTS, _GRID = 4096, 12, 33
# Limits are kept with this much to spare, in spreads, so that round-off does not break them.
_SPARE, _TOLERANCE = 1e-8, 1e-6


@dataclass
class Search:
    """The least of ``sign * quantity`` in a region, under limits."""

    quantity: Quantity
    sign: int
    limits: list[Limit]
    region: Region
    rng: np.random.Generator

    def __post_init__(self) -> None:
        region = self.region
        self.candidates = np.vstack([region.sample(_CANDIDATES, self.rng), region.nearest(region.runs)])
        rows = region.rows(self.candidates)
        values = [self.quantity(rows), *(limit.excess(rows) for limit in self.limits)]
        self.centre, self.scales = values[0].mean(), np.array([part.std() or abs(part[0]) or 1.0 for part in values])
        # Limits that leave an output no room are an equation, which can hold only to a tolerance.
        self.tolerances = np.zeros((len(values), 1))
        for (a, lower), (b, upper) in permutations(enumerate(self.limits, 1), 2):
            if lower.quantity is upper.quantity and abs(upper.bound - lower.bound) < _TOLERANCE * self.scales[a]:
                self.tolerances[[a, b]] = _TOLERANCE

    def require_limits(self, point: Floats) -> None:
        """Refuse the best point if it breaks a limit."""
        for limit, excess in zip(self.limits, self._scaled(point[None])[1:, 0], strict=True):
            if excess > _TOLERANCE:
                raise InputError(
                    f"No inputs within the bounds and near the runs meet the constraints. The closest breaks {limit}, "
                    f"with {limit.quantity(self.region.rows(point[None]))[0]:.9g}."
                )

    def best(self) -> tuple[Floats | None, bool]:
        """Return the best point that the runs support, if any, and whether a better one lies where they do not."""
        starts = self._starts(self.candidates)
        ends = np.array([self._descend(point) for point in np.unique(np.vstack([starts, self._swept(starts)]), axis=0)])
        ends = ends[np.argsort(self.merits(ends), kind="stable")]
        is_held = self.region.support.holds(ends)
        if is_held[0]:
            return ends[0], False
        pool = np.vstack([ends[is_held], self.candidates, self.region.among_runs(1024, self.rng)])
        pool = pool[self.region.support.holds(pool)]
        if not len(pool):
            return None, True
        found = self._evolved(pool[np.argsort(self.merits(pool), kind="stable")[:48]])
        return found, bool(self.merits(found[None])[0] > self.merits(ends[:1])[0] + 1e-3)

    def merits(self, points: Floats) -> Floats:
        """Return what is minimised: the scaled objective, and far more for any point that breaks a limit."""
        values = self._scaled(points)
        broken = values[1:].clip(0).sum(axis=0)
        return np.where(broken > 0, 1e6 * (1 + broken), values[0])

    def _scaled(self, points: Floats) -> Floats:
        rows = self.region.rows(points)
        values = [self.sign * (self.quantity(rows) - self.centre), *(limit.excess(rows) for limit in self.limits)]
        return np.array(values) / self.scales[:, None] - self.tolerances

    def _starts(self, points: Floats) -> Floats:
        """Return good points that lie apart, and the best with each of the best sets of labels."""
        ranked = points[np.argsort(self.merits(points), kind="stable")]
        firsts = np.unique(ranked[:, list(self.region.levels)], axis=0, return_index=True)[1]
        chosen, rest = list(ranked[np.sort(firsts)[: 2 * _STARTS]]), ranked[: len(ranked) // 4]
        for _ in range(_STARTS):
            rest = rest[np.abs(rest - chosen[-1]).max(axis=1) > 0.2]
            chosen += list(rest[:1])
        return np.array(chosen)

    def _swept(self, points: Floats) -> Floats:
        """Try a whole grid along one input at a time, which steps over local minima and changes labels."""
        region, points = self.region, points.copy()
        grids = {
            k: np.linspace(region.low[k], region.high[k], _GRID) for k in np.flatnonzero(region.is_free)
        } | region.levels
        for column, grid in [*grids.items()] * 2:
            trials = np.repeat(points[:, None], len(grid) + 1, axis=1)
            trials[:, 1:, column] = grid
            merits = self.merits(trials.reshape(-1, points.shape[1])).reshape(len(points), -1)
            points = trials[np.arange(len(points)), merits.argmin(axis=1)]
        return points

    def _descend(self, start: Floats) -> Floats:
        region, free = self.region, self.region.is_free
        signed = [(self.sign, self.quantity), *((limit.sign, limit.quantity) for limit in self.limits)]

        def point_at(position: Floats) -> Floats:
            point = start.copy()
            point[free] = position
            return point[None]

        def slope(position: Floats, index: int) -> Floats:
            rows, (sign, quantity) = region.rows(point_at(position)), signed[index]
            return (
                sign
                * quantity.gradient(rows)[0, free]
                / region.space.reference_slopes(rows)[0, free]
                / self.scales[index]
            )

        limits = {
            "type": "ineq",
            "fun": lambda position: -_SPARE - self._scaled(point_at(position))[1:, 0],
            "jac": lambda position: -np.array([slope(position, index) for index in range(1, len(signed))]),
        }
        if not free.any():
            return start
        options = {"maxiter": 200, "ftol": 1e-13}
        found = minimize(
            lambda position: self._scaled(point_at(position))[0, 0],
            start[free],
            jac=lambda position: slope(position, 0),
            bounds=np.transpose([region.low[free], region.high[free]]),
            **(
                {"method": "SLSQP", "constraints": limits, "options": options}
                if self.limits
                else {"method": "L-BFGS-B", "options": options | {"gtol": 1e-9}}
            ),
        )
        both = np.vstack([start, region.nearest(point_at(found.x))])
        return both[np.nanargmin(self.merits(both))]

    def _evolved(self, points: Floats) -> Floats:
        """Improve supported points by differential evolution, since the edge of the support has no gradient."""
        rng, merits, count = self.rng, self.merits(points), len(points)
        for _ in range(150):
            leaders = points[rng.choice(np.argsort(merits)[: count // 4 + 1], count)]
            steps = leaders - points + points[rng.integers(count, size=count)] - points[rng.integers(count, size=count)]
            trials = self.region.nearest(points + rng.uniform(0.3, 1.0, (count, 1)) * steps)
            found = self.merits(trials)
            better = np.flatnonzero(found < merits)
            better = better[self.region.support.holds(trials[better])]
            points[better], merits[better] = trials[better], found[better]
        return points[merits.argmin()]
