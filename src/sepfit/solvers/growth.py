"""The sequence of ever richer fits that the Gauss-Newton solver walks through."""

from dataclasses import dataclass

import numpy as np

from sepfit._types import Flags, Floats, Integers
from sepfit.solvers.interactions import close_order, crossing_sums, pair_strengths
from sepfit.solvers.learned_train import LearnedTrain
from sepfit.solvers.runs import Runs

LINEAR, ADDITIVE, FIRST_INTERACTIONS, FIRST_GROWTH = 0, 1, 2, 3


def fit_main_effects(runs: Runs, linear: bool = False) -> LearnedTrain:
    """Return the additive fit, or the linear one."""
    return LearnedTrain.start(runs.sizes, np.arange(len(runs.sizes))).main_effects(linear).fit(runs, 40)


@dataclass(frozen=True)
class Growth:
    """How to get from the additive fit to rank 2, and on by one state at a time.

    Parameters
    ----------
    ranks : ndarray, optional
        The ranks to end on. By default states that carry nothing are dropped, and growth has no end.
    reorder : bool
        Whether the cores may leave the order of the columns.
    bold : bool
        Whether to forget the additive fit, whose prior can hide an interaction, and to reverse the order.
    steps : int
        The most steps that a stage takes.
    """

    ranks: Integers | None = None
    reorder: bool = True
    bold: bool = False
    steps: int = 24

    @property
    def states(self) -> int:
        """The rank to start from."""
        return 1 if self.ranks is not None and self.ranks.min(initial=2) == 1 else 2

    @property
    def last_stage(self) -> int | None:
        """The stage that reaches the given ranks."""
        if self.ranks is None:
            return None
        return FIRST_INTERACTIONS + int(self.ranks.max(initial=self.states)) - self.states

    def advance(
        self, additive: LearnedTrain, fit: LearnedTrain, stage: int, runs: Runs, rng: np.random.Generator
    ) -> LearnedTrain:
        """Return the fit of a stage, given the additive fit and that of the stage before."""
        if stage == FIRST_INTERACTIONS:
            return self._first_interactions(additive, runs)
        if stage == FIRST_GROWTH and self.states == 2 and not self.bold:
            fit = self._base_for_growth(additive, fit, runs)
        strengths, unexplained = _strengths(fit, runs)
        # What the lower rank had no use for may matter now, at the scale of what is left unexplained.
        count, width = fit.prior.spectrum.shape
        revived = 0.3 * np.sqrt(fit.iterate.noise) / count * 0.3 ** np.arange(width) + np.zeros((count, 1))
        fit = fit.expecting(_variances_for(strengths)).expecting(revived)
        if self.ranks is not None:
            return fit.grown(fit.ranks < self.ranks, rng).fit(runs, self.steps)
        return fit.pruned(runs).grown(_bonds_to_grow(fit.order, strengths, unexplained), rng).fit(runs, self.steps)

    def _first_interactions(self, additive: LearnedTrain, runs: Runs) -> LearnedTrain:
        variances = _variances_for(_strengths(additive, runs)[0])
        order = interaction_order(additive, runs)[:: -1 if self.bold else 1] if self.reorder else additive.order
        # More steps here would bend rank 2 to interactions that it cannot hold, unless it is the last rank.
        is_last = self.last_stage == FIRST_INTERACTIONS
        if self.bold or self.states == 1:
            start = LearnedTrain.start(runs.sizes, order, self.states).expecting(variances)
            return start.fit(runs, self.steps if is_last else 8, 0.1 * additive.iterate.noise)
        return (
            additive.with_interactions(order, 0.3)
            .expecting(variances)
            .fit(runs, self.steps if is_last else min(self.steps, 16))
        )

    def _base_for_growth(self, additive: LearnedTrain, rank_two: LearnedTrain, runs: Runs) -> LearnedTrain:
        """Go back to the additive fit where rank 2 left plain pairs unexplained: it is a trap there."""
        strengths, _ = _strengths(additive, runs)
        if (strengths**2).sum() > rank_two.iterate.noise > 0.1 * additive.iterate.noise:
            return additive.with_interactions(rank_two.order, 0.003)
        return rank_two


def interaction_order(additive: LearnedTrain, runs: Runs) -> Integers:
    """Return an order of inputs in which those that interact stand close together."""
    pairs = (_strengths(additive, runs)[0] ** 2).sum(axis=(1, 3))
    # A weak interaction takes nearly as many states as a strong one, hence the low power.
    return close_order(pairs**0.25, (additive.cores[:, 0, 1, 1:] ** 2).sum(axis=1) + pairs.sum(axis=1))


def _strengths(fit: LearnedTrain, runs: Runs) -> tuple[Floats, float]:
    residual = runs.misfit(fit.predict(runs))
    return pair_strengths(runs, residual), float(residual.var())


def _variances_for(strengths: Floats) -> Floats:
    # An interaction is a product of two coefficients, so each needs a variance of about its size.
    return np.sqrt((strengths**2).sum(axis=(2, 3)))


def _bonds_to_grow(order: Integers, strengths: Floats, unexplained: float) -> Flags:
    """Return the bonds between the pairs that dominate the residual, or all bonds where none do."""
    pairs = (strengths**2).sum(axis=(1, 3))[np.ix_(order, order)]
    if pairs.sum() / 2 <= 0.3 * unexplained:
        return np.ones(len(order) - 1, dtype=bool)
    return crossing_sums(pairs > 0.04 * pairs.max())[1:-1] > 0
