"""Finding the column that orders the rows in time."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.schema import Column
from pyml_easy._preparing.roles import name_words
from pyml_easy._preparing.spelt_dates import with_spelt_dates

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_FEW_DIGITS = re.compile(r"[0-9]{1,13}")
_TIME_WORDS = frozenset({"date", "datetime", "datum", "day", "time", "timestamp"})
_MONTH_WORDS = frozenset({"month", "period", "yyyymm"})
_NEARLY_AS_FULL = 0.9
_DAYS_A_YEAR = 365.25


class _Count(NamedTuple):
    """Numbers that count time: their range, the one for 1970, and how many make a year."""

    low: float
    high: float
    origin: float
    per_year: float


_DIGITS = 1900_01_01, 2100_12_31
_SERIAL_DAYS = _Count(20_000, 60_000, 25_569, _DAYS_A_YEAR)
UNIX_TIMES = {
    "s": _Count(6e8, 2.2e9, 0, _DAYS_A_YEAR * 86_400),
    "ms": _Count(6e11, 2.2e12, 0, _DAYS_A_YEAR * 86_400_000),
}


def with_dates_read(column: Column) -> Column:
    """Read text such as 2024-01-31, as `pandas.read_csv` leaves it, as dates."""
    if column.labels and all(_ISO_DAY.match(str(label)) for label in column.labels):
        with suppress(InputError):
            return column.as_kind("date")
    return column


def as_clock(column: Column) -> Column:
    """Return values that sort in time. Labels may be dates, or numbers such as 01 to 12."""
    if column.kind != "category":
        return column
    with suppress(InputError):
        return column.as_kind("number")
    return _for_ordering(column).as_kind("date")


def found_clock(
    columns: Sequence[Column],
    say: Callable[[str], None],
    rows: NDArray[np.intp] | None = None,
    dropped: Collection[str] = (),
    categorical: Collection[str] = (),
) -> Column | None:
    """Return the clock of these rows, which may be a dropped or categorical column.

    Dates that can't be read must not pass for none, or the test would see no future.
    """
    candidates, problems = [], {}
    for column in columns:
        try:
            is_aside = column.name in dropped or column.name in categorical
            candidates.append(_set_aside_as_time(column) if is_aside else column)
        except InputError as error:
            problems[column.name] = str(error)
    # Taking rows copies them, and most of a wide table is numbers that can't be a clock.
    candidates = [each for each in candidates if each.kind != "number" or _is_named_as_time(each)]
    clock = best_clock([column if rows is None else column.take(rows) for column in candidates])
    for unread in filter(has_unread_dates, () if clock else candidates):
        example = np.nanmax(unread.as_kind("number").values)
        problems[unread.name] = f"It seems to hold dates such as {example:.0f}, in an unknown order"
    for name, problem in problems.items():
        cause = f"{name!r} can't be read to order the rows. {problem}"
        if clock is None and name not in categorical:
            raise InputError(
                f"{cause}. Pass --date-format or --missing (in Python, use pandas.to_datetime), "
                "--time (time=) with a column that rises with time, or --no-time (time=False) to "
                "shuffle"
            )
        say(f"{cause}.")
    return clock


def _set_aside_as_time(column: Column) -> Column:
    if column.kind != "category" or not _can_order(column):
        return column
    if _are_digits(column) and not any(str(label).startswith("0") for label in column.labels):
        return column.as_kind("number")
    return _for_ordering(column)


def _for_ordering(column: Column) -> Column:
    return with_spelt_dates(with_dates_read(column), warn=False)


def best_clock(columns: Sequence[Column]) -> Column | None:
    """Return a column that dates most rows, and not all alike.

    Of several that are about as full, the latest wins: a visit orders the rows, a birth doesn't.
    """
    clocks = [
        column
        for column in map(with_dates_read, columns)
        if (column.kind == "date" or _numbers_dates(column)) and _can_order(column)
    ]
    clocks = [clock for clock in clocks if clock.kind == "date"] or clocks
    fullest = max((clock.present.sum() for clock in clocks), default=0)
    full = [clock for clock in clocks if clock.present.sum() >= _NEARLY_AS_FULL * fullest]
    return max(full, key=_middle, default=None)


def _can_order(column: Column) -> bool:
    return bool(column.present.mean() >= 0.5) and len(column.distinct()[0]) > 1


def counts_months(clock: Column) -> bool:
    """Whether it holds numbers such as 202401."""
    return clock.kind == "number" and _are_months(clock.values[clock.present])


def has_unread_dates(column: Column) -> bool:
    """Whether digits are dates in an unknown order, such as 240131, or 1022024 for 01022024."""
    if not (_is_named_as_date(column) or name_words(column.name) == ["day"]):
        return False
    if not (_are_digits(column) or (column.kind == "number" and not _numbers_dates(column))):
        return False
    numbers = column.as_kind("number").distinct()[0]
    if len(numbers) < 2 or (numbers % 1).any() or numbers[-1] < 10_000:
        return False
    is_short = numbers[-1] < 1_000_000
    first, second = divmod(numbers // (100 if is_short else 10_000), 100)
    orders = [(first, second), (second, first)] + [(numbers % 100, second)] * int(is_short)
    return any(
        np.isin(days, range(1, 32)).all() and np.isin(months, range(1, 13)).all()
        for days, months in orders
    )


def _is_named_as_time(column: Column) -> bool:
    return not (_TIME_WORDS | _MONTH_WORDS).isdisjoint(name_words(column.name))


def _is_named_as_date(column: Column) -> bool:
    words = name_words(column.name)
    return ("date" in words or "datum" in words) and "to" not in words  # as in pay to date


def _are_months(numbers: NDArray[np.float64]) -> bool:
    """Whether all are like 202401."""
    years, months = divmod(numbers, 100)
    return bool(((years >= 1900) & (years <= 2100)).all() and np.isin(months, range(1, 13)).all())


def _are_digits(column: Column) -> bool:
    return bool(column.labels) and all(_FEW_DIGITS.fullmatch(str(label)) for label in column.labels)


def _numbers_dates(column: Column) -> bool:
    return _as_years(column) is not None


def _middle(clock: Column) -> float:
    """Return the median of dates, or of numbers on one scale whatever they count."""
    years = _as_years(clock)
    return float(np.nanmedian(clock.values if years is None else years))


def _as_years(column: Column) -> NDArray[np.float64] | None:
    """Return numbers roughly as years, if both their name and their range are those of a date."""
    if column.kind != "number" or not _is_named_as_time(column):
        return None
    values = column.values[column.present]
    if _are_months(values):
        return values // 100 + (values % 100 - 2) / 12  # early, to lose against their own days
    if _TIME_WORDS.isdisjoint(name_words(column.name)):
        return None
    if _DIGITS[0] <= values.min() and values.max() <= _DIGITS[1]:
        return values // 10_000 + (values // 100 % 100 - 1) / 12 + (values % 100 - 1) / _DAYS_A_YEAR
    # Steps per day fall in the range of a spreadsheet's serial dates too.
    serials = [_SERIAL_DAYS] if _is_named_as_date(column) else []
    for count in *UNIX_TIMES.values(), *serials:
        if count.low <= values.min() and values.max() <= count.high:
            return 1970 + (values - count.origin) / count.per_year
    return None
