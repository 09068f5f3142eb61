"""The order in time of a file's rows, be they time points or windows."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import folded
from pyml_array.schema import Column
from pyml_array.sequences import Sequences
from pyml_easy._forecasting.times import times_of
from pyml_easy._sequences.layout import SampleFile

_DATE_PARTS = ("year", "quarter", "month", "day", "hour", "minute")
_HOLE = 10  # usual steps
_MOST_ROWS_AHEAD = 30


def row_times(frame: pd.DataFrame) -> tuple["pd.Series | None", list[str]]:
    """Return each row's time, if the table tells it, and the columns that do so."""
    try:
        times = times_of(frame, None, lambda _: None)
    except InputError as error:  # whose advice is for the command
        raise InputError(f"{str(error).split('. Pass')[0]}. Pass date_format") from None
    if times is None:
        return None, []
    spent = [str(times.name)]
    if times.name not in frame or times.name == "quarter":
        spent = [name for name in frame.columns if folded(name) in _DATE_PARTS]
    if times.dtype.kind == "M" and times.duplicated().any():
        for name in frame:
            text = frame[name].astype(str)
            if text.str.fullmatch(r"\d\d?:\d\d(:\d\d(\.\d+)?)?").all():
                seconds = text.where(text.str.count(":") == 2, text + ":00")
                times = (times + pd.to_timedelta(seconds)).rename(str(times.name))
                break
    if times.isna().any() or times.duplicated().any():
        raise InputError(
            f"{times.name!r} must have a date of its own in every row. Keep the rows of one "
            "series, and give each its full date and time"
        )
    return times, spent


def holes(times: pd.Series) -> NDArray[np.bool_]:
    """Return whether each step between sorted times is far longer than is usual."""
    steps = np.diff(pd.Index(times).astype(float if times.dtype.kind == "f" else "int64"))
    return np.asarray(steps > _HOLE * np.median(steps))


def window_direction(file: SampleFile, target: Column) -> int:
    """Return 1 if rows are overlapping windows, oldest first, -1 if newest first, or else 0.

    The slide alone can't tell: columns may run newest first too, as lags do.
    """
    from pyml_reservoir.overlap import window_shift

    slide = int(np.sign(window_shift(Sequences(file.sequences))))
    if not slide:
        return 0
    first, last = (np.array([each[at] for each in file.sequences]) for at in (0, -1))
    going_down, going_up = (last, first)[::slide]
    down = _foresight(target.values, going_down)
    up = _foresight(target.values[::-1], going_up[::-1])
    if max(down, up) > max(2 * min(down, up), 4 / np.sqrt(len(first))):
        return 1 if down > up else -1
    lags = [re.search(r"(?i)(?:lag|t-)\D?(\d+)", name) for name in file.layout.columns or ()]
    numbers = [int(lag[1]) for lag in lags if lag]
    return -slide if len(numbers) > 1 and numbers[0] < numbers[-1] else slide


def _foresight(target: NDArray[np.float64], entering: NDArray[np.float64]) -> float:
    """Return how well a target's changes match those of values that only later rows bring."""
    y, x = np.diff(target), np.diff(entering, axis=0)
    y, x = y - y.mean(), x - x.mean(axis=0)
    scale = np.linalg.norm(y) * np.linalg.norm(x, axis=0)
    scale[scale == 0] = np.inf
    aheads = range(1, min(_MOST_ROWS_AHEAD, len(y) // 2) + 1)
    return max((float(np.abs(y[:-k] @ x[k:] / scale).max()) for k in aheads), default=0.0)
