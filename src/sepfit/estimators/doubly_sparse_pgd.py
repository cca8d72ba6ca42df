"""Sparse PGD that identifies a few terms of a rich basis."""

from dataclasses import replace
from typing import Any

import numpy as np

from sepfit._types import Flags, Floats
from sepfit.errors import InputError, listing
from sepfit.estimators.basis_choice import MOST_DEGREE, choose_bases, features_of
from sepfit.estimators.sparse_pgd import SparsePGD
from sepfit.parameters import per_input, whole
from sepfit.solvers.features import Features, natural_features
from sepfit.solvers.greedy import Path, scan_inputs
from sepfit.solvers.refined_pgd import find_sparse_inputs
from sepfit.solvers.task import Outcome, Task


class DoublySparsePGD(SparsePGD):
    """Doubly sparse PGD (s²-PGD): a lasso picks a few terms of a rich basis in some inputs.

    The terms are those of the fitted range, so declare the true bounds in ``inputs`` where you know them.

    Parameters
    ----------
    degree, max_modes, refine
        As for `SparsePGD`; ``degree`` is for the inputs that are not sparse.
    basis : str or Basis, or a list or dict of them, default "chebyshev"
        As for `FunctionTrainRegressor`.
    sparse_inputs : list of str or int, or "auto", default "auto"
        The sparse inputs, by name or 0-based position. "auto" scans for them.
    sparse_degree : int, or a list or dict of them, default 8
        The degree of their basis.
    max_nonzero : int or None, or a list or dict of them, default 4
        The most terms that a sparse input may have in one mode.
    fit_intercept, compact, inputs, random_state, n_jobs
        As for `SparsePGD`.

    Attributes
    ----------
    surrogate_, n_modes_
        As for `SparsePGD`.
    sparse_inputs_ : list of str
        The inputs that were taken as sparse.
    support_ : dict of str to list of int
        For each of them, the basis functions that some mode uses.
    """

    method = "doubly-sparse-pgd"

    def __init__(
        self,
        degree: Any = 4,
        basis: Any = "chebyshev",
        max_modes: int = 100,
        refine: bool = True,
        sparse_inputs: Any = "auto",
        sparse_degree: Any = 8,
        max_nonzero: Any = 4,
        *,
        fit_intercept: bool = True,
        compact: float | None = None,
        inputs: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            degree,
            basis,
            max_modes,
            refine,
            fit_intercept=fit_intercept,
            compact=compact,
            inputs=inputs,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.sparse_inputs = sparse_inputs
        self.sparse_degree = sparse_degree
        self.max_nonzero = max_nonzero

    def _solve(self, task: Task) -> Outcome:
        names, plain, base = task.space.names, self._features(task), self._method(task)
        degrees = [
            whole("sparse_degree", item, 1, MOST_DEGREE)
            for item in per_input("sparse_degree", self.sparse_degree, names, 8)
        ]
        limits: Floats = np.array(
            [
                whole("max_nonzero", item, 1, 1000, [None]) or np.inf
                for item in per_input("max_nonzero", self.max_nonzero, names, 4)
            ],
            dtype=np.float64,
        )
        limits[task.space.is_categorical] = np.inf
        rich = [
            item if item.is_nominal else natural_features(item.basis, measure, item.size)
            for item, measure in zip(
                features_of(task, choose_bases(task, self.basis, degrees, 8)), task.space.inputs, strict=True
            )
        ]

        def mixed(sparse: Flags) -> list[Features]:
            return [pair[int(flag)] for *pair, flag in zip(plain, rich, sparse, strict=True)]

        def run(sparse: Flags, max_modes: int = base.max_modes) -> tuple[list[Features], Path]:
            method = replace(base, penalised=1.0 * sparse, sparse=sparse, max_nonzero=limits, max_modes=max_modes)
            return self._run(task, mixed(sparse), method)

        if not isinstance(self.sparse_inputs, str) or self.sparse_inputs != "auto":
            sparse = self._named_inputs(names)
        elif self.refine:
            sparse = find_sparse_inputs(task, lambda flags: task.split(mixed(flags)).runs, base, limits)
        else:
            sparse = scan_inputs(len(names), lambda flags: run(flags, min(base.max_modes, 4))[1].held_out.rmse)
        features, path = run(sparse)
        used = path.models[-1].factors[path.models[-1].amplitudes != 0].any(axis=0)
        support = {name: np.flatnonzero(used[k]).tolist() for k, name in enumerate(names) if sparse[k]}
        return self._outcome(task, features, path, sparse_inputs=list(support), support=support)

    def _named_inputs(self, names: tuple[str, ...]) -> Flags:
        if np.ndim(self.sparse_inputs) != 1:
            raise InputError(
                f"sparse_inputs must be 'auto' or a list of names or positions, not {self.sparse_inputs!r}."
            )
        flags = np.zeros(len(names), dtype=bool)
        for item in self.sparse_inputs:
            if item not in names and (isinstance(item, bool | float) or item not in range(len(names))):
                raise InputError(
                    f"sparse_inputs has {item!r}, but the inputs are {listing(names)}, at positions from 0."
                )
            flags[names.index(item) if item in names else item] = True
        return flags
