"""Prior variances of a train's coefficients, learned from the evidence."""

from dataclasses import dataclass

import numpy as np

from sepfit._types import Flags, Floats

# The expected ratio of the variances of neighbouring degrees.
DECAY = 0.15
# The weight of a factor's neighbours and of its last value, in well-determined coefficients.
_PULL = 0.3
_CEILING = 4.0
_TINY = 1e-9


def _bounded(factor: Floats) -> Floats:
    return factor.clip(0.1, 10.0)


@dataclass
class Prior:
    """Variances for coefficients indexed by (core, row, column, feature).

    A varying feature's variance is that of its entry times that of its degree, so one entry's smoothness
    informs the others in its core. Constants have variances of their own.

    Parameters
    ----------
    spectrum : ndarray of shape (cores, features - 1)
        One factor for each input and degree; zero where the input has no such feature.
    entries, constants : ndarray of shape (cores, rows, columns)
        One factor for each entry, and the variance of its constant; zero where there is no entry.
    tied : bool
        Whether to learn just one factor for all, as ridge regression does.
    """

    spectrum: Floats
    entries: Floats
    constants: Floats
    tied: bool = False

    def variance(self) -> Floats:
        """Return the variance of every coefficient."""
        varying = self.entries[..., None] * self.spectrum[:, None, None, :]
        return np.concatenate([self.constants[..., None], varying], axis=3)

    def level(self, contrasts: Flags) -> None:
        """Give all the contrasts of a categorical input one factor, since its labels have no order."""
        if contrasts.any():
            shared = (self.spectrum * contrasts).sum(axis=1) / np.maximum(contrasts.sum(axis=1), 1)
            self.spectrum = np.where(contrasts, shared[:, None], self.spectrum)

    def learn(self, squares: Floats, determined: Floats, contrasts: Flags) -> None:
        """Apply MacKay's update to each factor, drawn towards its neighbours where the runs say little."""
        self.constants = self.constants * _bounded((squares[..., 0] + _PULL) / (determined[..., 0] + _PULL))
        squares, determined = squares[..., 1:], determined[..., 1:]
        if self.tied:
            self.spectrum = self.spectrum * _bounded((squares.sum() + _TINY) / (determined.sum() + _TINY))
            return
        change = self._spectrum_change(squares.sum(axis=(1, 2)), determined.sum(axis=(1, 2)))
        if contrasts.any():
            pooled = _bounded((squares.sum(axis=(1, 2, 3)) + _TINY) / (determined.sum(axis=(1, 2, 3)) + _TINY))
            change = np.where(contrasts, pooled[:, None], change)
        self.spectrum = self.spectrum * change
        self.entries = self.entries * self._entry_change(
            (squares / change[:, None, None]).sum(axis=3), determined.sum(axis=3)
        )
        # One coefficient can grow without end while its partner shrinks, so put a ceiling on all.
        top = self.entries.max(axis=(1, 2))
        self.entries, self.spectrum = (
            self.entries / top[:, None, None],
            np.minimum(self.spectrum * top[:, None], _CEILING),
        )
        self.constants = np.minimum(self.constants, _CEILING)

    def _spectrum_change(self, squares: Floats, determined: Floats) -> Floats:
        present = self.spectrum > 0
        level = np.log(np.where(present, self.spectrum, 1.0))
        wanted = level + np.log(_bounded((squares + _TINY) / (determined + _TINY)))
        # Fit a geometric decay to each input's degrees, trusting those that the runs determine.
        trust = determined / (determined + 1) + _TINY * present + 1e-300
        degrees = np.arange(level.shape[1], dtype=np.float64) + np.zeros_like(level)
        centred = degrees - _average(degrees, trust, 1)
        height = _average(wanted, trust, 1)
        slope = ((trust * centred * (wanted - height)).sum(axis=1) + 0.6 * np.log(DECAY)) / (
            (trust * centred**2).sum(axis=1) + 0.3
        )
        trend = height + np.minimum(slope, -0.1)[:, None] * centred
        blend = (determined * wanted + _PULL * trend) / (determined + _PULL)
        return np.exp((np.maximum(blend, -200) - level).clip(-2.3, 2.3))

    def _entry_change(self, squares: Floats, determined: Floats) -> Floats:
        present = self.entries > 0
        change = _bounded((squares + _PULL) / (determined + _PULL))
        level = np.log(np.where(present, self.entries * change, 1.0))
        typical = _average(level, determined / (determined + 1) + _TINY * present + 1e-300, 0)
        return change * np.exp((_PULL * (typical - level) / (determined + _PULL)).clip(-2.3, 2.3))


def _average(values: Floats, weights: Floats, axis: int) -> Floats:
    return (values * weights).sum(axis=axis, keepdims=True) / weights.sum(axis=axis, keepdims=True)
