import hashlib
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import BASES, KINDS, random_train
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import sepfit
from sepfit.space import build_space
from sepfit.surrogate import Validation
from sepfit.train import TrainSum
from sepfit.train.product_kernel import ProductKernel
from sepfit.transform import OutputTransform
from sepfit.uncertainty import Uncertainty

DATA = Path(__file__).parent / "data"
POINTS = np.array([[0.3, -1.0, 5.0], [0.9, 2.5, 60.0]])


def model_of_every_kind():
    rng = np.random.default_rng(1)
    space = build_space(POINTS, ["a", "Δp [Pa]", "</script>"], [None, stats.norm(1, 2), stats.loguniform(1, 100)])
    trains = tuple(random_train(rng, KINDS[k % 3], rank=2, bases=[basis]) for k, basis in enumerate(BASES))
    model = TrainSum(trains, rng.normal(size=(len(trains), 2)) * 0.01, [1.0, -2.0])
    transforms = (OutputTransform(-1, 3.0, 5.0, limits=(-9.0, 2.1)), OutputTransform(floor=-50.0))
    kernel = ProductKernel(tuple(BASES[:3]), tuple(rng.normal(size=(basis.size, 2)) for basis in BASES[:3]))
    bars = Uncertainty(kernel, rng.uniform(-1, 1, (4, 3)), np.full(4, 0.1), 0.5, 0.2, 0.5, 8.0)
    extras = transforms, (bars, bars), (("a note",), ())
    return sepfit.Surrogate(
        space, model, ("f", "g"), True, (Validation(0.1, 0.5, 2.0, 40, 40),) * 2, "by hand", *extras
    )


@pytest.fixture
def path(tmp_path):
    sepfit.save(model_of_every_kind(), tmp_path / "m.sepfit")
    return tmp_path / "m.sepfit"


def rewrite(path, name, change, fix_checksum=False):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    old, members[name] = members[name], change(members[name])
    if fix_checksum:
        before, after = (hashlib.sha256(data).hexdigest().encode() for data in (old, members[name]))
        members["manifest.json"] = members["manifest.json"].replace(before, after)
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members.items():
            archive.writestr(member, data)


def test_round_trip_is_exact(path):
    original, loaded = model_of_every_kind(), sepfit.load(path)
    assert_array_equal(loaded(POINTS), original(POINTS))
    assert_array_equal(loaded.interval(POINTS), original.interval(POINTS))
    assert (loaded.space, loaded.validation, loaded.output_names) == (
        original.space,
        original.validation,
        ("f", "g"),
    )
    sepfit.save(loaded, path.with_name("again"))
    assert path.with_name("again").read_bytes() == path.read_bytes()


def test_version_1_file_opens_whole():
    """Never make these two files again: every release must read them as they are."""
    model, expected = sepfit.load(DATA / "version1.sepfit"), json.loads((DATA / "version1.json").read_text())
    assert model.input_names == ("a", "Δp [Pa]", "</script>")
    assert model.validation[1].error == 0.05
    assert_allclose(model(expected["points"]), expected["values"], rtol=1e-11)
    assert_allclose(model.std(expected["points"]), expected["std"], rtol=1e-9)
    assert model.mean()[1] == pytest.approx(expected["mean"][1], rel=1e-8)
    assert model.notes == (("a note",), ())


def test_version_1_file_answers_without_its_runs(tmp_path):
    model = sepfit.load(DATA / "version1.sepfit")
    assert (model.history, model.data_notes, [item.declared for item in model.space.inputs]) == (
        None,
        (),
        [False, False, True],
    )
    sepfit.save(model, tmp_path / "m")
    assert_array_equal(sepfit.load(tmp_path / "m").interval(POINTS), model.interval(POINTS))


def test_version_2_file_opens_whole():
    """Never make these two files again either."""
    model, expected = sepfit.load(DATA / "version2.sepfit"), json.loads((DATA / "version2.json").read_text())
    assert model.space.inputs[0].categories == ("oak", 304, "Δ")
    assert (model.value_names, model.data_notes) == (("u_0", "u_1", "u_2", "u_3"), ("a note",))
    assert (len(model.history.inputs), len(model.runs)) == (15, 14)
    assert_allclose(model(expected["points"]), expected["values"], rtol=1e-11)
    assert_array_equal(model.field.remainder, expected["remainder"])
    assert sepfit.sobol(model).first.to_dict() == pytest.approx(expected["first"], abs=1e-10)


def test_missing_and_truncated_files(path):
    with pytest.raises(sepfit.ModelFileError, match="does not exist"):
        sepfit.load(path.with_name("other"))
    data = path.read_bytes()
    for length in (0, 10, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:length])
        with pytest.raises(sepfit.ModelFileError, match="truncated"):
            sepfit.load(path)


def test_a_flipped_bit_is_noticed_or_harmless(path):
    data, expected, noticed = path.read_bytes(), sepfit.load(path)(POINTS), 0
    places = [*range(0, len(data), 41), *range(len(data) - 250, len(data))]
    for place in places:
        path.write_bytes(data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :])
        try:
            assert_array_equal(sepfit.load(path)(POINTS), expected)
        except sepfit.ModelFileError:
            noticed += 1
    assert noticed > len(places) / 2


def test_altered_file(path):
    rewrite(path, "model.json", lambda data: data.replace(b'"f"', b'"h"'))
    with pytest.raises(sepfit.ModelFileError, match="altered"):
        sepfit.load(path)


def test_newer_file(path):
    rewrite(path, "manifest.json", lambda data: json.dumps(json.loads(data) | {"version": 99}).encode())
    with pytest.raises(sepfit.ModelFileError, match=r"version 99.*upgrade"):
        sepfit.load(path)


def test_pickled_array_is_refused(path):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], dtype=object))
    rewrite(path, "numbers.npy", lambda _: buffer.getvalue(), fix_checksum=True)
    with pytest.raises(sepfit.ModelFileError, match="allow_pickle"):
        sepfit.load(path)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_failed_save_leaves_the_old_file(path, monkeypatch, failure):
    def fail(_):
        raise failure

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        sepfit.save(model_of_every_kind(), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_unfitted_estimator_cannot_be_saved(path):
    with pytest.raises(sepfit.InputError, match="fit method"):
        sepfit.save(sepfit.FunctionTrainRegressor(), path)
