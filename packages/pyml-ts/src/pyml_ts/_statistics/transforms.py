"""Differences, ratios and logarithms. A missing value gives a missing result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_array.parameters import whole
from pyml_ts._series import Panel, as_panel


def difference(y: Any, lag: int = 1, times: int = 1) -> Any:
    """Return `y[t] - y[t - lag]`, taken `times` times. The first `lag * times` rows drop out.

    >>> difference([1, 4, 9, 16], times=2)
    array([2., 2.])
    """
    panel, lag, times = as_panel(y, gaps=True), whole(lag, "lag", 1), whole(times, "times", 1)
    _require_more_than(panel, lag * times)
    rows = panel.table
    for _ in range(times):
        rows = rows[lag:] - rows[:-lag]
    return panel.labelled(rows, lag * times)


def ratio(y: Any, lag: int = 1) -> Any:
    """Return `y[t] / y[t - lag]`. The first `lag` rows drop out."""
    panel, lag = as_panel(y, gaps=True), whole(lag, "lag", 1)
    _require_more_than(panel, lag)
    _refuse(panel, panel.table[:-lag] == 0, "a ratio can't divide by 0. Use difference instead")
    return panel.labelled(panel.table[lag:] / panel.table[:-lag], lag)


def log_transform(y: Any) -> Any:
    """Return the natural logarithm of a positive series."""
    panel = as_panel(y, gaps=True, regular=False)
    _refuse(panel, panel.table <= 0, "a logarithm needs values above 0")
    return panel.labelled(np.log(panel.table))


def logit(y: Any) -> Any:
    """Return `ln(y / (1 - y))`, for a series of shares."""
    from scipy import special

    panel = as_panel(y, gaps=True, regular=False)
    outside = (panel.table <= 0) | (panel.table >= 1)
    _refuse(panel, outside, "a logit needs values strictly between 0 and 1")
    return panel.labelled(special.logit(panel.table))


def _require_more_than(panel: Panel, dropped: int) -> None:
    if panel.form.length <= dropped:
        raise InputError(
            f"y is too short: it has {counted(panel.form.length, 'value')}, and the first "
            f"{dropped:,} have nothing to be compared with"
        )


def _refuse(panel: Panel, unfit: NDArray[np.bool_], reason: str) -> None:
    if unfit.any():
        row, series = map(int, np.argwhere(unfit)[0])
        value = panel.table[row, series]
        raise InputError(
            f"{panel.subject(series)} is {value:g} at {panel.place(row)}, but {reason}"
        )
