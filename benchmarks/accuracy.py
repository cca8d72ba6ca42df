"""Compare an estimator's accuracy, error bars and validation error with the peers', one suite at a time."""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from accuracy_peers import PEERS
from further_problems import FRESH, FURTHER
from peer_errors import function_case, interval_score, peer_results
from problems import SUITE, relative_error
from real_tables import PUBLISHED, simulation, split_rows, ten_set

import sepfit

SUITES = ("clean", "noisy", "further", "fresh", "simulations", "ten")
# Every so-manyth output of each table: the peers take minutes for each.
OUTPUT_STEPS = {"cardiac_fourchamber": 5, "flyer_plate": 3, "b777_engine": 1}


def cases(suite, options):
    """Yield (problem, x, y, x_test, truth, observed, peers' results)."""
    peers = [name for name in PEERS if name not in options.skip_peer]
    if suite == "ten":
        for name, (best, train) in PUBLISHED.items():
            x, y, x_test, truth = ten_set(options.data, name)
            published = {"best": best, "function train": train}
            yield (
                name,
                x,
                y,
                x_test,
                truth,
                truth,
                {key: {"error": mse**0.5 / truth.std()} for key, mse in published.items()},
            )
    elif suite == "simulations":
        for name, step in OUTPUT_STEPS.items():
            x, outputs = (table.to_numpy() for table in simulation(options.data, name))
            # SMT's search takes over ten minutes an output at 45 inputs.
            usable = [peer for peer in peers if peer != "smt-kriging" or x.shape[1] <= 20]
            for runs in (100, 300):
                fitted, tested = split_rows(len(x), runs, 0)
                for column in range(0, outputs.shape[1], step):
                    data = x[fitted], outputs[fitted, column], x[tested], outputs[tested, column]
                    results = peer_results(f"{name}/runs={runs}/output={column}", *data, peers=usable)
                    yield f"{name} {runs}", *data, data[3], results
    else:
        for name, problem in {"further": FURTHER, "fresh": FRESH}.get(suite, SUITE).items():
            # The peers are told no laws, so neither is sepfit.
            for seed in range(3):
                yield name, *function_case(name, problem, seed, 0.05 * (suite == "noisy"), peers)


def measure(estimator, x, y, x_test, truth, observed, peers):
    start = time.perf_counter()
    model = estimator(random_state=0).fit(x, y)
    row = {"seconds": time.perf_counter() - start}
    predicted = model.predict(x_test)
    row["error"] = relative_error(truth, predicted)
    row["ratio"] = row["error"] / min(peer["error"] for peer in peers.values())
    row["validation"] = model.surrogate_.validation[0].rmse / np.sqrt(np.mean((observed - predicted) ** 2))
    if "function train" in peers:
        row["ratio"], row["over_ft"] = (
            row["ratio"] ** 2,
            (row["error"] / peers["function train"]["error"]) ** 2,
        )
    if "smt-kriging" in peers:
        row["smt_seconds"] = peers["smt-kriging"]["seconds"]
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(x_test)
        row["coverage"] = float(np.mean((low <= observed) & (observed <= high)))
        if scores := [peer["interval_score"] for peer in peers.values() if "interval_score" in peer]:
            row["interval_score"] = interval_score(observed, low, high) / min(scores)
    return row


def geometric_mean(values, floor=0.0):
    return float(np.exp(np.mean(np.log(np.maximum(values, floor)))))


def summarise(rows):
    """Combine one problem's seeds or outputs: the median error, the mean coverage, else geometric means."""
    combine = {"error": np.median, "coverage": np.mean}
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: float(combine.get(key, geometric_mean)([row[key] for row in rows if key in row])) for key in keys}


def report(suite, problems):
    columns = list(next(iter(problems.values())))
    print(f"\n| {suite} | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for name, row in problems.items():
        print(f"| {name} | " + " | ".join(f"{row.get(key, np.nan):.3g}" for key in columns) + " |")
    every = {key: np.array([row[key] for row in problems.values() if key in row]) for key in columns}
    print(
        f"\nscore {geometric_mean(every['ratio'], 0.01):.3f}, worst ratio {every['ratio'].max():.2f}",
        end=", ",
    )
    print(
        f"validation within 1.5x on {np.sum(np.abs(np.log(every['validation'])) <= np.log(1.5))} of {len(problems)}",
        end=", ",
    )
    print(f"median {np.median(every['seconds']):.1f} s, longest {every['seconds'].max():.1f} s")
    if (over := every.get("over_ft")) is not None:
        print(f"over the published function train: {geometric_mean(over):.2f}, worst {over.max():.2f}")
    if "coverage" in every:
        print(f"coverage {every['coverage'].mean():.3f}, least {every['coverage'].min():.3f}")
    if "interval_score" in every:
        print(f"interval score over the Gaussian process's: {geometric_mean(every['interval_score'], 0.01):.2f}")


def draw(results, path):
    import matplotlib.pyplot as plt

    titles = {
        "clean": "functions, noise-free",
        "noisy": "functions, 5% noise",
        "further": "further functions",
        "fresh": "functions not tuned on",
        "simulations": "simulation tables",
        "ten": "real data (MSE)",
    }
    figure, axes = plt.subplots(2, 3, figsize=(10.5, 6.8), layout="constrained")
    for axis, (suite, problems) in zip(axes.ravel(), results.items(), strict=False):
        names = sorted(problems, key=lambda name: -problems[name]["ratio"])
        ratios = np.maximum([problems[name]["ratio"] for name in names], 0.01)
        labels = [name.replace("_fourchamber", "").replace("_", " ") for name in names]
        labels = [
            f"{label} ({ratio:.0f}x)" if ratio > 3 else label for label, ratio in zip(labels, ratios, strict=True)
        ]
        axis.barh(labels, ratios - 1, left=1, color=np.where(ratios > 1, "tab:red", "tab:blue"))
        axis.axvline(1, color="black", linewidth=0.8)
        axis.set(xscale="log", xlim=(0.009, 3), title=titles[suite])
        axis.set_xticks([0.01, 0.1, 1], ["≤0.01", "0.1", "1"])
    figure.supxlabel("sepfit's error over the best peer's on each problem (blue: sepfit wins, red: it loses)")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=", ".join(SUITES))
    parser.add_argument("--estimator", default="AutoRegressor")
    parser.add_argument("--only", nargs="+", help="the problems to run")
    parser.add_argument("--data", type=Path, help="the folder that holds ten/ and simulations/")
    parser.add_argument("--skip-peer", action="append", default=[], help="use this peer only where it is cached")
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--json", type=Path, help="where results gather, so that suites can run one by one")
    options = parser.parse_args()
    warnings.simplefilter("ignore", sepfit.ExtrapolationWarning)
    estimator = getattr(sepfit, options.estimator)
    results = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}
    estimator(random_state=0).fit(*SUITE["piston"].training_set(9))  # compile
    for suite in options.suites:
        rows = {}
        for name, *case in cases(suite, options):
            if not options.only or name in options.only:
                rows.setdefault(name, []).append(measure(estimator, *case))
        results[suite] = {name: summarise(found) for name, found in rows.items()}
        report(suite, results[suite])
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if options.figure:
        draw({suite: results[suite] for suite in SUITES if suite in results}, options.figure)


if __name__ == "__main__":
    main()
