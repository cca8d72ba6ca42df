import numpy as np
import pandas as pd
import pytest
from helpers import error, sample
from numpy.testing import assert_allclose
from scipy.special import eval_chebyt
from sklearn.linear_model import ElasticNet

import sepfit
from sepfit.bases import Kriging, Legendre
from sepfit.measures import UNIFORM
from sepfit.solvers.features import natural_features
from sepfit.solvers.modes import Enrichment, Shrinkage
from sepfit.solvers.runs import Runs


def two_modes(a, b, c):
    return np.exp(a / 2) * (2 + b) + b * c**2


def sparse_in_b(a, b, c):
    return (np.sin(2 * a) - 3.14) * eval_chebyt(5, b) + np.exp(c) * np.cosh(a)


DATA = sample(two_modes, 3, 150)
NOISY = sample(two_modes, 3, 100, noise=0.2)


def score(estimator, data=DATA):
    return error(data[3], estimator.set_params(random_state=0).fit(*data[:2]).predict(data[2]))


@pytest.mark.parametrize("ratio", [0.0, 0.3, 1.0])
def test_one_direction_is_scikit_learns_elastic_net(rng, ratio):
    points = rng.uniform(-1, 1, (70, 1))
    targets = 3 + np.sin(3 * points[:, 0]) + 0.1 * rng.standard_normal(70)
    targets /= targets.std()
    runs = Runs.tabulate([natural_features(Legendre(6), UNIFORM, 7)], points, targets)
    shrinkage = Shrinkage(np.array([0.05 * ratio]), np.array([0.05 * (1 - ratio)]))
    mode, share = Enrichment(runs, targets, True).fit(np.ones((1, 7)), np.ones((1, 7), dtype=bool), shrinkage)
    design = runs.columns(np.arange(1, 8))
    peer = ElasticNet(0.05, l1_ratio=max(ratio, 1e-9), tol=1e-10, max_iter=100_000).fit(design, targets)
    assert_allclose(mode.predict(runs), peer.predict(design), atol=1e-5)
    assert share == pytest.approx(np.mean((targets - peer.predict(design)) ** 2), rel=1e-4)


def test_refinement_needs_fewer_modes_for_a_lower_error():
    greedy, refined = sepfit.SparsePGD(refine=False), sepfit.SparsePGD()
    assert 10 * score(refined) < score(greedy) < 0.05
    assert refined.n_modes_ <= 3 < greedy.n_modes_


def test_greedy_degree_starts_low_and_rises():
    model = sepfit.SparsePGD(refine=False, degree=4)
    score(model)
    terms = model.terms()
    assert not terms.loc[1].iloc[2:].any(axis=None)
    assert terms.loc[model.n_modes_].iloc[3:].any(axis=None)


def test_compaction_and_the_limit_on_modes():
    many, few = sepfit.SparsePGD(refine=False), sepfit.SparsePGD(refine=False, compact=0.02)
    assert score(few) < score(many) + 0.02
    assert few.n_modes_ < many.n_modes_
    assert sepfit.SparsePGD(max_modes=1).fit(*DATA[:2]).n_modes_ == 1


def test_a_basis_for_each_input():
    model = sepfit.SparsePGD(basis={"x1": "kriging", "x2": "linear", "x3": Legendre(2)}, degree=[6, 2, 9])
    assert score(model) < 5e-3
    assert [core.basis.size for core in model.surrogate_.model.trains[0].cores] == [8, 3, 3]


def test_kriging_functions_interpolate_and_add_up_to_one():
    basis = Kriging.uniform(5)
    assert_allclose(basis.values(basis.centres) @ basis.natural, np.eye(5), atol=1e-9)
    assert_allclose((basis.values(np.linspace(-1, 1, 20)) @ basis.natural).sum(axis=1), 1)


def test_without_an_intercept_a_product_is_one_mode():
    model = sepfit.SparsePGD(fit_intercept=False, degree=1)
    assert score(model, sample(lambda a, b: (3 + a) * (5 - b), 2, 30)) < 1e-6
    assert (model.n_modes_, model.terms().attrs["offset"]) == (1, pytest.approx(0, abs=1e-9))


