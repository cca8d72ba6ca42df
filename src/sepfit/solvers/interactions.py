"""Finding which pairs of inputs interact, and an order of inputs that keeps those pairs close."""

import numpy as np

from sepfit._types import Flags, Floats, Integers
from sepfit.solvers.runs import Runs

_DEGREES = 4
_MOST_TERMS = 60


def pair_strengths(runs: Runs, residual: Floats) -> Floats:
    """Pick products of two inputs' features that explain a residual, greedily, while they are significant.

    Returns the size of each chosen coefficient, indexed by (input, degree - 1, input, degree - 1).
    """
    count, n_runs = len(runs.sizes), len(runs)
    degrees = np.arange(1, _DEGREES + 1)
    exists = (degrees < runs.sizes[:, None]).ravel()
    rows = np.where(exists, (runs.starts[:-1, None] + degrees).ravel(), 0)
    # A product of two such features carries the run's weight once.
    root = np.sqrt(runs.weights)[:, None]
    features = root * runs.columns(rows) * exists
    owner = np.repeat(np.arange(count), _DEGREES)
    allowed = (owner[:, None] < owner) & exists[:, None] & exists
    # A product's derivative is zero unless it is by one of its two inputs: the two shares add up to 1 or 0.
    shares = np.full((1, len(owner)), 0.5)
    if runs.derived_by is not None:
        shares = np.where(runs.derived_by[:, None] < 0, 0.5, runs.derived_by[:, None] == owner)
    norms = np.maximum(_both_ways((features**2 * shares).T @ features**2), 1e-12)
    # Low degrees are likelier, so the others must show more.
    handicap = 2.0 * np.add.outer(*[np.tile(degrees - 1, count)] * 2)
    threshold = 2 * np.log(max(count * (count - 1) / 2, 1)) + 4

    # The main effects were fitted without the pairs, so let their low degrees move again.
    low = (features * (shares > 0))[:, exists & (np.tile(degrees, count) <= n_runs // (3 * count))]
    known = root * np.column_stack([root * runs.columns(np.array([runs.offset_row])), low])
    span = np.linalg.qr(known)[0]
    residual = residual - span @ (span.T @ residual)
    chosen, terms, shared = [], [], (features * shares).T
    for _ in range(min(_MOST_TERMS + count, (n_runs - span.shape[1]) // 4)):
        variance = residual @ residual / (n_runs - span.shape[1])
        if variance < 1e-24:
            break
        scores = _both_ways((shared * residual) @ features) ** 2 / (norms * variance) - handicap
        first, second = np.unravel_index(np.argmax(np.where(allowed, scores, -np.inf)), scores.shape)
        if not allowed[first, second] or scores[first, second] < threshold:
            break
        allowed[first, second] = False
        term = features[:, first] * features[:, second] * (shares[:, first] + shares[:, second])
        term = term - span @ (span.T @ term)
        if (length := np.linalg.norm(term)) > 1e-6 * np.sqrt(norms[first, second]):
            span = np.column_stack([span, term / length])
            chosen.append((first, second))
            terms.append(abs(span[:, -1] @ residual) / np.sqrt(n_runs))
            residual = residual - span[:, -1] * (span[:, -1] @ residual)
    strengths = np.zeros(allowed.shape)
    for (first, second), size in zip(chosen, terms, strict=True):
        strengths[first, second] = strengths[second, first] = size
    return strengths.reshape(count, _DEGREES, count, _DEGREES)


def _both_ways(matrix: Floats) -> Floats:
    return matrix + matrix.T


def crossing_sums(links: Floats | Flags) -> Floats:
    """Return the sum of the symmetric links that span each gap in a row of items, both ends included."""
    return np.concatenate([[0.0], np.cumsum(np.triu(links).sum(axis=1) - np.tril(links).sum(axis=1))])


def close_order(affinity: Floats, importance: Floats) -> Integers:
    """Return an order of inputs with a low sum of affinity times distance.

    Ties are broken by importance, so the result does not depend on the order of the columns.
    """
    ranked = np.argsort(-importance, kind="stable")
    linked = affinity[ranked].sum(axis=1) > 0
    order = ranked[linked].tolist()
    for _ in range(20):
        before = list(order)
        for column in ranked[linked]:
            place = order.index(column)
            order.remove(column)
            # A place costs this input's own distances, plus one for each link that it comes between.
            crossing = crossing_sums(affinity[np.ix_(order, order)])
            gaps = np.arange(len(order) + 1)[:, None] - np.arange(len(order))
            costs = crossing + np.where(gaps > 0, gaps, 1 - gaps) @ affinity[column, order]
            order.insert(int(costs.argmin()) if costs.min() < costs[place] - 1e-9 else place, column)
        if order == before:
            break
    return np.array([*order, *ranked[~linked]], dtype=np.int64)
