"""The ANOVA components of an output, as functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sepfit._types import Floats
from sepfit.analysis.effects import main_effects, means
from sepfit.analysis.laws import joint_law
from sepfit.errors import InputError, listing
from sepfit.field import field_of
from sepfit.points import as_column, check_range
from sepfit.surrogate import Surrogate, as_surrogate


class Components:
    """An output as its mean, plus a function of each input, plus one of each pair, and so on. Each has mean zero.

    Attributes
    ----------
    mean : float or ndarray
        The output's mean.
    method : str
        "contraction", which is exact, or "quasi-Monte Carlo".
    """

    def __init__(self, surrogate: Surrogate, output: Any, inputs: Any) -> None:
        position, self._space = surrogate.output_position(output), surrogate.space
        self.law = joint_law(surrogate.space, surrogate.runs, inputs)
        self._field = field_of(surrogate)
        self._response = surrogate.response if self._field else surrogate.response.parts[position]
        self.method = "contraction" if self._response.is_linear and not self.law.groups else "quasi-Monte Carlo"

    @property
    def mean(self) -> Any:
        """The output's mean."""
        return self._in_units(means(self._response, self.law)) + (self._field.mean if self._field else 0.0)

    def main(self, name: str) -> Callable[[Any], Any]:
        """Return an input's main effect: a function from its values to the change that they make to the mean."""
        column = self._column(name)

        def effect(values: Any) -> Any:
            rows, shape = self._rows({column: values})
            return self._in_units(main_effects(self._response, self.law, rows)[:, column].reshape(*shape, -1))

        return effect

    def pair(self, first: str, second: str) -> Callable[[Any, Any], Any]:
        """Return two inputs' interaction: a function of both, whose arguments broadcast, without their main effects."""
        column, held = self._column(first), self._column(second)
        if column == held:
            raise InputError(f"A pair needs two different inputs, not {first!r} twice.")

        def effect(first_values: Any, second_values: Any) -> Any:
            rows, shape = self._rows({column: first_values, held: second_values})
            both, alone = (main_effects(self._response, self.law, rows, other)[:, column] for other in (held, None))
            return self._in_units((both - alone).reshape(*shape, -1))

        return effect

    def _column(self, name: str) -> int:
        column = self._space.position(name, "A component")
        for group in self.law.groups:
            if column in group:
                linked = listing(self._space.names[k] for k in group)
                raise InputError(f"{linked} depend on each other in the runs. Give their laws, to take them apart.")
        return column

    def _rows(self, given: dict[int, Any]) -> tuple[Floats, tuple[int, ...]]:
        columns = np.broadcast_arrays(*(as_column(self._space.inputs[k], values) for k, values in given.items()))
        rows = np.repeat(self.law.rows_at(np.full((1, len(self._space)), 0.5)), columns[0].size, axis=0)
        rows[:, list(given)] = np.reshape(columns, (len(given), -1)).T
        check_range(self._space, rows)
        return rows, columns[0].shape

    def _in_units(self, values: Floats) -> Any:
        return self._field.combine(values) if self._field else values[..., 0][()]


def anova(model: Any, output: Any = None, *, inputs: Any = None) -> Components:
    """Return an output's main effects and pair interactions, as functions in the user's units.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        The model.
    output : str or int, optional
        Needed if there are several.
    inputs : list or dict, optional
        Laws that replace the fitted ones, as for `sobol`.

    Returns
    -------
    Components
        ``main("a")(values)`` and ``pair("a", "b")(a_values, b_values)`` evaluate them.
    """
    return Components(as_surrogate(model), output, inputs)
