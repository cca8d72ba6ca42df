"""Telling from a heading such as ``d(stress)/d(length)`` which derivative a column holds."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

_UNIT_OR_MARK = re.compile(r"\[.*?\]|[\W_]")


def gradient_order(headings: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]) -> list[int]:
    """Return the columns that hold each output's derivatives in turn; as they stand, unless the headings say."""
    for fold in (str, _bare, lambda name: _bare(name).casefold()):
        texts, by, of = (list(map(fold, names)) for names in (headings, inputs, outputs))
        columns = [_longest(text, by, str.endswith) for text in texts]
        if Counter(columns) != dict.fromkeys(range(len(inputs)), len(outputs)):
            continue
        rows = [
            _longest(text.removesuffix(by[k]), of, str.__contains__) for text, k in zip(texts, columns, strict=True)
        ]
        if min(rows) < 0 or len(set(zip(rows, columns, strict=True))) < len(texts):
            rows = [columns[:place].count(k) for place, k in enumerate(columns)]
        return sorted(range(len(texts)), key=lambda place: (rows[place], columns[place]))
    return list(range(len(headings)))


def _bare(name: str) -> str:
    return _UNIT_OR_MARK.sub("", name)


def _longest(text: str, names: list[str], holds: Callable[[str, str], bool]) -> int:
    """Return the position of the longest name that a text holds, or -1."""
    return max((k for k, name in enumerate(names) if holds(text, name)), key=lambda k: len(names[k]), default=-1)
