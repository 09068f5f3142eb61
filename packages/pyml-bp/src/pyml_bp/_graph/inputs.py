"""Checking the caller's data against a graph's inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, is_sparse
from pyml_array.errors import quoted, suggestion
from pyml_array.features import Features
from pyml_bp.lumps import Input, Lump, Slice


class Reader:
    """Reads the tables that some lumps are computed from."""

    def __init__(self, lumps: Sequence[Lump]) -> None:
        self._inputs = {lump.name: lump for lump in lumps if isinstance(lump, Input)}
        numbered = filter(None, (lump.numbered() for lump in lumps))
        self._numbered = [(*_input_columns(lump), allowed) for lump, allowed in numbered]

    def read(self, data: Any, columns: Mapping[str, Sequence[str]]) -> dict[str, Features]:
        """Return each input's table. Of a data frame, take the `columns` known for it, by name."""
        if not isinstance(data, Mapping):
            if len(self._inputs) > 1:
                raise InputError(f"data must be a dict with the inputs {quoted(self._inputs)}")
            data = dict.fromkeys(self._inputs, data)
        tables = {
            name: _table(data, lump, columns.get(name)) for name, lump in self._inputs.items()
        }
        if len({table.shape[0] for table in tables.values()}) > 1:
            sizes = ", ".join(f"{name!r} has shape {each.shape}" for name, each in tables.items())
            raise InputError(f"all inputs must have equally many rows, but {sizes}")
        for name, some, allowed in self._numbered:
            _require_numbers(tables[name], some, allowed)
        return tables


def _input_columns(lump: Lump) -> tuple[str, slice]:
    source, start = lump, 0
    while isinstance(source, Slice):
        start += source.start
        source = source.inputs[0]
    if not isinstance(source, Input):
        raise InputError(f"class and row numbers must be an Input or some columns of one: {lump!r}")
    return source.name, slice(start, start + lump.size)


def _table(data: Mapping[str, Any], lump: Input, columns: Sequence[str] | None) -> Features:
    if lump.name not in data:
        raise InputError(f"data has no input {lump.name!r}. {suggestion(lump.name, data)}")
    values, name = data[lump.name], f"input {lump.name!r}"
    if not is_sparse(values) and not hasattr(values, "columns"):
        values = as_array(values, name)
        if values.ndim == 1 and lump.size == 1:
            values = values[:, np.newaxis]
    table = Features(values, name, columns) if len(values.shape) == 2 else None
    if table is None or table.shape[1] != lump.size:
        raise InputError(f"{name} has shape {values.shape}, but it must be (rows, {lump.size})")
    return table


def _require_numbers(table: Features, some: slice, allowed: range) -> None:
    def check(first_row: int, block: NDArray[Any]) -> None:
        numbers = block[:, some]
        wrong = (
            (numbers < allowed.start) | (numbers >= allowed.stop) | (numbers != np.rint(numbers))
        )
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(
                f"{table.name} must hold whole numbers from {allowed[0]} to {allowed[-1]:,}, "
                f"but row {first_row + row} has {numbers[row, column]:.10g}"
            )

    table.map_blocks(check)
