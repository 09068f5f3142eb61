"""Comparing a few short strings in one call of a kernel, where planning tiles costs most."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine
from pyml_nlp._strings import panels
from pyml_nlp._strings.packing import Packed, find_starts
from pyml_nlp._strings.pairs import short_distances

_MOST_STRINGS, _MOST_PAIRS, _MOST_CHARACTERS = 2**12, 2**15, 2**17
_LONGEST, _LITTLE_WORK = 96, 2**21  # beyond both, sorting the patterns by length pays


def encoded(rows: list[Any], columns: list[Any], pairs: int) -> bytes | None:
    """Return both lists in UTF-32, or None unless they are a small job of strings."""
    if len(rows) + len(columns) > _MOST_STRINGS or not 0 < pairs <= _MOST_PAIRS:
        return None
    try:
        joined = "\0".join(rows + columns)
    except TypeError:
        return None
    return joined.encode("utf-32", "surrogatepass") if len(joined) <= _MOST_CHARACTERS else None


@kernel
def small_pairs(data: bytes, lcs: bool, distances: NDArray[np.int32]) -> bool:
    """Compare the two lists place by place. Returns False if a string has a NUL."""
    first, second, is_parted = _sides(data, len(distances), len(distances))
    if is_parted:
        short_distances(first, second, lcs, distances)
    return is_parted


@subroutine
def _sides(data: bytes, rows: int, columns: int) -> tuple[Packed, Packed, bool]:
    codes, starts = np.frombuffer(data, np.uint32)[1:], np.zeros(rows + columns + 1, np.int64)
    lengths, is_parted = np.empty(rows + columns, np.int32), find_starts(codes, starts)
    for index in range(rows + columns):
        lengths[index] = starts[index + 1] - starts[index] - 1
    first = Packed(codes, starts[:rows], lengths[:rows])
    return first, Packed(codes, starts[rows:], lengths[rows:]), is_parted


@kernel
def small_tile(
    data: bytes, rows: int, columns: int, lcs: bool
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]:
    """Return a tile and each side's lengths. It is empty if a string is long or has a NUL."""
    texts, patterns, is_parted = _sides(data, rows, columns)
    longest = 0
    for length in patterns.lengths:
        longest = max(longest, length)
    if not is_parted or (longest > _LONGEST and len(data) * longest > _LITTLE_WORK):
        return np.empty((0, 0), np.int32), texts.lengths, patterns.lengths
    tile = np.empty((rows, -(-columns // panels.LANES) * panels.LANES), np.int32)
    panels.measure(texts, patterns, lcs, panels.UNBOUNDED, _scratch(texts.codes, longest), tile)
    return tile, texts.lengths, patterns.lengths


@subroutine
def _scratch(codes: NDArray[np.uint32], longest: int) -> tuple[NDArray[Any], ...]:
    """Like `panels.new_scratch`."""
    highest = np.uint32(0)
    for position in range(len(codes)):
        highest = max(highest, codes[position])
    places, alphabet = np.zeros(np.int64(highest) + 1, np.int32), np.int64(highest) + 1
    if alphabet > 256:
        alphabet = np.int64(0)
        for code in codes:
            alphabet += 1 - places[code]
            places[code] = 1
        for code in codes:
            places[code] = 0
    table = np.zeros(panels.table_bytes(int(alphabet), longest) // 4 + 16, np.uint32)
    return places, table[-np.int64(table.ctypes.data) % 64 // 4 :], np.empty(alphabet, np.int32)
