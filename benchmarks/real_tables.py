"""The real tables, read from the folder given as --data."""

import numpy as np
import pandas as pd

# Test MSE as published in the function-train slides: the best of 22 methods, and their function train.
PUBLISHED = {
    "housing": (0.26241, 0.32798),
    "galaxy": (0.00014, 0.00056),
    "skillcraft": (0.54434, 0.54434),
    "ccpp": (0.06181, 0.06631),
    "speech": (0.01647, 0.02684),
    "music": (0.59399, 0.72094),
    "telemonit": (0.01375, 0.04040),
    "propulsion": (0.00009, 0.00009),
    "airfoil": (0.34461, 0.46920),
    "forestfires": (0.26162, 0.39465),
}


def ten_set(data, name):
    """Return the training inputs and outputs of one of the ten sets, then the test ones."""
    train, test = (pd.read_csv(data / "ten" / f"{name}-{part}.csv").to_numpy() for part in ("train", "test"))
    return train[:, :-1], train[:, -1], test[:, :-1], test[:, -1]


def simulation(data, name):
    """Return the inputs and outputs of a simulation table."""
    folder = data / "simulations" / name
    if name == "cardiac_fourchamber":
        return pd.read_csv(folder / "parameters.csv"), pd.read_csv(folder / "outputs.csv")
    if name == "flyer_plate":
        return pd.read_csv(folder / "Al.trial5.design.txt", sep=r"\s+"), pd.read_csv(folder / "features_cdf104S.csv")
    return tuple(pd.DataFrame(np.loadtxt(folder / f"b777_engine_{part}.dat")) for part in ("inputs", "outputs"))


def split_rows(count, runs, seed):
    """Return random training rows, and the others."""
    return np.split(np.random.default_rng(seed).permutation(count), [runs])
