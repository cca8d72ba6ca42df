"""A PGD model over features, and the search for one more mode."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sepfit._kernels.rank_one import alternate
from sepfit._types import Flags, Floats
from sepfit.bases import Legendre
from sepfit.solvers.runs import Runs, Wiring
from sepfit.train import DiagonalCore, Train


@dataclass(frozen=True)
class Modes:
    """``offset + sum over modes of amplitude * product of factors``; each factor has about unit size."""

    factors: Floats  # indexed by (mode, input, feature)
    amplitudes: Floats
    offset: float

    @classmethod
    def none(cls, runs: Runs, offset: float) -> "Modes":
        """Return a constant."""
        return cls(np.zeros((0, len(runs.sizes), runs.sizes.max())), np.zeros(0), offset)

    def __len__(self) -> int:
        return len(self.amplitudes)

    def plus(self, other: "Modes") -> "Modes":
        """Return the sum of two models."""
        factors = np.concatenate([self.factors, other.factors])
        return Modes(factors, np.append(self.amplitudes, other.amplitudes), self.offset + other.offset)

    @cached_property
    def vector(self) -> Floats:
        """The factors, amplitudes and offset, as the coefficients of `wiring`."""
        return np.concatenate([self.factors.ravel(), self.amplitudes, [self.offset]])

    def with_vector(self, vector: Floats) -> "Modes":
        """Undo `vector`."""
        size = self.factors.size
        return Modes(vector[:size].reshape(self.factors.shape), vector[size:-1], float(vector[-1]))

    def wiring(self, runs: Runs) -> Wiring:
        """Return one chain of edges for each mode, each ending in its amplitude, and one for the offset."""
        modes, count, width = self.factors.shape
        index, output = np.arange(modes * count), modes * count + 1
        column = index % count
        chains = [
            np.where(column, index, 0),
            index + 1,
            runs.starts[column],
            runs.sizes[column],
            index * width,
        ]
        ends = np.append(count * np.arange(1, modes + 1), 0)
        sums = np.broadcast_arrays(ends, output, 0, 1, self.factors.size + np.arange(modes + 1))
        return Wiring(np.vstack([np.column_stack(chains), np.column_stack(sums)]).astype(np.uint32), output + 1)

    def predict(self, runs: Runs) -> Floats:
        """Return the value at each run."""
        return self.wiring(runs).values(self.vector, runs)

    def to_train(self, sizes: list[int]) -> Train:
        """Return the modes as a train over features, with the amplitudes in the first core."""
        factors = self.factors.copy() if len(self) else np.zeros((1, *self.factors.shape[1:]))
        factors[: len(self), 0] *= self.amplitudes[:, None]
        return Train([DiagonalCore(Legendre(size - 1), factors[:, k, :size]) for k, size in enumerate(sizes)])


@dataclass(frozen=True)
class Shrinkage:
    """The elastic net of one enrichment: for each input, the weights of ``|a|₁`` and of ``|a|² / 2``.

    They go with half the mean squared error of a residual that is scaled to a mean square of one.
    """

    lasso: Floats
    ridge: Floats


class Enrichment:
    """Fits one mode to a residual by alternating directions."""

    def __init__(self, runs: Runs, residual: Floats, intercept: bool) -> None:
        self.runs, self.intercept = runs, intercept
        self.size = float(np.sqrt(residual.var() if intercept else np.mean(residual**2))) + 1e-300
        self.scaled = replace(runs, targets=residual / self.size).padded[0].ravel()

    def fit(
        self, start: Floats, active: Flags, shrinkage: Shrinkage | None = None, sweeps: int = 30
    ) -> tuple[Modes, float]:
        """Return the mode reached from a start using only the active features, and the share left unexplained."""
        runs, factors = self.runs, start * active
        lasso, ridge = (shrinkage.lasso, shrinkage.ridge) if shrinkage else np.zeros((2, len(start)))
        amplitude, intercept, error = alternate(
            runs.tables,
            runs.starts,
            len(runs),
            self.scaled,
            active,
            lasso,
            ridge,
            self.intercept,
            sweeps,
            factors,
        )
        return Modes(factors[None], np.array([amplitude * self.size]), intercept * self.size), error

    def best_start(self, active: Flags, tries: int, rng: np.random.Generator) -> Floats:
        """Return the best of several unpenalised modes: from constant factors, then from random ones."""
        # A trace of ridge keeps a start from chasing a few runs.
        gentle = Shrinkage(np.zeros(len(active)), np.full(len(active), 1e-3))
        degrees, found = np.arange(active.shape[1]), []
        for attempt in range(tries):
            # From nearly constant factors to ones that change sign, which no constant start leads to.
            roughness = rng.choice([0.1, 0.1, 3.0], size=(len(active), 1)) if attempt else 0.01
            start = (degrees == 0) + roughness * 0.6**degrees * rng.standard_normal(active.shape)
            start /= np.linalg.norm(start * active, axis=1, keepdims=True)
            if attempt % 2:
                start = self._compressed.fit(start, active, gentle, 6)[0].factors[0]
            found.append(self.fit(start, active, gentle, 6))
        return min(found, key=lambda pair: pair[1])[0].factors[0]

    @cached_property
    def _compressed(self) -> "Enrichment":
        """The cube root of a product is a product too, and one that no few runs dominate."""
        residual = self.scaled[: len(self.runs)]
        return Enrichment(self.runs, np.cbrt(residual - self.intercept * np.median(residual)), self.intercept)
