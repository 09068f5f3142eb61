"""Finding the step between times, some of which may be missing."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pyml_ts._series.opening_hours import OpeningHours

_WEEKDAYS_THAT_CONVINCE = 10  # fewer rows could skip a weekend by chance
_ROWS_THAT_SHOW_CLOSED_DAYS = 24
_QUICKER_MADE_THAN_CHECKED = 30
_DAY = pd.Timedelta(days=1)
_HALF_A_DAY, _HALF_OF_FEBRUARY = np.timedelta64(12, "h"), np.timedelta64(13, "D")
_MONTHS_IN: dict[Any, tuple[int, bool]] = {  # and whether the step falls on a month's last day
    getattr(pd.offsets, unit + edge): (months, edge == "End")
    for unit, months in {"Month": 1, "Quarter": 3, "Year": 12}.items()
    for edge in ("Begin", "End")
}


def step_between(dates: pd.DatetimeIndex) -> Any:
    """Return the longest offset on whose grid all of two or more rising `dates` lie."""
    if dates.freq is not None:
        return dates.freq
    clock = dates.tz_localize(None)
    if (days := _days_of(dates, clock)) is None:
        gap = common_gap(dates)
        if not gap % _DAY:  # pandas 2 would call these days, which follow the local clock
            return pd.offsets.Hour(24 * gap.days)
        return OpeningHours.of(clock, gap) or pd.tseries.frequencies.to_offset(gap)
    are_apart = np.diff(days.to_numpy()).min() >= _HALF_OF_FEBRUARY
    if are_apart and (months := _month_step(days) or _half_month_step(days)):
        return months
    count = common_gap(days) // _DAY
    if count % 7 == 0:
        return pd.offsets.Week(count // 7, weekday=days[0].day_of_week)
    is_open = np.bincount(days.day_of_week, minlength=7) > 0
    if count == 1 and len(days) >= _ROWS_THAT_SHOW_CLOSED_DAYS and not is_open.all():
        mask = "".join(is_open.astype(int).astype(str))
        return pd.offsets.BDay() if mask == "1111100" else pd.offsets.CDay(weekmask=mask)
    if count == 1 and len(days) >= _WEEKDAYS_THAT_CONVINCE and not is_open[5:].any():
        return pd.offsets.BDay()
    return pd.offsets.Day(count)


def is_fixed(step: Any, zone: Any) -> bool:
    """Whether `step` always takes the same time. Days and weeks don't where clocks are changed."""
    if type(step) in (pd.offsets.Day, pd.offsets.Week):
        return zone is None
    return isinstance(step, pd.offsets.Tick)


def is_weeks_or_months(step: Any) -> bool:
    return type(step) is pd.offsets.Week or type(step) in _MONTHS_IN


def dates_from(first: pd.Timestamp, step: Any, start: int, count: int) -> pd.DatetimeIndex:
    """Return `count` dates, from `start` steps after `first` on."""
    offsets, kind = pd.offsets, type(step)
    if is_fixed(step, first.tz) and kind is not offsets.Week:
        return pd.date_range(first + step * start, periods=count, freq=step, unit=first.unit)
    clock, numbers = first.tz_localize(None), np.arange(start, start + count)
    dates: Any
    if kind is OpeningHours:
        return in_zone(pd.DatetimeIndex(step.after(clock, numbers)), first.tz)
    if kind is pd.DateOffset:  # added one by one, a 30th would stay a 28th
        return pd.DatetimeIndex([first + step * k for k in numbers.tolist()])
    # pandas makes weeks and months one by one.
    if kind in _MONTHS_IN or kind in (offsets.Day, offsets.Week):
        clock + step * (start + count)  # raises where the dates would overflow
        day = np.datetime64(clock, "D")
        if kind in _MONTHS_IN:
            months, is_end = _MONTHS_IN[kind]
            days = (day.astype("M8[M]") + numbers * step.n * months + is_end).astype(
                "M8[D]"
            ) - is_end
        else:
            days = day + numbers * step.n * (7 if kind is offsets.Week else 1)
        dates = pd.DatetimeIndex(clock.to_datetime64() + (days - day))
    else:
        dates = pd.date_range(clock + step * start if start else clock, periods=count, freq=step)
    return in_zone(dates, first.tz)


def with_step(dates: pd.DatetimeIndex, step: Any) -> pd.DatetimeIndex:
    """Declare the dates' frequency, where pandas has a name for it."""
    if dates.freq is None and type(step) not in (pd.DateOffset, OpeningHours):
        with suppress(Exception):  # a change of the clocks may break it, with pytz's own errors
            if dates.tz is None and 0 < len(dates) <= _QUICKER_MADE_THAN_CHECKED:
                return pd.date_range(dates[0], periods=len(dates), freq=step)
            return pd.DatetimeIndex(dates, freq=step)
    return dates


