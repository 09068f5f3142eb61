"""Taking pandas and polars frames apart into columns."""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array.checks import as_array, as_floats, match_columns
from pyml_array.errors import InputError
from pyml_array.memory import keep_freed_memory
from pyml_array.schema._column import EXACT_IN_FLOAT, Column, Floats, Kind, epoch_seconds, look_up

if TYPE_CHECKING:
    import narwhals as nw

_GAPS = ("None", "nan", "<NA>", "NaT")  # as missing values that are not text print
_LARGEST = 1e150  # squares, and so variances, of anything larger overflow


class Columns(tuple[Column, ...]):
    """Columns that have been read already. They pass for a frame, so none is read twice."""


def column_names(frame: object) -> list[str]:
    """Return a frame's column names, as text."""
    if isinstance(frame, Columns):
        return [column.name for column in frame]
    return [str(name) for name in _wrapped(frame).columns]


def has_only_numbers(frame: object) -> bool:
    """Return whether a data frame's types are all those of numbers or booleans."""
    import narwhals as nw

    if isinstance(frame, Columns):
        return False
    return all(
        dtype.is_numeric() or dtype == nw.Boolean for dtype in _wrapped(frame).schema.values()
    )


def array_columns(values: Any, kinds: Mapping[str, Kind | None], name: str) -> list[Column]:
    """Return the columns of an array or a list of rows, as categories where `kinds` says so."""
    array = as_array(np.array(values, object) if isinstance(values, list | tuple) else values, name)
    if array.ndim != 2 or array.shape[1] != len(kinds):
        raise InputError(f"{name} must have shape (rows, {len(kinds)}), got {array.shape}")
    columns = []
    for cells, (label, kind) in zip(array.T, kinds.items(), strict=True):
        if kind == "category":
            present = np.array(
                [isinstance(cell, str) or str(cell) not in _GAPS for cell in cells], bool
            )
            columns.append(
                Column.of_categories(label, *_numbered(cells[present].tolist(), present, label))
            )
        else:
            numbers = as_floats(cells[:, np.newaxis], name, columns=[label], gaps=True)
            columns.append(Column(label, kind or "number", numbers[:, 0].astype(np.float64)))
    return columns


def read_columns(frame: object, kinds: Mapping[str, Kind | None] | None = None) -> list[Column]:
    """Return the columns named in `kinds`, in that order, or else all of them.

    Where no kind is given it follows from the type: text and booleans are categories.
    """
    table: Any = frame if isinstance(frame, Columns) else _wrapped(frame)
    keep_freed_memory()
    # Once, since narwhals builds the list each time.
    names = column_names(table) if isinstance(table, Columns) else table.columns
    if kinds is None:
        kinds = dict.fromkeys(map(str, names))
    columns = []
    for (name, kind), index in zip(kinds.items(), match_columns(list(kinds), names), strict=True):
        is_read = isinstance(table, Columns)
        column = table[index] if is_read else _read(table.get_column(names[index]), name, kind)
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
    cells = series if present.all() else series.drop_nulls()
    values = np.full(len(series), np.nan)
    if isinstance(dtype, nw.Datetime):
        values[present] = cells.dt.timestamp("us").to_numpy() / 1e6
        return Column(name, "date", values)
    if dtype.is_float() or (dtype.is_integer() and kind != "category"):
        values[present] = cells.to_numpy()
        if dtype.is_float() or kind == "number" or not _are_long(values):
            return Column(name, "number", values)
    native = cells.to_native()
    if (
        dtype in (nw.String, nw.Categorical)
        and hasattr(native, "factorize")
        and native.dtype != object
    ):
        values[present], labels = native.factorize()  # spares pandas a Python object for each cell
        return Column.of_categories(name, values, labels.tolist())
    codes, distinct = _numbered(cells.to_list(), present, name)
    if kind == "category" or isinstance(dtype, nw.Categorical | nw.Enum | nw.String):
        return Column.of_categories(name, codes, distinct)
    return _of_objects(name, codes, distinct)


def _numbered(cells: list[Any], present: Any, name: str) -> tuple[Floats, list[Any]]:
    """Return each row's position among the distinct `cells`, and those."""
    try:
        positions = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
    except TypeError:
        raise InputError(f"column {name!r} holds lists or the like, not single values") from None
    codes = np.full(len(present), np.nan)
    codes[present] = np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))
    return codes, list(positions)


def _of_objects(name: str, codes: Floats, cells: list[Any]) -> Column:
    if all(isinstance(cell, dt.timedelta) for cell in cells):
        return Column(name, "number", look_up(codes, [cell.total_seconds() for cell in cells]))
    if all(isinstance(cell, Real | Decimal) and not isinstance(cell, bool) for cell in cells):
        return _of_numbers(name, codes, cells)
    if all(isinstance(cell, dt.date) for cell in cells):
        return Column(name, "date", look_up(codes, [epoch_seconds(cell) for cell in cells]))
    return Column.of_categories(name, codes, cells)


def _of_numbers(name: str, codes: Floats, cells: list[Any]) -> Column:
    """Floats round long identifiers. Where they merge half of them, those are no quantities."""
    numbers = np.array([float(cell) for cell in cells])
    exact = None
    if _are_long(numbers) and all(isinstance(cell, Integral) for cell in cells):
        exact = Column.of_categories(name, codes, cells)
        if 2 * len(np.unique(numbers)) <= len(cells):
            return exact
    return Column(name, "number", look_up(codes, numbers), exact=exact)


def _are_long(whole: Floats) -> bool:
    return bool((np.abs(whole) >= EXACT_IN_FLOAT).any())
