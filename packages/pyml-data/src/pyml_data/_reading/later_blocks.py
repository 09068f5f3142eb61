"""Checking later blocks of a file against the choices made from its first."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pyml_array import InputError
from pyml_data._reading.cells import Grid, is_text, matching
from pyml_data._reading.names import distinct_names
from pyml_data._reading.numbers import as_floats
from pyml_data._reading.options import Options
from pyml_data._reading.plain_numbers import EXACT_IN_FLOAT
from pyml_data._reading.table import is_empty
from pyml_data._reading.typed import Typed

_CODE, _LONG = r"^\s*0\d+\s*$", r"^\s*-?\d{16,}\s*$"


class LossWatch:
    """Refuses later cells that the first block's choices would change or drop."""

    def __init__(self) -> None:
        self._empty: list[int] | None = None
        self._has_long: set[str] = set()
        self._has_floats: set[str] = set()

    def check(self, grid: Grid, columns: dict[str, Typed], options: Options) -> None:
        names, is_first = distinct_names(grid.header, []), self._empty is None
        if self._empty is None:
            left_out = (j for j, name in enumerate(names) if name not in columns)
            self._empty = [j for j in left_out if not options.columns and is_empty(grid.columns[j])]
        for position in self._empty:
            if not is_empty(grid.columns[position]):
                raise InputError(
                    f"Column {names[position]!r} has no name and starts empty, but has values "
                    f"after {grid.place(0)}."
                )
        for position, name in enumerate(names):
            if name in columns and columns[name].format["type"] == "number":
                self._check_numbers(grid, name, position, columns[name].values, is_first)

    def _check_numbers(
        self, grid: Grid, name: str, position: int, values: Any, is_first: bool
    ) -> None:
        cells = grid.columns[position]
        if is_text(cells) and not is_first:
            maybe = pc.or_(pc.starts_with(cells, "0"), pc.starts_with(cells, " "))
            if matching(cells.filter(maybe), _CODE).any():
                row = int(matching(cells, _CODE).argmax())
                raise InputError(
                    f"Column {name!r} would lose the leading zero of {cells[row].as_py()!r} in "
                    f"{grid.place(row)}."
                )
        is_whole = pa.types.is_integer(values.type)
        if not is_whole or values.null_count:
            self._has_floats.add(name)
        is_large = position not in grid.parsed.marks and (
            (pc.max(pc.abs(as_floats(values))).as_py() or 0) >= EXACT_IN_FLOAT
        )
        if is_large and (
            is_whole or (is_text(cells) and not is_first and matching(cells, _LONG).any())
        ):
            self._has_long.add(name)
        if name in self._has_long & self._has_floats:
            raise InputError(
                f"Column {name!r} has whole numbers too long for floats, which its gaps or "
                "decimals would make them."
            )
