"""The ``sepfit`` command. Commands import what they need as they run, so that ``--help`` is instant."""

import gc
import io
import sys
import warnings
from functools import cache
from typing import Annotated

import typer

from sepfit import __version__
from sepfit.cli import design, example, export, fit, info, predict, searches, sensitivity
from sepfit.cli.output import note
from sepfit.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    fit.fit,
    predict.predict,
    info.info,
    sensitivity.sobol,
    sensitivity.propagate,
    searches.optimize,
    searches.calibrate,
    searches.suggest,
    export.report,
    export.export,
    design.design,
    example.example,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Build a fast, accurate surrogate from a table of simulation runs."""
    if version:
        print(__version__)
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input exits with 2, and a failed write with 1."""
    with warnings.catch_warnings():
        once = cache(note)
        warnings.showwarning = lambda message, *_, **__: once(f"Warning: {message}")
        try:
            app(arguments, prog_name="sepfit")
        except InputError as error:
            note(f"Error: {error}")
            sys.exit(2)
        except OSError as error:
            note(f"Error: cannot write {error.filename or 'the output'}: {error.strerror}.")
            sys.exit(1)


def program() -> None:
    """Run the command as a process of its own."""
    # Collecting garbage among the libraries' many objects, as they load and at the exit, would slow a short run.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal cannot show
    try:
        main()
    finally:
        gc.freeze()
