"""Categories and fields beside a Gaussian process with one-hot inputs or POD, and the cost of a large field."""

import argparse
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import geometric_mean
from accuracy_peers import PEERS
from problems import relative_error
from real_tables import split_rows

import sepfit

sys.path.append(str(Path(__file__).parents[1] / "examples"))

PROCESSES = ("gp-rbf", "gp-matern")


def field_error(truth, predicted):
    """RMSE over all points and runs, over the same for the mean field."""
    return float(np.sqrt(np.mean((truth - predicted) ** 2) / truth.var(axis=0).mean()))


def process_with_pod(x, y, x_test, truth):
    """The least test error of either kernel with any number of modes up to 30, which favours the peer."""
    flat = y.reshape(len(y), -1)
    modes = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)[2][: min(30, len(y) - 1)]
    errors = []
    for kernel in PROCESSES:
        predicted = flat.mean(axis=0)
        for mode in modes:
            predicted = predicted + np.outer(PEERS[kernel](x, (flat - flat.mean(axis=0)) @ mode)(x_test), mode)
            errors.append(field_error(truth, predicted.reshape(truth.shape)))
    return min(errors)


def compare_fields(name, cases):
    results = []
    for x, y, x_test, truth in cases:
        model = sepfit.AutoRegressor(random_state=0).fit(x, y)
        low, high = model.predict_interval(x_test)
        errors = field_error(truth, model.predict(x_test)), process_with_pod(x, y, x_test, truth)
        results.append([*errors, model.surrogate_.validation[0].error, np.mean((low <= truth) & (truth <= high))])
    own, peer, validated, covered = map(geometric_mean, np.transpose(results))
    worst = max(row[0] / row[1] for row in results)
    print(f"| {name} | {own:.3g} | {peer:.3g} | {own / peer:.2f} | {worst:.2f} | {validated:.3g} | {covered:.2f} |")


def reaction(options):
    folder = options.data / "simulations" / "reaction_diffusion"
    x, y = (pd.read_csv(folder / f"{name}.csv").to_numpy() for name in ("parameters", "outputs"))
    splits = (split_rows(len(x), 40, seed) for seed in options.seeds)
    compare_fields("reaction_diffusion", ((x[fitted], y[fitted], x[tested], y[tested]) for fitted, tested in splits))


def bracket(options):
    from bracket import BOUNDS, displacement_field

    def runs(count, seed):
        design = sepfit.design(BOUNDS, count, random_state=seed)
        return design.to_numpy(), np.array([displacement_field(**run) for run in design.to_dict("records")])

    tested = runs(400, 99)
    compare_fields("bracket", ((*runs(120, seed), *tested) for seed in options.seeds))


def composite(options):
    table = pd.read_csv(options.data / "simulations" / "composite" / "composite_material.csv")
    x, ratios = table.iloc[:, :7], []
    one_hot = pd.get_dummies(x, dtype=float).to_numpy()
    for name, y in table.iloc[:, 7:].items():
        errors = []
        for seed in options.seeds:
            fitted, tested = split_rows(len(x), 300, seed)
            # A few labels are so rare that 300 runs can miss them, and an unseen label is an error.
            tested = tested[one_hot[tested] @ ~one_hot[fitted].any(axis=0) == 0]
            own = sepfit.AutoRegressor(random_state=0).fit(x.iloc[fitted], y.iloc[fitted]).predict(x.iloc[tested])
            peers = [PEERS[kernel](one_hot[fitted], y.to_numpy()[fitted])(one_hot[tested]) for kernel in PROCESSES]
            errors.append([relative_error(y.to_numpy()[tested], values) for values in (own, *peers)])
        own, peer = geometric_mean(np.array(errors)[:, 0]), geometric_mean(np.array(errors)[:, 1:].min(axis=1))
        ratios.append(own / peer)
        print(f"| {name} | {own:.3g} | {peer:.3g} | {own / peer:.2f} |", flush=True)
    print(f"geometric mean: {geometric_mean(ratios):.2f}")


def large(_):
    """A hot spot that moves and widens, with a wave behind it: it needs dozens of modes."""
    sepfit.AutoRegressor().fit(*(np.random.default_rng(0).random(shape) for shape in ((20, 2), (20, 3, 2))))  # compile
    across, along = np.ogrid[0:1:500j, 0:1:1000j]

    def field(a, b, c, d, e):
        return (1 + c) * np.exp(-((along - a) ** 2 + (across - 0.3 - 0.4 * b) ** 2) / (0.03 + 0.05 * d)) + e * np.sin(
            5 * along + 2 * a
        ) * across

    x, y = sepfit.design([(0, 1)] * 5, 200, random_state=0).to_numpy(), np.empty((200, 500, 1000))
    for row, run in zip(y, x, strict=True):
        row[:] = field(*run)
    start = time.perf_counter()
    model = sepfit.AutoRegressor(random_state=0).fit(x, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    x_test = np.random.default_rng(1).random((40, 5))
    error = field_error(np.array([field(*run) for run in x_test]), model.predict(x_test))
    modes, validated = len(model.surrogate_.field.modes), model.surrogate_.validation[0].error
    print(f"{seconds:.0f} s; {modes} modes; error {error:.3f}, validated {validated:.3f}")
    print(f"the process's peak memory is {1024 * peak / y.nbytes:.2f} times the data's")


def main():
    jobs = {"reaction": reaction, "bracket": bracket, "composite": composite, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(40, 52))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    jobs[options.job](options)


if __name__ == "__main__":
    main()
