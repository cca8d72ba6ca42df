import ctypes
import json
import math
import re
import runpy
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from every_kind import MODELS, case
from helpers import sample

import sepfit

pytestmark = pytest.mark.filterwarnings("ignore::sepfit.ExtrapolationWarning")
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler: the C code and the FMU were not run")
STRICT = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O2"]


def assert_agrees(found, expected, tolerance=1e-9):
    # Far outside the range, random high degrees give values of a million spreads.
    spread = np.std(expected[:30], axis=0)
    assert np.all(np.abs(np.reshape(found, expected.shape) - expected) <= tolerance * spread + 1e-13 * np.abs(expected))


def compiled(model, folder):
    sepfit.export(model, folder / "my model.c")
    subprocess.run([*STRICT, "-shared", "-fPIC", "my model.c", "-o", "m.so", "-lm"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "m.so"))


def call(function, rows, size):
    out = np.empty((len(rows), size))
    return out, [function(row.ctypes, into.ctypes) for row, into in zip(np.array(rows), out, strict=True)]


@needs_compiler
@pytest.mark.parametrize("name", MODELS)
def test_c_value_and_gradient(name, tmp_path):
    model, rows, table = case(name)
    library, values, slopes = compiled(model, tmp_path), model(table), model.gradient(table)
    found, statuses = call(library.my_model_predict, rows, values[0].size)
    assert_agrees(found, values)
    assert statuses == model.space.outside(rows).any(axis=1).tolist()
    assert_agrees(call(library.my_model_gradient, rows, slopes[0].size)[0], slopes, 1e-8)
    names = (ctypes.c_char_p * len(model.space)).in_dll(library, "my_model_input_names")
    assert tuple(text.decode() for text in names) == model.input_names
    found, statuses = call(
        library.my_model_predict,
        [rows[0] + np.eye(len(rows[0]))[-1] * (0.5 if name == "bases" else np.nan)],
        values[0].size,
    )
    assert statuses == [-1]
    assert np.isnan(found).all()
    assert not re.search(rb"alloc\b", (tmp_path / "my model.c").read_bytes())


