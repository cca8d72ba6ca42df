"""Which rows are runs and which columns are inputs, where a table leaves room for doubt."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sepfit import InputError, read_table
from sepfit.io.joining import read_joined
from sepfit.io.roles import assign_roles

RUNS = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (60, 2)).round(4), columns=["a", "b"])
RUNS["y"] = (1000 * RUNS.a - 900 * RUNS.b).round(2)


@pytest.fixture
def roles(tmp_path):
    def read(*tables, outputs=("y",), **options):
        paths = [str(tmp_path / f"{place}.csv") for place in range(len(tables))]
        for path, table in zip(paths, tables, strict=True):
            (tmp_path / path).write_text(table if isinstance(table, str) else table.to_csv(index=False), "utf-8")
        joined = read_joined(paths, None)
        return assign_roles(joined.table, outputs, [], sources=joined.sources, **options)

    return read


def led_by(name, cells):
    return RUNS.assign(**{name: np.resize(cells, len(RUNS))})[[name, *RUNS]]


@pytest.mark.parametrize(
    ("name", "cells", "is_input"),
    [
        ("bolt", ["#4", "M5"], True),
        ("section", [f"IPE{80 + 20 * k}" for k in range(24)], True),
        ("Reynolds No", np.random.default_rng(0).integers(10_000, 900_000, 60), True),
        ("ribbed", [True, False], True),
        ("name", [f"#{k}" for k in range(60)], False),
        ("name", [f"Job-{k + 1}" for k in range(24)], False),
        ("Design Point", 2 * np.arange(60), False),
        ("", np.random.default_rng(0).permutation(60), False),
        ("converged", [1], False),
    ],
)
def test_ids_and_inputs_are_told_apart(roles, name, cells, is_input):
    found = roles(led_by(name, cells))
    assert list(found.inputs) == [name] * is_input + ["a", "b"]
    assert_allclose(found.outputs.y, RUNS.y)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (led_by("fill", [f"{k}%" for k in range(30, 70)]), "'fill' holds units"),
        (led_by("status", ["ok"] * 59 + ["diverged"]), "line 61 ended otherwise"),
        (led_by("run", [*range(59), "Total"]), "'Total' in line 61 looks like a summary"),
        (RUNS.assign(y=["#DIV/0!", *RUNS.y[1:]], z=["#DIV/0!", *RUNS.y[1:]]), "'#DIV/0!' in line 2"),
    ],
)
def test_doubtful_tables_are_refused(roles, table, message):
    with pytest.raises(InputError, match=message):
        roles(table)


def test_an_empty_label_is_named(roles):
    with pytest.raises(InputError, match="'grade' is empty, or has a word for no value, in line 3"):
        roles(led_by("grade", ["1", "", *["2", "3"] * 29]), categorical=["grade"])


@pytest.mark.parametrize("marker", [-9999, 9999.9, 3.4028235e38, np.finfo(float).max])
def test_a_marker_in_one_output_of_two(roles, marker):
    found = roles(RUNS.assign(y=RUNS.y.mask(RUNS.index == 7, marker), z=RUNS.y), outputs=["y", "z"])
    assert_allclose(found.outputs, RUNS.assign(y=RUNS.y.mask(RUNS.index == 7), z=RUNS.y)[["y", "z"]])


@pytest.mark.parametrize("heading", ["run", "Run", "run_id"])
def test_files_are_joined_by_their_ids(roles, heading):
    results = led_by(heading, np.arange(60))[[heading, "y"]].drop([3, 9]).sample(frac=1, random_state=0)
    found = roles(led_by("run", np.arange(60)).drop(columns="y"), results, outputs=[])
    assert_allclose(found.inputs.join(found.outputs), RUNS.drop([3, 9]))


def test_a_shorter_file_that_counts_its_own_rows_is_refused(roles):
    with pytest.raises(InputError, match="has 60 runs, but"):
        roles(RUNS[["a", "b"]].to_csv(), RUNS[["y"]].drop(3).reset_index(drop=True).to_csv())


def test_curves_under_their_times(roles):
    curves = pd.DataFrame(np.outer(RUNS.y, np.arange(9) ** 2), columns=np.linspace(2, 0, 9))
    inputs = led_by("metal", ["steel", "brass"]).drop(columns="y")
    for found in (roles(inputs, curves, outputs=[]), roles(inputs.join(curves), outputs=["4-"])):
        assert_allclose(found.outputs, curves)


def test_a_row_that_groups_the_columns_is_no_part_of_their_names(roles):
    assert list(roles("Inputs,Inputs,Outputs\n" + RUNS.to_csv(index=False)).inputs) == ["a", "b"]


def test_empty_points_of_an_array_keep_their_places(tmp_path):
    np.save(tmp_path / "f.npy", np.where(np.eye(3), np.nan, np.ones((5, 3, 3))))
    assert read_table(tmp_path / "f.npy").attrs["shape"] == (3, 3)
