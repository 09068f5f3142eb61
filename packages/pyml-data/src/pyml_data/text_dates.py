"""Dates that a frame holds as text, read as `read_table` reads them. For sibling packages."""

import re
import warnings
from typing import Any, NamedTuple

from numpy.typing import NDArray

from pyml_array import InputError, schema
from pyml_data._reading.options import Format, checked_formats
from pyml_data._reading.report import TableWarning
from pyml_data._reading.spelling import MISSING_MARKS, looks_like_date

_ADVICE_ON_FILES = re.compile(
    r"(?s)(?: \(to name another|\. Correct it|\. If those stand|\. If that is wrong).*"
)
_DATE_OPTION = re.compile(r"Pass --date-format \(.*?\) with")
_SAMPLE_SIZE = 200


class TextDates(NamedTuple):
    """A date or NaT for each row, and how they were read.

    Attributes:
        rivals: Formats that fit too, with the error to raise if another column has one.
    """

    moments: NDArray[Any]
    format: Format
    notes: list[str]
    rivals: dict[str, InputError]


def dates_in(
    column: schema.Column, saved: Format | None = None, *, warn: bool = True
) -> TextDates | None:
    """Return the dates of a column of labels, or None if they are something else.

    With the `saved` format of earlier dates, they must be dates. A doubtful reading is a
    `TableWarning`.

    >>> import pandas as pd
    >>> day, month = schema.read_columns(pd.DataFrame({"day": ["31.01.2024"], "month": ["May"]}))
    >>> dates_in(day).format, dates_in(month)
    ({'type': 'date', 'format': '%d.%m.%Y'}, None)
    """
    if not column.labels or (saved is None and not _are_mostly_dates(column)):
        return None

    import pyarrow as pa

    from pyml_data._reading.cells import Column
    from pyml_data._reading.columns import Request, type_column
    from pyml_data._reading.number_style import StyleHints

    name = column.name
    labels = pa.array([str(label) for label in column.labels], pa.string())
    codes = pa.array(column.values, mask=~column.present).cast(pa.int64())
    cells = Column(name, pa.chunked_array([labels.take(codes)]), lambda row: f"row {row + 1}")
    saved = saved and checked_formats({name: saved})[name]
    request = Request(saved, (saved or {}).get("missing", []), None, StyleHints())
    try:
        typed = type_column(cells, request)
    except InputError as error:
        raise InputError(_for_frames(error)) from None
    for note in typed.notes:
        if warn and note.doubtful:
            warnings.warn(f"{_for_frames(note.text)}.", TableWarning, stacklevel=2)
    if typed.format["type"] != "date":
        return None
    notes = [f"{_for_frames(note.text)}." for note in typed.notes]
    rivals = {format: InputError(_for_frames(error)) for format, error in typed.rivals.items()}
    return TextDates(typed.values.to_numpy(zero_copy_only=False), typed.format, notes, rivals)


def _are_mostly_dates(column: schema.Column) -> bool:
    codes = column.values[column.present]
    spread = (str(column.labels[int(code)]) for code in codes[:: len(codes) // _SAMPLE_SIZE or 1])
    filled = [cell for cell in spread if cell not in MISSING_MARKS]
    return 2 * sum(map(looks_like_date, filled)) > len(filled)


def _for_frames(message: object) -> str:
    """A frame has none of the reader's options."""
    return _DATE_OPTION.sub("It may be", _ADVICE_ON_FILES.sub("", str(message))).rstrip(".")