@needs_compiler
def test_kernel_whose_weights_cancel(tmp_path):
    x, y, x_test, _ = sample(lambda a, b: np.exp(a) * b, 2, 150)
    model = sepfit.ProductKernelRegressor("gaussian").fit(x, y)
    assert_agrees(call(compiled(model, tmp_path).my_model_predict, x_test, 1)[0], model.predict(x_test), 1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_python_file_runs_without_sepfit(name, tmp_path):
    model, _, table = case(name)
    sepfit.export(model, tmp_path / "m.py")
    program = (
        "import json, sys, m; columns = json.load(sys.stdin); rows = list(zip(*columns.values()))\n"
        "assert not {'sepfit', 'scipy', 'pandas'} & set(sys.modules) and list(m.INPUT_NAMES) == list(columns)\n"
        "print(json.dumps([m.predict(points).tolist() for points in (columns, rows, rows[0])]))"
    )
    text = subprocess.check_output(
        [sys.executable, "-c", program], input=json.dumps(table.to_dict("list")), text=True, cwd=tmp_path
    )
    by_name, in_order, one = json.loads(text)
    assert by_name == in_order
    assert np.shape(by_name) == model(table).shape
    assert_agrees(by_name, model(table))
    np.testing.assert_allclose(one, by_name[0], rtol=1e-11)


@pytest.mark.parametrize("name", MODELS)
def test_onnx(name, tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    model, rows, table = case(name)
    (path,) = sepfit.export(model, tmp_path / "m.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = runtime.InferenceSession(path)
    assert_agrees(session.run(None, {"X": rows})[0], model(table))
    assert tuple(json.loads(session.get_modelmeta().custom_metadata_map["input_names"])) == model.input_names
    assert np.isnan(session.run(None, {"X": rows[:1] + (0.5 if name == "bases" else np.nan)})[0]).all()


@needs_compiler
@pytest.mark.parametrize("name", ["bases", "field", "kernel"])
def test_fmu(name, tmp_path):
    fmpy, validation = pytest.importorskip("fmpy"), pytest.importorskip("fmpy.validation")
    model, rows, table = case(name)
    path = str(sepfit.export(model, tmp_path / "m.fmu")[0])
    assert validation.validate_fmu(path) == []
    variables = fmpy.read_model_description(path).modelVariables
    assert [item.name for item in variables] == [*model.input_names, *model.value_names]
    found, folder = [], fmpy.extract(path, tmp_path / "unit")
    for kind, row in zip(["CoSimulation", "ModelExchange"] * 20, rows, strict=True):
        starts = {
            item.name: int(value) + 1 if item.categories else value
            for item, value in zip(model.space.inputs, row, strict=True)
        }
        result = fmpy.simulate_fmu(folder, False, stop_time=0.2, solver="Euler", fmi_type=kind, start_values=starts)
        found.append(list(result[-1])[1:])
    assert_agrees(found, model(table))
    subprocess.run([*STRICT, "-DFMI2_FUNCTION_PREFIX=m_", "-c", "fmu.c"], cwd=tmp_path / "unit" / "sources", check=True)


def test_fmu_without_a_compiler_holds_its_sources(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.warns(UserWarning, match="No C compiler"):
        sepfit.export(case("kernel")[0], tmp_path / "m.fmu")
    assert {name.split("/")[0] for name in zipfile.ZipFile(tmp_path / "m.fmu").namelist()} == {
        "modelDescription.xml",
        "sources",
    }


@pytest.mark.parametrize("name", ["bases", "field", "moving", "constant"])
def test_formula_is_the_model(name, tmp_path):
    model, _, table = case(name)
    text = sepfit.export(model, tmp_path / "m.txt")[0].read_text()
    inputs, outputs = (re.findall(rf"^# {kind} +(\w+)", text, re.MULTILINE) for kind in ("input", "output"))
    code, found = compile(text, "formula", "exec"), []
    for row in table.to_numpy():
        exec(code, names := vars(math) | dict(zip(inputs, row, strict=True)))
        found.append([names[output] for output in outputs])
    assert_agrees(found, model(table))


def test_formula_reads_as_one_and_latex_keeps_names_as_text(tmp_path):
    x, y, *_ = sample(lambda a, b: a * b, 2, 20)
    model = sepfit.SparsePGD(1, "chebyshev", inputs={"span": (-1, 1), "load": (-1, 1)}).fit(x, y)
    assert re.search(r"\ny = .*f1\*f2\n$", sepfit.export(model, tmp_path / "m.txt")[0].read_text())
    assert r"\text{y} &= " in sepfit.export(model, tmp_path / "m.tex")[0].read_text()
    latex = sepfit.export(case("bases")[0], tmp_path / "m.tex")[0].read_text(encoding="utf-8")
    for text in (
        r"\text{\textless{}/script\textgreater{}}",
        r"\text{\ensuremath{\Delta}p [Pa]}",
        r"\$x\_1\$ \%s}",
        r"\text{=1+1} &=",
        r"= \text{6061}]",
    ):
        assert text in latex
    assert len(re.findall(r"(?<!\\)\{", latex)) == len(re.findall(r"(?<!\\)\}", latex))


def test_what_cannot_be_exported_touches_nothing(tmp_path):
    (tmp_path / "m.h").write_text("my own header")
    for model, name, message in [
        ("bases", "m.c", "which sepfit did not write"),
        ("bases", "m.exe", "extension"),
        ("kernel", "m.txt", "too many to read"),
    ]:
        with pytest.raises(sepfit.InputError, match=message):
            sepfit.export(case(model)[0], tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my own header"]


def test_a_kernel_of_normal_inputs_keeps_its_digits(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 2))
    model = sepfit.ProductKernelRegressor("gaussian", random_state=0).fit(x, np.sin(3 * x[:, 0]) * x[:, 1] + x[:, 1])
    sepfit.export(model, tmp_path / "m.py")
    assert_agrees(runpy.run_path(str(tmp_path / "m.py"))["predict"](x), model.predict(x), 1e-7)
