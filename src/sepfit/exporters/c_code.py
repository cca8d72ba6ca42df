"""A model as C99: tables of numbers, and loops over them that need no allocation."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sepfit._types import Floats
from sepfit.errors import InputError
from sepfit.exporters.program import Program, Terms
from sepfit.exporters.templates import identifiers, render
from sepfit.surrogate import Surrogate

# Entries are stored this many abreast, so that a compiler can use vector registers.
_LANES = 4
_MOST_MODES = 64
_LARGEST = sys.float_info.max


def files(surrogate: Surrogate, name: str) -> dict[str, bytes]:
    """Return the source and its header. Their functions are named after the file."""
    header = f"{Path(name).stem}.h"
    if re.search(r"[\"'\\\x00-\x1f]|\?\?", header):
        raise InputError(f"C cannot include a file named {header!r}. Choose another name.")
    program, prefix = Program(surrogate, _MOST_MODES), identifiers([Path(name).stem])[0]
    layout, upper = _Layout(program), prefix.upper()
    pairs = [(item, code, label) for item in program.inputs for code, label in enumerate(item.categories)]
    constants = identifiers(f"{upper}_LABEL_{item.name}_{label}".upper() for item, _, label in pairs)
    shared = {"prefix": prefix, "upper": upper, "program": program, "layout": layout, "outputs": surrogate.output_names}
    labels = [(constant, *pair) for constant, pair in zip(constants, pairs, strict=True)]
    return {
        name: render("model.c.j2", header=header, lanes=_LANES, listed=_listed, string=_string, **shared),
        header: render("model.h.j2", labels=labels, **shared),
    }


class _Layout:
    """A program's arrays, flat. Each list of records ends in a spare one, since C has no empty arrays."""

    def __init__(self, program: Program) -> None:
        self.numbers: list[Floats] = [np.zeros(_LANES)]
        self.indices: list[int] = [0]
        self.length, self._patterns = _LANES, dict[tuple[int, ...], int]()
        self.starts = np.cumsum([0, *(table.size for table in program.tables)])
        self.tables, self.terms, self.chains, self.weights = list[Any](), list[Any](), list[Any](), list[Any]()
        for table, start in zip(program.tables, self.starts, strict=False):
            firsts, bands = table.bands()
            pieces = (0, 0, 0, 0, 0)
            if table.pieces is not None:
                pieces = len(firsts), bands.shape[1], self._at(table.edges), self._at(bands), self._pattern(firsts)
            self.tables.append((table.input, table.degree, start, table.size, *pieces))
        for chain in program.chains:
            nodes, first = np.cumsum([0, 1, *chain.widths]), len(self.terms)
            for position, step in enumerate(chain.steps):
                self.terms += [self._terms(item, program, *nodes[position : position + 2]) for item in step]
            self.weights += [
                (len(self.chains), output, chain.weights[output]) for output in np.flatnonzero(chain.weights)
            ]
            self.chains.append((first, len(self.terms), nodes[-1]))
        self.nodes = max((chain[2] for chain in self.chains), default=1)
        self.degree = max((table.degree for table in program.tables), default=0) + 1
        self.rows = int(self.starts[-1]) + 1
        self.values = int(np.prod(program.shape))
        self.field = program.field and self._at(np.column_stack([program.field.mean.ravel(), program.field.modes.T]))
        self.maps = [(*map(float, item.map), len(item.categories)) for item in program.inputs]
        self.transforms = [
            (
                offset,
                float(item.sign),
                item.origin,
                _LARGEST if item.ceiling is None else item.ceiling,
                max(low, floor),
                max(high, floor),
            )
            for offset, item in zip(program.offsets, program.transforms, strict=True)
            for (low, high), floor in [
                (item.limits or (-_LARGEST, _LARGEST), -_LARGEST if item.floor is None else item.floor)
            ]
        ]

    @property
    def stack_kib(self) -> int:
        """The most stack that a call takes."""
        counts = len(self.maps), len(self.transforms)
        return 2 + (2 * (self.rows + self.nodes + self.degree) + (3 + counts[1]) * (2 + counts[0])) // 128

    def _terms(self, item: Terms, program: Program, source: int, target: int) -> tuple[int, ...]:
        spare, size = -len(item.rows) % _LANES, item.coefficients.shape[1]
        coefficients = np.pad(item.coefficients, ((0, spare), (0, 0))).reshape(-1, _LANES, size).swapaxes(1, 2)
        rows, columns = (self._pattern(np.pad(part, (0, spare))) for part in (item.rows, item.columns))
        place = program.tables[item.table].input, self.starts[item.table]
        return *place, size, len(item.rows) + spare, source, target, rows, columns, self._at(coefficients)

    def _at(self, array: Floats) -> int:
        self.numbers.append(array.ravel())
        self.length += array.size
        return self.length - array.size

    def _pattern(self, array: Any) -> int:
        if (key := tuple(array.tolist())) not in self._patterns:
            self._patterns[key] = len(self.indices)
            self.indices += key
        return self._patterns[key]


def _listed(items: Iterable[Any]) -> str:
    """Return the body of an initialiser, from numbers, arrays of them, or tuples that stand for records."""
    texts: list[str] = []
    for item in items:
        if isinstance(item, tuple):
            texts.append("{" + ", ".join(repr(np.asarray(value).item()) for value in item) + "}")
        else:
            texts += map(repr, np.ravel(item).tolist())
    step = 1 if texts and texts[0].startswith("{") else 5
    return "".join(f"    {', '.join(texts[k : k + step])},\n" for k in range(0, len(texts), step))


def _string(text: str) -> str:
    """Return a literal of a text's UTF-8 bytes, with an octal escape for each that could mean anything else."""
    return (
        '"'
        + "".join(
            chr(byte) if re.fullmatch(rb"[\w ,.:;()\[\]=+-]", bytes([byte])) else f"\\{byte:03o}"
            for byte in text.encode()
        )
        + '"'
    )
