"""``sepfit fit``."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import sepfit
from sepfit.cli.info import choices, describe, print_errors
from sepfit.cli.options import AsJson, Decimal, Seed, check_destination, parse_input, split_setting
from sepfit.cli.output import note, print_json, showing_progress
from sepfit.errors import InputError, listing

METHODS = {
    "auto": "AutoRegressor",
    "function-train": "FunctionTrainRegressor",
    "product-kernel": "ProductKernelRegressor",
    "sparse-pgd": "SparsePGD",
    "regularized-pgd": "RegularizedPGD",
    "doubly-sparse-pgd": "DoublySparsePGD",
    "anova-pgd": "AnovaPGD",
}
_SHORT_NAMES = {
    "ft": "function-train",
    "s-pgd": "sparse-pgd",
    "rs-pgd": "regularized-pgd",
    "s2-pgd": "doubly-sparse-pgd",
}
# Worker processes take a second or two to start, which a table with fewer numbers would not repay.
_WORTH_WORKERS = 4000


def fit(
    tables: Annotated[
        list[str],
        typer.Argument(metavar="TABLE...", help="The runs. Several tables are joined side by side."),
    ],
    outputs: Annotated[
        list[str],
        typer.Option("-y", metavar="COLUMN", help="An output: name, glob or 1-based position. Repeat it."),
    ],
    destination: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    inputs: Annotated[
        list[str] | None,
        typer.Option("-x", metavar="COLUMN", help="An input. By default, the other columns."),
    ] = None,
    method: Annotated[str, typer.Option(help=f"One of: {', '.join(METHODS)}.")] = "auto",
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the method, such as rank=3."),
    ] = None,
    bounds: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LOW:HIGH", help="An input's range or law. By default, that of the runs."),
    ] = None,
    time_budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Cap the search of the method auto.")
    ] = None,
    seed: Seed = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="How many cores to use. By default, all that help.")] = None,
    decimal: Decimal = None,
    as_json: AsJson = False,
) -> None:
    """Fit a surrogate to a table of runs, and save it."""
    from sepfit.io.columns import select
    from sepfit.io.roles import assign_roles

    check_destination(destination, tables)
    estimator = _estimator(method, [*(settings or []), *[f"time_budget={time_budget}"] * (time_budget is not None)])
    roles = assign_roles(_joined(tables, decimal), outputs, inputs or [])
    ranges = dict(parse_input(text, "--bounds") for text in bounds or [])
    names = list(roles.inputs.columns)
    declared = {name: limits for pattern, limits in ranges.items() for name in select(names, [pattern], "--bounds")}
    is_large = roles.inputs.size * roles.outputs.shape[1] > _WORTH_WORKERS
    estimator.set_params(inputs=declared, random_state=seed, n_jobs=jobs or (-1 if is_large else 1))
    for text in roles.notes:
        note(text)
    with showing_progress(roles.outputs.shape[1]):
        estimator.fit_successful(roles.inputs, roles.outputs.squeeze(axis=1))
    sepfit.save(estimator, destination)
    for line in choices(estimator.surrogate_):
        note(line)
    if hasattr(estimator, "support_"):
        note("\n".join(estimator.formula(output) for output in range(roles.outputs.shape[1])))
    note(f"Saved {destination}")
    if as_json:
        print_json(describe(estimator.surrogate_))
    else:
        print_errors(estimator.surrogate_)


def _estimator(method: str, settings: list[str]) -> Any:
    key = method.lower().replace("_", "-")
    name = METHODS.get(_SHORT_NAMES.get(key, key)) or next(
        (name for name in METHODS.values() if name.lower() == key), None
    )
    if name is None:
        raise InputError(f"--method must be one of {listing(METHODS)}, not {method!r}.")
    estimator = getattr(sepfit, name)()
    known = [name for name in estimator.get_params(deep=False) if name not in ("inputs", "random_state", "n_jobs")]
    for text in settings:
        name, value = split_setting(text, "--set", "NAME=VALUE")
        if name not in known:
            raise InputError(f"--set {name}: the parameters of {method} are {listing(known, 20)}.")
        try:
            estimator.set_params(**{name: json.loads({"True": "true", "False": "false"}.get(value, value))})
        except json.JSONDecodeError:
            estimator.set_params(**{name: value})
    return estimator


def _joined(paths: list[str], decimal: str | None) -> Any:
    table = sepfit.read_table(paths[0], decimal)
    for path in paths[1:]:
        other = sepfit.read_table(path, decimal)
        if len(other) != len(table):
            raise InputError(f"{paths[0]} has {len(table)} runs, but {path} has {len(other)}.")
        for name, column in other.items():
            if name in other.attrs["unnamed"]:
                name = f"column {table.shape[1] + 1}"
            if name in table and not table[name].equals(column.set_axis(table.index)):
                raise InputError(f"{paths[0]} and {path} both have a column {name!r}, with different values.")
            table = table.assign(**{name: column.to_numpy()})
    return table
