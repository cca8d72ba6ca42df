"""Fast, accurate low-rank surrogates from a table of simulation runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sepfit.errors import ExtrapolationWarning, InputError, ModelFileError, OutlierWarning

if TYPE_CHECKING:
    from sepfit.categories import Categorical as Categorical
    from sepfit.estimators.anova_pgd import AnovaPGD as AnovaPGD
    from sepfit.estimators.auto import AutoRegressor as AutoRegressor
    from sepfit.estimators.doubly_sparse_pgd import DoublySparsePGD as DoublySparsePGD
    from sepfit.estimators.function_train import FunctionTrainRegressor as FunctionTrainRegressor
    from sepfit.estimators.product_kernel import ProductKernelRegressor as ProductKernelRegressor
    from sepfit.estimators.regularized_pgd import RegularizedPGD as RegularizedPGD
    from sepfit.estimators.sparse_pgd import SparsePGD as SparsePGD
    from sepfit.exporters import export as export
    from sepfit.io.model_file import load as load
    from sepfit.io.model_file import save as save
    from sepfit.io.tables import read_table as read_table
    from sepfit.report.page import write_report as write_report
    from sepfit.report.plots import plot_interactions as plot_interactions
    from sepfit.report.plots import plot_main_effects as plot_main_effects
    from sepfit.report.plots import plot_parity as plot_parity
    from sepfit.report.plots import plot_residuals as plot_residuals
    from sepfit.report.plots import plot_sobol as plot_sobol
    from sepfit.sampling import design as design
    from sepfit.studies.calibration import calibrate as calibrate
    from sepfit.studies.components import anova as anova
    from sepfit.studies.next_runs import suggest as suggest
    from sepfit.studies.optimum import optimize as optimize
    from sepfit.studies.propagation import propagate as propagate
    from sepfit.studies.sensitivity import shapley as shapley
    from sepfit.studies.sensitivity import sobol as sobol
    from sepfit.surrogate import Surrogate as Surrogate

__version__ = "0.1.0.dev0"

# Imported on first use, so that the command starts at once.
_HOMES = {
    "AnovaPGD": "estimators.anova_pgd",
    "AutoRegressor": "estimators.auto",
    "Categorical": "categories",
    "DoublySparsePGD": "estimators.doubly_sparse_pgd",
    "FunctionTrainRegressor": "estimators.function_train",
    "ProductKernelRegressor": "estimators.product_kernel",
    "RegularizedPGD": "estimators.regularized_pgd",
    "SparsePGD": "estimators.sparse_pgd",
    "Surrogate": "surrogate",
    "anova": "studies.components",
    "calibrate": "studies.calibration",
    "design": "sampling",
    "export": "exporters",
    "load": "io.model_file",
    "optimize": "studies.optimum",
    "plot_interactions": "report.plots",
    "plot_main_effects": "report.plots",
    "plot_parity": "report.plots",
    "plot_residuals": "report.plots",
    "plot_sobol": "report.plots",
    "propagate": "studies.propagation",
    "read_table": "io.tables",
    "save": "io.model_file",
    "shapley": "studies.sensitivity",
    "sobol": "studies.sensitivity",
    "suggest": "studies.next_runs",
    "write_report": "report.page",
}

__all__ = ["ExtrapolationWarning", "InputError", "ModelFileError", "OutlierWarning"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name in ("bases", "train"):
        return import_module(f"sepfit.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'sepfit' has no attribute {name!r}")
    return getattr(import_module(f"sepfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
