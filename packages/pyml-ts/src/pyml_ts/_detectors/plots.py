"""The picture of a detector's scores."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats
from pyml_array.parameters import whole
from pyml_ts._detectors.changes import ChangePoint
from pyml_ts._series import as_panel
from pyml_ts._statistics.correlation import only_series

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
    import matplotlib.pyplot as plt

    if isinstance(scores, Mapping) and "score" in scores:
        threshold = scores.get("threshold") if threshold is None else threshold
        scores = scores["score"]
    panel = only_series(as_panel(scores, "scores", gaps=True, regular=False))
    values, limits = panel.table[:, 0], None
    if threshold is not None:
        limits = as_floats(np.atleast_1d(as_array(threshold, "threshold")), "threshold", gaps=True)
        if limits.shape not in ((1,), values.shape):
            raise InputError(f"threshold must be a number or {len(values):,}, got {limits.shape}")
    times = np.arange(len(values))
    ax = plt.subplots(figsize=(8, 3.5), layout="constrained")[1] if ax is None else ax
    ax.plot(times, values, linewidth=1)
    if limits is not None:
        ax.plot(
            times, np.broadcast_to(limits, values.shape), "--", c="0.4", lw=1, label="threshold"
        )
        ax.plot(
            times[values > limits], values[values > limits], "o", c="C3", ms=3, label="above it"
        )
    if rows := sorted(
        {whole(change.row, "the row of a change", 0, len(values) - 1) for change in changes}
    ):
        across = ax.get_xaxis_transform()
        ax.vlines(times[rows], 0, 1, "C1", transform=across, lw=1, zorder=1, label="change point")
    if limits is not None or rows:
        ax.legend(loc="upper left")
    usual = np.nanmedian(np.abs(values)) if np.isfinite(values).any() else 0
    if usual and np.nanmax(values) > _WIDEST_RANGE * usual:
        ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(usual)))
    ax.set(ylabel="anomaly score")
    return ax
