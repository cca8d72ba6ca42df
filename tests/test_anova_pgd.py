import numpy as np
import pytest
from helpers import error
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from sklearn.utils.estimator_checks import estimator_checks_generator

import sepfit

POINTS = np.random.default_rng(0).uniform(0, 2, (300, 3))


def coupled(x):
    a, b, c = np.transpose(x)
    return np.sin(2 * a) + np.exp(b) + c**3 + a * b**2 - 2 * a * c


def cross(runs, **options):
    return (
        sepfit.design([(0, 2)] * 3, runs, "cross", random_state=0, **options).sample(frac=1, random_state=0).to_numpy()
    )


@pytest.mark.parametrize(
    "residual", ["auto", "polynomial", sepfit.SparsePGD(degree=2), sepfit.RegularizedPGD(degree=2)]
)
def test_anchor_is_found_and_interactions_are_fitted(residual, tmp_path):
    x = cross(80)
    model = sepfit.AnovaPGD(residual=residual, random_state=0).fit(x, coupled(x))
    assert_allclose(model.anchor_, 1)
    assert error(coupled(POINTS), model.predict(POINTS)) < 2e-3
    sepfit.save(model, tmp_path / "m")
    assert np.array_equal(sepfit.load(tmp_path / "m")(POINTS), model.predict(POINTS))


def test_terms_one_by_one():
    x = cross(45)
    model = sepfit.AnovaPGD(anchor={"x1": 1, "x2": 1, "x3": 1}).fit(x, coupled(x))
    terms, (a, b, c) = model.terms(POINTS), POINTS.T
    arm = x[(x[:, 1:] == 1).all(axis=1)]
    arm = arm[arm[:, 0].argsort()]
    assert_allclose(terms["anchor"], coupled([1, 1, 1]))
    assert_allclose(terms["x1"] + terms["anchor"], CubicSpline(arm[:, 0], coupled(arm))(a), atol=1e-7)
    assert_allclose(terms["interactions"], (a - 1) * (b**2 - 1) - 2 * (a - 1) * (c - 1), atol=2e-3)
    assert_allclose(terms.sum(axis=1), model.predict(POINTS))


@pytest.mark.parametrize(
    ("univariate", "limit"), [("spline", 1e-3), ("linear", 3e-2), ("polynomial", 1e-3), ("kriging", 2e-2)]
)
def test_a_bare_cross_fits_an_additive_function(univariate, limit):
    x = cross(31, extra=0)
    model = sepfit.AnovaPGD(univariate=univariate).fit(x, np.sin(2 * x).sum(axis=1))
    assert error(np.sin(2 * POINTS).sum(axis=1), model.predict(POINTS)) < limit


def test_a_missing_arm_is_named():
    x = cross(36, extra=5)
    x = x[(x[:, [0, 2]] != 1).any(axis=1) | (x[:, 1] == 1)]
    with pytest.raises(sepfit.InputError, match=r"no anchored cross.*'x2'"):
        sepfit.AnovaPGD().fit(x, coupled(x))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks():
    """A check that fits random rows cannot apply, since they hold no cross. Every other one must pass."""
    passed = 0
    for estimator, check in estimator_checks_generator(sepfit.AnovaPGD()):
        try:
            check(estimator)
            passed += 1
        except BaseException as failure:
            causes = f"{failure} {failure.__cause__} {failure.__context__}"
            assert "no anchored cross" in causes or "array_api" in causes
    assert passed >= 20
