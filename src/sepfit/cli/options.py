"""Arguments that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from sepfit.errors import InputError

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.", show_default=False)]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help="The decimal mark, where the table does not show it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
TablePath = Annotated[Path | None, typer.Option("--output", "-o", help="Write the table here, not to standard output.")]


def check_destination(destination: Path | None, sources: Sequence[str | Path]) -> None:
    """Refuse, before any work, a destination that cannot be written or that is one of the sources."""
    from sepfit.io.atomic import require_writable

    if destination is not None and require_writable(destination).exists():
        for source in map(Path, sources):
            if source.exists() and source.samefile(destination):
                raise InputError(f"-o {destination} would overwrite a file that this command reads.")


def split_setting(text: str, option: str, form: str) -> tuple[str, str]:
    """Split ``NAME=VALUE`` at its last equals sign."""
    name, _, value = text.rpartition("=")
    if not name or not value:
        raise InputError(f"{option} takes {form}, not {text!r}.")
    return name, value


def parse_input(text: str, option: str) -> tuple[str, Any]:
    """Read ``NAME=LOW:HIGH``, or ``NAME=LAW:PARAMETER:...`` for a law of `scipy.stats`."""
    from scipy import stats

    form = "NAME=LOW:HIGH, or NAME=LAW:PARAMETERS for a law of scipy.stats"
    name, value = split_setting(text, option, form)
    first, *rest = value.split(":")
    law = vars(stats).get(first)
    try:
        if isinstance(law, stats.rv_continuous | stats.rv_discrete):
            return name, law(*map(float, rest))
        (high,) = rest
        return name, (float(first), float(high))
    except (TypeError, ValueError):
        raise InputError(f"{option} takes {form}, not {text!r}.") from None
