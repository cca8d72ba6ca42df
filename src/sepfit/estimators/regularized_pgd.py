"""Sparse PGD under an elastic net."""

from dataclasses import replace
from typing import Any

import numpy as np

from sepfit.errors import InputError
from sepfit.estimators.outputs import SEARCH_RUNS
from sepfit.estimators.sparse_pgd import SparsePGD
from sepfit.parameters import choice, number, per_input
from sepfit.solvers.folds import make_folds
from sepfit.solvers.task import Outcome, Task


class RegularizedPGD(SparsePGD):
    """Regularised sparse PGD (rs-PGD): ridge, lasso or elastic net, chosen anew at every enrichment.

    Parameters
    ----------
    degree, basis, max_modes, refine
        As for `SparsePGD`. Refinement keeps the lasso's zeros unless the runs plainly contradict them.
    l1_ratio : float, list of float or "auto", default "auto"
        0 is ridge and 1 is lasso. A list is searched at every enrichment; "auto" is 0.1, 0.5 and 1.
    cv : int or float, default 5
        The number of folds, or the share of the runs to hold out.
    selection : {"min", "1se", "holdout"}, default "min"
        Take the penalty of least cross-validated error, the strongest within one standard error of that, or
        the best on one hold-out set.
    penalty_weight : float, list of float or "auto", default "auto"
        The weights to choose from, for a residual that is scaled to a mean square of one.
    input_penalties : float, or a list or dict of them, default 1
        What multiplies the weight in each input; 0 leaves an input unpenalised.
    fit_intercept, compact, inputs, random_state, n_jobs
        As for `SparsePGD`.

    Attributes
    ----------
    surrogate_, n_modes_
        As for `SparsePGD`.
    penalties_, l1_ratios_ : list of float
        The weight and the ratio that each enrichment chose.
    """

    method = "regularized-pgd"

    def __init__(
        self,
        degree: Any = 4,
        basis: Any = "auto",
        max_modes: int = 100,
        refine: bool = True,
        l1_ratio: Any = "auto",
        cv: float = 5,
        selection: str = "min",
        *,
        penalty_weight: Any = "auto",
        input_penalties: Any = 1.0,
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
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.selection = selection
        self.penalty_weight = penalty_weight
        self.input_penalties = input_penalties

    def _solve(self, task: Task) -> Outcome:
        selection = choice("selection", self.selection, ["min", "1se", "holdout"])
        is_share = isinstance(self.cv, float) and 0 < self.cv <= 0.5
        if not is_share and not (isinstance(self.cv, int | np.integer) and 2 <= self.cv <= 1000):
            raise InputError(f"cv must be 2 to 1000 folds, or a share of up to 0.5 to hold out, not {self.cv!r}.")
        if not task.folds_are_fixed:
            folds = make_folds(
                task.points, task.rng(), round(1 / self.cv) if is_share else int(self.cv), SEARCH_RUNS, True
            )
            task = replace(task, folds=folds[:1] if is_share or selection == "holdout" else folds)
        method = self._method(task)
        factors = per_input("input_penalties", self.input_penalties, task.space.names, 1.0)
        method = replace(
            method,
            penalised=np.array([number("input_penalties", factor, 0, 1e6) for factor in factors]),
            l1_ratios=_grid("l1_ratio", self.l1_ratio, 1, (0.1, 0.5, 1.0)),
            weights=_grid("penalty_weight", self.penalty_weight, 1e6, method.weights),
            one_standard_error=selection == "1se",
        )
        features, path = self._run(task, self._features(task), method)
        weights, ratios = ([penalty[k] for penalty in path.penalties] for k in (0, 1))
        return self._outcome(task, features, path, penalties=weights, l1_ratios=ratios)


def _grid(name: str, value: Any, most: float, automatic: tuple[float, ...]) -> tuple[float, ...]:
    if np.ndim(value) == 1 and len(value):
        return tuple(sorted(number(name, item, 0, most) for item in value))
    value = number(name, value, 0, most, ["auto"])
    return automatic if value == "auto" else (value,)
