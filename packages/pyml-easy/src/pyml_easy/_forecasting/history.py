"""From a column of values and one of times to an evenly spaced series."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_easy._detecting.watching import Say
from pyml_easy._forecasting.summer_time import (
    at_one_time_of_day,
    by_own_clock,
    skipped_by_the_clock,
    with_one_night_hour,
)
from pyml_ts import SeasonalNaive, calendar_periods, evenly_spaced
from pyml_ts.times import even_steps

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
    values: pd.Series,
    times: "pd.Series | None",
    frequency: str | None,
    how: str,
    say: Say,
    offsets: "pd.Series | None" = None,
) -> History:
    """Order the values, and resample them or add the times that have no row.

    With `offsets`, `times` are in UTC, and the file's own clock is that far ahead of each.
    """
    if frequency is not None and (times is None or times.dtype.kind in "iufm"):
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
        skipped = []
        if offsets is not None and offsets.any():
            skipped = skipped_by_the_clock(times, offsets)
            step = frequency and _length(_offset(frequency), pd.Timestamp("2001-01-01"))
            times = by_own_clock(times, offsets, step, say)
            if times.dt.tz is not None:
                say(f"Times are given in {times.dt.tz}, like the last one.")
        index = pd.Index(times[times.notna()])
        series = values[times.notna()].set_axis(index).sort_index(kind="stable")
        if frequency is not None:
            series = _resampled(series, frequency, how, skipped, say)
        else:
            series = with_one_night_hour(series, say)
            _require_one_row_each(series.index)
            if index.dtype.kind == "f":
                origin, unit, counted_times = _counted(series.index)
                series = series.set_axis(counted_times)
            series = _spaced(series.set_axis(at_one_time_of_day(series.index, say)))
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
            "rows, pass --freq, with --how sum for totals. If it is no time, name another "
            "with --time, or pass --no-time"
        )


def _counted(times: pd.Index) -> tuple[float, float, pd.Index]:
    """Number times such as 1949.083, which were rounded when they were written."""
    numbers = times.to_numpy()
    if len(numbers) < 2 or (not (numbers % 1).any() and np.abs(numbers).max() < 2**53):
        return 0, 1, times.astype(np.int64)
    if (places := even_steps(numbers)) is None:
        raise InputError(
            f"the times in {times.name!r} are irregular. If the rows do follow each other evenly, "
            "pass --no-time"
        )
    return numbers[0], (numbers[-1] - numbers[0]) / places[-1], pd.Index(places, name=times.name)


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


def _length(offset: Any, near: Any) -> Any:
    return near + offset + offset - (near + offset)


def _resampled(
    rows: pd.Series, frequency: str, how: str, skipped: list[Any], say: Say
) -> pd.Series:
    offset = _offset(frequency)
    if isinstance(rows.index, pd.PeriodIndex):
        rows = rows.to_timestamp()
    series = rows.dropna()
    first, last, moments = series.index[0], series.index[-1], series.index.nunique()
    if (last - first) / _length(offset, first) > _MOST_BINS_PER_READING * moments:
        raise InputError(
            f"--freq {frequency} is too fine: most of its steps from {first} to {last} would have "
            f"none of the {counted(moments, 'time')} with a reading"
        )
    bins: Any = {"rule": offset, "closed": "left", "label": "left"}
    groups = series.resample(**bins)
    result: pd.Series = groups.agg(how)
    say(f"Resampled to {counted(len(result), 'step')} of {offset.freqstr}, by the {how} of each.")
    if how != "sum":
        return result
    result = _without_short_sums(result, rows.loc[first:last], bins, skipped, say)
    times = series.index.to_series().resample(**bins)
    starts = result.index.to_series()
    late, early = times.min() - starts, starts + offset - times.max()
    if len(result) > 3:
        is_partial = [late.iloc[0] > late.iloc[1:-1].max(), early.iloc[-1] > early.iloc[1:-1].max()]
        for end in np.array(["first", "last"])[is_partial]:
            say(f"Left out the {end} step, which the readings cover only in part.")
        result = result.iloc[int(is_partial[0]) : len(result) - is_partial[1]]
    return result


def _without_short_sums(
    sums: pd.Series, rows: pd.Series, bins: Any, skipped: list[Any], say: Say
) -> pd.Series:
    """Make gaps of the steps that lack readings, unless most do, as with holidays."""
    grid = _regular(rows)
    is_read = (rows if grid is None else grid).notna()
    for start, end in skipped if pd.DatetimeIndex(rows.index).tz is None else ():
        is_read |= (start <= is_read.index) & (is_read.index < end)
    present = is_read.resample(**bins)
    due, lacking = present.size(), present.size() - present.sum()
    shares = 1 - lacking / due
    usual = shares.median()
    is_short = shares < (0.99 if usual == 1 else 0.8 * usual)
    if is_short.any():
        say(
            f"Left out the sums of {counted(int(is_short.sum()), 'step')}, for "
            f"{counted(int(lacking[is_short].sum()), 'missing reading')}."
        )
    if rest := int(lacking[~is_short].sum()):
        say(f"The sums count {counted(rest, 'scattered missing reading')} as 0.")
    is_gap = is_short | ((due == 0) & (grid is not None))
    return sums.mask(is_gap.reindex(sums.index, fill_value=False))


def _regular(rows: pd.Series) -> "pd.Series | None":
    """Return the rows with their gaps, or None if they are events rather than readings."""
    repeats = rows.index.duplicated()
    if repeats.mean() > 0.01:  # a few come from the end of summer time
        return None
    try:
        grid: pd.Series = evenly_spaced(rows[~repeats])
    except InputError:
        return None
    # A long outage is one break in the rhythm, however many readings it takes.
    in_step = np.diff(grid.index.get_indexer(rows.index[~repeats])) == 1
    return grid if len(rows) > 0.8 * len(grid) or in_step.mean() > 0.8 else None
