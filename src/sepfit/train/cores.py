"""Cores: matrices whose entries are functions of one input."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from sepfit._types import Floats, Integers
from sepfit.bases import Basis
from sepfit.bases.spans import common_basis, conversion
from sepfit.errors import InputError


def frozen_copy(array: Floats | Integers, dtype: type = np.float64) -> Floats:
    """Return a read-only copy, so that a model cannot change under its compiled form."""
    copy: Floats = np.array(array, dtype=dtype, order="C")
    copy.flags.writeable = False
    return copy


@dataclass(frozen=True, eq=False)
class Block:
    """Entries of a core that share a basis.

    Parameters
    ----------
    basis : Basis
        The functions that the entries combine.
    rows, columns : ndarray of shape (entries,)
        Where each entry stands. Entries in the same place add up.
    coefficients : ndarray of shape (entries, basis.size)
        The weights of the basis functions.
    """

    basis: Basis
    rows: Integers
    columns: Integers
    coefficients: Floats

    def __post_init__(self) -> None:
        for name, dtype in (("rows", np.int64), ("columns", np.int64), ("coefficients", np.float64)):
            object.__setattr__(self, name, frozen_copy(getattr(self, name), dtype))
        entries = (len(self.coefficients),)
        if not self.rows.shape == self.columns.shape == entries or self.coefficients.shape[1:] != (self.basis.size,):
            raise InputError("A block needs a row, a column and basis.size coefficients for each entry.")


class Core(ABC):
    """A matrix-valued function of one input."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The ranks on the left and on the right."""

    @property
    @abstractmethod
    def blocks(self) -> tuple[Block, ...]:
        """The entries that are stored."""

    @abstractmethod
    def with_parameters(self, parameters: Floats) -> "Core":
        """Return the same structure with other coefficients, in the order of `parameters`."""

    @property
    def parameters(self) -> Floats:
        """All coefficients as one vector, entry after entry."""
        return np.concatenate([np.empty(0), *(block.coefficients.ravel() for block in self.blocks)])

    def dense(self) -> "DenseCore":
        """Return the same matrix with every entry stored, in one basis."""
        basis = common_basis([block.basis for block in self.blocks])
        entries = np.zeros((*self.shape, basis.size))
        for block in self.blocks:
            np.add.at(entries, (block.rows, block.columns), block.coefficients @ conversion(block.basis, basis).T)
        return DenseCore(basis, entries.transpose(0, 2, 1))


@dataclass(frozen=True, eq=False)
class DenseCore(Core):
    """A core that stores every entry, as in a tensor train.

    Parameters
    ----------
    basis : Basis
        The functions that the entries combine.
    coefficients : ndarray of shape (left rank, basis.size, right rank)
        Their weights.
    """

    basis: Basis
    coefficients: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "coefficients", frozen_copy(self.coefficients))
        if self.coefficients.ndim != 3 or self.coefficients.shape[1] != self.basis.size:
            raise InputError(
                f"A dense core needs the shape (left, {self.basis.size}, right), not {self.coefficients.shape}."
            )

    @property
    def shape(self) -> tuple[int, int]:
        """The ranks on the left and on the right."""
        return self.coefficients.shape[0], self.coefficients.shape[2]

    @property
    def blocks(self) -> tuple[Block, ...]:
        """All entries, row after row."""
        rows, columns = np.indices(self.shape).reshape(2, -1)
        entries = self.coefficients.transpose(0, 2, 1).reshape(-1, self.basis.size)
        return (Block(self.basis, rows, columns, entries),)

    def with_parameters(self, parameters: Floats) -> "DenseCore":
        """Return the same structure with other coefficients, in the order of `parameters`."""
        return DenseCore(self.basis, parameters.reshape(*self.shape, -1).transpose(0, 2, 1))

    def dense(self) -> "DenseCore":
        """Return this core."""
        return self


@dataclass(frozen=True, eq=False)
class DiagonalCore(Core):
    """One factor for each mode of a PGD (CP) model.

    Parameters
    ----------
    basis : Basis
        The functions that the factors combine.
    coefficients : ndarray of shape (modes, basis.size)
        Their weights.
    """

    basis: Basis
    coefficients: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "coefficients", frozen_copy(self.coefficients))
        if self.coefficients.shape[1:] != (self.basis.size,):
            raise InputError(
                f"A diagonal core needs the shape (modes, {self.basis.size}), not {self.coefficients.shape}."
            )

    @property
    def shape(self) -> tuple[int, int]:
        """The number of modes, twice."""
        return len(self.coefficients), len(self.coefficients)

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The diagonal."""
        modes = np.arange(len(self.coefficients))
        return (Block(self.basis, modes, modes, self.coefficients),)

    def with_parameters(self, parameters: Floats) -> "DiagonalCore":
        """Return the same structure with other coefficients, in the order of `parameters`."""
        return DiagonalCore(self.basis, parameters.reshape(self.coefficients.shape))


@dataclass(frozen=True, eq=False)
class SparseCore(Core):
    """A core whose entries each have a basis of their own. A zero is absent; a constant is one number.

    Parameters
    ----------
    ranks : (int, int)
        The ranks on the left and on the right.
    groups : tuple of Block
        The entries, grouped by basis.
    """

    ranks: tuple[int, int]
    groups: tuple[Block, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", tuple(block for block in self.groups if len(block.rows)))
        for block in self.groups:
            for positions, rank in zip((block.rows, block.columns), self.ranks, strict=True):
                if positions.min() < 0 or positions.max() >= rank:
                    raise InputError(f"An entry lies outside its core of shape {self.ranks}.")

    @property
    def shape(self) -> tuple[int, int]:
        """The ranks on the left and on the right."""
        return self.ranks

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The entries that are stored."""
        return self.groups

    def with_parameters(self, parameters: Floats) -> "SparseCore":
        """Return the same structure with other coefficients, in the order of `parameters`."""
        pieces = np.split(parameters, np.cumsum([block.coefficients.size for block in self.groups]))
        return SparseCore(
            self.ranks,
            tuple(
                replace(block, coefficients=piece.reshape(block.coefficients.shape))
                for block, piece in zip(self.groups, pieces, strict=False)
            ),
        )
