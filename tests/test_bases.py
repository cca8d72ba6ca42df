import math

import numpy as np
import pytest
from helpers import BASES
from numpy.testing import assert_allclose
from scipy import integrate, interpolate, special, stats

from sepfit import InputError
from sepfit.bases import BSpline, Chebyshev, Fourier, Gaussian, Hermite, Legendre
from sepfit.bases.spans import common_basis, conversion
from sepfit.solvers.features import graded_features
from sepfit.space import build_space

INSIDE = np.linspace(-1, 1, 77)
LAWS = [
    stats.uniform(2, 3),
    stats.norm(5, 2),
    stats.loguniform(1e-3, 10),
    stats.gamma(2.5),
    stats.triang(0.3),
]


def declared(law):
    return build_space(law.ppf([[0.3], [0.7]]), ["x"], [law]).inputs[0]


@pytest.mark.parametrize("basis", BASES, ids=repr)
class TestContract:
    def test_derivatives_match_finite_differences_inside_and_outside(self, basis):
        t = np.linspace(-3, 3, 100) + 1e-3
        assert_allclose(basis.derivatives(t), (basis.values(t + 1e-6) - basis.values(t - 1e-6)) / 2e-6, atol=1e-6)

    def test_continuation_is_smooth_bounded_and_not_zero(self, basis):
        for edge in (-1.0, 1.0):
            value, slope = basis.values(edge), basis.derivatives(edge)
            assert_allclose(basis.values(edge * (1 + 1e-9)), value, atol=1e-6)
            assert_allclose(basis.derivatives(edge * (1 + 1e-9)), slope, atol=1e-6)
            assert_allclose(basis.values(edge * 1e300), value + 2 * edge * slope)

    def test_span_holds_the_constant(self, basis):
        t = np.linspace(-2, 2, 50)
        assert_allclose(basis.values(t) @ conversion(Legendre(0), basis), 1, atol=1e-10)

    @pytest.mark.parametrize("law", LAWS, ids=lambda law: law.dist.name)
    def test_mean_and_gram_match_adaptive_quadrature(self, basis, law):
        item = declared(law)

        def moments(x):
            values = np.append(1, basis.values(item.to_reference(x)))
            return np.outer(values, values) * law.pdf(x)

        cuts = np.clip([*item.from_reference(np.linspace(-1, 1, 5)), 0.3], *law.support())
        truth = integrate.quad_vec(moments, *law.ppf([1e-15, 1 - 1e-15]), points=cuts, epsrel=1e-10)[0]
        assert_allclose(basis.mean(item), truth[0, 1:], atol=1e-8)
        assert_allclose(basis.gram(item), truth[1:, 1:], atol=1e-8)
        assert_allclose(basis.gram(item, centred=True), truth[1:, 1:] - np.outer(*[truth[0, 1:]] * 2), atol=1e-8)

    def test_graded_features_are_orthonormal_and_start_with_one(self, basis):
        item = declared(stats.uniform())
        features = graded_features(basis, item)
        assert features.size == basis.size
        assert_allclose(features.mixing.T @ basis.gram(item) @ features.mixing, np.eye(basis.size), atol=1e-8)
        assert_allclose(features.values(INSIDE)[:, 0], 1)

    @pytest.mark.parametrize("other", BASES, ids=repr)
    def test_common_basis_holds_both(self, basis, other):
        common, t = common_basis([basis, other]), np.linspace(-1.5, 1.5, 61)
        assert_allclose(common.values(t) @ conversion(basis, common), basis.values(t), atol=1e-8)


def test_values_match_their_definitions():
    k, t = np.arange(8), INSIDE[:, None]
    assert_allclose(Legendre(7).values(t), special.eval_legendre(k, t) * np.sqrt(2 * k + 1), atol=1e-12)
    assert_allclose(Chebyshev(7).values(t), np.cos(k * np.arccos(t)), atol=1e-12)
    assert_allclose(
        Hermite(7, 3).values(t),
        special.eval_hermitenorm(k, 3 * t) / np.sqrt(special.factorial(k)),
        atol=1e-12,
    )
    waves = [math.sqrt(2) * wave(n * np.pi * t) for n in (1, 2) for wave in (np.cos, np.sin)]
    assert_allclose(Fourier(2).values(t), np.hstack([1 + 0 * t, *waves]), atol=1e-12)
    assert_allclose(Gaussian((-0.2, 0.5), 0.3).values(t)[:, 1:], np.exp(-((t - [-0.2, 0.5]) ** 2) / 0.18))


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_splines_match_scipy(degree):
    knots = (-0.7, -0.1, 0.4, 0.45)
    truth = interpolate.BSpline.design_matrix(INSIDE, [-1] * (degree + 1) + [*knots] + [1] * (degree + 1), degree)
    assert_allclose(BSpline(knots, degree).values(INSIDE), truth.toarray(), atol=1e-13)


@pytest.mark.parametrize(
    "make", [lambda: Legendre(-1), lambda: Fourier(0), lambda: BSpline((0.5, 0.1)), lambda: Gaussian((0,), 0)]
)
def test_impossible_bases_are_refused(make):
    with pytest.raises(InputError):
        make()
