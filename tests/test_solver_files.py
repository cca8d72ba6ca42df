"""Files as solvers and people write them, through the command."""

import io
import json
import os
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sepfit
from sepfit import InputError, read_table
from sepfit.estimators.gradient_names import gradient_order
from sepfit.io import layout, tables
from sepfit.io.joining import read_joined
from sepfit.io.roles import assign_roles

QUICK = ("--method", "function-train", "-o", "m.sepfit")


@pytest.fixture
def beam(run, rng):
    table = pd.DataFrame(rng.uniform(1, 2, (30, 3)), columns=["L", "h", "F"])
    return table.assign(u=table.F * table.L**3 / table.h**3, stress=table.F * table.L / table.h**2)


def test_parquet_and_npy(beam):
    labelled = beam.assign(metal=["oak", "none", "tin"] * 10, count=pd.array([1, None, 3] * 10, "Int64"))
    labelled.astype({"metal": "category"}).to_parquet("t.parquet")
    np.save("t.npy", beam.to_numpy())
    np.save("named.npy", beam.to_records(index=False))
    table = read_table("t.parquet")
    assert table.metal.tolist() == labelled.metal.tolist()
    assert_array_equal(table["count"][:3], [1, np.nan, 3])
    for found in (table.iloc[:, :5], read_table("t.npy"), read_table("named.npy")):
        assert_array_equal(found, beam)
    assert list(read_table("named.npy").columns) == list(beam.columns)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("t.parquet", "not a readable Parquet"),
        ("t.npy", "not an npy array"),
        ("t.xlsx", "not a readable spreadsheet"),
        ("pickled.npy", "not an npy array"),
    ],
)
def test_files_of_another_kind(beam, name, message):
    np.save(name, np.array([{}])) if name == "pickled.npy" else beam.to_csv(name)
    with pytest.raises(InputError, match=message):
        read_table(name)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (layout, "MOST_ROWS", "30 rows"),
        (layout, "MOST_COLUMNS", "5 columns"),
        (layout, "MOST_CELLS", "150 cells"),
        (tables, "MOST_TEXT_BYTES", "bytes"),
    ],
)
def test_limits(beam, monkeypatch, module, limit, message):
    beam.to_csv("t.csv", index=False)
    monkeypatch.setattr(module, limit, 4)
    with pytest.raises(InputError, match=f"{message}, more than the limit of 4"):
        read_table("t.csv")


def test_header_of_times_along_a_curve(beam):
    Path("t.csv").write_text("a,0,0.1,0.2,0.3,0.4\n1.5,3,2,1,2,3\n2.5,4,3,1,2,2\n")
    assert list(read_table("t.csv").columns) == ["a", "0", "0.1", "0.2", "0.3", "0.4"]


@pytest.mark.parametrize("marker", [-1, 0, -9999, 1e30])
def test_markers_of_failed_runs(beam, marker):
    beam[["u", "stress"]] += 5
    beam.loc[[4, 9], ["u", "stress"]] = marker
    assert np.flatnonzero(~assign_roles(beam, ["u", "stress"], []).is_kept).tolist() == [4, 9]


def test_no_load_is_no_failure(beam):
    beam.loc[4, ["F", "u", "stress"]] = 0
    assert assign_roles(beam, ["u", "stress"], []).is_kept.all()


def test_responses_that_the_file_marks(beam, run, rng):
    noisy = beam.assign(stress=rng.random(30))
    Path("dakota.dat").write_text("%eval_id " + noisy.set_axis(range(1, 31)).to_csv(sep=" "))
    noisy.mask(noisy.index.isin([3])[:, None] & noisy.columns.isin(["u", "stress"]), -1).to_csv(
        "failed.csv", index=False
    )
    noisy.iloc[:, :3].to_csv("x.csv", index=False)
    noisy.iloc[:, 3:].to_csv("y.csv", index=False)
    for files in (["dakota.dat"], ["failed.csv"], ["x.csv", "y.csv"]):
        code, _, notes = run("fit", *files, "-y", "u", *QUICK)
        assert (code, "holds 'stress' as a response" in notes) == (2, True)
    assert "Inputs: 'L', 'h', 'F'." in run("fit", "x.csv", "y.csv", "-y", "u", "-x", "x.csv", *QUICK)[2]


