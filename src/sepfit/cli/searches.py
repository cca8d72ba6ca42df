"""``sepfit optimize``, ``sepfit calibrate`` and ``sepfit suggest``."""

from typing import Annotated, Any

import typer

import sepfit
from sepfit.cli.options import (
    AsJson,
    Bounds,
    Constraints,
    Decimal,
    Fixed,
    Laws,
    Level,
    ModelPath,
    Output,
    Seed,
    TablePath,
    check_destination,
    known_name,
    laws_by_name,
    limits_by_name,
    values_by_name,
)
from sepfit.cli.output import print_result, write_table
from sepfit.errors import InputError

_Texts = list[str] | None


def _search_options(
    surrogate: Any, output: str | None, fixed: _Texts, bounds: _Texts, constraints: _Texts
) -> dict[str, Any]:
    return {
        "output": known_name(output, surrogate.output_names),
        "fixed": values_by_name(fixed, surrogate.input_names, "--fix"),
        "bounds": laws_by_name(bounds, surrogate.input_names, "--bounds"),
        "constraints": limits_by_name(constraints, surrogate.output_names),
    }


def optimize(
    model: ModelPath,
    output: Output = None,
    maximize: Annotated[bool, typer.Option("--maximize/--minimize", help="Which extreme to look for.")] = False,
    fixed: Fixed = None,
    bounds: Bounds = None,
    constraints: Constraints = None,
    level: Level = 0.95,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Find the inputs that make an output least or greatest."""
    surrogate = sepfit.load(model)
    options = _search_options(surrogate, output, fixed, bounds, constraints)
    print_result(sepfit.optimize(surrogate, maximize=maximize, level=level, random_state=seed, **options), as_json)


def suggest(
    model: ModelPath,
    runs: Annotated[int, typer.Option("--runs", "-n", help="The number of runs.")] = 1,
    goal: Annotated[str, typer.Option(help="improve, minimize or maximize.")] = "improve",
    output: Output = None,
    fixed: Fixed = None,
    bounds: Bounds = None,
    constraints: Constraints = None,
    seed: Seed = 0,
    destination: TablePath = None,
) -> None:
    """Make a table of the runs to simulate next, as CSV."""
    check_destination(destination, [model])
    surrogate = sepfit.load(model)
    options = _search_options(surrogate, output, fixed, bounds, constraints)
    write_table(sepfit.suggest(surrogate, runs, goal, random_state=seed, **options), destination)


def calibrate(
    model: ModelPath,
    values: Annotated[list[str] | None, typer.Argument(metavar="[OUTPUT=VALUE]...", help="What was measured.")] = None,
    measured: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Or a table: a row an experiment, with any inputs that it set.")
    ] = None,
    noise: Annotated[
        list[str] | None, typer.Option(metavar="[OUTPUT=]STD", help="The measurements' standard deviation. Repeat it.")
    ] = None,
    fixed: Fixed = None,
    laws: Laws = None,
    level: Level = 0.95,
    seed: Seed = 0,
    decimal: Decimal = None,
    as_json: AsJson = False,
) -> None:
    """Find the inputs that explain measured outputs."""
    surrogate = sepfit.load(model)
    inputs, outputs = surrogate.input_names, surrogate.output_names
    if bool(values) == (measured is not None):
        raise InputError("Give the measurements either as OUTPUT=VALUE, or with --measured TABLE.")
    if measured is None:
        data = values_by_name(values, surrogate.value_names, "A measurement")
    else:
        data = _experiments(sepfit.read_table(measured, decimal), surrogate)
    stds: Any = values_by_name([text if "=" in text else f"*={text}" for text in noise or []], outputs, "--noise")
    if "*" in stds:
        stds = stds["*"] if len(stds) == 1 else dict.fromkeys(outputs, stds.pop("*")) | stds
    options = {"fixed": values_by_name(fixed, inputs, "--fix"), "inputs": laws_by_name(laws, inputs, "--law")}
    print_result(
        sepfit.calibrate(surrogate, data, stds if noise else None, level=level, random_state=seed, **options), as_json
    )


def _experiments(table: Any, surrogate: Any) -> Any:
    """Return a table under the model's names; or as an array, if it is a whole field under other names."""
    from sepfit.io.columns import numeric
    from sepfit.io.ids import names_runs

    names = (*surrogate.input_names, *surrogate.value_names)
    known, is_whole = set(names), table.shape[1] == len(surrogate.value_names)
    if is_whole and (hasattr(surrogate, "field") or not table.attrs["has_header"]) and set(table.columns) - known:
        return numeric(table, list(table.columns), allow_empty=True).to_numpy()
    table = table.rename(columns=lambda name: name if name in known else known_name(name, names))
    return table[[name for name in table.columns if name in known or not names_runs(table, name)]]
