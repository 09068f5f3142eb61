"""Taking pandas and polars frames apart into columns."""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array.checks import match_columns
from pyml_array.errors import InputError
from pyml_array.schema._column import Column, Floats, Kind, epoch_seconds, look_up

if TYPE_CHECKING:
    import narwhals as nw

_LARGEST = 1e150  # squares, and so variances, of anything larger overflow


def column_names(frame: object) -> list[str]:
    """Return a frame's column names, as text."""
    return [str(name) for name in _wrapped(frame).columns]


def read_columns(frame: object, kinds: Mapping[str, Kind | None] | None = None) -> list[Column]:
    """Return the columns named in `kinds`, in that order, or else all of them.

    Where no kind is given it follows from the type: text and booleans are categories.
    """
    table = _wrapped(frame)
    names = table.columns  # once, since narwhals builds the list each time
    if kinds is None:
        kinds = dict.fromkeys(map(str, names))
    columns = []
    for (name, kind), index in zip(kinds.items(), match_columns(list(kinds), names), strict=True):
        column = _read(table.get_column(names[index]), name, kind)
        column = column.as_kind(kind or column.kind)
        for row in np.flatnonzero(np.abs(column.values) > _LARGEST)[:1]:
            raise InputError(
                f"column {name!r} holds {column.values[row]} in row {row + 1}, which is too "
                "large to compute with. Correct it, or leave the cell empty"
            )
        columns.append(column)
    return columns


def _wrapped(frame: Any) -> "nw.DataFrame[Any]":
    import narwhals as nw

    try:
        table: nw.DataFrame[Any] = nw.from_native(frame, eager_only=True)
    except TypeError:
        raise InputError(
            f"expected a pandas or polars data frame, got a {type(frame).__name__}"
        ) from None
    except nw.exceptions.DuplicateError as error:
        raise InputError(" ".join(str(error).split())) from None
    return table


def _read(series: "nw.Series[Any]", name: str, kind: Kind | None) -> Column:
    import narwhals as nw

    dtype = series.dtype
    present = ~series.is_null().to_numpy().astype(bool)
    cells = series.drop_nulls()
    values = np.full(len(series), np.nan)
    if isinstance(dtype, nw.Datetime):
        values[present] = cells.dt.timestamp("ms").to_numpy() / 1000
        return Column(name, "date", values)
    # Long identifiers would merge on their way through floats.
    if dtype.is_float() or (dtype.is_integer() and kind != "category"):
        values[present] = cells.to_numpy()
        return Column(name, "number", values)
    codes: dict[Any, int] = {}
    try:
        values[present] = [codes.setdefault(cell, len(codes)) for cell in cells.to_list()]
    except TypeError:
        raise InputError(f"column {name!r} holds lists or the like, not single values") from None
    if kind == "category" or isinstance(dtype, nw.Categorical | nw.Enum | nw.String):
        return Column.of_categories(name, values, list(codes))
    return _of_objects(name, values, list(codes))


def _of_objects(name: str, codes: Floats, cells: list[Any]) -> Column:
    if all(isinstance(cell, dt.timedelta) for cell in cells):
        return Column(name, "number", look_up(codes, [cell.total_seconds() for cell in cells]))
    if all(isinstance(cell, Real | Decimal) and not isinstance(cell, bool) for cell in cells):
        return Column(name, "number", look_up(codes, [float(cell) for cell in cells]))
    if all(isinstance(cell, dt.date) for cell in cells):
        return Column(name, "date", look_up(codes, [epoch_seconds(cell) for cell in cells]))
    return Column.of_categories(name, codes, cells)
