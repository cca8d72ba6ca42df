"""A PGD model as a table of terms, and as a formula."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sepfit._types import Floats
from sepfit.bases import Basis
from sepfit.parameters import whole
from sepfit.space import Input
from sepfit.surrogate import Surrogate
from sepfit.train import DiagonalCore


class _Terms(NamedTuple):
    bases: list[Basis]
    factors: list[Floats]  # (modes, size) for each input, with a largest coefficient of 1
    amplitudes: Floats
    offset: float


def _terms(surrogate: Surrogate, output: int) -> _Terms:
    output = whole("output", output, 0, len(surrogate.output_names) - 1)
    cores = [core for core in surrogate.model.trains[output].cores if isinstance(core, DiagonalCore)]
    peaks = np.array(
        [np.take_along_axis(core.coefficients, np.abs(core.coefficients).argmax(axis=1)[:, None], 1) for core in cores]
    )
    amplitudes = surrogate.model.weights[output, output] * peaks.prod(axis=0)[:, 0]
    kept = amplitudes != 0
    factors = [core.coefficients[kept] / peak[kept] + 0.0 for core, peak in zip(cores, peaks, strict=True)]
    return _Terms([core.basis for core in cores], factors, amplitudes[kept], float(surrogate.model.offsets[output]))


def term_table(surrogate: Surrogate, output: int) -> pd.DataFrame:
    """Return the coefficients by (mode, term) and input; zero where an input lacks the term."""
    terms = _terms(surrogate, output)
    labels = list(dict.fromkeys(f"{basis.symbol}{index}" for basis in terms.bases for index in range(basis.size)))
    values = np.zeros((len(terms.amplitudes), len(labels), len(terms.bases)))
    for column, (basis, factor) in enumerate(zip(terms.bases, terms.factors, strict=True)):
        values[:, [labels.index(f"{basis.symbol}{index}") for index in range(basis.size)], column] = factor
    index = pd.MultiIndex.from_product([range(1, len(values) + 1), labels], names=["mode", "term"])
    table = pd.DataFrame(values.reshape(-1, len(terms.bases)), index, list(surrogate.input_names))
    table.attrs.update(amplitudes=terms.amplitudes.tolist(), offset=terms.offset)
    return table


def formula(surrogate: Surrogate, output: int, digits: int) -> str:
    """Return the model as text: one line a mode, then the meaning of the symbols."""
    terms, digits = _terms(surrogate, output), whole("digits", digits, 1, 17)
    arguments = [_argument(item, digits) for item in surrogate.space.inputs]
    offset_digits = _digits_for(terms.offset, np.abs(terms.amplitudes).max(initial=0), digits)
    lines = [f"{surrogate.output_names[output]} = {terms.offset:.{offset_digits}g}"]
    for mode, amplitude in enumerate(terms.amplitudes):
        factors = (
            _factor(basis, weights[mode], argument, digits)
            for basis, weights, argument in zip(terms.bases, terms.factors, arguments, strict=True)
        )
        lines.append(
            f"    {'-' if amplitude < 0 else '+'} "
            + " * ".join([f"{abs(amplitude):.{digits}g}", *filter(None, factors)])
        )
    return "\n".join([*lines, *dict.fromkeys(f"where {basis.legend}" for basis in terms.bases)])


def _digits_for(value: float, scale: float, digits: int) -> int:
    """Return the digits that a value needs to be as precise as one of size ``scale``."""
    return min(digits + int(np.log10(max(abs(value) / scale, 1))), 17) if scale else digits


def _argument(item: Input, digits: int) -> str:
    if item.categories:
        return item.name
    centre, gain = item.map[:2]
    shifted = f"{item.name} - ({item.origin!r})" if item.origin else item.name
    text = f"log({shifted})" if item.logarithmic else item.name
    if centre:
        text = f"({text} {'+' if centre < 0 else '-'} {abs(centre):.{_digits_for(centre, 1 / gain, digits)}g})"
    return text if gain == 1 else f"{text}/{1 / gain:.{digits}g}"


def _factor(basis: Basis, weights: Floats, argument: str, digits: int) -> str:
    parts = []
    for index in np.flatnonzero(weights):
        size, term = f"{abs(weights[index]):.{digits}g}", f"{basis.symbol}{index}({argument})"
        is_one = index == 0 and np.all(basis.values([-1, 1])[:, 0] == 1)
        parts.append(
            ("- " if weights[index] < 0 else "+ ") + (size if is_one else term if size == "1" else f"{size}*{term}")
        )
    text = " ".join(parts).removeprefix("+ ")
    return "" if text == "1" else f"({text})" if len(parts) > 1 else text
