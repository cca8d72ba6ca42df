"""What a model remembers of its runs, and how well it predicted those that were held out."""

from dataclasses import dataclass

import numpy as np

from sepfit._types import Floats

# A model keeps its held-out runs, and about this many others at most.
SAMPLE_RUNS = 5000

_VERDICTS = {"excellent": 0.02, "good": 0.1, "fair": 0.35, "poor": 0.95}


@dataclass(frozen=True)
class Validation:
    """How well one output was predicted on runs that were held out of the fit.

    Parameters
    ----------
    rmse : float
        The root mean squared error, in the output's units.
    linear_rmse : float
        The same for a linear fit.
    std : float
        The standard deviation of the output over the runs.
    runs, held_out : int
        How many runs were fitted, and how many of them the errors were measured on.
    """

    rmse: float
    linear_rmse: float
    std: float
    runs: int
    held_out: int

    @property
    def error(self) -> float:
        """The error over the output's standard deviation: predicting the mean scores about 1."""
        return self.rmse / self.std if self.std else 0.0

    @property
    def linear_error(self) -> float:
        """The same for a linear fit."""
        return self.linear_rmse / self.std if self.std else 0.0

    @property
    def verdict(self) -> str:
        """One word for how far the model can be trusted: excellent, good, fair, poor, useless or constant."""
        if not self.std:
            return "constant"
        return next((word for word, limit in _VERDICTS.items() if self.error < limit), "useless")


@dataclass(frozen=True, eq=False)
class History:
    """The runs that a model was fitted on, or a sample of them if they were many.

    Parameters
    ----------
    inputs : ndarray of shape (runs, inputs)
        In the user's units; a label is its position.
    outputs : ndarray of shape (runs, outputs)
        NaN where a run failed or was left out.
    errors : ndarray of shape (runs, outputs)
        Prediction minus truth when the run was held out; NaN if it never was.
    """

    inputs: Floats
    outputs: Floats
    errors: Floats

    @property
    def successful(self) -> Floats:
        """The inputs of the runs that did not fail altogether."""
        failed = np.isnan(self.outputs).all(axis=1)
        return self.inputs if failed.all() else self.inputs[~failed]
