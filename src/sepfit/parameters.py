"""Checks of parameters, with errors that name them."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from sepfit.errors import InputError, listing


def whole(name: str, value: Any, least: int, most: int, also: Sequence[Any] = ()) -> Any:
    """Return a whole number within bounds, or one of the words in ``also``."""
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    return choice(name, value, also, f"a whole number from {least} to {most}")


def number(name: str, value: Any, least: float, most: float, also: Sequence[Any] = ()) -> Any:
    """Return a number within bounds, or one of the words in ``also``."""
    if isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most:
        return float(value)
    return choice(name, value, also, f"a number from {least:g} to {most:g}")


def probability(name: str, value: Any) -> float:
    """Return a number strictly between 0 and 1."""
    if number(name, value, 0, 1) in (0, 1):
        raise InputError(f"{name} must lie strictly between 0 and 1, not {value}.")
    return float(value)


def choice(name: str, value: Any, options: Sequence[Any], otherwise: str = "") -> Any:
    """Return a value that is one of the options."""
    if isinstance(value, str | bool | None) and value in options:
        return value
    allowed = " or ".join(filter(None, [otherwise, listing(options, 20)]))
    raise InputError(f"{name} must be {allowed if otherwise else 'one of ' + allowed}, not {value!r}.")


def seed_from(random_state: Any) -> int:
    """Return a seed, given None, a whole number or a NumPy generator of either kind."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None:
        return int(np.random.randint(2**31))  # noqa: NPY002  (scikit-learn promises that np.random.seed fixes this)
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return seed_from(np.random.RandomState(int(random_state)))
    raise InputError(f"random_state must be None, a whole number from 0, or a generator, not {random_state!r}.")


def per_input(name: str, value: Any, names: Sequence[str], default: Any) -> list[Any]:
    """Expand one value, a list by position or a dict by name into one value for each input."""
    if isinstance(value, Mapping):
        if unknown := [key for key in value if key not in names]:
            raise InputError(f"{name} names {listing(unknown)}, but the inputs are {listing(names)}.")
        return [value.get(key, default) for key in names]
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return [value] * len(names)
    if len(value) != len(names):
        raise InputError(f"{name} has {len(value)} entries, but there are {len(names)} inputs.")
    return list(value)
