"""Trains: chains of matrix-valued functions of one reference coordinate each."""

from sepfit.train.algebra import add, multiply, scale
from sepfit.train.compaction import compact
from sepfit.train.conversion import from_arrays, from_cp, to_arrays
from sepfit.train.cores import Block, Core, DenseCore, DiagonalCore, SparseCore
from sepfit.train.moments import covariance, inner, mean, variance
from sepfit.train.rounding import orthogonalize, reorder, round_train
from sepfit.train.sparse import additive, constant, prune, quadratic
from sepfit.train.train import Train, TrainSum

__all__ = [
    "Block",
    "Core",
    "DenseCore",
    "DiagonalCore",
    "SparseCore",
    "Train",
    "TrainSum",
    "add",
    "additive",
    "compact",
    "constant",
    "covariance",
    "from_arrays",
    "from_cp",
    "inner",
    "mean",
    "multiply",
    "orthogonalize",
    "prune",
    "quadratic",
    "reorder",
    "round_train",
    "scale",
    "to_arrays",
    "variance",
]
