"""``sepfit design``."""

from typing import Annotated, Any

import typer

import sepfit
from sepfit.cli.options import Seed, TablePath, parse_input
from sepfit.cli.output import write_table
from sepfit.errors import InputError


def design(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME=LOW:HIGH...",
            help="Each input's range; its law, as in E=norm:210:5; or its labels, as in metal=steel,brass.",
        ),
    ],
    runs: Annotated[int | None, typer.Option("--runs", "-n", help="The number of runs.")] = None,
    method: Annotated[str, typer.Option(help="lhs, chebyshev-lhs, sobol, smolyak or cross.")] = "lhs",
    level: Annotated[int | None, typer.Option(help="The level of a Smolyak grid.")] = None,
    extra: Annotated[int | None, typer.Option(help="How many of a cross's runs lie off it.")] = None,
    seed: Seed = 0,
    destination: TablePath = None,
) -> None:
    """Make a table of runs to simulate, as CSV."""
    declared: dict[str, Any] = {}
    for name, law in (parse_input(text, "An input") for text in inputs):
        if declared.setdefault(name, law) is not law:
            raise InputError(f"The input {name!r} is given twice.")
    table = sepfit.design(declared, runs, method, level=level, extra=extra, random_state=seed)
    write_table(table, destination)
