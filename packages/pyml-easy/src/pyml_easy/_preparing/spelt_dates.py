"""Dates such as 31/01/2024 in a frame that holds them as text, as `pandas.read_csv` leaves them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.schema import Column, Columns, Kind, read_columns
from pyml_data.text_dates import TextDates, dates_in

Format = dict[str, Any]


def spelt_dates(
    columns: Sequence[Column], dropped: Collection[str], say: Callable[[str], None]
) -> list[tuple[Column, Format]]:
    """Return the columns whose labels are dates, as dates, with how they were spelt."""
    found: list[tuple[Column, TextDates]] = []
    for column in (column for column in columns if len(column.labels) > 1):
        try:
            if dates := dates_in(column):
                found.append((column, dates))
        except InputError as error:
            if column.name not in dropped:
                raise _with_advice(error) from None
    formats = {dates.format["format"] for _, dates in found}
    for column, dates in found:
        if column.name not in dropped:
            for rival in dates.rivals.keys() & formats:
                raise _with_advice(dates.rivals[rival])
        for note in dates.notes:
            say(note)
    return [(_as_column(column, dates), dates.format) for column, dates in found]


def as_trained(frame: object, kinds: Mapping[str, Kind], formats: Mapping[str, Format]) -> object:
    """Return what passes for `frame`, with dates read in the spelling that training saw."""
    spelt = [name for name in kinds if kinds[name] == formats.get(name, {}).get("type") == "date"]
    if not spelt:
        return frame
    return Columns(
        _read_as(column, formats[column.name]) if column.name in spelt else column
        for column in read_columns(frame, {**kinds, **dict.fromkeys(spelt)})
    )


def _read_as(column: Column, saved: Format) -> Column:
    if column.kind == "date" or saved.get("format") == "%Y-%m-%d":
        with suppress(InputError):
            return column.as_kind("date")
    return with_spelt_dates(column.as_kind("category"), saved)


def with_spelt_dates(column: Column, saved: Format | None = None, *, warn: bool = True) -> Column:
    """Read labels that are dates, and return others as they are. Faulty dates are an error."""
    dates = dates_in(column, saved, warn=warn)
    return _as_column(column, dates) if dates else column


def _as_column(column: Column, dates: TextDates) -> Column:
    seconds = (dates.moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return Column(column.name, "date", seconds)


def _with_advice(error: InputError) -> InputError:
    return InputError(
        f"{error}. Convert the column with pandas.to_datetime and its format=, or name it in "
        "categorical"
    )
