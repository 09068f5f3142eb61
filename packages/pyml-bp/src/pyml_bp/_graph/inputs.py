"""Checking the caller's data against a graph's inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, is_sparse
from pyml_array.cuda.arrays import on_gpu
from pyml_array.errors import quoted, suggestion
from pyml_array.features import Features
from pyml_bp._feeds import Feeds, whole_feed
from pyml_bp.lumps import Input, Lump, Slice
from pyml_bp.lumps._base import Domain


class Reader:
    """Reads the tables that some lumps are computed from.

    Attributes:
        inputs: Their `Input` lumps, by name.
        domains: Each with the name of its input, and the columns of that which it is about.
    """

    def __init__(self, lumps: Sequence[Lump]) -> None:
        self.inputs = {lump.name: lump for lump in lumps if isinstance(lump, Input)}
        self.domains = []
        for domain in filter(None, (lump.domain() for lump in lumps)):
            if place := _input_columns(domain.lump):
                self.domains.append((*place, domain))
            elif domain.whole:
                raise InputError(
                    f"class and row numbers must be an Input or its columns: {domain.lump!r}"
                )

    def read(self, data: Any) -> dict[str, Any]:
        """Return each input's table."""
        if not isinstance(data, Mapping):
            if len(self.inputs) > 1:
                raise InputError(f"data must be a dict with the inputs {quoted(self.inputs)}")
            data = dict.fromkeys(self.inputs, data)
        for name in self.inputs:
            if name not in data:
                raise InputError(f"data has no input {name!r}. {suggestion(name, data)}")
        tables = {name: self.table(data[name], lump) for name, lump in self.inputs.items()}
        if len({table.shape[0] for table in tables.values()}) > 1:
            sizes = ", ".join(f"{name!r} has shape {each.shape}" for name, each in tables.items())
            raise InputError(f"all inputs must have equally many rows, but {sizes}")
        return tables

    def table(self, values: Any, lump: Input, gaps: bool = False) -> Any:
        """Return one input's table. `gaps` allows NaN."""
        name = f"input {lump.name!r}"
        if not is_sparse(values) and not hasattr(values, "columns"):
            values = values if on_gpu(values) else as_array(values, name)
            if values.ndim == 1 and lump.size == 1:
                values = values[:, np.newaxis]
        table = Features(values, name, lump.columns, gaps) if len(values.shape) == 2 else None
        if table is None or table.shape[1] != lump.size:
            raise InputError(f"{name} has shape {values.shape}, but it must be (rows, {lump.size})")
        return self.checked(table, lump.name)

    def checked(self, table: Features, name: str) -> Features:
        """Return rows of an input, if the lumps that read them can take their values."""
        for own, some, domain in self.domains:
            if own == name:
                _require_domain(table, some, domain)
        return table

    def feeds(self, tables: Mapping[str, Any], dtype: np.dtype) -> Feeds:
        """Return what `read` gave as feeds."""
        return Feeds({name: whole_feed(table, None, dtype) for name, table in tables.items()})


def _input_columns(lump: Lump) -> tuple[str, slice] | None:
    source, start = lump, 0
    while isinstance(source, Slice):
        start += source.start
        source = source.inputs[0]
    return (source.name, slice(start, start + lump.size)) if isinstance(source, Input) else None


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
