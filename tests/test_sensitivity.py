import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ISHIGAMI_FIRST,
    ISHIGAMI_INPUTS,
    ISHIGAMI_TOTAL,
    KINDS,
    fitted,
    ishigami,
    random_train,
    sample,
    surrogate_of,
    tensor_grid,
)
from numpy.testing import assert_allclose
from scipy import stats

import sepfit
from sepfit import InputError
from sepfit.analysis.laws import JointLaw
from sepfit.analysis.sampled import Sampled
from sepfit.bases import Legendre
from sepfit.train import add, additive, constant
from sepfit.transform import OutputTransform

SUBSETS = [subset for size in (1, 2, 3) for subset in itertools.combinations(range(3), size)]


def anova_by_quadrature(function):
    """The share of each ANOVA term of a function on [-1, 1]^3."""
    points, weights = tensor_grid(3)
    side = round(len(points) ** (1 / 3))
    weights = weights.reshape(side, side, side)
    values = function(points).reshape(weights.shape)
    values, shares = values - (weights * values).sum(), {}
    for subset in SUBSETS:
        others = tuple(set(range(3)) - set(subset))
        closed = ((weights * values).sum(axis=others) ** 2 / weights.sum(axis=others)).sum()
        shares[subset] = closed - sum(share for part, share in shares.items() if set(part) < set(subset))
    return {subset: share / sum(shares.values()) for subset, share in shares.items()}


def assert_matches(model, shares, tolerance):
    result = sepfit.sobol(model, groups={"g": ["x1", "x3"]})
    assert_allclose(result.first, [shares[k,] for k in range(3)], atol=tolerance, rtol=0)
    assert_allclose(
        result.total, [sum(v for u, v in shares.items() if k in u) for k in range(3)], atol=tolerance, rtol=0
    )
    pairs = [[shares.get((min(j, k), max(j, k)), 0) for j in range(3)] for k in range(3)]
    assert_allclose(result.second, pairs, atol=tolerance, rtol=0)
    group = [shares[0,] + shares[2,] + shares[0, 2], 1 - shares[1,]]
    assert_allclose(result.groups.loc["g", ["first", "total"]], group, atol=tolerance, rtol=0)
    effects = [sum(v / len(u) for u, v in shares.items() if k in u) for k in range(3)]
    assert_allclose(
        sepfit.shapley(model), effects, atol=tolerance * (1 if result.method == "contraction" else 5), rtol=0
    )
    return result


@pytest.mark.parametrize("kinds", [*([kind] for kind in KINDS), KINDS, ["dense", "dense", "diagonal"]], ids="+".join)
@pytest.mark.parametrize("offset", ["none", "beside", "inside"])
def test_contraction_agrees_with_quadrature(rng, kinds, offset):
    trains, weights = [random_train(rng, kind) for kind in kinds], list(rng.normal(size=len(kinds)))
    plain = surrogate_of(trains, weights=weights)
    large = 1e8 * math.sqrt(plain.variance())
    if offset == "inside":
        trains, weights = [*trains, constant(large, 3)], [*weights, 1.0]
    model = surrogate_of(trains, weights=weights, offset=large * (offset == "beside"))
    assert assert_matches(model, anova_by_quadrature(plain), 1e-10).method == "contraction"


def test_large_constant_within_one_train():
    train = add(constant(1e8, 3), additive([Legendre(1)] * 3, [[1e8, 1], [0, 2], [0, 0]]))
    assert_allclose(sepfit.sobol(surrogate_of([train])).total, [0.2, 0.8, 0], atol=1e-12)


