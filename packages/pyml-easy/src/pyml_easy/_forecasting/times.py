"""The time of each row of a table, however the file spells it."""

from datetime import timezone
from typing import Any

import numpy as np
import pandas as pd

from pyml_array import InputError
from pyml_array.checks import folded, match_columns
from pyml_array.schema import read_columns
from pyml_easy._detecting.watching import Say, clock_of
from pyml_easy._preparing.clocks import UNIX_TIMES, has_unread_dates
from pyml_easy._preparing.roles import name_words
from pyml_ts import times as spelling

_NAMES = "t", "time", "step", "year"
_TIME_WORDS = frozenset({"date", "datetime", "datum", "dt", "fecha", "period", "time", "timestamp"})
_ROWS_THAT_CONVINCE = 6
_OFFSET = r":\d\d(?:\.\d+)? ?(?i:[ap]m)? ?([+-])(\d\d):?(\d\d)?\s*$"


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
        return _joined(times, frame)
    clock = clock_of(frame, None) if frame.shape[1] else None
    if clock is None or clock.kind != "date":
        if (joined := _from_parts(frame)) is not None:
            return joined
        texts = (_from_text(frame[label], say) for label in frame)
        if (times := next((each for each in texts if each is not None), None)) is not None:
            return _joined(times, frame)
    if clock is not None:
        times = _understood(frame[clock.name], say)
        return None if times is None else _joined(times, frame)
    for label in frame:
        if _counts_time(frame[label]) and (times := _understood(frame[label], say)) is not None:
            return _joined(times, frame)
    for label in frame:
        _refuse_unread(frame[label])
    return None


def time_columns(times: pd.Series, frame: pd.DataFrame) -> list[Any]:
    """Return the columns that `times_of` made `times` from."""
    if times.name in frame and times.name != "quarter":
        return [times.name]
    return [name for name in frame if name == times.name or spelling.part_named(name)]


def utc_offsets(written: pd.Series) -> pd.Series:
    """Return the offset at the end of each time, such as +01:00; 0 if it has none."""
    parts = written.astype(str).str.extract(_OFFSET)
    minutes = 60 * parts[1].astype(float).fillna(0) + parts[2].astype(float).fillna(0)
    return pd.to_timedelta(minutes.where(parts[0] != "-", -minutes), unit="min")


def with_offsets(times: pd.Series, offsets: pd.Series) -> pd.Series:
    """Write each of some times in UTC by its own clock, as in 2024-03-31 03:00:00+02:00."""
    known = times.dropna().dt.tz_localize("UTC")
    parts = [
        known[offsets == offset].dt.tz_convert(timezone(offset)).astype(str)
        for offset in offsets.unique()
    ]
    return pd.Series(pd.concat(parts), times.index)


def named_as_time(frame: pd.DataFrame) -> "pd.Series | None":
    """Return numbers that only their name shows to be times, as they repeat or are unsorted."""
    for name in frame:
        if folded(str(name)) in _NAMES and frame[name].dtype.kind in "iuf":
            return frame[name].astype(float)
    return None


def _is_named_as_time(column: pd.Series) -> bool:
    name = str(column.name)
    return folded(name) in _TIME_WORDS or spelling.part_named(name) is not None


def _counts_time(column: pd.Series) -> bool:
    """Whether numbers are dates or years, whatever their name, or counters named like a time."""
    known = column.dropna()
    if column.dtype.kind not in "iuf" or len(known) < max(_ROWS_THAT_CONVINCE, len(column) / 2):
        return False
    numbers = np.unique(known.to_numpy(np.float64))
    if len(numbers) < len(known) and not _is_named_as_time(column):
        return False
    if len(numbers) > 1 and spelling.from_digits(pd.Index(numbers, name=column.name)) is not None:
        return True
    if len(numbers) < len(known) or (places := spelling.even_steps(numbers)) is None:
        return False
    is_year = spelling.are_years(numbers)
    return bool(places[-1] < 1.5 * len(places)) and (is_year or _is_named_as_time(column))


def _refuse_unread(column: pd.Series) -> None:
    """Without its times, a file that is newest first or has gaps would be silently misread."""
    known = column.dropna()
    if column.dtype.kind in "bM" or 2 * known.nunique() <= len(column):
        return
    if column.dtype.kind in "iuf":
        are_times = has_unread_dates(read_columns(column.to_frame())[0])
    else:
        are_times = _is_named_as_time(column) or spelling.look_like_times(
            pd.Index(known.astype(str))
        )
    if are_times:
        raise InputError(
            f"the times in {column.name!r}, such as {known.tolist()[0]!r}, can't be read. Pass "
            "--date-format, or --no-time if the rows follow each other evenly, oldest first"
        )


