"""Every feature through each interface, beside the fastest peer. docs/benchmarks.md says how to install the peers."""

import argparse
import ctypes
import os
import runpy
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from itertools import pairwise
from pathlib import Path

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))

import numba
import numpy as np
from accuracy_peers import PEERS
from growth import growth, measured
from peer_worker import ask, in_a_c_loop, least_seconds
from problems import SUITE, relative_error, uncentred_error

import sepfit
from sepfit import bases
from sepfit import train as tt
from sepfit.measures import UNIFORM
from sepfit.solvers.features import graded_features
from sepfit.solvers.objective import Fit, Objective
from sepfit.solvers.runs import Runs
from sepfit.space import build_space

SHAPES = {"small": (6, 4, 5), "large": (20, 8, 8)}
RNG = np.random.default_rng(7)


def row(work, seconds, peers=None, remark=""):
    """Print our time beside that of the fastest peer."""
    name, least = min(peers.items(), key=lambda pair: pair[1]) if peers else ("", None)
    beside = f"{name} {duration(least)} | {least / seconds:.3g}" if peers else " | "
    print(f"| {work} | {duration(seconds)} | {beside} | {remark} |", flush=True)


def duration(seconds):
    unit, factor = next((pair for pair in (("s", 1), ("ms", 1e3)) if seconds * pair[1] >= 1), ("µs", 1e6))
    return f"{seconds * factor:.3g} {unit}"


def random_arrays(n_inputs, rank, size):
    ranks = [1, *[rank] * (n_inputs - 1), 1]
    return [RNG.normal(size=(left, size, right)) / np.sqrt(rank * size) for left, right in pairwise(ranks)]


def surrogate_of(train, count=100_000):
    n_inputs = len(train.cores)
    points = RNG.uniform(-1, 1, (count, n_inputs))
    space = build_space(points[:9], [f"x{k}" for k in range(n_inputs)], [(-1, 1)] * n_inputs)
    return sepfit.Surrogate(space, tt.TrainSum((train,), [[1.0]], [0.0]), ("y",)), points


def each(function, point):
    return least_seconds(lambda: [function(point) for _ in range(1000)], 9) / 1000


def prediction(options):
    import teneva

    matrix = RNG.random((1500, 1500))
    dgemm = 2e-9 * 1500**3 / least_seconds(lambda: matrix @ matrix, 5)
    for name, shape in SHAPES.items():
        arrays, basis = random_arrays(*shape), bases.Legendre(shape[2] - 1)
        model, points = surrogate_of(train := tt.from_arrays(arrays, [basis] * shape[0]))
        request = dict(zip(("n_inputs", "rank", "size"), shape, strict=True))
        c3 = ask(options.c3, "c3_speed", **request) if options.c3 else {}
        peers = {"teneva": least_seconds(partial(teneva.func_get, points, arrays, -1, 1), 2)}
        peers |= {"C3 in C": c3["predict"]} if c3 else {}
        peers |= {"tensap": ask(options.tensap, "tensap_speed", **request)} if options.tensap else {}
        seconds = least_seconds(partial(model, points), 25)
        rate = 2e-9 * len(points) * train.size / seconds
        row(f"Predict 100,000 points, {name}", seconds, peers, f"{rate:.0f} GFLOP/s, {rate / dgemm:.2f} of DGEMM")
        numba.set_num_threads(2)
        both = least_seconds(partial(model, points), 25)
        numba.set_num_threads(1)
        row("The same on two threads", both, peers, f"{seconds / both:.2f} times one thread")
        row(
            f"Gradients at them, {name}",
            least_seconds(partial(model.gradient, points), 7),
            c3 and {"c3py": c3["gradient"]},
        )
        row(f"One point, {name}", each(model, points[0]), c3 and {"c3py": c3["one point"]})
        runs = Runs.tabulate([graded_features(basis, UNIFORM)] * shape[0], points[:10_000], RNG.standard_normal(10_000))
        objective = Objective(Fit(train, 0.0), runs.starts)
        loss = least_seconds(partial(objective.value_gradient, objective.start, runs), 15)
        row(f"Loss and gradient, 10,000 runs, {name}", loss, c3 and {"C3 in C": c3["loss"]})
        exported(model, points, name, peers, c3)


def exported(model, points, name, peers, c3):
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        for extension in ("c", "py", "onnx"):
            sepfit.export(model, Path(folder, f"m.{extension}"))
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "m.c", "-o", f"{name}.so", "-lm"], cwd=folder, check=True)
        loop = in_a_c_loop(ctypes.CDLL(f"{folder}/{name}.so").m_predict, None, points)
        row(
            f"Exported C, one point, {name}",
            least_seconds(loop, 5) / len(points),
            c3 and {"C3 in C": c3["predict"] / len(points)},
        )
        predict = runpy.run_path(f"{folder}/m.py")["predict"]
        row(f"Exported Python, 100,000 points, {name}", least_seconds(partial(predict, points), 3), peers)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(f"{folder}/m.onnx", settings)
        row(f"ONNX, 100,000 points, {name}", least_seconds(partial(session.run, None, {"X": points}), 3), peers)


