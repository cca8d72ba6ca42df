"""The fitted model, in the user's names and units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sepfit._types import Floats
from sepfit.errors import InputError, listing
from sepfit.parameters import number
from sepfit.points import as_rows, check_range
from sepfit.space import Space
from sepfit.train import Train, TrainSum, add, constant, covariance, mean, reorder, scale
from sepfit.train.graph import Graph
from sepfit.transform import IDENTITY, OutputTransform
from sepfit.uncertainty import Uncertainty


@dataclass(frozen=True)
class Validation:
    """How well one output was predicted on runs that were held out of the fit.

    Parameters
    ----------
    rmse : float
        The root mean squared error, in the output's units.
    linear_rmse : float
        The same for a linear fit.
    std : float
        The standard deviation of the output over the runs.
    runs, held_out : int
        How many runs were fitted, and how many of them the errors were measured on.
    """

    rmse: float
    linear_rmse: float
    std: float
    runs: int
    held_out: int

    @property
    def error(self) -> float:
        """The error over the output's standard deviation: predicting the mean scores about 1."""
        return self.rmse / self.std if self.std else 0.0

    @property
    def linear_error(self) -> float:
        """The same for a linear fit."""
        return self.linear_rmse / self.std if self.std else 0.0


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

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs' names, in the order of the columns."""
        return self.space.names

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
        rows, points = as_rows(self.space, X)
        values, strayed = self._evaluate(rows)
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
        scales = self._error_scales(rows)[1]
        return (scales * [bars.std_factor for bars in self.uncertainty])[points, self._outputs]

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
        if number("level", level, 0, 1) in (0, 1):
            raise InputError(f"level must lie strictly between 0 and 1, not {level}.")
        values, scales = self._error_scales(rows)
        widths = scales * [bars.interval_factor(level) for bars in self.uncertainty]
        low, high = values - widths, values + widths
        for output, transform in self._transformed:
            low[:, output] = transform.floored(low[:, output])
        return low[points, self._outputs], high[points, self._outputs]

    def _evaluate(self, rows: Floats) -> tuple[Floats, bool]:
        """Return the outputs, and whether any input needs a closer look."""
        values, strayed = self._graph.evaluate(self.space.maps, rows)
        for output, transform in self._transformed:
            values[:, output] = transform(values[:, output])
        return values, strayed

    def _error_scales(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return the predictions and the scales of their errors, as (points, outputs)."""
        if not self.uncertainty:
            raise InputError("This model has no error bars. Fit it with the method 'auto' or 'product-kernel'.")
        values, points = self(rows).reshape(len(rows), len(self.output_names)), self.space.to_reference(rows)
        scales = np.empty(values.shape)
        # The features level off outside the range, but the doubt must go on growing.
        excess = np.linalg.norm((np.abs(points) - 1).clip(0, 1e100), axis=1)
        for output, bars in enumerate(self.uncertainty):
            transform = self.transforms[output] if self.transforms else IDENTITY
            slopes = np.abs(values[:, output] - transform.origin) + 1e-300 if transform.sign else np.ones(len(rows))
            scales[:, output] = bars.scales(bars.kriging_variances(points), slopes) * np.hypot(1, 2 * excess)
        return values, scales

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
        slopes = np.stack([graph.gradient(self.space.maps, rows) for graph in self._output_graphs], axis=1)
        slopes *= self.space.reference_slopes(rows)[:, None]
        if self._transformed:
            values = self._graph.evaluate(self.space.maps, rows)[0]
            for output, transform in self._transformed:
                slopes[:, output] *= transform.slope(values[:, output])[:, None]
        return slopes[points, self._outputs]

    def mean(self) -> Any:
        """Return the mean of each output under the inputs' laws, taken as independent.

        It is exact, except for an output on a logarithmic scale or with limits, where it comes from quasi-Monte Carlo.
        """
        means = np.array([mean(train, self.space.inputs) for train in self.model.trains])
        return self._or_sampled(self.model.offsets + means @ self.model.weights, 0)

    def variance(self) -> Any:
        """Return the variance of each output, under the same laws and by the same means as `mean`."""
        trains, weights = self.model.trains, self.model.weights
        covariances = np.zeros((len(trains), len(trains)))
        together = (weights != 0).astype(float) @ (weights != 0).T
        for first, second in zip(*np.nonzero(np.triu(together)), strict=True):
            covariances[first, second] = covariance(trains[first], trains[second], self.space.inputs)
            covariances[second, first] = covariances[first, second]
        return self._or_sampled(np.maximum((covariances @ weights * weights).sum(axis=0), 0.0), 1)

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

    def _or_sampled(self, exact: Floats, moment: int) -> Any:
        """Replace the moments that a contraction cannot give by sampled ones."""
        sampled = [output for output, transform in self._transformed if transform.sign or transform.limits]
        if sampled:
            exact[sampled] = self._sampled_moments[moment][sampled]
        return exact[self._outputs]

    @cached_property
    def _sampled_moments(self) -> tuple[Floats, Floats]:
        from scipy.stats import qmc  # slow to import, and prediction does not need it

        unit = qmc.Sobol(len(self.space), rng=0).random_base2(16)
        rows = np.column_stack(
            [item.law.quantile(column) for item, column in zip(self.space.inputs, unit.T, strict=True)]
        )
        values = self._evaluate(rows)[0]
        return values.mean(axis=0), values.var(axis=0)

    @cached_property
    def _transformed(self) -> list[tuple[int, OutputTransform]]:
        return [(output, transform) for output, transform in enumerate(self.transforms) if transform != IDENTITY]

    @cached_property
    def _outputs(self) -> Any:
        return slice(None) if self.vector_output or len(self.output_names) > 1 else 0

    @cached_property
    def _graph(self) -> Graph:
        return self.model.lowered(range(len(self.output_names)))

    @cached_property
    def _output_graphs(self) -> list[Graph]:
        return [self.model.lowered([output]) for output in range(len(self.output_names))]


def as_surrogate(model: Any) -> Surrogate:
    """Return a surrogate as it is, or that of a fitted estimator."""
    surrogate = getattr(model, "surrogate_", model)
    if not isinstance(surrogate, Surrogate):
        hint = " Call its fit method first." if hasattr(model, "fit") else ""
        raise InputError(f"Expected a Surrogate or a fitted sepfit estimator, not this {type(model).__name__}.{hint}")
    return surrogate
