"""Taking pandas and polars objects apart into numbers, names and times."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyml_array import InputError
from pyml_array.checks import as_array
from pyml_array.errors import quoted
from pyml_ts._series.timeline import as_times


def as_pandas(y: Any, name: str) -> Any:
    """Return a pandas series or frame in order of time."""
    return ordered(y, name)[0]


def ordered(y: Any, name: str) -> tuple[Any, bool]:
    """Return a pandas series or frame in order of time, and whether that moved any row."""
    rows = y if isinstance(y, pd.Series) else _as_frame(y, name)
    times = as_times(rows.index)
    if times is None:
        return rows, False
    if times.nlevels == 1 and times.hasnans:
        raise InputError(f"{name} has no time in row {np.argmax(times.isna())}")
    rows = rows if times is rows.index else rows.set_axis(times)
    if times.is_monotonic_increasing:
        return rows, False
    return rows.sort_index(kind="stable"), True


def numbers_of(rows: Any, name: str) -> Any:
    """Return the cells as an array, with NaN for all kinds of missing value."""
    kinds = [kind.kind for kind in ([rows.dtype] if rows.ndim == 1 else rows.dtypes)]
    if "M" in kinds or "m" in kinds:
        dated = [key for key, kind in zip(pd.DataFrame(rows), kinds, strict=True) if kind in "Mm"]
        raise InputError(f"{name} must hold numbers, but there are times in {quoted(dated)}")
    if set(kinds) <= set("biuf"):
        return rows.to_numpy(np.float64, na_value=np.nan)
    return as_array(rows.to_numpy(None if "c" in kinds else object, na_value=np.nan), name)


def _as_frame(y: Any, name: str) -> pd.DataFrame:
    """A lone column of dates becomes the index."""
    if isinstance(y, pd.DataFrame):
        frame = y
    elif isinstance(y, Mapping):
        frame = pd.concat({key: _timed(each, name) for key, each in y.items()}, axis=1, sort=True)
    else:
        frame = pd.DataFrame({column: _from_polars(y[column]) for column in y.columns})
    if frame.shape[1] < 2:
        return frame
    kinds = frame.dtypes.tolist()
    for place, kind in enumerate(kinds):
        if kind == np.dtype(object):
            cells = frame.iloc[:, place]
            if pd.api.types.infer_dtype(cells) in ("date", "datetime"):
                frame = frame.copy(deep=False)
                frame.isetitem(place, as_times(pd.Index(cells)))
                kinds[place] = frame.dtypes.iloc[place]
    dated = [
        frame.columns[place]
        for place, kind in enumerate(kinds)
        if kind.kind == "M" or isinstance(kind, pd.PeriodDtype)
    ]
    if len(dated) == 1 and frame.index.dtype.kind in "iu":
        return frame.set_index(dated[0])
    return frame


def _timed(series: pd.Series, name: str) -> Any:
    if series.index.has_duplicates:
        raise InputError(f"a series of {name} has several rows for one time")
    return as_pandas(series, name)


def _from_polars(column: Any) -> pd.Series:
    values = pd.Series(column.to_numpy())
    zone = getattr(column.dtype, "time_zone", None)
    return values.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else values
