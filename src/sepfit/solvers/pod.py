"""Proper orthogonal decomposition of a field's runs, a bounded number of columns at a time."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sepfit._types import Floats, Integers

_CHUNK_NUMBERS = 1 << 21
# The weight of each value's own scale beside the common one. It keeps values in other units from being lost.
_OWN_SCALE = 0.1
# With more runs than this, modes leave out about as much of a new run as of their own.
_MANY_RUNS = 1000
_FOLDS = 10


class Snapshots:
    """The runs of a field, and their modes from the strongest to the weakest.

    Parameters
    ----------
    table : ndarray of shape (runs, values)
        Of any float type. It is never copied whole.
    rows : ndarray
        The runs to use.
    """

    def __init__(self, table: Floats, rows: Integers) -> None:
        self.table, self.rows = table, rows
        self.mean, self.variances = np.zeros((2, table.shape[1]))
        for columns, part in self._centred():
            first = part[0].copy()  # taken apart, so that a constant has no variance
            part -= first
            self.mean[columns], self.variances[columns] = first + part.mean(axis=0), part.var(axis=0)
        # Values that differ by round-off, in themselves or beside the rest, have no scale of their own.
        least = np.maximum((1e3 * np.finfo(table.dtype).eps * self.mean) ** 2, 1e-26 * self.variances.max())
        own = np.where(self.variances > least, _OWN_SCALE / np.maximum(self.variances, 1e-300), 0.0)
        self.scales = np.sqrt((1 / (self.variances.mean() or 1.0) + own) / len(self.mean))
        if len(rows) <= len(self.mean):
            strengths, directions = np.linalg.eigh(self._gram)
        else:
            directions, roots, _ = np.linalg.svd((table[rows] - self.mean) * self.scales, full_matrices=False)
            strengths, directions = roots[::-1] ** 2, directions[:, ::-1]
        count = max(int((strengths > 1e-14 * strengths[-1]).sum()), 1)
        directions = directions[:, ::-1][:, :count]
        signs = np.sign(np.take_along_axis(directions, np.abs(directions).argmax(axis=0)[None], 0))
        self.energies = strengths[::-1][:count].clip(0) / len(rows)
        self.coefficients = directions * signs * np.sqrt(len(rows)) * (self.energies > 0)  # of variance one

    def modes(self, count: int) -> Floats:
        """Return the first modes, as (count, values)."""
        weights = self.coefficients[:, :count].T / len(self.rows)
        return np.hstack([weights @ part for _, part in self._centred()])

    def remainder(self, modes: Floats) -> Floats:
        """Return the variance at each point of what the modes leave out of a run that they have not seen."""
        count, total = len(modes), len(self.rows)
        if total > _MANY_RUNS:
            return np.maximum(self.variances - (modes**2).sum(axis=0), 0.0)
        # Row k combines the runs into what is left of run k by the modes of the other folds.
        operator, order = np.eye(total), np.argsort(self.coefficients[:, 0])
        for held in (order[first::_FOLDS] for first in range(min(_FOLDS, total))):
            centring = np.eye(total) - np.isin(np.arange(total), held, invert=True) / (total - len(held))
            known = np.delete(centring, held, axis=0)
            strengths, directions = np.linalg.eigh(known @ self._gram @ known.T)
            kept = np.flatnonzero(strengths > 1e-14 * strengths[-1] + 1e-300)[-count:]
            spanned = (directions[:, kept] / np.sqrt(strengths[kept])).T @ known
            operator[held] = centring[held] - centring[held] @ self._gram @ spanned.T @ spanned
        return np.concatenate([((operator @ part) ** 2).mean(axis=0) for _, part in self._centred()])

    @cached_property
    def _gram(self) -> Floats:
        gram = np.zeros((len(self.rows), len(self.rows)))
        for columns, part in self._centred():
            part *= self.scales[columns]
            gram += part @ part.T
        return gram

    def _centred(self) -> Iterator[tuple[slice, Floats]]:
        step = _CHUNK_NUMBERS // len(self.rows) + 1
        for start in range(0, len(self.mean), step):
            columns = slice(start, start + step)
            yield columns, self.table[self.rows, columns] - self.mean[columns]
