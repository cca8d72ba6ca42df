"""The inputs that make an output least or greatest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sepfit.errors import InputError
from sepfit.field import FieldSurrogate
from sepfit.parameters import choice, probability, seed_from
from sepfit.points import as_table
from sepfit.studies.global_search import Search
from sepfit.studies.quantity import Quantity
from sepfit.studies.region import Region, outputs_of, read_limits
from sepfit.studies.result import Result, trust_notes
from sepfit.surrogate import as_surrogate


@dataclass(frozen=True, eq=False, repr=False)
class Optimum(Result):
    """The best inputs that the model knows.

    Attributes
    ----------
    x : Series
        The inputs, by name.
    value : float
        The prediction there.
    interval : (float, float)
        The bounds on a new run there.
    outputs : DataFrame
        The same for every output, in the columns "value", "low" and "high".
    notes : tuple of str
        What was noticed.
    """

    title: str
    x: pd.Series
    value: float
    interval: tuple[float, float]
    outputs: pd.DataFrame
    level: float
    notes: tuple[str, ...]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the inputs, and the outputs there."""
        return {self.title: self.x.to_frame("value"), f"Outputs there, with {self.level:.4g} intervals": self.outputs}

    def _data(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("x", "value", "interval", "level", "outputs")}


def optimize(
    model: Any,
    output: Any = None,
    *,
    maximize: bool = False,
    fixed: Any = None,
    bounds: Any = None,
    constraints: Any = None,
    level: float = 0.95,
    random_state: Any = 0,
) -> Optimum:
    """Return the global minimum or maximum of an output, among the points that the runs support.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        The model.
    output : str or int, optional
        Needed if there are several. For a field: "min", "mean", "max", or the name or index of one value.
    maximize : bool, default False
        Whether to look for the maximum.
    fixed : dict, optional
        By name, the values or labels of inputs that may not move.
    bounds : dict, optional
        By name, ``(low, high)`` or a list of labels. By default the declared bounds, or else the range of the runs.
    constraints : dict, optional
        By output, ``(low, high)`` with None for no limit. They hold for the predictions.
    level : float, default 0.95
        The probability of the intervals.
    random_state : int or Generator, default 0
        The same seed gives the same result.

    Returns
    -------
    Optimum
        The inputs, and every output there with its interval.
    """
    surrogate, level = as_surrogate(model), probability("level", level)
    quantity, limits = Quantity(surrogate, output), read_limits(surrogate, constraints)
    sign = -1 if choice("maximize", maximize, [False, True]) else 1
    region = Region(surrogate, fixed, bounds, outputs_of(quantity, limits))
    search = Search(quantity, sign, limits, region, np.random.default_rng(seed_from(random_state)))
    point, is_cut = search.best()
    if point is None:
        raise InputError("No runs lie near any point that fixed and bounds allow. Loosen those, or add runs there.")
    search.require_limits(point)
    row = region.rows(point[None])[0]
    others = (
        [] if isinstance(surrogate, FieldSurrogate) else [Quantity(surrogate, name) for name in surrogate.output_names]
    )
    shown = {item.name: item for item in (quantity, *(limit.quantity for limit in limits), *others)}
    table = {name: (item(row[None])[0], *item.interval(row, level)) for name, item in shown.items()}
    notes = trust_notes(surrogate)
    if is_cut:
        notes.append("The model promises more where no runs succeeded, so the search stopped at their edge.")
    for limit in limits:
        if limit.sign * (table[limit.quantity.name][1 + (limit.sign > 0)] - limit.bound) > 0:
            notes.append(f"The prediction keeps {limit}, but a run may not: its interval passes that limit.")
    value, low, high = map(float, table[quantity.name])
    return Optimum(
        f"{'Maximum' if sign < 0 else 'Minimum'} of {quantity.name}",
        as_table(surrogate.space, row[None]).iloc[0].rename(None),
        value,
        (low, high),
        pd.DataFrame(table, ["value", "low", "high"]).T,
        level,
        tuple(notes),
    )
