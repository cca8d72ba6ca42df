"""Time and fit beside C3, tensap and teneva, on one thread. docs/benchmarks.md says how to install them."""

import argparse
import json
import os
import subprocess
import time
from itertools import pairwise
from pathlib import Path

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"))

import numpy as np
import teneva
from accuracy import geometric_mean
from peer_worker import least_seconds
from problems import SUITE, uncentred_error

import sepfit
from sepfit import train as tt
from sepfit.bases import Legendre
from sepfit.measures import UNIFORM
from sepfit.solvers.features import graded_features
from sepfit.solvers.objective import Fit, Objective
from sepfit.solvers.runs import Runs
from sepfit.space import build_space

SHAPES = {"small": (6, 4, 5), "large": (20, 8, 8)}
FITS = {"otl": 200, "borehole": 200, "piston": 400, "wing": 300}


def ask(python, job, **request):
    """Ask a peer in a child process, which a NaN may end."""
    text = json.dumps({"job": job, **request}, default=np.ndarray.tolist)
    worker = Path(__file__).with_name("peer_worker.py")
    done = subprocess.run([python, worker], input=text, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def own_speed(n_inputs, rank, size):
    rng, ranks = np.random.default_rng(0), [1, *[rank] * (n_inputs - 1), 1]
    arrays = [rng.normal(size=(left, size, right)) / np.sqrt(rank * size) for left, right in pairwise(ranks)]
    train, points = tt.from_arrays(arrays, [Legendre(size - 1)] * n_inputs), rng.uniform(-1, 1, (100_000, n_inputs))
    space = build_space(points[:9], [f"x{k}" for k in range(n_inputs)], [(-1, 1)] * n_inputs)
    model = sepfit.Surrogate(space, tt.TrainSum((train,), [[1.0]], [0.0]), ("y",))
    features = [graded_features(Legendre(size - 1), UNIFORM)] * n_inputs
    runs = Runs.tabulate(features, points[:10_000], rng.standard_normal(10_000))
    objective = Objective(Fit(train, 0.0), runs.starts)
    return {
        "predict": least_seconds(lambda: model(points), 15),
        "gradient": least_seconds(lambda: objective.value_gradient(objective.start, runs), 15),
        "one point": least_seconds(lambda point=points[0]: [model(point) for _ in range(1000)], 5) / 1000,
    }


def speed(options):
    print("| work | shape | sepfit (ms) | C3 (ms) | C3 / sepfit |\n" + "|---" * 5 + "|")
    for name, (n_inputs, rank, size) in SHAPES.items():
        peer = ask(options.c3, "c3_speed", n_inputs=n_inputs, rank=rank, size=size)
        for work, seconds in own_speed(n_inputs, rank, size).items():
            print(f"| {work} | {name} | {1e3 * seconds:.3g} | {1e3 * peer[work]:.3g} | {peer[work] / seconds:.3g} |")


def small_fits(options):
    print("| problem | sepfit | C3 adaptive | C3 rank 4 | tensap |\n" + "|---" * 5 + "|")
    sepfit.FunctionTrainRegressor().fit(*SUITE["otl"].training_set(9))  # compile
    ratios = []
    for name, runs in FITS.items():
        problem, results = SUITE[name], {}
        low, high = np.transpose(problem.laws)
        for seed in range(3):
            (x, y), (x_test, truth) = problem.training_set(seed, runs=runs, latin=False), problem.test_set(seed)
            x, x_test = (2 * (array - low) / (high - low) - 1 for array in (x, x_test))
            start = time.perf_counter()
            model = sepfit.FunctionTrainRegressor(inputs=[(-1, 1)] * len(low), random_state=0).fit(x, y)
            replies = {"sepfit": {"seconds": time.perf_counter() - start, "predicted": model.predict(x_test)}}
            for label, adaptive in (("adaptive", True), ("fixed", False)):
                replies[label] = ask(options.c3, "c3_fit", x=x, y=y, x_test=x_test, adaptive=adaptive)
            if options.tensap and seed == 0:
                replies["tensap"] = ask(options.tensap, "tensap_fit", x=x, y=y, x_test=x_test)
            for label, reply in replies.items():
                results.setdefault(label, []).append((uncentred_error(truth, reply["predicted"]), reply["seconds"]))
        medians = {label: np.median(rows, axis=0) for label, rows in results.items()}
        ratios.append(medians["sepfit"] / medians["adaptive"])
        print(
            f"| {name} {runs} | " + " | ".join(f"{e:.1e} / {s:.2g} s" for e, s in medians.values()) + " |", flush=True
        )
    errors, times = np.transpose(ratios)
    print(f"\nerror over adaptive C3's: {geometric_mean(errors):.3f}, worst {errors.max():.2f}")
    print(f"time over adaptive C3's: {geometric_mean(times):.2f}")


def large_fit(_):
    problem = SUITE["wing"]
    (x, y), (x_test, truth) = problem.training_set(0, runs=100_000, latin=False), problem.test_set(0)
    low, high = np.transpose(problem.laws)
    x, x_test = (2 * (array - low) / (high - low) - 1 for array in (x, x_test))
    sepfit.FunctionTrainRegressor(2, 1).fit(x[:6000], y[:6000])  # compile
    start = time.perf_counter()
    model = sepfit.FunctionTrainRegressor(4, 4, random_state=0).fit(x, y)
    print(f"sepfit: {time.perf_counter() - start:.1f} s, error {uncentred_error(truth, model.predict(x_test)):.1e}")
    start = time.perf_counter()
    cores = teneva.als_func(x, y, teneva.add(*[teneva.mul(teneva.anova_func(x, y, 5), 0.5)] * 2), nswp=2)
    seconds = time.perf_counter() - start
    print(f"teneva: {seconds:.1f} s, error {uncentred_error(truth, teneva.func_get(x_test, cores, -1, 1)):.1e}")


def main():
    jobs = {"speed": speed, "fits": small_fits, "large": large_fit}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--c3", help="a Python that has c3py")
    parser.add_argument("--tensap", help="a Python that has tensap")
    options = parser.parse_args()
    jobs[options.job](options)


if __name__ == "__main__":
    main()