def _joined(times: pd.Series, frame: pd.DataFrame) -> pd.Series:
    """Add the time of day to days that repeat, or the day to times of day."""
    if times.dtype.kind == "m":
        for label in frame.columns.drop([times.name]):
            days = frame[label] if frame[label].dtype.kind == "M" else None
            if days is not None and (days.dt.normalize() == days)[days.notna()].all():
                return _at(days, _time_of_day(frame[[times.name]]), times)
    elif times.dtype.kind == "M" and not times.dropna().is_unique:
        is_whole = (times.dt.normalize() == times)[times.notna()].all()
        if (
            is_whole
            and (hours := _time_of_day(frame.drop(columns=[times.name], errors="ignore")))
            is not None
        ):
            return _at(times, hours, times)
    return times


def _at(days: pd.Series, hours: "pd.Series | None", otherwise: pd.Series) -> pd.Series:
    return otherwise if hours is None else (days + hours).rename(f"{days.name} {hours.name}")


def _time_of_day(frame: pd.DataFrame) -> "pd.Series | None":
    for column in sorted((frame[name] for name in frame), key=_is_named_as_time, reverse=True):
        known = column.dropna()
        if known.dtype.kind not in "biufM" and len(known):
            hours = spelling.times_of_day(pd.Index(known.astype(str)))
            if hours is not None:
                return pd.Series(hours, known.index, name=column.name).reindex(frame.index)
    named = {spelling.part_named(label): frame[label] for label in frame}
    parts = {unit: named[unit] for unit in ("hour", "minute") if unit in named}
    if "hour" not in parts or any(part.dtype.kind not in "iuf" for part in parts.values()):
        return None
    minutes = 60 * parts["hour"] + parts.get("minute", 0)
    is_hours = parts["hour"].dropna().between(0, 24).all()
    return (
        pd.to_timedelta(minutes, unit="min").rename(str(parts["hour"].name)) if is_hours else None
    )


def _understood(column: pd.Series, say: Say) -> "pd.Series | None":
    if column.dtype.kind == "M":
        known = column.dropna()
        are_spans = (known.dt.month == (known.dt.year + 1) % 100) & (known.dt.day == 1)
        if known.nunique() > 2 and are_spans.all():
            say(f"Read {column.name!r} as fiscal years, each by the year that it starts in.")
            return pd.Series(column.dt.year, dtype=float)
        return column
    if (times := _from_text(column, say)) is not None:
        return times
    try:
        numbers = pd.to_numeric(column).astype(float)
    except ValueError:
        return None
    known = numbers.dropna()
    if known.empty:
        raise InputError(f"the time column {column.name!r} is empty")
    low, high = known.min(), known.max()
    if (dates := spelling.from_digits(pd.Index(known))) is not None:
        say(f"Read {column.name!r} as dates: {known.iloc[0]:.15g} is {dates[0]}.")
        return pd.Series(dates, known.index, name=column.name).reindex(column.index)
    for unit, count in UNIX_TIMES.items():
        if count.low <= low and high <= count.high:
            say(f"Read {column.name!r} as Unix time, in UTC.")
            in_unit: Any = unit
            return pd.to_datetime(numbers, unit=in_unit)
    if "date" in name_words(str(column.name)):
        say(f"{column.name!r} holds numbers, such as serial dates. They stay numbers.")
    return numbers


def _from_text(column: pd.Series, say: Say) -> "pd.Series | None":
    """Read the quarters, weeks, months and times of day that tables keep as text."""
    known = column.dropna()
    if column.dtype.kind in "biufM" or known.empty:
        return None
    if (times := spelling.from_text(pd.Index(known.astype(str)))) is None:
        return None
    if times.dtype.kind != "m":
        say(f"Read {column.name!r} as times: {known.iloc[0]!r} is {times[:1].astype(str)[0]}.")
    series: Any = pd.Series(times, known.index, name=column.name).reindex(column.index)
    return series.astype(float) if times.dtype.kind == "i" else series  # type: ignore[no-any-return]


def _from_parts(frame: pd.DataFrame) -> "pd.Series | None":
    """Join columns named year, month, day and so on. Years alone stay numbers."""
    named = {part: frame[name] for name in frame if (part := spelling.part_named(name))}
    if "year" not in named or named["year"].dtype.kind not in "iuf":
        return None
    if (times := spelling.from_parts(named)) is not None:
        return times.rename("date" if times.dtype.kind == "M" else "quarter")
    return named["year"].astype(float) if named["year"].dropna().is_unique else None