def test_sampling_agrees_with_contraction(rng):
    model = surrogate_of([random_train(rng, "dense", bases=[Legendre(2)])])
    sampled = Sampled(model.response, JointLaw.independent(model.space), np.ones((1, 1)), 0.0)
    assert_allclose(sampled.total().ravel() / model.variance(), sepfit.sobol(model).total, atol=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
def test_logarithmic_output_is_answered_in_its_own_units(rng, sign):
    trains = [
        additive([Legendre(1)] * 3, [[0, 0.5], [0, 0.3], [0, 0.2]]),
        random_train(rng, "dense", bases=[Legendre(2)]),
    ]
    model = surrogate_of(trains, weights=[1, 0.01], transform=OutputTransform(sign, 3.0, 50.0))
    result = assert_matches(model, anova_by_quadrature(model), 2e-4)
    assert result.method == "quasi-Monte Carlo"
    assert 0 < result.sampling_error < 1e-4


@pytest.mark.parametrize("kernel", ["gaussian", "spectral", "matern"])
def test_kernel_model_whose_weights_cancel(kernel):
    x, y, *_ = sample(lambda a, b, c: np.exp(a / 2) * (2 + b) + c**2, 3, 150)
    model = sepfit.ProductKernelRegressor(kernel, inputs=[(-1, 1)] * 3).fit(x, y).surrogate_
    assert_matches(model, anova_by_quadrature(model), 3e-4)
    points, weights = tensor_grid(3)
    assert model.variance() == pytest.approx(np.cov(model(points), aweights=weights, ddof=0), rel=1e-4)


def test_trains_in_orders_too_far_apart_are_sampled(rng):
    trains = [random_train(rng, "dense", 14, 4, [Legendre(2)]) for _ in range(2)]
    assert sepfit.sobol(surrogate_of(trains)).method == "quasi-Monte Carlo"


@pytest.fixture(scope="module")
def wavy():
    return fitted(ishigami, ISHIGAMI_INPUTS, 200, sepfit.AutoRegressor, declare=False)


def test_ishigami(wavy):
    result = sepfit.sobol(wavy)
    assert list(result.first.index) == ["a", "b", "c"]
    assert_allclose([result.first, result.total], [ISHIGAMI_FIRST, ISHIGAMI_TOTAL], atol=0.002)
    assert result.second.loc["c", "a"] == pytest.approx(ISHIGAMI_TOTAL[2], abs=0.002)
    assert [bound.loc["a", "c"] for bound in result.second_interval] == pytest.approx(
        [ISHIGAMI_TOTAL[2]] * 2, abs=0.004
    )
    assert "<table" in result._repr_html_()


def test_components_are_the_closed_forms(wavy):
    parts, x = sepfit.anova(wavy, inputs=ISHIGAMI_INPUTS), np.linspace(-3, 3, 5)
    assert parts.mean == pytest.approx(3.5, abs=1e-3)
    assert_allclose(parts.main("b")(x), 7 * np.sin(x) ** 2 - 3.5, atol=2e-3)
    expected = 0.1 * np.sin(x)[:, None] * (x**4 - np.pi**4 / 5)
    assert_allclose(parts.pair("a", "c")(x[:, None], x), expected, atol=5e-3)


def test_components_of_a_logarithmic_output():
    model = surrogate_of([additive([Legendre(1)] * 2, [[0, 3**-0.5]] * 2)], transform=OutputTransform(1, 0.0, 9.0))
    parts, mean = sepfit.anova(model), np.sinh(1)
    assert parts.main("x1")(0.5) == pytest.approx((np.exp(0.5) - mean) * mean, abs=1e-4)
    assert parts.pair("x1", "x2")(0.5, -1) == pytest.approx((np.exp(0.5) - mean) * (np.exp(-1) - mean), abs=1e-4)


def test_other_laws_at_the_call():
    model = fitted(lambda a, b, c: a + 2 * b + 0 * c, dict.fromkeys("abc", (-4, 4)), 30)
    result = sepfit.sobol(model, inputs={"a": stats.norm(0, 1), "b": (0, 3)})
    assert_allclose(result.first, [0.25, 0.75, 0], atol=1e-4)
    assert_allclose(sepfit.sobol(model, inputs={"b": 1.0}).total, [1, 0, 0], atol=1e-6)
    with pytest.raises(InputError, match="law of 'a' lies beyond its runs"):
        sepfit.sobol(model, inputs={"a": (3, 9)})


def test_row_order_and_units_change_nothing():
    x, y, *_ = sample(lambda a, b, c: np.exp(a) * b + 0 * c, 3, 50, noise=0.05)
    first = sepfit.sobol(sepfit.FunctionTrainRegressor(random_state=0).fit(x, y))
    other = sepfit.sobol(
        sepfit.FunctionTrainRegressor(random_state=0).fit(x[::-1] * [1e-9, 1e6, 1] + [0, 1e7, 5], 1e-6 * y[::-1] + 1)
    )
    assert_allclose(other.total, first.total, atol=1e-6)
    assert_allclose(other.total_interval, first.total_interval, atol=1e-6)
    assert 0 <= first.total["x3"] < 0.003


def test_constant_and_unpredictable_outputs(rng):
    x = rng.random((40, 2))
    outputs = pd.DataFrame({"one": np.sin(9 * x[:, 0]) ** 2 + np.cos(9 * x[:, 0]) ** 2, "noise": rng.normal(size=40)})
    result = sepfit.sobol(sepfit.FunctionTrainRegressor(random_state=0).fit(x, outputs))
    assert result.constant.tolist() == [True, False]
    assert result.total["one"].tolist() == [0, 0]
    assert result.error["noise"] > 0.9
    assert np.all(result.total_interval["noise"].diff(axis=1)["high"] > 0.8)
    assert "'noise' is" in " ".join(result.notes)


def test_intervals_cover_on_noisy_fits():
    truth, hits, widths = np.concatenate([ISHIGAMI_FIRST, ISHIGAMI_TOTAL]), [], []
    for seed in range(6):
        result = sepfit.sobol(fitted(ishigami, ISHIGAMI_INPUTS, 150, sepfit.ProductKernelRegressor, 0.1, seed))
        low, high = np.vstack([result.first_interval, result.total_interval]).T
        hits.append((low <= truth) & (truth <= high))
        widths.append(high - low)
    assert np.mean(hits) >= 0.85
    assert np.max(widths) < 0.15


@pytest.fixture
def linked(rng):
    frame = pd.DataFrame(rng.random((200, 3)), columns=["a", "b", "c"])
    return frame.assign(b=frame.a + 0.02 * frame.b)


def test_dependent_inputs_count_as_one(linked):
    y = linked.a + linked.b + 2 * linked.c
    model = sepfit.FunctionTrainRegressor(random_state=0).fit(linked, y)
    result, share = sepfit.sobol(model), (linked.a + linked.b).var(ddof=0)
    assert list(result.first.index) == ["a + b", "c"]
    assert result.total["a + b"] == pytest.approx(share / (share + np.ptp(linked.c) ** 2 / 3), abs=0.005)
    assert sepfit.propagate(model).std == pytest.approx(y.std(), rel=0.1)
    for options, message in [
        ({"inputs": {"a": (0, 1), "b": (0, 1)}}, "contradict independent laws for 'a', 'b'"),
        ({"inputs": {"a": (0, 1)}}, "all of them, or for none"),
        ({"groups": [["a", "c"]]}, "splits 'a', 'b'"),
    ]:
        with pytest.raises(InputError, match=message):
            sepfit.sobol(model, **options)


@pytest.mark.parametrize("pattern", ["shares", "parabola", "ring"])
def test_inputs_that_are_all_dependent_are_refused(rng, pattern):
    t = rng.uniform(-1, 1, 100)
    x = {
        "shares": rng.dirichlet(np.ones(5), 100),
        "parabola": np.c_[t, t**2],
        "ring": np.c_[np.cos(np.pi * t), np.sin(np.pi * t)],
    }[pattern]
    with pytest.raises(InputError, match=r"'x1', 'x2'.* all depend on each other"):
        sepfit.sobol(sepfit.SparsePGD(1, max_modes=1).fit(x, x[:, 0]))


@pytest.mark.parametrize(
    ("method", "options"), [("lhs", {"runs": 12}), ("cross", {"runs": 41}), ("smolyak", {"level": 4})]
)
@pytest.mark.parametrize("count", [2, 5])
def test_designs_are_not_taken_for_dependent(method, options, count):
    x = sepfit.design([(0, 1)] * count, method=method, random_state=0, **options)
    assert len(sepfit.sobol(sepfit.SparsePGD(1, max_modes=1).fit(x, x.x1)).first) == count


@pytest.mark.parametrize("law", [(0, 10), stats.norm(5, 1), stats.norm(0.5, 0.001)])
def test_declared_law_that_the_runs_contradict(rng, law):
    x = rng.random((60, 2))
    with pytest.raises(InputError, match=r"contradict.*'x1'"):
        sepfit.sobol(sepfit.SparsePGD(1, max_modes=1, inputs=[law, None]).fit(x, x.sum(axis=1)))


def test_a_model_without_its_runs_is_still_answered(wavy):
    bare = replace(wavy.surrogate_, history=None, uncertainty=())
    assert_allclose(sepfit.sobol(bare).first, sepfit.sobol(wavy).first)
