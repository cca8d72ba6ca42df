"""The inputs that explain measured outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sepfit.analysis.laws import joint_law
from sepfit.errors import InputError, listing
from sepfit.parameters import probability, seed_from
from sepfit.points import as_table
from sepfit.space import declared_entries
from sepfit.studies.inference import Posterior, settle
from sepfit.studies.measurements import Measurements
from sepfit.studies.region import as_mapping
from sepfit.studies.result import Result, trust_notes
from sepfit.surrogate import as_surrogate


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Result):
    """The inputs that explain the measurements. Separate answers stand in rows, the most probable first.

    Attributes
    ----------
    answers : DataFrame
        The best inputs of each answer.
    low, high, std : DataFrame
        Each answer's interval and standard deviation, for the inputs that are free numbers.
    probability, misfit : Series
        Each answer's share of the posterior, and its root mean squared residual in standard deviations.
    samples : DataFrame
        Draws from the posterior, indexed by their answer.
    notes : tuple of str
        What was noticed.
    """

    answers: pd.DataFrame
    low: pd.DataFrame
    high: pd.DataFrame
    std: pd.DataFrame
    probability: pd.Series
    misfit: pd.Series
    samples: pd.DataFrame
    level: float
    notes: tuple[str, ...]

    @property
    def x(self) -> pd.Series:
        """The most probable answer."""
        return self.answers.iloc[0].rename(None)

    def _answer(self, number: int) -> pd.DataFrame:
        parts = {"value": self.answers, "low": self.low, "high": self.high, "std": self.std}
        return pd.DataFrame({name: part.loc[number] for name, part in parts.items()}, self.answers.columns)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each answer with its intervals."""
        return {
            f"Answer {k} of probability {share:.2f}, misfit {misfit:.2f} ({self.level:.4g} intervals)": self._answer(k)
            for k, share, misfit in zip(self.answers.index, self.probability, self.misfit, strict=True)
        }

    def _data(self) -> dict[str, Any]:
        parts = {"x": self.answers} | {
            name: getattr(self, name) for name in ("low", "high", "std", "probability", "misfit")
        }
        return {
            "level": self.level,
            "answers": [{name: part.loc[k] for name, part in parts.items()} for k in self.answers.index],
        }


def calibrate(
    model: Any,
    measured: Any,
    noise: Any = None,
    *,
    fixed: Any = None,
    inputs: Any = None,
    level: float = 0.95,
    random_state: Any = 0,
) -> Calibration:
    """Return the inputs that best explain measured outputs, with their uncertainty.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        The model.
    measured : dict, DataFrame or array-like
        Values by output's name, or all outputs in order, or a field; NaN where nothing was measured. Several
        experiments stand in rows, and a column that is named after an input sets that input for each.
    noise : float, dict or array-like, optional
        The standard deviation of the measurements. By default it is what the best fit leaves. The model's own error
        is added to it.
    fixed : dict, optional
        By name, the inputs that are known.
    inputs : list or dict, optional
        Prior laws that replace the fitted ones, as for `sobol`.
    level : float, default 0.95
        The probability of the intervals.
    random_state : int or Generator, default 0
        The same seed gives the same result.

    Returns
    -------
    Calibration
        One answer, or several where separate inputs explain the measurements.
    """
    surrogate, level = as_surrogate(model), probability("level", level)
    space, data = surrogate.space, Measurements(surrogate, measured, noise)
    entries = declared_entries(space.names, inputs)
    for name, value in as_mapping("fixed", fixed).items():
        entries[column := space.position(name, "fixed")] = value
        if column in data.conditions:
            raise InputError(f"{name!r} is both fixed and set by the measurements. Leave out one of them.")
    law = joint_law(space, surrogate.runs, entries, lets_groups_split=True)
    posterior = Posterior(surrogate, data, law, np.random.default_rng(seed_from(random_state)))
    notes = [*trust_notes(surrogate), *settle(posterior)]
    members = posterior.answers()
    index, free = pd.RangeIndex(1, len(members) + 1, name="answer"), posterior.numeric
    best, draws = np.array([posterior.polished(rows) for rows in members]), [posterior.rows[rows] for rows in members]
    # The best fit can lie on a bound, and so outside the central share of the draws.
    low = np.minimum([np.quantile(rows, (1 - level) / 2, axis=0) for rows in draws], best)
    high = np.maximum([np.quantile(rows, (1 + level) / 2, axis=0) for rows in draws], best)
    stds = np.array([rows.std(axis=0) for rows in draws])
    if loose := [space.names[k] for k in free if stds[0, k] > 0.7 * posterior.prior[:, k].std()]:
        notes.append(f"The measurements say little about {listing(loose, 20)}: many values explain them.")
    shown = [name for column, name in enumerate(space.names) if column not in data.conditions]
    spreads = [pd.DataFrame(part[:, free], index, [space.names[k] for k in free]) for part in (low, high, stds)]
    return Calibration(
        as_table(space, best).set_axis(index)[shown],
        spreads[0],
        spreads[1],
        spreads[2],
        pd.Series([len(rows) / len(posterior.rows) for rows in members], index),
        pd.Series([np.sqrt(data.chi_squared(row) / data.count) for row in best], index),
        as_table(space, np.vstack(draws)).set_axis(index.repeat(list(map(len, members))))[shown],
        level,
        tuple(notes),
    )
