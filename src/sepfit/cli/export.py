"""``sepfit report`` and ``sepfit export``."""

from pathlib import Path
from typing import Annotated

import typer

import sepfit
from sepfit.cli.options import ModelPath, check_destination
from sepfit.cli.output import note


def report(
    model: ModelPath,
    destination: Annotated[Path, typer.Option("--output", "-o", metavar="HTML", help="Where to write the page.")],
    title: Annotated[str | None, typer.Option(help="The page's title. By default, the model's name.")] = None,
) -> None:
    """Write one HTML file, which works offline: how far to trust the model, its plots, and an explorer."""
    check_destination(destination, [model])
    sepfit.write_report(sepfit.load(model), destination, title=title or model.stem)
    note(f"Saved {destination}")


def export(
    model: ModelPath,
    destination: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="NAME.c (and its header), .py, .onnx, .fmu, .txt or .tex."),
    ],
) -> None:
    """Write the model as C, Python, ONNX, an FMU or a formula, by the file's extension."""
    check_destination(destination, [model])
    for path in sepfit.export(sepfit.load(model), destination):
        note(f"Saved {path}")
