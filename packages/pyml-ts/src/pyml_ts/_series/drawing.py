"""What the pictures of series share: their axes, and times along them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_ts._series.panel import Form

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60}


def wide_axes(ax: "Axes | None", height: float = 3.5) -> "Axes":
    """Return `ax`, or else the axes of a new figure."""
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(8, height), layout="constrained")[1] if ax is None else ax


def places(form: Form, start: int, count: int) -> Any:
    """Return times as matplotlib can draw them."""
    if form.timeline is None:
        return np.arange(start, start + count)
    kind, times = form.timeline.kind, form.times(start, count)
    if kind == "stamp":
        return times.get_level_values(0) + (times.get_level_values(1) - 1) / form.timeline.step
    if kind == "duration":
        return times.total_seconds() / _SECONDS.get(duration_unit(form.timeline.step), 1)
    return times.to_timestamp() if kind == "period" else times


def duration_unit(step: Any) -> str:
    """Return the unit for an axis of durations: the longest of which a step is a fair share."""
    return next((name for name, size in _SECONDS.items() if step.total_seconds() >= size / 6), "s")


def label_dates(ax: "Axes", zone: Any) -> None:
    from matplotlib.dates import ConciseDateFormatter

    concise: Any = ConciseDateFormatter  # matplotlib gives it no types
    ax.xaxis.set_major_formatter(concise(ax.xaxis.get_major_locator(), zone))
