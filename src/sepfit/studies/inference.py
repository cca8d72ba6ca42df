"""The posterior of the inputs, given measurements."""

import numpy as np
from scipy import special
from scipy.optimize import least_squares

from sepfit._types import Floats, Integers
from sepfit.analysis.laws import JointLaw
from sepfit.analysis.posterior import allowed_sample, peaks, tempered_sample
from sepfit.analysis.support import Support
from sepfit.errors import InputError
from sepfit.field import scalars_of
from sepfit.points import check_range
from sepfit.studies.measurements import Measurements
from sepfit.surrogate import Surrogate

# Noise that was not given is at least the first of these shares of the outputs' spreads, and at most the second.
_LEAST_NOISE, _MOST_NOISE = 1e-5, 0.5
_LEAST_SHARE, _THIN = 0.02, 0.1
_FLAT = ("uniform", "loguniform", "reciprocal", "tabulated")


class Posterior:
    """The prior, the measurements, and the latest sample."""

    def __init__(self, surrogate: Surrogate, data: Measurements, law: JointLaw, rng: np.random.Generator) -> None:
        self.surrogate, self.data, self.rng = surrogate, data, rng
        # Dependent inputs move freely within the band of the runs, and not just from run to run.
        self.law, self.support = (
            JointLaw(law.marginals),
            Support(surrogate.space, surrogate.runs if law.groups else None),
        )
        self.ends = self.law.rows_at(np.outer([0.0, 1.0], np.ones(len(surrogate.space))))
        self.unknown = [int(k) for k in np.flatnonzero(self.ends[0] < self.ends[1]) if k not in data.conditions]
        self.numeric = [k for k in self.unknown if not surrogate.space.is_categorical[k]]
        if not self.unknown:
            raise InputError("Every input is fixed or set by the measurements, so nothing is left to calibrate.")
        # Fitted laws would bend a thin band, and the sampler's straight steps would then leave it.
        fitted = [k for k in self.numeric if law.marginals[k].law is surrogate.space.inputs[k].law]
        thin = [band for band in self.support.bands if band.thickness < _THIN]
        self.even = {
            k: band for band in thin for k in band.columns if k in fitted and not law.marginals[k].item.declared
        }
        self.start = allowed_sample(lambda unit: self._distances(self._rows(unit)), len(self.unknown), rng)
        self.prior = self._rows(self.start[:1024])
        check_range(surrogate.space, np.vstack([data.rows_for(self.prior[:1], k) for k in range(len(data.values))]))
        self.spreads = data.response(self.prior).std(axis=0) + 1e-12 * np.abs(data.response(self.prior[:1])[0]) + 1e-150

    def _rows(self, unit: Floats) -> Floats:
        whole = np.full((len(unit), len(self.law.marginals)), 0.5)
        whole[:, self.unknown] = unit
        rows = self.law.rows_at(whole)
        for column, band in self.even.items():
            rows[:, column] = band.evenly(column, whole[:, column])
        return self.data.rows_for(rows, 0)

    def _distances(self, rows: Floats) -> Floats:
        return self.support.distances(self.surrogate.space.to_reference(rows))

    def residuals(self, unit: Floats) -> Floats:
        """Return the residuals at points of the prior's unit cube; infinite off the band of dependent inputs."""
        rows = self._rows(unit)
        return np.where(self._distances(rows)[:, None] <= 1, self.data.residuals(rows), np.inf)

    def jacobians(self, unit: Floats) -> Floats:
        """Return the residuals' derivatives by the coordinates of that cube."""
        stretches = (self._rows(unit + 1e-6) - self._rows(unit - 1e-6)) / 2e-6
        return (self.data.jacobians(self._rows(unit)) * stretches[:, None])[..., self.unknown]

    def draw(self, errors: Floats, extra: float) -> Floats:
        """Sample with these model errors and this further noise, and return the best row."""
        self.data.weigh(errors, extra, self.spreads)
        self.unit, self.costs = tempered_sample(self, self.start, self.rng)
        if not np.isfinite(self.costs).all():
            raise InputError("No runs lie near any point that fixed and inputs allow. Loosen those, or add runs there.")
        self.rows = self._rows(self.unit)
        return self.polished(np.arange(len(self.rows)))

    def local_errors(self, fallback: Floats) -> Floats:
        """Return the model's typical errors where the sample lies, by (experiment, output)."""
        surrogate, data = self.surrogate, self.data
        if not surrogate.uncertainty and surrogate.history is None:
            return fallback
        stds = [surrogate.stds_at(data.rows_for(self.rows[::32], k), data.outputs) for k in range(len(data.values))]
        return np.sqrt(np.mean(np.square(stds), axis=1))

    def polished(self, members: Integers) -> Floats:
        """Return the most probable point near some draws. A faint pull to their median picks the middle of a ridge."""
        costs = self.costs[members] + (self._prior_scores(self.rows[members]) ** 2).sum(axis=1) / 2
        row, free = self.rows[members[costs.argmin()]].copy(), self.numeric
        centre, scale = np.median(self.rows[members][:, free], axis=0), self.rows[members][:, free].std(axis=0) + 1e-300
        if not free or len(members) < 20 or self.support.bands:
            return row

        def at(position: Floats) -> Floats:
            row[free] = centre + scale * position
            return row

        def residuals(position: Floats) -> Floats:
            rows = at(position)[None]
            return np.concatenate([self.data.residuals(rows)[0], self._prior_scores(rows)[0], 0.03 * position])

        def jacobian(position: Floats) -> Floats:
            # Each score depends on one input, so one step serves them all.
            ahead, rows = self._prior_scores(at(position + 1e-6)[None])[0], at(position)[None]
            slopes = (ahead - self._prior_scores(rows)[0]) / 1e-6
            return np.vstack([self.data.jacobians(rows)[0][:, free] * scale, np.diag(slopes), 0.03 * np.eye(len(free))])

        found = least_squares(
            residuals,
            (row[free] - centre) / scale,
            jacobian,
            (self.ends[:, free] - centre) / scale + [[-1e-12], [1e-12]],
            max_nfev=100,
        )
        return at(found.x)

    def _prior_scores(self, rows: Floats) -> Floats:
        """Return the free numbers as standard normal scores under their priors; zero where a prior is flat."""
        levels = np.full((len(rows), len(self.numeric)), 0.5)
        for place, column in enumerate(self.numeric):
            if column not in self.even and (law := self.law.marginals[column].law).name not in _FLAT:
                levels[:, place] = law.cdf(rows[:, column])
        return special.ndtri(levels.clip(1e-15, 1 - 1e-15))

    def answers(self) -> list[Integers]:
        """Return the draws of each answer, the most probable first. Labels that matter make answers of their own."""
        places = [self.unknown.index(column) for column in self.numeric]
        labelled = [k for k in self.unknown if k not in self.numeric and self._matters(k)]
        kinds = np.unique(self.rows[:, labelled], axis=0, return_inverse=True)[1].ravel()
        groups = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
        found = [part for rows in groups for part in (peaks(self.unit[:, places], rows) if places else [rows])]
        found.sort(key=len, reverse=True)
        return found[:1] + [rows for rows in found[1:] if len(rows) >= _LEAST_SHARE * len(self.rows)]

    def _matters(self, column: int) -> bool:
        others = self.rows.copy()
        others[:, column] = np.resize(self.prior[:, column], len(others))
        return bool(np.mean((self.data.residuals(others) - self.data.residuals(self.rows)) ** 2) > 0.1)


