"""Times as people write them: as text, as digits such as 202401, or in several parts."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import folded

_PARTS = {
    "year": "year|yr|jahr|année|annee|año|ano|anno|年",
    "quarter": "quarter|qtr|quartal|trimestre",
    "month": "month|monat|mois|mes|mese|月",
    "week": "week|wk|woche|kw|semaine|semana",
    "day": "day|tag|jour|día|dia|日",
    "hour": "hour|hr|stunde|heure|hora",
    "minute": "minute",
}
_MONTH_NAMES = [  # English, German, French and Spanish
    "jan january januar jän jänner janv janvier ene enero",
    "feb february februar févr février febrero",
    "mar march mär mrz märz mars marzo",
    "apr april avr avril abr abril",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juil juillet julio",
    "aug august août ago agosto",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember déc décembre dic diciembre",
]
_MONTHS = {name: at + 1 for at, names in enumerate(_MONTH_NAMES) for name in names.split()}
_MONTH = rf"(?<![^\W\d])(?:{'|'.join(_MONTHS)})(?![^\W\d])"
_YEAR = r"(?:1[7-9]|2[01])\d\d"
_CLOCK = r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?(?: ?- ?\d\d?:\d\d)?"
_TIMELIKE = rf"(?<![\d.]){_YEAR}(?!\d)|\d[/.-]\d\d?[/.-]\d|\d:\d\d|{_MONTH}\W*\d|\d\W*{_MONTH}"
_BETWEEN = r"(?:[ /.,'\u2019_年月-]|m(?=\d))+"  # the m of 2024M01, but not that of May
# The order of the fields, by their shapes: Y is four digits, n one or two, and b a month's name.
_ORDERS = {
    "Ynn": ["Ymd"],
    "nnY": ["dmY", "mdY"],
    "nnn": ["dmy", "mdy"],
    "nbY": ["dmY"],
    "nbn": ["dmy"],
    "bnY": ["mdY"],
    "Ybn": ["Ymd"],
    "Yn": ["Ym"],
    "nY": ["mY"],
    "Yb": ["Ym"],
    "bY": ["mY"],
    "bn": ["my"],
    "nb": ["ym"],
}
_QUARTERS = r"(?P<y>\d{4}|\d\d)\W*q(?P<q>[1-4])", r"q(?P<q>[1-4])\W*(?P<y>\d{4}|\d\d)"
_QUARTERS_FIRST = r"(?P<q>[1-4])q\W*(?P<y>\d{4}|\d\d)"
_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DAY = pd.Timedelta(days=1)


def part_named(name: object) -> str | None:
    """Return the part of a date that a column's name stands for, such as "year" for "Jahr"."""
    word = folded(str(name))
    return next((part for part, names in _PARTS.items() if word in names.split("|")), None)


def are_years(numbers: Any) -> bool:
    """Return whether all numbers lie among the years that series are usually dated in."""
    return bool(numbers.min() >= 1700 and numbers.max() < 2200)


