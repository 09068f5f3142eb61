"""The picture of a detector's scores."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats
from pyml_ts._detectors.changes import ChangePoint
from pyml_ts._series import Panel, as_panel
from pyml_ts._series.drawing import label_dates, places, wide_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDEST_RANGE = 1000  # beyond so many times the usual score, the axis is logarithmic


def plot_scores(
    scores: Any,
    *,
    threshold: Any = None,
    changes: Iterable[ChangePoint] = (),
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw anomaly scores over time. It needs the extra `plot`.

    Args:
        scores: What a detector returned. Details with a "threshold" bring it along.
        threshold: A number, or one for each score. Scores above it are marked.
        changes: What `change_points` found in the same series.
    """
    import pandas as pd

    if isinstance(scores, Mapping) and "score" in scores:
        threshold = scores.get("threshold") if threshold is None else threshold
        scores = scores["score"]
    panel = as_panel(scores, "scores", gaps=True, regular=False).only_series()
    values, limits = panel.table[:, 0], None
    if threshold is not None:
        limits = as_floats(np.atleast_1d(as_array(threshold, "threshold")), "threshold", gaps=True)
        if limits.shape not in ((1,), values.shape):
            raise InputError(f"threshold must be a number or {len(values):,}, got {limits.shape}")
    times = _drawable(panel)
    ax = wide_axes(ax)
    ax.plot(times, values, linewidth=1)
    if limits is not None:
        ax.plot(
            times, np.broadcast_to(limits, values.shape), "--", c="0.4", lw=1, label="threshold"
        )
        ax.plot(
            times[values > limits], values[values > limits], "o", c="C3", ms=3, label="above it"
        )
    labels = pd.RangeIndex(len(values)) if panel.index is None else panel.index
    if len(rows := np.flatnonzero(labels.isin([change.time for change in changes]))):
        across = ax.get_xaxis_transform()
        ax.vlines(times[rows], 0, 1, "C1", transform=across, lw=1, zorder=1, label="change point")
    if limits is not None or len(rows):
        ax.legend(loc="upper left")
    usual = np.nanmedian(np.abs(values)) if np.isfinite(values).any() else 0
    if usual and np.nanmax(values) > _WIDEST_RANGE * usual:
        ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(usual)))
    if times.dtype.kind == "M":
        label_dates(ax, times.tz)
    ax.set(ylabel="anomaly score")
    return ax


def _drawable(panel: Panel) -> Any:
    """Return the rows' times, which may be uneven, or else their positions."""
    if panel.index is not None and panel.index.dtype.kind in "Miu":
        return panel.index
    with suppress(InputError):
        form = as_panel(panel.labelled(panel.table), gaps=True).form
        if form.length == panel.form.length:
            return places(form, 0, form.length)
    return np.arange(panel.form.length)
