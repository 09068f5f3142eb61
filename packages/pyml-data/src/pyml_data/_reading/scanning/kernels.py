"""Reading a piece of whole lines: first where each field ends, and then column by column.

The cells of a column don't wait for each other then, and take the same branches. Each `text` is
readable for `SLACK` bytes past its `size`, and ends with a line feed.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.bits import count_ones, lowest_one
from pyml_array.machine.pointers import Pointer, advance
from pyml_data._reading.scanning.decimals import U
from pyml_data._reading.scanning.number_cells import LONGEST_SHORT, OTHER, read_any, read_short
from pyml_data._reading.scanning.words import STRETCH, first_bits, places_of, put_word, word_at

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

SLACK = STRETCH + 1
# What a column's slots hold: int64, float64, or a cell's start in the upper half and its length.
WHOLE, FLOAT, SPAN = range(3)
_FEED, _RETURN, _QUOTE = b'\n\r"'


@kernel
def count_lines(text: Bytes, size: int) -> int:
    """Return the number of line feeds, or -1 if a carriage return stands without one."""
    lines, lone = 0, U(0)
    for at in range(0, size, STRETCH):
        lines += count_ones(places_of(text, at, _FEED) & first_bits(size - at))
        lone |= (
            places_of(text, at, _RETURN) & ~places_of(text, at + 1, _FEED) & first_bits(size - at)
        )
    return -1 if lone else lines


@kernel
def find_ends(text: Bytes, size: int, sep: int, width: int, ends: NDArray[np.int32]) -> bool:
    """Write -1 and then where each field ends, and tell whether the piece is regular.

    It is if each line has `width` fields, and quotes only enclose a field or are doubled in one.
    `ends` has that many places for each line, and `SLACK` more.
    """
    wanted, found, out = len(ends) - SLACK, 0, advance(ends, 1)
    ends[0], one, last = -1, U(1), U(STRETCH - 1)
    is_open, after_edge, after_closing, stray = U(0), one, U(0), U(0)
    for at in range(0, size, STRETCH):
        used = first_bits(size - at)
        breaks = (places_of(text, at, sep) | places_of(text, at, _FEED)) & used
        quotes = places_of(text, at, _QUOTE) & used
        edges = breaks | quotes | places_of(text, at, _RETURN)
        inside = quotes ^ is_open
        if quotes | is_open:
            for step in (1, 2, 4, 8, 16, 32):
                inside ^= inside << U(step)
        closing = quotes & ~inside
        stray |= quotes & inside & ~(edges << one | after_edge)
        stray |= (closing << one | after_closing) & ~edges
        is_open, after_edge, after_closing = inside >> last, edges >> last, closing >> last
        breaks &= ~inside
        while breaks:
            out[found] = at + lowest_one(breaks)
            found, breaks = found + 1, breaks & breaks - one
        if found > wanted:
            return False
    if stray or found < wanted:
        return False
    feeds = 0
    for field in range(width - 1, wanted, width):
        feeds += text[U(out[field])] == _FEED
    return feeds * width == wanted


@kernel
def fill_slots(
    text: Bytes,
    origin: int,
    ends: NDArray[np.int32],
    width: int,
    plan: Integers,
    slots: Integers,
    top: int,
    seen: Integers,
) -> None:
    """Read a column into each row of `slots` from `top` on, and note what it holds in `seen`.

    `plan` has each one's position and kind. The piece starts at `origin` in the file.
    """
    rows, cells = (len(ends) - SLACK) // width, advance(text, 0)
    words, found = np.empty((2, rows), U), np.empty(rows, np.int64)
    for index in range(len(plan)):
        before, out = advance(ends, plan[index, 0]), advance(slots, index * slots.shape[1] + top)
        if plan[index, 1] == SPAN:
            for row in range(rows):
                start, stop = _cell(cells, before, row * width)
                out[row] = origin + start << 32 | stop - start
        else:
            is_whole = plan[index, 1] == WHOLE
            seen[index] = _read_numbers(cells, before, width, is_whole, words, found, out)


@kernel
def gather(text: Bytes, spans: Integers, offsets: NDArray[np.int32], out: Bytes) -> None:
    """Copy cells behind each other, as Arrow holds text. `out` has a word to spare."""
    at = offsets[0] = 0
    for row in range(len(spans)):
        start, length = spans[row] >> 32, spans[row] & 0xFFFFFFFF
        if start + length + 8 > len(text):
            for step in range(length):
                out[at + step] = text[start + step]
        else:
            put_word(out, at, word_at(text, start))
            for step in range(8, length, 8):
                put_word(out, at + step, word_at(text, start + step))
        at += length
        offsets[row + 1] = at


@inlined
def _cell(text: Pointer, ends: Pointer, before: int) -> tuple[int, int]:
    """Return the bounds of a field, without its quotes and a line's carriage return."""
    start, stop = ends[before] + 1, ends[before + 1] + 0
    stop -= text[max(stop - 1, 0)] == _RETURN
    is_quoted = text[start] == _QUOTE
    return start + is_quoted, stop - is_quoted


@subroutine
def _read_numbers(
    text: Pointer,
    ends: Pointer,
    width: int,
    is_whole: bool,
    words: NDArray[Any],
    found: Integers,
    out: Pointer,
) -> int:
    """Return what the cells were found to be. The first that is `OTHER` ends the work."""
    seen, left, found[:] = 0, len(found), 0
    if ends[1] - ends[0] <= LONGEST_SHORT:
        for row in range(len(found)):
            start, stop = _cell(text, ends, row * width)
            words[0, row], words[1, row] = word_at(text, start), word_at(text, max(stop - 8, 0))
            found[row] = (stop - start) * (stop >= 8)
        read_short(words, found, is_whole, out)
        for row in range(len(found)):
            seen, left = seen | found[row], left - (found[row] > 0)
    for row in range(len(found) if left else 0):
        if not found[row]:
            start, stop = _cell(text, ends, row * width)
            out[row], kind = read_any(text, start, stop, is_whole)
            if kind == OTHER:
                return OTHER
            seen |= kind
    return seen
