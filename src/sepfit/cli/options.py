"""Arguments that several commands share."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import sepfit
from sepfit.errors import InputError

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.", show_default=False)]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help="The decimal mark, where the table does not show it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
TablePath = Annotated[Path | None, typer.Option("--output", "-o", help="Write the table here, not to standard output.")]
Output = Annotated[
    str | None, typer.Option("-y", metavar="OUTPUT", help="One output. For a field: min, mean, max or a value's name.")
]
Level = Annotated[float, typer.Option(help="The intervals' probability.")]
Fixed = Annotated[
    list[str] | None, typer.Option("--fix", metavar="NAME=VALUE", help="An input that does not vary. Repeat it.")
]
Laws = Annotated[
    list[str] | None,
    typer.Option(
        "--law", metavar="NAME=LAW", help="Another law for an input, as in E=norm:210:5 or E=190:230. Repeat it."
    ),
]
Bounds = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=LOW:HIGH", help="Narrower bounds, or fewer labels, for an input. Repeat it."),
]
Constraints = Annotated[
    list[str] | None, typer.Option("--constraint", metavar="'NAME<=VALUE'", help="A limit on an output. Repeat it.")
]


def check_destination(destination: Path | None, sources: Sequence[str | Path]) -> None:
    """Refuse, before any work, a destination that cannot be written or that is one of the sources."""
    from sepfit.files import require_writable

    if destination is not None and require_writable(destination).exists():
        for source in map(Path, sources):
            if source.exists() and source.samefile(destination):
                raise InputError(f"Writing {destination} would overwrite a file that this command reads.")


def split_setting(text: str, option: str, form: str) -> tuple[str, str]:
    """Split ``NAME=VALUE`` at its last equals sign."""
    name, _, value = text.rpartition("=")
    if not name or not value:
        raise InputError(f"{option} takes {form}, not {text!r}.")
    return name, value


def parse_input(text: str, option: str) -> tuple[str, Any]:
    """Read ``NAME=LOW:HIGH``, ``NAME=LAW:PARAMETER:...`` for a law of `scipy.stats`, or ``NAME=LABEL,LABEL``."""
    from scipy import stats

    form = "NAME=LOW:HIGH, NAME=LAW:PARAMETERS for a law of scipy.stats, or NAME=LABEL,LABEL"
    name, value = split_setting(text, option, form)
    if "," in value and ":" not in value:
        return name, sepfit.Categorical(value.split(","))
    first, *rest = value.split(":")
    law = vars(stats).get(first)
    try:
        if isinstance(law, stats.rv_continuous | stats.rv_discrete):
            return name, law(*map(float, rest))
        (high,) = rest
        return name, (float(first), float(high))
    except (TypeError, ValueError):
        raise InputError(f"{option} takes {form}, not {text!r}.") from None


def known_name(name: str | None, names: Sequence[str]) -> Any:
    """Return the model's own spelling of a name; an unknown one stays as it is, for the library to refuse."""
    from sepfit.io.columns import named

    return name and next(iter(named(names, name)), name)


def laws_by_name(texts: list[str] | None, names: Sequence[str], option: str) -> dict[str, Any]:
    """Read repeated ranges, laws or lists of labels."""
    return _by_name([parse_input(text, option) for text in texts or []], names, option)


def _by_name(pairs: list[tuple[str, Any]], names: Sequence[str], option: str) -> dict[str, Any]:
    keys = [known_name(name, names) for name, _ in pairs]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{option} is given twice for {repeated[0]!r}.")
    return {key: value for key, (_, value) in zip(keys, pairs, strict=True)}


def values_by_name(texts: list[str] | None, names: Sequence[str], option: str) -> dict[str, Any]:
    """Read repeated ``NAME=VALUE``, where a value is a number or a label."""
    from sepfit.categories import reads_as_number

    pairs = (split_setting(text, option, "NAME=VALUE") for text in texts or [])
    return _by_name([(name, float(value) if reads_as_number(value) else value) for name, value in pairs], names, option)


def limits_by_name(texts: list[str] | None, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Read repeated ``NAME<=VALUE`` and ``NAME>=VALUE``."""
    limits: dict[str, tuple[float, float]] = {}
    for text in texts or []:
        if not (found := re.fullmatch(r"(.+?)\s*([<>])=?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", text)):
            raise InputError(f"--constraint takes 'NAME<=VALUE' or 'NAME>=VALUE', not {text!r}.")
        name, bound = known_name(found[1], names), float(found[3])
        low, high = limits.get(name, (-math.inf, math.inf))
        limits[name] = (low, min(high, bound)) if found[2] == "<" else (max(low, bound), high)
    return limits
