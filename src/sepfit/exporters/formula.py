"""A small model as a list of equations, in text that is also valid Python."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from sepfit._types import Floats
from sepfit.errors import InputError
from sepfit.exporters.program import Chain, Program, Table
from sepfit.exporters.templates import identifiers, render
from sepfit.field import field_of
from sepfit.space import Input
from sepfit.surrogate import Surrogate
from sepfit.transform import OutputTransform

MOST_NUMBERS = 5000
_OWN_NAMES = r"[tfsm]\d+|[TP]|beyond|ln|exp|log|tanh|cos|acos|min|max|sum|len|enumerate"


class Formula:
    """Equations that lead through ``t`` (in [-1, 1]), ``f`` (of one input) and ``s`` (shared sums) to the outputs."""

    def __init__(self, surrogate: Surrogate) -> None:
        program, field = Program(surrogate), field_of(surrogate)
        size = sum(train.size for train in surrogate.model.trains) + (field.modes.size if field else 0)
        if size > MOST_NUMBERS:
            raise InputError(
                f"The model has {size:,} coefficients, too many to read as a formula (the limit is {MOST_NUMBERS:,}). "
                "Export it as code, or fit a smaller one with the method function-train or sparse-pgd."
            )
        self.program, self.counts = program, Counter[str]()
        self.equations: list[tuple[str, str]] = []
        real_names = (*surrogate.input_names, *surrogate.value_names)
        self.names = dict(zip(identifiers(real_names, _OWN_NAMES), real_names, strict=True))
        self.inputs, self.outputs = list(self.names)[: len(program.inputs)], list(self.names)[len(program.inputs) :]
        for column, (item, name) in enumerate(zip(program.inputs, self.inputs, strict=True), 1):
            if not item.categories:
                self.equations.append((f"t{column}", _reference(item, name)))
        ends = [self._chain(chain) for chain in program.chains]
        sums = [
            _transformed(
                _sum(
                    [(offset, ""), *((chain.weights[k], end) for chain, end in zip(program.chains, ends, strict=True))]
                ),
                transform,
            )
            for k, (offset, transform) in enumerate(zip(program.offsets, program.transforms, strict=True))
        ]
        if field:
            modes = ["", *(self._named("m", text) for text in sums)]
            sums = [
                _sum(zip(weights, modes, strict=True)) for weights in np.vstack([field.mean.ravel(), field.modes]).T
            ]
        self.equations += zip(self.outputs, sums, strict=True)

    def _named(self, letter: str, text: str) -> str:
        self.counts[letter] += 1
        self.equations.append((f"{letter}{self.counts[letter]}", text))
        return self.equations[-1][0]

    def _chain(self, chain: Chain) -> str:
        states = {0: ""}
        for step, following in zip(chain.steps, [*chain.steps[1:], []], strict=True):
            products: dict[int, list[str]] = {}
            for item in step:
                for row, column, weights in zip(item.rows, item.columns, item.coefficients, strict=True):
                    if row in states and weights.any():
                        factors = [states[row], self._function(self.program.tables[item.table], weights)]
                        products.setdefault(column, []).append("*".join(filter(None, factors)) or "1")
            uses = Counter(row for item in following for row in item.rows)
            # A product that is used once stays in place, so a PGD mode reads as one product.
            states = {
                column: terms[0]
                if len(terms) == 1 and (uses[column] < 2 or "*" not in terms[0])
                else self._named("s", " + ".join(terms))
                for column, terms in products.items()
            }
            states = {column: "" if text == "1" else text for column, text in states.items()}
        return states.get(0, "0")

    def _function(self, table: Table, weights: Floats) -> str:
        """Return the name of an entry's function; nothing for the constant 1."""
        item, t = self.program.inputs[table.input], f"t{table.input + 1}"
        series = weights[None] if table.pieces is None else weights @ table.pieces
        if item.categories:
            values = [np.polynomial.chebyshev.chebval(-1, part) for part in series] + [series[-1].sum()]
            tests = (f"({self.inputs[table.input]} == {label!r})" for label in item.categories)
            text = _sum(
                zip(values, tests, strict=False)
                if len(values) == len(item.categories) and table.pieces is not None
                else [(values[0], "")]
            )
        elif len(series) > 1:
            text = f"P({t}, {table.edges.tolist()}, {series.tolist()})"
        else:
            text = _sum((weight, f"T({degree}, {t})" * bool(degree)) for degree, weight in enumerate(series[0]))
        return "" if text == "1" else self._named("f", text)


def _sum(terms: Iterable[tuple[float, str]]) -> str:
    parts = []
    for weight, factor in terms:
        number = repr(abs(float(weight))).removesuffix(".0")
        if weight:
            parts.append(
                f" {'-' if weight < 0 else '+'} "
                + "*".join(filter(None, [number * (number != "1" or not factor), factor]))
            )
    text = "".join(parts)
    return ("-" * text.startswith(" -") + text[3:]) or "0"


def _reference(item: Input, name: str) -> str:
    centre, gain, logarithmic, low, high, origin = map(float, item.map)
    value = f"ln({_sum([(1, name), (-origin, '')])}, {low!r}, {high!r})" if logarithmic else name
    return f"({_sum([(1, value), (-centre, '')])})/{1 / gain!r}"


def _transformed(text: str, transform: OutputTransform) -> str:
    if transform.sign:
        power = text if transform.ceiling is None else f"min({text}, {float(transform.ceiling)!r})"
        text = _sum([(transform.origin, ""), (transform.sign, f"exp({power})")])
    if transform.limits:
        text = f"min(max({text}, {float(transform.limits[0])!r}), {float(transform.limits[1])!r})"
    return text if transform.floor is None else f"max({text}, {float(transform.floor)!r})"


def files(surrogate: Surrogate, name: str) -> dict[str, bytes]:
    """Return the equations as text."""
    formula = Formula(surrogate)
    return {name: render("formula.txt.j2", formula=formula, text="\n".join(text for _, text in formula.equations))}
