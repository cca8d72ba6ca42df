"""Named inputs, and the map between the user's units and the reference interval [-1, 1]."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from sepfit._kernels import graph
from sepfit._kernels.tables import plain
from sepfit._types import Flags, Floats
from sepfit.categories import Categorical, Label
from sepfit.errors import InputError, listing
from sepfit.measures import (
    Law,
    NamedLaw,
    Rule,
    TabulatedLaw,
    is_even_in_logs,
    law_from_sample,
    law_from_scipy,
    law_rule,
)

# The range of a normal law, in standard deviations on each side.
NORMAL_SPREAD = 4.0
# Tables round their numbers, so a value may pass a bound by this share of the range.
_BOUND_SLACK = 2e-3
_LOGARITHMIC_LAWS = ("loguniform", "reciprocal", "lognorm")


@dataclass(frozen=True)
class Input:
    """One input of a model.

    Parameters
    ----------
    name : str
        The column's name.
    low, high : float
        The fitted range, which maps to [-1, 1]. They are equal for an input that never varied.
    law : TabulatedLaw or NamedLaw
        The law under which means and variances are taken.
    logarithmic : bool
        Whether what maps linearly is the logarithm of the input, measured from its law's ``loc``.
    categories : tuple, optional
        The labels of a categorical input. Its range and law are those of their positions.
    declared : bool
        Whether the user gave the law.
    """

    name: str
    low: float
    high: float
    law: Law
    logarithmic: bool = False
    categories: tuple[Label, ...] = ()
    declared: bool = False

    def shown(self, values: Any) -> Any:
        """Return values as the user knows them, with labels in place of their positions."""
        return np.array(self.categories, dtype=object)[np.rint(values).astype(int)] if self.categories else values

    @property
    def is_normal(self) -> bool:
        """Whether the reference coordinate follows a normal law."""
        return self.law.name == ("lognorm" if self.logarithmic else "norm")

    @property
    def origin(self) -> float:
        """What is subtracted before the logarithm is taken."""
        return self.law.parameters[-2] if self.logarithmic and isinstance(self.law, NamedLaw) else 0.0

    @property
    def map(self) -> tuple[float, ...]:
        """The numbers that the kernels need to reach reference coordinates."""
        ends = self.low - self.origin, self.high - self.origin
        start, stop = np.log(ends) if self.logarithmic else ends
        # An input that never varied still needs a width, to notice other values.
        half_width = (stop - start) / 2 or 1e-6 * abs(start) or 1e-150
        return start + (stop - start) / 2, 1 / half_width, self.logarithmic, *ends, self.origin

    def widened(self, low: float, high: float, share: float) -> tuple[float, float]:
        """Return a range that reaches further each way by a share of its width, on the scale of the model."""
        if self.logarithmic and low > self.origin:
            factor = ((high - self.origin) / (low - self.origin)) ** share * (1 + 1e-9)
            return self.origin + (low - self.origin) / factor, self.origin + (high - self.origin) * factor
        slack = share * (high - low) + 1e-9 * abs(high)
        return low - slack, high + slack

    def to_reference(self, values: Floats) -> Floats:
        """Map values in the user's units to reference coordinates."""
        return Space((self,)).to_reference(np.reshape(values, (-1, 1)))[:, 0]

    def from_reference(self, points: Floats) -> Floats:
        """Map reference coordinates in [-1, 1] to the user's units."""
        centre, gain = self.map[:2]
        values = centre + np.asarray(points) / gain
        return self.origin + np.exp(values) if self.logarithmic else values

    def rule(self, degree: int, breakpoints: Floats) -> Rule:
        """Return a quadrature rule for this input's law, in reference coordinates."""
        return input_rule(self, self.law, degree, tuple(breakpoints))


@lru_cache(maxsize=1024)
def input_rule(item: Input, law: Law, degree: int, breakpoints: tuple[float, ...]) -> Rule:
    """Return a quadrature rule in an input's reference coordinates, under any law."""
    cuts = np.array([-1.0, *breakpoints, 1.0])
    ends = law.quantile(np.array([0.0, 1.0]))
    if item.logarithmic or isinstance(law, NamedLaw) or ends[0] < item.low or ends[1] > item.high:
        # The quantile function is curved here, or the functions level off, so the integrand is no polynomial.
        degree, cuts = degree + 16, np.union1d(cuts, np.linspace(-1, 1, 17))
    return law_rule(law, degree, item.from_reference(cuts), item.to_reference)


