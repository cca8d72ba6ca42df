"""The law of the outputs, given that of the inputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sepfit._types import Floats
from sepfit.analysis.laws import joint_law, scrambled
from sepfit.errors import InputError
from sepfit.field import FieldSurrogate
from sepfit.parameters import number, probability, seed_from, whole
from sepfit.studies.quantity import FIELD_SUMMARIES, Quantity
from sepfit.studies.result import Result, trust_notes
from sepfit.surrogate import as_surrogate

_SCRAMBLES = 16
_MOST_SAMPLES = 1 << 25


class Propagation(Result):
    """The outputs' statistics. With one output each attribute is a number, and with several a Series by output.

    Attributes
    ----------
    mean, variance, std : float
        The moments.
    quantiles : Series
        By probability.
    probability : float
        That of lying above the threshold; NaN without one.
    probability_range : (float, float)
        The same if the model is off, either way, by its held-out error near the threshold.
    table, sampling_error : DataFrame
        Every statistic by output, and its standard error from sampling.
    notes : tuple of str
        What was noticed.
    """

    def __init__(
        self, table: pd.DataFrame, errors: pd.DataFrame, levels: list[float], samples: int, notes: list[str]
    ) -> None:
        self.table, self.sampling_error, self.samples, self.notes = table, errors, samples, tuple(notes)
        rows = table.iloc[:, 0] if table.shape[1] == 1 else table
        self.mean, self.variance, self.std, self.probability = (
            rows.loc[name] for name in ("mean", "variance", "std", "probability")
        )
        self.probability_range = rows.loc["probability_low"], rows.loc["probability_high"]
        self.quantiles = rows.iloc[3 : 3 + len(levels)].set_axis(pd.Index(levels, name="probability"))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each output's statistics beside their sampling errors."""
        return {
            f"{name}, from {self.samples:,} samples": self._of(name).assign(
                **{"sampling error": self.sampling_error[name].map("{:.1e}".format)}
            )
            for name in self.table
        }

    def _of(self, name: str) -> pd.DataFrame:
        return self.table[name].dropna().to_frame("value")

    def _data(self) -> dict[str, Any]:
        outputs = {
            name: {**self.table[name].dropna(), "sampling_error": self.sampling_error[name].dropna()}
            for name in self.table
        }
        return {"samples": self.samples, "outputs": outputs}


def propagate(
    model: Any,
    output: Any = None,
    *,
    inputs: Any = None,
    quantiles: Any = (0.05, 0.5, 0.95),
    threshold: Any = None,
    samples: int = 131_072,
    random_state: Any = 0,
) -> Propagation:
    """Return the outputs' mean, variance, quantiles and probability of passing a threshold.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        The model.
    output : str or int, optional
        One output; by default all. For a field: "min", "mean", "max" (by default those three), or one of its values.
    inputs : list or dict, optional
        Laws that replace the fitted ones, as for `sobol`.
    quantiles : sequence of float, default (0.05, 0.5, 0.95)
        Their probabilities.
    threshold : float or dict, optional
        The value to pass; by name if there are several outputs.
    samples : int, default 131072
        The number of quasi-Monte Carlo points, rounded up to a power of two.
    random_state : int or Generator, default 0
        The same seed gives the same result.

    Returns
    -------
    Propagation
        The statistics, with their sampling errors.
    """
    surrogate = as_surrogate(model)
    every = FIELD_SUMMARIES if isinstance(surrogate, FieldSurrogate) else surrogate.output_names
    quantities = {
        item.name: item for item in (Quantity(surrogate, name) for name in (every if output is None else [output]))
    }
    levels = list(dict.fromkeys(probability("quantiles", level) for level in np.ravel(quantiles).tolist()))
    if not isinstance(threshold, Mapping):
        if threshold is not None and len(quantities) > 1:
            raise InputError("threshold needs one output. Name that, or give a dict of thresholds by output.")
        threshold = {} if threshold is None else {output: threshold}
    limits = {}
    for name, value in threshold.items():
        item = Quantity(surrogate, name, "A threshold's name")
        limits[quantities.setdefault(item.name, item).name] = number("threshold", value, -np.inf, np.inf)
    points = 2 ** int(np.ceil(np.log2(whole("samples", samples, 256, _MOST_SAMPLES) / _SCRAMBLES)))
    law, seed = joint_law(surrogate.space, surrogate.runs, inputs), seed_from(random_state)
    values, errors, notes = {}, {}, [*law.notes, *law.guess_notes, *trust_notes(surrogate)]
    drawn = np.empty((len(quantities), _SCRAMBLES, points))
    for scramble in range(_SCRAMBLES):
        chunks = map(law.rows_at, scrambled(len(surrogate.space), points, scramble, seed))
        drawn[:, scramble] = np.hstack([[item(rows) for item in quantities.values()] for rows in chunks])
    for (name, item), sample in zip(quantities.items(), drawn, strict=True):
        limit = limits.get(name, np.nan)
        rmse = item.rmse_near(limit)
        values[name] = _statistics(sample.reshape(1, -1), levels, limit, rmse)[:, 0]
        errors[name] = _statistics(sample, levels, limit, rmse).std(axis=1, ddof=1) / np.sqrt(_SCRAMBLES)
        # No count is surer than one sample.
        errors[name][-3:] = np.maximum(errors[name][-3:], 1 / sample.size)
        if values[name][-3] in (0, 1):
            notes.append(
                f"All of {name!r} lies on one side of {limit:g}. The other's chance is under {3 / sample.size:.1g}."
            )
    index = [
        "mean",
        "variance",
        "std",
        *(f"{100 * level:.10g}%" for level in levels),
        "probability",
        "probability_low",
        "probability_high",
    ]
    return Propagation(pd.DataFrame(values, index), pd.DataFrame(errors, index), levels, drawn[0].size, notes)


def _statistics(samples: Floats, levels: list[float], limit: float, rmse: float) -> Floats:
    """Return the statistics of each row of samples, as (statistics, rows)."""
    variances = samples.var(axis=1)
    above = [(samples > limit + shift).mean(axis=1) + (np.nan if np.isnan(limit) else 0) for shift in (0, rmse, -rmse)]
    return np.vstack(
        [samples.mean(axis=1), variances, np.sqrt(variances), np.quantile(samples, levels, axis=1), *above]
    )
