"""Models that between them use all that an export must carry, and points inside and outside their ranges."""

from dataclasses import replace
from functools import cache

import numpy as np
from helpers import BASES, KINDS, random_train
from scipy import stats

import sepfit
from sepfit.bases import BSpline, Gaussian, Indicator, Kriging, Legendre
from sepfit.field import Field, FieldSurrogate
from sepfit.points import as_table
from sepfit.space import build_space
from sepfit.surrogate import Validation
from sepfit.train import DenseCore, Train, TrainSum
from sepfit.transform import IDENTITY, OutputTransform

NAMES = ("</script>", "a*/b", "Δp [Pa]", 'é "q" \\ ??/ {{ 1 }} <!-- $x_1$ %s')
LABELS = ("<b>&", "*/ '\"", 6061)
OUTPUTS = ("=1+1", "lambda", "/* t1")
MODELS = ["bases", "field", "kernel", "moving", "constant"]


def _by_hand():
    rng = np.random.default_rng(2)
    laws = [(1e6, 1e6 + 3), stats.norm(1, 2), stats.lognorm(0.5, 2, 3), sepfit.Categorical(LABELS)]
    space = build_space(np.array([[1e6, 1, 5, code] for code in range(3)], dtype=float), NAMES, laws)
    trains = []
    for k, basis in enumerate(
        [*BASES, Kriging.uniform(4), Gaussian((0.2,), 0.1), BSpline((0.1, 0.1), 5), Legendre(14)]
    ):
        train = random_train(rng, KINDS[k % 3], rank=2, bases=[basis])
        labelled = DenseCore(Indicator(3), rng.normal(size=(train.ranks[-1], 3, 1)))
        trains.append(Train([*train.cores, labelled], [*train.order, 3]))
    sizes = np.array([np.std(train(rng.uniform(-1, 1, (200, 4)))) for train in trains])
    model = TrainSum(tuple(trains), rng.normal(size=(len(trains), 3)) * 0.1 / sizes[:, None], [1.0, -2.0, 1e3])
    transforms = OutputTransform(-1, 3.0, 1.5, limits=(-1.0, 0.8)), OutputTransform(1, 0.0, 4.0, floor=0.1), IDENTITY
    return sepfit.Surrogate(space, model, OUTPUTS, True, transforms=transforms)


@cache
def case(name):
    """Return a model, rows of its inputs with positions for labels, and the same as a table."""
    rng = np.random.default_rng(3)
    if name in ("bases", "field"):
        model = _by_hand()
        if name == "field":
            field = Field(
                rng.normal(size=(2, 3)), rng.normal(size=(3, 6)), np.zeros(6), (Validation(0.1, 1, 1, 9, 9),) * 3
            )
            model = FieldSurrogate(model.space, model.model, ("u",), True, transforms=model.transforms, field=field)
    else:
        x = rng.uniform(1, 2, (70, 2))
        estimator = {
            "kernel": sepfit.ProductKernelRegressor("quantile"),
            "moving": sepfit.FunctionTrainRegressor(2, 2, moving_centres=True),
            "constant": sepfit.FunctionTrainRegressor(),
        }[name]
        y = np.full(70, 3.5) if name == "constant" else np.exp(x[:, 0]) / x[:, 1] + rng.normal(0, 0.01, 70)
        model = replace(estimator.set_params(random_state=0).fit(x, y).surrogate_, history=None)
    points = rng.uniform(-1, 1, (40, len(model.space)))
    rows = model.space.from_reference(points)
    rows[30:] += rng.choice([-1.5, 0, 0.7], rows[30:].shape) * np.ptp(rows, axis=0) * ~model.space.is_categorical
    rows = np.where(model.space.is_categorical, np.rint(rows), rows)
    return model, rows, as_table(model.space, rows)
