"""Reproduce the six experiments of the PGD paper: a table on standard output, and its figures.

Sample sizes, degrees and the uncentred error are the paper's. Each case has ten designs; the Smolyak grid and the
cross are fixed, so there only the seed of the fit changes.
"""

import argparse
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import problems
from problems import SYMMETRIC, Problem, uncentred_error

import sepfit


@dataclass(frozen=True)
class Experiment:
    problem: Problem
    estimator: type
    test_points: int
    settings: dict = field(default_factory=dict)
    greedy_settings: dict = field(default_factory=dict)
    design: dict | None = None


CHEBYSHEV = {"basis": "chebyshev"}
EXPERIMENTS = {
    "4.1": Experiment(problems.SUITE["pgd-4.1"], sepfit.RegularizedPGD, 54_000),
    "4.2": Experiment(problems.SUITE["pgd-4.2"], sepfit.RegularizedPGD, 2000),
    "4.3": Experiment(
        Problem(problems.pgd_43, SYMMETRIC * 3, 69),
        sepfit.DoublySparsePGD,
        27_000,
        {"sparse_degree": 8},
        design={"method": "smolyak", "level": 3},
    ),
    "4.4": Experiment(problems.SUITE["pgd-4.4"], sepfit.DoublySparsePGD, 2000, {"sparse_degree": 6}),
    "4.5": Experiment(
        Problem(problems.pgd_45, SYMMETRIC * 8, 2900),
        sepfit.DoublySparsePGD,
        3000,
        greedy_settings={"sparse_inputs": [0, 1]},
    ),
    "4.6": Experiment(
        Problem(problems.pgd_46, [(0, 2), (1, 3)], 25),
        sepfit.AnovaPGD,
        4000,
        design={"method": "cross", "runs": 25},
    ),
}


def fit_variants(experiment, seed):
    """Yield the name, the fitted estimator and its seconds, for s-PGD, the greedy method and the default."""
    problem, is_anova = experiment.problem, experiment.estimator is sepfit.AnovaPGD
    latin = problem.training_set(seed)[0]
    x = sepfit.design(problem.laws, **experiment.design).to_numpy() if experiment.design else latin
    basis = CHEBYSHEV if experiment.estimator is sepfit.DoublySparsePGD else {}
    greedy = {"residual": "polynomial"} if is_anova else {"refine": False, **experiment.greedy_settings}
    for name, estimator, points in (
        ("s-PGD", sepfit.SparsePGD(refine=False, **basis), latin if is_anova else x),
        ("greedy", experiment.estimator(**experiment.settings, **greedy), x),
        ("default", experiment.estimator(**experiment.settings), x),
    ):
        start = time.perf_counter()
        estimator.set_params(inputs=problem.laws, random_state=seed).fit(points, problem(points))
        yield name, estimator, time.perf_counter() - start


def draw(models, folder):
    """Draw the first design's parity plots, and slices through 4.1 and 4.6."""
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(3, len(models), figsize=(2.1 * len(models), 6.3), layout="constrained", squeeze=False)
    for column, (equation, variants) in zip(axes.T, models.items(), strict=True):
        x, truth = EXPERIMENTS[equation].problem.test_set(0, 1500)
        for axis, (name, model) in zip(column, variants.items(), strict=True):
            predicted = model.predict(x)
            axis.axline((0, 0), slope=1, color="black", linewidth=0.6)
            axis.plot(truth, predicted, ".", markersize=2)
            axis.set_title(f"{equation} {name}: {uncentred_error(truth, predicted):.2%}", fontsize=9)
            axis.tick_params(labelsize=7)
            axis.locator_params(nbins=4)
    figure.supxlabel("truth")
    figure.supylabel("prediction")
    figure.savefig(folder / "pgd-parity.png", dpi=90)

    slices = [("4.1", (0, 0, 0.5)), ("4.1", (-0.17069, -0.17069, -0.015517)), ("4.6", ())]
    slices = [(equation, rest) for equation, rest in slices if equation in models]
    figure, axes = plt.subplots(len(slices) or 1, 4, figsize=(11, 7.5), layout="constrained", squeeze=False)
    for row, (equation, rest) in zip(axes, slices, strict=False):
        problem = EXPERIMENTS[equation].problem
        first, second = np.meshgrid(*(np.linspace(*law, 60) for law in problem.laws[:2]))
        x = np.column_stack([first.ravel(), second.ravel(), np.tile(rest, (first.size, 1))])
        levels = np.linspace(problem(x).min(), problem(x).max(), 21)
        surfaces = {"truth": problem(x)} | {name: model.predict(x) for name, model in models[equation].items()}
        for axis, (name, values) in zip(row, surfaces.items(), strict=True):
            filled = axis.contourf(first, second, values.reshape(first.shape), levels, extend="both")
            axis.set_title(f"{equation} {name}", fontsize=9)
            axis.set_xlabel("x1")
        row[0].set_ylabel("x2" + (f"\n(x3..x5 = {', '.join(f'{value:.2g}' for value in rest)})" if rest else ""))
        figure.colorbar(filled, ax=row, format="%.1f")
    figure.savefig(folder / "pgd-slices.png", dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("equations", nargs="*", default=list(EXPERIMENTS))
    parser.add_argument("--designs", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--figures", type=Path, help="the folder to draw in")
    options = parser.parse_args()
    sepfit.RegularizedPGD(max_modes=1).fit(np.eye(4), np.arange(4)).predict(np.eye(4))  # compile

    print(
        "| equation | method | median error | worst error | median modes | longest fit | terms found |\n"
        + "|---" * 7
        + "|"
    )
    first_models = {}
    for equation in options.equations:
        experiment, results = EXPERIMENTS[equation], {}
        for seed in range(options.first_seed, options.first_seed + options.designs):
            x, truth = experiment.problem.test_set(seed, experiment.test_points)
            for name, model, seconds in fit_variants(experiment, seed):
                first_models.setdefault(equation, {}).setdefault(name, model)
                row = uncentred_error(truth, model.predict(x)), getattr(model, "n_modes_", 0), seconds
                results.setdefault(name, []).append((*row, str(getattr(model, "support_", ""))))
        for name, rows in results.items():
            errors, modes, seconds, supports = zip(*rows, strict=True)
            usual = max(supports, key=supports.count)
            found = f"{usual} in {supports.count(usual)} of {len(rows)}" if usual else ""
            figures = f"{np.median(errors):.2%} | {max(errors):.2%} | {np.median(modes):g} | {max(seconds):.1f} s"
            print(f"| {equation} | {name} | {figures} | {found} |", flush=True)
    if options.figures:
        draw(first_models, options.figures)


if __name__ == "__main__":
    main()
