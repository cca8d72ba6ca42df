"""Fast, accurate low-rank surrogates from a table of simulation runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sepfit.errors import ExtrapolationWarning, InputError, ModelFileError, OutlierWarning

if TYPE_CHECKING:
    from sepfit.estimators.anova_pgd import AnovaPGD as AnovaPGD
    from sepfit.estimators.auto import AutoRegressor as AutoRegressor
    from sepfit.estimators.doubly_sparse_pgd import DoublySparsePGD as DoublySparsePGD
    from sepfit.estimators.function_train import FunctionTrainRegressor as FunctionTrainRegressor
    from sepfit.estimators.product_kernel import ProductKernelRegressor as ProductKernelRegressor
    from sepfit.estimators.regularized_pgd import RegularizedPGD as RegularizedPGD
    from sepfit.estimators.sparse_pgd import SparsePGD as SparsePGD
    from sepfit.io.model_file import load as load
    from sepfit.io.model_file import save as save
    from sepfit.io.tables import read_table as read_table
    from sepfit.sampling import design as design
    from sepfit.surrogate import Surrogate as Surrogate

__version__ = "0.1.0.dev0"

# Imported on first use, so that the command starts at once.
_HOMES = {
    "AnovaPGD": "estimators.anova_pgd",
    "AutoRegressor": "estimators.auto",
    "DoublySparsePGD": "estimators.doubly_sparse_pgd",
    "FunctionTrainRegressor": "estimators.function_train",
    "ProductKernelRegressor": "estimators.product_kernel",
    "RegularizedPGD": "estimators.regularized_pgd",
    "SparsePGD": "estimators.sparse_pgd",
    "Surrogate": "surrogate",
    "design": "sampling",
    "load": "io.model_file",
    "read_table": "io.tables",
    "save": "io.model_file",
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
