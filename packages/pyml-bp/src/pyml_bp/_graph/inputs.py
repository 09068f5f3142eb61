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
from pyml_bp.lumps._base import Domain


class Reader:
    """Reads the tables that some lumps are computed from."""

    def __init__(self, lumps: Sequence[Lump]) -> None:
        self._inputs = {lump.name: lump for lump in lumps if isinstance(lump, Input)}
        self._domains = []
        for domain in filter(None, (lump.domain() for lump in lumps)):
            if place := _input_columns(domain.lump):
                self._domains.append((*place, domain))
            elif domain.whole:
                raise InputError(
                    f"class and row numbers must be an Input or its columns: {domain.lump!r}"
                )

    def read(self, data: Any) -> dict[str, Features]:
        """Return each input's table."""
        if not isinstance(data, Mapping):
            if len(self._inputs) > 1:
                raise InputError(f"data must be a dict with the inputs {quoted(self._inputs)}")
            data = dict.fromkeys(self._inputs, data)
        tables = {name: _table(data, lump) for name, lump in self._inputs.items()}
        if len({table.shape[0] for table in tables.values()}) > 1:
            sizes = ", ".join(f"{name!r} has shape {each.shape}" for name, each in tables.items())
            raise InputError(f"all inputs must have equally many rows, but {sizes}")
        for name, some, domain in self._domains:
            _require_domain(tables[name], some, domain)
        return tables


def _input_columns(lump: Lump) -> tuple[str, slice] | None:
    source, start = lump, 0
    while isinstance(source, Slice):
        start += source.start
        source = source.inputs[0]
    return (source.name, slice(start, start + lump.size)) if isinstance(source, Input) else None


def _table(data: Mapping[str, Any], lump: Input) -> Features:
    if lump.name not in data:
        raise InputError(f"data has no input {lump.name!r}. {suggestion(lump.name, data)}")
    values, name = data[lump.name], f"input {lump.name!r}"
    if not is_sparse(values) and not hasattr(values, "columns"):
        values = as_array(values, name)
        if values.ndim == 1 and lump.size == 1:
            values = values[:, np.newaxis]
    table = Features(values, name, lump.columns) if len(values.shape) == 2 else None
    if table is None or table.shape[1] != lump.size:
        raise InputError(f"{name} has shape {values.shape}, but it must be (rows, {lump.size})")
    return table


def _require_domain(table: Features, some: slice, domain: Domain) -> None:
    def outside(values: NDArray[Any]) -> NDArray[np.bool_]:
        wrong = (values < domain.low) | (values > domain.high)
        return np.asarray(wrong | (values != np.rint(values)) if domain.whole else wrong)

    def check(first_row: int, block: NDArray[Any]) -> None:
        if (wrong := outside(values := block[:, some])).any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(
                f"{table.name} must hold {'whole ' * domain.whole}numbers from {domain.low} to "
                f"{domain.high:,}, but row {first_row + row} has {values[row, column]:.10g}"
                + domain.hint
            )

    if table.sparse is None or outside(table.sparse.data).any():
        table.map_blocks(check)
