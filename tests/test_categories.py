import numpy as np
import pandas as pd
import pytest
from helpers import error
from numpy.testing import assert_allclose, assert_array_equal

import sepfit
from sepfit import Categorical, InputError

# In no order that a polynomial of their positions could follow.
GAINS = {"brass": 1.0, "none": 4.0, "oak": -2.0, "steel": 3.0, "tin": 0.5, "zinc": 5.0, "=1+1": -1.0}
INPUTS = {"metal": Categorical(GAINS), "a": (0, 1), "b": (0, 1)}


def response(metal, a, b):
    return metal.map(GAINS).astype(float) * np.exp(a) + b**2


RUNS, TESTED = sepfit.design(INPUTS, 105, random_state=0), sepfit.design(INPUTS, 300, random_state=1)


@pytest.fixture(scope="module")
def model():
    return sepfit.FunctionTrainRegressor(inputs=INPUTS, random_state=0).fit(RUNS, response(**RUNS))


def test_design_is_balanced():
    assert RUNS.metal.value_counts().to_dict() == dict.fromkeys(GAINS, 15)
    with pytest.raises(InputError, match="every label of 'metal'"):
        sepfit.design(INPUTS, 4)


@pytest.mark.filterwarnings("ignore::sepfit.ExtrapolationWarning")
@pytest.mark.parametrize(
    "kind",
    [
        sepfit.AutoRegressor,
        sepfit.ProductKernelRegressor,
        sepfit.SparsePGD,
        sepfit.RegularizedPGD,
        sepfit.DoublySparsePGD,
        sepfit.AnovaPGD,
    ],
)
def test_every_estimator_takes_text(kind, tmp_path):
    runs = sepfit.design(INPUTS, 105, "cross", extra=80, random_state=0) if kind is sepfit.AnovaPGD else RUNS
    fit = kind(random_state=0).fit(runs, response(**runs))
    assert error(response(**TESTED), fit.predict(TESTED)) < 0.02
    sepfit.save(fit, tmp_path / "m")
    assert_array_equal(sepfit.load(tmp_path / "m")(TESTED.to_numpy()), fit.predict(TESTED))


def test_unseen_label_is_an_error(model):
    for points in (TESTED.replace("oak", "Oak"), [["gold", 0.5, 0.5]], np.zeros((1, 3))):
        with pytest.raises(InputError, match=r"'metal' has the unknown label .* Its categories are 'brass'"):
            model.predict(points)


def test_numbers_as_labels():
    x = np.column_stack([np.resize([7075, 304, 6061], 30), np.linspace(0, 1, 30)])
    y = (x[:, 0] == 6061) * x[:, 1]
    for table, inputs in [(x, [Categorical([304, 6061, 7075]), None]), (pd.DataFrame(x).astype({0: "category"}), None)]:
        fit = sepfit.FunctionTrainRegressor(inputs=inputs).fit(table, y)
        assert_allclose(fit.predict([[6061, 0.5], ["304", 0.5]]), [0.5, 0], atol=1e-4)


@pytest.mark.parametrize(
    ("table", "inputs", "message"),
    [
        (RUNS, {"metal": Categorical([*GAINS, "gold"])}, "no run with 'gold'"),
        (RUNS, {"metal": Categorical(["oak"])}, "unknown label"),
        (RUNS.assign(metal=RUNS.metal.where(RUNS.index != 4)), None, "'metal' is empty at row 4"),
        (RUNS.replace("oak", "Tin"), None, "both 'Tin' and 'tin'"),
        (RUNS.assign(metal=[f"job{k}" for k in range(105)]), None, "as an id has"),
        (
            pd.DataFrame({"metal": [f"m{k // 2}" for k in range(500)]}),
            None,
            "250 categories, more than the limit of 200",
        ),
    ],
)
def test_labels_that_cannot_be_fitted(table, inputs, message):
    with pytest.raises(InputError, match=message):
        sepfit.SparsePGD(inputs=inputs).fit(table, np.arange(len(table)))


def test_label_whose_runs_all_failed():
    with pytest.raises(InputError, match="failed in every run where 'metal' is 'oak'"):
        sepfit.SparsePGD().fit_successful(RUNS, response(**RUNS).where(RUNS.metal != "oak"))


def test_studies_show_labels(model):
    gains, (mean, square) = np.array(list(GAINS.values())), (np.e - 1, (np.e**2 - 1) / 2)
    variance = np.mean(gains**2) * square - (gains.mean() * mean) ** 2 + 4 / 45
    assert sepfit.sobol(model).first["metal"] == pytest.approx(gains.var() * mean**2 / variance, abs=1e-4)
    assert sepfit.anova(model).main("metal")("tin") == pytest.approx((0.5 - gains.mean()) * mean, abs=1e-3)
    two = Categorical(["oak", "zinc"], [3, 1])
    assert sepfit.propagate(model, inputs={"metal": two}).mean == pytest.approx(-0.25 * mean + 1 / 3, abs=1e-3)
    assert sepfit.optimize(model).x.tolist() == ["oak", 1, pytest.approx(0, abs=1e-3)]
    assert sepfit.optimize(model, bounds={"metal": ["tin", "steel"]}, maximize=True).x["metal"] == "steel"
    answers = sepfit.calibrate(model, [9.0], 0.01, fixed={"b": 0.0}).answers
    assert answers.set_index("metal").a.to_dict() == pytest.approx(
        {"none": np.log(9 / 4), "zinc": np.log(9 / 5)}, abs=2e-3
    )
    assert set(sepfit.suggest(model, 5).metal) <= set(GAINS)
    assert model.surrogate_.gradient(RUNS.iloc[0])[0] == 0
