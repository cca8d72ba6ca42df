"""The sparse PGD estimators of Sancarlos, Champaney, Cueto and Chinesta: s-PGD, rs-PGD and s²-PGD."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sepfit._types import Flags, Floats
from sepfit.bases import Fourier
from sepfit.bases.polynomial import Polynomial
from sepfit.errors import InputError, listing
from sepfit.estimators.base import SeparatedRegressor
from sepfit.estimators.basis_choice import MOST_DEGREE, choose_bases, features_of
from sepfit.estimators.outputs import SEARCH_RUNS
from sepfit.estimators.pgd_terms import formula, term_table
from sepfit.parameters import choice, number, per_input, whole
from sepfit.solvers.features import Features, in_bases, natural_features
from sepfit.solvers.folds import make_folds
from sepfit.solvers.greedy import Method, Path, greedy_path, scan_inputs
from sepfit.solvers.many_runs import polish_modes
from sepfit.solvers.refined_pgd import find_sparse_inputs, refined_path
from sepfit.solvers.task import Outcome, Task
from sepfit.train import compact, inner


class SparsePGD(SeparatedRegressor):
    """Sparse PGD (s-PGD): a sum of products of univariate functions, built one mode at a time.

    Parameters
    ----------
    degree : int, or a list or dict of them, default 4
        The ceiling of the adaptive degree; for other bases, of the number of harmonics, kernels or elements.
    basis : str or Basis, or a list or dict of them, default "auto"
        As for `FunctionTrainRegressor`.
    max_modes : int, default 100
        The most modes. Validation usually stops sooner.
    refine : bool, default True
        False is the paper's greedy algorithm. True adds restarts, and re-optimises all modes together.
    fit_intercept : bool, default True
        Whether the model has an offset. Without one, the result depends on where the output's zero lies.
    compact : float, optional
        Re-compact the modes into as few as keep this error, over the output's spread.
    inputs : list or dict, optional
        By position or by name: ``(low, high)`` or a frozen `scipy.stats` law. By default taken from the runs.
    random_state : int or Generator, optional
        The same seed gives the same model.
    n_jobs : int, optional
        How many outputs, or folds, joblib fits at once. It does not change the result.

    Attributes
    ----------
    surrogate_ : Surrogate
        The fitted model.
    n_modes_ : int
        The number of modes. For a 2-D ``y``, a list with one entry an output.
    """

    method = "sparse-pgd"

    def __init__(
        self,
        degree: Any = 4,
        basis: Any = "auto",
        max_modes: int = 100,
        refine: bool = True,
        *,
        fit_intercept: bool = True,
        compact: float | None = None,
        inputs: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.degree = degree
        self.basis = basis
        self.max_modes = max_modes
        self.refine = refine
        self.fit_intercept = fit_intercept
        self.compact = compact
        self.inputs = inputs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def terms(self, output: int = 0) -> pd.DataFrame:
        """Return the coefficient of every basis function in every mode.

        Parameters
        ----------
        output : int, default 0
            The output's position.

        Returns
        -------
        DataFrame
            Indexed by (mode, term), with a column for each input. A factor's largest coefficient is 1;
            ``attrs["amplitudes"]`` and ``attrs["offset"]`` hold the rest, in the output's units.
        """
        check_is_fitted(self)
        return term_table(self.surrogate_, output)

    def formula(self, output: int = 0, digits: int = 6) -> str:
        """Return the model as a formula in the inputs' names and units.

        Parameters
        ----------
        output : int, default 0
            The output's position.
        digits : int, default 6
            The significant digits of the coefficients.

        Returns
        -------
        str
            One line for each mode, then what the symbols mean. It holds inside the fitted range.
        """
        check_is_fitted(self)
        return formula(self.surrogate_, output, digits)

    def _solve(self, task: Task) -> Outcome:
        return self._outcome(task, *self._run(task, self._features(task), self._method(task)))

    def _method(self, task: Task) -> Method:
        count = len(task.space)
        return Method(
            penalised=np.zeros(count),
            sparse=np.zeros(count, dtype=bool),
            intercept=choice("fit_intercept", self.fit_intercept, [False, True]),
            max_modes=whole("max_modes", self.max_modes, 1, 10_000),
        )

    def _features(self, task: Task) -> list[Features]:
        bases = choose_bases(task, self.basis, self.degree, 4)
        # Polynomials and waves keep their own terms, so that a penalty can single them out.
        return [
            natural_features(item.basis, measure, item.size) if isinstance(item.basis, Polynomial | Fourier) else item
            for item, measure in zip(features_of(task, bases), task.space.inputs, strict=True)
        ]

    def _run(self, task: Task, features: list[Features], method: Method) -> tuple[list[Features], Path]:
        number("compact", self.compact, 0, 1, [None])
        walk = refined_path if choice("refine", self.refine, [False, True]) else greedy_path
        return features, walk(task, task.split(features), method)

    def _outcome(self, task: Task, features: list[Features], path: Path, **details: Any) -> Outcome:
        modes = path.models[-1]
        if self.refine and len(modes) and len(task.targets) > SEARCH_RUNS:
            modes = polish_modes(modes, task.tabulate(features), self.fit_intercept, task.rng())
        train = in_bases(modes.to_train([item.size for item in features]), features)
        if self.compact is not None:
            norm = np.sqrt(max(inner(train, train, task.space.inputs), 1e-300))
            train = compact(train, self.compact / norm, task.space.inputs)
        return Outcome([train], modes.offset, path.held_out, {"n_modes": train.ranks[0] * bool(len(modes)), **details})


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
            ]
        )
        rich = [
            natural_features(item.basis, measure, item.size)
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
