import numpy as np
import pytest

from sepfit.bases import Chebyshev
from sepfit.estimators.outputs import Column, assemble
from sepfit.solvers.folds import HeldOut
from sepfit.solvers.task import Outcome
from sepfit.space import build_space
from sepfit.train import from_cp


@pytest.mark.filterwarnings("ignore::sepfit.ExtrapolationWarning")
@pytest.mark.parametrize(
    ("degree", "error", "is_even", "is_limited"),
    [(9, 0.3, False, True), (1, 0.3, False, False), (9, 1e-4, False, False), (9, 0.3, True, False)],
)
def test_only_an_imprecise_fit_that_explodes_in_the_tails_is_limited(rng, degree, error, is_even, is_limited):
    x = np.repeat(rng.random((200, 1)) if is_even else rng.beta(0.3, 3, (200, 1)), 2, axis=1)
    space = build_space(x, ["a", "b"])
    column = Column(space, x, rng.uniform(10, 20, 200), 0, 1, 1.0)
    train = from_cp([np.eye(degree + 1)[:, -1:]] * 2, [Chebyshev(degree)] * 2)
    fit = column.in_units(Outcome([train], 0.0, HeldOut([np.full(200, error)])))
    model, far = assemble(space, x, [fit], ("y",), False, ""), 1.5 * x.max(axis=0)
    assert bool(fit.notes) == is_limited
    assert (model(far) < 21.1 and not model.gradient(far).any()) == is_limited
