"""The studies of the function-train slides: three on the OTL circuit, then variable order and sparsity."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from problems import SUITE, SYMMETRIC, Problem, relative_error

import sepfit

RUNS = (50, 100, 200, 400, 800)
SOLVERS = {"ALS": "als", "Adam": "adam", "L-BFGS": "lbfgs", "Gauss-Newton, learned prior": "newton"}
KERNELS = {"rank": 3, "basis": "gaussian", "penalty": "squared", "penalty_weight": 1e-8}
STUDIES = {
    **{
        f"solvers, rank {rank}, {size} functions": {
            label: {"rank": rank, "degree": size - 1, "solver": solver} for label, solver in SOLVERS.items()
        }
        for rank, size in ((2, 3), (4, 3), (4, 9))
    },
    "Gaussian kernels, rank 3": {
        "4 fixed": KERNELS | {"degree": 4},
        "8 fixed": KERNELS | {"degree": 8},
        "4 moving": KERNELS | {"degree": 4, "moving_centres": True},
    },
    "ranks, degree 8, L-BFGS": {
        f"rank {rank}": {"rank": rank, "degree": 8, "solver": "lbfgs"} for rank in (2, 3, 4, "auto")
    },
    "ranks, degree 8, learned prior": {f"rank {rank}": {"rank": rank, "degree": 8} for rank in (2, 3, 4, "auto")},
}


def fit_and_score(problem, seed, runs=None, columns=slice(None), **settings):
    warnings.simplefilter("ignore", sepfit.ExtrapolationWarning)
    (x, y), (x_test, truth) = problem.training_set(seed, runs=runs, latin=False), problem.test_set(seed)
    model = sepfit.FunctionTrainRegressor(random_state=seed, **settings).fit(x[:, columns], y)
    return relative_error(truth, model.predict(x_test[:, columns])), model


def otl_studies(path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, 3, figsize=(11, 6.8), layout="constrained", sharex=True, sharey=True)
    for axis, (title, curves) in zip(axes.ravel(), STUDIES.items(), strict=True):
        for label, settings in curves.items():
            jobs = (delayed(fit_and_score)(SUITE["otl"], seed, runs, **settings) for runs in RUNS for seed in range(3))
            errors = np.median(np.reshape([error for error, _ in Parallel(-1)(jobs)], (len(RUNS), -1)), axis=1)
            print(f"{title}, {label}: " + " ".join(f"{error:.1e}" for error in errors), flush=True)
            axis.loglog(RUNS, errors, "k--o" if "auto" in label else "-o", label=label, markersize=4)
        axis.set_title(title, fontsize=10)
        axis.set_xticks(RUNS, map(str, RUNS))
        axis.minorticks_off()
        axis.legend(fontsize=8, loc="lower left")
    figure.supxlabel("runs")
    figure.supylabel("RMSE over the standard deviation (median of three designs)")
    figure.savefig(path, dpi=85)


def ordering():
    pairs = Problem(
        lambda a, b, c, d, e, f, g, h: a * h + np.sin(b * g) + (c * f) ** 2 + np.exp(d * e), SYMMETRIC * 8, 600
    )
    orders = [np.arange(8), *(np.random.default_rng(seed).permutation(8) for seed in range(1, 8))]
    fits = Parallel(-1)(delayed(fit_and_score)(pairs, seed, columns=order) for seed, order in enumerate(orders))
    errors = [error for error, _ in fits]
    print(f"eight designs and column orders: median error {np.median(errors):.1e}, worst {max(errors):.1e}")
    print(f"first design without reordering: {fit_and_score(pairs, 0, reorder=False)[0]:.1e}")


def sparsity():
    additive = Problem(
        lambda *x: sum(np.exp(t * np.cos(k)) + np.sin(t + k) for k, t in enumerate(x)), SYMMETRIC * 30, 600
    )
    cases = [(seed, degree) for degree in (4, "auto") for seed in range(2)]
    fits = Parallel(-1)(
        delayed(fit_and_score)(additive, seed, penalty="group", degree=degree) for seed, degree in cases
    )
    for (seed, degree), (error, model) in zip(cases, fits, strict=True):
        size = max(block.basis.size for core in model.surrogate_.model.trains[0].cores for block in core.blocks)
        count = f"{model.n_coefficients_} numbers for the slides' {30 * (size + 3) - 4}"
        print(f"group penalty, degree {degree}, design {seed}: p = {size}, {count}, error {error:.1e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["otl", "order", "sparsity"])
    parser.add_argument("--figure", type=Path, default=Path("docs/figures/otl-studies.png"))
    options = parser.parse_args()
    for study in options.studies:
        {"otl": lambda: otl_studies(options.figure), "order": ordering, "sparsity": sparsity}[study]()


if __name__ == "__main__":
    main()
