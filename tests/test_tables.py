import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sepfit import InputError, read_table
from sepfit.io.columns import inputs_for, select
from sepfit.io.roles import assign_roles

VALUES = [[1.5, 2000, -0.25], [2.25, 1250.5, 3]]
NAMES = ["Länge", "F", "u"]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "Länge,F,u\n1.5,2000,-0.25\n2.25,1250.5,3",
        "Länge , F , u\r\n\r\n 1.5 , 2000 , -0.25\r\n,,\r\n2.25,1250.5,3\r\n",
        "Beam study;;\n;;\nLänge;F;u\n1,5;2.000;-0,25\n2,25;1.250,5;3\n",
        "Länge\tF\tu\r1,5\t2000\t-0,25\r2,25\t1250,5\t3\r",
        "%Länge   F   u\n1.5D+00 2.0D+03 -.25\n# restart\n2.25 1.2505e3 3.\n",
        '% Model,beam.mph\n% Date,"May 1, 2020"\n% Länge,F,u\n1.5,2000,-0.25\n2.25,1250.5,3\n',
        '"Länge","F","u",\n"1.5","2,000","-0.25",\n"2.25","1,250.5","3",\n',
        "Länge,F,u\n1.5,2000,-0.25\nLänge,F,u\n2.25,1250.5,3\n",
        "# ,P1 - Länge,P2 - F,P3 - u\nP1,P2,P3\n1.5,2000,-0.25\n2.25,1250.5,3\n",
    ],
)
def test_dialects_give_the_same_table(read, text, encoding):
    table = read(text, encoding)
    assert list(table.columns) == NAMES
    assert_array_equal(table, VALUES)


def test_spreadsheet(tmp_path):
    pd.DataFrame(VALUES, columns=NAMES).to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    table = read_table(tmp_path / "t.xlsx")
    assert (list(table.columns), list(table.index)) == (NAMES, [4, 5])
    assert_array_equal(table, VALUES)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1.5,2\n3,4.5\n", ["column 1", "column 2"]),
        ("0,1\n1.5,2\n3,4.5\n", ["0", "1"]),
        ("L,F\nmm,[N]\n1.5,2\n3,4.5\n", ["L [mm]", "F [N]"]),
        ('"EDV,lv",p max\n1.5,2\n3,4.5\n', ["EDV,lv", "p max"]),
        ("% L (mm)   p max\n1.5 2\n3 4.5\n", ["L (mm)", "p max"]),
    ],
)
def test_headers(read, text, names):
    table = read(text)
    assert list(table.columns) == names
    assert_array_equal(table, [[1.5, 2], [3, 4.5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
        ("a,b\n1,2\n3\n4,5\n", "Line 3 has 1 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "header in line 1 has 2 names"),
        ("a,a\n1,2\n", "named 'a'"),
        ("a\tb\n1,234\t5\n", "Line 2: '1,234' could have"),
    ],
)
def test_bad_tables_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_decimal_mark_can_be_given(read):
    assert [read("a\tb\n1,234\t5\n", decimal=mark).iloc[0, 0] for mark in ",."] == [1.234, 1234]


def test_columns_by_name_glob_and_position():
    columns = ["L [mm]", "p1", "p2", "Stress"]
    assert select(columns, ["l", "p*", "4", "2-3"], "-x") == columns
    with pytest.raises(InputError, match="-y '5' matches no column"):
        select(columns, ["5"], "-y")


@pytest.mark.parametrize(
    ("header", "names"), [("L [m],b", ["L [mm]", "b"]), ("T,b", ["T", "t"]), ("p [mPa],b", ["p [MPa]", "b"])]
)
def test_another_unit_or_input_is_never_matched(read, header, names):
    with pytest.raises(InputError, match="lacks the inputs"):
        inputs_for(read(f"{header}\n1,2\n"), names)


@pytest.fixture
def beam(rng):
    table = pd.DataFrame(rng.uniform(1, 2, (30, 3)), columns=["L", "h", "F"])
    return table.assign(u=table.F * table.L**3 / table.h**3, stress=table.F * table.L / table.h**2)


def test_labels_and_failed_runs_are_left_out(beam):
    beam.insert(0, "eval_id", np.arange(1.0, 31))
    beam.insert(1, "job", [f"job {number}" for number in range(30)])
    beam.loc[3, ["u", "stress"]] = -1
    beam.loc[5, "u"] = np.nan
    roles = assign_roles(beam, ["u", "stress"], [])
    assert list(roles.inputs.columns) == ["L", "h", "F"]
    assert roles.outputs.count().tolist() == [28, 29]
    assert "left out of 'u': row 3, 5" in " ".join(roles.notes)


def test_minus_one_is_a_value_where_outputs_can_be_negative(beam):
    beam["u"] -= 3
    beam.loc[3, "u"] = -1
    assert assign_roles(beam, ["u"], ["L", "h", "F"]).outputs["u"].count() == 30


def test_an_output_does_not_slip_in_as_an_input(beam):
    with pytest.raises(InputError, match=r"^'stress' can be computed.*-x"):
        assign_roles(beam, ["u"], [])
