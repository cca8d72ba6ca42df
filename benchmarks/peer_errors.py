"""Measure the accuracy peers, and keep their errors in peer_errors.json.

Errors do not depend on the machine. Delete the file to measure them all again.
"""

import json
import os
import time
from pathlib import Path

import numpy as np
from accuracy_peers import PEERS
from problems import relative_error

CACHE = Path(__file__).with_name("peer_errors.json")


def interval_score(truth, low, high, level=0.95):
    """Width plus a charge for each miss, over the truth's standard deviation. Lower is better."""
    misses = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    return float(np.mean(high - low + 2 / (1 - level) * misses) / truth.std())


def _read_cache():
    return json.loads(CACHE.read_text()) if CACHE.exists() else {}


def peer_results(key, x, y, x_test, truth, observed=None, peers=tuple(PEERS)):
    """Return {peer: {"error", "seconds", "interval_score"}} for one output, measuring what is not cached."""
    results = _read_cache().get(key, {})
    for name in [name for name in peers if name not in results]:
        start = time.process_time()
        predict = PEERS[name](x, y)
        result = {"seconds": time.process_time() - start, "error": relative_error(truth, predict(x_test))}
        if name.startswith("gp"):
            mean, std = predict(x_test, return_std=True)
            target = truth if observed is None else observed
            result["interval_score"] = interval_score(target, mean - 1.96 * std, mean + 1.96 * std)
        results[name] = {field: float(f"{value:.4g}") for field, value in result.items()}
        rows = sorted((_read_cache() | {key: results}).items())
        draft = CACHE.with_suffix(f".{os.getpid()}")
        draft.write_text("{\n" + ",\n".join(f"{json.dumps(case)}: {json.dumps(row)}" for case, row in rows) + "\n}\n")
        draft.replace(CACHE)
    return results


def function_case(name, problem, seed, noise, peers=tuple(PEERS)):
    """Return the training set, the test inputs, their true and noisy outputs, and the peers' results."""
    x, y = problem.training_set(seed, noise)
    x_test, truth = problem.test_set(seed)
    observed = truth + noise * problem(x).std() * np.random.default_rng([seed, 3]).standard_normal(len(truth))
    results = peer_results(f"{name}/noise={noise:g}/seed={seed}", x, y, x_test, truth, observed, peers)
    return x, y, x_test, truth, observed, results
