"""Giving one column its type, whatever file it came from."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyml_array import InputError
from pyml_data._reading.cells import (
    Cells,
    Column,
    among,
    as_mask,
    emptied,
    is_stored_date,
    is_stored_number,
    is_text,
    sample,
    trimmed,
)
from pyml_data._reading.date_formats import opens_in_format
from pyml_data._reading.dates import plain_dates, read_dates, stored_dates
from pyml_data._reading.labels import read_text
from pyml_data._reading.notes import Note
from pyml_data._reading.number_style import StyleHints
from pyml_data._reading.numbers import as_floats, check_finite, read_numbers
from pyml_data._reading.options import Format
from pyml_data._reading.plain_numbers import cast_or_none, is_damaged_as_float, plain_numbers
from pyml_data._reading.spelling import (
    CALCULATION_ERROR,
    MISSING_MARKS,
    PLAIN_CELL,
    looks_like_date,
    unit_of,
)
from pyml_data._reading.typed import KeepText, Typed, remark

_TIME_NAME = re.compile(r"date|datum|time|\bday\b", re.IGNORECASE)
_ERROR = re.compile(CALCULATION_ERROR)
_SERIALS_OF_1954_TO_2064 = (20_000, 60_000)
_RISING_BY_DESIGN = 10
# Far enough below the shares that decide a type for a sample not to miss them.
_WORTH_A_LOOK = 0.25


@dataclass(frozen=True)
class Request:
    """What is known of a column before it is read. Without a `saved` format, one is found."""

    saved: Format | None
    marks: list[str]
    chosen_date_format: str | None
    hints: StyleHints

    @property
    def date_format(self) -> str | None:
        return self.chosen_date_format or (self.saved or {}).get("format")

    def allows(self, kind: str) -> bool:
        return self.saved is None or bool(self.saved["type"] == kind)

    def takes_parsed(self) -> bool:
        """Tell whether a plain number is sure to stand for itself, however it is written."""
        is_usual = self.allows("number") and "unit" not in (self.saved or {})
        may_be_date = self.saved is None and self.date_format is not None
        return is_usual and not (self.marks or may_be_date or self.hints.chosen == ",")

    def expects_dates(self, column: Column) -> bool:
        if self.saved is not None:
            return self.allows("date")
        return self.date_format is not None and opens_in_format(column.cells, self.date_format)


def type_column(column: Column, request: Request) -> Typed:
    if column.parsed_marks is not None:
        typed = Typed(column.cells, _plain_format(column.cells), marks_found=column.parsed_marks)
    else:
        typed = (_from_text if is_text(column.cells) else _from_stored)(column, request)
    if typed.format["type"] == "number":
        # -999 also stands for -999.0.
        if numbers := [float(mark) for mark in request.marks if PLAIN_CELL.fullmatch(mark)]:
            is_mark = pc.is_in(as_floats(typed.values), pa.array(numbers))
            typed.values = emptied(typed.values, as_mask(is_mark))
        if request.saved is None:
            typed.notes += _serial_dates(column, typed)
    if request.marks:
        typed.format["missing"] = request.marks
    return typed


def _from_stored(column: Column, request: Request) -> Typed:
    cells = column.cells
    if not (is_stored_number(cells) or is_stored_date(cells)):
        raise InputError(
            f"Column {column.name!r} holds {cells.type}, which is not numbers, text or dates. "
            "Remove it, or name the columns to read with columns= in Python."
        )
    if is_stored_date(cells) and request.allows("date"):
        return stored_dates(column, cells, request.saved)
    if pa.types.is_floating(cells.type):
        cells = as_floats(cells)
        cells = emptied(cells, as_mask(pc.is_nan(cells)))
        if request.marks:
            cells = emptied(cells, among(cells.cast(pa.string()), request.marks))
        if request.allows("number"):
            check_finite(column, cells)
            return Typed(cells, {"type": "number"})
    as_text = replace(column, cells=cells.cast(pa.string()))
    if pa.types.is_integer(cells.type) and request.allows("number"):
        whole = cast_or_none(cells, pa.int64())
        if (
            whole is not None
            and not is_damaged_as_float(whole)
            and not request.expects_dates(as_text)
        ):
            return Typed(whole, {"type": "number"})
    return _from_text(as_text, request)


def _from_text(column: Column, request: Request) -> Typed:
    if not request.marks and (typed := _read_plain(column, request)):
        return typed
    cells = trimmed(column.cells)
    if request.marks or pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = emptied(cells, among(cells, ["", *request.marks]))
    column = replace(column, cells=cells)
    verdict = KeepText() if _is_plainly_text(column, request) else _read_values(column, request)
    if isinstance(verdict, Typed):
        if verdict.values.null_count > cells.null_count:
            marks = cells.filter(verdict.values.is_null()).drop_null()
            verdict.marks_found = pc.unique(marks).to_pylist()
        return verdict
    typed = read_text(column, request.saved)
    typed.notes += verdict.notes
    return typed


def _read_plain(column: Column, request: Request) -> Typed | None:
    """Take the short way with a column as a program writes it."""
    may_be_iso = request.allows("date") and "%Y-%d" not in (request.date_format or "")
    if may_be_iso and (typed := plain_dates(column, request.saved)):
        return typed
    if not request.allows("number") or request.expects_dates(column):
        return None
    if (request.saved or {}).get("unit") == "%" or (values := plain_numbers(column.cells)) is None:
        return None
    if request.hints.chosen == "," and not pa.types.is_integer(values.type):
        return None
    return Typed(values, _plain_format(values))


def _plain_format(values: Cells) -> Format:
    return {"type": "number"} | ({} if pa.types.is_integer(values.type) else {"decimal": "."})


def _is_plainly_text(column: Column, request: Request) -> bool:
    if request.saved is not None:
        return request.allows("text")
    cells = [cell for cell in sample(column.cells) if cell not in MISSING_MARKS]
    # A few cells among many marks are no sample.
    is_fair = len(cells) >= min(len(column.cells), 50)
    return is_fair and _likely_kind(cells) == "text" and not request.expects_dates(column)


def _likely_kind(cells: list[str]) -> str:
    counts = Counter(cells).items()
    dates = sum(count for cell, count in counts if looks_like_date(cell))
    numbers = sum(
        count for cell, count in counts if unit_of(cell) is not None or _ERROR.fullmatch(cell)
    )
    if max(dates, numbers) < _WORTH_A_LOOK * len(cells):
        return "text"
    return "date" if dates >= numbers else "number"


def _read_values(column: Column, request: Request) -> Typed | KeepText:
    saved = request.saved
    column = replace(column, cells=emptied(column.cells, among(column.cells, MISSING_MARKS)))
    if column.cells.null_count == len(column.cells):
        empty = pa.float64() if request.allows("number") else pa.timestamp("us")
        return Typed(pa.nulls(len(column.cells), empty), dict(saved or {"type": "number"}))
    if typed := _read_plain(column, request):
        return typed
    kind = saved["type"] if saved else _likely_kind(sample(column.cells))
    if kind == "date" or request.expects_dates(column):
        return read_dates(column, request.date_format, saved)
    return read_numbers(column, saved, request.hints) if kind == "number" else KeepText()


def _serial_dates(column: Column, typed: Typed) -> list[Note]:
    earliest, latest = _SERIALS_OF_1954_TO_2064
    start = typed.values[0].as_py()
    if start is None or not earliest <= start <= latest:
        return []
    values = np.asarray(typed.values.drop_null())
    is_named = bool(_TIME_NAME.search(column.name))
    is_rising = len(values) >= _RISING_BY_DESIGN and (np.diff(values) >= 0).all()
    if not (is_named or is_rising) or values.min() < earliest or values.max() > latest:
        return []
    text = (
        f"was read as numbers, though {start} may be a spreadsheet's serial number for a date. "
        "To read dates, format the cells as dates and save the file again."
    )
    return [remark(column, "serial dates", text, doubtful=is_named)]
