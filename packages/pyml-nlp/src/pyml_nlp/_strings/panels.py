"""Distances from texts to a *panel* of patterns, each pattern in a lane of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.host import VECTOR_BYTES
from pyml_array.machine.pointers import advance, unpacked, widened
from pyml_array.memory import aligned_zeros
from pyml_nlp._strings.packing import Packed
from pyml_nlp._strings.recurrences import lcs_step, levenshtein_step
from pyml_nlp._strings.words import Words, filled, ones, read, write

BITS = 32
LANES = 4 * VECTOR_BYTES * 8 // BITS  # four registers, to hide the latency of a step
UNBOUNDED = 2**62, 0.0
_TOO_FAR = 2**31 - 1
_PANEL = Words(BITS, LANES)
# The rows of a panel's table: no match, the bits in use, the two states, then each character's.
_USED, _RISES, _FALLS, _FIRST_CHARACTER = 1, 2, 3, 4


@subroutine
def table_bytes(alphabet: int, longest: int) -> int:
    """Return the size of the table for patterns that have up to `alphabet` distinct characters."""
    return 4 * LANES * (_FIRST_CHARACTER + min(alphabet, LANES * longest)) * (longest // BITS + 1)


def new_scratch(codes: int, alphabet: int, longest: int) -> tuple[NDArray[Any], ...]:
    """Return what `measure` needs: each code point's place in the table, the table, and a list."""
    table = aligned_zeros(table_bytes(alphabet, longest) // 4, np.uint32)
    return np.zeros(codes, np.int32), table, np.empty(alphabet, np.int32)


@kernel
def measure(
    texts: Packed,
    patterns: Packed,
    lcs: bool,
    bounds: tuple[int, float],
    scratch: Any,
    tile: NDArray[np.int32],
) -> None:
    """Fill `tile`, which has a row for each text and room for whole panels of patterns.

    `bounds` are the largest difference and the least ratio of two lengths that are of interest.
    A pair beyond them may get a distance that is larger than any.
    """
    places, table, alphabet = advance(scratch[0], 0), advance(scratch[1], 0), scratch[2]
    rows, columns = unpacked(texts), unpacked(patterns)
    for first in range(0, len(patterns.lengths), LANES):
        count, longest = min(LANES, len(patterns.lengths) - first), 1
        shortest = columns.lengths[first]
        for lane in range(count):
            longest = max(longest, columns.lengths[first + lane])
            shortest = min(shortest, columns.lengths[first + lane])
        size = (longest + BITS - 1) // BITS * LANES
        letters = _build(columns, first, count, size, places, table, advance(alphabet, 0))
        for row in range(len(texts.lengths)):
            text, length = advance(rows.codes, rows.starts[row]), widened(rows.lengths[row])
            nearest = min(max(length, shortest), longest)
            low, high = min(length, nearest), max(length, nearest)
            if high - low > bounds[0] or low + 1 < bounds[1] * high:
                change = filled(_PANEL, _TOO_FAR - length)
            elif size == LANES:
                change = _one_word(text, length, places, table, lcs)
            else:
                change = _many_words(text, length, places, table, size, lcs)
            write(tile, row * tile.shape[1] + first, change + filled(_PANEL, length))
        for letter in range(letters):
            places[alphabet[letter]] = 0
        for start in range(size, (_FIRST_CHARACTER + letters) * size, LANES):
            write(table, start, filled(_PANEL, 0))


@inlined
def _build(
    patterns: Any, first: int, count: int, size: int, places: Any, table: Any, alphabet: Any
) -> int:
    """Enter a panel in the empty table, in rows of `size`. Returns how many characters it has."""
    letters = 0
    for lane in range(count):
        pattern = advance(patterns.codes, patterns.starts[first + lane])
        length = patterns.lengths[first + lane]
        for start in range(0, length, BITS):
            cells, bit = advance(table, start // BITS * LANES + lane), 1
            for position in range(start, min(length, start + BITS)):
                code = pattern[position]
                if not places[code]:
                    places[code], alphabet[letters] = (_FIRST_CHARACTER + letters) * size, code
                    letters += 1
                cells[places[code]] |= bit
                bit += bit
            cells[_USED * size] = bit - 1
    return letters


@inlined
def _one_word(text: Any, length: int, places: Any, table: Any, lcs: bool) -> Any:
    none, every = filled(_PANEL, 0), filled(_PANEL, -1)
    rises, falls = every, none
    if lcs:
        for position in range(length):
            rises = lcs_step(read(_PANEL, table, places[text[position]]), rises, none)[0]
        falls = ~rises
    else:
        for position in range(length):
            matches = read(_PANEL, table, places[text[position]])
            rises, falls, _, _ = levenshtein_step(matches, rises, falls, every, none)
    used = read(_PANEL, table, _USED * LANES)
    return ones(rises & used) - ones(falls & used)


@inlined
def _many_words(text: Any, length: int, places: Any, table: Any, size: int, lcs: bool) -> Any:
    none, every = filled(_PANEL, 0), filled(_PANEL, -1)
    all_rises, all_falls = advance(table, _RISES * size), advance(table, _FALLS * size)
    for word in range(0, size, LANES):
        write(all_rises, word, every)
        write(all_falls, word, none)
    for position in range(length):
        row, rise, fall = advance(table, places[text[position]]), every, none
        if lcs:
            for word in range(0, size, LANES):
                rises, fall = lcs_step(read(_PANEL, row, word), read(_PANEL, all_rises, word), fall)
                write(all_rises, word, rises)
        else:
            for word in range(0, size, LANES):
                rises, falls = read(_PANEL, all_rises, word), read(_PANEL, all_falls, word)
                matches = read(_PANEL, row, word)
                rises, falls, rise, fall = levenshtein_step(matches, rises, falls, rise, fall)
                write(all_rises, word, rises)
                write(all_falls, word, falls)
    change = none
    for word in range(0, size, LANES):
        rises, used = read(_PANEL, all_rises, word), read(_PANEL, table, _USED * size + word)
        falls = ~rises if lcs else read(_PANEL, all_falls, word)
        change = change + ones(rises & used) - ones(falls & used)
    return change
