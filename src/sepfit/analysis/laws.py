"""The joint law of the inputs that an analysis takes: the fitted one, or others given at the call."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import qmc

from sepfit._types import Floats
from sepfit.analysis.dependence import LOCKED, STRONG, dependent_groups, varies_one_at_a_time
from sepfit.categories import Categorical
from sepfit.errors import ExtrapolationWarning, InputError, listing
from sepfit.measures import UNIFORM, Law, Measure, Rule, TabulatedLaw
from sepfit.space import Input, Space, declared_entries, input_rule, read_law

# The shares of a law that may lie beyond the runs: without a warning, and at all.
_QUIET_SHARE, _MOST_SHARE = 0.05, 0.3
_BINS = 6
_CHUNK = 4096


def scrambled(dimension: int, points: int, scramble: int, seed: int = 0) -> Iterator[Floats]:
    """Yield one scrambling of a Sobol sequence, a bounded number of points at a time; ``points`` is a power of 2."""
    engine = qmc.Sobol(dimension, rng=np.random.default_rng([seed, scramble]))
    for _ in range(0, points, _CHUNK):
        yield engine.random(min(points, _CHUNK))


@dataclass(frozen=True)
class Marginal:
    """One input under a law, which need not be the one that it was fitted under."""

    item: Input
    law: Law

    def rule(self, degree: int, breakpoints: Floats) -> Rule:
        """Return a quadrature rule in the input's reference coordinates."""
        return input_rule(self.item, self.law, degree, tuple(breakpoints))

    @property
    def measure(self) -> Measure:
        """Itself, or the uniform law that all plain inputs share, whose rules are worked out only once."""
        is_plain = self.law == TabulatedLaw.uniform(self.item.low, self.item.high) and self.item.low < self.item.high
        return UNIFORM if is_plain and not self.item.logarithmic else self


@dataclass(frozen=True, eq=False)
class JointLaw:
    """Independent inputs, but for some groups that take their values together from one of the runs.

    Parameters
    ----------
    marginals : tuple of Marginal
        One for each input.
    groups : tuple of tuple of int
        The columns of each group.
    runs : ndarray of shape (runs, inputs), optional
        Where the groups' values come from.
    coverage : float
        The share of the runs that is of use under this law.
    guessed : tuple of int
        The columns whose laws were estimated from the runs.
    """

    marginals: tuple[Marginal, ...]
    groups: tuple[tuple[int, ...], ...] = ()
    runs: Floats | None = None
    coverage: float = 1.0
    guessed: tuple[int, ...] = ()

    @classmethod
    def independent(cls, space: Space) -> "JointLaw":
        """Return the fitted laws, taken as independent."""
        return cls(tuple(Marginal(item, item.law) for item in space.inputs))

    @cached_property
    def measures(self) -> list[Measure]:
        """The law of each input, for a contraction."""
        return [marginal.measure for marginal in self.marginals]

    @cached_property
    def blocks(self) -> list[tuple[int, ...]]:
        """The groups and the single inputs, in the order of the columns."""
        grouped = {column for group in self.groups for column in group}
        return sorted([*self.groups, *((k,) for k in range(len(self.marginals)) if k not in grouped)])

    @property
    def names(self) -> list[str]:
        """The name of each block."""
        return [" + ".join(self.marginals[column].item.name for column in block) for block in self.blocks]

    @property
    def notes(self) -> list[str]:
        """What a user must know about the groups."""
        return [
            f"{listing((self.marginals[column].item.name for column in group), 20)} depend on each other in the runs, "
            "so they vary together as they did there. Give laws for them to take them as independent."
            for group in self.groups
        ]

    @property
    def guess_notes(self) -> list[str]:
        """What a user must know about laws that follow uneven runs."""
        items = [self.marginals[column].item for column in self.guessed if (column,) in self.blocks]
        uneven = [item.name for item in items if item.law.name != "uniform"]
        text = f"The runs of {listing(uneven, 20)} are not spread evenly, and each input's law was taken from them."
        return [f"{text} Give laws if they vary otherwise in use."] * bool(uneven)

    @cached_property
    def misses_interactions(self) -> bool:
        """Whether the runs can say nothing about interactions."""
        return varies_one_at_a_time(self.runs)

    @cached_property
    def doubt(self) -> float:
        """By how much the log of an input's share of the variance may be off, because the laws were estimated."""
        if self.runs is None:
            return 0.0
        doubts, count = [0.0], len(self.runs)
        for column in self.guessed:
            item = self.marginals[column].item
            gaps = np.diff(np.unique(item.to_reference(self.runs[:, column])))
            # A grid or a Latin hypercube shows its ends. A random sample falls short of them by about one gap.
            if len(gaps) and gaps.max() > 3 * gaps.mean():
                doubts.append(16 / count if item.law.name.endswith("uniform") else 3 / np.sqrt(count))
        return max(doubts)

    def rows_at(self, unit: Floats) -> Floats:
        """Map points of the unit cube to rows of inputs."""
        inside = unit.clip(1e-15, 1 - 1e-15)
        rows = np.empty(unit.shape)
        for column, marginal in enumerate(self.marginals):
            values = marginal.law.quantile(inside[:, column])
            rows[:, column] = np.rint(values) if marginal.item.categories else values
        for group, values in zip(self.groups, self._joint_values, strict=True):
            rows[:, group] = values[(inside[:, group[0]] * len(values)).astype(int)]
        return rows

    @cached_property
    def _joint_values(self) -> list[Floats]:
        runs = self.runs
        return [] if runs is None else [runs[np.lexsort(runs[:, group].T[::-1])][:, group] for group in self.groups]


