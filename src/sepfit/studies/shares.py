"""One output's shares of variance as indices, with intervals that reflect the fit's error."""

from functools import cached_property

import numpy as np
from scipy import special

from sepfit._types import Floats
from sepfit.analysis.contraction import Contraction
from sepfit.analysis.laws import JointLaw
from sepfit.analysis.sampled import SCRAMBLES, Sampled
from sepfit.field import field_of
from sepfit.surrogate import Surrogate
from sepfit.validation import Validation

# A spread below this share of the output's size is round-off.
_ROUND_OFF = 2e-14
# A model that was built by hand is taken as exact.
_EXACT = Validation(0.0, 0.0, 1.0, 1000, 1000)


class Shares:
    """The variance of one output, or the mean variance over the points of a field, and its parts."""

    def __init__(self, surrogate: Surrogate, output: int, law: JointLaw) -> None:
        self.name, self.law = surrogate.output_names[output], law
        self.validation = surrogate.validation[output] if surrogate.validation else _EXACT
        self.field = field_of(surrogate)
        response = surrogate.response if self.field else surrogate.response.parts[output]
        self.metric = self.field.metric if self.field else np.ones((1, 1))
        self.runs = max(self.validation.runs * law.coverage, min(self.validation.runs, 10))
        doubt = self.validation.error / np.sqrt(self.runs)
        self.engine = Contraction.attempt(response, law) or Sampled(response, law, self.metric, doubt)
        self.variance = max(float(np.vdot(self.engine.covariance, self.metric)), 0.0)
        level = self.field.mean if self.field else response(law.rows_at(np.full((1, len(law.marginals)), 0.5)))
        least = (_ROUND_OFF * np.abs(level).max()) ** 2
        self.is_flat = bool(self.variance <= least)
        # A fit can be flat because it found nothing, and then the output is not constant.
        self.is_constant = self.is_flat and self.validation.rmse**2 <= 4 * least

    def indices(self, shares: Floats) -> Floats:
        """Return shares (..., outputs, outputs) over the variance."""
        return self.over_variance(np.tensordot(shares, self.metric, 2))

    def over_variance(self, variances: Floats) -> Floats:
        """Return variances over the whole, kept within 0 and 1 against round-off and sampling error."""
        return np.zeros_like(variances) if self.is_flat else (variances / self.variance).clip(0, 1) + 0.0

    @cached_property
    def first(self) -> Floats:
        """The first-order shares."""
        return self.engine.first()

    @cached_property
    def total(self) -> Floats:
        """The total shares."""
        return self.engine.total()

    def interval(
        self, indices: Floats, level: float, has_interactions: bool, by_input: bool = True
    ) -> tuple[Floats, Floats]:
        """Return bounds on the simulation's own indices.

        An index is the squared sine of an angle between two functions. Errors of relative size e at n runs turn that
        angle by about e / sqrt(n). What the fit leaves unexplained may be noise, or else interactions that it missed:
        those would lower every first-order index, and could add to any total one.
        """
        if self.is_flat:
            return np.zeros_like(indices), np.full_like(indices, not self.is_constant)
        error = self.validation.rmse / np.sqrt(self.variance)
        score = special.stdtrit(max(self.runs / 2, 2), (1 + level) / 2)
        # An effect that is not there still picks up noise in each of its few terms, hence the half.
        angle, turn = np.arcsin(np.sqrt(indices)), (score + 0.5) * error / np.sqrt(self.runs)
        turn = np.hypot(turn, score / 8 * self.law.doubt * np.sin(2 * angle))
        low, high = (np.sin(np.clip(angle + sign * turn, 0, np.pi / 2)) ** 2 for sign in (-1, 1))
        missed = 1.0 if self.law.misses_interactions else error**2 / (1 + error**2)
        sampling = special.stdtrit(SCRAMBLES - 1, (1 + level) / 2) * (
            self.engine.errors if by_input else self.engine.sampling_error
        )
        high = high + has_interactions * missed * (1 - high)
        return np.minimum(low * (1 - missed) - sampling, indices).clip(0), np.maximum(high + sampling, indices).clip(
            max=1
        )
