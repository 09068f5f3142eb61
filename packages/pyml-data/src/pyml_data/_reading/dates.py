"""Choosing the one date format of a column."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyml_array import InputError
from pyml_data._reading.cells import Column, Mask, filled, first, opening, with_ascii_forms
from pyml_data._reading.date_formats import ISO, MONTH_FORMATS, DateCells, Reading, read_as
from pyml_data._reading.date_patterns import are_seasons, counts_months, plausible
from pyml_data._reading.notes import option, shown
from pyml_data._reading.options import Format
from pyml_data._reading.plain_numbers import cast_or_none
from pyml_data._reading.typed import KeepText, Typed, misfit, refuse_or_keep_text, remark

_ISO_CELL = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?(Z|[+-]\d\d:\d\d)?)?)?")
# Arrow takes a time without minutes, though that is likely cut off.
_WITH_HOUR_ALONE = pa.scalar(len("2024-01-31 12"), pa.int32())
_EARLY_ROWS = 1000


def plain_dates(column: Column, saved: Format | None) -> Typed | None:
    """Convert ISO 8601 in one step, if that is what every cell holds."""
    start = [_ISO_CELL.fullmatch(cell) for cell in opening(column.cells)]
    if not start or not all(start):
        return None
    if pc.any(pc.equal(pc.binary_length(column.cells), _WITH_HOUR_ALONE)).as_py():
        return None
    zone = "UTC" if any(found and found[1] for found in start) else None
    values = cast_or_none(column.cells, pa.timestamp("us", zone))
    return None if values is None else stored_dates(column, values, saved)


def stored_dates(column: Column, values: Any, saved: Format | None) -> Typed:
    is_zoned = getattr(values.type, "tz", None) is not None
    return _typed(column, values.cast(pa.timestamp("us"), safe=False), ISO, is_zoned, saved)


def read_dates(column: Column, expected: str | None, saved: Format | None) -> Typed | KeepText:
    """Read trimmed cells without missing marks, in the `expected` format if they fit."""
    cells = with_ascii_forms(column.cells)
    present, split = filled(cells), DateCells.of(cells)
    wanted = None if expected is None else read_as(cells, split, expected)
    if wanted is not None and (wanted.fits == present).all():
        return _accepted(column, wanted, saved)
    readings = plausible(split.readings(), present, declared=saved is not None)
    complete = [reading for reading in readings if (reading.fits == present).all()]
    if wanted is not None and (saved is not None or wanted.fits.any()):
        # Another spelling will do, but not one that gives some cells another meaning.
        complete = [reading for reading in complete if not _disagree(reading, wanted).any()]
        readings.append(wanted)
    if not complete:
        return _judge(column, readings, present, expected, declared=saved is not None)

    rivals: list[Reading] = []
    if len(complete) > 1 and (monthly := [each for each in complete if counts_months(each)]):
        complete, rivals = monthly, [r for r in complete if _disagree(r, monthly[0]).any()]
    chosen, *others = complete
    if saved is None and are_seasons(chosen):
        return KeepText()
    for other in others:
        if (differs := _disagree(chosen, other)).any():
            raise _ambiguous(column, first(differs), chosen, other)
    # 01/01/2024 reads the same either way, and says nothing of the order in a later file.
    order_is_known = len({reading.format[:2] for reading in complete}) == 1
    typed = _accepted(column, chosen if order_is_known else chosen._replace(format=ISO), saved)
    telling = {rival.format: first(_disagree(chosen, rival)) for rival in rivals}
    typed.rivals = {r.format: _ambiguous(column, telling[r.format], chosen, r) for r in rivals}
    is_surprise = expected is not None and chosen.format not in (expected, ISO)
    if chosen.format != ISO and (is_surprise or saved is None):
        row = min(telling.values(), default=_telling_row(chosen))
        text = (
            f"has dates as {chosen.format}: {shown(cells[row].as_py())} was read as "
            f"{chosen.moments[row].astype('datetime64[D]')}. If that is wrong, pass "
            f"{option('date_format')}."
        )
        is_doubtful = is_surprise or "%y" in chosen.format
        typed.notes.append(remark(column, "date format", text, doubtful=is_doubtful))
    return typed


def _telling_row(reading: Reading) -> int:
    """Return an early row whose day and month differ, as an example of their order."""
    rows = np.flatnonzero(reading.fits)[:_EARLY_ROWS]
    days = reading.moments[rows].astype("datetime64[D]").tolist()
    return int(rows[np.argmax([day.day != day.month for day in days])])


def _disagree(one: Reading, other: Reading) -> Mask:
    return one.fits & other.fits & np.not_equal(one.moments, other.moments)


def _ambiguous(column: Column, row: int, one: Reading, other: Reading) -> InputError:
    return column.error(
        row,
        "fits two date formats, and no other date in the column settles which is meant. "
        f"Pass {option('date_format')} with {one.format!r} or {other.format!r}.",
    )


def _judge(
    column: Column, readings: list[Reading], present: Mask, expected: str | None, *, declared: bool
) -> KeepText:
    # Seasons such as 2011-12 and 2012-13 look like months, some of the time.
    readings = [r for r in readings if r.format not in MONTH_FORMATS or r.format == expected]
    if not readings:
        if not declared:
            return KeepText()
        raise misfit(column, first(present), "is not a date", declared=True)
    best = max(readings, key=lambda reading: (reading.format == expected, reading.fits.sum()))
    row = first(present & ~best.fits)
    problem = (
        f"is not a date in the column's format, {best.format!r} (to name another, pass "
        f"{option('date_format')})"
    )
    if declared:
        raise misfit(column, row, problem, declared=True)
    dates = np.logical_or.reduce([reading.fits for reading in readings])
    return refuse_or_keep_text(column, "date", row, problem, dates.sum() / present.sum())


def _accepted(column: Column, reading: Reading, saved: Format | None) -> Typed:
    is_zoned = bool(reading.zoned.any())
    if is_zoned and (lacking := reading.fits & ~reading.zoned).any():
        problem = "has no time zone, though other times in the column have one"
        raise misfit(column, first(lacking), problem, declared=saved is not None)
    return _typed(column, pa.array(reading.moments), reading.format, is_zoned, saved)


def _typed(column: Column, values: Any, format: str, is_zoned: bool, saved: Format | None) -> Typed:
    typed = Typed(values, {"type": "date", "format": format} | ({"utc": True} if is_zoned else {}))
    was_zoned = is_zoned if saved is None else saved.get("utc", False)
    if is_zoned:
        text = "has time zones. Its times were converted to UTC."
        typed.notes.append(remark(column, "zones", text, doubtful=not was_zoned))
    elif was_zoned:
        text = "has no time zones here, unlike the earlier file. Its times were taken as UTC."
        typed.notes.append(remark(column, "no zones", text, doubtful=True))
    return typed
