"""Test functions with their laws and run counts, and seeded samples of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import eval_chebyt as chebyshev
from scipy.stats import qmc


@dataclass(frozen=True)
class Problem:
    """A function of columns; each law is ``(low, high)`` or a frozen SciPy law."""

    function: Callable
    laws: list
    runs: int

    def __call__(self, x):
        return self.function(*x.T)

    def from_unit(self, unit):
        laws = [stats.uniform(law[0], law[1] - law[0]) if isinstance(law, tuple) else law for law in self.laws]
        return np.column_stack([law.ppf(column) for law, column in zip(laws, unit.T, strict=True)])

    def training_set(self, seed, noise=0.0, runs=None, latin=True):
        rng = np.random.default_rng([seed, 1])
        shape = runs or self.runs, len(self.laws)
        x = self.from_unit(qmc.LatinHypercube(shape[1], rng=rng).random(shape[0]) if latin else rng.random(shape))
        y = self(x)
        return x, y + noise * y.std() * rng.standard_normal(len(y))

    def test_set(self, seed, count=4000):
        x = self.from_unit(np.random.default_rng([seed, 2]).random((count, len(self.laws))))
        return x, self(x)


def relative_error(truth, predicted):
    """RMSE over the standard deviation of the truth."""
    return float(np.sqrt(np.mean((truth - predicted) ** 2)) / truth.std())


def uncentred_error(truth, predicted):
    """The measure of both papers."""
    return float(np.linalg.norm(truth - predicted) / np.linalg.norm(truth))


def otl_circuit(rb1, rb2, rf, rc1, rc2, beta):
    base_voltage = 12 * rb2 / (rb1 + rb2)
    load = beta * (rc2 + 9)
    return ((base_voltage + 0.74) * load + 11.35 * rf + 0.74 * rf * load / rc1) / (load + rf)


def borehole(radius, reach, upper_flow, upper_head, lower_flow, lower_head, length, conductivity):
    log_ratio = np.log(reach / radius)
    resistance = 1 + 2 * length * upper_flow / (log_ratio * radius**2 * conductivity) + upper_flow / lower_flow
    return 2 * np.pi * upper_flow * (upper_head - lower_head) / (log_ratio * resistance)


def piston(mass, area, volume0, spring, pressure, ambient, gas):
    force = pressure * area + 19.62 * mass - spring * volume0 / area
    energy = pressure * volume0 * ambient / gas
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / volume**2))


def wing_weight(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * shape * pressure**0.006 * (load * gross) ** 0.49 + area * paint


def ishigami(x1, x2, x3):
    return np.sin(x1) * (1 + 0.1 * x3**4) + 7 * np.sin(x2) ** 2


def friedman(x1, x2, x3, x4, x5, *_inert):
    return 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5


def robot_arm(*x):
    return np.abs((np.array(x[4:]) * np.exp(1j * np.cumsum(x[:4], axis=0))).sum(axis=0))


def pgd_41(x1, x2, x3, x4, x5):
    return (8 * x1**3 - 6 * x1 - 0.5 * x2) ** 2 + (4 * x3**3 - 3 * x3 - 0.25 * x4) ** 2 + 0.1 * (2 * x5**2 - 1)


def _pgd_bracket(x3, x4, x5):
    return (np.sin(2 * x3) - 3.14) * np.log(3 * (x4 + 1.5)) * np.cos(x5) + np.exp(x4) * np.cosh(x3) * np.sinh(x5)


def pgd_42(x1, x2, *rest):
    return np.cos(x1 * x2) * _pgd_bracket(*rest)


def pgd_43(x1, x2, x3):
    return (np.sin(2 * x1) - 3.14) * chebyshev(5, x2) + np.exp(x3) * np.cosh(x1)


def pgd_44(x1, x2, *rest):
    return (chebyshev(5, x1) + 2 * x1) * (chebyshev(2, x2) + 2 * chebyshev(4, x2)) * _pgd_bracket(*rest)


def pgd_45(x1, x2, x3, x4, x5, x6, x7, x8):
    sparse = (3 * chebyshev(3, x1) + 2 * x1) * chebyshev(2, x2) * np.polyval([60, 48, 6, -6], x3)
    cubics = np.polyval([6, -9, -1, -2], x6) * np.polyval([-6, 9, 4, -2], x7) * np.polyval([-6, -4, 2, -2], x8)
    return sparse * (np.sin(2 * x4) - 3.14) * np.log(3 * (x5 + 1.5)) * cubics


def pgd_46(x, y):
    return -2 * np.cos(3 * x**1.75) + 10 * np.log(y - 0.6) ** 4 + 6 * np.cos(x) * (y - 0.3 * y**2)


def _genz_sum(x, total):
    weights = 1 / np.arange(1, len(x) + 1)
    return 1 + total * weights @ np.array(x) / weights.sum()


def sobol_g(*x):
    a = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])[:, None]
    return np.prod((np.abs(4 * np.array(x) - 2) + a) / (1 + a), axis=0)


UNIT, SYMMETRIC = [(0, 1)], [(-1, 1)]

SUITE = {
    "otl": Problem(otl_circuit, [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)], 100),
    "borehole": Problem(
        borehole,
        [
            (0.05, 0.15),
            (100, 5e4),
            (63070, 115600),
            (990, 1110),
            (63.1, 116),
            (700, 820),
            (1120, 1680),
            (9855, 12045),
        ],
        120,
    ),
    "piston": Problem(
        piston, [(30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)], 200
    ),
    "wing": Problem(
        wing_weight,
        [
            (150, 200),
            (220, 300),
            (6, 10),
            (-10, 10),
            (16, 45),
            (0.5, 1),
            (0.08, 0.18),
            (2.5, 6),
            (1700, 2500),
            (0.025, 0.08),
        ],
        150,
    ),
    "ishigami": Problem(ishigami, [(-np.pi, np.pi)] * 3, 120),
    "friedman": Problem(friedman, UNIT * 10, 200),
    "robot": Problem(robot_arm, [(0, 2 * np.pi)] * 4 + UNIT * 4, 500),
    "pgd-4.1": Problem(pgd_41, [(-0.51, 0.51)] * 5, 160),
    "pgd-4.2": Problem(pgd_42, SYMMETRIC * 5, 390),
    "pgd-4.4": Problem(pgd_44, SYMMETRIC * 5, 490),
    "oscillatory": Problem(lambda *x: np.cos(_genz_sum(x, 9)), UNIT * 20, 400),
    "corner-peak": Problem(lambda *x: _genz_sum(x, 1.85) ** -11.0, UNIT * 10, 300),
    "sobol-g": Problem(sobol_g, UNIT * 8, 300),
}
