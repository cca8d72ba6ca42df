"""Fit 300 cardiac runs and predict the other 107 with the command, and compare with RidgeCV."""

import argparse
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy_peers import PEERS
from real_tables import simulation, split_rows
from sklearn.metrics import r2_score


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    x, y = simulation(options.data, "cardiac_fourchamber")
    fitted, tested = split_rows(len(x), 300, 0)
    with tempfile.TemporaryDirectory() as folder:

        def command(*arguments):
            return subprocess.check_output([sys.executable, "-m", "sepfit", *arguments], cwd=folder, text=True)

        x.join(y).iloc[fitted].to_csv(Path(folder, "runs.csv"), index=False)
        x.iloc[tested].to_csv(Path(folder, "new.csv"), index=False)
        start = time.perf_counter()
        command("fit", "runs.csv", "-y", "46-65", "--method", options.method, "-o", "m.sepfit")
        predicted = pd.read_csv(io.StringIO(command("predict", "m.sepfit", "new.csv")))
        seconds = time.perf_counter() - start
    ridge = [PEERS["ridge"](x.to_numpy()[fitted], column[fitted])(x.to_numpy()[tested]) for column in y.to_numpy().T]
    own, peer = (
        r2_score(y.iloc[tested], values, multioutput="raw_values") for values in (predicted, np.transpose(ridge))
    )
    print(f"{seconds:.0f} s; mean R² {own.mean():.3f}, RidgeCV {peer.mean():.3f}; least lead {(own - peer).min():+.3f}")


if __name__ == "__main__":
    main()
