"""One-dimensional probability laws, and quadrature under them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from sepfit._types import Floats
from sepfit.errors import InputError

# Probabilities that crowd towards both ends, where a quantile function is steep.
_TAIL = 0.5 ** np.arange(2, 50)
_GRADED = np.concatenate([_TAIL[::-1], np.linspace(0.25, 0.75, 17)[1:-1], 1 - _TAIL])
_MOST_ATOMS = 10_000
# Kuiper's statistic stays below this for 99% of uniform samples.
_EVEN = 1.95


class Rule(NamedTuple):
    """Quadrature nodes, and weights that add up to one."""

    nodes: Floats
    weights: Floats


class Measure(Protocol):
    """A law of one input in reference coordinates, known through its quadrature rules."""

    def __hash__(self) -> int: ...

    def rule(self, degree: int, breakpoints: Floats) -> Rule:
        """Return a rule for functions that are polynomials of ``degree`` between the breakpoints."""


@dataclass(frozen=True)
class TabulatedLaw:
    """A law whose quantile function is piecewise linear.

    Two knots make a uniform law; a value that repeats makes an atom.

    Parameters
    ----------
    probabilities : tuple of float
        Rising from 0 to 1.
    values : tuple of float
        The quantile at each probability.
    """

    probabilities: tuple[float, ...]
    values: tuple[float, ...]

    @classmethod
    def uniform(cls, low: float, high: float) -> "TabulatedLaw":
        """Return the uniform law on an interval."""
        return cls((0.0, 1.0), (float(low), float(high)))

    @classmethod
    def of_atoms(cls, values: Any, weights: Any) -> "TabulatedLaw":
        """Return the law that takes only some rising values, each in proportion to its weight."""
        steps = np.repeat(np.cumsum(weights)[:-1] / np.sum(weights), 2)
        return cls((0.0, *steps.tolist(), 1.0), tuple(np.repeat(values, 2).astype(float).tolist()))

    @property
    def name(self) -> str:
        """The name shown to users."""
        return "uniform" if len(self.values) == 2 else "tabulated"

    @property
    def kinks(self) -> Floats:
        """The probabilities between which the quantile function is smooth."""
        return np.array(self.probabilities)

    @property
    def is_discrete(self) -> bool:
        """Whether it takes nothing but its tabulated values."""
        return not (np.diff(self.probabilities) * np.diff(self.values)).any()

    def quantile(self, probability: Floats) -> Floats:
        """Return the value below which the law has this probability."""
        return np.interp(probability, self.probabilities, self.values)

    def cdf(self, value: Floats) -> Floats:
        """Return the probability of lying below a value."""
        return np.interp(value, self.values, self.probabilities)


@dataclass(frozen=True)
class NamedLaw:
    """A continuous law of `scipy.stats`, held as data so that it can be saved.

    Parameters
    ----------
    name : str
        The law's name in `scipy.stats`.
    parameters : tuple of float
        Its shape parameters, then ``loc`` and ``scale``.
    """

    name: str
    parameters: tuple[float, ...]

    @cached_property
    def _frozen(self) -> Any:
        from scipy import stats  # slow to import, and prediction does not need it

        family = vars(stats).get(self.name)
        if not isinstance(family, stats.rv_continuous):
            raise InputError(f"{self.name!r} is not a continuous law of scipy.stats.")
        return family(*self.parameters)

    @property
    def kinks(self) -> Floats:
        """The probabilities between which the quantile function is smooth."""
        mode = self.parameters[:1] if self.name == "triang" else ()
        return np.concatenate([_GRADED, mode])

    def quantile(self, probability: Floats) -> Floats:
        """Return the value below which the law has this probability."""
        return self._frozen.ppf(probability)

    def cdf(self, value: Floats) -> Floats:
        """Return the probability of lying below a value."""
        return self._frozen.cdf(value)


Law = TabulatedLaw | NamedLaw


def law_from_scipy(frozen: Any) -> Law:
    """Convert a frozen `scipy.stats` law. Discrete and home-made laws are tabulated."""
    from scipy import stats

    family = frozen.dist
    if np.ndim(frozen.support()[0]) or np.isnan(frozen.support()).any():
        raise InputError(f"the parameters of its {family.name} law are not valid")
    if isinstance(family, stats.rv_discrete):
        return _tabulate_atoms(frozen)
    if family.name == "uniform":
        return TabulatedLaw.uniform(*frozen.support())
    if type(vars(stats).get(family.name)) is not type(family):
        probabilities = np.union1d(_GRADED, np.linspace(0, 1, 1025)[1:-1])
        values = frozen.ppf(probabilities)
        return TabulatedLaw((0.0, *probabilities[1:-1].tolist(), 1.0), tuple(values.tolist()))
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0.0, "scale": 1.0} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    return NamedLaw(family.name, tuple(float(given[name]) for name in names))


def _tabulate_atoms(frozen: Any) -> TabulatedLaw:
    low, high = frozen.ppf([1e-15, 1 - 1e-15])
    if high - low > _MOST_ATOMS:
        return TabulatedLaw((0.0, *_GRADED[1:-1].tolist(), 1.0), tuple(frozen.ppf(_GRADED).tolist()))
    atoms = np.unique(frozen.ppf(np.append(frozen.cdf(np.arange(low, high + 1)).clip(max=1 - 1e-15), 1e-15)))
    return TabulatedLaw.of_atoms(atoms, np.diff([0.0, *frozen.cdf(atoms[:-1]), 1.0]))


def law_from_sample(sample: Floats) -> Law:
    """Return the first law that a sample does not contradict: uniform, normal, lognormal, or its own quantiles."""
    # Distinct values only: a grid with few levels stands for a uniform law.
    levels = np.unique(sample)
    uniform = TabulatedLaw.uniform(levels[0], levels[-1])
    if len(levels) < 3 or _unevenness(levels) < _EVEN:
        return uniform
    if len(levels) > 0.8 * len(sample) and (bell := _bell_shaped_law(np.sort(sample))) and bell.cdf(levels[0]) > 0:
        return bell
    probabilities = np.linspace(0, 1, min(len(sample), 129))
    tails = _TAIL[(probabilities[1] > _TAIL) & (_TAIL * len(sample) >= 1)]
    probabilities = np.union1d(probabilities, np.concatenate([tails, 1 - tails]))
    return TabulatedLaw(tuple(probabilities.tolist()), tuple(np.quantile(sample, probabilities).tolist()))


def is_even_in_logs(sample: Floats) -> bool:
    """Say whether a sample spans decades, and is plainly more even in its logarithm than in itself."""
    levels = np.unique(sample)
    spans_decades = len(levels) > 2 and 0 < 30 * levels[0] <= levels[-1]
    return spans_decades and _unevenness(np.log(levels)) < min(_EVEN, 0.4 * _unevenness(levels))


def _unevenness(levels: Floats) -> float:
    """Return Kuiper's statistic of some rising values against the uniform law."""
    return np.ptp((levels - levels[0]) / np.ptp(levels) - np.linspace(0, 1, len(levels))) * np.sqrt(len(levels))


