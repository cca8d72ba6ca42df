"""The report's plots, for matplotlib."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from sepfit.field import FieldSurrogate
from sepfit.parameters import whole
from sepfit.report import content
from sepfit.studies.sensitivity import sobol
from sepfit.surrogate import Surrogate, as_surrogate

# A name with dollar signs must not be read as mathematics.
_PLAIN: dict[str, Any] = {"parse_math": False}


def _start(model: Any, output: Any, ax: Axes | None) -> tuple[Surrogate, int, str, Axes]:
    surrogate = as_surrogate(model)
    position = surrogate.output_position(output)
    return surrogate, position, surrogate.output_names[position], ax or pyplot.subplots(layout="constrained")[1]


def _label(ax: Axes, title: str, x: str = "", y: str = "") -> Axes:
    ax.set_title(title, **_PLAIN)
    ax.set_xlabel(x, **_PLAIN)
    ax.set_ylabel(y, **_PLAIN)
    return ax


def plot_parity(model: Any, output: Any = None, *, ax: Axes | None = None) -> Axes:
    """Plot the predictions of held-out runs against their true values.

    Parameters
    ----------
    model : Surrogate or fitted estimator
        The model.
    output : str or int, optional
        Needed if there are several.
    ax : Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    Axes
        Where it was drawn.
    """
    surrogate, position, name, ax = _start(model, output, ax)
    truth, predicted = content.held_out(surrogate, position)
    ax.axline((truth[0], truth[0]), slope=1, color="0.6", linewidth=1)
    ax.plot(truth, predicted, ".", alpha=0.6)
    return _label(
        ax, f"{name}: error {surrogate.validation[position].error:.2g}", "simulated", "predicted when held out"
    )


def plot_residuals(model: Any, output: Any = None, *, ax: Axes | None = None) -> Axes:
    """Plot the errors on held-out runs against their predictions.

    Parameters
    ----------
    model, output, ax
        As for `plot_parity`.

    Returns
    -------
    Axes
        Where it was drawn.
    """
    surrogate, position, name, ax = _start(model, output, ax)
    truth, predicted = content.held_out(surrogate, position)
    ax.axhline(0, color="0.6", linewidth=1)
    ax.plot(predicted, predicted - truth, ".", alpha=0.6)
    return _label(ax, name, "predicted when held out", "predicted − simulated")


def plot_sobol(model: Any, output: Any = None, *, most: int = 15, ax: Axes | None = None) -> Axes:
    """Plot the first-order and total Sobol indices as bars, with their 95% intervals.

    Parameters
    ----------
    model, output, ax
        As for `plot_parity`.
    most : int, default 15
        How many inputs to show, the most important first.

    Returns
    -------
    Axes
        Where it was drawn.
    """
    surrogate, position, name, ax = _start(model, output, ax)
    result = sobol(surrogate, position)
    names = result.total.nlargest(whole("most", most, 1, 10_000)).index
    for shift, label, indices, bounds in (
        (-0.2, "alone", result.first, result.first_interval),
        (0.2, "with interactions", result.total, result.total_interval),
    ):
        errors = np.abs(bounds.loc[names].to_numpy().T - indices[names].to_numpy())
        ax.barh(np.arange(len(names)) + shift, indices[names], 0.4, xerr=errors, label=label, error_kw={"linewidth": 1})
    ax.set_yticks(range(len(names)), names, **_PLAIN)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.legend(loc="lower right")
    return _label(ax, name, "share of the variance")


def plot_interactions(model: Any, output: Any = None, *, most: int = 10, ax: Axes | None = None) -> Axes:
    """Plot the largest second-order Sobol indices as bars, with their 95% intervals.

    Parameters
    ----------
    model, output, ax
        As for `plot_parity`.
    most : int, default 10
        How many pairs to show.

    Returns
    -------
    Axes
        Where it was drawn.
    """
    surrogate, position, name, ax = _start(model, output, ax)
    pairs = sobol(surrogate, position).pairs(name)[: whole("most", most, 1, 10_000)]
    errors = np.abs(pairs[["low", "high"]].to_numpy().T - pairs["second"].to_numpy())
    ax.barh(range(len(pairs)), pairs["second"], xerr=errors, color="C1", error_kw={"linewidth": 1})
    ax.set_yticks(range(len(pairs)), [" × ".join(pair) for pair in pairs.index], **_PLAIN)
    ax.invert_yaxis()
    return _label(ax, name, "share of the variance")


def plot_main_effects(model: Any, output: Any = None, *, most: int = 6, ax: Axes | None = None) -> Axes:
    """Plot how each input moves the output's mean, across its range.

    Parameters
    ----------
    model, output, ax
        As for `plot_parity`.
    most : int, default 6
        How many inputs to show, the most important first.

    Returns
    -------
    Axes
        Where it was drawn.
    """
    surrogate, position, name, ax = _start(model, output, ax)
    labels, lines = [], []
    for item, values, changes in content.effects(surrogate, position, whole("most", most, 1, 10_000)):
        places = np.linspace(0, 1, len(values))
        lines += ax.plot(places, changes, "o" if item.categories else "-")
        labels.append(item.name if item.categories else f"{item.name} ({values[0]:.4g} to {values[-1]:.4g})")
        for label, place, change in zip(item.categories, places, changes, strict=False):
            style: dict[str, Any] = {"rotation": 90, "ha": "center", "va": "bottom"} if len(places) > 4 else {}
            ax.text(place, change, f" {label}", fontsize="x-small", color=lines[-1].get_color(), **style, **_PLAIN)
    for text in ax.legend(
        lines, labels, fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2
    ).get_texts():
        text.set(**_PLAIN)
    ax.set_xticks([0, 1], ["low", "high"])
    return _label(
        ax,
        name,
        "across each input's range",
        "RMS change of the field" if isinstance(surrogate, FieldSurrogate) else "change of the mean",
    )