@pytest.mark.parametrize(
    "order", [["L", "h", "F", "u", "wave"], ["L", "h", "F", "wave", "u"], ["wave", "u", "L", "h", "F"]]
)
def test_any_smooth_output_is_noticed(rng, order):
    table = pd.DataFrame(rng.uniform(1, 2, (80, 3)), columns=["L", "h", "F"]).eval(
        "u = L * F\nwave = sin(4 * L) * h + F"
    )
    with pytest.raises(InputError, match=r"^'wave' can be computed"):
        assign_roles(table[order], ["u"], [])


def test_ids_and_costs_are_no_inputs_but_labels_are(rng):
    table = pd.DataFrame({"job": [f"Job-{k % 25}" for k in range(100)], "metal": ["m1", "m2"] * 50, "status": "ok"})
    table = table.assign(h=rng.random(100), cpu_time=rng.random(100), u=rng.random(100))
    assert list(assign_roles(table, ["u"], []).inputs.columns) == ["metal", "h"]


def test_two_files_are_joined_by_their_ids(beam):
    beam.iloc[:, :3].to_csv("x.csv", index_label="run")
    beam.iloc[::-1, 3:].to_csv("y.csv", index_label="run")
    assert_allclose(read_joined(["x.csv", "y.csv"], None).table.iloc[:, 1:], beam)


def test_categories_from_design_to_prediction(run):
    run("design", "metal=+oak,none", "grade=304,316,410", "h=1:2", "-n", 36, "-o", "runs.csv")
    runs = read_table("runs.csv")
    runs.assign(u=runs.h * (runs.metal == "none") + (runs.grade == 316)).to_csv("runs.csv", index=False)
    assert "Categorical: 'metal', 'grade'" in run("fit", "runs.csv", "-y", "u", "--categorical", "grade", *QUICK)[2]
    run("suggest", "m.sepfit", "-n", 2, "--fix", "grade=316", "--bounds", "metal=none,none2", "-o", "never.csv")
    assert not Path("never.csv").exists()
    run("suggest", "m.sepfit", "-n", 2, "--fix", "grade=316", "--fix", "metal=+oak", "-o", "next.csv")
    assert Path("next.csv").read_text().splitlines()[1].startswith("'+oak,316,")
    assert_allclose(np.loadtxt(io.StringIO(run("predict", "m.sepfit", "next.csv")[1]), skiprows=1), 1, atol=1e-4)
    Path("new.csv").write_text("metal,grade,h\nnone,304,1.5\ngold,304,1.5\n")
    assert "unknown label 'gold' at line 3" in run("predict", "m.sepfit", "new.csv")[2]


def test_field_from_npy_and_from_a_wide_table(beam, run):
    field = beam.L.to_numpy()[:, None, None] * np.arange(8)[:, None] + beam.h.to_numpy()[
        :, None, None
    ] ** 2 * np.arange(10)
    pd.DataFrame(beam.to_numpy()[:, :2]).to_csv("x.csv", index=False)
    pd.DataFrame(field.reshape(30, -1)).mask(np.arange(30)[:, None] == np.full(80, 5)).to_csv("y.csv", index=False)
    np.save("y.npy", field)
    for source, options in (("y.npy", ()), ("y.csv", ("--shape", "8x10"))):
        assert run("fit", "x.csv", source, *options, *QUICK)[0] == 0
        run("predict", "m.sepfit", "x.csv", "-o", "out.npy")
        assert_allclose(np.load("out.npy"), field, atol=1e-4)
    assert run("predict", "m.sepfit", "x.csv")[1].startswith('"y[0,0]","y[0,1]"')
    assert run("sobol", "m.sepfit", "--maps", "maps.csv")[0] == 0
    assert pd.read_csv("maps.csv", index_col=0).loc["y[3,0]", "total 0"] == pytest.approx(1)
    np.save("measured.npy", field[7:8])
    answer = json.loads(run("calibrate", "m.sepfit", "--measured", "measured.npy", "--json")[1])["answers"][0]["x"]
    assert list(answer.values()) == pytest.approx(beam.iloc[7, :2].tolist(), abs=1e-4)


