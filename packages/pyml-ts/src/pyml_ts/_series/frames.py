"""Taking pandas and polars objects apart into numbers, names and times."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyml_array import InputError
from pyml_array.checks import as_array
from pyml_array.errors import quoted
from pyml_ts._series.timeline import as_times


def as_frame(y: Any, name: str) -> pd.DataFrame:
    """Return a pandas frame in order of time."""
    return ordered(y, name)[0]


def ordered(y: Any, name: str) -> tuple[pd.DataFrame, bool]:
    """Return a pandas frame in order of time, and whether that moved any row.

    A lone column of dates becomes the index.
    """
    if isinstance(y, pd.Series):
        frame = y.to_frame()
    elif isinstance(y, pd.DataFrame):
        frame = y
    elif isinstance(y, Mapping):
        frame = pd.concat({key: _timed(each, name) for key, each in y.items()}, axis=1, sort=True)
    else:
        frame = pd.DataFrame({column: _from_polars(y[column]) for column in y.columns})
    for place, kind in enumerate(frame.dtypes):
        if kind == np.dtype(object) and frame.shape[1] > 1:
            cells = frame.iloc[:, place]
            if pd.api.types.infer_dtype(cells) in ("date", "datetime"):
                frame = frame.copy(deep=False)
                frame.isetitem(place, as_times(pd.Index(cells)))
    dated = [
        column
        for column, kind in frame.dtypes.items()
        if kind.kind == "M" or isinstance(kind, pd.PeriodDtype)
    ]
    if len(dated) == 1 and frame.shape[1] > 1 and frame.index.dtype.kind in "iu":
        frame = frame.set_index(dated[0])
    times = as_times(frame.index)
    if times is None:
        return frame, False
    if times.nlevels == 1 and times.hasnans:
        raise InputError(f"{name} has no time in row {np.argmax(times.isna())}")
    frame = frame.set_axis(times)
    if times.is_monotonic_increasing:
        return frame, False
    return frame.sort_index(kind="stable"), True


def numbers_of(frame: pd.DataFrame, name: str) -> Any:
    """Return the cells as an array, with NaN for all kinds of missing value."""
    kinds = [kind.kind for kind in frame.dtypes]
    if dated := [column for column, kind in zip(frame, kinds, strict=True) if kind in "Mm"]:
        raise InputError(f"{name} must hold numbers, but there are times in {quoted(dated)}")
    if set(kinds) <= set("biuf"):
        return frame.to_numpy(np.float64, na_value=np.nan)
    return as_array(frame.to_numpy(None if "c" in kinds else object, na_value=np.nan), name)


def _timed(series: pd.Series, name: str) -> pd.Series:
    if series.index.has_duplicates:
        raise InputError(f"a series of {name} has several rows for one time")
    return as_frame(series, name).iloc[:, 0]


def _from_polars(column: Any) -> pd.Series:
    values = pd.Series(column.to_numpy())
    zone = getattr(column.dtype, "time_zone", None)
    return values.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else values
