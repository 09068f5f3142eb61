"""Labels that are not taken as times, but show that rows are missing or out of order."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pyml_array import InputError
from pyml_ts._series.timeline import _AS_THEY_ARE, place_rows

_LIKE_A_DATE = re.compile(r"\d{1,4}[/.-]\d{1,4}|\d\W*[A-Za-z]{3}|[A-Za-z]{3}\W*\d")
_ROUNDING = 0.25  # of a step, as when months are written 1990.08, 1990.17


def require_even_labels(index: Any, name: str) -> None:
    """Raise if fractions, or dates as text other than ISO, do not rise in even steps."""
    if index.nlevels > 1 or len(index) < 3:
        return
    if index.dtype.kind == "f" and (index.name is not None or index.is_monotonic_increasing):
        gaps = np.diff(index.to_numpy(np.float64, na_value=np.nan))
        usual = np.nanmedian(gaps)
        for row in np.flatnonzero(~(np.abs(gaps - usual) < _ROUNDING * usual))[:1]:
            raise InputError(
                f"the times of {name} do not rise evenly: {index[row]} is followed by "
                f"{index[row + 1]}. Give them as dates, or as whole numbers in a named index, and "
                f"the gaps are missing values. {_AS_THEY_ARE}"
            )
    elif isinstance(index[0], str) and _LIKE_A_DATE.search(index[0]):
        readings = _readings(index)
        if readings and not any(map(_is_complete, readings)):
            raise InputError(
                f"the index of {name} holds dates as text, such as {index[0]!r}, which do not rise "
                "evenly. Convert them with pandas.to_datetime, and the gaps are missing values. "
                f"{_AS_THEY_ARE}"
            )


def _readings(index: Any) -> list[Any]:
    """Return the dates that the text could mean, with the month first or the day."""
    readings = []
    for is_day_first in (False, True):
        with warnings.catch_warnings(), suppress(ValueError, TypeError, OverflowError):
            warnings.simplefilter("ignore")  # pandas remarks on every guess
            readings.append(pd.to_datetime(index, dayfirst=is_day_first))
    return readings


def _is_complete(dates: Any) -> bool:
    with suppress(InputError):
        return bool(dates.is_monotonic_increasing and place_rows(dates, "")[1][-1] < len(dates))
    return False
