"""The sparse PGD of Sancarlos, Champaney, Cueto and Chinesta, which the penalised forms build on."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sepfit.bases import Fourier
from sepfit.bases.polynomial import Polynomial
from sepfit.estimators.base import SeparatedRegressor
from sepfit.estimators.basis_choice import choose_bases, features_of
from sepfit.estimators.outputs import SEARCH_RUNS
from sepfit.estimators.pgd_terms import formula, term_table
from sepfit.field import scalars_of
from sepfit.parameters import choice, number, whole
from sepfit.solvers.features import Features, in_bases, natural_features
from sepfit.solvers.greedy import Method, Path, greedy_path
from sepfit.solvers.many_runs import polish_modes
from sepfit.solvers.refined_pgd import refined_path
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
            The output's position; for a field, the mode's.

        Returns
        -------
        DataFrame
            Indexed by (mode, term), with a column for each input. A factor's largest coefficient is 1;
            ``attrs["amplitudes"]`` and ``attrs["offset"]`` hold the rest, in the output's units.
        """
        check_is_fitted(self)
        return term_table(scalars_of(self.surrogate_), output)

    def formula(self, output: int = 0, digits: int = 6) -> str:
        """Return the model as a formula in the inputs' names and units.

        Parameters
        ----------
        output : int, default 0
            The output's position; for a field, the mode's.
        digits : int, default 6
            The significant digits of the coefficients.

        Returns
        -------
        str
            One line for each mode, then what the symbols mean. It holds inside the fitted range.
        """
        check_is_fitted(self)
        return formula(scalars_of(self.surrogate_), output, digits)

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
        details["n_modes"] = train.ranks[0] * bool(len(modes))
        return Outcome([train], modes.offset, path.held_out, details, held_out_rows=task.held_out_rows)