@dataclass(frozen=True)
class Space:
    """The inputs of a model, in the order of the user's columns.

    Parameters
    ----------
    inputs : tuple of Input
        One for each column.
    """

    inputs: tuple[Input, ...]

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def names(self) -> tuple[str, ...]:
        """The inputs' names."""
        return tuple(item.name for item in self.inputs)

    @cached_property
    def is_categorical(self) -> Flags:
        """For each input, whether it takes labels."""
        return np.array([bool(item.categories) for item in self.inputs])

    @cached_property
    def has_categories(self) -> bool:
        """Whether any input takes labels."""
        return bool(self.is_categorical.any())

    def position(self, name: Any, what: str) -> int:
        """Return the column of the input that an argument names."""
        if name not in self.names:
            raise InputError(f"{what} names {name!r}, but the inputs are {listing(self.names, 30)}.")
        return self.names.index(name)

    @cached_property
    def maps(self) -> Floats:
        """The map of every input, as the kernels read it."""
        return np.array([item.map for item in self.inputs], dtype=np.float64)

    def to_reference(self, x: Floats) -> Floats:
        """Map rows of inputs to reference coordinates."""
        points = np.empty(x.shape)
        graph.to_reference(self.maps, plain(x), points)
        return points

    def from_reference(self, points: Floats) -> Floats:
        """Map rows of reference coordinates in [-1, 1] to inputs."""
        return np.column_stack([item.from_reference(t) for item, t in zip(self.inputs, points.T, strict=True)])

    def without_order(self, points: Floats) -> Floats:
        """Return reference coordinates with a column of -1 and 1 for each label, in place of its position."""
        if not self.has_categories:
            return points
        columns = [
            2.0 * (np.rint(item.from_reference(t))[:, None] == np.arange(len(item.categories))) - 1
            if item.categories
            else t
            for item, t in zip(self.inputs, points.T, strict=True)
        ]
        return np.column_stack(columns)

    def reference_slopes(self, x: Floats) -> Floats:
        """Return the derivative of each reference coordinate by its input; zero for labels."""
        _, gain, logarithmic, low, high, origin = self.maps.T
        if not logarithmic.any():
            return np.broadcast_to(gain * ~self.is_categorical, x.shape)
        return gain * ~self.is_categorical / np.where(logarithmic, (x - origin).clip(low, high), 1.0)

    def outside(self, x: Floats) -> Flags:
        """Flag each value that lies outside its fitted range by more than the range is uncertain."""
        return np.abs(self.to_reference(x)) > 1 + 2 * _BOUND_SLACK


def default_names(prefix: str, count: int) -> tuple[str, ...]:
    """Return the names of columns that came without any: x1, x2 and so on."""
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))


def build_space(
    x: Floats, names: Sequence[str], declared: Any = None, labels: Mapping[str, tuple[Label, ...]] | None = None
) -> Space:
    """Describe the inputs of a table.

    Parameters
    ----------
    x : ndarray of shape (runs, inputs)
        The runs, with positions in place of labels.
    names : sequence of str
        The columns' names.
    declared : list or dict, optional
        By position or by name: ``(low, high)``, a frozen `scipy.stats` law, a `Categorical`, or None to use the data.
    labels : dict, optional
        The labels of the categorical inputs that were not declared.

    Returns
    -------
    Space
        The inputs.
    """
    inputs = []
    for name, column, law in zip(names, x.T, declared_laws(names, declared), strict=True):
        if isinstance(law, Categorical):
            item = _categorical_input(name, law, column)
        elif law is not None:
            item = _declared_input(name, law, column)
        elif labels and name in labels:
            item = _categorical_input(name, _observed_categories(labels[name], column), column)
        else:
            item = _observed_input(name, column)
        inputs.append(replace(item, declared=law is not None))
    return Space(tuple(inputs))


def declared_entries(names: Sequence[str], declared: Any) -> list[Any]:
    """Read an ``inputs=`` argument into one entry, or None, for each name."""
    if declared is None:
        declared = {}
    if isinstance(declared, Mapping):
        if unknown := [key for key in declared if key not in names]:
            raise InputError(f"inputs names {listing(unknown)}, but the inputs are {listing(names)}.")
        declared = [declared.get(name) for name in names]
    if not isinstance(declared, list | tuple | np.ndarray) or len(declared) != len(names):
        raise InputError(f"inputs must be a dict by name, or a list with {len(names)} entries, one a column.")
    return list(declared)


def declared_laws(names: Sequence[str], declared: Any) -> list[Law | Categorical | None]:
    """Read an ``inputs=`` argument into one law, or None, for each name."""
    pairs = zip(names, declared_entries(names, declared), strict=True)
    return [
        entry if entry is None or isinstance(entry, Categorical) else read_law(name, entry) for name, entry in pairs
    ]


