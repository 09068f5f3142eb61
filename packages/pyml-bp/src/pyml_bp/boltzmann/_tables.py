"""Checking the caller's data against a machine's chunks."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, as_floats, is_sparse
from pyml_array.errors import suggestion
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_bp._graph.inputs import Reader
from pyml_bp.boltzmann._wiring import IMPORTANCE, START, Wiring
from pyml_bp.boltzmann.chunks import Chunk, Conditioning, Grouped, Label, Temporal
from pyml_bp.lumps import Input

_ONE_BLOCK = 2**17  # cells


class Form(NamedTuple):
    """All that a plan must know of the data: its tables, those with gaps, and implied scales."""

    names: frozenset[str]
    gappy: frozenset[str] = frozenset()
    implied: frozenset[str] = frozenset()


class Table(NamedTuple):
    """Checked rows. As a part of data, it is not checked again."""

    features: Features
    has_gaps: bool = False
    least: float = np.nan
    most: float = np.nan
    is_implied: bool = False


class Tables(dict[str, Table]):
    """Tables of equally many rows, by name."""

    @property
    def rows(self) -> int:
        return next(iter(self.values())).features.shape[0]

    @property
    def form(self) -> Form:
        gappy = frozenset([name for name in self if self[name].has_gaps])
        return Form(frozenset(self), gappy, frozenset([x for x in self if self[x].is_implied]))

    def fill(self, name: str, values: NDArray[Any]) -> None:
        """Add values that need no check."""
        self[name] = Table(Features(values.reshape(len(values), -1), name))


def scale_name(chunk: Chunk) -> str | None:
    """Return the name of the table that holds a chunk's scale, if each instance has its own."""
    return f"{chunk.name}.scale" if isinstance(chunk, Grouped) and chunk.scale is None else None


def table_sizes(wiring: Wiring) -> dict[str, int]:
    """Return the width of each table that a machine can take."""
    columns = IMPORTANCE, START, *filter(None, map(scale_name, wiring.free))
    return {name: chunk.size for name, chunk in wiring.chunks.items()} | dict.fromkeys(columns, 1)


def as_mapping(wiring: Wiring, data: Any) -> Mapping[str, Any]:
    """Return data by name. A table alone is the first visible chunk's."""
    return data if isinstance(data, Mapping) else {wiring.visible[0].name: data}


def read(wiring: Wiring, inputs: Mapping[str, Input], data: Any, is_strict: bool = True) -> Tables:
    """Return the checked tables, and any scales that they imply.

    Unless it `is_strict`, values may lie outside their chunk's bounds.
    """
    tables, chunks = Tables(), wiring.chunks
    for name, values in as_mapping(wiring, data).items():
        if name not in chunks and name not in (known := table_sizes(wiring)):
            raise InputError(f"the machine has no chunk {name!r}. {suggestion(name, known)}")
        is_read = isinstance(values, Table)
        tables[name] = (
            values if is_read else _table(values, inputs[name], chunks.get(name), is_strict)
        )
    if not tables:
        raise InputError(f"data must have a table, such as {next(iter(chunks))!r}")
    if len({each.features.shape[0] for each in tables.values()}) > 1:
        sizes = ", ".join(f"{name!r} has {x.features.shape[0]:,}" for name, x in tables.items())
        raise InputError(f"all tables must have equally many rows, but {sizes}")
    for name, chunk in chunks.items():
        if (scale := scale_name(chunk)) and scale not in tables and name in tables:
            totals = _group_totals(tables[name].features, chunk).reshape(-1, 1)
            tables[scale] = Table(Features(totals, scale), is_implied=True)
    return tables


def restore_totals(means: NDArray[Any], data: Features) -> None:
    """Rescale each row of means, so that the units which `data` has get the sum they have there."""

    def rescale(start: int, block: NDArray[Any]) -> None:
        own = means[start : start + len(block)]
        held = np.sum(own, 1, np.float64, keepdims=True, where=~np.isnan(block))
        own *= np.nansum(block, 1, np.float64, keepdims=True) / np.where(held == 0, np.inf, held)

    data.map_blocks(rescale)


def require_givens(wiring: Wiring, tables: Tables) -> None:
    """Raise unless the tables hold all that is never inferred."""
    names = [each.name for each in wiring.given if not isinstance(each, Temporal)]
    for name in (*names, *filter(None, map(scale_name, wiring.free))):
        if name not in tables:
            raise InputError(f"data has no {name!r}, which the machine can't infer")


def _table(values: Any, lump: Input, chunk: Chunk | None, is_strict: bool) -> Table:
    if isinstance(chunk, Label):
        values = _one_hot(values, chunk)
    gaps = chunk is not None and not isinstance(chunk, Conditioning)
    features: Features = Reader(()).table(values, lump, gaps)
    low, high = (0, np.inf) if chunk is None else chunk.bounds if is_strict else Chunk.bounds

    def refuse(first_row: int, block: NDArray[Any]) -> None:
        for row, column in np.argwhere((block < low) | (block > high))[:1]:
            raise InputError(
                f"{features.name} must hold numbers from {low:g} to {high:g}, but row "
                f"{first_row + row} has {block[row, column]:.10g}"
                + ". Scale it, or use a Gaussian chunk"
                * gaps
            )

    table = scanned(features)
    if table.least < low or table.most > high:
        features.map_blocks(refuse)
    return table


def scanned(features: Features) -> Table:
    """Return the rows with the range of their values, and whether they have gaps."""

    def scan(_: int, block: NDArray[Any]) -> tuple[bool, float, float]:
        if math.isnan(least := block.min()):
            return True, np.fmin.reduce(block, None), np.fmax.reduce(block, None)
        return False, float(least), float(block.max())

    if features.sparse is None and math.prod(features.shape) <= _ONE_BLOCK:
        return Table(features, *scan(0, features.block(0, features.shape[0])))
    if features.sparse is None:
        gaps, least, most = zip(*features.map_blocks(scan), strict=True)
    else:
        gaps, least, most = zip(scan(0, np.append(features.sparse.data, 0)), strict=True)
    return Table(features, any(gaps), np.fmin.reduce(least), np.fmax.reduce(most))


def _one_hot(values: Any, chunk: Label) -> Any:
    name = f"input {chunk.name!r}"
    if is_sparse(values) or (array := as_array(values, name)).shape[1:] not in ((), (1,)):
        return values
    numbers = as_floats(array.reshape(-1, 1), name, gaps=True)
    for row in np.flatnonzero((numbers < 0) | (numbers >= chunk.size) | (numbers % 1 > 0))[:1]:
        raise InputError(
            f"{name} must hold class numbers from 0 to {chunk.size - 1}, but row {row} has "
            f"{numbers[row, 0]:.10g}"
        )
    require_memory(5 * numbers.size * chunk.size, f"a column for each class of {name}", "")
    table = (numbers == np.arange(chunk.size)).astype(np.float32)
    table[np.isnan(numbers[:, 0])] = np.nan
    return table


def _group_totals(features: Features, chunk: Any) -> NDArray[Any]:
    if features.sparse is not None and not np.isnan(features.sparse.data).any():
        sums = features.sparse.sum(axis=1, dtype=np.float64)
    else:
        sums = np.concatenate(features.map_blocks(lambda _, x: np.nansum(x, 1, np.float64)))
    return np.asarray(sums * (chunk.group / chunk.size))
