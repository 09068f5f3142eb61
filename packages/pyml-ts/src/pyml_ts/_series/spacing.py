"""Finding the step between times, some of which may be missing."""

from typing import Any

import numpy as np
import pandas as pd

_WEEKDAYS_THAT_CONVINCE = 10  # fewer rows could skip a weekend by chance
_ROWS_THAT_SHOW_CLOSED_DAYS = 24
_DAY = pd.Timedelta(days=1)


def step_between(dates: pd.DatetimeIndex) -> Any:
    """Return the longest offset on whose grid all of two or more rising `dates` lie."""
    if dates.freq is not None:
        return dates.freq
    clock = dates.tz_localize(None)
    days = clock.normalize()
    if (clock - days).nunique() > 1:
        return pd.tseries.frequencies.to_offset(common_gap(dates))
    if months := _month_step(days) or _half_month_step(days):
        return months
    count = common_gap(days) // _DAY
    is_open = np.bincount(days.day_of_week, minlength=7) > 0
    if count == 1 and len(days) >= _ROWS_THAT_SHOW_CLOSED_DAYS and not is_open.all():
        mask = "".join(is_open.astype(int).astype(str))
        return pd.offsets.BDay() if mask == "1111100" else pd.offsets.CDay(weekmask=mask)
    if count == 1 and len(days) >= _WEEKDAYS_THAT_CONVINCE and not is_open[5:].any():
        return pd.offsets.BDay()
    if count % 7 == 0:
        return pd.offsets.Week(count // 7, weekday=days[0].day_of_week)
    return pd.offsets.Day(count)


def common_gap(times: Any) -> pd.Timedelta:
    """Return the longest duration that divides all gaps between dates or durations."""
    return pd.Timedelta(int(np.gcd.reduce(np.diff(times.asi8))), unit=times.unit)


def natural_periods(step: Any) -> tuple[int, ...]:
    """Return the lengths, in steps, of the calendar's cycles, the most usual first.

    >>> natural_periods(pd.offsets.Hour()), natural_periods(pd.offsets.QuarterEnd())
    ((24, 168), (4,))
    """
    offsets = pd.offsets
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


def _open_days(step: Any) -> Any:
    return np.busdaycalendar(getattr(step, "weekmask", None) or "1111100").weekmask


def _half_month_step(days: pd.DatetimeIndex) -> Any:
    for step in pd.offsets.SemiMonthBegin(), pd.offsets.SemiMonthEnd():
        if len(days) > 4 and all(map(step.is_on_offset, days)):
            return step
    return None


def _month_step(days: pd.DatetimeIndex) -> Any:
    gaps = np.diff(days.year * 12 + days.month)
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
    same_day = days.day == np.minimum(days.day.max(), days.days_in_month)
    return pd.DateOffset(months=count) if same_day.all() else None
