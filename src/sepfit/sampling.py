"""Designs of experiments: where to run the simulation."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from sepfit._types import Floats
from sepfit.categories import Categorical
from sepfit.errors import InputError
from sepfit.parameters import choice, whole
from sepfit.space import declared_laws, default_names

MOST_RUNS = 1_000_000
MOST_CELLS = 50_000_000
METHODS = ("lhs", "chebyshev-lhs", "sobol", "smolyak", "cross")
# Swapping coordinates helps a small Latin hypercube, and takes too long for a large one.
_OPTIMISED_UP_TO = 2000


def design(
    inputs: Any,
    runs: int | None = None,
    method: str = "lhs",
    *,
    level: int | None = None,
    extra: int | None = None,
    random_state: Any = None,
) -> pd.DataFrame:
    """Return a table of runs to make.

    Parameters
    ----------
    inputs : dict or list
        By name or by position: ``(low, high)``, a frozen `scipy.stats` law or a `Categorical`.
    runs : int, optional
        The number of runs. "smolyak" takes ``level`` instead.
    method : {"lhs", "chebyshev-lhs", "sobol", "smolyak", "cross"}, default "lhs"
        An optimised Latin hypercube; one on Chebyshev nodes; a scrambled Sobol sequence; a Smolyak grid on
        Clenshaw-Curtis nodes; or the anchored cross of `AnovaPGD`, with extra runs near the boundary.
    level : int, optional
        The level of a Smolyak grid. Level 0 is the centre; level 3 has 69 points in three inputs.
    extra : int, optional
        How many of a cross's runs lie off it. By default about a quarter for two inputs, and half for many.
    random_state : int or Generator, optional
        The same seed gives the same design.

    Returns
    -------
    DataFrame
        One row for each run, and one column for each input.
    """
    method = choice("method", method, METHODS)
    if not isinstance(inputs, Mapping | list | tuple | np.ndarray) or not len(inputs):
        raise InputError("inputs must be a dict or a list, with (low, high) or a law for each input.")
    names = tuple(inputs) if isinstance(inputs, Mapping) else default_names("x", len(inputs))
    laws = [law for law in declared_laws(names, inputs) if law is not None]
    if len(laws) < len(names):
        raise InputError("inputs needs (low, high) or a law for every input of a design.")
    for name, value, is_used in (
        ("runs", runs, method != "smolyak"),
        ("level", level, method == "smolyak"),
        ("extra", extra, method == "cross"),
    ):
        if value is not None and not is_used:
            raise InputError(f"{name} does not apply to the method {method!r}.")
    rng, most = np.random.default_rng(random_state), min(MOST_RUNS, MOST_CELLS // len(names))
    if method == "smolyak":
        unit = _smolyak(len(names), whole("level", level, 0, 19), most)
    elif method == "cross":
        unit = _cross(len(names), whole("runs", runs, 2 * len(names) + 1, most), extra, rng)
    else:
        unit = _SPACE_FILLING[method](len(names), whole("runs", runs, 1, most), rng)
    columns = {}
    for name, law, column in zip(names, laws, unit.T, strict=True):
        if isinstance(law, Categorical):
            columns[name] = _labels_at(name, law, column, method)
            continue
        # Nodes that crowd the ends would go to infinity, so an unbounded law stops at 0.1% and 99.9%.
        low, high = np.where(
            np.isfinite(law.quantile(np.array([0.0, 1.0]))) | (method in ("lhs", "sobol")),
            [0, 1],
            [1e-3, 0.999],
        )
        columns[name] = law.quantile(low + (high - low) * column)
    return pd.DataFrame(columns)


def _labels_at(name: str, kinds: Categorical, unit: Floats, method: str) -> Any:
    # Labels have no ends to crowd towards.
    even = unit if method in ("lhs", "sobol") else 0.5 + np.arcsin(2 * unit - 1) / np.pi
    positions = np.rint(kinds.law(name, kinds.labels).quantile(even)).astype(int)
    if len(np.unique(positions)) < np.count_nonzero(kinds.probabilities):
        raise InputError(f"The design is too small to hold every label of {name!r}. Ask for more runs.")
    return [kinds.labels[position] for position in positions]


def _latin(count: int, runs: int, rng: np.random.Generator, scramble: bool = True) -> Floats:
    optimization = "random-cd" if count > 1 and runs * max(count / 20, 1) <= _OPTIMISED_UP_TO else None
    return qmc.LatinHypercube(count, scramble=scramble, optimization=optimization, rng=rng).random(runs)


def _towards_ends(unit: Floats) -> Floats:
    """Map even points to Chebyshev points; the sine keeps the centre exact."""
    return 0.5 + 0.5 * np.sin(np.pi * (unit - 0.5))


def _chebyshev_latin(count: int, runs: int, rng: np.random.Generator) -> Floats:
    return _towards_ends(_latin(count, runs, rng, scramble=False))


def _sobol(count: int, runs: int, rng: np.random.Generator) -> Floats:
    with warnings.catch_warnings():
        # Powers of two matter for quadrature, but hardly for regression.
        warnings.filterwarnings("ignore", "The balance properties")
        return qmc.Sobol(count, rng=rng).random(runs)


_SPACE_FILLING: dict[str, Callable[[int, int, np.random.Generator], Floats]] = {
    "lhs": _latin,
    "chebyshev-lhs": _chebyshev_latin,
    "sobol": _sobol,
}


def _smolyak(count: int, level: int, most: int) -> Floats:
    # The nodes that each level adds to those before it, on an even grid.
    added = [
        np.array([0.5]),
        np.array([0.0, 1.0]),
        *(np.arange(1, 2**k, 2) / 2**k for k in range(2, level + 1)),
    ]
    sizes = np.ones(1)
    for _ in range(count):
        sizes = np.convolve(sizes, [len(nodes) for nodes in added])[: level + 1]
    if sizes.sum() > most:
        raise InputError(f"level {level} would give {sizes.sum():.0f} runs, more than the limit of {most}.")

    def points() -> Iterator[tuple[float, ...]]:
        for total in range(level + 1):
            for raised in combinations_with_replacement(range(count), total):
                yield from product(*(added[k] for k in np.bincount(raised or [count], minlength=count)[:count]))

    return _towards_ends(np.array(list(points())))


def _cross(count: int, runs: int, extra: int | None, rng: np.random.Generator) -> Floats:
    room = runs - 1 - 2 * count
    if count == 1:
        extra = whole("extra", extra or 0, 0, 0)
    elif extra is None:
        extra = (
            runs
            - 1
            - 2 * count * min(max(math.ceil(runs * (0.25 + 0.25 / count) / count), 1), (runs - 1) // (2 * count), 8)
        )
    extra = whole("extra", extra, 0, room)
    rows = [np.full((1, count), 0.5)]
    for column, arm in enumerate(np.array_split(np.arange(runs - 1 - extra), count)):
        below = len(arm) // 2
        nodes = np.append(np.linspace(0, 0.5, below + 1)[:-1], np.linspace(0.5, 1, len(arm) - below + 1)[1:])
        rows.append(np.where(np.arange(count) == column, nodes[:, None], 0.5))
    # Couplings are largest at the corners, so those come first where there are runs for them all.
    if count > 1 and extra >= 2**count:
        rows.append(np.array(list(product((0.0, 1.0), repeat=count))))
        extra -= 2**count
    return np.vstack([*rows, _towards_ends(_latin(count, extra, rng)) if extra else np.empty((0, count))])
