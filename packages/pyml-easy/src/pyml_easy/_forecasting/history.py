"""From a column of values and one of times to an evenly spaced series."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_easy._watching import Say
from pyml_ts import SeasonalNaive, calendar_periods, evenly_spaced

# A bin goes by its start, so pandas' names for ends, and its former names, mean starts here.
_FREQUENCIES = {
    "s": "second|seconds|sec|s",
    "min": "minute|minutes|min|t",
    "h": "hour|hours|hourly|h",
    "D": "day|days|daily|d",
    "W-MON": "week|weeks|weekly|w",
    "MS": "month|months|monthly|m|me",
    "QS": "quarter|quarters|quarterly|q|qe",
    "YS": "year|years|yearly|annual|y|ye|a",
}
_MOST_BINS_PER_READING = 3


@dataclass(frozen=True)
class History:
    """`series` has a row for each step. Times that are fractions are `origin + unit * index`."""

    series: pd.Series
    origin: float = 0
    unit: float = 1

    @property
    def natural_periods(self) -> tuple[int, ...]:
        return calendar_periods(self.series)

    def future_times(self, steps: int) -> list[Any]:
        """Return the next times, as text or numbers."""

        times = SeasonalNaive(1).fit(self.series).forecast(steps).index
        if times.dtype.kind != "i":
            return list(times.astype(str).tolist())
        if (self.origin, self.unit) == (0, 1):
            return list(times.tolist())
        return [float(f"{self.origin + self.unit * step:.12g}") for step in times]


def history_of(
    values: pd.Series, times: "pd.Series | None", frequency: str | None, how: str, say: Say
) -> History:
    """Order the values, and resample them or add the times that have no row."""
    if frequency is not None and (times is None or times.dtype.kind in "iuf"):
        raise InputError("--freq needs a column of dates, and there is none. Name it with --time")
    if not values.count():
        raise InputError(f"the column {values.name!r} is empty")
    origin, unit = 0.0, 1.0
    if times is None:
        say("No column of times, so the rows are taken to follow each other evenly.")
        series = values.set_axis(pd.RangeIndex(1, len(values) + 1, name="step"))
    else:
        for row in np.flatnonzero(times.isna() & values.notna())[:1]:
            raise InputError(f"row {row + 1} has a value of {values.name!r}, but no {times.name!r}")
        say(f"Taking the times from {times.name!r}.")
        index = pd.Index(times[times.notna()])
        series = values[times.notna()].set_axis(index).sort_index(kind="stable")
        if frequency is not None:
            series = _resampled(series.dropna(), frequency, how, say)
        else:
            _require_one_row_each(series.index)
            if index.dtype.kind == "f":
                origin, unit, counted_times = _counted(series.index)
                series = series.set_axis(counted_times)
            elif index.dtype.kind == "M":
                series = _without_summer_time(series, say)
            series = _spaced(series)
    trimmed = series.loc[series.first_valid_index() : series.last_valid_index()]
    if blank := int((series.index > trimmed.index[-1]).sum()):
        say(f"The forecast starts after the last value, before {counted(blank, 'empty row')}.")
    if gaps := int(trimmed.isna().sum()):
        say(f"No value for {counted(gaps, 'step')} in between: taken as missing.")
    return History(trimmed, origin, unit)


def _require_one_row_each(times: pd.Index) -> None:
    if times.has_duplicates:
        raise InputError(
            f"{times.name!r} has several rows for {times[times.duplicated()][:1].astype(str)[0]}. "
            "If the file holds several series, give each a column of its own. To combine the "
            "rows, pass --freq, with --how sum for totals. If it is no time, pass --no-time"
        )


def _counted(times: pd.Index) -> tuple[float, float, pd.Index]:
    """Number times such as 1949.083, which were rounded when they were written."""
    numbers = times.to_numpy()
    if len(numbers) < 2 or (not (numbers % 1).any() and np.abs(numbers).max() < 2**53):
        return 0, 1, times.astype(np.int64)
    with np.errstate(all="ignore"):
        gaps = np.diff(numbers) / np.median(np.diff(numbers))
        is_even = np.abs(gaps - np.maximum(np.rint(gaps), 1)).max() < 0.2 and gaps.max() < 2**31
    if not is_even:
        raise InputError(
            f"the times in {times.name!r} are irregular. If the rows do follow each other evenly, "
            "pass --no-time"
        )
    places = np.append(0, np.rint(gaps).cumsum()).astype(np.int64)
    return numbers[0], (numbers[-1] - numbers[0]) / places[-1], pd.Index(places, name=times.name)


def _without_summer_time(series: pd.Series, say: Say) -> pd.Series:
    """Daily readings that were converted to UTC jump by an hour twice a year."""
    times, hour = pd.DatetimeIndex(series.index), pd.Timedelta(hours=1)
    shifts = (times - times[-1]).round("D") - (times - times[-1])
    if not shifts.isin([-hour, 0 * hour, hour]).all() or shifts.nunique() != 2:
        return series
    if (times[1:] - times[:-1]).min() < 23 * hour:
        return series
    say("The time of day moves by an hour, as with summer time. All rows get the last one's.")
    return series.set_axis(times + shifts)


def _spaced(series: pd.Series) -> pd.Series:
    try:
        spaced: pd.Series = evenly_spaced(series)
    except InputError as error:
        cause = re.sub(r"\by\b", lambda _: repr(series.name), str(error).partition(". Resample")[0])
        resample = (
            "Pass --freq to resample them, such as --freq D, or"
            if series.index.dtype.kind == "M"
            else "Pass"
        )
        raise InputError(f"{cause}. {resample} --no-time to take each row as one step") from None
    return spaced


def _offset(frequency: str) -> Any:
    count, word = re.findall(r"(?s)^\s*(\d*)\s*(.*)", frequency)[0]
    names = (
        name for name, words in _FREQUENCIES.items() if word.strip().lower() in words.split("|")
    )
    try:
        if count and word == "m":
            raise ValueError("minutes or months")
        offset = pd.tseries.frequencies.to_offset(count + next(names, word))
        if offset.n > 0 and pd.Timestamp("2001-01-01") + offset:
            return offset
    except (ValueError, OverflowError, NotImplementedError):
        pass
    raise InputError(
        f"--freq must be a step such as 15min, hour, day, week, month or year, got {frequency!r}"
    )


def _resampled(series: pd.Series, frequency: str, how: str, say: Say) -> pd.Series:
    offset = _offset(frequency)
    if isinstance(series.index, pd.PeriodIndex):
        series = series.to_timestamp()
    first, last = series.index[0], series.index[-1]
    if (last - first) / (first + offset + offset - (first + offset)) > _MOST_BINS_PER_READING * len(
        series
    ):
        raise InputError(
            f"--freq {frequency} is too fine: most of its steps from {first} to {last} would have "
            f"none of the {counted(len(series), 'reading')}"
        )
    bins: Any = {"rule": offset, "closed": "left", "label": "left"}
    groups = series.resample(**bins)
    result: pd.Series = groups.agg(how)
    say(f"Resampled to {counted(len(result), 'step')} of {offset.freqstr}, by the {how} of each.")
    if how != "sum":
        return result
    if _is_regular(series):  # then a step without readings is an outage, and not a quiet day
        result = result.where(groups.count() > 0)
    moments = series.index.to_series().resample(**bins)
    starts = result.index.to_series()
    late, early = moments.min() - starts, starts + offset - moments.max()
    if len(result) > 3:
        is_partial = [late.iloc[0] > late.iloc[1:-1].max(), early.iloc[-1] > early.iloc[1:-1].max()]
        for end in np.array(["first", "last"])[is_partial]:
            say(f"Left out the {end} step, which the readings cover only in part.")
        result = result.iloc[int(is_partial[0]) : len(result) - is_partial[1]]
    return result


def _is_regular(series: pd.Series) -> bool:
    try:
        return bool(evenly_spaced(series).notna().mean() > 0.8)
    except InputError:
        return False