def look_like_times(text: pd.Index) -> bool:
    """Return whether nearly all labels are short, and hold a year, a date or a time of day."""
    some = [str(label).lower() for label in text[:: len(text) // 50 + 1]]
    hits = sum(len(label) <= 40 and bool(re.search(_TIMELIKE, label)) for label in some)
    return hits > 0.8 * len(some)


def from_text(text: pd.Index) -> Any:
    """Return labels as dates, quarters, fiscal years or durations; None unless all are such.

    >>> from_text(pd.Index(["Dec-19", "Jan-20"])).astype(str).tolist()
    ['2019-12-01', '2020-01-01']
    """
    first = str(text[0]).strip().lower()
    if not re.search(r"\d", first) or len(first) > 50:
        return None
    cells = pd.Index(text.astype(object).str.strip().str.lower(), dtype=object)
    for pattern in (*_QUARTERS, _QUARTERS_FIRST):
        if (found := _fields(cells, pattern)) is not None:
            years = _in_full(found["y"].astype(int))
            return pd.PeriodIndex(years.astype(str) + "Q" + found["q"], freq="Q").rename(text.name)
    if (found := _fields(cells, rf"({_YEAR})\W*w(\d\d?)")) is not None:
        return _complete(_mondays(found[0].astype(int), found[1].astype(int)), text.name)
    if (found := _fields(cells, rf"({_YEAR})[/-](\d\d|\d{{4}})")) is not None:
        starts, ends = found[0].astype(int), found[1].astype(int)
        if ((ends - starts) % 100 == 1).all() and starts.nunique() > 1:
            return pd.Index(starts).rename(text.name or "year")
    if (hours := times_of_day(cells)) is not None:
        return _past_midnight(hours).rename(text.name)
    if re.match(r"\d{4}-\d\d(-|$)", first):
        has_zone = text.str.contains(r":\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)$").all()
        with suppress(ValueError):
            dates = pd.DatetimeIndex(pd.to_datetime(text, format="ISO8601", utc=bool(has_zone)))
            # Days and longer steps follow the local clock, which UTC would shift twice a year.
            if has_zone and dates.sort_values().diff().min() >= _DAY * 23 / 24:
                local = text.str.replace(r"(?:Z|[+-]\d\d:?\d\d)$", "", regex=True)
                return pd.DatetimeIndex(pd.to_datetime(local, format="ISO8601"))
            return dates
    return _dates(cells, text.name)


def times_of_day(text: pd.Index) -> "pd.TimedeltaIndex | None":
    """Return labels such as 09:15 or 9:15 PM as the time since midnight."""
    if not re.fullmatch(_CLOCK, str(text[0]).strip().lower()):
        return None
    found = _fields(text.str.strip().str.lower(), _CLOCK)
    if found is None:
        return None
    hours, minutes, seconds = (found[k].astype(float).fillna(0) for k in range(3))
    hours = hours.where(found[3].isna(), hours % 12 + 12 * (found[3] == "pm"))
    return pd.TimedeltaIndex(pd.to_timedelta(3600 * hours + 60 * minutes + seconds, unit="s"))


def from_digits(numbers: pd.Index, weekly: bool = False) -> "pd.DatetimeIndex | None":
    """Return numbers such as 20240131, 202401 (a month or a week) or 1.2024 as dates.

    With `weekly`, six digits are known to be a week.
    """
    values = numbers.to_numpy()
    low, high = values.min(), values.max()
    if not np.isfinite(high - low):
        return None
    if (values % 1).any():
        whole, rest = np.divmod(values, 1)
        for years, months in ((rest * 1e4, whole), (whole, rest * 100)):
            is_exact = np.abs((years + months) - np.rint(years + months)).max() < 1e-6
            if is_exact and are_years(years) and len(np.unique(np.rint(months))) > 4:
                parts = {"year": np.rint(years), "month": np.rint(months), "day": 1}
                dates = pd.to_datetime(pd.DataFrame(parts), errors="coerce")
                return _complete(dates, numbers.name) if np.ptp(np.rint(years)) else None
        return None
    digits = len(str(int(high)))
    if digits not in _DIGITS or not are_years(np.array([low, high]) // 10 ** (digits - 4)):
        return None
    values = values.astype(np.int64)
    if digits == 6:
        years, weeks = np.divmod(values, 100)
        is_named = "week" in folded(str(numbers.name)) or part_named(numbers.name) == "week"
        is_weekly = np.ptp(years) > 0 and np.median(np.diff(np.unique(values))) == 1
        if weekly or is_named or (weeks.max() > 12 and is_weekly):
            return _complete(_mondays(pd.Series(years), pd.Series(weeks)), numbers.name)
    moments = pd.to_datetime(values.astype(str), format=_DIGITS[digits], errors="coerce")
    return _complete(moments, numbers.name)


def from_parts(parts: Mapping[str, pd.Series]) -> "pd.Series | None":
    """Join a year with a month (and day, hour and minute), an ISO week or a quarter.

    A row with an empty part gets no time. Raises `InputError` if the parts of one make no date.
    """
    units = next(([unit] for unit in ("month", "week", "quarter") if unit in parts), None)
    if units is None:
        return None
    if units == ["month"] and "day" in parts:
        units += [unit for unit in ("day", "hour", "minute") if unit in parts]
    elif (
        "week" in parts and pd.DataFrame({k: parts[k] for k in ("year", *units)}).duplicated().any()
    ):
        units = ["week"]
    cells = pd.DataFrame({unit: parts[unit] for unit in ("year", *units)}).dropna()
    numbers = pd.DataFrame({unit: _numbered(cells[unit]) for unit in cells})
    known = numbers.dropna().astype(np.int64)
    times: Any
    if units == ["week"]:
        times = _mondays(known["year"], known["week"])
    else:
        if units == ["quarter"]:
            known["month"] = 3 * known.pop("quarter") - 2
        times = pd.to_datetime(pd.DataFrame({"day": 1, **known}, known.index), errors="coerce")
    times = times.reindex(cells.index)
    if not times.notna().any():
        return None
    for row in cells.index[times.isna()][:1]:
        shown = ", ".join(f"{parts[str(unit)].name!r} is {cells[unit][row]}" for unit in cells)
        raise InputError(f"there is no date where {shown}")
    times = times.dt.to_period("Q") if units == ["quarter"] else times
    return pd.Series(times.reindex(parts["year"].index))


def even_steps(numbers: NDArray[Any]) -> NDArray[np.int64] | None:
    """Number two or more rising times such as 1949.083, which may be rounded; None if uneven."""
    with np.errstate(all="ignore"):
        gaps = np.diff(numbers) / np.median(np.diff(numbers))
        gaps /= np.mean(gaps[np.abs(gaps - 1) < 0.2]) if (np.abs(gaps - 1) < 0.2).any() else 1
        is_even = np.abs(gaps - np.maximum(np.rint(gaps), 1)).max() < 0.2 and gaps.max() < 2**31
    return np.append(0, np.rint(gaps).cumsum()).astype(np.int64) if is_even else None


def _fields(cells: pd.Index, pattern: str) -> Any:
    """Return a frame of the pattern's groups, if every cell matches."""
    if not re.fullmatch(pattern, cells[0]):
        return None
    found = cells.str.extract(f"^{pattern}$")
    return None if found.iloc[:, 0].hasnans else found


def _numbered(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "iuf":
        return cells.astype(float).where(cells.abs() < 10_000)
    words = cells.astype(str).str.strip(" .").str.lower()
    digits = words.str.extract(r"^[mqw]?(\d{1,4})$")[0].astype(float)
    return digits.fillna(words.map(_MONTHS).astype(float))


def _in_full(years: pd.Series) -> pd.Series:
    """Put two-digit years between 1969 and 2068, or earlier if they run on into 1969."""
    pivot = 69
    while pivot > 30 and (years == pivot).any() and (years == pivot - 1).any():
        pivot -= 1
    return years.where(years >= 100, years + np.where(years < pivot, 2000, 1900))


def _mondays(years: pd.Series, weeks: pd.Series) -> pd.Series:
    spelt = years.astype(str) + "W" + weeks.astype(str).str.zfill(2) + "1"
    return pd.to_datetime(spelt, format="%GW%V%u", errors="coerce")


def _complete(dates: Any, name: Any) -> "pd.DatetimeIndex | None":
    return None if dates.hasnans else pd.DatetimeIndex(dates).rename(name)


def _past_midnight(hours: pd.TimedeltaIndex) -> Any:
    """Count on where rows in order pass midnight."""
    gaps = np.diff(hours / _DAY)
    direction = 1 if (gaps > 0).sum() >= (gaps < 0).sum() else -1
    passes = gaps * direction < -0.5
    if ((gaps * direction < 0) & ~passes).any():
        return hours
    days = direction * np.append(0, passes.cumsum())
    return pd.Index(hours + pd.to_timedelta(days - days.min(), unit="D"))


def _dates(cells: pd.Index, name: Any) -> "pd.DatetimeIndex | None":
    """Read days or months whose fields come in one order, each perhaps with a time of day."""
    hours: Any = pd.Timedelta(0)
    if (found := _fields(cells, r"(.+?)(?:,? +|t)(\d\d?:\d\d.*)")) is not None:
        cells, hours = pd.Index(found[0]), times_of_day(pd.Index(found[1]))
    words = re.findall(r"\d+|[^\W\d]+", cells[0])
    shape = "".join(
        "b" if word in _MONTHS else "Y" if re.fullmatch(_YEAR, word) else "n" * word.isdigit()
        for word in words
    )
    if hours is None or shape not in _ORDERS:
        return None
    groups = {"Y": f"({_YEAR})", "n": r"(\d\d?)", "b": r"([^\W\d]+)"}
    found = _fields(cells, _BETWEEN.join(groups[each] for each in shape) + "[.月日]?")
    if found is None:
        return None
    fields = [_numbered(found[k]) for k in found]
    # In "Jan 20", the number is a day if the next rows mostly stay in January.
    if shape in ("bn", "nb") and not fields[shape.index("b")].diff().ne(0).mean() > 0.6:
        return None
    readings = []
    for order in _ORDERS[shape]:
        parts = dict(zip(order.lower(), fields, strict=True))
        table = {"year": _in_full(parts["y"]), "month": parts["m"], "day": parts.get("d", 1)}
        dates = _complete(pd.to_datetime(pd.DataFrame(table), errors="coerce"), name)
        readings += [] if dates is None else [dates]
    # The firsts of months are likelier than the first twelve days of each January.
    monthly = [each for each in readings if (each.day == 1).all() and each.year.nunique() > 1]
    readings = monthly or readings
    if len(readings) > 1 and not readings[0].equals(readings[1]):
        return None
    return (readings[0] + hours).rename(name) if readings else None
