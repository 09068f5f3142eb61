"""The distance of one pair, of any length, in memory that is linear in it.

The pattern is taken in stripes of one word. The text keeps the carries from each to the next.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import advance, unpacked, widened
from pyml_array.progress import progress
from pyml_nlp._strings.packing import Packed
from pyml_nlp._strings.recurrences import lcs_step, levenshtein_step
from pyml_nlp._strings.words import Words, equal_lanes, filled, lane_sum, ones, read, top_bit, write

CELLS_PER_CALL = 2**32  # some hundredths of a second
_STRIPE = 16 * max(VECTOR_BYTES, 32)
_NARROW, _WIDE = Words(64, 1), Words(64, _STRIPE // 64, joined=True)
_ROW_LENGTH = 64
_HALF_ROW, _ROW = Words(32, _ROW_LENGTH // 2), Words(32, _ROW_LENGTH)  # of characters
PADDING = " " * _ROW_LENGTH  # for reading a whole row at the end of a text
# Up to this many rows, comparing characters is quicker than a table of their matches.
_MOST_COMPARED = 384 if VECTOR_BYTES >= 64 else 2 * VECTOR_BYTES
_WIDE_FROM = 321  # rows; a wide step takes as long as five narrow ones
# A table begins with hash slots, each a code point above the number of its row. Then come the
# slots in use, and the rows: no match, the bits in use, and each character's matches.
_SLOTS, _ROW_BITS = 2 * _STRIPE, 11
_USED, _FIRST_CHARACTER = 1, 2


def long_distance(a: NDArray[np.uint32], b: NDArray[np.uint32], lcs: bool) -> int:
    """Return the distance, going back to Python often enough for Ctrl-C."""
    pattern, text = (a, b) if len(a) <= len(b) else (b, a)
    skipped, rows, columns = _without_common_ends(pattern, len(pattern), text, len(text))
    pattern, text = pattern[skipped:][:rows], text[skipped:][:columns]
    step = _STRIPE * max(1, CELLS_PER_CALL // (_STRIPE * max(columns, 1)))
    distance, carries, table = columns, np.zeros(columns, np.uint8), _new_table(rows)
    with progress(rows, "comparing", "characters") as advanced:
        for start in range(0, rows, step):
            part = pattern[start : start + step]
            distance += _some_stripes(part, text, carries, table, lcs)
            advanced(len(part))
    return distance


@kernel
def short_distance(data: bytes, cut: int, lcs: bool) -> int:
    """Return the distance of the first `cut` characters to the next, in UTF-32 with `PADDING`."""
    codes = np.frombuffer(data, np.uint32)
    a, b, rest = advance(codes, 1), advance(codes, 1 + cut), len(codes) - 1 - cut - _ROW_LENGTH
    rows, columns = max(cut, rest), min(cut, rest)
    pattern, text = (a, b) if cut == rows else (b, a)
    if rows <= min(_ROW_LENGTH, _MOST_COMPARED):
        return _one_word(_ROW, pattern, rows, text, columns, lcs)
    carries, table = np.empty(rows, np.uint8), _new_table(columns)
    return _distance(pattern, rows, text, columns, carries, table, lcs)


@kernel
def short_distances(a: Packed, b: Packed, lcs: bool, distances: NDArray[np.int32]) -> None:
    """Compare each string of `a` with the one in the same place of `b`."""
    longest, left, right = 0, unpacked(a), unpacked(b)
    for i in range(len(distances)):
        longest = max(longest, left.lengths[i], right.lengths[i])
    carries, table = np.empty(longest, np.uint8), _new_table(longest)
    for i in range(len(distances)):
        first, second = advance(left.codes, left.starts[i]), advance(right.codes, right.starts[i])
        lengths = widened(left.lengths[i]), widened(right.lengths[i])
        room = min(len(a.codes) - left.starts[i], len(b.codes) - right.starts[i])
        rows, columns = max(lengths), min(lengths)
        pattern, text = (first, second) if lengths[0] == rows else (second, first)
        if rows > _MOST_COMPARED or room < rows + _ROW_LENGTH:
            distances[i] = _distance(first, lengths[0], second, lengths[1], carries, table, lcs)
            continue
        skipped, columns, rows = _without_common_ends(text, columns, pattern, rows)
        pattern, text = advance(pattern, skipped), advance(text, skipped)
        if rows > 64:
            distances[i] = _two_words(pattern, rows, text, columns, advance(carries, 0), lcs)
        elif rows > 32:
            distances[i] = _one_word(_ROW, pattern, rows, text, columns, lcs)
        else:
            distances[i] = _one_word(_HALF_ROW, pattern, rows, text, columns, lcs)


@inlined
def _one_word(kind: Any, pattern: Any, rows: int, text: Any, columns: int, lcs: bool) -> int:
    """A pattern in registers gives its matches by a comparison, so it needs no table.

    What is read past its end does no harm, since no row depends on a later one.
    """
    none, every, held = filled(_NARROW, 0), filled(_NARROW, -1), read(kind, pattern, 0)
    rises, falls = every, none
    if lcs:
        for column in range(columns):
            rises = lcs_step(_matches(kind, held, text[column]), rises, none)[0]
    else:
        for column in range(columns):
            found = _matches(kind, held, text[column])
            rises, falls, _, _ = levenshtein_step(found, rises, falls, every, none)
    return columns + _added(rises, falls, rows, lcs)


@inlined
def _two_words(pattern: Any, rows: int, text: Any, columns: int, carries: Any, lcs: bool) -> int:
    """Like `_one_word`, in stripes. The two words of one hide each other's latency."""
    none, every, distance = filled(_NARROW, 0), filled(_NARROW, -1), columns
    for column in range(columns):
        carries[column] = 0
    for start in range(0, rows, 128):
        upper, lower = read(_ROW, pattern, start), read(_ROW, pattern, min(start + 64, rows))
        rises, falls, low_rises, low_falls = every, none, every, none
        for column in range(columns):
            found, below = _matches(_ROW, upper, text[column]), _matches(_ROW, lower, text[column])
            carry = widened(carries[column])
            if lcs:
                rises, out = lcs_step(found, rises, filled(_NARROW, -carry))
                low_rises, out = lcs_step(below, low_rises, out)
                carries[column] = top_bit(out)
            else:
                rise, fall = filled(_NARROW, (carry & 1) - 1), filled(_NARROW, -(carry >> 1))
                rises, falls, rise, fall = levenshtein_step(found, rises, falls, rise, fall)
                low_rises, low_falls, rise, fall = levenshtein_step(
                    below, low_rises, low_falls, rise, fall
                )
                carries[column] = 1 - top_bit(rise) + 2 * top_bit(fall)
        distance += _added(rises, falls, rows - start, lcs)
        distance += _added(low_rises, low_falls, max(rows - start - 64, 0), lcs)
    return distance


