"""The fitted model, in the user's names and units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from html import escape
from typing import Any

import numpy as np

from sepfit._types import Floats
from sepfit.errors import InputError, listing
from sepfit.parameters import probability
from sepfit.points import as_rows, check_range
from sepfit.response import Response
from sepfit.space import Space
from sepfit.train import Train, TrainSum, add, constant, reorder, scale
from sepfit.transform import IDENTITY, OutputTransform
from sepfit.uncertainty import Uncertainty
from sepfit.validation import History
from sepfit.validation import Validation as Validation


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate:
    """An immutable model that predicts outputs from inputs.

    Points are rows of an array, or a DataFrame, Series or dict whose inputs are found by name.

    Parameters
    ----------
    space : Space
        The inputs.
    model : TrainSum
        The outputs, as functions of reference coordinates.
    output_names : tuple of str
        One for each output.
    vector_output : bool, default False
        Whether results keep an axis for the outputs even if there is only one.
    validation : tuple of Validation, optional
        One for each output.
    method : str, optional
        What fitted the model.
    transforms : tuple of OutputTransform, optional
        For each output, the map from its sum of trains.
    uncertainty : tuple of Uncertainty, optional
        For each output, its error bars.
    notes : tuple of tuple of str, optional
        For each output, what the fit chose and noticed.
    history : History, optional
        The runs, with their held-out errors.
    data_notes : tuple of str, optional
        What was noticed while the table was read.
    """

    space: Space
    model: TrainSum
    output_names: tuple[str, ...]
    vector_output: bool = False
    validation: tuple[Validation, ...] = ()
    method: str = ""
    transforms: tuple[OutputTransform, ...] = ()
    uncertainty: tuple[Uncertainty, ...] = ()
    notes: tuple[tuple[str, ...], ...] = ()
    history: History | None = None
    data_notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        count = len(self.model.offsets)
        if (
            self.model.n_inputs != len(self.space)
            or len(self.output_names) != count
            or not {len(part) for part in (self.validation, self.transforms, self.uncertainty, self.notes)}
            <= {0, count}
        ):
            raise InputError("A surrogate's inputs, output names and validation must match its model.")

    def __repr__(self) -> str:
        return f"<Surrogate of {listing(self.output_names, 4)} over {listing(self.input_names, 4)}>"

    def _repr_html_(self) -> str:
        return f"{self.summary().to_html(float_format='{:.3g}'.format)}<p>{escape(self._inputs_line)}</p>"

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @property
    def _inputs_line(self) -> str:
        return f"Fitted by {self.method or 'hand'} over {listing(self.input_names, 12)}."

    def summary(self) -> Any:
        """Return a DataFrame with each output's runs, cross-validated errors and verdict."""
        import pandas as pd  # slow to import, and prediction does not need it

        rows = [(item.runs, item.error, item.linear_error, item.rmse, item.verdict) for item in self.validation]
        columns = ["runs", "error", "linear error", "RMSE", "verdict"]
        return pd.DataFrame(rows or None, pd.Index(self.output_names, name="output"), columns)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs' names, in the order of the columns."""
        return self.space.names

    @property
    def value_names(self) -> tuple[str, ...]:
        """A name for each number in a prediction."""
        return self.output_names

    def __call__(self, X: Any) -> Any:
        """Predict the outputs.

        Parameters
        ----------
        X : array-like of shape (points, inputs) or (inputs,)
            The points, or one point.

        Returns
        -------
        ndarray of shape (points,) or (points, outputs)
            The predictions; without the first axis for one point.

        Warns
        -----
        ExtrapolationWarning
            If some input lies outside its fitted range.
        """
        if type(X) is np.ndarray and (found := self.response.at_one_point(X)) is not None:
            return found[self._outputs]
        rows, points = as_rows(self.space, X)
        values, strayed = self.response.evaluate(rows)
        if strayed:
            check_range(self.space, rows)
        return values[points, self._outputs]

    def std(self, X: Any) -> Any:
        """Return the standard deviation of the error that a new run would show, noise included.

        Parameters
        ----------
        X : array-like of shape (points, inputs) or (inputs,)
            The points, or one point.

        Returns
        -------
        ndarray
            Of the shape of the predictions.
        """
        rows, points = as_rows(self.space, X)
        check_range(self.space, rows)
        return self.stds_at(rows)[points, self._outputs]

    def interval(self, X: Any, level: float = 0.95) -> tuple[Any, Any]:
        """Return the bounds between which a new run falls with some probability.

        Parameters
        ----------
        X : array-like of shape (points, inputs) or (inputs,)
            The points, or one point.
        level : float, default 0.95
            The probability.

        Returns
        -------
        low, high : ndarray
            Each of the shape of the predictions.
        """
        rows, points = as_rows(self.space, X)
        check_range(self.space, rows)
        values, widths = self.response(rows), self.half_widths_at(rows, level)
        low, high = values - widths, values + widths
        for output, transform in enumerate(self.transforms):
            low[:, output] = transform.floored(low[:, output])
        return low[points, self._outputs], high[points, self._outputs]

    def stds_at(self, rows: Floats, outputs: Sequence[int] | None = None) -> Floats:
        """Return `std` as (points, outputs), for rows that were read and checked already."""
        return self._error_scales(rows, outputs, lambda bars: bars.std_factor)

    def half_widths_at(self, rows: Floats, level: float, outputs: Sequence[int] | None = None) -> Floats:
        """Return half the width of `interval` as (points, outputs), for rows that were read and checked already."""
        level = probability("level", level)
        return self._error_scales(rows, outputs, lambda bars: bars.interval_factor(level))

    def _error_scales(
        self, rows: Floats, outputs: Sequence[int] | None, factor: Callable[[Uncertainty], float]
    ) -> Floats:
        points, scales = self.space.to_reference(rows), []
        # The features level off outside the range, but the doubt must go on growing.
        excess = np.linalg.norm((np.abs(points) - 1).clip(0, 1e100), axis=1)
        for output in range(len(self.response)) if outputs is None else outputs:
            bars, stretches = self.error_bars[output], self.response.parts[output].stretches(rows)
            scales.append(
                bars.scales(bars.kriging_variances(points), stretches) * np.hypot(1, 2 * excess) * factor(bars)
            )
        return np.column_stack(scales)

    @cached_property
    def error_bars(self) -> tuple[Uncertainty, ...]:
        """The error bars that the fit made, or else ones that are learned now from its runs."""
        if self.uncertainty:
            return self.uncertainty
        if self.history is None:
            raise InputError("This model has no error bars, and does not hold its runs. Fit it again.")
        from sepfit.solvers.error_bars import bars_from_runs  # slow to import, and prediction does not need it

        pairs = zip(self.history.outputs.T, self.history.errors.T, strict=True)
        return tuple(bars_from_runs(self.space, self.history.inputs, *pair) for pair in pairs)

    def gradient(self, X: Any) -> Floats:
        """Return the derivatives of the outputs by the inputs, in the user's units.

        Parameters
        ----------
        X : array-like of shape (points, inputs) or (inputs,)
            The points, or one point.

        Returns
        -------
        ndarray of shape (points, inputs) or (points, outputs, inputs)
            The derivatives; without the first axis for one point.
        """
        rows, points = as_rows(self.space, X)
        check_range(self.space, rows)
        return self.response.gradient(rows)[points, self._outputs]

    def mean(self) -> Any:
        """Return the mean of each output under the inputs' laws, taken as independent.

        It is exact, except for an output on a logarithmic scale or with limits, where it comes from quasi-Monte Carlo.
        """
        from sepfit.analysis import effects, laws  # slow to import, and prediction does not need them

        law = laws.JointLaw.independent(self.space)
        return np.concatenate([effects.means(part, law) for part in self.response.parts])[self._outputs]

    def variance(self) -> Any:
        """Return the variance of each output under the same laws; exact where `sepfit.sobol` is."""
        from sepfit.analysis import effects, laws

        law = laws.JointLaw.independent(self.space)
        return np.array([max(effects.covariance(part, law)[0, 0], 0.0) for part in self.response.parts])[self._outputs]

    def to_train(self, output: int = 0) -> Train:
        """Return one output as a single train over reference coordinates, in the order of the columns.

        Parameters
        ----------
        output : int, default 0
            The output's position.

        Returns
        -------
        Train
            Its values at ``space.to_reference(X)`` are the predictions, before any output transform.
        """
        total = constant(float(self.model.offsets[output]), len(self.space))
        for train, weight in zip(self.model.trains, self.model.weights[:, output], strict=True):
            if weight:
                total = add(total, scale(reorder(train, total.order), weight))
        return total

    def output_position(self, output: Any, what: str = "output") -> int:
        """Return the position of an output that is given by name or position; None stands for the only one."""
        names = self.output_names
        if output in names or (output is None and len(names) == 1):
            return names.index(output) if output in names else 0
        if isinstance(output, int | np.integer) and not isinstance(output, bool) and 0 <= output < len(names):
            return int(output)
        raise InputError(f"{what} must be one of the outputs {listing(names, 30)}, not {output!r}.")

    @property
    def runs(self) -> Floats | None:
        """The inputs of the runs that did not fail, if the model holds them."""
        if self.history is not None:
            return self.history.successful
        return self.space.from_reference(self.uncertainty[0].points) if self.uncertainty else None

    @cached_property
    def response(self) -> Response:
        """The outputs as functions of rows of numbers."""
        return Response(self.space, self.model, self.transforms or (IDENTITY,) * len(self.model.offsets))

    @cached_property
    def _outputs(self) -> Any:
        return slice(None) if self.vector_output or len(self.output_names) > 1 else 0


def as_surrogate(model: Any) -> Surrogate:
    """Return a surrogate as it is, or that of a fitted estimator."""
    surrogate = getattr(model, "surrogate_", model)
    if not isinstance(surrogate, Surrogate):
        hint = " Call its fit method first." if hasattr(model, "fit") else ""
        raise InputError(f"Expected a Surrogate or a fitted sepfit estimator, not this {type(model).__name__}.{hint}")
    return surrogate
