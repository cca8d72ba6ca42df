"""Sobol indices and Shapley effects."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sepfit._types import Floats
from sepfit.analysis.laws import JointLaw, joint_law
from sepfit.errors import InputError, listing
from sepfit.parameters import choice, probability
from sepfit.studies.result import Result, trust_notes
from sepfit.studies.shares import Shares
from sepfit.surrogate import Surrogate, as_surrogate


class _Analysis:
    """The shares of some outputs under one law, and their layout in pandas."""

    def __init__(self, surrogate: Surrogate, output: Any, inputs: Any, level: float) -> None:
        self.level = probability("level", level)
        every = range(len(surrogate.output_names))
        outputs = every if output is None else [surrogate.output_position(output)]
        self.law = law = joint_law(surrogate.space, surrogate.runs, inputs)
        varying = {k for k, item in enumerate(surrogate.space.inputs) if item.low < item.high}
        if law.groups and varying <= set(law.groups[0]):
            raise InputError(
                f"The inputs {listing((surrogate.input_names[k] for k in law.groups[0]), 20)} all depend on each other "
                "in the runs, so no index can tell them apart. If they vary independently in use, give their laws."
            )
        self.index = pd.Index(law.names, name="input")
        self.shares = [Shares(surrogate, position, law) for position in outputs]
        names = [shares.name for shares in self.shares]
        constant = [shares.name for shares in self.shares if shares.is_constant]
        self.notes = (
            *law.notes,
            *law.guess_notes,
            *trust_notes(surrogate, names),
            *([f"The output {listing(constant)} is constant, so no input matters."] if constant else []),
        )

    def each(self, part: Callable[[Shares], Any], axis: int = 1) -> Any:
        """Return one output's part as it is, and several outputs' side by side under their names."""
        parts = {shares.name: part(shares) for shares in self.shares}
        first = next(iter(parts.values()))
        if len(parts) == 1:
            return first
        is_table = isinstance(first, pd.Series | pd.DataFrame)
        return pd.concat(parts, axis=axis, names=["output"]) if is_table else pd.Series(parts)

    def shares_of(self, output: str) -> Shares:
        """Return the shares of an output by name."""
        named = {shares.name: shares for shares in self.shares}
        return named[choice("output", output, list(named))]

    def bounds(self, shares: Shares, indices: Floats, has_interactions: bool) -> pd.DataFrame:
        """Return the intervals of one output's indices."""
        low, high = shares.interval(indices, self.level, has_interactions)
        return pd.DataFrame({"low": low, "high": high}, self.index)


