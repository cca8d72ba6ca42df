import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sepfit


@pytest.fixture
def table(run, rng):
    frame = pd.DataFrame(rng.uniform(1, 2, (30, 2)), columns=["a,b", "[c]"])
    frame["=1+1"] = frame["a,b"] * frame["[c]"]
    frame.to_csv("t.csv", index=False)
    return frame


def test_fit_info_predict(run, table):
    code, out, notes = run("fit", "t.csv", "-y", 3, "-o", "m.sepfit", "--bounds", "[c]=0:3")
    assert code == 0
    assert "linear fit" in out
    assert "[1/1] fitted =1+1" in notes
    summary = json.loads(run("info", "m.sepfit", "--json")[1])
    assert summary["inputs"][1] == {"name": "[c]", "low": 0, "high": 3, "law": "uniform"}
    assert summary["outputs"][0]["error"] < summary["outputs"][0]["linear_error"] / 10
    assert "a,b" in run("info", "m.sepfit")[1]

    table.iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", index=False, sep=";", decimal=",")
    predicted = pd.read_csv(io.StringIO(run("predict", "m.sepfit", "new.csv")[1]), dtype=str)
    assert list(predicted.columns) == ["'=1+1"]
    assert_array_equal(list(map(float, predicted.iloc[:, 0])), sepfit.load("m.sepfit")(table))

    bounds = pd.read_csv(io.StringIO(run("predict", "m.sepfit", "new.csv", "--interval")[1]))
    assert list(bounds.columns) == ["'=1+1", "'=1+1_low", "'=1+1_high"]
    assert np.all(np.diff(bounds.iloc[:, [1, 0, 2]]) > 0)

    table.assign(**{"[c]": 9}).to_csv("far.csv", index=False)
    assert "Outside the fitted range: '[c]'" in run("predict", "m.sepfit", "far.csv")[2]


def test_inputs_and_outputs_in_two_files_without_headers(run, table):
    np.savetxt("x.dat", table.iloc[:, :2])
    np.savetxt("y.dat", table.iloc[:, 2])
    assert run("fit", "x.dat", "y.dat", "-y", 3, "-o", "m.sepfit")[0] == 0
    predicted = np.loadtxt(io.StringIO(run("predict", "m.sepfit", "x.dat")[1]), skiprows=1)
    assert predicted == pytest.approx(table.iloc[:, 2], abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit none.csv -y 1 -o m", "none.csv"),
        ("fit t.csv -y q -o m", "'q' matches no column"),
        ("fit t.csv -y 3 -x 3 -o m", "both an input"),
        ("fit t.csv -y 3 -o t.csv", "would overwrite"),
        ("fit t.csv -y 3 -o none/m", "folder does not exist"),
        ("fit t.csv -y 3 -o m --method magic", "--method must be"),
        ("fit t.csv -y 3 -o m --method function-train --set rank=0", "rank must be"),
        ("fit t.csv -y 3 -o m --set colour=red", "--set colour"),
        ("fit t.csv -y 3 -o m --bounds 1=2", "NAME=LOW:HIGH"),
        ("fit text.csv -y 3 -o m", "'b' holds 'oops' in line 3"),
        ("predict t.csv t.csv", "not a sepfit model"),
        ("design a=1 -n 5", "NAME=LOW:HIGH"),
        ("design a=0:1", "runs must be"),
        ("fit t.csv -y 3 -o m --method anova-pgd", "no anchored cross"),
        ("info none", "does not exist"),
        ("example -o t.csv", "holds something else"),
    ],
)
def test_bad_input_exits_2_and_touches_nothing(run, table, arguments, message):
    Path("m").write_text("old")
    Path("text.csv").write_text("a,b,c\n1,2,3\n2.5,oops,4\n3,1,5\n")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    code, out, notes = run(*arguments.split())
    assert (code, out, notes.count("Error:")) == (2, "", 1)
    assert message in notes
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


@pytest.mark.parametrize(
    "method", ["function-train", "product-kernel", "s-pgd", "rs-pgd", "DoublySparsePGD", "anova-pgd"]
)
def test_from_design_to_prediction_by_every_method(run, method):
    assert run("design", "a=1:2", "b=-1:1", "-n", 41, "--method", "cross", "-o", "runs.csv")[0] == 0
    runs = pd.read_csv("runs.csv").eval("y = a * b + b ** 2")
    runs.to_csv("runs.csv", index=False)
    assert "holds something else" in run("design", "a=1:2", "-n", 5, "-o", "runs.csv")[2]
    assert run("fit", "runs.csv", "-y", "y", "--method", method, "-o", "m.sepfit")[0] == 0
    assert sepfit.load("m.sepfit")({"a": 1.3, "b": 0.5}) == pytest.approx(0.9, abs=0.01)


def test_outlier_is_named_by_its_line(run, table):
    table.loc[8, "=1+1"] = 40
    table.to_csv("t.csv", index=False)
    assert "in line 10 is a gross outlier" in run("fit", "t.csv", "-y", 3, "-o", "m.sepfit")[2]


def test_help_imports_nothing_heavy():
    program = "import sys, sepfit.cli; print({'numpy', 'numba', 'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
