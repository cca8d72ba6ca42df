"""Fitting a field mode by mode, with the effort spent where the held-out error is."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sepfit._types import Floats
from sepfit.estimators.outputs import FittedOutput
from sepfit.field import Field, FieldSurrogate
from sepfit.solvers.pod import Snapshots
from sepfit.solvers.task import progress
from sepfit.surrogate import Surrogate
from sepfit.train import scale
from sepfit.transform import IDENTITY

MOST_MODES = 80
# How many modes get a full fit, where a method has a quick one too.
FULL_FITS = 8
# A mode is worth more effort if it holds this share of the squared error, unless that is this small.
_WORTH_A_FIT, _WORTH_A_FULL_FIT, _EXACT = 0.0007, 0.05, 1e-11
_USELESS = 0.98
_BATCH = 4

Fitter = Callable[[Sequence[int]], list[FittedOutput]]


def fit_modes(energies: Floats, fit: Fitter, sketch: Fitter | None) -> list[FittedOutput]:
    """Return the fits of as many modes as validation supports.

    A mode that is left out adds all its energy to the error, and a fitted one the share that its fit misses.
    """
    fits: list[FittedOutput] = []
    misses, is_final = np.ones(len(energies)), np.zeros(len(energies), dtype=bool)
    while True:
        errors, count = energies * misses**2, len(fits)
        shares = errors / (errors.sum() + _EXACT * energies.sum() / _WORTH_A_FIT + 1e-300)
        is_stuck = count >= _BATCH and misses[count - _BATCH : count].min() >= _USELESS
        fresh = [
            k for k in range(count, min(count + _BATCH, len(energies), MOST_MODES)) if shares[k] > _WORTH_A_FIT or not k
        ]
        # The first modes may hide a structure that only the full method finds.
        weak = [
            int(k)
            for k in np.argsort(-shares[:count], kind="stable")
            if not is_final[k] and shares[k] > _WORTH_A_FULL_FIT and (misses[k] < _USELESS or k < 3)
        ][: max(min(FULL_FITS - is_final.sum(), 2), 0)]
        if fresh and not is_stuck:
            chosen, found = fresh, (sketch or fit)(fresh)
            fits += found
            is_final[fresh] = sketch is None
        elif weak:
            chosen, is_final[weak] = weak, True
            for k, better in zip(weak, fit(weak), strict=True):
                fits[k] = _hedged(fits[k], better)
        else:
            return fits[: 1 + max(np.flatnonzero(misses < _USELESS), default=0)]
        misses[chosen] = [min(fits[k].validation.error, 1.0) for k in chosen]
        progress.info("%d modes: held-out error %.3g", len(fits), np.sqrt(energies @ misses**2 / (energies.sum() or 1)))


def _hedged(quick: FittedOutput, full: FittedOutput) -> FittedOutput:
    """Blend two fits of a mode by their errors. The full one was chosen by its own, so that counts twice."""
    ratio = 2 * full.validation.rmse / (quick.validation.rmse + 1e-300)
    is_alike = quick.transform == full.transform == IDENTITY and np.array_equal(quick.values, full.values, True)
    if not is_alike or not 0.2 < ratio < 2.4:
        return full if ratio < 1 else quick
    share = min(ratio**2 / (1 + ratio**2), 0.5)
    errors = share * quick.errors + (1 - share) * full.errors
    return replace(
        full,
        trains=[*(scale(train, share) for train in quick.trains), *(scale(train, 1 - share) for train in full.trains)],
        offset=share * quick.offset + (1 - share) * full.offset,
        validation=replace(full.validation, rmse=float(np.sqrt(np.nanmean(errors**2)))),
        errors=errors,
        notes=(f"{full.notes[0]} A quick kriging fit adds {share:.0%}.",),
    )


def as_field(
    modes: Surrogate, snapshots: Snapshots, name: str, shape: tuple[int, ...], labels: tuple[str, ...]
) -> FieldSurrogate:
    """Put the surrogate of the first modes' coefficients together with those modes."""
    shapes = snapshots.modes(len(modes.validation))
    field = Field(snapshots.mean.reshape(shape), shapes, snapshots.remainder(shapes), modes.validation, labels)
    sizes, left_out = field.metric.diagonal(), field.remainder.mean()
    rmse, linear_rmse = (
        float(np.sqrt(sizes @ [getattr(item, kind) ** 2 for item in modes.validation] + left_out))
        for kind in ("rmse", "linear_rmse")
    )
    whole = replace(
        modes.validation[0], rmse=rmse, linear_rmse=linear_rmse, std=float(np.sqrt(snapshots.variances.mean()))
    )
    notes = [
        f"Kept {len(shapes)} POD modes of {field.mean.size} values. What they leave out of a new run is "
        f"{np.sqrt(left_out) / (whole.std or 1):.2g} of the spread, in a held-out error of {whole.error:.2g}.",
        *(f"Mode {k}: {texts[0]}" for k, texts in enumerate(modes.notes, 1) if texts),
    ]
    extras = modes.method, modes.transforms, modes.uncertainty, (tuple(notes),), modes.history
    return FieldSurrogate(modes.space, modes.model, (name,), True, (whole,), *extras, field=field)
