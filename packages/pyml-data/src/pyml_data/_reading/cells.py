"""A table before it is typed, and operations on a whole column of its cells."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_data._reading.notes import shown
from pyml_data._reading.spelling import PADDING, in_ascii, tidied

# An Arrow chunked array in which an empty cell is null. It holds text, unless its values
# were stored with a type, as in Parquet, or are `Parsed`.
Cells: TypeAlias = Any
Mask: TypeAlias = NDArray[np.bool_]

_SAMPLE_SIZE = 128


class Parsed(NamedTuple):
    """The columns of a text file that became numbers while it was split.

    Their cells are plain numbers that can mean nothing else, or missing marks.

    Attributes:
        marks: By position, those that each of them held.
        texts: Returns the cells of some of them as they are written.
    """

    marks: dict[int, list[str]]
    texts: Callable[[Sequence[int]], list[Cells]]


NONE_PARSED = Parsed({}, lambda _: [])


@dataclass(frozen=True)
class Column:
    """The cells under one name.

    `stored_numbers` marks those that a workbook holds as numbers: no number style applies to them.
    `parsed_marks` is None unless the column is `Parsed`.
    """

    name: str
    cells: Cells
    place: Callable[[int], str]
    stored_numbers: Mask | None = None
    parsed_marks: list[str] | None = None

    def error(self, row: int, problem: str) -> InputError:
        value = shown(str(self.cells[row].as_py()))
        return InputError(f"Column {self.name!r}, {self.place(row)}: {value} {problem}")


@dataclass(frozen=True)
class Grid:
    """The rows below the header. `place` says where a row stands in the file, as 'line 12'."""

    header: list[str]
    columns: list[Cells]
    place: Callable[[int], str]
    stored_numbers: Mask | None = None  # shape (rows, columns)
    separator: str = ""
    parsed: Parsed = NONE_PARSED

    def __len__(self) -> int:
        return len(self.columns[0])

    def row(self, index: int) -> list[str]:
        values = (column[index].as_py() for column in self.columns)
        return ["" if value is None else tidied(str(value)) for value in values]

    def as_written(self, positions: Iterable[int] | None = None) -> Self:
        """Return the grid with text in these of its parsed columns, or in all."""
        marks, columns = dict(self.parsed.marks), list(self.columns)
        wanted = [at for at in (marks if positions is None else positions) if at in marks]
        if not wanted:
            return self
        for position, cells in zip(wanted, self.parsed.texts(wanted), strict=True):
            columns[position] = cells
            del marks[position]
        return replace(self, columns=columns, parsed=self.parsed._replace(marks=marks))

    def with_copies(self, positions: Iterable[int]) -> Self:
        """Parsed columns share one array. Copied, a few of them don't keep the others in memory."""
        columns = list(self.columns)
        for position in positions:
            columns[position] = pa.chunked_array([pa.concat_arrays(columns[position].chunks)])
        return replace(self, columns=columns)

    def without_rows(self, rows: Sequence[int] | NDArray[np.intp]) -> Self:
        if not len(rows):
            return self
        keep = np.ones(len(self), dtype=bool)
        keep[rows] = False
        kept, chosen, place = np.flatnonzero(keep), pa.array(keep), self.place
        return replace(
            self,
            columns=[column.filter(chosen) for column in self.as_written().columns],
            place=lambda row: place(int(kept[row])),
            parsed=NONE_PARSED,
            stored_numbers=None if self.stored_numbers is None else self.stored_numbers[keep],
        )

    def column(self, position: int, name: str) -> Column:
        stored = None if self.stored_numbers is None else self.stored_numbers[:, position]
        marks = self.parsed.marks.get(position)
        return Column(name, self.columns[position], self.place, stored, marks)


def as_columns(batches: Iterable[list[list[str]]], width: int) -> list[Cells]:
    """Turn batches of rows into columns."""
    chunks: list[list[Any]] = [[] for _ in range(width)]
    for rows in batches:
        for column, cells in zip(chunks, zip(*rows, strict=True), strict=False):
            column.append(pa.array([cell or None for cell in cells], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type))


