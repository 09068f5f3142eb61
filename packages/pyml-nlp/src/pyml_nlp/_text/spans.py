"""Tokens as stretches of one buffer of UTF-8, so that none needs a Python string."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import Pointer, advance, recast
from pyml_array.memory import require_memory
from pyml_nlp._text.characters import decoded

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

SLACK = 8  # bytes behind a buffer's contents, since kernels read eight at a time
_BLANK, LINE_BREAK = ord(" "), ord("\n")


class Spans(NamedTuple):
    """Stretches of `data`, in groups. A group is usually a document.

    Attributes:
        edges: Each span's start and end, with shape (spans, 2).
        offsets: Where each group starts in `edges`, and where the last one ends.
    """

    data: Bytes
    edges: Indices
    offsets: Indices

    def texts(self) -> list[str]:
        """Return the spans as strings. None may hold a line break."""
        lines = _rejoin(self.data, self.edges, LINE_BREAK, np.empty_like(self.edges))
        return lines.tobytes().decode(errors="surrogatepass").split("\n")[1:-1]

    def where(self, is_kept: NDArray[np.bool_]) -> "Spans":
        (kept,) = is_kept.nonzero()
        return Spans(self.data, self.edges.take(kept, axis=0), kept.searchsorted(self.offsets))

    def rejoined(self) -> "Spans":
        """Copy the spans to a new buffer, with one blank before and after each."""
        edges = np.empty_like(self.edges)
        return Spans(_rejoin(self.data, self.edges, _BLANK, edges), edges, self.offsets)

    def characters(self) -> "Spans":
        """Return a span for each character, and a group for each of the present spans."""
        edges = empty_edges(_total_size(self.edges))
        offsets = np.zeros(len(self.edges) + 1, np.int64)
        _find_characters(self.data, self.edges, edges, offsets)
        return Spans(self.data, edges[: offsets[-1]], offsets)

    def runs(self, low: int, high: int, keep_short: bool = False) -> "Spans":
        """Return a span over every `low` to `high` neighbours within a group.

        With `keep_short`, a group of fewer than `low` counts as one run.
        """
        offsets = np.zeros(len(self.offsets), np.int64)
        edges = empty_edges(_count_runs(self.offsets, low, high, keep_short, offsets))
        _find_runs(self.edges, self.offsets, low, high, keep_short, edges)
        return Spans(self.data, edges, offsets)


def packed(texts: Sequence[str], lower_ascii: bool = False) -> Spans:
    """Return a span for each text, all in one group. A line break follows each."""
    pieces: Sequence[Any] = texts
    if all(map(str.isascii, texts)):
        raw = "\n".join(texts).encode()
    else:
        pieces = list(map(str.encode, texts, repeat("utf-8"), repeat("surrogatepass")))
        raw = b"\n".join(pieces)
    data, edges = np.empty(len(raw) + 1 + SLACK, np.uint8), np.empty((len(texts), 2), np.int64)
    pack_into(np.frombuffer(raw, np.uint8), lengths_of(pieces), lower_ascii, data, edges)
    return Spans(data, edges, np.array([0, len(texts)]))


def lengths_of(items: Sequence[Any]) -> Indices:
    return np.fromiter(map(len, items), np.int64, len(items))


def offsets_of(sizes: NDArray[Any]) -> Indices:
    """Return where groups of these sizes start, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, 0, np.int64, offsets[1:])
    return offsets


def empty_edges(count: int) -> Indices:
    require_memory(16 * count, "splitting a text", "Use shorter documents, or shorter n-grams.")
    return np.empty((count, 2), np.int64)


@inlined
def eight_bytes(data: Pointer, at: int) -> Pointer:
    """Return a pointer that reads or writes eight bytes as one number."""
    return recast(advance(data, at), np.uint64)


@kernel
def pack_into(raw: Bytes, lengths: Indices, lower: bool, data: Bytes, edges: Indices) -> None:
    """Copy lines of these `lengths` to `data`, and note where each lies."""
    source, target, step = advance(raw, 0), advance(data, 0), 32 * lower
    for at in range(len(raw)):
        target[at] = source[at] + (step if np.uint8(source[at] - 65) < 26 else 0)
    for at in range(len(raw), len(data)):
        target[at] = LINE_BREAK
    start = 0
    for index in range(len(lengths)):
        edges[index, 0], edges[index, 1] = start, start + lengths[index]
        start += lengths[index] + 1


@kernel
def _total_size(edges: Indices) -> int:
    size = 0
    for index in range(len(edges)):
        size += edges[index, 1] - edges[index, 0]
    return size


@kernel
def _rejoin(data: Bytes, edges: Indices, separator: int, moved: Indices) -> Bytes:
    joined = np.empty(_total_size(edges) + len(edges) + 1 + SLACK, np.uint8)
    from_, to, at = advance(data, 0), advance(joined, 0), 1
    to[0] = separator
    for index in range(len(edges)):
        start, size = edges[index, 0], edges[index, 1] - edges[index, 0]
        for step in range(0, size, 8):
            eight_bytes(to, at + step)[0] = eight_bytes(from_, start + step)[0]
        to[at + size] = separator
        moved[index, 0], moved[index, 1] = at, at + size
        at += size + 1
    eight_bytes(to, at)[0] = 0
    return joined


@kernel
def _find_characters(data: Bytes, ranges: Indices, edges: Indices, offsets: Indices) -> None:
    source, found, count = advance(data, 0), advance(edges, 0), 0
    for index in range(len(ranges)):
        at = ranges[index, 0]
        while at < ranges[index, 1]:
            found[2 * count] = at
            at = found[2 * count + 1] = decoded(source, at)[1]
            count += 1
        offsets[index + 1] = count


@kernel
def _count_runs(offsets: Indices, low: int, high: int, keep_short: bool, starts: Indices) -> int:
    """Note where each group's runs start, and return their number."""
    count = 0
    for group in range(1, len(offsets)):
        size = offsets[group] - offsets[group - 1]
        longest = min(size, high)
        count += (
            (longest - low + 1) * (2 * size + 2 - low - longest) // 2 if size >= low else keep_short
        )
        starts[group] = count
    return count


@kernel
def _find_runs(
    edges: Indices, offsets: Indices, low: int, high: int, keep_short: bool, runs: Indices
) -> None:
    units, found, count = advance(edges, 0), advance(runs, 0), 0
    for group in range(len(offsets) - 1):
        first, stop = offsets[group], offsets[group + 1]
        shortest = min(low, stop - first) if keep_short else low
        for size in range(shortest, min(high, stop - first) + 1):
            for unit in range(first, stop - size + 1):
                found[count], found[count + 1] = units[2 * unit], units[2 * (unit + size) - 1]
                count += 2
