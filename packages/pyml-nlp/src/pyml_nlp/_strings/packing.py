"""Strings as kernels take them: code points, end to end."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import InputError
from pyml_array.jit import kernel
from pyml_array.memory import require_memory
from pyml_array.parameters import choice
from pyml_nlp._text.documents import listed

LONGEST = 2**30 - 1  # so that any distance fits 32 bits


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
    return choice(metric, "metric", ("levenshtein", "lcs")) == "lcs"


def as_list(strings: Any, name: str) -> list[Any]:
    """Return the items of a list, array, column or iterator. Don't write to the result."""
    items = listed(strings, name)
    return items if isinstance(items, list) else list(items)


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
    if strings and not _find_starts(codes, starts):
        np.cumsum([len(string) + 1 for string in strings], out=starts[1:])
    return Packed(codes, starts[:-1], (starts[1:] - starts[:-1] - 1).astype(np.int32))


@kernel
def _find_starts(codes: NDArray[np.uint32], starts: NDArray[np.int64]) -> bool:
    """Return False if some string has a NUL of its own."""
    found, last = 1, len(starts) - 1
    for position in range(len(codes)):
        starts[found] = position + 1
        found += codes[position] == 0
        if found > last:
            return False
    starts[last] = len(codes) + 1
    return True
