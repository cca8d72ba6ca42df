"""Fits on a real Dask cluster of two processes on this machine."""

import logging
import os
import signal

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import sample
from numpy.testing import assert_array_equal

import sepfit

distributed = pytest.importorskip("distributed", reason="no Dask: fits on a cluster were not run")

X, Y, X_TEST, _ = sample(lambda a, b, c: np.exp(a * b) + c, 3, 120, noise=0.02)
OUTPUTS = np.column_stack([Y * X[:, 0] ** k for k in range(6)])


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, cluster.get_client() as own:
        yield own


def fit(y, n_jobs):
    return sepfit.FunctionTrainRegressor(3, 3, random_state=0, n_jobs=n_jobs).fit(X, y).predict(X_TEST)


@pytest.mark.parametrize("y", [Y, OUTPUTS], ids=["folds", "outputs"])
def test_same_model_and_each_array_travels_once(client, monkeypatch, y):
    from sepfit.solvers.cluster import Shipment

    sent, sizes, register, pack = [], [], client.register_plugin, Shipment.packed

    def counting(parcel, name):
        sent.extend(array.tobytes() for array in parcel.arrays.values())
        register(parcel, name=name)

    def measuring(*arguments):
        sizes.append(len((call := pack(*arguments))[1][0]))
        assert not any(array in call[1][0] for array in sent)
        return call

    monkeypatch.setattr(client, "register_plugin", counting)
    monkeypatch.setattr(Shipment, "packed", measuring)
    with joblib.parallel_config(backend="dask"):
        assert_array_equal(fit(y, -1), fit(y, 1))
    assert len(sizes) >= 6
    assert len(sent) == len(set(sent)) > 0
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not any(name.startswith("sepfit") for names in plugins.values() for name in names)


def test_command_with_a_worker_killed_midway(client, run):
    pd.DataFrame(np.hstack([X, OUTPUTS]), columns=list("abcdefghi")).to_csv("t.csv", index=False)
    victims = list(client.run(os.getpid).values())[:1]

    class Killer(logging.Handler):
        def emit(self, record):
            if getattr(record, "outputs_done", 0) == 1:
                os.kill(victims.pop(), signal.SIGKILL)

    options = ["fit", "t.csv", "-y", "4-9", "--method", "function-train"]
    assert run(*options, "-o", "alone.sepfit", "--jobs", 1)[0] == 0
    logging.getLogger("sepfit").addHandler(killer := Killer())
    try:
        assert run(*options, "-o", "shared.sepfit", "--scheduler", client.scheduler.address)[0] == 0
    finally:
        logging.getLogger("sepfit").removeHandler(killer)
    assert not victims
    assert_array_equal(sepfit.load("shared.sepfit")(X_TEST), sepfit.load("alone.sepfit")(X_TEST))
