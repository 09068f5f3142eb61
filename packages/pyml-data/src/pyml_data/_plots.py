"""Pictures of how a model does. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import as_floats
from pyml_array.parameters import flag
from pyml_data._metrics.confusion import ConfusionMatrix
from pyml_data._metrics.inputs import require_same_shape, rows_of
from pyml_data._metrics.ranking import roc_auc, roc_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_WRITTEN_CLASSES, _MOST_NAMED_CLASSES = 15, 40
_MOST_MARKED_POINTS, _MOST_DRAWN_DOTS = 30, 5000
_GUIDE: dict[str, Any] = {"color": "0.55", "linestyle": "--", "linewidth": 1}


def plot_confusion(
    y_true: Any, y_pred: Any = None, *, normalize: bool = False, ax: "Axes | None" = None
) -> "Axes":
    """Draw a confusion matrix, given as labels and predictions or as one `ConfusionMatrix`.

    With `normalize`, each row shows shares of its true class, and not counts.
    """
    counts = y_true if isinstance(y_true, ConfusionMatrix) else ConfusionMatrix(y_true, y_pred)
    if not counts.count:
        raise InputError("the confusion matrix is empty")
    cells, size = counts.matrix, len(counts.classes)
    if flag(normalize, "normalize"):
        cells = cells / np.maximum(cells.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    ax = _axes(ax)
    image = ax.imshow(cells, cmap="Blues", vmin=0)
    if size <= _MOST_WRITTEN_CLASSES:
        for (row, column), cell in np.ndenumerate(cells):
            text = f"{cell:.0%}" if normalize else f"{round(cell, 2):,.10g}"
            colour = "white" if cell > 0.6 * cells.max() else "black"
            ax.text(column, row, text, ha="center", va="center", color=colour, size=11 - size / 3)
    else:
        ax.figure.colorbar(image, ax=ax)
    named = range(0, size, -(-size // _MOST_NAMED_CLASSES))
    names = [_plain(counts.classes[position]) for position in named]
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(named, names, **slant if len(names) * max(map(len, names)) > 40 else {})
    ax.set_yticks(named, names)
    ax.set(xlabel="Predicted", ylabel="True", title=f"Accuracy {counts.accuracy():.1%}")
    return ax


def plot_roc(
    y_true: Any,
    y_score: Any,
    sample_weight: Any = None,
    *,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the ROC curve of two classes. Draw on the same axes again to compare models."""
    false, true, _ = roc_curve(y_true, y_score, sample_weight)
    area = f"AUC {roc_auc(y_true, y_score, sample_weight):.3f}"
    ax = _axes(ax)
    if not ax.lines:
        ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.plot(false, true, label=area if label is None else f"{_plain(label)}, {area}")
    ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    ax.legend(loc="lower right")
    return ax


def plot_learning_curve(
    curves: Any,
    x: Any = None,
    *,
    xlabel: str = "Epoch",
    ylabel: str = "Loss",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a figure against epochs, steps or the number of training rows.

    Args:
        curves: A model that has `loss_curve_`, one curve, or a dict of them by name. A curve with
            a column for each fold is drawn as its mean, in a band of one standard deviation.
        x: Where the points lie; by default at 1, 2, ...
    """
    if hasattr(curves, "fit"):
        if not hasattr(curves, "loss_curve_"):
            raise InputError(f"this {type(curves).__name__} has no loss_curve_ to draw")
        curves = curves.loss_curve_
    named = curves if isinstance(curves, Mapping) else {"training": curves}
    lines = {name: _numbers(curve, f"the curve {name!r}") for name, curve in named.items()}
    places = None if x is None else _numbers(x, "x")
    if not lines or (places is not None and {(len(n),) for n in lines.values()} != {places.shape}):
        raise InputError("there must be at least one curve, with a point for each value of x")
    ax = _axes(ax)
    for name, values in lines.items():
        folds = values.reshape(len(values), -1)
        mean, spread = folds.mean(axis=1), folds.std(axis=1)
        at = np.arange(1, len(mean) + 1) if places is None else places
        marker = "o" if len(mean) <= _MOST_MARKED_POINTS else ""
        (line,) = ax.plot(at, mean, marker=marker, markersize=4, label=_plain(name))
        if spread.any():
            ax.fill_between(at, mean - spread, mean + spread, color=line.get_color(), alpha=0.2)
    if places is None:
        ax.locator_params(axis="x", integer=True)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.legend()
    return ax


def plot_residuals(y_true: Any, y_pred: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each row's error against its prediction. Many rows are drawn as their density."""
    truth, predicted = _numbers(y_true, "y_true"), _numbers(y_pred, "y_pred")
    require_same_shape(truth, predicted)
    if truth.ndim != 1:
        raise InputError(f"residuals are drawn for one output, but y_true has {truth.shape[1]}")
    ax = _axes(ax)
    if len(truth) <= _MOST_DRAWN_DOTS:
        ax.scatter(predicted, truth - predicted, s=14, alpha=0.6, linewidths=0)
    else:
        cells = ax.hexbin(predicted, truth - predicted, gridsize=60, bins="log", mincnt=1)
        ax.figure.colorbar(cells, ax=ax, label="Rows")
    ax.axhline(0, **_GUIDE)
    ax.set(xlabel="Predicted", ylabel="Residual (true - predicted)")
    return ax


def _numbers(values: Any, name: str) -> Any:
    return as_floats(rows_of(values, name), name)


def _plain(name: object) -> str:
    """Keep matplotlib from reading a label such as "$5-$10" as a formula."""
    return str(name).replace("$", r"\$")


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError as error:
        error.add_note("Plots need matplotlib, which the extra [plot] installs.")
        raise
    return pyplot.subplots(layout="constrained")[1]
