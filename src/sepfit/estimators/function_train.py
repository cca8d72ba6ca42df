"""Regression in functional tensor-train format."""

from dataclasses import replace
from typing import Any

import numpy as np

from sepfit._types import Integers
from sepfit.bases import Gaussian
from sepfit.errors import InputError
from sepfit.estimators.base import SeparatedRegressor
from sepfit.estimators.basis_choice import choose_bases, features_of
from sepfit.parameters import choice, number, per_input, whole
from sepfit.solvers.features import Features, degree_ceiling
from sepfit.solvers.growth import Growth
from sepfit.solvers.minimizers import MINIMIZERS
from sepfit.solvers.newton_search import search_train
from sepfit.solvers.objective_search import Recipe, search_objective
from sepfit.solvers.task import Outcome, Task

MOST_RANK = 32
# A fit with gradients that is this far off is compared with one without them. Farther off, they are plainly wrong.
_SUSPECT, _WRONG = 1e-3, 0.15


class FunctionTrainRegressor(SeparatedRegressor):
    """Regression in functional tensor-train format, after Gorodetsky and Jakeman.

    Parameters
    ----------
    rank : int, list of int or "auto", default "auto"
        The rank of every bond, or of each bond between neighbouring columns. A given rank is kept.
    degree : int or "auto", or a list or dict of them, default "auto"
        The highest degree, number of harmonics or number of kernels. A given degree is kept.
    basis : str or Basis, or a list or dict of them, default "auto"
        "legendre", "chebyshev", "hermite", "fourier", "bspline", "linear", "gaussian" or "kriging". "auto" is
        Hermite for a normal or lognormal law, and Legendre otherwise.
    solver : {"newton", "lbfgs", "adam", "als"}, default "newton"
        Gauss-Newton, all-at-once L-BFGS, stochastic gradients, or alternating least squares.
    penalty : {None, "squared", "group"}, default None
        The sum of the univariate functions' squared L2 norms, or of the norms themselves, which sets whole
        functions to zero. Without one, "newton" learns a prior from the runs, unless centres move.
    penalty_weight : float or "auto", default "auto"
        What multiplies the penalty, beside the mean squared error of the standardised output.
    moving_centres : bool, default False
        Whether each univariate function moves the centres of its Gaussian kernels. It makes those the default
        basis, and cannot go with "als".
    reorder : bool, default True
        Whether inputs may be chained in the order that keeps ranks low. A list of ranks turns this off.
    round_tolerance : float or "auto", default "auto"
        The rounding threshold of rank adaptation where no prior is learned, over the output's spread.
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
    ranks_ : list of int
        The rank of each bond along the chain, with the two outer ones. For a 2-D ``y``, one list an output.
    n_coefficients_ : int
        How many coefficients the train stores.
    penalty_weight_ : float or None
        The weight that was used.
    """

    method = "function-train"
    takes_gradients = True

    def __init__(
        self,
        rank: Any = "auto",
        degree: Any = "auto",
        basis: Any = "auto",
        solver: str = "newton",
        penalty: str | None = None,
        *,
        penalty_weight: Any = "auto",
        moving_centres: bool = False,
        reorder: bool = True,
        round_tolerance: Any = "auto",
        inputs: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.rank = rank
        self.degree = degree
        self.basis = basis
        self.solver = solver
        self.penalty = penalty
        self.penalty_weight = penalty_weight
        self.moving_centres = moving_centres
        self.reorder = reorder
        self.round_tolerance = round_tolerance
        self.inputs = inputs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _solve(self, task: Task) -> Outcome:
        outcome = self._search(task)
        if task.slopes is None or outcome.held_out.rmse < _SUSPECT:
            return outcome
        alone = self._search(replace(task, slopes=None))
        errors = f"the held-out error is {outcome.held_out.rmse:.2g} with them, and {alone.held_out.rmse:.2g} without"
        if outcome.held_out.rmse > max(3 * alone.held_out.rmse, _WRONG):
            raise InputError(f"gradients disagree with y: {errors}. Check their units, signs and the order of columns.")
        if outcome.held_out.rmse > 1.3 * alone.held_out.rmse:
            return replace(alone, notes=(f"The gradients were left out, as less exact than the values: {errors}.",))
        return outcome

    def _search(self, task: Task) -> Outcome:
        names = task.space.names
        families = per_input("basis", self.basis, names, "auto")
        degrees = per_input("degree", self.degree, names, "auto")
        free = [degree == "auto" and isinstance(family, str) for degree, family in zip(degrees, families, strict=True)]
        recipe = self._recipe(len(names), any(free))
        if recipe.moving and (task.slopes is not None or task.space.has_categories):
            raise InputError("moving_centres cannot go with gradients or categorical inputs.")
        if recipe.moving:
            families = ["gaussian" if family == "auto" else family for family in families]
            if not any(isinstance(basis, Gaussian) for basis in choose_bases(task, families, degrees, 2)):
                raise InputError(f"moving_centres needs Gaussian kernels, but basis is {self.basis!r}.")

        def features_at(degree: int) -> list[Features]:
            return features_of(task, choose_bases(task, families, degrees, degree))

        if recipe.solver == "newton" and self.penalty is None and not recipe.moving:
            ceiling = degree_ceiling(len(task.targets), len(names))
            outcome = search_train(task, features_at(ceiling), Growth(recipe.ranks, recipe.reorder), free)
        else:
            outcome = search_objective(task, features_at, recipe)
        train = outcome.trains[0]
        details = {"ranks": list(train.ranks), "n_coefficients": train.size, "penalty_weight": None}
        return replace(outcome, details=details | outcome.details)

    def _recipe(self, count: int, degree_is_free: bool) -> Recipe:
        solver = choice("solver", self.solver, list(MINIMIZERS))
        penalty = choice("penalty", self.penalty, [None, "squared", "group"])
        weight = number("penalty_weight", self.penalty_weight, 0, 1e6, ["auto"])
        tolerance = number("round_tolerance", self.round_tolerance, 0, 1, ["auto"])
        moving = choice("moving_centres", self.moving_centres, [False, True])
        if moving and solver == "als":
            raise InputError("moving_centres makes a core nonlinear, which solver='als' cannot take.")
        if penalty is None and weight != "auto":
            raise InputError("penalty_weight needs a penalty: 'squared' or 'group'.")
        return Recipe(
            solver=solver,
            ranks=self._ranks(count),
            degree_is_free=degree_is_free,
            group=penalty == "group",
            weight=0.0 if penalty is None else None if weight == "auto" else weight,
            moving=moving,
            reorder=choice("reorder", self.reorder, [False, True]) and np.ndim(self.rank) == 0,
            round_tolerance=None if tolerance == "auto" else tolerance,
        )

    def _ranks(self, count: int) -> Integers | None:
        if np.ndim(self.rank) == 0:
            rank = whole("rank", self.rank, 1, MOST_RANK, ["auto"])
            return None if rank == "auto" else np.full(count - 1, rank)
        ranks = [whole("rank", rank, 1, MOST_RANK) for rank in self.rank]
        if len(ranks) == count + 1 and ranks[0] == ranks[-1] == 1:
            ranks = ranks[1:-1]
        if len(ranks) != count - 1:
            raise InputError(
                f"rank needs one entry for each of the {count - 1} bonds between inputs, not {self.rank!r}."
            )
        return np.array(ranks, dtype=np.int64)
