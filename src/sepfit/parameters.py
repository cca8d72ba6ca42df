"""Checks of parameters, with errors that name them."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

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


def choice(name: str, value: Any, options: Sequence[Any], otherwise: str = "") -> Any:
    """Return a value that is one of the options."""
    if isinstance(value, str | bool | None) and value in options:
        return value
    allowed = " or ".join(filter(None, [otherwise, listing(options, 20)]))
    raise InputError(f"{name} must be {allowed if otherwise else 'one of ' + allowed}, not {value!r}.")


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
