"""Reading dates under one format. A time of day may follow the date, whatever the format."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pyml_data._reading.cells import Cells, Mask, as_mask, distinct, filled, opening
from pyml_data._reading.spelling import CALENDAR_DAY, WEEKDAY, WHOLE_MONTH

ISO = "%Y-%m-%d"
SHORT_ISO = "%y-%m-%d"

_DAY_FORMATS = [
    *(mark.join(("%Y", "%m", "%d")) for mark in "-/."),
    *(
        mark.join((*order, year))
        for year in ("%Y", "%y")
        for mark in ("/", "-", ".", ". ")
        for order in (("%d", "%m"), ("%m", "%d"))
    ),
    *(
        mark.join(("%d", month, year))
        for month in ("%b", "%B")
        for year in ("%Y", "%y")
        for mark in " -/"
    ),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
    *(mark.join(("%y", "%m", "%d")) for mark in "-/."),
    "%Y年%m月%d日",
]
MONTH_FORMATS = ["%Y-%m", "%Y/%m", "%b %Y", "%B %Y", "%b-%Y", "%B-%Y", "%Y %b", "%Y %B"]

_PARTS = (
    rf"^{WEEKDAY}"
    r"(?P<day>.+?)(?:(?P<gap>,? +|T)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>(?i:[ap]m))?"
    r" ?(?P<zone>Z|UTC|GMT|(?P<zone_hour>[+-]\d\d)(?::?(?P<zone_minute>\d\d))?)?)?$"
)

_ANY_MOMENT = datetime(2000, 10, 10, 10, 10, 10)

Moments = NDArray[np.datetime64]


class Reading(NamedTuple):
    """Moments, NaT where a cell doesn't fit, and which of them were moved from a zone to UTC."""

    format: str
    moments: Moments
    zoned: Mask

    @property
    def fits(self) -> Mask:
        return ~np.isnat(self.moments)


@dataclass(frozen=True)
class DateCells:
    """Cells split into the day, as written, and the time since its midnight in UTC."""

    days: list[str]
    day_of_row: NDArray[np.intp]
    times: NDArray[np.timedelta64]
    zoned: Mask

    @classmethod
    def of(cls, cells: Cells) -> Self:
        values, rows = distinct(cells)
        # Empty cells point to the end.
        parts = pc.extract_regex(pa.chunked_array([values, pa.nulls(1, values.type)]), _PARTS)
        days, day_of_value = distinct(pc.struct_field(parts, "day"))
        zoned = _has(parts, "zone")
        return cls(days.to_pylist(), day_of_value[rows], _times(parts)[rows], zoned[rows])

    def read(self, format: str) -> Reading:
        days = _moments(self.days, format)
        return Reading(format, days[self.day_of_row] + self.times, self.zoned)

    def readings(self) -> list[Reading]:
        """Read the cells in each known format that fits some of them."""
        spread = self.days[:: max(1, len(self.days) // 12)]
        days = [day for day in spread if CALENDAR_DAY.fullmatch(day)]
        months = [day for day in spread if WHOLE_MONTH.fullmatch(day)]
        return [
            self.read(format)
            for formats, examples in ((_DAY_FORMATS, days), (MONTH_FORMATS, months))
            for format in formats
            if any(_parsed(example, format) for example in examples)
        ]


def read_as(cells: Cells, split: DateCells, format: str) -> Reading:
    """Read with a format of the user's, which may spell out the time of day as well."""
    if not any(directive in format for directive in ("%H", "%I", "%X", "%c", "%a", "%A")):
        return split.read(format)
    values, value_of_row = distinct(cells)
    moments = _moments(values.to_pylist(), format)
    return Reading(format, moments[value_of_row], filled(cells) & ("%z" in format))


def opens_in_format(cells: Cells, format: str) -> bool:
    """Tell whether most of a column's first cells fit a format."""
    start = pa.chunked_array([opening(cells)], pa.string())
    return len(start) > 0 and read_as(start, DateCells.of(start), format).fits.mean() > 0.5


def _moments(texts: list[str], format: str) -> Moments:
    """Return one for each text, and a last for empty cells."""
    moments = pa.array([*(_parsed(text, format) for text in texts), None], pa.timestamp("us"))
    return np.asarray(moments)


def _parsed(text: str, format: str) -> datetime | None:
    try:
        if text.isdigit() and not format.startswith("%Y"):  # as a number, 010224 lost its zero
            text = text.zfill(min(len(text) + 1, len(_ANY_MOMENT.strftime(format))))
        moment = datetime.strptime(text.replace("Sept ", "Sep "), format)
        # strptime would take 202411 for the first of January under %Y%m%d.
        if text.isdigit() and moment.strftime(format) != text:
            return None
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None


def _has(parts: Any, name: str, first: str = "") -> Mask:
    """Mark the cells that have this part, or in which it has this `first` character."""
    part = pc.struct_field(parts, name)
    return as_mask(pc.starts_with(part, first) if first else pc.not_equal(part, ""))


def _times(parts: Any) -> NDArray[np.timedelta64]:
    has = partial(_has, parts)

    def number(name: str) -> NDArray[np.float64]:
        digits = pc.struct_field(parts, name).fill_null("")
        return np.asarray(pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()))

    hour, minute, second = number("hour"), number("minute"), number("second")
    is_valid = (hour <= np.where(has("half"), 12, 23)) & (minute < 60) & (second < 60)
    # '09:00-10:00' is a span of time, and not a time in a zone.
    is_valid &= ~has("zone_hour", "-") | has("second") | has("gap", "T")
    hour = np.where(has("half"), hour % 12 + 12 * (has("half", "p") | has("half", "P")), hour)
    offset = number("zone_hour") * 60 + np.copysign(number("zone_minute"), number("zone_hour"))
    microseconds = np.rint(((hour * 60 + minute - offset) * 60 + second) * 1e6)
    times = microseconds.astype(np.int64).astype("timedelta64[us]")
    times[~is_valid] = np.timedelta64("NaT", "us")
    return times
