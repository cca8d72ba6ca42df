"""``sepfit info``."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import sepfit
from sepfit.cli.options import AsJson, ModelPath
from sepfit.cli.output import note, print_columns, print_json
from sepfit.errors import listing

if TYPE_CHECKING:
    from sepfit.surrogate import Surrogate


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Show a saved model's inputs, outputs, size and errors."""
    surrogate = sepfit.load(model)
    summary = describe(surrogate)
    if as_json:
        print_json(summary)
        return
    print(f"Method: {surrogate.method or 'unknown'}\n")
    print_columns(["input", "low", "high", "law"], [_input_row(item) for item in summary["inputs"]])
    print()
    sizes = [[item["name"], item["trains"], item["largest_rank"], item["coefficients"]] for item in summary["outputs"]]
    print_columns(["output", "trains", "largest rank", "coefficients"], sizes)
    if lines := choices(surrogate):
        print("", *lines, sep="\n")
    if surrogate.validation:
        print()
        print_errors(surrogate)


def _input_row(item: dict[str, Any]) -> list[Any]:
    if "categories" in item:
        return [item["name"], "", "", f"categorical: {listing(item['categories'])}"]
    return list(item.values())


def choices(surrogate: "Surrogate") -> list[str]:
    """Return a line for each thing that the fit chose or noticed."""
    return [
        f"{name}: {text}"
        for name, notes in zip(surrogate.output_names, surrogate.notes, strict=False)
        for text in notes
    ]


def describe(surrogate: "Surrogate") -> dict[str, Any]:
    """Return what is worth knowing about a model, as JSON data."""
    outputs = []
    field = getattr(surrogate, "field", None)
    for name, part in zip(
        surrogate.output_names, [surrogate.response] if field else surrogate.response.parts, strict=True
    ):
        trains = [train for train, weights in zip(part.model.trains, part.model.weights, strict=True) if weights.any()]
        rank = max((max(train.ranks) for train in trains), default=0)
        outputs.append(
            {
                "name": name,
                "trains": len(trains),
                "largest_rank": rank,
                "coefficients": sum(train.size for train in trains),
            }
        )
    for output, item in zip(outputs, surrogate.validation, strict=False):
        output |= asdict(item) | {"error": item.error, "linear_error": item.linear_error}
    for output, notes in zip(outputs, surrogate.notes, strict=False):
        output["notes"] = notes
    if field:
        outputs[0] |= {"shape": field.mean.shape, "modes": len(field.modes)}
    inputs = [
        {"name": item.name, "categories": item.categories}
        if item.categories
        else {"name": item.name, "low": item.low, "high": item.high, "law": item.law.name}
        for item in surrogate.space.inputs
    ]
    return {"method": surrogate.method, "inputs": inputs, "outputs": outputs}


def print_errors(surrogate: "Surrogate") -> None:
    """Print each output's cross-validated error beside that of a linear fit."""
    pairs = list(zip(surrogate.output_names, surrogate.validation, strict=True))
    print("Cross-validated error (RMSE over the output's standard deviation; 1 is no better than the mean)")
    rows = [[name, item.runs, item.error, item.linear_error, item.rmse] for name, item in pairs]
    print_columns(["output", "runs", "sepfit", "linear fit", "RMSE"], rows)
    for name, item in pairs:
        if item.error >= 0.95:
            note(f"Warning: {name!r} is predicted no better than by its mean. It needs more runs, or other inputs.")
