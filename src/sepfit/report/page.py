"""The report: one HTML file that holds its plots' data, the model and the scripts that draw and evaluate them."""

import base64
import json
import math
import os
import zlib
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np

from sepfit import __version__
from sepfit._types import Floats, Integers
from sepfit.analysis.laws import JointLaw, scrambled
from sepfit.errors import InputError
from sepfit.exporters.program import Program, rounded
from sepfit.exporters.templates import render
from sepfit.field import FieldSurrogate
from sepfit.files import replacing, require_writable
from sepfit.report import content, templates
from sepfit.studies.result import json_data
from sepfit.studies.sensitivity import SobolIndices, sobol
from sepfit.surrogate import Surrogate, as_surrogate
from sepfit.train import Train

_SCRIPTS = ("evaluator.js", "charts.js", "explorer.js", "page.js")
_MOST_FIELD_VALUES, _MOST_EFFECTS, _MOST_PAIRS, _MOST_MAPS = 40_000, 8, 8, 4
# A model with more coefficients is embedded with fewer digits, if that moves no output by this share of its spread.
_LARGE, _TOLERANCE = 200_000, 2e-7


def write_report(model: Any, path: str | os.PathLike[str], *, title: str = "Surrogate") -> None:
    """Write one HTML file, which works offline: how far to trust the model, its plots, and an explorer.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        The model. The page holds all of it, and the outputs of its held-out runs.
    path : str or path
        Where to write the page.
    title : str, default "Surrogate"
        Its heading.
    """
    surrogate = as_surrogate(model)
    require_writable(path)
    try:
        indices, refusal = sobol(surrogate), ""
    except InputError as error:
        indices, refusal = None, str(error)
    points, shape = _shown_points(surrogate)
    description, numbers = Program(surrogate).as_data(points, _rounding_step(surrogate))
    middle = JointLaw.independent(surrogate.space).rows_at(np.full((1, len(surrogate.space)), 0.5))[0]
    inputs = [
        {
            "name": item.name,
            "low": item.low,
            "high": item.high,
            "start": start,
            "labels": item.categories,
            "logarithmic": item.logarithmic,
        }
        for item, start in zip(surrogate.space.inputs, _central_run(surrogate, middle, indices), strict=True)
    ]
    outputs = [_output(surrogate, position, indices, points) for position in range(len(surrogate.output_names))]
    data = json_data({"inputs": inputs, "outputs": outputs, "shape": shape, "refusal": refusal}) | {
        "model": description
    }
    page = render(
        "page.html.j2",
        templates.__name__,
        title=title,
        surrogate=surrogate,
        advice=content.advice,
        noticed=[*content.noticed(surrogate), *(indices.dependence if indices else ())],
        is_thinned=isinstance(surrogate, FieldSurrogate) and shape != surrogate.field.mean.shape,
        version=__version__,
        style=files(templates).joinpath("page.css").read_text(encoding="utf-8"),
        script="\n".join(files(templates).joinpath(name).read_text(encoding="utf-8") for name in _SCRIPTS),
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        # Like bytes side by side compress far better.
        numbers=base64.b64encode(
            zlib.compress(numbers.astype("<f8").view(np.uint8).reshape(-1, 8).T.tobytes(), 3)
        ).decode(),
    )
    with replacing(path) as file:
        file.write(page)


def _output(surrogate: Surrogate, position: int, indices: SobolIndices | None, points: Integers) -> dict[str, Any]:
    name, validation = (
        surrogate.output_names[position],
        surrogate.validation[position] if surrogate.validation else None,
    )
    found: dict[str, Any] = {"name": name, "rmse": validation and validation.rmse, "std": validation and validation.std}
    found["parity"] = content.held_out(surrogate, position) if surrogate.history else None
    if indices is None:
        return found
    table = indices.table(name)
    found["method"] = indices.of(name)["method"]
    found["sobol"] = [[label, *row] for label, row in zip(table.index, table.to_numpy().round(5), strict=True)]
    pairs = indices.pairs(name)[:_MOST_PAIRS]
    found["pairs"] = [
        [" × ".join(pair), *row]
        for pair, row in zip(pairs.index, pairs.to_numpy().round(5), strict=True)
        if row[0] >= 5e-4
    ]
    found["effects"] = [
        (surrogate.input_names.index(item.name), *rest)
        for item, *rest in content.effects(surrogate, position, _MOST_EFFECTS)
    ]
    if isinstance(surrogate, FieldSurrogate):
        found["maps"] = [
            (label, indices.total_field[label].ravel()[points].round(3)) for label in table.index[:_MOST_MAPS]
        ]
    return found


def _central_run(surrogate: Surrogate, middle: Floats, indices: SobolIndices | None) -> Floats:
    """Return where the explorer starts: at the medians, or at the run nearest to them if inputs are dependent."""
    if surrogate.runs is None or (indices is not None and not indices.dependence):
        return middle
    offsets = surrogate.space.to_reference(surrogate.runs) - surrogate.space.to_reference(middle[None])
    return surrogate.runs[(offsets**2).sum(axis=1).argmin()]


def _shown_points(surrogate: Surrogate) -> tuple[Integers, tuple[int, ...] | None]:
    """Return the points of a field that the page holds, thinned evenly along each long axis, and their shape."""
    if not isinstance(surrogate, FieldSurrogate):
        return np.zeros(0, dtype=np.int64), None
    places = np.arange(surrogate.field.mean.size).reshape(surrogate.field.mean.shape)
    while places.size > _MOST_FIELD_VALUES:
        axis = int(np.argmax(places.shape))
        places = places.take(np.arange(0, places.shape[axis], 2), axis)
    return places.ravel(), places.shape


def _rounding_step(surrogate: Surrogate) -> float:
    """Return the coarsest rounding of the coefficients that leaves the predictions as they are, or 0 for none."""
    model, response = surrogate.model, surrogate.response
    if sum(train.size for train in model.trains) < _LARGE:
        return 0.0
    rows = JointLaw.independent(surrogate.space).rows_at(next(scrambled(len(surrogate.space), 128, 0)))
    exact, step = response(rows), 2.0**-24
    while step > 2.0**-48:
        trains = tuple(_rounded_train(train, step) for train in model.trains)
        excess = (
            np.abs(replace(response, model=replace(model, trains=trains))(rows) - exact) / (exact.std(axis=0) + 1e-300)
        ).max() / _TOLERANCE
        if excess <= 1:
            return step
        step /= 2 ** math.ceil(math.log2(excess))
    return 0.0


def _rounded_train(train: Train, step: float) -> Train:
    parts = [rounded(block.coefficients, step).ravel() for core in train.cores for block in core.blocks]
    return train.with_parameters(np.concatenate([np.empty(0), *parts]))
