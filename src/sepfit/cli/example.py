"""``sepfit example``."""

from importlib.resources import files

from sepfit.cli.options import TablePath
from sepfit.cli.output import write_bytes


def example(destination: TablePath = None) -> None:
    """Print the example table: 120 runs of a bracket model."""
    write_bytes((files("sepfit") / "data" / "bracket.csv").read_bytes(), destination, replace=False)
