"""Finding the column that orders the rows in time."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.schema import Column
from pyml_easy._preparing.roles import name_words

_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_WORDS = frozenset({"date", "datetime", "datum", "day", "time", "timestamp"})
_MONTH_WORDS = frozenset({"month", "period", "yyyymm"})
_SERIAL_DAYS = (20_000, 60_000)
# Days written as 20240131, then seconds and milliseconds since 1970.
_STAMPS = ((1900_01_01, 2100_12_31), (6e8, 2.2e9), (6e11, 2.2e12))
_NEARLY_AS_FULL = 0.9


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
    return column.as_kind("date")


def best_clock(columns: Sequence[Column]) -> Column | None:
    """Return a column that dates most rows, and not all alike.

    Of several that are about as full, the latest wins: a visit orders the rows, a birth doesn't.
    """
    clocks = [
        column
        for column in map(with_dates_read, columns)
        if (column.kind == "date" or _numbers_dates(column))
        and column.present.mean() >= 0.5
        and len(column.distinct()[0]) > 1
    ]
    clocks = [clock for clock in clocks if clock.kind == "date"] or clocks
    fullest = max((clock.present.sum() for clock in clocks), default=0)
    full = [clock for clock in clocks if clock.present.sum() >= _NEARLY_AS_FULL * fullest]
    return max(full, key=lambda clock: np.nanmedian(clock.values), default=None)


def has_unread_dates(column: Column) -> bool:
    """Whether numbers are dates in an unknown order, such as 240131, or 1022024 for 01022024."""
    if column.kind != "number" or not _is_named_as_date(column) or _numbers_dates(column):
        return False
    numbers = column.distinct()[0]
    if len(numbers) < 2 or (numbers % 1).any() or numbers[-1] < 10_000:
        return False
    is_short = numbers[-1] < 1_000_000
    first, second = divmod(numbers // (100 if is_short else 10_000), 100)
    orders = [(first, second), (second, first)] + [(numbers % 100, second)] * int(is_short)
    return any(
        np.isin(days, range(1, 32)).all() and np.isin(months, range(1, 13)).all()
        for days, months in orders
    )


def _is_named_as_date(column: Column) -> bool:
    words = name_words(column.name)
    return ("date" in words or "datum" in words) and "to" not in words  # as in pay to date


def _are_months(numbers: NDArray[np.float64]) -> bool:
    """Whether all are like 202401."""
    years, months = divmod(numbers, 100)
    return bool(((years >= 1900) & (years <= 2100)).all() and np.isin(months, range(1, 13)).all())


def _numbers_dates(column: Column) -> bool:
    """Whether both the name and the range of the numbers are those of a date."""
    words = name_words(column.name)
    if column.kind != "number" or {*_TIME_WORDS, *_MONTH_WORDS}.isdisjoint(words):
        return False
    values = column.values[column.present]
    if (are_months := _are_months(values)) or _TIME_WORDS.isdisjoint(words):
        return are_months
    # Steps per day fall in the range of a spreadsheet's serial dates too.
    ranges = (*_STAMPS, _SERIAL_DAYS) if _is_named_as_date(column) else _STAMPS
    return any(np.all((low <= values) & (values <= high)) for low, high in ranges)
