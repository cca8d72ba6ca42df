"""Shares of variance by quasi-Monte Carlo, for the models and laws that a contraction does not serve."""

from collections.abc import Callable

import numpy as np

from sepfit._types import Floats
from sepfit.analysis.contraction import Contraction
from sepfit.analysis.control import product_control
from sepfit.analysis.laws import JointLaw, scrambled
from sepfit.response import Response

SCRAMBLES = 8
# Multiply-adds that may go into making the sampling error negligible, and into making it merely smaller than the fit's.
_CHEAP_WORK, _MOST_WORK = 6e9, 2e10
_FEWEST_POINTS, _MOST_POINTS = 256, 32_768

Statistic = Callable[[Response, Floats, Floats, Floats], Floats]


def _products(first: Floats, second: Floats) -> Floats:
    """Return the mean products of two arrays (points, blocks, outputs), as (blocks, outputs, outputs)."""
    products = first.transpose(1, 2, 0) @ second.swapaxes(0, 1) / len(first)
    return (products + products.swapaxes(1, 2)) / 2


class Sampled:
    """The same shares as `Contraction` gives, from the changes that follow when inputs are drawn afresh.

    Every estimate is a mean product of such changes, so it is exactly zero for an inert input. For an exponential
    output, only its difference from a product with known shares is sampled.

    Parameters
    ----------
    response : Response
        The outputs.
    law : JointLaw
        The inputs' law. Shares belong to its blocks.
    metric : ndarray of shape (outputs, outputs)
        What weighs the outputs into one variance.
    doubt : float
        The standard error that an index has from the fit.
    """

    method = "quasi-Monte Carlo"

    def __init__(self, response: Response, law: JointLaw, metric: Floats, doubt: float) -> None:
        self.response, self.law, self.metric, self.points = response, law, metric, _FEWEST_POINTS
        self.control = product_control(response, law)
        self.exact = self.control and Contraction(self.control, law)
        each = response.graph.n_coefficients + 200 * len(law.marginals) * len(response)
        work = SCRAMBLES * (8 + 2 * len(law.groups)) * each
        while True:
            self.errors = np.zeros(len(law.blocks))  # the largest standard error of each block's indices
            estimates = self._estimates(
                self._singles, lambda known: np.vstack([known.covariance[None], known.first(), known.total()])
            )
            self.scales = np.einsum("skl,kl->s", estimates[:, 0], metric).clip(1e-300)
            self.covariance = estimates[:, 0].mean(axis=0)
            self._first, self._total = (self._mean(part) for part in np.split(estimates[:, 1:], 2, axis=1))
            wanted = max(
                min(2 * self.points * (self.sampling_error / goal) ** 1.3, allowed / work, _MOST_POINTS)
                for goal, allowed in (
                    (np.clip(0.05 * doubt, 1e-6, 1e-3), _CHEAP_WORK),
                    (np.clip(doubt, 1e-3, 0.01), _MOST_WORK),
                )
            )
            if wanted < 2 * self.points:
                break
            self.points = 2 ** int(np.log2(wanted))

    @property
    def sampling_error(self) -> float:
        """The largest standard error of any index so far."""
        return float(self.errors.max())

    def first(self) -> Floats:
        """Return each block's first-order share."""
        return self._first

    def total(self) -> Floats:
        """Return each block's total share."""
        return self._total

    def of_group(self, columns: tuple[int, ...]) -> tuple[Floats, Floats]:
        """Return the closed and the total share of some inputs."""

        def shares(response: Response, rows: Floats, others: Floats, _: Floats) -> Floats:
            there, back = (_swapped(response, a, b, columns) - response(a) for a, b in ((rows, others), (others, rows)))
            return _first_and_total(there[:, None], back[:, None])

        closed, total = self._estimates(shares, lambda known: np.array(known.of_group(columns))).mean(axis=0)
        return closed, total

    def second(self, metric: Floats) -> Floats:
        """Return the share of each pair's interaction, with the outputs weighed by a metric."""

        def shares(response: Response, rows: Floats, others: Floats, _: Floats) -> Floats:
            there, back = self._changes(response, rows, others)[1], self._changes(response, others, rows)[1]
            return np.tensordot(there @ metric, back, ((0, 2), (0, 2))) / len(rows)

        products = self._estimates(shares, lambda known: known.second(metric)).mean(axis=0)
        return (products + products.T) / 2 * (1 - np.eye(len(products)))

    def shapley(self) -> Floats:
        """Return each block's Shapley share."""
        places = {column: place for place, block in enumerate(self.law.blocks) for column in block}

        def shares(response: Response, rows: Floats, others: Floats, extra: Floats) -> Floats:
            # An ANOVA term counts if all its other inputs are kept, which happens with the probability 1 / size.
            is_kept = extra[:, 1:] < extra[:, :1]
            flags = is_kept[:, [places[column] for column in range(len(places))]]
            mixed = self._changes(response, np.where(flags, rows, others), np.where(flags, others, rows))[1]
            return _products(self._changes(response, rows, others)[1], np.where(is_kept[..., None], mixed, -mixed)) / 2

        return self._mean(self._estimates(shares, Contraction.shapley, 1 + len(self.law.blocks)))

    def _singles(self, response: Response, rows: Floats, others: Floats, _: Floats) -> Floats:
        (values, there), (other_values, back) = (
            self._changes(response, rows, others),
            self._changes(response, others, rows),
        )
        both = np.vstack([values, other_values]) - values[0]
        both = (both - both.mean(axis=0))[:, None]
        return np.concatenate([_products(both, both), _first_and_total(there, back)])

    def _changes(self, response: Response, rows: Floats, others: Floats) -> tuple[Floats, Floats]:
        """Return the outputs, and their changes when one block at a time comes from the other rows."""
        values, changes = response.swaps(rows, others)
        for group in self.law.groups:
            changes[:, group[0]] = _swapped(response, rows, others, group) - values
        return values, changes[:, [block[0] for block in self.law.blocks]] if self.law.groups else changes

    def _estimates(self, statistic: Statistic, truth: Callable[[Contraction], Floats], extra: int = 0) -> Floats:
        """Return a statistic of two independent rows and some spare coordinates, once for each scrambling."""
        count = len(self.law.marginals)

        def on(unit: Floats) -> Floats:
            draws = (
                self.law.rows_at(unit[:, :count]),
                self.law.rows_at(unit[:, count : 2 * count]),
                unit[:, 2 * count :],
            )
            return statistic(self.response, *draws) - (statistic(self.control, *draws) if self.control else 0.0)

        sequences = (scrambled(2 * count + extra, self.points, scramble) for scramble in range(SCRAMBLES))
        estimates = np.array([np.mean(list(map(on, sequence)), axis=0) for sequence in sequences])
        return estimates + (truth(self.exact) if self.exact else 0.0)

    def _mean(self, estimates: Floats) -> Floats:
        """Average each block's share over the scramblings, and note its standard error."""
        indices = np.einsum("sbkl,kl->sb", estimates, self.metric) / self.scales[:, None]
        self.errors = np.maximum(self.errors, indices.std(axis=0, ddof=1) / np.sqrt(SCRAMBLES))
        return estimates.mean(axis=0)


def _swapped(response: Response, rows: Floats, others: Floats, columns: tuple[int, ...]) -> Floats:
    return response(np.where(np.isin(np.arange(rows.shape[1]), columns), others, rows))


def _first_and_total(there: Floats, back: Floats) -> Floats:
    return np.concatenate([-_products(there, back) / 2, (_products(there, there) + _products(back, back)) / 4])
