"""``sepfit sobol`` and ``sepfit propagate``."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sepfit
from sepfit.cli.options import (
    AsJson,
    Fixed,
    Laws,
    Level,
    ModelPath,
    Output,
    Seed,
    check_destination,
    known_name,
    laws_by_name,
    values_by_name,
)
from sepfit.cli.output import print_result, write_array, write_csv
from sepfit.errors import InputError

_SHOWN_PAIRS = 10


def sobol(
    model: ModelPath,
    output: Annotated[str | None, typer.Option("-y", metavar="OUTPUT", help="One output. By default, all.")] = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Add the second-order indices.")] = False,
    shapley: Annotated[bool, typer.Option("--shapley", help="Add the Shapley effects.")] = False,
    groups: Annotated[
        list[str] | None, typer.Option("--group", metavar="A+B", help="Add the indices of a set of inputs. Repeat it.")
    ] = None,
    laws: Laws = None,
    fixed: Fixed = None,
    level: Level = 0.95,
    maps: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a field: write the indices at each point, as CSV or npy.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show which inputs matter: Sobol indices with their intervals."""
    from sepfit.io.columns import select
    from sepfit.studies.result import as_text, json_data

    check_destination(maps, [model])
    surrogate = sepfit.load(model)
    if maps is not None and not hasattr(surrogate, "field"):
        raise InputError("--maps needs a model of a field.")
    names, output = surrogate.input_names, known_name(output, surrogate.output_names)
    inputs = laws_by_name(laws, names, "--law") | values_by_name(fixed, names, "--fix")
    members = {text: select(names, text.split("+"), "--group") for text in groups or []}
    result = sepfit.sobol(surrogate, output, inputs=inputs, groups=members, level=level)
    extra: dict[str, dict[str, Any]] = {}
    for name in [output] if output else surrogate.output_names:
        if pairs:
            table = result.pairs(name)
            extra.setdefault("second", {})[name] = table.set_axis([" x ".join(pair) for pair in table.index])
        if shapley:
            extra.setdefault("shapley", {})[name] = sepfit.shapley(
                surrogate, name, inputs=inputs, interval=True, level=level
            )
    if maps is not None:
        _write_maps(result, surrogate.value_names, maps)
    print_result(result, as_json, **json_data(extra))
    for kind, tables in ({} if as_json else extra).items():
        for name, table in tables.items():
            title, shown = (
                ("Shapley effects", table)
                if kind == "shapley"
                else ("Largest second-order indices", table[:_SHOWN_PAIRS])
            )
            print(f"\n{title} of {name}\n{as_text(shown.map('{:.4f}'.format))}")


def _write_maps(result: Any, names: tuple[str, ...], path: Path) -> None:
    import numpy as np

    maps = np.array([list(result.first_field.values()), list(result.total_field.values())])
    if path.suffix.lower() == ".npy":
        write_array(maps, path)
        return
    header = ["point", *(f"{kind} {name}" for kind in ("first", "total") for name in result.first_field)]
    write_csv(header, np.column_stack([np.array(names, dtype=object), maps.reshape(-1, len(names)).T]), path)


def propagate(
    model: ModelPath,
    output: Output = None,
    thresholds: Annotated[
        list[str] | None,
        typer.Option(
            "--threshold", metavar="[NAME=]VALUE", help="Give the probability of lying above this. Repeat it."
        ),
    ] = None,
    quantiles: Annotated[
        list[float] | None, typer.Option("--quantile", help="By default 0.05, 0.5 and 0.95. Repeat it.")
    ] = None,
    laws: Laws = None,
    fixed: Fixed = None,
    samples: Annotated[int, typer.Option(help="The number of quasi-Monte Carlo points.")] = 131_072,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Show the outputs' mean, variance, quantiles and chance of passing a threshold."""
    surrogate = sepfit.load(model)
    names, output = surrogate.input_names, known_name(output, surrogate.output_names)
    sole = output or (surrogate.output_names[0] if len(surrogate.output_names) == 1 else None)
    texts = [text if "=" in text or sole is None else f"{sole}={text}" for text in thresholds or []]
    result = sepfit.propagate(
        surrogate,
        output,
        inputs=laws_by_name(laws, names, "--law") | values_by_name(fixed, names, "--fix"),
        quantiles=quantiles or (0.05, 0.5, 0.95),
        threshold=values_by_name(texts, surrogate.output_names, "--threshold"),
        samples=samples,
        random_state=seed,
    )
    print_result(result, as_json)