@pytest.mark.parametrize(
    ("choice", "held_out"),
    [
        ({"l1_ratio": 0}, 100),
        ({"l1_ratio": 1, "cv": 3}, 100),
        ({"l1_ratio": [0.2, 0.8]}, 100),
        ({"selection": "holdout"}, 20),
        ({"cv": 0.25}, 25),
    ],
)
def test_ways_to_choose_the_penalty(choice, held_out):
    model = sepfit.RegularizedPGD(degree=8, refine=False, **choice)
    assert score(model, NOISY) < (0.3 if held_out == 100 else 0.6)
    assert set(model.l1_ratios_) <= set(np.ravel(choice.get("l1_ratio", [0.1, 0.5, 1])))
    assert model.surrogate_.validation[0].held_out == held_out


def test_one_standard_error_rule_penalises_more():
    least, cautious = (
        sepfit.RegularizedPGD(l1_ratio=1, max_modes=1, refine=False, selection=rule) for rule in ("min", "1se")
    )
    assert score(least, NOISY) < 0.5
    assert score(cautious, NOISY) < 0.5
    assert cautious.penalties_[0] > least.penalties_[0]


def test_each_input_has_its_own_penalty():
    model = sepfit.RegularizedPGD(l1_ratio=1, penalty_weight=0.05, input_penalties={"x3": 0}, max_modes=1)
    score(model, NOISY)
    zeros = (model.terms() == 0).sum()
    assert zeros["x3"] == 0 < zeros["x2"]


def test_scan_finds_the_sparse_input_on_a_smolyak_grid():
    x = sepfit.design([(-1, 1)] * 3, method="smolyak", level=3).to_numpy()
    model = sepfit.DoublySparsePGD()
    assert score(model, (x, sparse_in_b(*x.T), DATA[2], sparse_in_b(*DATA[2].T))) < 0.008
    assert (model.support_, model.n_modes_) == ({"x2": [0, 5]}, 2)


@pytest.mark.parametrize("refine", [False, True])
def test_scan_and_the_limit_on_non_zeros(refine):
    data = sample(lambda a, b: (2 + a) * (eval_chebyt(7, b) + 0.5 * b), 2, 120)
    model = sepfit.DoublySparsePGD(refine=refine, max_nonzero=2, inputs=[(-1, 1)] * 2)
    assert score(model, data) < 1e-3
    assert "x2" in model.sparse_inputs_
    assert model.terms().loc[1, "x2"].to_numpy() == pytest.approx([0, 0.5, 0, 0, 0, 0, 0, 1, 0], abs=1e-3)
    assert (model.terms()["x2"] != 0).groupby("mode").sum().max() == 2


def test_formula_is_the_model_in_the_users_units():
    x, y, x_test, _ = sample(sparse_in_b, 3, 150)
    frame, points = (pd.DataFrame(array * [2, 10, 1e-3] + [0, 50, 0], columns=["u", "v", "w"]) for array in (x, x_test))
    model = sepfit.DoublySparsePGD(sparse_inputs=["v"], inputs={"v": (40, 60)}, random_state=0).fit(frame, y)
    text = model.formula(digits=12)
    assert "T5((v - 50)/10)" in text
    names = {f"T{k}": lambda t, k=k: eval_chebyt(k, t) for k in range(9)} | dict(points.items())
    assert_allclose(eval(f"({text.split('where')[0].removeprefix('y =')})", names), model.predict(points), atol=1e-8)


@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        (
            sepfit.SparsePGD,
            [{"degree": 0}, {"max_modes": 0}, {"refine": "yes"}, {"compact": -1}, {"basis": {"q": "linear"}}],
        ),
        (
            sepfit.RegularizedPGD,
            [{"l1_ratio": 2}, {"cv": 1}, {"selection": "best"}, {"input_penalties": [1]}],
        ),
        (
            sepfit.DoublySparsePGD,
            [{"sparse_inputs": [3]}, {"sparse_inputs": "x1"}, {"sparse_degree": 0}, {"max_nonzero": 0}],
        ),
        (
            sepfit.AnovaPGD,
            [
                {"anchor": [0]},
                {"residual": 3},
                {"univariate": "x"},
                {"coupling_degree": 0},
                {"anchor": [9, 9, 9]},
            ],
        ),
    ],
)
def test_bad_parameters_are_named(estimator, parameters):
    for bad in parameters:
        with pytest.raises(sepfit.InputError, match=f"^{next(iter(bad))}"):
            estimator(**bad).fit(*DATA[:2])
