"""A product of one-input functions that follows an exponential output closely, and whose shares are exact."""

import numpy as np

from sepfit.analysis.effects import main_effects, means
from sepfit.analysis.laws import JointLaw
from sepfit.bases import Basis, BSpline, Indicator
from sepfit.response import Response
from sepfit.train import DiagonalCore, Train, TrainSum
from sepfit.transform import IDENTITY

_NODES, _SPLINES = 64, 8


def product_control(response: Response, law: JointLaw) -> Response | None:
    """Return the exponential of the main effects of an output's logarithm, or None if it has no such form."""
    transform, space = response.transforms[0], response.space
    if len(response) > 1 or not transform.sign or transform.limits or law.groups:
        return None
    logarithm = Response(space, response.model, (IDENTITY,))
    grid = np.linspace(-1, 1, max(_NODES, *(len(item.categories) for item in space.inputs)))
    rows = space.from_reference(np.repeat(grid[:, None], len(space), axis=1))
    rows = np.where(space.is_categorical, np.rint(rows), rows)
    factors = np.exp(main_effects(logarithm, law, rows)[..., 0].clip(-30, 30))
    cores = []
    for item, points, factor in zip(space.inputs, space.to_reference(rows).T, factors.T, strict=True):
        basis: Basis = Indicator(len(item.categories)) if len(item.categories) > 1 else BSpline.uniform(_SPLINES)
        cores.append(DiagonalCore(basis, np.linalg.lstsq(basis.values(points), factor, rcond=1e-8)[0][None]))
    size = transform.sign * np.exp(means(logarithm, law))
    return Response(space, TrainSum((Train(cores),), size[None], np.array([transform.origin])), (IDENTITY,))
