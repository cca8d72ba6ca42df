"""Time and memory at the usual size and at ten times that. `speed.py growth` runs it."""

import multiprocessing
import resource
import time
from functools import partial

import numpy as np

import sepfit

USUAL = {"runs": 150, "inputs": 4, "outputs": 1}
ESTIMATORS = [
    "AutoRegressor",
    "FunctionTrainRegressor",
    "ProductKernelRegressor",
    "SparsePGD",
    "RegularizedPGD",
    "DoublySparsePGD",
    "AnovaPGD",
]


def measured(task):
    """Run a task in a child process. Return its result, the bytes that it added to the peak memory, and that peak."""

    def child(pipe):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        result, peak = task(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        pipe.send((result, 1024 * (peak - before), 1024 * peak))

    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=child, args=(theirs,))
    process.start()
    theirs.close()
    found = ours.recv()
    process.join()
    return found


def table(runs, inputs, outputs, method="lhs"):
    x = sepfit.design([(-1, 1)] * inputs, runs, method, random_state=7).to_numpy()
    weights = 1 / np.arange(1, inputs + 1)
    y = np.column_stack([np.sin(x @ weights + k) + x[:, 0] * x[:, -1] for k in range(outputs)])
    return x, y + 0.02 * np.random.default_rng(7).standard_normal(y.shape)


def timed(task):
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def line(name, tasks):
    cells = [
        f"{seconds:.2g} s, {added / 1e6:.0f} MB"
        for seconds, added, _ in (measured(partial(timed, task)) for task in tasks)
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def growth(_):
    sizes = [USUAL, *(USUAL | {name: 10 * size} for name, size in USUAL.items())]
    print("\n| work | 150 runs, 4 inputs, 1 output | 10 x runs | 10 x inputs | 10 x outputs |\n" + "|---" * 5 + "|")
    for name in ESTIMATORS:
        fit, method = getattr(sepfit, name)(random_state=0).fit, "cross" if name == "AnovaPGD" else "lhs"
        fit(*table(30, 2, 1, method))  # compile
        line(name, [partial(fit, *table(**size, method=method)) for size in sizes])
    models = [sepfit.AutoRegressor(random_state=0).fit(*table(**size)) for size in sizes]
    for name, study in {
        "sobol": sepfit.sobol,
        "shapley": sepfit.shapley,
        "propagate": sepfit.propagate,
        "optimize": lambda model: sepfit.optimize(model, 0),
        "calibrate": lambda model: sepfit.calibrate(
            model, model.predict(np.full((1, model.n_features_in_), 0.1)), 0.05
        ),
        "suggest": lambda model: sepfit.suggest(model, 10),
    }.items():
        study(models[0])
        line(name, [partial(study, model) for model in models])
