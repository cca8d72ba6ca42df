"""``sepfit predict``."""

from typing import Annotated

import typer

import sepfit
from sepfit.cli.options import Decimal, ModelPath, TablePath, check_destination
from sepfit.cli.output import write_array, write_csv


def predict(
    model: ModelPath,
    table: Annotated[str, typer.Argument(help="The points. Columns are matched by name; - is standard input.")],
    interval: Annotated[bool, typer.Option("--interval", help="Add the columns NAME_low and NAME_high.")] = False,
    level: Annotated[float | None, typer.Option(help="The intervals' probability; 0.95 by default.")] = None,
    destination: TablePath = None,
    decimal: Decimal = None,
) -> None:
    """Predict every output at each row of a table, as CSV; or as an array, for -o NAME.npy."""
    import numpy as np

    from sepfit.io.columns import inputs_for

    check_destination(destination, [model, table])
    surrogate = sepfit.load(model)
    labelled = [item.name for item in surrogate.space.inputs if item.categories]
    points = inputs_for(sepfit.read_table(table, decimal), surrogate.input_names, labelled)
    columns = {"": surrogate(points)}
    if interval or level is not None:
        columns["_low"], columns["_high"] = surrogate.interval(points, 0.95 if level is None else level)
    if destination is not None and destination.suffix.lower() == ".npy":
        write_array(np.stack(list(columns.values())) if len(columns) > 1 else columns[""], destination)
        return
    names = [name + suffix for name in surrogate.value_names for suffix in columns]
    write_csv(names, np.stack(list(columns.values()), axis=-1).reshape(len(points), -1), destination)
