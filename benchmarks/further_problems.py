"""Functions beyond the main suite: other laws, two inputs, and shapes that are not of low rank.

FURTHER prompted the detection of normal and lognormal inputs. Nothing was tuned on FRESH.
"""

import numpy as np
from problems import SYMMETRIC, UNIT, Problem
from scipy import stats


def lognormal(median, spread):
    return stats.lognorm(spread, scale=median)


def branin(a, b):
    return (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def currin(a, b):
    return -np.expm1(-1 / (2 * b)) * np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)


def two_bumps(a, b):
    return np.exp(-12 * ((a - 0.3) ** 2 + (b - 0.35) ** 2)) - 0.6 * np.exp(-25 * ((a - 0.75) ** 2 + (b - 0.7) ** 2))


def beam_tip(modulus, sideways, down, width, height):
    return 4e6 / (modulus * width * height) * np.hypot(down / height**2, sideways / width**2)


def oscillator(mass, first, second, strength, force, duration):
    frequency = np.sqrt((first + second) / mass)
    return 3 * strength - np.abs(2 * force / (mass * frequency**2) * np.sin(frequency * duration / 2))


def short_column(width, height, strength, moment, force):
    return 1 - 4 * moment / (width * height**2 * strength) - (force / (width * height * strength)) ** 2


def river_level(flow, friction, downstream, upstream, length, width):
    return downstream + (flow / (width * friction * np.sqrt((upstream - downstream) / length))) ** 0.6


def dette(a, b, c):
    return 4 * (a - 2 + 8 * b - 8 * b**2) ** 2 + (3 - 4 * b) ** 2 + 16 * np.sqrt(c + 1) * (2 * c - 1) ** 2


def rlc_current(voltage, resistance, frequency, inductance, capacitance):
    return voltage / np.hypot(resistance, frequency * inductance - 1 / (frequency * capacitance))


FURTHER = {
    "branin": Problem(branin, [(-5, 10), (0, 15)], 40),
    "currin": Problem(currin, UNIT * 2, 40),
    "two-bumps": Problem(two_bumps, UNIT * 2, 80),
    "beam-tip": Problem(
        beam_tip,
        [stats.norm(2.9e7, 1.45e6), stats.norm(500, 100), stats.norm(1000, 100), (2, 4), (2, 4)],
        100,
    ),
    "oscillator": Problem(
        oscillator,
        [stats.norm(*pair) for pair in ((1, 0.05), (1, 0.1), (0.1, 0.01), (0.5, 0.05), (1, 0.2), (1, 0.2))],
        100,
    ),
    "short-column": Problem(
        short_column, [(5, 15), (15, 25), lognormal(5, 0.1), stats.norm(2000, 400), stats.norm(500, 100)], 120
    ),
    "river-level": Problem(
        river_level,
        [lognormal(1200, 0.4), lognormal(30, 0.2), (49, 51), (54, 56), (4990, 5010), (295, 305)],
        100,
    ),
    "dette": Problem(dette, UNIT * 3, 60),
    "rlc-current": Problem(rlc_current, [(1, 2), (20, 60), (200, 600), (0.05, 0.15), (4e-5, 1e-4)], 150),
    "ridge": Problem(lambda *x: np.tanh(np.array([1.0, -0.8, 0.6, 0.5, -0.3, 0.2]) @ np.array(x)), SYMMETRIC * 6, 150),
    "distance": Problem(lambda *x: np.sqrt(((np.array(x) - 0.3) ** 2).sum(axis=0)), UNIT * 4, 120),
}


def camel(a, b):
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def buckling_margin(modulus, outer, wall, length, load):
    return np.pi**3 * modulus * (outer**4 - (outer - 2 * wall) ** 4) / (64 * length**2) - load


def pipe_friction(speed, diameter, roughness, viscosity):
    return 0.25 / np.log10(roughness / (3.7 * diameter) + 5.74 / (speed * diameter / viscosity) ** 0.9) ** 2


def fin_efficiency(transfer, conductivity, thickness, length):
    reach = length * np.sqrt(2 * transfer / (conductivity * thickness))
    return np.tanh(reach) / reach


def conversion(rate, energy, temperature, time, feed):
    damkoehler = rate * np.exp(-energy * (1 / temperature - 1 / 350)) * time * feed
    return 1 - (np.sqrt(1 + 4 * damkoehler) - 1) / (2 * damkoehler)


def projectile(speed, angle, height, gravity):
    up = speed * np.sin(angle)
    return speed * np.cos(angle) * (up + np.sqrt(up**2 + 2 * gravity * height)) / gravity


FRESH = {
    "camel": Problem(camel, [(-2, 2), (-1, 1)], 50),
    "damped-wave": Problem(lambda a, b: np.exp(-a * b / 4) * np.cos(b * np.sqrt(1 + a)), [(0, 2), (0, 6)], 60),
    "front": Problem(lambda a, b: np.arctan(6 * (b - 0.5 - 0.2 * np.sin(3 * a))), UNIT * 2, 80),
    "buckling": Problem(
        buckling_margin,
        [lognormal(2e5, 0.05), stats.norm(60, 2), stats.norm(4, 0.3), (1500, 3000), lognormal(5e4, 0.3)],
        100,
    ),
    "pipe-friction": Problem(
        pipe_friction, [lognormal(2, 0.5), (0.02, 0.2), lognormal(1e-4, 0.6), stats.norm(1e-6, 1e-7)], 100
    ),
    "fin": Problem(fin_efficiency, [lognormal(50, 0.4), stats.norm(200, 20), (1e-3, 4e-3), (0.02, 0.1)], 80),
    "reactor": Problem(conversion, [lognormal(0.5, 0.3), stats.norm(6000, 300), (320, 380), (1, 10), (0.5, 2)], 120),
    "projectile": Problem(projectile, [(10, 40), (0.1, 1.3), (0, 20), stats.norm(9.81, 0.02)], 80),
    "soft-maximum": Problem(lambda *x: np.log(np.exp(3 * np.array(x)).sum(axis=0)), UNIT * 6, 150),
    "tilted-bump": Problem(
        lambda a, b, c, d: np.exp(-((a + b) ** 2) - (b - c) ** 2 / 2 - (c + d) ** 2 / 3), SYMMETRIC * 4, 150
    ),
}
