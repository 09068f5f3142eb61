"""The time of each row of a table, however the file spells it."""

import calendar
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pyml_array import InputError
from pyml_array.checks import folded, match_columns
from pyml_easy._roles import name_words
from pyml_easy._watching import Say, clock_of

_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_UNIX_TIMES = {"s": (6e8, 2.2e9), "ms": (6e11, 2.2e12)}
_MONTHS = {
    name.casefold(): at
    for names in (calendar.month_abbr, calendar.month_name)
    for at, name in enumerate(names)
    if at
}
_NAMES = "t", "time", "step", "year"
_QUARTER = r"(?i)^(?:(\d{4})\W*Q([1-4])|Q([1-4])\W*(\d{4}))$"
_SPAN = r"^((?:\d{4}-\d\d-\d\d|\d\d?\W[A-Za-z]{3,9}\W\d{4}) \d\d?:\d\d) ?- ?\d\d?:\d\d$"


def times_of(frame: pd.DataFrame, name: str | None, say: Say) -> "pd.Series | None":
    """Return the column named, or the likeliest, as dates, quarters or numbers."""
    if name is not None:
        column = frame.iloc[:, match_columns([name], list(frame))[0]]
        times = _understood(column, say)
        if times is None:
            raise InputError(
                f"the time column {column.name!r} holds neither dates nor numbers. Pass "
                "--date-format, or --no-time if the rows follow each other evenly"
            )
        return times
    clock = clock_of(frame, None) if frame.shape[1] else None
    if clock is None or clock.kind != "date":
        if (joined := _from_parts(frame)) is not None:
            return joined
        for label in frame:
            if (times := _from_text(frame[label])) is not None:
                return times
    if clock is None:
        for label in frame:
            _require_rising_years(frame[label])
        return None
    return _understood(frame[clock.name], say)


def named_as_time(frame: pd.DataFrame) -> "pd.Series | None":
    """Return numbers that only their name shows to be times, as they repeat or are unsorted."""
    for name in frame:
        if folded(str(name)) in _NAMES and frame[name].dtype.kind in "iuf":
            return frame[name].astype(float)
    return None


def _require_rising_years(column: pd.Series) -> None:
    """Labels such as "1960 Spring" can't place a row, but can show that rows are out of order."""
    if column.dtype.kind in "biufM" or not column.is_unique:
        return
    years = column.astype(str).str.extract(r"\b(1[7-9]\d\d|20\d\d)\b")[0].astype(float)
    if not years.hasnans and not years.diff().iloc[1:].isin([0, 1]).all():
        raise InputError(
            f"the times in {column.name!r} can't be read, and their years are out of order or "
            "have gaps. Pass --date-format, or --no-time to take the rows as they are"
        )


def _understood(column: pd.Series, say: Say) -> "pd.Series | None":
    if column.dtype.kind == "M":
        return column
    if (times := _from_text(column)) is not None:
        return times
    try:
        numbers = pd.to_numeric(column).astype(float)
    except ValueError:
        return None
    known = numbers.dropna()
    if known.empty:
        raise InputError(f"the time column {column.name!r} is empty")
    low, high = known.min(), known.max()
    spelling = _DIGITS.get(len(str(int(high))))
    if spelling and not (known % 1).any() and "1700" <= str(low) <= str(high) < "2200":
        with suppress(ValueError):
            dates = pd.to_datetime(known.astype(np.int64).astype(str), format=spelling)
            say(f"Read {column.name!r} as dates: {int(low)} is {dates.min()}.")
            return dates.reindex(column.index)
    for unit, (earliest, latest) in _UNIX_TIMES.items():
        if earliest <= low and high <= latest:
            say(f"Read {column.name!r} as Unix time, in UTC.")
            in_unit: Any = unit
            return pd.to_datetime(numbers, unit=in_unit)
    if "date" in name_words(str(column.name)):
        say(f"{column.name!r} holds numbers, such as serial dates. They stay numbers.")
    return numbers


def _from_text(column: pd.Series) -> "pd.Series | None":
    """Read quarters, ISO weeks and spans of hours, which tables keep as text."""
    known = column.dropna()
    if column.dtype.kind in "biufM" or known.empty:
        return None
    text = known.astype(str)
    times: Any = None
    with suppress(ValueError):
        if text.str.fullmatch(_QUARTER).all():
            spelt = text.str.replace(_QUARTER, r"\1\4Q\2\3", regex=True)
            times = pd.Series(pd.PeriodIndex(spelt, freq="Q"), known.index)
        elif text.str.fullmatch(r"\d{4}-?W\d\d").all():
            times = pd.to_datetime(text.str.replace("-", "") + "1", format="%GW%V%u")
        elif text.str.fullmatch(_SPAN).all():
            times = pd.to_datetime(text.str.replace(_SPAN, r"\1", regex=True), format="mixed")
    return None if times is None else times.rename(column.name).reindex(column.index)


def _from_parts(frame: pd.DataFrame) -> "pd.Series | None":
    """Join columns named year, month, day and so on. Years alone stay numbers."""
    named = {folded(str(name)): frame[name] for name in frame}
    if "year" not in named or named["year"].dtype.kind not in "iuf":
        return None
    years = named["year"]
    if "month" not in named:
        if "quarter" not in named:
            return years.astype(float) if years.dropna().is_unique else None
        digit = named["quarter"].astype(str).str.extract(r"^[Qq]?([1-4])(?:\.0)?$")[0]
        return _from_text((years.map("{:.0f}Q".format) + digit).rename("quarter"))
    months = named["month"]
    if months.dtype.kind not in "iuf":
        months = months.astype(object).map(lambda cell: _MONTHS.get(str(cell).casefold(), cell))
    parts = {"year": years, "month": months, "day": named.get("day", 1)}
    parts |= {unit: named[unit] for unit in ("hour", "minute") if unit in named and "day" in named}
    numbers = pd.DataFrame(parts).apply(pd.to_numeric, errors="coerce")
    dates = pd.to_datetime(numbers.dropna(), errors="coerce").reindex(frame.index)
    return dates.rename("date") if dates.notna().mean() > 0.5 else None
