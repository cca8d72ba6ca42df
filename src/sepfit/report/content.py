"""What the plots and the page show, worked out once for both."""

from typing import Any, NamedTuple

import numpy as np

from sepfit._types import Floats
from sepfit.analysis.effects import main_effects
from sepfit.analysis.laws import joint_law
from sepfit.errors import InputError, listing
from sepfit.field import FieldSurrogate
from sepfit.solvers.folds import replicate_groups
from sepfit.space import Input
from sepfit.surrogate import Surrogate
from sepfit.validation import SAMPLE_RUNS, Validation

_MOST_POINTS, _GRID = 1500, 21
_ADVICE = {
    "excellent": "It can stand in for the simulation.",
    "good": "Fine for design studies. Confirm a final answer with a run.",
    "fair": "Trust its trends and rankings, not its single values.",
    "poor": "It shows only rough trends. Add runs before you rely on it.",
    "useless": "It predicts no better than the mean. Do not use it.",
    "constant": "This output never varied.",
}


class Effect(NamedTuple):
    """One input's main effect on a grid of its values."""

    item: Input
    values: Floats
    changes: Floats


def advice(validation: Validation) -> str:
    """Say in plain words how far an output can be trusted."""
    few = f" The error was measured on only {validation.held_out} runs." * (validation.held_out < 15)
    return _ADVICE[validation.verdict] + few


def held_out(surrogate: Surrogate, output: int) -> tuple[Floats, Floats]:
    """Return the true values of held-out runs, and their predictions; for a field, at some of its points."""
    if surrogate.history is None:
        raise InputError("This model does not hold its runs. Fit it again to see its held-out predictions.")
    truth, errors, rng = surrogate.history.outputs, surrogate.history.errors, np.random.default_rng(0)
    if isinstance(surrogate, FieldSurrogate):
        field, rows = surrogate.field, np.flatnonzero(~np.isnan(errors[:, 0]))
        rows, places = rng.choice(rows, _MOST_POINTS), rng.integers(field.mean.size, size=_MOST_POINTS)
        truth, errors = ((np.nan_to_num(part[rows]) * field.modes[:, places].T).sum(axis=1) for part in (truth, errors))
        truth = truth + field.mean.ravel()[places]
    else:
        rows = rng.permutation(np.flatnonzero(~np.isnan(errors[:, output])))[:_MOST_POINTS]
        truth, errors = truth[rows, output], errors[rows, output]
    return truth, truth + errors


def effects(surrogate: Surrogate, output: int, most: int) -> list[Effect]:
    """Return the largest main effects of independent inputs; for a field, as root mean squares over its points."""
    space, law = surrogate.space, joint_law(surrogate.space, surrogate.runs)
    count = max(_GRID, *(len(item.categories) for item in space.inputs))
    # Bounded laws are shown whole, and others without their far tails.
    tails = np.array([1e-9 if item.law.name == "uniform" else 0.005 for item in space.inputs])
    low, high = space.to_reference(law.rows_at(np.array([tails, 1 - tails])))
    rows = space.from_reference(np.linspace(low, high, count))
    for column in np.flatnonzero(space.is_categorical):
        rows[:, column] = np.arange(count) % len(space.inputs[column].categories)
    if isinstance(surrogate, FieldSurrogate):
        by_mode = main_effects(surrogate.response, law, rows)
        changes = np.sqrt((by_mode @ surrogate.field.metric * by_mode).sum(axis=2).clip(0))
    else:
        changes = main_effects(surrogate.response.parts[output], law, rows)[..., 0]
    found = [
        Effect(item, rows[: len(item.categories) or count, k], changes[: len(item.categories) or count, k])
        for k, item in enumerate(space.inputs)
        if (k,) in law.blocks and item.low < item.high
    ]
    return sorted(found, key=lambda effect: -np.mean(effect.changes**2))[:most]


def noticed(surrogate: Surrogate) -> list[str]:
    """Return what is worth knowing about the runs."""
    space, history, found = surrogate.space, surrogate.history, list(surrogate.data_notes)
    kinds: dict[str, Any] = {
        "never varied, so the model says nothing about other values": lambda item: item.low == item.high,
        "are not spread evenly, so means and indices follow the runs' own spread": lambda item: (
            not (item.declared or item.categories or item.law.name == "uniform")
        ),
    }
    for text, test in kinds.items():
        if names := [item.name for item in space.inputs if test(item)]:
            found.append(f"The values of {listing(names, 12)} {text}.")
    if history is not None:
        count, distinct = len(history.inputs), replicate_groups(space.to_reference(history.inputs)).max() + 1
        runs = f"the {count} runs that the model keeps" if count >= SAMPLE_RUNS else f"{count} runs"
        found += [f"{count - distinct} of {runs} repeat the inputs of another."] * bool(distinct < count)
        found += [f"There are only {distinct} distinct runs for {len(space)} inputs."] * bool(distinct < 3 * len(space))
        missing = np.isnan(history.outputs).any(axis=1).sum()
        found += [f"{missing} of {runs} lack some output, because they failed or were outliers."] * bool(missing)
    return found
