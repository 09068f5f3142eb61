"""Strings as kernels take them: code points, end to end."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.jit import kernel
from pyml_array.machine.bits import count_ones, lowest_one
from pyml_array.memory import require_memory
from pyml_array.parameters import choice
from pyml_nlp._strings.words import Words, equal_lanes, filled, read
from pyml_nlp._text.documents import listed

LONGEST = 2**30 - 1  # so that any distance fits 32 bits
_BLOCK = Words(32, 64)
_METRICS = "levenshtein", "lcs"


class Packed(NamedTuple):
    """String `i` is the `lengths[i]` code points from `codes[starts[i]]` on."""

    codes: NDArray[np.uint32]
    starts: NDArray[np.int64]
    lengths: NDArray[np.int32]

    def part(self, which: Any) -> "Packed":
        return Packed(self.codes, self.starts[which], self.lengths[which])

    def string(self, index: int) -> NDArray[np.uint32]:
        return self.codes[self.starts[index] :][: self.lengths[index]]


def is_lcs(metric: object) -> bool:
    """Check the name of a metric, and tell the two apart."""
    if metric.__class__ is str and metric in _METRICS:  # the full check takes longer than a pair
        return metric == "lcs"
    return choice(metric, "metric", _METRICS) == "lcs"


def as_list(strings: Any, name: str, wanted: str = "a list of strings") -> list[Any]:
    """Return the items of a list, array, column or iterator. Don't write to the result."""
    if isinstance(strings, list):
        return strings
    is_scalar = not isinstance(strings, Iterable) or getattr(strings, "ndim", 1) == 0
    if (is_scalar and not hasattr(strings, "columns")) or isinstance(strings, Mapping):
        raise InputError(f"{name} must be {wanted}, got {strings!r:.40}")
    items = listed(strings, name)
    return items if isinstance(items, list) else list(items)


def as_lists(strings: Any, others: Any) -> tuple[list[Any], list[Any]]:
    """Return both sides of a comparison. One iterator may stand on both."""
    first = as_list(strings, "strings")
    return first, first if others is strings else as_list(others, "others")


def require_text(value: object, name: str) -> None:
    if not isinstance(value, str):
        raise InputError(f"{name} must be a string, got {value!r:.40}")
    if len(value) > LONGEST:
        raise InputError(f"{name} has {len(value):,} characters, and the most is {LONGEST:,}")


def require_texts(strings: list[Any], name: str) -> None:
    for position, string in enumerate(strings):
        require_text(string, f"{name}[{position}]")


def code_points(text: str) -> NDArray[np.uint32]:
    """Lone surrogates, as in undecodable file names, are characters like any other."""
    require_memory(4 * len(text), "comparing these strings", "Compare fewer at a time.")
    return np.frombuffer(text.encode("utf-32", "surrogatepass"), np.uint32, offset=4)


def pack(strings: list[Any], name: str) -> Packed:
    try:
        joined = "\0".join(strings)
    except TypeError:
        require_texts(strings, name)
        raise
    if len(joined) > LONGEST:
        require_texts(strings, name)
    codes, starts = code_points(joined), np.zeros(len(strings) + 1, np.int64)
    # Finding the separators is far quicker than asking each string for its length.
    if strings and not find_starts(codes, starts):
        np.cumsum([len(string) + 1 for string in strings], out=starts[1:])
    return Packed(codes, starts[:-1], (starts[1:] - starts[:-1] - 1).astype(np.int32))


@kernel
def find_starts(codes: NDArray[np.uint32], starts: NDArray[np.int64]) -> bool:
    """Return False if some string has a NUL of its own."""
    found, last, rest = 1, len(starts) - 1, len(codes) // 64 * 64
    for block in range(0, rest, 64):
        ends = equal_lanes(read(_BLOCK, codes, block), filled(_BLOCK, 0))
        count = count_ones(ends)
        if found + count > last:
            return False
        # Writing a few too many spares a branch that can't be predicted.
        for index in range(found, found + 6 if count <= 6 <= last - found else found + count):
            starts[index], ends = block + lowest_one(ends) + 1, ends & (ends - 1)
        found += count
    for position in range(rest, len(codes)):
        starts[found] = position + 1
        found += codes[position] == 0
        if found > last:
            return False
    starts[last] = len(codes) + 1
    return True
