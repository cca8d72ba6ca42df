"""Run C3 or tensap in a Python of its own: a JSON request on standard input, a JSON reply on the last line."""

import ctypes
import json
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np


def ask(python, job, **request):
    """Ask a peer in a child process, which a NaN may end."""
    text = json.dumps({"job": job, **request}, default=np.ndarray.tolist)
    worker = __file__
    done = subprocess.run([python, worker], input=text, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def in_a_c_loop(function, first, points):
    """Return a task that calls a C function at each point from C: as ``f(first, x)``, or else as ``f(x, y)``."""
    source = """void loop(double (*f)(void *, void *), void *first, double *x, long count, long width) {
        double y[1];
        for (long k = 0; k < count; k++, x += width) first ? f(first, x) : f(x, y);
    }"""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", f"{folder}/loop.so"], input=source.encode(), check=True
        )
        loop = ctypes.CDLL(f"{folder}/loop.so").loop
    return lambda: loop(function, ctypes.c_void_p(first), points.ctypes, *map(ctypes.c_long, points.shape))


def least_seconds(task, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        task()
        times.append(time.perf_counter() - start)
    return min(times)


def c3_train(n_inputs, rank, size):
    import c3py

    train = c3py.FunctionTrain(n_inputs)
    for column in range(n_inputs):
        train.set_dim_opts(column, "legendre", -1, 1, size)
    train.set_ranks([1, *[rank] * (n_inputs - 1), 1])
    return train


def c3_speed(n_inputs, rank, size):
    """Time prediction and the least-squares objective (bases precomputed) in C, and the rest through c3py."""
    import _c3
    import c3py

    rng, ranks = np.random.default_rng(0), [1, *[rank] * (n_inputs - 1), 1]
    points, model = rng.uniform(-1, 1, (100_000, n_inputs)), c3py.poly_randu(n_inputs, ranks, size - 1)
    library, pointer = ctypes.CDLL(str(Path(_c3.__file__).with_name("libc3.so"))), ctypes.c_void_p

    def call(name, *arguments):
        function = getattr(library, name)
        function.restype = pointer
        return function(
            *(pointer(value.ctypes.data if isinstance(value, np.ndarray) else value) for value in arguments)
        )

    x, y, rank_array = points[:10_000].copy(), rng.standard_normal(10_000), np.array(ranks, dtype=np.uint64)
    count = size * int(np.dot(ranks[:-1], ranks[1:]))
    parameters, gradient = rng.normal(size=count) / np.sqrt(rank * size), np.zeros(count)
    template = c3_train(n_inputs, rank, size)._build_approx_params()
    form = call("ft_param_alloc", n_inputs, int(_c3.c3approx_get_approx_args(template[0])), parameters, rank_array)
    memory = call("sl_mem_manager_alloc", n_inputs, len(x), count, call("ft_param_extract_structure", form))
    call("sl_mem_manager_check_structure", memory, form, x)
    data = call("data_alloc", len(x), n_inputs)
    call("data_set_xy", data, x, y)
    problem = np.array([form, call("regress_opts_create", n_inputs, int(_c3.AIO), int(_c3.FTLS))], dtype=np.uint64)
    # The callback that C3 hands its objective is not exported, so find it from its distance to a symbol that is.
    symbols = [line.split() for line in subprocess.check_output(["nm", library._name], text=True).splitlines()]
    offsets = {fields[2]: int(fields[0], 16) for fields in symbols if len(fields) == 3}
    mapping = (
        ctypes.cast(library.data_alloc, pointer).value - offsets["data_alloc"] + offsets["ft_param_learning_interface"]
    )
    arguments = np.array([mapping, problem.ctypes.data], dtype=np.uint64)

    def objective():
        call("c3_objective_function_least_squares", count, parameters, gradient, len(x), None, data, memory, arguments)

    native = in_a_c_loop(library.function_train_eval, int(model.ft), points)
    times = {"predict": least_seconds(native, 5), "loss": least_seconds(objective, 7)}
    times["gradient"] = 10 * least_seconds(lambda: [model.grad_eval(point) for point in points[:10_000]], 3)
    times["one point"] = least_seconds(lambda point=points[0]: [model.eval(point) for _ in range(1000)], 5) / 1000
    assert gradient.any()
    return times


def c3_fit(x, y, x_test, adaptive):
    model = c3_train(len(x[0]), 2 if adaptive else 4, 5)
    start = time.perf_counter()
    model.build_data_model(
        len(y), np.array(x), np.array(y), adaptrank=int(adaptive), kickrank=1, norm_ydata=True, seed=1
    )
    return {"seconds": time.perf_counter() - start, "predicted": model.eval(np.array(x_test)).tolist()}


def tensap_speed(n_inputs, rank, size):
    import tensap

    rng, ranks = np.random.default_rng(0), [1, *[rank] * (n_inputs - 1), 1]
    polynomials = tensap.UniformRandomVariable(-1, 1).orthonormal_polynomials()
    bases = tensap.FunctionalBases(
        [tensap.PolynomialFunctionalBasis(polynomials, range(size)) for _ in range(n_inputs)]
    )
    cores = [rng.normal(size=(left, size, right)) for left, right in pairwise(ranks)]
    cores[0], cores[-1] = cores[0][0], cores[-1][..., 0]
    model = tensap.FunctionalTensor(
        tensap.TreeBasedTensor.tensor_train([tensap.FullTensor(core) for core in cores]), bases
    )
    points = rng.uniform(-1, 1, (100_000, n_inputs))
    return least_seconds(lambda: model(points), 3)


def tensap_fit(x, y, x_test):
    import tensap

    np.random.seed(0)  # noqa: NPY002  (tensap draws from the global generator)
    x, count = np.array(x), len(x[0])
    polynomials = tensap.UniformRandomVariable(-1, 1).orthonormal_polynomials()
    bases = tensap.FunctionalBases([tensap.PolynomialFunctionalBasis(polynomials, range(5)) for _ in range(count)])
    solver = tensap.TreeBasedTensorLearning.tensor_train_tucker(count, tensap.SquareLossFunction())
    solver.bases, solver.bases_eval, solver.training_data = bases, bases.eval(x), [None, np.array(y)]
    solver.tolerance["on_stagnation"] = solver.tolerance["on_error"] = 1e-8
    solver.initialization_type = "canonical"
    solver.rank_adaptation = solver.tree_adaptation = solver.linear_model_learning.error_estimation = True
    solver.rank_adaptation_options.update(max_iterations=10, early_stopping=True, early_stopping_factor=10)
    solver.alternating_minimization_parameters.update(max_iterations=50, stagnation=1e-10)
    solver.tree_adaptation_options["max_iterations"] = 100
    solver.model_selection, solver.model_selection_options["type"], solver.display = True, "cv_error", False
    start = time.perf_counter()
    model = solver.solve()[0]
    return {"seconds": time.perf_counter() - start, "predicted": model(np.array(x_test)).tolist()}


if __name__ == "__main__":
    request = json.load(sys.stdin)
    reply = {"c3_speed": c3_speed, "c3_fit": c3_fit, "tensap_speed": tensap_speed, "tensap_fit": tensap_fit}[
        request.pop("job")
    ](**request)
    print("\n" + json.dumps(reply))