def kinds(_):
    """Other models than the dense polynomial train, beside the same formula in NumPy, or beside scikit-learn."""
    families = {
        "Fourier": bases.Fourier(3),
        "B-spline": bases.BSpline.uniform(7),
        "Gaussian": bases.Gaussian.uniform(6),
    }
    trains = {
        f"{name} basis, 12 inputs, rank 5": tt.from_arrays(random_arrays(12, 5, 7), [basis] * 12)
        for name, basis in families.items()
    }
    trains["PGD, 20 inputs, 50 modes"] = tt.from_cp(
        [RNG.normal(size=(8, 50)) for _ in range(20)], [bases.Legendre(7)] * 20
    )
    trains["Sparse additive, 100 inputs"] = tt.additive([bases.Legendre(7)] * 100, RNG.normal(size=(100, 8)))
    for name, train in trains.items():
        model, points = surrogate_of(train)
        row(
            f"Predict 100,000 points: {name}",
            least_seconds(partial(model, points), 9),
            {"NumPy": least_seconds(partial(by_numpy, train, points), 2)},
        )
    (x, y), points = SUITE["piston"].training_set(7, runs=400), SUITE["piston"].test_set(7, 20_000)[0]
    model, peer = sepfit.ProductKernelRegressor("gaussian").fit(x, y), PEERS["gp-rbf"](x, y)
    for name, options in (("", {}), (" with std", {"return_std": True})):
        own, other = (least_seconds(partial(predict, points, **options), 3) for predict in (model.predict, peer))
        row(f"Estimator's predict{name}: kernel of 400 runs, 20,000 points", own, {"scikit-learn": other})
    row("Estimator's predict, one point", each(model.predict, points[:1]), {"scikit-learn": each(peer, points[:1])})


def by_numpy(train, points):
    state = np.ones((len(points), train.ranks[0]))
    for column, core in train.chain:
        if isinstance(core, tt.DiagonalCore):
            state *= core.basis.values(points[:, column]) @ core.coefficients.T
        else:
            core = core.dense()
            pushed = (state @ core.coefficients.reshape(core.shape[0], -1)).reshape(len(points), core.basis.size, -1)
            state = np.einsum("np,npr->nr", core.basis.values(points[:, column]), pushed)
    return state.sum(axis=1)


def studies(_):
    """Each study, beside a general-purpose SciPy routine that is given our own fast predictions."""
    from scipy import optimize, stats

    model = surrogate_of(tt.from_arrays(random_arrays(100, 5, 5), [bases.Legendre(4)] * 100))[0]
    for name, task in (("Sobol indices", sepfit.sobol), ("Shapley effects", sepfit.shapley)):
        sampled = partial(stats.sobol_indices, func=lambda x: model(x.T), n=4096, dists=[stats.uniform(-1, 2)] * 100)
        row(
            f"{name}, 100 inputs, rank 5",
            least_seconds(partial(task, model), 5),
            {"SciPy, sampled": least_seconds(sampled, 1)} if task is sepfit.sobol else None,
        )
    problem = SUITE["piston"]
    x, y = problem.training_set(7)
    row(
        "Automatic fit, 200 runs, 7 inputs",
        least_seconds(partial((auto := sepfit.AutoRegressor(inputs=problem.laws, random_state=0)).fit, x, y), 2),
        {"scikit-learn GP": least_seconds(partial(PEERS["gp-rbf"], x, y), 2)},
    )
    evolved = partial(
        optimize.differential_evolution,
        lambda x: auto.surrogate_(x.T),
        problem.laws,
        vectorized=True,
        updating="deferred",
        rng=0,
    )
    for name, task, peers in (
        ("sobol", partial(sepfit.sobol, auto), None),
        ("propagate", partial(sepfit.propagate, auto), None),
        ("optimize", partial(sepfit.optimize, auto), {"SciPy's differential evolution": least_seconds(evolved, 2)}),
        ("calibrate", partial(sepfit.calibrate, auto, [0.5], 0.01), None),
        ("suggest, 10 runs", partial(sepfit.suggest, auto, 10), None),
    ):
        row(f"{name} on that fit", least_seconds(task, 2), peers)


