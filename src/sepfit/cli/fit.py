"""``sepfit fit``."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import sepfit
from sepfit.cli.info import choices, describe, print_errors
from sepfit.cli.options import AsJson, Decimal, Seed, check_destination, parse_input, split_setting
from sepfit.cli.output import note, print_json, showing_progress
from sepfit.errors import InputError, listing
from sepfit.limits import FIELD_FROM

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
    destination: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    outputs: Annotated[
        list[str] | None,
        typer.Option(
            "-y",
            metavar="COLUMN",
            help="An output: name, glob, 1-based position or file. Repeat it. By default, all tables but the first.",
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("-x", metavar="COLUMN", help="An input. By default, the other columns."),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(help=f"One of: {', '.join(METHODS)}. By default auto, or function-train for gradients."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the method, such as rank=3."),
    ] = None,
    bounds: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LOW:HIGH", help="An input's range or law. By default, that of the runs."),
    ] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="An input whose numbers are labels. Text always is.")
    ] = None,
    field: Annotated[
        bool | None, typer.Option(help=f"Whether the outputs are one curve or field. By default, from {FIELD_FROM} on.")
    ] = None,
    shape: Annotated[str | None, typer.Option(metavar="50x40", help="The shape of a field in a wide table.")] = None,
    gradients: Annotated[
        str | None, typer.Option(metavar="TABLE", help="For each run, each output's derivatives by every input.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="HTML", help="Write a report too.")] = None,
    time_budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Cap the search of the method auto.")
    ] = None,
    seed: Seed = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="How many cores to use. By default, all that help.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Fit on this Dask cluster.")] = None,
    decimal: Decimal = None,
    as_json: AsJson = False,
) -> None:
    """Fit a surrogate to a table of runs, and save it."""
    from sepfit.io.columns import select
    from sepfit.io.joining import read_joined
    from sepfit.io.roles import assign_roles

    sources = [*tables, *[gradients or ""] * bool(gradients)]
    check_destination(destination, sources)
    check_destination(report, sources)
    if report is not None and report.resolve() == destination.resolve():
        raise InputError("--report and -o name the same file.")
    method = method or ("function-train" if gradients else "auto")
    estimator = _estimator(method, [*(settings or []), *[f"time_budget={time_budget}"] * (time_budget is not None)])
    joined, ranges = read_joined(tables, decimal), dict(parse_input(text, "--bounds") for text in bounds or [])
    labelled = [
        *(categorical or []),
        *(name for name, entry in ranges.items() if isinstance(entry, sepfit.Categorical)),
    ]
    roles = assign_roles(joined.table, outputs or [], inputs or [], labelled, joined.sources)
    names = list(roles.inputs.columns)
    declared = {name: limits for pattern, limits in ranges.items() for name in select(names, [pattern], "--bounds")}
    is_large = roles.inputs.size * min(roles.outputs.shape[1], FIELD_FROM // 4) > _WORTH_WORKERS
    estimator.set_params(inputs=declared, random_state=seed, n_jobs=jobs or (-1 if is_large or scheduler else 1))
    y, slopes = _outputs(roles.outputs, joined, shape), gradients and _gradients(gradients, decimal, roles)
    for text in roles.notes:
        note(text)
    with _on_cluster(scheduler), showing_progress():
        estimator.fit_successful(
            roles.inputs, y, gradients=slopes, field=bool(shape) or "auto" if field is None else field
        )
    surrogate = replace(estimator.surrogate_, data_notes=tuple(roles.notes[1:]))
    sepfit.save(surrogate, destination)
    for line in choices(surrogate):
        note(line)
    if hasattr(estimator, "support_") and not hasattr(surrogate, "field"):
        note("\n".join(estimator.formula(output) for output in range(roles.outputs.shape[1])))
    note(f"Saved {destination}")
    if report is not None:
        sepfit.write_report(surrogate, report, title=destination.stem)
        note(f"Saved {report}")
    if as_json:
        print_json(describe(surrogate))
    else:
        print_errors(surrogate)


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


def _outputs(table: Any, joined: Any, shape: str | None) -> Any:
    """Return the outputs as the estimator takes them: a field with a shape as an array, and else by name."""
    if shape is not None and not re.fullmatch(r"\d+([x,]\d+)*", shape):
        raise InputError(f"--shape takes sizes such as 50x40, not {shape!r}.")
    shapes = [found for path, found in joined.shapes.items() if joined.sources[path] == list(table.columns)]
    sizes = tuple(map(int, re.split("[x,]", shape))) if shape else next(iter(shapes), ())
    if sizes and math.prod(sizes) != table.shape[1]:
        raise InputError(f"--shape {shape} has {math.prod(sizes)} values, but there are {table.shape[1]} outputs.")
    is_unnamed = table.shape[1] >= FIELD_FROM and table.columns[0].startswith("column ")
    return (
        table.to_numpy().reshape(len(table), *sizes or [-1]) if len(sizes) > 1 or is_unnamed else table.squeeze(axis=1)
    )


def _gradients(path: str, decimal: str | None, roles: Any) -> Any:
    from sepfit.io.columns import numeric

    table = sepfit.read_table(path, decimal)
    if len(table) != len(roles.is_kept):
        raise InputError(f"--gradients {path} has {len(table)} rows, but the table has {len(roles.is_kept)}.")
    return numeric(table, list(table.columns), allow_empty=True)[roles.is_kept]


@contextmanager
def _on_cluster(address: str | None) -> Iterator[None]:
    """Send joblib's jobs to a Dask scheduler, if there is one."""
    if address is None:
        yield
        return
    import joblib

    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError:
        raise InputError("--scheduler needs Dask. Install sepfit with its extra [dask].") from None
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address} cannot be reached: {error}") from None
    with client, joblib.parallel_config(backend="dask"):
        yield