def read_law(name: str, entry: Any, what: str = "inputs") -> Law:
    """Read ``(low, high)`` or a frozen `scipy.stats` law."""
    try:
        if hasattr(entry, "dist") and hasattr(entry, "ppf"):
            return law_from_scipy(entry)
        low, high = map(float, entry)
    except InputError as error:
        raise InputError(f"{what}: for {name!r}, {error}.") from None
    except (TypeError, ValueError):
        raise InputError(
            f"{what}: {name!r} needs (low, high) or a frozen scipy.stats law, or a Categorical, not {entry!r}."
        ) from None
    if not -math.inf < low < high < math.inf:
        raise InputError(f"{what}: the bounds of {name!r} must be finite with low < high, not {entry!r}.")
    return TabulatedLaw.uniform(low, high)


def _observed_categories(labels: tuple[Label, ...], column: Floats) -> Categorical:
    """Take the labels as equally likely, unless their counts contradict that at about the 1% level."""
    counts, freedom = np.bincount(column.astype(int), minlength=len(labels)), len(labels) - 1
    is_even = len(labels) * counts.var() / counts.mean() <= freedom + 2.3 * math.sqrt(2 * freedom) + 2.5
    return Categorical(labels, None if is_even else counts)


def _categorical_input(name: str, kinds: Categorical, column: Floats) -> Input:
    counts = np.bincount(column.astype(int), minlength=len(kinds.labels))
    if unseen := [label for label, count in zip(kinds.labels, counts, strict=True) if not count]:
        raise InputError(f"Input {name!r} has no run with {listing(unseen)}. Add runs, or do not declare that label.")
    return Input(name, 0.0, len(counts) - 1.0, kinds.law(name, kinds.labels), categories=kinds.labels)


def _observed_input(name: str, column: Floats) -> Input:
    """Estimate the range that a column was drawn from, which a random sample falls a little short of."""
    ordered = np.sort(column)
    low, high, gaps = float(ordered[0]), float(ordered[-1]), np.diff(ordered)
    if np.ptp(gaps) <= 1e-3 * gaps.mean():  # an even grid, or a constant
        return Input(name, low, high, TabulatedLaw.uniform(low, high))
    if is_even_in_logs(ordered):
        logs = _observed_input(name, np.log(column))
        law = NamedLaw("loguniform", (*np.exp(logs.law.quantile(np.array([0.0, 1.0]))).tolist(), 0.0, 1.0))
        return Input(name, min(math.exp(logs.low), low), max(math.exp(logs.high), high), law, logarithmic=True)
    if len(column) >= 20 and gaps.max() < 3 * gaps.mean():
        # A Latin hypercube has one run in each stratum, which places the ends far better than the extremes do.
        centres = (np.arange(len(column)) + 0.5) / len(column)
        width, start = np.polyfit(centres, ordered - low, 1)
        if np.abs(ordered - low - start - width * centres).max() < 0.8 * width / len(column):
            low, high = min(low + float(start), low), max(low + float(start + width), high)
            return Input(name, low, high, TabulatedLaw.uniform(low, high))
    if isinstance(found := law_from_sample(ordered), NamedLaw):
        return _declared_input(name, found, column)
    # Runs that share an extreme, or crowd towards it, show that it is a true bound.
    widest = min(gaps.mean(), 0.02 * (high - low))
    below, above = (float(min(widest, end.mean())) if end[0] else 0.0 for end in (gaps[:8], gaps[::-1][:8]))
    return Input(name, low - below, high + above, found)


def _declared_input(name: str, law: Law, column: Floats) -> Input:
    logarithmic = law.name in _LOGARITHMIC_LAWS
    origin = law.parameters[-2] if isinstance(law, NamedLaw) else 0.0
    support = law.quantile(np.array([0.0, 1.0]))
    tail = math.erfc(NORMAL_SPREAD / math.sqrt(2)) / 2 if law.name in ("norm", "lognorm") else 1e-3
    central = law.quantile(np.array([tail, 1 - tail]))
    slack = _BOUND_SLACK * (np.abs(support - origin) if logarithmic else np.full(2, central[1] - central[0]))
    stray = (column < support[0] - slack[0]) | (column > support[1] + slack[1]) | (logarithmic & (column <= origin))
    if stray.any():
        raise InputError(
            f"Input {name!r} is declared on [{support[0]:g}, {support[1]:g}], but {stray.sum()} of the runs "
            f"lie outside, first {column[stray][0]:g} at row index {stray.argmax()}. "
            "Widen its entry in inputs, or leave those runs out."
        )
    # A bound far out in a tail would squeeze the runs into a sliver of the reference interval.
    is_near = (np.abs(support - central) < central[1] - central[0]) & ~(logarithmic & (support == origin))
    low, high = np.where(is_near, support, central)
    return Input(name, float(min(low, column.min())), float(max(high, column.max())), law, logarithmic)
