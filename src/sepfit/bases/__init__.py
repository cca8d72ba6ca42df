"""Families of univariate functions on the reference interval [-1, 1].

Outside that interval every function follows its tangent and then levels off.
"""

from sepfit.bases.base import Basis
from sepfit.bases.bspline import BSpline
from sepfit.bases.chebyshev import Chebyshev
from sepfit.bases.fourier import Fourier
from sepfit.bases.gaussian import Gaussian
from sepfit.bases.hermite import Hermite
from sepfit.bases.indicator import Indicator
from sepfit.bases.kriging import Kriging
from sepfit.bases.legendre import CONSTANT, Legendre

__all__ = [
    "CONSTANT",
    "BSpline",
    "Basis",
    "Chebyshev",
    "Fourier",
    "Gaussian",
    "Hermite",
    "Indicator",
    "Kriging",
    "Legendre",
]