@inlined
def _matches(kind: Any, held: Any, code: int) -> Any:
    return filled(_NARROW, equal_lanes(held, filled(kind, code)))


@inlined
def _added(rises: Any, falls: Any, rows: int, lcs: bool) -> int:
    """Return how much the first `rows` of a word add to the distance."""
    used = filled(_NARROW, (1 << rows) - 1 if rows < 64 else -1)
    return int(lane_sum(ones(rises & used) - ones((~rises if lcs else falls) & used)))


@subroutine
def _new_table(longest: int) -> NDArray[np.uint32]:
    rows = _FIRST_CHARACTER + min(longest, _STRIPE)
    table = np.empty(
        _SLOTS + _STRIPE + rows * (_STRIPE // 32 if longest >= _WIDE_FROM else 2), np.uint32
    )
    for slot in range(_SLOTS):
        table[slot] = 0
    return table


@subroutine
def _distance(a: Any, rows: int, b: Any, columns: int, carries: Any, table: Any, lcs: bool) -> int:
    """`carries` and `table` come as arrays, so that they live until this returns."""
    if rows > columns:
        a, rows, b, columns = b, columns, a, rows
    skipped, rows, columns = _without_common_ends(a, rows, b, columns)
    for column in range(columns):
        carries[column] = 0
    text = advance(b, skipped), advance(carries, 0), columns
    return columns + _stripes(advance(a, skipped), rows, text, table, lcs)


@kernel
def _without_common_ends(a: Any, shorter: int, b: Any, longer: int) -> tuple[int, int, int]:
    """Return the length of the common start, and what is left of each length."""
    start, end = 0, 0
    while start < shorter and a[start] == b[start]:
        start += 1
    while start + end < shorter and a[shorter - 1 - end] == b[longer - 1 - end]:
        end += 1
    return start, shorter - start - end, longer - start - end


@kernel
def _some_stripes(pattern: Any, text: Any, carries: Any, table: Any, lcs: bool) -> int:
    columns = advance(text, 0), advance(carries, 0), len(text)
    return _stripes(advance(pattern, 0), len(pattern), columns, table, lcs)


@subroutine
def _stripes(pattern: Any, rows: int, columns: Any, table: Any, lcs: bool) -> int:
    """Return how much these rows add to the distance."""
    added = 0
    while rows:
        if rows < _WIDE_FROM:
            height = min(rows, 64)
            added += _stripe(_NARROW, 2, pattern, height, columns, advance(table, 0), lcs)
        else:
            height = min(rows, _STRIPE)
            added += _stripe(_WIDE, _STRIPE // 32, pattern, height, columns, advance(table, 0), lcs)
        pattern, rows = advance(pattern, height), rows - height
    return added


@inlined
def _stripe(
    kind: Any, size: int, pattern: Any, height: int, columns: Any, table: Any, lcs: bool
) -> int:
    text, carries, width = columns
    taken, matches = advance(table, _SLOTS), advance(table, _SLOTS + _STRIPE)
    none, every, letters = filled(kind, 0), filled(kind, -1), 0
    write(matches, 0, none)
    write(matches, _USED * size, none)
    for row in range(height):
        # Without a branch, since whether a character is new can't be predicted.
        slot, fresh = _slot(table, pattern[row]), _FIRST_CHARACTER + letters
        write(matches, fresh * size, none)
        taken[letters], entry = slot, widened(table[slot])
        letters += entry == 0
        entry = entry if entry else widened(pattern[row]) << _ROW_BITS | fresh
        table[slot] = entry
        matches[(entry & (2**_ROW_BITS - 1)) * size + (row >> 5)] |= 1 << (row & 31)
    for row in range(0, height, 32):
        matches[_USED * size + (row >> 5)] = (1 << min(height - row, 32)) - 1
    rises, falls = every, none
    for column in range(width):
        entry, carry = widened(table[_slot(table, text[column])]), widened(carries[column])
        found = read(kind, matches, (entry & (2**_ROW_BITS - 1)) * size)
        if lcs:
            rises, out = lcs_step(found, rises, filled(kind, -carry))
            carries[column] = top_bit(out)
        else:
            rise, fall = filled(kind, (carry & 1) - 1), filled(kind, -(carry >> 1))
            rises, falls, rise, fall = levenshtein_step(found, rises, falls, rise, fall)
            carries[column] = 1 - top_bit(rise) + 2 * top_bit(fall)
    for letter in range(letters):
        table[taken[letter]] = 0
    # A row adds 1 to the LCS distance, unless it lengthens the subsequence and so takes 1 off.
    falls, used = ~rises if lcs else falls, read(kind, matches, _USED * size)
    return int(lane_sum(ones(rises & used) - ones(falls & used)))


@inlined
def _slot(slots: Any, code: int) -> int:
    """Return the slot that holds a character, or else the free one where it belongs."""
    slot: int = widened(code) & (_SLOTS - 1)
    while widened(slots[slot]) * ((widened(slots[slot]) >> _ROW_BITS) - widened(code)):
        slot = (slot + 101) & (_SLOTS - 1)  # a script's letters are neighbours, so jump past them
    return slot