def large_fits(_):
    import teneva

    def wing(runs):
        (x, y), (x_test, truth) = SUITE["wing"].training_set(7, runs=runs, latin=False), SUITE["wing"].test_set(7)
        low, high = np.transpose(SUITE["wing"].laws)
        return 2 * (x - low) / (high - low) - 1, y, 2 * (x_test - low) / (high - low) - 1, truth

    def fixed_shape(x, y):
        return sepfit.FunctionTrainRegressor(4, 4, random_state=0).fit(x, y).predict

    def als(x, y):
        cores = teneva.als_func(x, y, teneva.add(*[teneva.mul(teneva.anova_func(x, y, 5), 0.5)] * 2), nswp=2)
        return partial(teneva.func_get, A=cores, a=-1, b=1)

    def automatic(x, y):
        return sepfit.AutoRegressor(random_state=0).fit(x, y).predict

    def noisy_piston():
        return *SUITE["piston"].training_set(7, 0.05, 100_000, latin=False), *SUITE["piston"].test_set(7)

    def wide():
        x, weights = RNG.uniform(-1, 1, (6000, 200)), 1 / np.arange(1, 201)
        y = np.sin(x @ weights) + x[:, 7] * x[:, 150] + 0.3 * x[:, 60] ** 2
        return x[:2000], y[:2000], x[2000:], y[2000:]

    for fit in (fixed_shape, automatic):
        fit(*wing(30_000 if fit is fixed_shape else 40)[:2])  # compile
    for name, data, fit, peers, error in (
        (
            "Wing weight, 100,000 runs, rank 4, degree 4",
            partial(wing, 100_000),
            fixed_shape,
            {"teneva": als},
            uncentred_error,
        ),
        ("The same, 1,000,000 runs", partial(wing, 1_000_000), fixed_shape, {}, uncentred_error),
        (
            "Automatic fit, wing weight, 100,000 runs",
            partial(wing, 100_000),
            automatic,
            {"LightGBM": PEERS["lightgbm"]},
            relative_error,
        ),
        (
            "Automatic fit, noisy piston, 100,000 runs",
            noisy_piston,
            automatic,
            {"LightGBM": PEERS["lightgbm"]},
            relative_error,
        ),
        ("Automatic fit, 200 inputs, 2000 runs", wide, automatic, {"LightGBM": PEERS["lightgbm"]}, relative_error),
    ):

        def scored(method, data=data, error=error):
            x, y, x_test, truth = data()
            start = time.perf_counter()
            predict = method(x, y)
            seconds = time.perf_counter() - start
            # A short fit's first time is mostly that of fresh memory.
            seconds = min(seconds, least_seconds(partial(method, x, y), 3)) if seconds < 3 else seconds
            return seconds, error(truth, predict(x_test))

        (seconds, own), _, peak = measured(partial(scored, fit))
        others = {peer: measured(partial(scored, method))[0] for peer, method in peers.items()}
        errors = "".join(f" against {found[1]:.2g}" for found in others.values())
        row(
            name,
            seconds,
            {peer: found[0] for peer, found in others.items()},
            f"error {own:.2g}{errors}; {peak / 1e6:.0f} MB",
        )


def commands(_):
    with tempfile.TemporaryDirectory() as folder:

        def command(text, repeats=3, **variables):
            arguments = [str(Path(sys.executable).with_name("sepfit")), *text.split()]
            return least_seconds(
                partial(
                    subprocess.run, arguments, cwd=folder, env=os.environ | variables, check=True, capture_output=True
                ),
                repeats,
            )

        row("sepfit --help", command("--help", 5))
        command("example -o t.csv", 1)
        fit = "fit t.csv -y 9-11 -o m.sepfit"
        cold, warm = (command(fit, 1, NUMBA_CACHE_DIR=folder) for _ in range(2))
        row("sepfit fit, the example", warm, None, f"{cold - warm:.1f} s more the first time, to compile")
        command(
            "design "
            + " ".join(
                f"{name}={column.min()}:{column.max()}"
                for name, column in sepfit.read_table(f"{folder}/t.csv").iloc[:, :8].items()
            )
            + " -n 200000 -o many.csv",
            1,
        )
        row("sepfit predict, 120 rows", command("predict m.sepfit t.csv", 6))
        row("sepfit predict, 200,000 rows", command("predict m.sepfit many.csv", 2))
        for text in (
            "sobol",
            "propagate",
            "optimize -y stress",
            "calibrate stress=100 --noise 2",
            "suggest -n 10",
            "report -o r.html",
            "export -o m.c",
        ):
            name, *rest = text.split()
            row(f"sepfit {name}", command(" ".join([name, "m.sepfit", *rest]), 2))


def main():
    parts = {function.__name__: function for function in (prediction, kinds, studies, large_fits, commands, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--c3", help="a Python that has c3py")
    parser.add_argument("--tensap", help="a Python that has tensap")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    numba.set_num_threads(1)
    print("| work | sepfit | fastest peer | peer / sepfit | remark |\n" + "|---" * 5 + "|")
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
