"""Deciding which columns of a table are inputs, and which runs failed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sepfit._types import Flags
from sepfit.errors import InputError, listing, rows_of
from sepfit.io.columns import numbers_and_labels, numeric, select
from sepfit.io.failures import marked_cells, marked_failed
from sepfit.io.ids import names_runs
from sepfit.io.responses import derived_columns, marked_responses
from sepfit.limits import FIELD_FROM, MOST_INPUTS, require_at_most

_WITH_UNIT = re.compile(r"[-+]?(\d+\s+|\d*[.,]\d+\s*)[^\d\s.,:/_-]\S{0,7}")
_MAYBE_WITH_UNIT = re.compile(rf"{_WITH_UNIT.pattern}|[-+]?\d+(%|°[CF]?|[a-z]+|[kMG]?(Pa|N|Hz|W|J|V)|K)|[$€£][\d.,]+")
_FEW_LABELS = 6
_STATUS_NAME = re.compile(r"((run|job|solver|exit).?)?(status|converged|success|succeeded|failed)|exit.?code")
_SUMMARY = re.compile(r"(total|sum|mean|average|avg|median|std|stdev)\.?:?", re.IGNORECASE)
_COST_NAME = re.compile(r"((cpu|wall|wall.?clock|solver?|solution|comput\w*).?time|runtime|time.?req|elapsed).*")


@dataclass(frozen=True)
class Roles:
    """A table's inputs and outputs, with NaN for the outputs of failed runs, and notes for the user."""

    inputs: pd.DataFrame
    outputs: pd.DataFrame
    is_kept: Flags  # for each of the table's rows
    notes: list[str]


def assign_roles(
    table: pd.DataFrame,
    outputs: Sequence[str],
    inputs: Sequence[str],
    categorical: Sequence[str] = (),
    sources: Mapping[str, list[str]] | None = None,
) -> Roles:
    """Pick the outputs and inputs that the user named; without named inputs, take the columns that remain.

    ``sources`` holds the columns of each file, if the table was joined from several.
    """
    columns, sources = list(table.columns), sources or {}
    if not outputs and len(sources) < 2:
        raise InputError(f"Name the outputs with -y. The table has {listing(columns, 30)}.")
    output_names = select(columns, outputs, "-y", sources) if outputs else _later_columns(table, sources)
    y, labelled = numeric(table, output_names, allow_empty=True), select(columns, categorical, "--categorical")
    asked = set(output_names)
    chosen = set(select(columns, inputs, "-x", sources)) if inputs else set(columns) - asked
    if both := [name for name in output_names if name in chosen]:
        raise InputError(f"{listing(both)} cannot be both an input (-x) and an output (-y).")
    require_at_most(len(chosen), MOST_INPUTS, "The table", "inputs")
    input_names = [name for name in columns if name in chosen]
    y, failed, notes = _without_failures(y, table[input_names].select_dtypes("floating"))
    kept = table[input_names][~failed]
    _refuse_units(kept.drop(columns=labelled, errors="ignore"))
    _refuse_summaries(table.iloc[:, 0][~failed])
    if not inputs:
        input_names = [
            name
            for name in input_names
            if name in labelled or not (names_runs(table, name) or _says_nothing(kept[name]))
        ]
    if not input_names:
        raise InputError("No column is left to be an input.")
    if not inputs:
        _refuse_statuses(kept[[name for name in input_names if name not in labelled]])
    if not inputs and (marked := marked_responses(table, input_names, output_names, failed, sources)):
        raise InputError(
            f"The file holds {listing(marked)} as a response. Name the inputs with -x, or ask for it with -y."
        )
    labelled += [
        name
        for name in input_names
        if all(isinstance(cell, str) for cell in kept[name].dropna()) and kept[name].count()
    ]
    x = numbers_and_labels(kept, input_names, labelled, " If the column holds labels, name it with --categorical.")
    if not inputs:
        _refuse_derived(x, table.columns.get_indexer(input_names), table.columns.get_indexer(output_names))
    texts = [name for name in input_names if name in labelled]
    shown = (
        listing(output_names, 30)
        if len(output_names) < FIELD_FROM
        else f"{len(asked):,} values, {output_names[0]!r} to {output_names[-1]!r}"
    )
    heads = [f"{len(x)} runs. Inputs: {listing(input_names, 60)}. Outputs: {shown}."]
    heads += [f"Categorical: {listing(texts, 30)}."] * bool(texts)
    if unused := [name for name in columns if name not in asked and name not in input_names]:
        heads.append(f"Columns left out: {listing(unused, 30)}.")
    return Roles(x.astype(dict.fromkeys(texts, "category")), y[~failed] if failed.any() else y, ~failed, heads + notes)


