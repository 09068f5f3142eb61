"""The order in time of a file's rows, be they time points or windows."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.schema import Column
from pyml_array.sequences import Sequences
from pyml_easy._forecasting.times import time_columns, times_of
from pyml_easy._sequences.layout import SampleFile
from pyml_easy._sequences.model import sequence_prints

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
    if times.isna().any() or times.duplicated().any():
        raise InputError(
            f"{times.name!r} must have a date of its own in every row. Keep the rows of one "
            "series, and give each its full date and time"
        )
    return times, time_columns(times, frame)


def holes(times: pd.Series) -> NDArray[np.bool_]:
    """Return whether each step between sorted times is far longer than is usual."""
    steps = np.diff(pd.Index(times).astype(float if times.dtype.kind == "f" else "int64"))
    return np.asarray(steps > _HOLE * np.median(steps))


def window_times(file: SampleFile, target: Column) -> tuple[NDArray[np.float64], str] | None:
    """If rows are overlapping windows, return the time of each, and where the latest stand."""
    from pyml_reservoir.overlap import window_order

    prints = sequence_prints(file.sequences)
    _, firsts, copies = np.unique(prints, return_index=True, return_inverse=True)
    rows = np.sort(firsts)
    order, shift = window_order(Sequences(file.sequences), rows)
    if not shift:
        return None
    rows = rows[order]
    if _runs_backwards([file.sequences[row] for row in rows], target.values[rows], file):
        rows = rows[::-1]
    times, steps = np.empty(len(prints)), np.diff(rows)
    times[rows] = np.arange(len(rows))
    end = "end" if (steps > 0).all() else "start" if (steps < 0).all() else None
    return times[firsts[copies]], f"at the file's {end}" if end else "from all over the file"


def _runs_backwards(
    windows: list[NDArray[np.float64]], target: NDArray[np.float64], file: SampleFile
) -> bool:
    """Whether windows that slide towards their last column go back in time, as with lags."""
    first, last = (np.array([each[at] for each in windows]) for at in (0, -1))
    on, back = _foresight(target, last), _foresight(target[::-1], first[::-1])
    if max(on, back) > max(2 * min(on, back), 4 / np.sqrt(len(first))):
        return back > on
    lags = [re.search(r"(?i)(?:lag|t-)\D?(\d+)", name) for name in file.layout.columns or ()]
    numbers = [int(lag[1]) for lag in lags if lag]
    return len(numbers) > 1 and numbers[0] < numbers[-1]


def _foresight(target: NDArray[np.float64], entering: NDArray[np.float64]) -> float:
    """Return how well a target's changes match those of values that only later rows bring."""
    y, x = np.diff(target), np.diff(entering, axis=0)
    y, x = y - y.mean(), x - x.mean(axis=0)
    scale = np.linalg.norm(y) * np.linalg.norm(x, axis=0)
    scale[scale == 0] = np.inf
    aheads = range(1, min(_MOST_ROWS_AHEAD, len(y) // 2) + 1)
    return max((float(np.abs(y[:-k] @ x[k:] / scale).max()) for k in aheads), default=0.0)
