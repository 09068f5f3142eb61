"""The columns of a regular file: numbers where all cells are plain ones, and otherwise text."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pyml_array.memory import keep_freed_memory
from pyml_array.threads import parallel_for, threads_for
from pyml_data._reading.cells import Cells, Parsed, replaced
from pyml_data._reading.scanning import kernels
from pyml_data._reading.scanning.kernels import FLOAT, SLACK, SPAN, WHOLE, Bytes, Integers
from pyml_data._reading.scanning.number_cells import (
    FIRST_MARK,
    FRACTION,
    GAP_IN_WHOLE,
    MARKS,
    NUMBER,
    OTHER,
    SURE_POINT,
)

PIECE_BYTES = 1 << 18  # it stays in the cache, with the ends of its fields
_PIECE_BYTES_A_COLUMN = 256
_FIRST_PIECE_SHARE = 32
_SEPARATORS = ",;\t|"


class _Piece(NamedTuple):
    text: Bytes
    size: int
    origin: int


class _IrregularError(Exception):
    """Only a full CSV parser can split this text."""


def scanned(content: bytes, start: int, sep: str, width: int) -> tuple[list[Cells], Parsed] | None:
    """Split the lines from `start` on, unless some are blank or uneven, or quotes are unusual."""
    if sep not in _SEPARATORS or width < 2 or len(content) >= 2**31 - 1:
        return None
    keep_freed_memory()
    try:
        scanner = _Scanner(content, start, sep, width)
        columns, marks = scanner.columns()
    except _IrregularError:
        return None
    return columns, Parsed(marks, scanner.texts)


class _Scanner:
    def __init__(self, content: bytes, start: int, sep: str, width: int) -> None:
        self._text, self._sep, self._width = np.frombuffer(content, np.uint8), ord(sep), width
        self._pieces = list(
            _pieces(content, start, max(PIECE_BYTES, _PIECE_BYTES_A_COLUMN * width))
        )
        self._threads = threads_for(len(content), PIECE_BYTES)
        # The counts are quicker than threads take turns.
        lines = [kernels.count_lines(piece.text, piece.size) for piece in self._pieces]
        pairs = zip(lines, self._pieces, strict=True)
        if not lines or not all(0 < count * width <= piece.size for count, piece in pairs):
            raise _IrregularError
        self._tops = [0, *accumulate(lines)]

    def columns(self) -> tuple[list[Cells], dict[int, list[str]]]:
        """Return all columns, and by position the missing marks in each that became numbers."""
        positions = np.arange(self._width)
        seen = self._read(positions, np.full(self._width, WHOLE), pieces=1)[1]
        kinds = np.where(seen & NUMBER, _kinds(seen), WHOLE)
        kinds[seen & OTHER > 0] = SPAN
        columns: list[Cells] = [None] * self._width
        marks = {}
        while len(positions):  # again for those whose first rows misled
            slots, seen = self._read(positions, kinds)
            due = np.where(kinds == SPAN, SPAN, np.maximum(kinds, _kinds(seen)))
            texts = np.flatnonzero(kinds == SPAN).tolist()
            for at, cells in zip(texts, self._gathered([slots[at] for at in texts]), strict=True):
                columns[positions[at]] = cells
            for at in np.flatnonzero((due == kinds) & (kinds != SPAN)).tolist():
                position, found = int(positions[at]), int(seen[at]) // FIRST_MARK
                columns[position] = _numbers(slots[at], kinds[at] == WHOLE, has_gaps=found > 0)
                marks[position] = _marks(found)
            positions, kinds = positions[due != kinds], due[due != kinds]
        return columns, marks

    def texts(self, positions: Sequence[int]) -> list[Cells]:
        """Return these columns as they are written."""
        return self._gathered(self._read(np.array(positions), np.full(len(positions), SPAN))[0])

    def _read(
        self, positions: Integers, kinds: Integers, pieces: int | None = None
    ) -> tuple[list[Integers], Integers]:
        """Return each column's slots, and what was seen in it."""
        pieces, width, tops = pieces or len(self._pieces), self._width, self._tops
        # Numbers lie apart from spans, so that they don't keep those in memory.
        groups = [np.flatnonzero(own) for own in (kinds == SPAN, kinds != SPAN) if own.any()]
        plans = [np.column_stack([positions[own], kinds[own]]).astype(np.int64) for own in groups]
        tables = [np.empty((len(own), tops[pieces]), np.int64) for own in groups]
        findings = [np.zeros((pieces, len(own)), np.int64) for own in groups]

        def read(index: int) -> None:
            text, size, origin = self._pieces[index]
            ends = np.empty((tops[index + 1] - tops[index]) * width + SLACK, np.int32)
            if not kernels.find_ends(text, size, self._sep, width, ends):
                raise _IrregularError
            for plan, table, found in zip(plans, tables, findings, strict=True):
                kernels.fill_slots(
                    text, origin, ends, width, plan, table, tops[index], found[index]
                )

        parallel_for(pieces, read, self._threads)
        order = np.argsort(np.concatenate(groups))
        slots = [row for table in tables for row in table]
        return [slots[at] for at in order], np.bitwise_or.reduce(np.hstack(findings))[order]

    def _gathered(self, columns: list[Integers]) -> list[Cells]:
        texts: list[Cells] = [None] * len(columns)

        def gather(index: int) -> None:
            spans = columns[index]
            lengths = spans.view(np.int32)[::2]
            size, offsets = int(lengths.sum(dtype=np.int64)), np.empty(len(spans) + 1, np.int32)
            data = np.empty(size + 8, np.uint8)
            kernels.gather(self._text, spans, offsets, data)
            present = None if lengths.all() else lengths > 0
            cells = _array(pa.string(), len(spans), present, offsets, data[:size])
            texts[index] = replaced(cells, '""', '"')

        parallel_for(len(columns), gather, self._threads)
        return texts


def _pieces(content: bytes, start: int, size: int) -> Iterator[_Piece]:
    """Cut at line feeds. Only what is too near the end to have slack behind it is copied."""
    text, end = np.frombuffer(content, np.uint8), len(content)
    while end > max(start, len(content) - SLACK) and content[end - 1] in b"\r\n":
        end -= 1
    wanted = size // _FIRST_PIECE_SHARE
    while stop := content.find(b"\n", start + wanted, max(0, end - SLACK)) + 1:
        yield _Piece(text[start:], stop - start, start)
        start, wanted = stop, size
    if start < end:
        padded = content[start:end] + b"\n" + bytes(SLACK)
        yield _Piece(np.frombuffer(padded, np.uint8), end - start + 1, start)


def _kinds(seen: Integers) -> Integers:
    """Whatever calls for a closer look stays text."""
    seen = seen % FIRST_MARK
    is_float = seen == NUMBER | FRACTION | SURE_POINT
    return np.where(seen == NUMBER, WHOLE, np.where(is_float, FLOAT, SPAN))


def _marks(bits: int) -> list[str]:
    return [mark for at, mark in enumerate(MARKS if bits else ()) if mark and bits >> at & 1]


def _numbers(slots: Integers, is_whole: bool, *, has_gaps: bool) -> Cells:
    present = None
    if has_gaps:
        present = slots != GAP_IN_WHOLE if is_whole else ~np.isnan(slots.view(np.float64))
    return _array(pa.int64() if is_whole else pa.float64(), len(slots), present, slots)


def _array(kind: Any, length: int, present: Any, *parts: NDArray[Any]) -> Cells:
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [validity, *map(pa.py_buffer, parts)]
    return pa.chunked_array([pa.Array.from_buffers(kind, length, buffers)])