def settle(posterior: Posterior) -> list[str]:
    """Draw until the standard deviations fit the place and the misfit that were found, and say what was assumed."""
    surrogate, data = posterior.surrogate, posterior.data
    validation = scalars_of(surrogate).validation
    errors = np.tile([validation[k].rmse if validation else 0.0 for k in data.outputs], (len(data.values), 1))
    best, extra = posterior.draw(errors, _LEAST_NOISE), _LEAST_NOISE
    local, freedom = posterior.local_errors(errors), max(data.count - len(posterior.numeric), 0)
    # Where an output spans decades, each narrower sample shows smaller errors still.
    for _ in range(3):
        if not np.any(5 * local < errors) or not data.has_noise:
            break
        errors, best = local, posterior.draw(local, extra)
        local = posterior.local_errors(errors)
    data.weigh(local, extra, posterior.spreads)
    is_changed = not np.allclose(local, errors, rtol=0.3, atol=0)
    if not data.has_noise and freedom:
        # A few residuals say little about the noise, and Student's law allows for that.
        widening = special.stdtrit(freedom + 1, 0.975) / 1.96
        while data.chi_squared(best) > freedom and extra < _MOST_NOISE:
            extra, is_changed = 1.2 * extra, True
            data.weigh(local, extra, posterior.spreads)
        extra *= widening if _LEAST_NOISE < extra < _MOST_NOISE else 1
    if is_changed:
        best = posterior.draw(local, extra)
    else:
        data.weigh(errors, extra, posterior.spreads)
    squares = data.chi_squared(best)
    if special.chdtrc(data.count, squares / 2) < 1e-4:
        raise InputError(
            "No inputs within their laws explain the measurements: the best misses them by "
            f"{np.sqrt(squares / data.count):.3g} standard deviations. Check units, fixed inputs and noise."
        )
    if data.has_noise:
        return []
    assumed = f"{extra:.2g} of the outputs' spread, from what the best fit leaves" if extra > _LEAST_NOISE else "zero"
    return [f"No noise was given, so it was taken as {assumed}."]
