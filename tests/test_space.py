import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sepfit import InputError
from sepfit.space import build_space

RUNS = np.array([[1.0, 10.0], [2.0, 30.0], [3.0, 20.0]])


def test_declared_bounds_map_to_the_reference_interval():
    space = build_space(RUNS, ["a", "b"], {"a": (0, 4), "b": stats.loguniform(1, 100)})
    assert_allclose(space.to_reference(np.array([[0, 1], [2, 10], [4, 100.0]])), [[-1, -1], [0, 0], [1, 1]], atol=1e-15)


def test_logarithmic_input_has_values_at_and_below_zero():
    item = build_space(RUNS, ["a", "b"], [None, stats.loguniform(1, 100)]).inputs[1]
    assert np.all(np.diff(item.to_reference(np.array([-5, 0, 0.5, 1.0]))) > 0)


@pytest.mark.parametrize(
    "law",
    [
        stats.beta(2, 5, loc=1, scale=3),
        stats.randint(1, 7),
        stats.binom(6, 0.4),
        stats.rv_histogram(([1, 3], [0, 1, 2]))(),
    ],
)
def test_any_frozen_law_gives_its_moments(law):
    item = build_space(law.ppf([[0.3], [0.8]]), ["x"], [law]).inputs[0]
    nodes, weights = item.rule(2, np.empty(0))
    values = item.from_reference(nodes)
    assert_allclose([weights @ values, weights @ values**2], [law.mean(), law.moment(2)], rtol=1e-5)


@pytest.mark.parametrize("law", [stats.norm(5, 2), stats.lognorm(0.5, loc=-40, scale=3)], ids=["norm", "lognorm"])
def test_bell_shaped_laws_are_recognised(law):
    item = build_space(law.rvs((300, 1), random_state=0), ["x"]).inputs[0]
    assert item.law.name == law.dist.name
    levels = np.array([0.01, 0.5, 0.99])
    assert_allclose(item.to_reference(law.ppf(levels)), stats.norm.ppf(levels) / 4, atol=0.1)
    assert_allclose(item.from_reference(item.to_reference(law.ppf(levels))), law.ppf(levels))


def test_latin_hypercube_gives_away_its_bounds():
    item = build_space(2 + 3 * stats.qmc.LatinHypercube(1, rng=0).random(200), ["x"]).inputs[0]
    assert (item.low, item.high) == pytest.approx((2, 5), abs=2e-3)


def test_law_comes_from_the_data(rng):
    x = np.column_stack([rng.uniform(2, 3, 400), rng.beta(0.3, 3, 400), rng.choice([0, 0.5, 1], 400)])
    inputs = build_space(x, ["even", "skewed", "grid"]).inputs
    assert [item.law.name for item in inputs] == ["uniform", "tabulated", "uniform"]
    assert inputs[1].law.quantile(0.5) == pytest.approx(np.median(x[:, 1]))


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"c": (0, 1)}, "names 'c'"),
        ([(0, 1)], "2 entries"),
        ({"a": (4, 0)}, "bounds of 'a'"),
        ({"a": "wide"}, "'a' needs"),
        ({"a": stats.norm}, "'a' needs"),
        ({"a": stats.norm(0, -1)}, "for 'a'"),
        ({"b": (0, 25)}, "'b'.*30 at row index 1"),
    ],
)
def test_bad_declarations_are_named(declared, message):
    with pytest.raises(InputError, match=message):
        build_space(RUNS, ["a", "b"], declared)
