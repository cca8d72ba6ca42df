"""Kriging with a learned product kernel, stored as a separated model."""

from dataclasses import replace
from typing import Any

from sepfit.estimators.base import SeparatedRegressor
from sepfit.parameters import choice
from sepfit.solvers.error_bars import with_error_bars
from sepfit.solvers.kernel_families import KERNELS
from sepfit.solvers.kriging import Kriging
from sepfit.solvers.task import Outcome, Task
from sepfit.solvers.warps import View


class ProductKernelRegressor(SeparatedRegressor):
    """Kriging whose kernel is a product of one learned factor for each input.

    The model has one mode for each run. Past 3000 runs, 1500 of them carry the modes and all shape their weights.

    Parameters
    ----------
    kernel : {"auto", "spectral", "gaussian", "matern", "quantile"}, default "auto"
        Polynomials with geometric decay; a Gaussian; Matérn 5/2; or Matérn 3/2 of each input's rank, which suits
        skewed and rough data. "auto" takes the one with the best marginal likelihood.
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
    kernel_ : str
        The kernel that was used. For a 2-D ``y``, a list with one entry an output.
    """

    method = "product-kernel"

    def __init__(
        self, kernel: str = "auto", *, inputs: Any = None, random_state: Any = None, n_jobs: int | None = None
    ) -> None:
        self.kernel = kernel
        self.inputs = inputs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _solve(self, task: Task) -> Outcome:
        view, kernel = View.plain(task), choice("kernel", self.kernel, ["auto", *KERNELS])
        screened = [
            Kriging.start(name, task, view.bends).screened(task) for name in (KERNELS if kernel == "auto" else [kernel])
        ]
        kriging = min(screened, key=lambda item: item.cost).converged(task)
        return replace(with_error_bars(view, kriging), details={"kernel": kriging.family.name})
