"""To and from the plain arrays that other tensor libraries use."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sepfit._types import Floats
from sepfit.bases import Basis, Chebyshev
from sepfit.bases.spans import conversion
from sepfit.errors import InputError
from sepfit.train.cores import DenseCore, DiagonalCore
from sepfit.train.rounding import dense_cores, reorder
from sepfit.train.train import Train


def to_arrays(train: Train, bases: Sequence[Basis] | None = None) -> list[Floats]:
    """Return the tensor-train cores of a train's coefficients, in the order of the inputs.

    Parameters
    ----------
    train : Train
        The function.
    bases : sequence of Basis, optional
        The basis of each input. By default Chebyshev polynomials, as teneva uses, of a degree that is enough.

    Returns
    -------
    list of ndarray of shape (left rank, basis size, right rank)
        The cores, with outer ranks of one.
    """
    arrays: list[Floats] = []
    probes = np.linspace(-1, 1, 257)
    for column, core in enumerate(dense_cores(reorder(train, range(len(train.cores))))):
        target = Chebyshev(core.basis.resolution) if bases is None else bases[column]
        change, values = conversion(core.basis, target), core.basis.values(probes)
        loss = (target.values(probes) @ change - values) @ core.coefficients
        if np.abs(loss).max() > 1e-8 * np.abs(values @ core.coefficients).max():
            raise InputError(f"bases: {target} cannot hold the functions of input {column}, in {core.basis}.")
        arrays.append(change @ core.coefficients)
    return arrays


def from_arrays(arrays: Sequence[ArrayLike], bases: Sequence[Basis] | None = None) -> Train:
    """Return the train whose coefficients are these tensor-train cores.

    Parameters
    ----------
    arrays : sequence of array-like of shape (left rank, basis size, right rank)
        One core for each input.
    bases : sequence of Basis, optional
        The basis of each input; Chebyshev polynomials by default.

    Returns
    -------
    Train
        A train with dense cores.
    """
    cores = [np.atleast_3d(array) for array in arrays]
    bases = bases or [Chebyshev(core.shape[1] - 1) for core in cores]
    return Train([DenseCore(basis, core) for basis, core in zip(bases, cores, strict=True)])


def from_cp(factors: Sequence[ArrayLike], bases: Sequence[Basis] | None = None, weights: ArrayLike = 1.0) -> Train:
    """Return the train whose coefficients are a canonical (CP) tensor.

    Parameters
    ----------
    factors : sequence of array-like of shape (basis size, modes)
        One matrix for each input.
    bases : sequence of Basis, optional
        The basis of each input; Chebyshev polynomials by default.
    weights : array-like of shape (modes,), default 1
        The weight of each mode.

    Returns
    -------
    Train
        A train with diagonal cores.
    """
    matrices = [np.asarray(factor, dtype=np.float64) for factor in factors]
    matrices[0] = matrices[0] * np.asarray(weights)
    bases = bases or [Chebyshev(len(matrix) - 1) for matrix in matrices]
    return Train([DiagonalCore(basis, matrix.T) for basis, matrix in zip(bases, matrices, strict=True)])
