"""Rows of any length, held as one column of cells."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pyml_array.memory import keep_freed_memory
from pyml_array.threads import parallel_for
from pyml_data._reading.cells import Cells, Mask, as_mask, emptied, trimmed
from pyml_data._reading.header import Row
from pyml_data._reading.source import LINE_END
from pyml_data._reading.spelling import looks_like_value

Indices = NDArray[np.int64]
_BATCH_CELLS = 1 << 19
_BLOCK_BYTES = 1 << 19


class UnevenRows:
    """The rows that are not blank.

    Attributes:
        cells: All cells, row after row.
        starts: Where each row's first cell is among them.
        widths: How many cells it has.
        reaches: The same, without the blank ones at its end.
        places: Where it stands, such as "line 12".
    """

    def __init__(self, chunks: list[Any], widths: Indices, places: list[str], sep: str) -> None:
        self._is_spaced = sep == " "
        self.cells: Cells = pa.chunked_array(chunks, pa.string())
        starts, reaches = np.cumsum(widths) - widths, widths
        bare = trimmed(self.cells)
        if bare.null_count or bare is not self.cells:
            filled = np.append(-1, np.flatnonzero(as_mask(pc.not_equal(bare, ""))))
            reaches = filled[np.searchsorted(filled, starts + widths) - 1] + 1 - starts
        kept = np.flatnonzero(reaches > 0)
        self.starts, self.widths, self.reaches = starts[kept], widths[kept], reaches[kept]
        self.places = [places[at] for at in kept.tolist()]

    def __len__(self) -> int:
        return len(self.places)

    def row(self, index: int) -> Row:
        """Return a row's cells. Spaces as separators don't part a comment from its '#'."""
        cells = self.cells.slice(self.starts[index], self.widths[index])
        row = [cell or "" for cell in cells.to_pylist()]
        if self._is_spaced and row[0] == "#" and 2 * sum(map(looks_like_value, row)) < len(row):
            row[:2] = [" ".join(row[:2])]
        return row

    def records(self, top: int = 0) -> Iterator[tuple[str, Row]]:
        """Yield the rows from `top` on, each with its place."""
        return ((self.places[index], self.row(index)) for index in range(top, len(self)))

    @cached_property
    def leads(self) -> Cells:
        """Each row's first cell."""
        return picked(self.cells, self.starts)

    def seconds(self) -> Cells:
        """Return each row's second cell, or its only one."""
        return picked(self.cells, self.starts + (self.widths > 1))


def picked(cells: Cells, chosen: Indices | Mask) -> Cells:
    """Return the cells that are marked, or that stand at these places."""
    if chosen.dtype != bool:
        if (chosen[1:] <= chosen[:-1]).any():
            return cells.take(chosen)
        # `take` would join the chunks first.
        places, chosen = chosen, np.zeros(len(cells), bool)
        chosen[places] = True
    return cells if chosen.all() else cells.filter(pa.array(chosen))


def collected(records: Iterable[tuple[str, Row]], sep: str) -> UnevenRows:
    """Take rows with their places."""
    widths, places, chunks = [], [], []
    batch: list[str] = []
    for place, row in records:
        batch += row
        widths.append(len(row))
        places.append(place)
        if len(batch) > _BATCH_CELLS:
            chunks.append(_with_nulls(pa.array(batch, pa.string())))
            batch = []
    chunks.append(_with_nulls(pa.array(batch, pa.string())))
    return UnevenRows(chunks, np.array(widths, np.int64), places, sep)


def split_unquoted(content: bytes, start: int, line: int, sep: str) -> UnevenRows:
    """Split as `csv` would from `start` on, which is on `line`. `sep` is an ASCII character."""
    bounds = [start]
    while bounds[-1] < len(content):
        found = LINE_END.search(content, bounds[-1] + _BLOCK_BYTES)
        bounds.append(found.end() if found else len(content))
    chunks: list[Any] = [None] * (len(bounds) - 1)
    widths = [np.empty(0, np.int64)] * len(bounds)

    def split(at: int) -> None:
        chunks[at], widths[at] = _split_block(content[bounds[at] : bounds[at + 1]], sep)

    keep_freed_memory()
    parallel_for(len(chunks), split)
    counts = np.concatenate(widths)
    places = [f"line {at}" for at in range(line, line + len(counts))]
    return UnevenRows(chunks, counts, places, sep)


def _split_block(block: bytes, sep: str) -> tuple[Any, Indices]:
    """Return the cells of whole lines, and how many each line has."""
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not block.endswith(b"\n"):
        block += b"\n"
    if sep == " ":
        block = "\n".join(map(str.strip, block.decode().split("\n"))).encode()
        while b"  " in block:
            block = block.replace(b"  ", b" ")
    codes = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero((codes == ord(sep)) | (codes == ord("\n")))
    offsets = pa.py_buffer(np.append(0, ends + 1).astype(np.int32))
    cells = pa.StringArray.from_buffers(len(ends), offsets, pa.py_buffer(block))
    cells = pc.ascii_rtrim(cells, sep + "\n")
    if sep != " " and b" " in block:
        cells = pc.ascii_ltrim(cells, " ")
    return _with_nulls(cells), np.diff(np.flatnonzero(codes[ends] == ord("\n")), prepend=-1)


def _with_nulls(cells: Any) -> Any:
    return emptied(cells, np.asarray(pc.binary_length(cells)) == 0)