def in_zone(clock: pd.DatetimeIndex, zone: Any) -> pd.DatetimeIndex:
    """A time that the clocks skip becomes the next there is, and one they repeat the first."""
    if zone is None:
        return clock
    return clock.tz_localize(zone, np.ones(len(clock), bool), "shift_forward")


def common_gap(times: Any) -> pd.Timedelta:
    """Return the longest duration that divides all gaps between dates or durations."""
    gaps = np.diff(times.asi8)
    return pd.Timedelta(int(np.gcd.reduce(gaps[gaps != gaps[0]], initial=gaps[0])), unit=times.unit)


@lru_cache(64)
def natural_periods(step: Any) -> tuple[int, ...]:
    """Return the lengths, in steps, of the calendar's cycles, the most usual first.

    >>> natural_periods(pd.offsets.Hour()), natural_periods(pd.offsets.QuarterEnd())
    ((24, 168), (4,))
    """
    offsets = pd.offsets
    if isinstance(step, OpeningHours):
        return step.periods
    if isinstance(step, offsets.BusinessDay):
        return (len(np.flatnonzero(_open_days(step))),) if step.n == 1 else ()
    if isinstance(step, offsets.BusinessHour):
        return ()
    start = pd.Timestamp("2001-01-01") + step
    length = (start + step * 12 - start) / 12
    if length > 6 * _DAY:
        yearly = 365.25 * _DAY / length
        return (round(yearly),) if yearly > 1.5 and abs(yearly / round(yearly) - 1) < 0.01 else ()
    cycles = [_DAY, 7 * _DAY, _DAY / 24, _DAY / 1440] + [365 * _DAY] * (length == _DAY)
    return tuple(cycle // length for cycle in cycles if cycle > length and not cycle % length)


def _days_of(dates: pd.DatetimeIndex, clock: pd.DatetimeIndex) -> pd.DatetimeIndex | None:
    """Return the days, if all dates have one time of day by their local `clock`."""
    if np.diff(clock.to_numpy()[:2])[0] < _HALF_A_DAY:
        return None
    days = clock.normalize()
    hours = clock.to_numpy() - days.to_numpy()
    if (hours == hours[0]).all() or (dates.tz and in_zone(days + hours[0], dates.tz).equals(dates)):
        return days
    return None


def _open_days(step: Any) -> Any:
    return np.busdaycalendar(getattr(step, "weekmask", None) or "1111100").weekmask


def _half_month_step(days: pd.DatetimeIndex) -> Any:
    for step in pd.offsets.SemiMonthBegin(), pd.offsets.SemiMonthEnd():
        if len(days) > 4 and all(map(step.is_on_offset, days)):
            return step
    return None


def _month_step(days: pd.DatetimeIndex) -> Any:
    dates = days.to_numpy().astype("M8[D]")
    months = dates.astype("M8[M]")
    gaps = np.diff(months.view(np.int64))
    if gaps.min() == 0:
        return None
    count, month, offsets = int(np.gcd.reduce(gaps)), days[0].month, pd.offsets
    steps: list[Any] = []
    if count % 12 == 0:
        steps += [kind(count // 12, month=month) for kind in (offsets.YearBegin, offsets.YearEnd)]
    if count % 3 == 0:
        steps += [offsets.QuarterBegin(count // 3, startingMonth=(month - 1) % 3 + 1)]
        steps += [offsets.QuarterEnd(count // 3, startingMonth=(month - 1) % 3 + 10)]
    steps += [offsets.MonthBegin(count), offsets.MonthEnd(count)]
    if (dates == months).all() or (
        dates + np.timedelta64(1, "D") == months + np.timedelta64(1, "M")
    ).all():
        return next(step for step in steps if step.is_on_offset(days[0]))
    if days.day.nunique() > 1:
        steps += [offsets.BMonthBegin(count), offsets.BMonthEnd(count)]
    if common_gap(days) == 7 * _DAY:
        weekday: Any = days[0].day_of_week
        week = min((days[0].day - 1) // 7, 3)
        steps += [offsets.WeekOfMonth(count, week=week, weekday=weekday)]
        steps += [offsets.LastWeekOfMonth(count, weekday=weekday)]
    for step in steps:
        if all(map(step.is_on_offset, days)):
            return step
    day = int(days.day.max())
    if (days.day != np.minimum(day, days.days_in_month)).any():
        return None
    if days[0].day < day:  # counted from the end of February, a 30th would stay a 28th
        return pd.DateOffset(months=count, day=day)
    return pd.DateOffset(months=count)
