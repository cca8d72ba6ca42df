"""Small fits beside C3 and tensap, on one thread. docs/benchmarks.md says how to install them."""

import argparse
import os
import time

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"))

import numpy as np
from accuracy import geometric_mean
from peer_worker import ask
from problems import SUITE, uncentred_error

import sepfit

FITS = {"otl": 200, "borehole": 200, "piston": 400, "wing": 300}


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--c3", required=True, help="a Python that has c3py")
    parser.add_argument("--tensap", help="a Python that has tensap")
    small_fits(parser.parse_args())


if __name__ == "__main__":
    main()
