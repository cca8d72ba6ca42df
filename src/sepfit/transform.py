"""The map from a sum of trains to an output."""

from dataclasses import dataclass

import numpy as np

from sepfit._types import Floats


@dataclass(frozen=True)
class OutputTransform:
    """The output is ``v`` itself, or ``origin + sign * exp(v)``, and never less than a floor.

    Parameters
    ----------
    sign : {0, 1, -1}, default 0
        Zero for no exponential.
    origin : float, default 0
        The value that the exponential approaches.
    ceiling : float, optional
        The largest ``v``, which keeps the exponential tame far from the runs.
    floor : float, optional
        The least output, and the least bound of an interval.
    limits : (float, float), optional
        The range that predictions are cut to, for a model that runs wild just beyond its runs.
    """

    sign: int = 0
    origin: float = 0.0
    ceiling: float | None = None
    floor: float | None = None
    limits: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "limits", self.limits and tuple(self.limits))

    def __call__(self, values: Floats) -> Floats:
        """Return the output."""
        if self.sign:
            values = self.origin + self.sign * np.exp(np.minimum(values, self._top))
        return self.floored(values.clip(*self.limits) if self.limits else values)

    @property
    def _top(self) -> float:
        return np.inf if self.ceiling is None else self.ceiling

    def floored(self, outputs: Floats) -> Floats:
        """Raise outputs to the floor."""
        return outputs if self.floor is None else np.maximum(outputs, self.floor)

    def slope(self, values: Floats) -> Floats:
        """Return the output's derivative by ``v``."""
        is_free = (values < self._top) & ~np.isin(self(values), [self.floor or np.nan, *(self.limits or ())])
        return is_free * (self.sign * np.exp(np.minimum(values, self._top)) if self.sign else 1.0)


IDENTITY = OutputTransform()
