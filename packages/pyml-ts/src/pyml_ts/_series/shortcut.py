"""Recognising the commonest dated series at a glance: a full look takes longer than a statistic."""

from typing import Any

import numpy as np
import pandas as pd

from pyml_ts._series.timeline import Timeline

_FEWEST_ROWS = 32  # so many equal gaps are no accident of the calendar
_ONE_DAY, _LONGEST_MONTH = np.timedelta64(1, "D"), np.timedelta64(31, "D")
_DAYS, _MONTH_STARTS, _MONTH_ENDS = pd.offsets.Day(), pd.offsets.MonthBegin(), pd.offsets.MonthEnd()


def is_dated_numbers(y: Any) -> bool:
    """Return whether `y` is a pandas series of NumPy's numbers, whose index is dates."""
    return (
        isinstance(y, pd.Series)
        and isinstance(y.index, pd.DatetimeIndex)
        and isinstance(kind := y.dtype, np.dtype)
        and kind.kind in "if"
    )


def complete_timeline(dates: Any) -> Timeline | None:
    """Return the timeline of dates that plainly rise with no gap."""
    if len(dates) < _FEWEST_ROWS:
        return None
    step = dates.freq
    if step is None and dates.tz is None:
        step = _plain_step(dates.values)
    if step is None or step.n < 1 or type(step) is pd.DateOffset:
        return None
    return Timeline("date", dates[0], step, dates.name)


def _plain_step(dates: Any) -> Any:
    gap, ticks = dates[1] - dates[0], dates.view(np.int64)
    if not dates[1] > dates[0]:
        return None
    if gap <= _ONE_DAY:
        if (ticks[1:] - ticks[:-1] != ticks[1] - ticks[0]).any():
            return None
        if gap == _ONE_DAY:
            return _DAYS
        return pd.tseries.frequencies.to_offset(pd.Timedelta(gap))
    if gap <= _LONGEST_MONTH:
        months = dates[0].astype("M8[M]") + np.arange(len(dates) + 1).astype("m8[M]")
        starts = months.astype(dates.dtype)
        if (dates == starts[:-1]).all():
            return _MONTH_STARTS
        if (dates == starts[1:] - _ONE_DAY).all():
            return _MONTH_ENDS
    return None
