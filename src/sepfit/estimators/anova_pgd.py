"""ANOVA-PGD: splines along an anchored cross, and a separated model for what they leave."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sepfit._types import Floats
from sepfit.errors import InputError
from sepfit.estimators.base import SeparatedRegressor
from sepfit.estimators.regularized_pgd import RegularizedPGD
from sepfit.field import scalars_of
from sepfit.parameters import choice, number, per_input, whole
from sepfit.points import as_column, as_rows, as_table
from sepfit.solvers.anchored import Couplings, Cross, arm_errors, find_cross, fit_arms
from sepfit.solvers.folds import Fold, HeldOut, make_folds, replicate_groups
from sepfit.solvers.task import Outcome, Task
from sepfit.train import scale

# With fewer runs off the cross a PGD model has nothing to validate on; with more, couplings cost too much.
_PGD_FROM, _COUPLINGS_UP_TO = 20, 2000


class AnovaPGD(SeparatedRegressor):
    """Anchored ANOVA with a PGD model, or polynomial couplings, for the interactions.

    The runs must hold a cross: an anchor, and for every input some runs that differ from it in that input alone.

    Parameters
    ----------
    anchor : list or dict, optional
        The inputs of the run at the cross's centre. By default it is found.
    residual : estimator, "polynomial", "none" or "auto", default "auto"
        What fits the interactions: a sepfit estimator, or the terms ``(x_i - c_i)^m (x_j - c_j)^n``. "auto" is
        the better of those terms and `RegularizedPGD`, given 20 runs off the cross, and else those terms.
    univariate : {"spline", "linear", "polynomial", "kriging"}, default "spline"
        What goes through the runs of each arm.
    coupling_degree : int, default 2
        The highest ``m`` and ``n``.
    inputs, random_state, n_jobs
        As for `SparsePGD`.

    Attributes
    ----------
    surrogate_ : Surrogate
        The fitted model.
    anchor_ : ndarray of shape (inputs,)
        The anchor, in the user's units. For a 2-D ``y``, a list with one entry an output.
    """

    method = "anova-pgd"

    def __init__(
        self,
        anchor: Any = None,
        residual: Any = "auto",
        *,
        univariate: str = "spline",
        coupling_degree: int = 2,
        inputs: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.anchor = anchor
        self.residual = residual
        self.univariate = univariate
        self.coupling_degree = coupling_degree
        self.inputs = inputs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def terms(self, X: Any, output: int = 0) -> pd.DataFrame:
        """Evaluate the terms one by one. They are not orthogonal, so their variances are no Sobol indices.

        Parameters
        ----------
        X : array-like or DataFrame of shape (points, inputs)
            The points.
        output : int, default 0
            The output's position; for a field, the mode's.

        Returns
        -------
        DataFrame
            The columns "anchor", each input's name, and "interactions". They add up to the prediction.
        """
        points, surrogate = self._points(X), scalars_of(self.surrogate_)
        rows, output = as_rows(surrogate.space, points)[0], whole("output", output, 0, len(surrogate.output_names) - 1)
        anchor = as_rows(surrogate.space, np.atleast_2d(self.anchor_)[output])[0]

        def predicted(x: Floats) -> Floats:
            return surrogate(as_table(surrogate.space, x)).reshape(len(x), -1)[:, output]

        level = predicted(anchor)
        arms = [predicted(np.where(flags, rows, anchor)) - level for flags in np.eye(anchor.size, dtype=bool)]
        columns = [level + np.zeros(len(rows)), *arms, predicted(rows) - level - sum(arms)]
        return pd.DataFrame(np.transpose(columns), columns=["anchor", *surrogate.input_names, "interactions"])

    def _solve(self, task: Task) -> Outcome:
        univariate = choice("univariate", self.univariate, ["spline", "linear", "polynomial", "kriging"])
        degree = whole("coupling_degree", self.coupling_degree, 1, 10)
        if not isinstance(self.residual, SeparatedRegressor) or isinstance(self.residual, AnovaPGD):
            choice("residual", self.residual, ["auto", "polynomial", "none", None], "another sepfit estimator")
        cross = find_cross(task.points, task.space, self._given_anchor(task))
        methods = ["labels" if item.categories else univariate for item in task.space.inputs]
        arms, level = fit_arms(task.points, task.targets, cross, methods)
        residual = task.targets - level - arms(task.points)
        if cross.off.any():
            rest = self._interactions(task, cross, residual, degree)
        else:
            errors, rows = arm_errors(task.points, task.targets, cross, methods)
            rest = Outcome([], 0.0, HeldOut([errors]), held_out_rows=rows)
        anchor = as_table(task.space, task.space.from_reference(cross.anchor[None])).to_numpy()[0]
        return replace(rest, trains=[arms, *rest.trains], offset=level + rest.offset, details={"anchor": anchor})

    def _given_anchor(self, task: Task) -> Floats | None:
        if self.anchor is None or (isinstance(self.anchor, str) and self.anchor == "auto"):
            return None
        values = per_input("anchor", self.anchor, task.space.names, None)
        row = [
            as_column(item, value) if item.categories else number("anchor", value, -1e308, 1e308)
            for item, value in zip(task.space.inputs, values, strict=True)
        ]
        return task.space.to_reference(np.array([row]))[0]

    def _interactions(self, task: Task, cross: Cross, residual: Floats, degree: int) -> Outcome:
        """Fit the residual, holding out only runs off the cross: on it the residual is zero by construction."""
        off, on = np.flatnonzero(cross.off), np.flatnonzero(~cross.off)
        can_split = replicate_groups(task.points[off]).any()
        parts = make_folds(task.points[off], task.rng(), most_runs=_COUPLINGS_UP_TO) if can_split else []
        folds = [Fold(off[part.fitted], off[part.held_out]) for part in parts]
        unexplained = HeldOut([-residual[off]])
        estimator, options = self.residual, []
        if estimator in ("none", None):
            return Outcome([], 0.0, unexplained, held_out_rows=off)
        if estimator in ("auto", "polynomial"):
            # It takes a degree of one less than the labels to give each a coupling of its own.
            labels = max(len(item.categories) for item in task.space.inputs)
            couplings = Couplings(task.points, cross.anchor, max(degree, min(labels - 1, 6)))
            rows = np.union1d(folds[0].fitted, folds[0].held_out) if folds else off
            options.append(
                Outcome(
                    [couplings.fit(rows, residual)],
                    0.0,
                    couplings.errors(residual, folds) if folds else unexplained,
                )
            )
            estimator = RegularizedPGD() if estimator == "auto" and len(off) >= _PGD_FROM else None
        if estimator is not None:
            if not folds:
                raise InputError("residual needs runs at two or more points off the cross. Use 'polynomial' or 'none'.")
            size = float(np.sqrt(np.mean(residual**2))) + 1e-12
            folds = [Fold(np.union1d(fold.fitted, on), fold.held_out) for fold in folds]
            fit = estimator._solve(replace(task, targets=residual / size, folds=folds, zero=0.0, folds_are_fixed=True))
            held_out = HeldOut([size * errors for errors in fit.held_out.errors])
            options.append(Outcome([scale(train, size) for train in fit.trains], size * fit.offset, held_out))
        rows = np.concatenate([fold.held_out for fold in folds]) if folds else off
        return replace(min(options, key=lambda outcome: outcome.held_out.rmse), held_out_rows=rows)
