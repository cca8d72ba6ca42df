"""Random trains, and brute-force truth about them."""

import itertools

import numpy as np

import sepfit
from sepfit.bases import CONSTANT, BSpline, Chebyshev, Fourier, Gaussian, Hermite, Legendre
from sepfit.space import build_space
from sepfit.train import Block, DenseCore, DiagonalCore, SparseCore, Train, TrainSum

BASES = [
    Legendre(4),
    Chebyshev(5),
    Hermite(3),
    Fourier(2),
    BSpline((-0.5, 0.0, 0.5)),
    BSpline.uniform(5, degree=1),
    Gaussian.uniform(4),
]
KINDS = ["dense", "diagonal", "sparse"]


def random_train(rng, kind, n_inputs=3, rank=3, bases=BASES, shuffle=True):
    def pick():
        return bases[rng.integers(len(bases))]

    def sparse_core(left, right):
        places = [(rng.integers(left, size=3), rng.integers(right, size=3)) for _ in range(2)]
        places.append((np.arange(rank) % left, np.arange(rank) % right))
        blocks = zip((pick(), CONSTANT, pick()), places, strict=True)
        return SparseCore(
            (left, right), tuple(Block(b, *at, rng.normal(size=(len(at[0]), b.size))) for b, at in blocks)
        )

    ranks, cores = [1, *[rank] * (n_inputs - 1), 1], []
    for left, right in itertools.pairwise(ranks):
        basis = pick()
        if kind == "dense":
            cores.append(DenseCore(basis, rng.normal(size=(left, basis.size, right))))
        elif kind == "diagonal":
            cores.append(DiagonalCore(basis, rng.normal(size=(rank, basis.size))))
        else:
            cores.append(sparse_core(left, right))
    return Train(cores, rng.permutation(n_inputs) if shuffle else None)


def by_matrices(train, points):
    """Multiply the cores' matrices out, point by point."""
    vectors = np.ones((len(points), train.ranks[0]))
    for column, core in train.chain:
        matrices = np.zeros((len(points), *core.shape))
        for block in core.blocks:
            for row, place, weights in zip(block.rows, block.columns, block.coefficients, strict=True):
                matrices[:, row, place] += block.basis.values(points[:, column]) @ weights
        vectors = np.einsum("ni,nij->nj", vectors, matrices)
    return vectors.sum(axis=1)


def tensor_grid(n_inputs, per_panel=12):
    """A Gauss grid on [-1, 1]^d whose panels end at the knots of BASES."""
    nodes, weights = np.polynomial.legendre.leggauss(per_panel)
    nodes, weights = (np.arange(-3, 4, 2)[:, None] + nodes).ravel() / 4, np.tile(weights, 4) / 8
    index = np.indices([len(nodes)] * n_inputs).reshape(n_inputs, -1).T
    return nodes[index], weights[index].prod(axis=1)


def finite_differences(function, point, step=1e-6):
    """Central differences along the last axis of ``point``, which becomes the last axis of the result."""
    steps = np.diag(step * np.ones(point.shape[-1]))
    return np.stack([(function(point + h) - function(point - h)) / (2 * h.sum()) for h in steps], axis=-1)


def error(truth, predicted):
    return np.sqrt(np.mean((truth - predicted) ** 2)) / np.std(truth)


def sample(function, n_inputs, runs, seed=0, noise=0.0):
    """Return training inputs and outputs on [-1, 1]^d, then test ones from inside their range."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (runs, n_inputs))
    x_test = rng.uniform(x.min(axis=0), x.max(axis=0), (1000, n_inputs))
    y = function(*x.T)
    return x, y + noise * y.std() * rng.standard_normal(runs), x_test, function(*x_test.T)


def surrogate_of(trains, inputs=None, weights=None, offset=0.0, transform=None, names=None):
    """A surrogate with one output, by default over x1, x2, ... on [-1, 1]."""
    count = len(trains[0].cores)
    inputs = inputs or [(-1, 1)] * count
    runs = sepfit.design(inputs, 12, random_state=0).to_numpy(dtype=float)
    space = build_space(runs, names or [f"x{k + 1}" for k in range(count)], inputs)
    model = TrainSum(tuple(trains), np.reshape(weights or [1.0] * len(trains), (-1, 1)), [offset])
    return sepfit.Surrogate(space, model, ("y",), transforms=(transform,) if transform else ())


def fitted(function, inputs, runs, kind=None, noise=0.0, seed=0, declare=True):
    """A model of a function of named columns, from a Latin hypercube."""
    design = sepfit.design(inputs, runs, random_state=seed)
    y = function(**design)
    y = y + noise * np.std(np.asarray(y), axis=0) * np.random.default_rng(seed).standard_normal(y.shape)
    return (kind or sepfit.FunctionTrainRegressor)(inputs=inputs if declare else None, random_state=0).fit(design, y)


def ishigami(a, b, c):
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


ISHIGAMI_INPUTS = dict.fromkeys("abc", (-np.pi, np.pi))
_PARTS = np.array([(1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 8 * 0.01 * np.pi**8 / 225])
_A, _B, _AC = _PARTS / _PARTS.sum()
ISHIGAMI_FIRST, ISHIGAMI_TOTAL = np.array([_A, _B, 0]), np.array([_A + _AC, _B, _AC])
