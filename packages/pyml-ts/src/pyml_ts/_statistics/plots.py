"""Pictures of correlations and spectra."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array.forecasts import normal_interval
from pyml_array.parameters import flag
from pyml_ts._series import Floats, as_panel
from pyml_ts._series.drawing import wide_axes
from pyml_ts._statistics.correlation import acf, ccf, pacf
from pyml_ts._statistics.spectrum import periodogram

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DOTS = 100
_DECADES = 12  # below the peak; lower powers are rounding


def plot_acf(
    y: Any,
    max_lag: int | None = None,
    *,
    partial: bool = False,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a series' autocorrelations, or its partial ones. It needs the extra `plot`.

    White noise stays inside the band with chance `level`.
    """
    panel = as_panel(y, gaps=True).only_series()
    series, label = panel.table[:, 0], "autocorrelation"
    present = ~np.isnan(series)
    if flag(partial, "partial"):
        values = pacf(series, max_lag, method="yule-walker" if present.all() else "burg")
        label = f"partial {label}"
    else:
        values = acf(series, max_lag)
    return _stems(values, 0, int(present.sum()), level, label, ax)


def plot_ccf(
    x: Any, y: Any, max_lag: int | None = None, *, level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """Draw `ccf(x, y)`, with the band of unrelated white noise. It needs the extra `plot`."""
    values = ccf(x, y, max_lag)
    count = int((~np.isnan(as_panel(x, gaps=True).table + as_panel(y, gaps=True).table)).sum())
    label = "correlation of x[t + lag] with y[t]"
    return _stems(values, -(len(values) // 2), max(count, 1), level, label, ax)


def plot_periodogram(
    y: Any,
    smoothing: str | None = None,
    *,
    log: bool = True,
    ax: "Axes | None" = None,
    **options: Any,
) -> "Axes":
    """Draw a series' power by frequency, and name the highest peak's period. It needs `plot`.

    `smoothing` and `options` go to `periodogram`. Frequency 0 is left out.
    """
    spectrum = periodogram(as_panel(y).only_series(), smoothing, **options)
    frequency, power = spectrum.frequency[1:], spectrum.power.ravel()[1:]
    is_logarithmic, top = flag(log, "log") and power.any(), int(power.argmax())
    ax = wide_axes(ax)
    ax.plot(frequency, np.maximum(power, power[top] / 10**_DECADES), linewidth=1)
    if power.any():
        ax.plot(frequency[top], power[top], "o", label=f"period {1 / frequency[top]:.4g}")
        ax.legend(loc="upper right" if frequency[top] < 0.3 else "upper left")
    ax.set(xlabel="cycles per step", ylabel="power", yscale="log" if is_logarithmic else "linear")
    return ax


def _stems(
    values: Floats, first_lag: int, count: int, level: float, label: str, ax: "Axes | None"
) -> "Axes":
    from matplotlib.ticker import MaxNLocator

    band = normal_interval(0, count**-0.5, level).upper
    lags = first_lag + np.arange(len(values))
    ax = wide_axes(ax)
    ax.axhspan(-band, band, color="C0", alpha=0.15, linewidth=0)
    ax.axhline(0, color="0.2", linewidth=0.8)
    ax.vlines(lags, 0, values, color="C0")
    if len(values) <= _MOST_DOTS:
        ax.plot(lags, values, "o", color="C0", markersize=4)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="lag", ylabel=label)
    return ax