def is_stored_number(cells: Cells) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def is_stored_date(cells: Cells) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def is_ascii(cells: Cells) -> bool:
    """Rule other characters out. Those of an emptied cell may still count."""
    return all(_memory(chunk).min(initial=0) >= 0 for chunk in cells.chunks)


def trimmed(cells: Cells) -> Cells:
    return pc.utf8_trim(cells, PADDING) if any(map(_may_be_padded, cells.chunks)) else cells


def _may_be_padded(chunk: Any) -> bool:
    # As signed bytes, spaces, control characters and all that is not ASCII come below '!'.
    if (text := _memory(chunk)).min(initial=127) > ord(" "):
        return False
    bounds = np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1, 4 * chunk.offset)
    # The bytes on either side of each bound are the cells' first and last.
    return any(text.take(ends, mode="clip").min() <= ord(" ") for ends in (bounds, bounds - 1))


def may_hold(cells: Cells, character: str) -> bool:
    """Rule an ASCII character out, many times faster than a search cell by cell."""
    texts = (text.view(f"S{len(text)}") for text in map(_memory, cells.chunks) if len(text))
    return any(np.strings.find(text, character.encode())[0] >= 0 for text in texts)


def replaced(cells: Cells, old: str, new: str) -> Cells:
    """Replace ASCII text, without a copy if there is none."""
    return pc.replace_substring(cells, old, new) if may_hold(cells, old[0]) else cells


def _memory(chunk: Any) -> NDArray[np.int8]:
    return np.frombuffer(chunk.buffers()[2] or b"", np.int8)


def as_mask(flags: Any) -> Mask:
    return np.asarray(flags.fill_null(False) if flags.null_count else flags, dtype=bool)


def filled(cells: Cells) -> Mask:
    return as_mask(pc.is_valid(cells))


def matching(cells: Cells, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(cells, pattern))


def literal(text: str) -> str:
    """Escape text for Arrow's patterns, which refuse some of what `re.escape` writes."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def among(cells: Cells, values: Iterable[str]) -> Mask:
    return as_mask(pc.is_in(cells, pa.array(list(values), pa.string())))


def emptied(cells: Cells, where: Mask) -> Cells:
    return pc.if_else(pa.array(where), pa.scalar(None, cells.type), cells) if where.any() else cells


def first(where: Mask) -> int:
    return int(where.argmax())


def distinct(cells: Cells) -> tuple[Any, NDArray[np.intp]]:
    """Return the distinct values, and each cell's position among them: -1 if it is empty."""
    encoded = pc.dictionary_encode(cells).combine_chunks()
    return encoded.dictionary, np.asarray(encoded.indices.fill_null(-1), dtype=np.intp)


def rewritten(cells: Cells, rewrite: Callable[[str], str]) -> Cells:
    """Apply a Python function, once for each distinct value."""
    values = pc.unique(cells).drop_null()
    before = values.to_pylist()
    after = [rewrite(value) for value in before]
    if after == before:
        return cells
    return pc.take(pa.array(after, pa.string()), pc.index_in(cells, values))


def with_ascii_forms(cells: Cells) -> Cells:
    return cells if is_ascii(cells) else rewritten(cells, in_ascii)


def opening(cells: Cells, count: int = 16) -> list[str]:
    """Return the filled cells among the first few."""
    return [cell for cell in cells.slice(0, count).to_pylist() if cell is not None]


def sample(cells: Cells) -> list[str]:
    """Return filled cells from all over a column, the same ones on every run."""
    if cells.null_count * 2 > len(cells):
        cells = cells.drop_null()
    if len(cells) <= _SAMPLE_SIZE:
        return opening(cells, _SAMPLE_SIZE)
    rows = _sampled_rows(len(cells))
    if getattr(cells, "num_chunks", 1) == 1:
        chosen = cells.take(rows).to_pylist()
    else:  # `take` would join the chunks first
        chosen = [cells[row].as_py() for row in rows.to_pylist()]
    return [cell for cell in chosen if cell is not None]


@lru_cache(4)
def _sampled_rows(count: int) -> Any:
    return pa.array(random.Random(0).sample(range(count), _SAMPLE_SIZE))
