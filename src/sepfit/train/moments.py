"""Exact means, inner products and shares of variance, by contraction along the chain."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from sepfit._types import Floats
from sepfit.train.expansion import Expanded, expand, mirrored, push_pair, running_means
from sepfit.train.rounding import Measures, align
from sepfit.train.train import Train


class Pair:
    """Two trains with one order of cores, under independent laws.

    Every sum here has a variation in each of its terms, so a large mean never has to cancel.
    """

    def __init__(self, first: Train, second: Train, measures: Measures) -> None:
        self.order = first.order
        self.first, self.second = expand([first, second], measures)

    @cached_property
    def _right_means(self) -> list[tuple[Floats, Floats]]:
        return list(zip(*(running_means(mirrored(cores))[-2::-1] for cores in (self.first, self.second)), strict=True))

    def _ones(self, first: list[Expanded], second: list[Expanded]) -> Floats:
        return np.ones((len(first[0].mean), len(second[0].mean)))

    def closed(self, columns: Collection[int]) -> float:
        """Return the covariance of the two means given some inputs: what each adds to those before it."""
        matrix, result = self._ones(self.first, self.second), 0.0
        for column, a, b, (after_a, after_b) in zip(
            self.order, self.first, self.second, self._right_means, strict=True
        ):
            varied = push_pair(a.variation, b.variation, matrix) if column in columns else None
            matrix = push_pair(a.mean, b.mean, matrix)
            if varied is not None:
                result += float(after_a @ varied @ after_b)
                matrix += varied
        return result

    def total(self, columns: Collection[int]) -> float:
        """Return the covariance that is left when all inputs but some are known."""
        untouched = self._ones(self.first, self.second)
        touched = 0 * untouched
        for column, a, b in zip(self.order, self.first, self.second, strict=True):
            if column in columns:
                touched = _blend(a, b, touched, 1.0) + push_pair(a.variation, b.variation, untouched)
                untouched = push_pair(a.mean, b.mean, untouched)
            else:
                touched, untouched = _blend(a, b, touched, 1.0), _blend(a, b, untouched, 1.0)
        return float(touched.sum())

    def shares(self, weight: float) -> Floats:
        """Return for each input the covariances of the ANOVA terms that hold it, each times ``weight ** (size - 1)``.

        A weight of 0 gives first-order shares, 1 gives total ones, and the integral between them Shapley's.
        """
        first, second = mirrored(self.first), mirrored(self.second)
        after = [self._ones(first, second)]
        for a, b in zip(first[:-1], second, strict=False):
            after.append(_blend(a, b, after[-1], weight))
        before, shares = self._ones(self.first, self.second), np.empty(len(self.order))
        for column, a, b in zip(self.order, self.first, self.second, strict=True):
            varied = push_pair(a.variation, b.variation, before)
            shares[column] = np.vdot(varied, after.pop())
            before = push_pair(a.mean, b.mean, before) + weight * varied
        return shares


def _blend(first: Expanded, second: Expanded, matrix: Floats, weight: float) -> Floats:
    return push_pair(first.mean, second.mean, matrix) + weight * push_pair(first.variation, second.variation, matrix)


def mean(train: Train, measures: Measures = None) -> float:
    """Return the mean of a train under independent laws, uniform by default."""
    return float(running_means(expand([train], measures)[0])[-1].sum())


def covariance(first: Train, second: Train, measures: Measures = None) -> float:
    """Return the covariance of two trains under independent laws, uniform by default."""
    return Pair(*align(first, second), measures).closed(range(len(first.cores)))


def inner(first: Train, second: Train, measures: Measures = None) -> float:
    """Return the mean of the product of two trains under independent laws, uniform by default."""
    return covariance(first, second, measures) + mean(first, measures) * mean(second, measures)


def variance(train: Train, measures: Measures = None) -> float:
    """Return the variance of a train under independent laws, uniform by default."""
    return max(covariance(train, train, measures), 0.0)