def test_gradients_from_a_table(beam, run):
    beam[:10].to_csv("t.csv", index=False)
    slopes = {"du/dh": -3 * beam.u / beam.h, "du/dF": beam.u / beam.F, "du/dL": 3 * beam.u / beam.L}
    pd.DataFrame(slopes)[:10].to_csv("g.csv", index=False)
    errors = [
        json.loads(run("fit", "t.csv", "-y", "u", "-x", "1-3", *more, "--json")[1])["outputs"][0]["error"]
        for more in (QUICK, ("--gradients", "g.csv", "-o", "m.sepfit"))
    ]
    assert errors[1] < errors[0] / 2


@pytest.mark.parametrize(
    ("headings", "inputs", "outputs", "order"),
    [
        ("a[1] a[0]", "a[0] a[1]", "y", [1, 0]),
        ("d(y)/d(LENGTH) d(y)/d(h)", "h length[m]", "y", [1, 0]),
        ("dy/dx11 dy/dx1", "x1 x11", "y", [1, 0]),
        ("dv/db du/db dv/da du/da", "a b", "u v", [3, 1, 2, 0]),
        ("d1/db d1/da d2/db d2/da", "a b", "u v", [1, 0, 3, 2]),
        ("g2 g1", "x1 x2", "y", [0, 1]),
    ],
)
def test_gradients_are_matched_by_their_headings(headings, inputs, outputs, order):
    assert gradient_order(headings.split(), inputs.split(), outputs.split()) == order


def test_commands_answer_as_the_functions_do(beam, run):
    beam.to_csv("t.csv", index=False)
    assert run("fit", "t.csv", "-y", "4-", *QUICK, "--report", "r.html")[0] == 0
    model = sepfit.load("m.sepfit")

    def answer(*arguments):
        assert run(arguments[0], "m.sepfit", *arguments[1:])[1]
        return json.loads(run(arguments[0], "m.sepfit", *arguments[1:], "--json")[1])

    indices = answer("sobol", "-y", "STRESS", "--pairs", "--shapley", "--group", "L+h", "--law", "F=1.2:1.8")
    assert (
        indices["outputs"]["stress"]["total"] == sepfit.sobol(model, "stress", inputs={"F": (1.2, 1.8)}).total.to_dict()
    )
    assert sum(row["effect"] for row in indices["shapley"]["stress"].values()) == pytest.approx(1)
    assert (
        answer("propagate", "-y", "u", "--threshold", 2)["outputs"]["u"]["probability"]
        == sepfit.propagate(model, "u", threshold=2).probability
    )
    best = answer("optimize", "-y", "u", "--maximize", "--fix", "F=1.5", "--constraint", "stress<=1")
    assert best["outputs"]["stress"]["value"] == pytest.approx(1)
    found = answer("calibrate", "u=1.5", "stress=1", "--noise", 0.01, "--fix", "F=1.5")["answers"][0]["x"]
    assert [found["L"], found["h"]] == pytest.approx([1.5, 1.5], abs=0.02)
    assert "explorer" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("command", ["predict m.sepfit t.csv -o", "report m.sepfit -o", "export m.sepfit -o"])
def test_full_disk_or_interrupt_leaves_the_old_file(beam, run, monkeypatch, command, failure):
    def fail(_):
        raise failure

    beam.to_csv("t.csv", index=False)
    sepfit.save(sepfit.SparsePGD(1, max_modes=1).fit(beam.iloc[:, :3], beam.u), "m.sepfit")
    Path("old.c").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    assert run(*command.split(), "old.c")[0] != 0
    assert (sorted(map(str, Path().iterdir())), Path("old.c").read_text()) == (["m.sepfit", "old.c", "t.csv"], "old")


def test_remarks_with_line_breaks_and_cells_with_units(beam):
    beam.assign(remark=['two\nlines, "quoted"', *[""] * 29]).to_csv("t.csv", index=False)
    assert_array_equal(read_table("t.csv").iloc[:, :5], beam)
    with pytest.raises(InputError, match=r"'L' holds units, as in '1\.64 mm'"):
        assign_roles(beam.assign(L=beam.L.map("{:.2f} mm".format)), ["u", "stress"], [])


def test_a_stray_cell_in_the_far_corner_is_refused_at_once(beam):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["AZ1000000"] = 1
    book.save("t.xlsx")
    with pytest.raises(InputError, match="reaches AZ1000000 has 52,000,000 cells"):
        read_table("t.xlsx")