def _later_columns(table: pd.DataFrame, sources: Mapping[str, list[str]]) -> list[str]:
    later = [name for names in list(sources.values())[1:] for name in names]
    return [name for place, name in enumerate(later) if place > 10 or not names_runs(table, name)]


def _without_failures(y: pd.DataFrame, x: pd.DataFrame) -> tuple[pd.DataFrame, Flags, list[str]]:
    """Return the outputs with NaN for every failure, the runs that failed in all of them, and notes."""
    values = y.to_numpy()
    is_marked, is_bad = marked_failed(values, x.to_numpy()), ~np.isfinite(values)
    is_bad[is_marked] = True
    if y.shape[1] < FIELD_FROM:
        is_bad |= marked_cells(values)
    if (counts := len(y) - is_bad.sum(axis=0)).min() < 2:
        raise InputError(f"Output {y.columns[counts.argmin()]!r} has a value in fewer than two runs.")
    failed, lists = is_bad.all(axis=1), dict[str, list[str]]()
    if y.shape[1] >= FIELD_FROM:
        lists = {rows_of(y, is_bad.any(axis=1), 30): ["the field"]} if is_bad.any() else {}
    for column in np.flatnonzero(is_bad.any(axis=0)) if y.shape[1] < FIELD_FROM else ():
        lists.setdefault(rows_of(y, is_bad[:, column], 30), []).append(y.columns[column])
    notes = [f"Failed runs, left out of {listing(names)}: {lines}" for lines, names in lists.items()]
    return y if np.isnan(values[is_bad & ~failed[:, None]]).all() else y.mask(is_bad), failed, notes


def _refuse_derived(x: pd.DataFrame, places: np.ndarray, outputs: np.ndarray) -> None:
    # What lies beyond the outputs, seen from most inputs, is the likeliest to be another one.
    is_beyond = (places > outputs.min()) == (np.median(places) < outputs.min())
    gaps = np.minimum(np.abs(places - outputs.min()), np.abs(places - outputs.max()))
    for distances in (np.where(is_beyond, -gaps, gaps), gaps)[: 1 + is_beyond.any()]:
        if derived := derived_columns(x, dict(zip(x.columns, distances.tolist(), strict=True))):
            raise InputError(
                f"{listing(derived)} can be computed from the other columns, as an output can. "
                "Name the inputs with -x, or ask for it with -y."
            )


def _refuse_units(table: pd.DataFrame) -> None:
    for name, column in table.select_dtypes(exclude="floating").items():
        cells = list(map(str, column.dropna().unique()))
        # A few cells such as 304L and 316L are labels.
        pattern = _WITH_UNIT if len(cells) <= _FEW_LABELS else _MAYBE_WITH_UNIT
        if cells and all(map(pattern.fullmatch, cells)):
            raise InputError(
                f"Column {name!r} holds units, as in {cells[0]!r}. Move them to its name, or pass --categorical."
            )


def _refuse_statuses(table: pd.DataFrame) -> None:
    for name, column in table.items():
        if _STATUS_NAME.fullmatch(str(name).casefold()):
            odd = rows_of(table, (column != column.mode()[0]).to_numpy())
            raise InputError(
                f"Column {name!r} says that {odd} ended otherwise than most runs. Delete the runs that failed, "
                "or name the inputs with -x."
            )


def _refuse_summaries(column: pd.Series) -> None:
    """Refuse a row of totals or means, which a spreadsheet keeps under its runs."""
    for place in range(max(len(column) - 8, 0), len(column)) if column.dtype.kind != "f" else ():
        if _SUMMARY.fullmatch(str(cell := column.iloc[place])) and (column == cell).sum() == 1:
            raise InputError(
                f"{cell!r} in {rows_of(column, [place])} looks like a summary, not a run. Delete that row."
            )


def _says_nothing(column: pd.Series) -> bool:
    """Say whether a column is empty, holds one text or one status throughout, or holds what the runs cost."""
    name = str(column.name).casefold()
    needs_to_vary = column.dtype.kind != "f" or _STATUS_NAME.fullmatch(name)
    return column.nunique() <= (1 if needs_to_vary else 0) or bool(_COST_NAME.fullmatch(name))
