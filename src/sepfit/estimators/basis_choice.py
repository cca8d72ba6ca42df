"""Turning the ``basis`` and ``degree`` parameters into each input's features."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sepfit.bases import Basis, BSpline, Chebyshev, Fourier, Gaussian, Hermite, Kriging, Legendre
from sepfit.parameters import choice, per_input, whole
from sepfit.solvers.features import Features, input_features, polynomials_for
from sepfit.solvers.task import Task
from sepfit.space import NORMAL_SPREAD

MOST_DEGREE = 100

FAMILIES: dict[str, Callable[[int], Basis]] = {
    "legendre": Legendre,
    "chebyshev": Chebyshev,
    "hermite": lambda degree: Hermite(degree, NORMAL_SPREAD),
    "fourier": Fourier,
    "bspline": lambda degree: BSpline.uniform(degree + 1),
    "linear": lambda degree: BSpline.uniform(degree + 1, 1),
    "gaussian": Gaussian.uniform,
    "kriging": lambda degree: Kriging.uniform(degree + 1),
}


def choose_bases(task: Task, basis: Any, degree: Any, automatic_degree: int) -> list[Basis]:
    """Return each input's basis, taking ``automatic_degree`` where the degree is "auto"."""
    names, bases = task.space.names, []
    families, degrees = per_input("basis", basis, names, "auto"), per_input("degree", degree, names, "auto")
    for item, family, given in zip(task.space.inputs, families, degrees, strict=True):
        given = whole("degree", given, 1, MOST_DEGREE, ["auto"])
        if not isinstance(family, Basis):
            choice("basis", family, ["auto", *FAMILIES], "a sepfit.bases.Basis")
            automatic = max(automatic_degree // 2, 1) if family == "fourier" else automatic_degree
            family = FAMILIES.get(family, partial(polynomials_for, item))(automatic if given == "auto" else given)
        bases.append(family)
    return bases


def features_of(task: Task, bases: list[Basis]) -> list[Features]:
    """Return each basis's features, no more of them than its input has distinct values."""
    return [input_features(*parts) for parts in zip(bases, task.space.inputs, task.points.T, strict=True)]