class SobolIndices(Result):
    """Which inputs cause an output's variance. With several outputs, each attribute gains a level of their names.

    Attributes
    ----------
    first, total : Series
        By input: the share of the variance that it causes alone, and with all its interactions. For a field, the
        points are weighted by their variances.
    first_interval, total_interval : DataFrame
        The columns "low" and "high", given the fit's error.
    second : DataFrame
        The share of each pair's interaction; symmetric, with zeros on the diagonal.
    groups : DataFrame
        For each group that was asked for, "first" (all effects within it) and "total", with their intervals.
    first_field, total_field : dict of ndarray
        For a field: by input, the index at each point.
    variance, error : float
        The model's variance, and its validation error over the output's spread.
    constant : bool
        Whether the output is constant to round-off. All its indices are zero then.
    method : str
        "contraction", which is exact, or "quasi-Monte Carlo".
    sampling_error : float
        The largest standard error that sampling adds to an index.
    notes, dependence : tuple of str
        What was noticed; and of that, which inputs were taken as one.
    """

    def __init__(self, analysis: _Analysis, groups: dict[str, tuple[int, ...]]) -> None:
        self._analysis, each, index = analysis, analysis.each, analysis.index
        self.level, self.notes, self.dependence = analysis.level, analysis.notes, tuple(analysis.law.notes)
        self.first = each(lambda shares: pd.Series(_first_and_total(shares)[0], index, name=shares.name))
        self.total = each(lambda shares: pd.Series(_first_and_total(shares)[1], index, name=shares.name))
        self._groups = {shares.name: self._group_table(shares, groups) for shares in analysis.shares if groups}
        self.groups = each(lambda shares: self._groups[shares.name]) if groups else None
        self.variance, self.error = each(lambda shares: shares.variance), each(lambda shares: shares.validation.error)
        self.constant, self.method = each(lambda shares: shares.is_constant), each(lambda shares: shares.engine.method)
        self.sampling_error = each(lambda shares: shares.engine.sampling_error)

    @cached_property
    def first_interval(self) -> pd.DataFrame:
        """The bounds on each first-order index."""
        return self._analysis.each(lambda shares: self._analysis.bounds(shares, _first_and_total(shares)[0], False))

    @cached_property
    def total_interval(self) -> pd.DataFrame:
        """The bounds on each total index."""
        return self._analysis.each(lambda shares: self._analysis.bounds(shares, _first_and_total(shares)[1], True))

    @cached_property
    def second(self) -> pd.DataFrame:
        """The share of each pair's interaction."""
        return self._by_pair(lambda shares: self._second[shares.name])

    @cached_property
    def second_interval(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The lower and the upper bounds on `second`."""

        def bound(side: int) -> pd.DataFrame:
            off_diagonal = 1 - np.eye(len(self._analysis.index))
            return self._by_pair(
                lambda shares: off_diagonal * shares.interval(self._second[shares.name], self.level, True, False)[side]
            )

        return bound(0), bound(1)

    @cached_property
    def first_field(self) -> dict[str, Floats]:
        """The first-order index of each input at each point of a field; zero where the field is constant."""
        return self._by_point(self._analysis.shares[0].first)

    @cached_property
    def total_field(self) -> dict[str, Floats]:
        """The total index of each input at each point of a field."""
        return self._by_point(self._analysis.shares[0].total)

    @cached_property
    def _second(self) -> dict[str, Floats]:
        return {
            shares.name: shares.over_variance(shares.engine.second(shares.metric)) for shares in self._analysis.shares
        }

    def _by_pair(self, matrix: Callable[[Shares], Floats]) -> pd.DataFrame:
        index = self._analysis.index
        return self._analysis.each(lambda shares: pd.DataFrame(matrix(shares), index, index), axis=0)

    def _by_point(self, parts: Floats) -> dict[str, Floats]:
        shares = self._analysis.shares[0]
        if shares.field is None:
            raise AttributeError("Only the indices of a field have a value at each point.")
        whole = shares.field.variances(shares.engine.covariance)
        whole = np.where(whole > np.maximum(1e-26 * whole.max(), (2e-14 * shares.field.mean) ** 2), whole, np.inf)
        return {
            name: (shares.field.variances(part) / whole).clip(0, 1)
            for name, part in zip(self._analysis.index, parts, strict=True)
        }

    def _group_table(self, shares: Shares, groups: dict[str, tuple[int, ...]]) -> pd.DataFrame:
        found = shares.indices(np.array([shares.engine.of_group(columns) for columns in groups.values()]))
        return self._table(shares, found[:, 0], found.max(axis=1), pd.Index(list(groups), name="group"), True)

    def _table(
        self, shares: Shares, first: Floats, total: Floats, index: pd.Index, of_groups: bool = False
    ) -> pd.DataFrame:
        columns = [first, *shares.interval(first, self.level, of_groups, not of_groups)]
        columns += [total, *shares.interval(total, self.level, True, not of_groups)]
        return pd.DataFrame(
            np.transpose(columns), index, [kind + end for kind in ("first", "total") for end in ("", "_low", "_high")]
        )

    def of(self, output: str) -> dict[str, Any]:
        """Return all about one output: its table of indices with intervals, its groups and its figures."""
        shares, table = self._analysis.shares_of(output), self.table(output).loc[self._analysis.index]
        return {
            **{name: table[name] for name in table},
            "groups": self._groups.get(output),
            "variance": shares.variance,
            "error": shares.validation.error,
            "constant": shares.is_constant,
            "method": shares.engine.method,
            "sampling_error": shares.engine.sampling_error,
        }

    def table(self, output: str) -> pd.DataFrame:
        """Return one output's first-order and total indices with their bounds, the largest total first."""
        shares = self._analysis.shares_of(output)
        table = self._table(shares, *_first_and_total(shares), self._analysis.index)
        return table.sort_values("total", ascending=False, kind="stable")

    def pairs(self, output: str) -> pd.DataFrame:
        """Return one output's second-order indices and their bounds, by pair of inputs, the largest first."""
        shares, names = self._analysis.shares_of(output), self._analysis.index
        first, second = np.triu_indices(len(names), 1)
        values = self._second[output][first, second]
        low, high = shares.interval(values, self.level, True, False)
        table = pd.DataFrame(
            {"second": values, "low": low, "high": high}, pd.MultiIndex.from_arrays([names[first], names[second]])
        )
        return table.sort_values("second", ascending=False, kind="stable")

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return each output's indices, the largest total first."""
        tables = {}
        for shares in self._analysis.shares:
            table = pd.concat([self.table(shares.name), self._groups.get(shares.name)])
            about = "constant" if shares.is_constant else f"validation error {shares.validation.error:.2g}"
            title = f"Sobol indices of {shares.name} with {self.level:.4g} intervals ({about}; {shares.engine.method})"
            tables[title] = table.map("{:.4f}".format)
        return tables

    def _data(self) -> dict[str, Any]:
        return {"level": self.level, "outputs": {shares.name: self.of(shares.name) for shares in self._analysis.shares}}


def _first_and_total(shares: Shares) -> tuple[Floats, Floats]:
    first = shares.indices(shares.first)
    return first, np.maximum(shares.indices(shares.total), first)


def sobol(
    model: Any, output: Any = None, *, inputs: Any = None, groups: Any = None, level: float = 0.95
) -> SobolIndices:
    """Return the share of an output's variance that each input causes.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        The model.
    output : str or int, optional
        One output; by default all.
    inputs : list or dict, optional
        Laws that replace the fitted ones, as for an estimator. A number or a label fixes an input.
    groups : dict or list, optional
        Sets of inputs to give indices for too: by name, or as a list of lists of the inputs' names.
    level : float, default 0.95
        The probability of the intervals.

    Returns
    -------
    SobolIndices
        Inputs that depend on each other in the runs, and have no declared laws, count as one, named "a + b".
    """
    surrogate = as_surrogate(model)
    analysis = _Analysis(surrogate, output, inputs, level)
    return SobolIndices(analysis, _read_groups(surrogate, analysis.law, groups))


def _read_groups(surrogate: Surrogate, law: JointLaw, groups: Any) -> dict[str, tuple[int, ...]]:
    members = list(groups.values()) if isinstance(groups, Mapping) else groups or []
    if not isinstance(members, Sequence) or any(
        isinstance(names, str) or not isinstance(names, Sequence) for names in members
    ):
        raise InputError(f"groups must be a dict or a list of lists of the inputs' names, not {groups!r}.")
    titles = (
        list(map(str, groups)) if isinstance(groups, Mapping) else [" + ".join(map(str, names)) for names in members]
    )
    found = {}
    for title, names in zip(titles, members, strict=True):
        found[title] = columns = tuple(sorted({surrogate.space.position(name, "groups") for name in names}))
        for group in law.groups:
            if set() < set(group) & set(columns) < set(group):
                linked = listing(surrogate.input_names[column] for column in group)
                raise InputError(f"groups: {title!r} splits {linked}, which depend on each other in the runs.")
    return found


def shapley(
    model: Any, output: Any = None, *, inputs: Any = None, interval: bool = False, level: float = 0.95
) -> pd.Series | pd.DataFrame:
    """Return each input's Shapley effect: its share of the variance, with every interaction split evenly.

    Parameters
    ----------
    model, output, inputs, level
        As for `sobol`.
    interval : bool, default False
        Whether to return the columns "effect", "low" and "high".

    Returns
    -------
    Series or DataFrame
        By input; the effects add up to one. Several outputs stand side by side. ``attrs`` holds the "notes", and by
        output the "method" and the validation "error".
    """
    analysis, interval = (
        _Analysis(as_surrogate(model), output, inputs, level),
        choice("interval", interval, [False, True]),
    )

    def effects(shares: Shares) -> Any:
        values = shares.indices(shares.engine.shapley())
        values = pd.Series(values / (values.sum() or 1.0), analysis.index, name=shares.name)
        return values.to_frame("effect").join(analysis.bounds(shares, values.to_numpy(), True)) if interval else values

    result = analysis.each(effects)
    result.attrs.update(
        notes=analysis.notes,
        method={shares.name: shares.engine.method for shares in analysis.shares},
        error={shares.name: shares.validation.error for shares in analysis.shares},
    )
    return result
