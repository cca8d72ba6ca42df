"""The surrogate libraries that sepfit is compared with. Each returns a function that predicts."""

import warnings

import numpy as np


def _standardised(fit):
    def wrapped(x, y):
        centre, spread = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            predict = fit((x - centre) / spread, (y - y.mean()) / y.std())

        def in_units(points, return_std=False):
            if return_std:
                mean, std = predict((points - centre) / spread, return_std=True)
                return y.mean() + y.std() * mean, y.std() * std
            return y.mean() + y.std() * np.ravel(predict((points - centre) / spread))

        return in_units

    return wrapped


def _gaussian_process(smoothness):
    def fit(x, y):
        from sklearn.gaussian_process import GaussianProcessRegressor, kernels

        models = []
        for length in (np.sqrt(x.shape[1]), 0.7):  # from one start alone it can settle on "all noise"
            scales, bounds = np.full(x.shape[1], length), (1e-2, 1e5)
            shape = kernels.Matern(scales, bounds, nu=smoothness) if smoothness else kernels.RBF(scales, bounds)
            kernel = kernels.ConstantKernel(1.0, (1e-3, 1e6)) * shape + kernels.WhiteKernel(1e-2, (1e-10, 1))
            models.append(GaussianProcessRegressor(kernel).fit(x, y))
        return max(models, key=lambda model: model.log_marginal_likelihood_value_).predict

    return fit


def _smt_kriging(x, y):
    from smt.surrogate_models import KRG

    model = KRG(theta0=[1e-2] * x.shape[1], print_global=False)
    model.set_training_values(x, y)
    model.train()
    return model.predict_values


def fit_chaos(x, y, law=None):
    """OpenTURNS's LARS chaos, with the degree of least corrected leave-one-out error."""
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    law = law or ot.JointDistribution([ot.Uniform(column.min() - 1e-6, column.max() + 1e-6) for column in x.T])
    dimension, best, rises = x.shape[1], (np.inf, None), 0
    families = [ot.StandardDistributionPolynomialFactory(law.getMarginal(k)) for k in range(dimension)]
    basis = ot.OrthogonalProductPolynomialFactory(families)
    for degree in range(1, 16):
        terms = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)
        if terms > 4000 or rises == 3:
            break
        selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
        strategies = ot.FixedStrategy(basis, terms), ot.LeastSquaresStrategy(selection)
        algorithm = ot.FunctionalChaosAlgorithm(x, y[:, None], law, *strategies)
        algorithm.run()
        error = min(algorithm.getResult().getErrorHistory())
        best, rises = ((error, algorithm.getResult()), 0) if error < best[0] else (best, rises + 1)
    return best[1]


def _chaos(x, y):
    model = fit_chaos(x, y).getMetaModel()
    return lambda points: np.asarray(model(points))


def _lightgbm(x, y):
    from lightgbm import LGBMRegressor

    settings = {
        "n_estimators": 600,
        "learning_rate": 0.03,
        "min_child_samples": 5,
        "verbose": -1,
        "n_jobs": 1,
    }
    return LGBMRegressor(num_leaves=int(np.clip(len(y) // 25, 6, 255)), **settings).fit(x, y).booster_.predict


def _ridge(x, y):
    from sklearn.linear_model import RidgeCV

    return RidgeCV(np.logspace(-6, 4, 41)).fit(x, y).predict


PEERS = {
    "gp-rbf": _standardised(_gaussian_process(None)),
    "gp-matern": _standardised(_gaussian_process(2.5)),
    "smt-kriging": _standardised(_smt_kriging),
    "chaos": _standardised(_chaos),
    "lightgbm": _standardised(_lightgbm),
    "ridge": _standardised(_ridge),
}