def _bell_shaped_law(ordered: Floats) -> NamedLaw | None:
    """Return a normal or shifted lognormal law whose probability plot is straight."""
    from scipy.special import ndtri

    ordered = ordered[(len(ordered) // 2000) // 2 :: len(ordered) // 2000 + 1]
    count, width = len(ordered), ordered[-1] - ordered[0]
    scores, unit = ndtri((np.arange(count) + 0.625) / (count + 0.25)), (ordered - ordered[0]) / width
    # The lognormal's origin lies some share of the range below the least value, so offsets do not matter.
    gaps = np.logspace(1, -5, 121)
    versions = np.vstack([unit, np.log(unit + gaps[:, None])])
    centred = versions - versions.mean(axis=1, keepdims=True)
    slopes = centred @ scores / (scores @ scores)
    misfits = count * (1 - slopes**2 * (scores @ scores) / (centred**2).sum(axis=1))
    # The lognormal has one more parameter to earn. Nearly every true normal sample passes the limit.
    best = int(np.argmin(misfits + 0.5 * (np.arange(len(misfits)) > 0)))
    if count < 40 or misfits[best] > 1 + 0.45 * np.log(count):
        return None
    mean, spread = float(versions[best].mean()), float(slopes[best])
    if best == 0:
        return NamedLaw("norm", (float(ordered[0] + width * mean), float(width * spread)))
    return NamedLaw("lognorm", (spread, float(ordered[0] - width * gaps[best - 1]), float(width * np.exp(mean))))


@cache
def _gauss(count: int) -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(count)


def composite_rule(edges: Floats, degree: int) -> Rule:
    """Return a Gauss rule on each panel between rising edges, exact for polynomials of ``degree``."""
    nodes, weights = _gauss(degree // 2 + 1)
    halves = np.diff(edges)[:, None] / 2
    return Rule((edges[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel() / (edges[-1] - edges[0]))


def law_rule(law: Law, degree: int, breakpoints: Floats, transform: Callable[[Floats], Floats]) -> Rule:
    """Return a rule for ``transform(x)`` with ``x`` under ``law``, whose panels end at the breakpoints."""
    edges = np.unique(np.concatenate([[0.0, 1.0], law.kinks, law.cdf(breakpoints)]))
    probabilities, weights = composite_rule(edges, degree)
    return Rule(transform(law.quantile(probabilities.clip(1e-300, 1 - 1e-16))), weights)


@dataclass(frozen=True)
class ReferenceUniform:
    """The uniform law on the reference interval [-1, 1]."""

    def rule(self, degree: int, breakpoints: Floats) -> Rule:
        """Return a rule for functions that are polynomials of ``degree`` between the breakpoints."""
        return composite_rule(np.union1d([-1.0, 1.0], breakpoints), degree)


UNIFORM = ReferenceUniform()
