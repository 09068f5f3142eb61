"""Dates such as 31/01/2024 in a frame that holds them as text, as `pandas.read_csv` leaves them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.schema import Column, Columns, Kind, look_up, read_columns
from pyml_data.text_dates import dates_in

Format = dict[str, Any]


def with_spelling_found(column: Column) -> tuple[Column, Format | None]:
    """Read labels as dates if they all are, and return how they were spelt."""
    try:
        return _dated(column, None)
    except InputError as error:
        raise InputError(
            f"{error}. Convert the column with pandas.to_datetime, or name it in categorical"
        ) from None


def as_trained(frame: object, kinds: Mapping[str, Kind], formats: Mapping[str, Format]) -> object:
    """Return what passes for `frame`, with dates read in the spelling that training saw."""
    spelt = [name for name in kinds if kinds[name] == formats.get(name, {}).get("type") == "date"]
    if not spelt:
        return frame
    return Columns(
        _dated(column.as_kind("category"), formats[column.name])[0]
        if column.name in spelt and column.kind != "date"
        else column
        for column in read_columns(frame, {**kinds, **dict.fromkeys(spelt)})
    )


def _dated(column: Column, saved: Format | None) -> tuple[Column, Format | None]:
    def place(label: int) -> str:
        return f"row {np.argmax(column.values == label) + 1}"

    found = dates_in(column.name, [str(label) for label in column.labels], place, saved)
    if found is None:
        return column, None
    seconds = (found[0] - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return Column(column.name, "date", look_up(column.values, seconds)), found[1]
