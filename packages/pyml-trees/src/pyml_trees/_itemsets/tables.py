"""Reading a data frame: a long table, or a 0/1 matrix with the items' names on its columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyml_array.checks import match_columns
from pyml_array.errors import InputError, quoted
from pyml_array.schema import column_names, read_columns
from pyml_trees._itemsets.baskets import Ints, Lists, Purchases, check_size, transposed
from pyml_trees._itemsets.matrices import read_dense, read_sparse

_HOW_TO_NAME = "Name the column of baskets with key= and the columns of items with item="


def read_frame(frame: Any, key: object, item: object) -> Purchases:
    """Read the `item` columns, grouped by the `key` columns; with neither, a 0/1 matrix."""
    import narwhals as nw

    present = column_names(frame)
    table = nw.from_native(frame, eager_only=True)
    check_size(len(table), len(present))
    if key is None and item is None:
        return _read_matrix(table)
    keys, items = _named(key, present), _named(item, present)
    if not items:
        raise InputError(f"item must name the column of items, one of {quoted(present)}")
    if both := set(keys) & set(items):
        raise InputError(f"column {quoted(both)} can't be both key and item")
    names, codes = _read_items(frame, items)
    rows = Lists(np.arange(len(table) + 1), np.arange(len(table), dtype=np.int32))
    if keys:
        baskets = _basket_numbers(table, keys, present)
        rows = transposed(Lists(rows.starts, baskets), rows.starts[:-1], int(baskets.max()) + 1)
    lists = Lists(rows.starts * len(items), codes[rows.values].ravel())
    return Purchases(len(rows.starts) - 1, names, lists)


def _named(wanted: object, present: list[str]) -> list[str]:
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [] if wanted is None else [wanted]
    return [present[index] for index in dict.fromkeys(match_columns(list(wanted), present))]


def _read_items(frame: Any, items: list[str]) -> tuple[list[Any], Ints]:
    """Return the items' names, and each cell's position among them."""
    positions: dict[Any, int] = {None: 0}
    codes = []
    for column in read_columns(frame, dict.fromkeys(items, "category")):
        names = [f"{column.name} = {label}" if items[1:] else label for label in column.labels]
        own = [positions.setdefault(name, len(positions)) for name in [*names, None]]
        codes.append(np.array(own, np.int32)[np.nan_to_num(column.values, nan=-1).astype(np.intp)])
    return list(positions), np.column_stack(codes)


def _basket_numbers(table: Any, keys: list[str], present: list[str]) -> Ints:
    numbers = np.zeros(len(table), np.int64)
    for key in keys:
        series = table.get_column(table.columns[present.index(key)])
        if series.dtype.is_integer() or series.dtype.is_temporal():  # to their last digit
            values, missing = series.to_numpy(), series.is_null().to_numpy()
        else:
            (column,) = read_columns(table.to_native(), {key: "category"})
            values, missing = column.values, ~column.present
        for row in np.flatnonzero(missing)[:1]:
            raise InputError(
                f"key column {key!r} has a missing value in row {row + 1}, so that row's basket "
                "is unknown. Fill it in or drop the row"
            )
        own = np.unique(values, return_inverse=True)[1]
        numbers = own if key == keys[0] else np.unique(numbers << 31 | own, return_inverse=True)[1]
    return numbers.astype(np.int32)


def _read_matrix(table: Any) -> Purchases:
    frame, names = table.to_native(), table.columns
    if names and hasattr(frame, "sparse") and all(kind.fill_value == 0 for kind in frame.dtypes):
        return read_sparse(frame.sparse.to_coo(), names)
    matrix = np.asarray(frame)
    if matrix.dtype.kind not in "biuf":  # mixed or nullable types, or text
        matrix = np.empty(matrix.shape, order="F")
        for index, name in enumerate(names):
            series = table.get_column(name)
            present = ~series.is_null().to_numpy()
            matrix[:, index] = np.nan
            cells = series.drop_nulls().to_numpy()
            if cells.dtype.kind not in "biuf" and not all(_is_flag(cell) for cell in cells):
                raise InputError(f"column {name!r} holds other values than 0 and 1. {_HOW_TO_NAME}")
            matrix[present, index] = cells
    return read_dense(matrix, names)


def _is_flag(cell: object) -> bool:
    return np.isscalar(cell) and cell in (0, 1)
