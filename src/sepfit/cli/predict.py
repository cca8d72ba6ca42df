"""``sepfit predict``."""

from typing import Annotated

import typer

import sepfit
from sepfit.cli.options import Decimal, ModelPath, TablePath, check_destination
from sepfit.cli.output import write_csv


def predict(
    model: ModelPath,
    table: Annotated[
        str, typer.Argument(help="The points. Columns are matched by name; - is standard input.")
    ],
    destination: TablePath = None,
    decimal: Decimal = None,
) -> None:
    """Predict every output at each row of a table, as CSV."""
    from sepfit.io.columns import inputs_for

    check_destination(destination, [model, table])
    surrogate = sepfit.load(model)
    points = inputs_for(sepfit.read_table(table, decimal), surrogate.input_names)
    write_csv(surrogate.output_names, surrogate(points).reshape(len(points), -1), destination)
