"""Exact shares of variance of a sum of trains, with all its cross terms."""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from sepfit._types import Floats, Integers
from sepfit.analysis.laws import JointLaw
from sepfit.measures import composite_rule
from sepfit.response import Response
from sepfit.train import Train
from sepfit.train.expansion import Expanded, expand, mirrored, push, running_means
from sepfit.train.moments import Pair
from sepfit.train.rounding import RankLimitError, align

# The squared ranks, summed along the chain, beyond which sampling is far cheaper.
_MOST_WORK = 4e7
_RANK_LIMIT = 128
# The largest share of the variance that round-off may be.
_ROUND_OFF = 1e-8


class Contraction:
    """Shares of the outputs' covariance. Each is an array that ends in (outputs, outputs)."""

    method = "contraction"
    sampling_error = 0.0

    def __init__(self, response: Response, law: JointLaw) -> None:
        model, self.count = response.model, len(response.space)
        self.trains, self.weights, self.measures = model.trains, model.weights, law.measures
        self.errors = np.zeros(self.count)  # nothing is sampled
        self.pairs = {
            (a, b): Pair(*align(self.trains[a], self.trains[b], _RANK_LIMIT), law.measures)
            for a, b in combinations_with_replacement(range(len(self.trains)), 2)
        }
        self.covariance = self._summed(lambda pair: pair.closed(range(self.count)))

    @classmethod
    def attempt(cls, response: Response, law: JointLaw) -> "Contraction | None":
        """Return the contraction where it is valid, affordable and not lost in round-off."""
        ranks = np.sum([train.ranks for train in response.model.trains], axis=0)
        if not response.is_linear or law.groups or (ranks**2).sum() > _MOST_WORK:
            return None
        try:
            found = cls(response, law)
        except RankLimitError:
            return None
        return found if np.all(1e-16 * found._cancelling <= _ROUND_OFF * found.covariance.diagonal()) else None

    def first(self) -> Floats:
        """Return each input's first-order share."""
        effects = [
            np.tensordot(self.weights, [effects[k] for effects in self._effects], (0, 0)) for k in range(self.count)
        ]
        return np.array([effect @ effect.T for effect in effects])

    def total(self) -> Floats:
        """Return each input's total share."""
        return self._summed(lambda pair: pair.shares(1.0))

    def of_group(self, columns: tuple[int, ...]) -> tuple[Floats, Floats]:
        """Return the closed and the total share of some inputs."""
        return self._summed(lambda pair: pair.closed(columns)), self._summed(lambda pair: pair.total(columns))

    def shapley(self) -> Floats:
        """Return each input's Shapley share."""
        nodes, weights = composite_rule(np.array([0.0, 1.0]), self.count - 1)
        return self._summed(lambda pair: weights @ [pair.shares(node) for node in nodes])

    def second(self, metric: Floats) -> Floats:
        """Return the share of each pair's interaction, as (inputs, inputs), with the outputs weighed by a metric."""
        sizes = [len(self._effects[0][column]) for column in range(self.count)]
        starts, mixing = np.cumsum([0, *sizes]), self.weights @ metric @ self.weights.T
        terms = np.array([_pair_terms(*pair, starts) for pair in zip(self.trains, self._expanded, strict=True)])
        squares = (terms * np.tensordot(mixing, terms, 1)).sum(axis=0)
        return np.add.reduceat(np.add.reduceat(squares, starts[:-1], 0), starts[:-1], 1)

    def _summed(self, share: Callable[[Pair], Any]) -> Floats:
        """Add up a share over all pairs of trains."""
        result: Any = 0.0
        for (a, b), pair in self.pairs.items():
            weights = np.outer(self.weights[a], self.weights[b])
            result = result + np.multiply.outer(share(pair), weights if a == b else weights + weights.T)
        return result

    @cached_property
    def _expanded(self) -> list[list[Expanded]]:
        return [self.pairs[0, 0].first] if len(self.trains) == 1 else expand(self.trains, self.measures)

    @cached_property
    def _effects(self) -> list[dict[int, Floats]]:
        """The coordinates of each train's main effects. Those of different trains add up, whatever their order."""
        found = []
        for train, cores in zip(self.trains, self._expanded, strict=True):
            parts = zip(train.order, running_means(cores), cores, running_means(mirrored(cores))[-2::-1], strict=False)
            found.append({k: push(before[None], core.variation)[0] @ after for k, before, core, after in parts})
        return found

    @property
    def _cancelling(self) -> Floats:
        """For each output, the summed variances of its separate modes, which in a kernel model can dwarf its own."""
        sizes = np.zeros(len(self.trains))
        for index, cores in enumerate(self._expanded):
            if all(core.mean.ndim == 2 for core in cores):
                means, variances = np.ones(len(cores[0].mean)), np.zeros(len(cores[0].mean))
                for core in cores:
                    mean, varied = core.mean[:, 0] ** 2, (core.variation**2).sum(axis=1)
                    means, variances = means * mean, variances * (mean + varied) + means * varied
                sizes[index] = variances.sum()
        return sizes @ self.weights**2


def _pair_terms(train: Train, cores: list[Expanded], starts: Integers) -> Floats:
    """Return the coordinates of every two-input ANOVA term of a train, as one symmetric matrix of blocks."""
    terms = np.zeros((starts[-1], starts[-1]))
    waiting, rows = np.empty((0, len(cores[0].mean))), np.empty(0, dtype=np.int64)
    afters = running_means(mirrored(cores))[-2::-1]
    for column, before, core, after in zip(train.order, running_means(cores), cores, afters, strict=False):
        own = np.arange(starts[column], starts[column + 1])
        terms[np.ix_(rows, own)] = waiting @ push(after[None], core.mirrored.variation)[0].T
        waiting = np.vstack([push(waiting, core.mean)[:, 0], push(before[None], core.variation)[0]])
        rows = np.append(rows, own)
    return terms + terms.T
