"""A function train fitted by Gauss-Newton while its prior is learned.

Constant slices start as the identity. The chain enters in state 0 and leaves in state 1, so entry (0, 1)
of each core is that input's main effect, and every other entry makes interactions.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sepfit._types import Flags, Floats, Integers
from sepfit.bases import Legendre
from sepfit.solvers.gauss_newton import Iterate, Step
from sepfit.solvers.priors import DECAY, Prior
from sepfit.solvers.runs import Runs, Wiring
from sepfit.train import DenseCore, Train

_OFFSET_VARIANCE = 9.0
# Constant slices mostly just change the states' basis, a flat valley that stalls the steps. So they start
# nearly fixed, and come loose only where the evidence asks for it.
_CONSTANT_VARIANCE = 1e-6


@dataclass
class LearnedTrain:
    """The structure, coefficients, prior and noise level of one fit."""

    order: Integers  # the input that each core reads
    sizes: Integers  # the number of features of each core
    alive: Flags  # the states that each bond has, the two outer bonds included
    mean: Floats  # the prior mean, indexed by (core, row, column, feature)
    prior: Prior
    iterate: Iterate  # the coefficients in the layout of the mean, then the offset
    cost: float = np.inf  # minus the log evidence

    @classmethod
    def start(cls, sizes: Integers, order: Integers, states: int = 2) -> "LearnedTrain":
        """Return the zero function at rank 2, or as a plain product if there is one state."""
        count, width = len(order), max(int(sizes.max()), 2)
        alive = np.ones((count + 1, states), dtype=bool)
        alive[0, 1:] = alive[-1, :-1] = False
        mean = np.zeros((count, states, states, width))
        mean[..., 0] = np.eye(states)
        degrees = np.arange(1, width)
        spectrum = 0.4 / count * DECAY ** (degrees - 1.0) * (degrees < sizes[order, None])
        present = _entries(alive)
        if states == 1:
            prior, offset = Prior(spectrum, 1.0 * present, 0.1 * present), -1.0
        else:
            prior, offset = (
                Prior(spectrum, present * [[0.1, 1.0], [0.01, 0.1]], _CONSTANT_VARIANCE * present),
                0.0,
            )
        return cls(order, sizes[order], alive, mean, prior, Iterate(np.append(mean, offset)))

    @property
    def cores(self) -> Floats:
        """The coefficients, in the layout of the mean."""
        return self.iterate.coefficients[:-1].reshape(self.mean.shape)

    @property
    def ranks(self) -> Integers:
        """The number of states at each inner bond."""
        return self.alive[1:-1].sum(axis=1)

    def gaussian_prior(self) -> tuple[Floats, Floats]:
        """Return the prior mean and variance of every coefficient."""
        return np.append(self.mean, 0.0), np.append(self.prior.variance(), _OFFSET_VARIANCE)

    def fit(self, runs: Runs, steps: int, noise: float | None = None) -> "LearnedTrain":
        """Return a copy that has taken more steps, with an update of the prior after every other one."""
        other = copy.deepcopy(self)
        other.iterate.noise = noise or self.iterate.noise
        other.cost, calm, wiring = np.inf, 0, self.wiring(runs)
        contrasts = runs.contrasts(self.mean.shape[3])[self.order]
        other.prior.level(contrasts)
        for _ in range(steps // 2):
            mean, variance = other.gaussian_prior()
            if self.prior.constants.any():  # main effects alone are linear, and need one step
                Step(wiring, runs, mean, variance, other.iterate).descend()
            step = Step(wiring, runs, mean, variance, other.iterate)
            step.descend()
            squares, determined, cost = step.weigh()
            other.prior.learn(
                squares[:-1].reshape(self.mean.shape), determined[:-1].reshape(self.mean.shape), contrasts
            )
            calm = calm + 1 if abs(cost - other.cost) < 1e-3 * min(len(runs), 1000) else 0
            other.cost = cost
            if calm == 2:
                break
        return other

    def predict(self, runs: Runs) -> Floats:
        """Return the value at each run."""
        return self.wiring(runs).values(self.iterate.coefficients, runs)

    def linearised_error(self, runs: Runs) -> float:
        """Return the leave-one-out error of the linearised fit: too low, but it tracks the true one."""
        step = Step(self.wiring(runs), runs, *self.gaussian_prior(), replace(self.iterate))
        return float(np.sqrt(np.mean(step.leave_one_out() ** 2)))

    def main_effects(self, linear: bool = False) -> "LearnedTrain":
        """Turn a new fit into one without interactions; a linear one is ridge regression."""
        spectrum = self.prior.spectrum * ((np.arange(self.mean.shape[3] - 1) == 0) | (not linear))
        prior = Prior(spectrum, self.prior.entries * [[0, 1], [0, 0]], 0 * self.prior.constants, tied=linear)
        return replace(self, prior=prior, iterate=Iterate(self.iterate.coefficients, 0.5, 0.0))

    def with_interactions(self, order: Integers, room: float) -> "LearnedTrain":
        """Turn fitted main effects into the same function in another order, with room for interactions."""
        source = np.argsort(self.order)[order]
        other = LearnedTrain.start(self.sizes[np.argsort(self.order)], order)
        other.cores[:, 0, 1, 1:] = self.cores[source, 0, 1, 1:]
        other.iterate.coefficients[-1], other.iterate.noise = (
            self.iterate.coefficients[-1],
            self.iterate.noise,
        )
        learned = (self.prior.spectrum * self.prior.entries[:, 0, 1, None])[source]
        other.prior.spectrum = np.maximum(learned, self.iterate.noise * other.prior.spectrum)
        other.prior.entries *= [[room, 1], [room, room]]
        return other

    def expecting(self, least: Floats) -> "LearnedTrain":
        """Return a copy whose prior gives each (input, degree - 1) at least this variance."""
        top = self.prior.entries.max(axis=(1, 2))
        spectrum = self.prior.spectrum * top[:, None]
        width = min(least.shape[1], spectrum.shape[1])
        spectrum[:, :width] = np.maximum(spectrum[:, :width], least[self.order, :width])
        spectrum *= np.arange(1, self.mean.shape[3]) < self.sizes[:, None]
        return replace(self, prior=Prior(spectrum, self.prior.entries / top[:, None, None], self.prior.constants))

    def pruned(self, runs: Runs) -> "LearnedTrain":
        """Return a copy without the added states that carry far less than the noise."""
        flows = self.wiring(runs).flows(self.iterate.coefficients, runs)
        alive = self.alive.copy()
        alive[self.alive] = (flows**2).mean(axis=1) > 0.01 * self.iterate.noise
        alive[:, :2] = self.alive[:, :2]
        kept = np.flatnonzero(alive.any(axis=0))
        present = _entries(alive)

        def cut(array: Floats) -> Floats:
            return (array.T * present.T).T[:, kept][:, :, kept]

        prior = Prior(self.prior.spectrum, cut(self.prior.entries), cut(self.prior.constants))
        iterate = replace(self.iterate, coefficients=np.append(cut(self.cores), self.iterate.coefficients[-1]))
        return replace(self, alive=alive[:, kept], mean=cut(self.mean), prior=prior, iterate=iterate)

    def grown(self, bonds: Flags, rng: np.random.Generator) -> "LearnedTrain":
        """Return the same function with one more state at some inner bonds."""
        alive = np.column_stack([self.alive, [False, *bonds, False]])
        square = ((0, 0), (0, 1), (0, 1))
        mean, cores = np.pad(self.mean, (*square, (0, 0))), np.pad(self.cores, (*square, (0, 0)))
        fresh = _entries(alive) & ~np.pad(_entries(self.alive), square)
        mean[:, -1, -1, 0] = cores[:, -1, -1, 0] = fresh[:, -1, -1]
        prior = Prior(
            self.prior.spectrum,
            np.where(fresh, 0.1, np.pad(self.prior.entries, square)),
            np.where(fresh, _CONSTANT_VARIANCE, np.pad(self.prior.constants, square)),
        )
        # Random ways into the new state and none out: the function is unchanged, but off the saddle.
        spread = np.sqrt(prior.variance()[:, :-1, -1])
        cores[:, :-1, -1] = 0.5 * spread * rng.standard_normal(spread.shape)
        iterate = Iterate(np.append(cores, self.iterate.coefficients[-1]), self.iterate.noise)
        return LearnedTrain(self.order, self.sizes, alive, mean, prior, iterate)

    def wiring(self, runs: Runs) -> Wiring:
        """Return the edges of the entries that exist, then one for the offset."""
        core, row, column = np.nonzero(_entries(self.alive))
        nodes = np.cumsum(self.alive).reshape(self.alive.shape) - 1
        firsts = np.ravel_multi_index((core, row, column, 0), self.mean.shape)
        sizes = np.minimum(self.sizes, runs.sizes[self.order])
        edges = [
            nodes[core, row],
            nodes[core + 1, column],
            runs.starts[self.order][core],
            sizes[core],
            firsts,
        ]
        offset = [0, nodes[-1, -1], runs.offset_row, 1, self.mean.size]
        return Wiring(np.vstack([np.column_stack(edges), offset]).astype(np.uint32), int(nodes[-1, -1]) + 1)

    def to_train(self, sizes: Sequence[int]) -> tuple[Train, float]:
        """Return the train over each input's first features, and the offset."""
        cores = []
        for position, column in enumerate(self.order):
            entries = self.cores[position][self.alive[position]][:, self.alive[position + 1], : sizes[column]]
            cores.append(DenseCore(Legendre(sizes[column] - 1), entries.transpose(0, 2, 1)))
        return Train(cores, self.order.tolist()), float(self.iterate.coefficients[-1])

    def needed_sizes(self, runs: Runs, tolerance: float) -> list[int]:
        """Return how many features each input needs, for the rest to change the fit by under ``tolerance``."""
        count, width = len(self.order), self.mean.shape[3]
        slots = np.broadcast_to(np.arange(count * width).reshape(count, 1, 1, width), self.mean.shape)
        parts = self.wiring(runs).parts(self.iterate.coefficients, runs, np.append(slots, -1), count * width)
        tails = np.cumsum((parts**2).mean(axis=1).reshape(count, width)[:, ::-1], axis=1)
        return (tails > tolerance**2 / count).sum(axis=1).clip(1)[np.argsort(self.order)].tolist()


def _entries(alive: Flags) -> Flags:
    return alive[:-1, :, None] & alive[1:, None, :]
