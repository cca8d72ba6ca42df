"""How good the answers are: Sobol indices beside OpenTURNS and SALib, their intervals, suggested runs and gradients."""

import argparse
import warnings
from functools import cache

import numpy as np
from accuracy import geometric_mean
from accuracy_peers import fit_chaos
from problems import SUITE, relative_error
from scipy import stats

import sepfit

INDEXED = {"ishigami": 200, "otl": 100, "borehole": 120, "piston": 200, "wing": 150, "sobol-g": 300}
SUGGESTED = {
    "otl": (20, 20),
    "piston": (40, 30),
    "ishigami": (30, 30),
    "borehole": (24, 24),
    "wing": (30, 20),
    "robot": (100, 50),
}


@cache
def true_indices(name):
    """First-order and total indices from SciPy, on two million points of the function itself."""
    problem = SUITE[name]
    laws = [stats.uniform(low, high - low) for low, high in problem.laws]
    found = stats.sobol_indices(func=lambda x: problem.function(*x), n=2**21, dists=laws, rng=0)
    return np.concatenate([found.first_order, found.total_order])


def chaos_indices(problem, x, y):
    import openturns as ot

    law = ot.JointDistribution([ot.Uniform(float(low), float(high)) for low, high in problem.laws])
    found, inputs = ot.FunctionalChaosSobolIndices(fit_chaos(x, y, law)), range(x.shape[1])
    return np.array([*map(found.getSobolIndex, inputs), *map(found.getSobolTotalIndex, inputs)])


def salib_indices(problem, runs, seed):
    """Saltelli's design, with at least as many runs as the others get."""
    from SALib.analyze import sobol as analyze
    from SALib.sample import sobol as sample

    count = len(problem.laws)
    about = {"num_vars": count, "names": list(map(str, range(count))), "bounds": np.array(problem.laws).tolist()}
    x = sample.sample(about, -(-runs // (count + 2)), calc_second_order=False, seed=seed)
    found = analyze.analyze(about, problem(x), calc_second_order=False, num_resamples=2, seed=1)
    return np.concatenate([found["S1"], found["ST"]])


def indices(seeds):
    print("| function | runs | sepfit | OpenTURNS | SALib |\n" + "|---" * 5 + "|")
    ratios = []
    for name, runs in INDEXED.items():
        problem, errors = SUITE[name], []
        for seed in seeds:
            x, y = problem.training_set(seed, runs=runs)
            own = sepfit.sobol(sepfit.AutoRegressor(inputs=problem.laws, random_state=0).fit(x, y))
            found = (
                np.concatenate([own.first, own.total]),
                chaos_indices(problem, x, y),
                salib_indices(problem, runs, seed),
            )
            errors.append(np.abs(found - true_indices(name)).max(axis=1))
        means = np.mean(errors, axis=0)
        ratios.append(np.maximum(means[0] / means[1:], 0.01))
        print(f"| {name} | {runs} | " + " | ".join(f"{error:.1e}" for error in means) + " |", flush=True)
    for peer, column in zip(("OpenTURNS", "SALib"), np.transpose(ratios), strict=True):
        print(f"over {peer}: {geometric_mean(column):.3f}, worst {column.max():.2f}")


def coverage(seeds):
    print("| function | noise | estimator | covered | median width |\n" + "|---" * 5 + "|")
    kinds = [sepfit.AutoRegressor, sepfit.FunctionTrainRegressor, sepfit.ProductKernelRegressor, sepfit.SparsePGD]
    for place, (name, runs) in enumerate(INDEXED.items()):
        for noise, kind in zip((0.05, 0.3), (kinds[0], kinds[1 + place % 3]), strict=True):
            problem, hits, widths = SUITE[name], [], []
            for seed in seeds:
                found = sepfit.sobol(
                    kind(inputs=problem.laws, random_state=0).fit(*problem.training_set(seed, noise, runs))
                )
                low, high = np.vstack([found.first_interval, found.total_interval]).T
                # The truth is known to about 1e-5.
                hits.append((low - 1e-5 <= true_indices(name)) & (true_indices(name) <= high + 1e-5))
                widths.append((high - low)[true_indices(name) > 0.05])
            print(
                f"| {name} | {noise:.0%} | {kind.__name__} | {np.mean(hits):.2f} | {np.median(widths):.3f} |",
                flush=True,
            )


def suggestions(seeds):
    print("| function | runs | suggested | Latin hypercube | ratio | seeds won |\n" + "|---" * 6 + "|")
    for name, (first, added) in SUGGESTED.items():
        problem, errors = SUITE[name], []
        for seed in seeds:
            (x, y), (x_test, truth) = problem.training_set(seed, runs=first), problem.test_set(seed)
            model = sepfit.AutoRegressor(inputs=problem.laws, random_state=0)
            designs = sepfit.suggest(model.fit(x, y), added), sepfit.design(problem.laws, added, random_state=seed)
            wholes = (np.vstack([x, design]) for design in designs)
            errors.append([relative_error(truth, model.fit(whole, problem(whole)).predict(x_test)) for whole in wholes])
        own, latin = map(geometric_mean, np.transpose(errors))
        won = sum(first < second for first, second in errors)
        print(
            f"| {name} | {first} + {added} | {own:.2g} | {latin:.2g} | {own / latin:.2f} | {won} of {len(errors)} |",
            flush=True,
        )


def gradients(seeds):
    print("| function | with gradients | without | ratio | worst ratio |\n" + "|---" * 5 + "|")
    for name in ("otl", "borehole", "piston", "wing"):
        problem, errors = SUITE[name], []
        for seed in seeds:
            (x, y), (x_test, truth) = problem.training_set(seed, runs=30), problem.test_set(seed)
            slopes = _differences(problem, x)
            model = sepfit.FunctionTrainRegressor(inputs=problem.laws, random_state=0)
            errors.append(
                [relative_error(truth, model.fit(x, y, gradients=given).predict(x_test)) for given in (slopes, None)]
            )
        helped, alone = map(geometric_mean, np.transpose(errors))
        print(
            f"| {name} | {helped:.2g} | {alone:.2g} | {helped / alone:.3f} | {max(a / b for a, b in errors):.3f} |",
            flush=True,
        )


def _differences(problem, x):
    steps = np.diag(1e-5 * np.ptp(problem.laws, axis=1))
    return np.column_stack([(problem(x + step) - problem(x - step)) / (2 * step.sum()) for step in steps])


def main():
    jobs = {"indices": indices, "coverage": coverage, "suggest": suggestions, "gradients": gradients}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(20, 25))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    jobs[options.job](options.seeds)


if __name__ == "__main__":
    main()