def joint_law(space: Space, runs: Floats | None, inputs: Any = None, lets_groups_split: bool = False) -> JointLaw:
    """Return the law that an analysis takes, or say why the runs cannot answer for it.

    Parameters
    ----------
    space : Space
        The model's inputs.
    runs : ndarray of shape (runs, inputs), or None
        The runs that it was fitted on, if they are known.
    inputs : list or dict, optional
        Laws that replace the fitted ones. A number or a label fixes an input.
    lets_groups_split : bool, default False
        Whether some dependent inputs may have laws while others have none.
    """
    entries = declared_entries(space.names, inputs)
    marginals = tuple(Marginal(item, _law_of(item, entry)) for item, entry in zip(space.inputs, entries, strict=True))
    is_given = np.array([item.declared or entry is not None for item, entry in zip(space.inputs, entries, strict=True)])
    coverage = 1.0
    for column in np.flatnonzero(is_given & ~space.is_categorical):
        values = None if runs is None else runs[:, column]
        coverage *= _coverage(marginals[column], values, is_fitted=entries[column] is None)
    if runs is None:
        return JointLaw(marginals)
    groups = []
    for group in dependent_groups(space, runs, STRONG):
        names = listing((space.names[column] for column in group), 20)
        if not is_given[list(group)].any() or (lets_groups_split and not is_given[list(group)].all()):
            groups.append(group)
        elif not is_given[list(group)].all():
            raise InputError(f"{names} depend on each other in the runs. Give laws for all of them, or for none.")
        elif locked := [part for part in dependent_groups(space, runs, LOCKED) if set(part) <= set(group)]:
            raise InputError(
                f"The runs contradict independent laws for {listing(space.names[k] for k in locked[0])}: they move in "
                "lockstep, so their effects cannot be told apart. Give no laws for them, or add runs that vary them."
            )
    guessed = np.flatnonzero(~is_given & ~space.is_categorical).tolist()
    return JointLaw(marginals, tuple(groups), runs, coverage, tuple(guessed))


def _law_of(item: Input, entry: Any) -> Law:
    if entry is None:
        return item.law
    if item.categories:
        if not isinstance(entry, Categorical | str | Real):
            raise InputError(f"inputs: {item.name!r} is categorical, so it needs a Categorical or one label.")
        return (entry if isinstance(entry, Categorical) else Categorical([entry])).law(item.name, item.categories)
    if isinstance(entry, Real) and np.isfinite(float(entry)):
        return TabulatedLaw.uniform(float(entry), float(entry))
    if isinstance(entry, Categorical):
        raise InputError(f"inputs: {item.name!r} was fitted as a number, so it cannot be a Categorical.")
    return read_law(item.name, entry)


def _coverage(marginal: Marginal, values: Floats | None, is_fitted: bool) -> float:
    """Return the share of the runs that is of use under one input's law; refuse a law that lies elsewhere."""
    item, law = marginal.item, marginal.law
    draws = law.quantile((np.arange(200) + 0.5) / 200)
    low, high = (item.low, item.high) if values is None else (values.min(), values.max())
    # A few random runs fall well short of their law's ends.
    chance = 0.0 if values is None else 8 / len(values)
    beyond = float(np.mean(draws != draws.clip(*item.widened(low, high, 0.05))))
    place = f"{beyond:.0%} of the law of {item.name!r} lies beyond its runs, which span {low:.6g} to {high:.6g}"
    if beyond > min(_MOST_SHARE + chance, 0.9):
        raise InputError(f"The runs contradict a law: {place}. Correct the law, or add runs there.")
    if beyond > _QUIET_SHARE + chance:
        warnings.warn(f"{place}.", ExtrapolationWarning, stacklevel=5)
    if values is None or len(np.unique(values)) < 2 * _BINS or len(np.unique(draws)) < len(draws):
        return 1.0
    levels = law.cdf(values)
    if is_fitted and law.name != "uniform" and np.mean(np.abs(levels - 0.5) > 0.5 - 1e-7) > 0.5:
        raise InputError(
            f"The runs contradict the law declared for {item.name!r}: it rules out most of them, which span "
            f"{low:.6g} to {high:.6g}. Correct it, or give it as the analysis's own inputs."
        )
    counts = np.histogram(levels[(levels > 0) & (levels < 1)], _BINS, (0, 1))[0]
    # A smooth model borrows from the runs around a narrow law, hence the root.
    return float(min(_BINS**2 / (len(values) / np.maximum(counts, 0.5)).sum(), 1.0) ** 0.5)
