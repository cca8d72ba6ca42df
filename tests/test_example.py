import json
import runpy
from pathlib import Path

import pandas as pd
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
BRACKET = runpy.run_path(str(EXAMPLES / "bracket.py"))


def test_simulation_agrees_with_beam_theory():
    result = BRACKET["simulate"](200, 10, 10, 5, 200, 0.3, 100, 0)
    stiffness = 200e3 * 5 * 10**3 / 12
    assert result["deflection"] == pytest.approx(100 * 200**3 / (3 * stiffness), rel=0.01)
    assert result["frequency"] == pytest.approx(0.5596 * (stiffness / (7.85e-9 * 50 * 200**4)) ** 0.5, rel=0.01)


def test_example_table_comes_from_the_simulation_and_fits(run):
    run("example", "-o", "bracket.csv")
    row = pd.read_csv("bracket.csv").iloc[7]
    assert BRACKET["simulate"](**row[list(BRACKET["BOUNDS"])]) == pytest.approx(row.iloc[-3:].to_dict(), rel=1e-6)
    out = run("fit", "bracket.csv", "-y", "9-11", "-o", "bracket.sepfit", "--json")[1]
    assert all(output["error"] < 0.02 for output in json.loads(out)["outputs"])


def test_field_of_the_simulation_ends_in_its_deflection():
    run = dict(zip(BRACKET["BOUNDS"], (200, 10, 10, 5, 200, 0.3, 100, 0), strict=True))
    field = BRACKET["displacement_field"](**run)
    assert not field[:, 0].any()
    assert -field[3, -1, 1] == pytest.approx(BRACKET["simulate"](**run)["deflection"], rel=1e-3)


def test_field_example(run, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert runpy.run_path(str(EXAMPLES / "bracket_field.py"))["main"]() < 0.03
