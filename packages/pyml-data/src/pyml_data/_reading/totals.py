"""A last row that sums the rows above it."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from pyml_data._reading.cells import Grid, emptied, is_text
from pyml_data._reading.spelling import tidied
from pyml_data._reading.typed import Typed

_LABEL = re.compile(
    r"((grand|overall) )?(totals?|totale?|totaal|sums?|summe|summa|gesamt|all|average|mean"
    r"|合計|合计|总计|итого)( \S+)?:?",
    re.IGNORECASE,
)
_ROUNDING = 1e-3
_FEWEST_ADDENDS = 3


def is_total_label(cell: str) -> bool:
    return bool(_LABEL.fullmatch(cell))


def without_total_label(grid: Grid) -> Grid | None:
    """Empty the last row's 'Total', which would not fit a column of numbers or dates."""
    last = len(grid) - 1
    for position, cells in enumerate(grid.columns):
        if last and is_text(cells) and is_total_label(tidied(cells[last].as_py() or "")):
            if pc.index(cells, cells[last]).as_py() < last:
                return None  # It is a label like any other.
            columns = list(grid.columns)
            columns[position] = emptied(cells, np.arange(len(grid)) == last)
            return replace(grid, columns=columns)
    return None


def column_sums(columns: Mapping[str, Typed]) -> dict[str, float]:
    numbers = {
        name: each.values for name, each in columns.items() if each.format["type"] == "number"
    }
    return {name: _sum(values) for name, values in numbers.items()}


def _sum(values: Any) -> float:
    present = values.drop_null() if values.null_count else values
    with np.errstate(all="ignore"):
        return float(np.asarray(present).sum(dtype=np.float64))


def count_sums(
    columns: Mapping[str, Typed], earlier: Mapping[str, float], *, is_labelled: bool
) -> int:
    """Count the numbers in the last row that are their column's sum, `earlier` rows included.

    Without a label, all of them must be, and a sum that could well be chance doesn't count.
    """
    count = 0
    for name, column in columns.items():
        if column.format["type"] != "number" or (last := column.values[-1].as_py()) is None:
            continue
        above = column.values.slice(0, len(column.values) - 1)
        if not math.isclose(last, _sum(above) + earlier.get(name, 0), rel_tol=_ROUNDING):
            if not is_labelled:
                return 0
        elif is_labelled:
            count += last != 0 and len(above) > 1  # under one row, a sum is just a repeat
        else:
            sizes = np.abs(np.asarray(above.drop_null(), np.float64))
            count += bool(np.count_nonzero(sizes) >= _FEWEST_ADDENDS and abs(last) > sizes.max())
    return count
