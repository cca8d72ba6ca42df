"""Re-compacting a PGD model into fewer modes."""

from collections.abc import Sequence

import numpy as np

from sepfit._types import Floats
from sepfit.bases.spans import whitening
from sepfit.errors import InputError
from sepfit.train.cores import DiagonalCore
from sepfit.train.rounding import Measures, measure_of
from sepfit.train.train import Train

_SWEEPS = 300


def compact(train: Train, tolerance: float, measures: Measures = None) -> Train:
    """Approximate a train of diagonal cores by one with fewer modes, using exact inner products.

    Parameters
    ----------
    train : Train
        A PGD model.
    tolerance : float
        The largest L2 error, as a share of the train's L2 norm. Round-off hides errors below 1e-7.
    measures : sequence of Measure, optional
        The law of each input; uniform by default.

    Returns
    -------
    Train
        The first approximation within the tolerance, or the train itself if there is none.
    """
    cores = [core for core in train.cores if isinstance(core, DiagonalCore)]
    if len(cores) < len(train.cores):
        raise InputError("Only a train of diagonal cores can be compacted. Use round_train for others.")
    maps = [whitening(core.basis, measure_of(measures, k)) for k, core in zip(train.order, cores, strict=True)]
    target = [core.coefficients @ forward.T for core, (forward, _) in zip(cores, maps, strict=True)]
    energy, rng = _overlaps(target, target).prod(axis=0).sum(), np.random.default_rng(0)
    factors: list[Floats] = [np.empty((0, factor.shape[1])) for factor in target]
    while energy > 0 and (modes := len(factors[0]) + 1 + len(factors[0]) // 8) < train.ranks[0]:
        factors = [np.vstack([old, rng.standard_normal((modes - len(old), old.shape[1]))]) for old in factors]
        if _alternate(factors, target, energy, tolerance**2 * energy):
            parts = zip(cores, factors, maps, strict=True)
            return Train([DiagonalCore(core.basis, factor @ back.T) for core, factor, (_, back) in parts], train.order)
    return train


def _overlaps(first: Sequence[Floats], second: Sequence[Floats]) -> Floats:
    return np.array([left @ right.T for left, right in zip(first, second, strict=True)])


def _alternate(factors: list[Floats], target: Sequence[Floats], energy: float, allowed: float) -> bool:
    """Improve the factors in place, and say whether their squared error fell to what is allowed."""
    own, cross, error = _overlaps(factors, factors), _overlaps(factors, target), np.inf
    for _ in range(_SWEEPS):
        for k in range(len(factors)):
            own[k], cross[k] = 1.0, 1.0
            factors[k] = np.linalg.lstsq(own.prod(axis=0), cross.prod(axis=0) @ target[k], rcond=1e-13)[0]
            if k < len(factors) - 1:
                factors[k] /= np.linalg.norm(factors[k], axis=1, keepdims=True) + 1e-300
            own[k], cross[k] = factors[k] @ factors[k].T, factors[k] @ target[k].T
        products = own.prod(axis=0)
        rounding = 1e-15 * np.abs(products).sum()
        before, error = error, energy - 2 * cross.prod(axis=0).sum() + products.sum() + rounding
        if error <= allowed or error > 0.9995 * before:
            break
    return bool(error <= allowed)
