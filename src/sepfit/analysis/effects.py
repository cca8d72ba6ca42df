"""Means of outputs: overall, and given one or two inputs."""

import numpy as np

from sepfit._kernels.tables import from_blocks, to_blocks
from sepfit._types import Floats
from sepfit.analysis.contraction import Contraction
from sepfit.analysis.laws import JointLaw, scrambled
from sepfit.response import Response
from sepfit.train import mean

_POINTS = 65_536
_MOST_WORK = 2e8


def means(response: Response, law: JointLaw) -> Floats:
    """Return the mean of each output: exact for a plain sum of trains, and else sampled."""
    if not response.is_linear or law.groups:
        return _sample(response, law).mean(axis=0)
    model = response.model
    return model.offsets + np.array([mean(train, law.measures) for train in model.trains]) @ model.weights


def covariance(response: Response, law: JointLaw) -> Floats:
    """Return the outputs' covariance: exact where a contraction serves, and else sampled."""
    exact = Contraction.attempt(response, law)
    return exact.covariance if exact else np.atleast_2d(np.cov(_sample(response, law).T, bias=True))


def _sample(response: Response, law: JointLaw) -> Floats:
    return np.vstack([response(law.rows_at(unit)) for unit in scrambled(len(law.marginals), _POINTS, 0)])


def main_effects(response: Response, law: JointLaw, rows: Floats, held: int | None = None) -> Floats:
    """Return, as (rows, inputs, outputs), how far each input's value in a row moves the outputs' means.

    With a ``held`` input, the means are those given that input's value in the row.
    """
    return np.stack([_effects(part, law, rows, held) for part in response.parts], axis=2)


def _effects(response: Response, law: JointLaw, rows: Floats, held: int | None) -> Floats:
    graph, maps = response.graph, response.space.maps
    if response.is_linear and not law.groups:
        # A train is linear in each core, so its mean is its value with each basis function replaced by its own mean.
        own = from_blocks(graph.tabulate(maps, rows)[0], len(rows))
        average = np.concatenate([basis.mean(law.measures[column]) for column, basis in graph.tables])
        base = np.where(graph.input_of_row == held, own, average)
        return graph.by_input(to_blocks(base), to_blocks(own - base))[: len(rows)]
    count = 2 ** int(np.log2(np.clip(_MOST_WORK / graph.n_coefficients, 256, 4096)))
    others, effects = law.rows_at(next(scrambled(rows.shape[1], count, 0))), np.empty(rows.shape)
    for place, row in enumerate(rows):
        base = np.where(np.arange(len(row)) == held, row, others)
        effects[place] = response.swaps(base, np.broadcast_to(row, base.shape))[1].mean(axis=0)[:, 0]
    return effects
