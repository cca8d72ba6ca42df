"""Noticing outputs among the columns that would become inputs."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sepfit._types import Flags, Floats
from sepfit.solvers.folds import linear_errors, make_folds
from sepfit.solvers.kriging import Kriging
from sepfit.solvers.task import Task
from sepfit.space import build_space, default_names

# Dakota's own names for responses, and those that people give.
_RESPONSE_NAME = re.compile(
    r"(response_fn|obj_fn|nln_\w+_con|least_sq_term)(_\d+)?|(response|output|result)([\W_\d].*)?"
)
# An input is never this predictable from the others, but an output can be: by a formula, or by kriging.
_PLAIN_ERROR, _SMOOTH_ERROR = 0.02, 0.12
# Kriging is tried only where the formula explains something.
_HINT = 0.85
_MOST_RUNS, _PATIENCE = 300, 3


def marked_responses(
    table: pd.DataFrame, inputs: Sequence[str], outputs: Sequence[str], failed: Flags, sources: Mapping[str, list[str]]
) -> list[str]:
    """Return the inputs that the file marks as responses: by name, by place, or by failing with the outputs."""
    first = table.columns.get_indexer(list(outputs)).min()
    marked = set(table.columns[first:]) if table.attrs.get("outputs_come_last") else set()
    for names in list(sources.values())[1:]:
        marked |= set() if set(names).isdisjoint(outputs) else set(names)
    markers = table[outputs[0]][failed].to_numpy(dtype=np.float64)

    def fails_too(column: pd.Series) -> bool:
        if not failed.any() or column.dtype.kind != "f" or column[~failed].isin(markers).any():
            return False
        return np.array_equal(column[failed], markers, equal_nan=True)

    return [
        name for name in inputs if name in marked or _RESPONSE_NAME.fullmatch(name.casefold()) or fails_too(table[name])
    ]


def derived_columns(table: pd.DataFrame, distances: Mapping[str, int]) -> list[str]:
    """Return the columns that follow from the others, from the least distant on, until a few do not."""
    runs = table.iloc[:: len(table) // _MOST_RUNS + 1].drop_duplicates()
    runs = runs.loc[:, runs.nunique() > 1]
    derived, misses = list[str](), 0
    for name in sorted(runs.columns, key=distances.__getitem__):
        if runs[name].dtype.kind != "f" or runs[name].nunique() <= 3:
            continue
        others = (
            pd.get_dummies(runs.drop(columns=[name, *derived]), dtype=np.float64)
            if runs.shape[1] > len(derived) + 1
            else None
        )
        if len(runs) < 10 or others is None or not _is_predictable(np.column_stack([others, runs[name]])):
            misses += 1
        else:
            derived.append(name)
        # Beyond the outputs stand true inputs, which an output that was missed may well give away.
        if misses > _PATIENCE * (not derived):
            break
    return [name for name in table.columns if name in derived]


def _is_predictable(values: Floats) -> bool:
    """Say whether a quadratic or kriging predicts the last column closely, on the plain or the logarithmic scale."""
    for version in (values, np.where((values > 0).all(axis=0), np.log(np.abs(values) + 1e-300), values)):
        scaled = (version - version.mean(axis=0)) / np.maximum(version.std(axis=0), 1e-300)
        x, last = scaled[:, :-1], scaled[:, -1]
        folds, (first, second) = make_folds(x, np.random.default_rng(0)), np.triu_indices(x.shape[1])
        terms = np.hstack([x, x[:, first] * x[:, second]]) if 3 * len(first) < len(x) else x
        if len(folds) < 5:
            return False
        if (error := linear_errors(terms, last, folds).rmse) < _PLAIN_ERROR:
            return True
        if error < _HINT and 4 * x.shape[1] < len(x):
            space = build_space(
                x, default_names("x", x.shape[1]), list(zip(x.min(axis=0) - 1e-9, x.max(axis=0) + 1e-9, strict=True))
            )
            task = Task(space, space.to_reference(x), last, folds, 0)
            pilot = Kriging.start("gaussian", task, [0.0] * len(space)).screened(task)
            if pilot.cost < 0 and pilot.outcome(task).held_out.rmse < _SMOOTH_ERROR:
                return True
    return False
