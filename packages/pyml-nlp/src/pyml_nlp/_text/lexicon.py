"""Numbering terms in the order in which they first come."""

import itertools
import secrets
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.pointers import Pointer, advance, prefetch, widened
from pyml_array.memory import require_memory
from pyml_nlp._text.spans import SLACK, Bytes, Indices, Spans, eight_bytes

Numbers = NDArray[np.int32]

_u: Any = np.uint64
SEED = secrets.randbits(63)  # no text can be made to collide; the numbers don't depend on it
_MIXERS = _u(0x9E3779B97F4A7C15), _u(0xBF58476D1CE4E5B9)
_BLOCK = 32  # terms whose slots are fetched together
_SLICE = 2**22  # terms between two chances for Ctrl-C
_MOST_TERMS = 2**30


class TermLists(NamedTuple):
    """Python objects in groups, as `Spans` are stretches of text in groups."""

    lists: Sequence[Sequence[Any]]
    offsets: Indices


class _Table(NamedTuple):
    """Open addressing, at most half full.

    Attributes:
        slots: Pairs of a key and a term's number. The key of up to seven bytes is those bytes and
            their count; that of more is a hash. An empty slot's key is 0.
        store: The terms, one after another.
        edges: Each term's start and end in `store`.
    """

    slots: NDArray[np.uint64]
    store: Bytes
    edges: Indices


class Lexicon:
    """Numbers the distinct byte strings among spans. Many threads may `find` at once."""

    def __init__(self) -> None:
        self._table, self._count = _NO_TABLE, 0

    def __len__(self) -> int:
        return self._count

    def add(self, terms: Spans) -> Numbers:
        """Return each term's number. A new term gets the next."""
        numbers, done = np.empty(len(terms.edges), np.int32), 0
        if len(numbers) and self._table is _NO_TABLE:
            self._table = _empty_table(capacity := _grown(0, len(numbers)), 16 * capacity)
        while done < len(numbers):
            stop = min(done + _SLICE, len(numbers))
            done, self._count = self._look_up(terms, done, stop, numbers, adds=True)
            if done < stop:
                self._grow(len(numbers) - done, int(terms.edges[done, 1] - terms.edges[done, 0]))
        return numbers

    def find(self, terms: Spans) -> Numbers:
        """Return each term's number, or -1."""
        numbers = np.empty(len(terms.edges), np.int32)
        for start in range(0, len(numbers), _SLICE):
            self._look_up(terms, start, min(start + _SLICE, len(numbers)), numbers, adds=False)
        return numbers

    def terms(self) -> Spans:
        count = self._count
        return Spans(self._table.store, self._table.edges[:count], np.array([0, count]))

    def in_order(self, numbers: Indices) -> tuple[list[Any], Indices]:
        """Return these terms sorted, and their numbers. No term may hold a line break."""
        known = self.terms()
        # NumPy sorts by the first eight bytes, and Python only the terms that share those.
        words = np.ndarray(len(known.data) - 7, ">u8", known.data, strides=1)
        starts, ends = known.edges.take(numbers, axis=0).T
        excess = (8 * np.maximum(8 - (ends - starts), 0)).astype(np.uint64)
        heads = words[starts] >> excess << excess
        order = np.argsort(heads)
        numbers, heads = numbers[order], heads[order]
        terms = known._replace(edges=known.edges.take(numbers, axis=0)).texts()
        is_tied = np.zeros(len(terms), np.bool_)
        is_tied[1:] = heads[1:] == heads[:-1]
        is_tied[:-1] |= is_tied[1:]
        if not is_tied.any():
            return terms, numbers
        order = np.arange(len(terms))
        order[is_tied] = sorted(order[is_tied].tolist(), key=terms.__getitem__)
        return np.array(terms, object)[order].tolist(), numbers[order]

    def _look_up(
        self, terms: Spans, start: int, stop: int, numbers: Numbers, adds: bool
    ) -> tuple[int, int]:
        return _look_up(
            *self._table, self._count, SEED, terms.data, terms.edges, start, stop, adds, numbers
        )

    def _grow(self, waiting: int, next_size: int) -> None:
        known, (_, store, edges) = self.terms(), self._table
        capacity = len(edges)
        if self._count == capacity:
            capacity = _grown(capacity, waiting)
        if capacity > _MOST_TERMS:
            raise InputError(f"the documents hold more than {_MOST_TERMS:,} different terms")
        self._table = _empty_table(capacity, max(2 * len(store) + next_size, 16 * capacity))
        self._count = 0
        self.add(known)


class Glossary:
    """Like `Lexicon`, for any objects that can be a dictionary's keys."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = defaultdict(itertools.count().__next__)

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, terms: TermLists) -> Numbers:
        flat = itertools.chain.from_iterable(terms.lists)
        return np.fromiter(map(self._numbers.__getitem__, flat), np.int32, terms.offsets[-1])

    def in_order(self, numbers: Indices) -> tuple[list[Any], Indices]:
        terms = list(self._numbers)
        try:
            order = sorted(numbers.tolist(), key=terms.__getitem__)
        except TypeError:
            order = sorted(numbers.tolist(), key=lambda number: repr(terms[number]))
        return [terms[number] for number in order], np.array(order, np.int64)


def _grown(capacity: int, waiting: int) -> int:
    wanted = max(2 * capacity, min(waiting, 4 * capacity + 2**13))
    return 1 << (wanted - 1).bit_length()


def _empty_table(terms: int, size: int) -> _Table:
    way_out = "Use fewer documents, shorter n-grams, or a given vocabulary."
    require_memory(48 * terms + size, "the vocabulary", way_out)
    return _Table(
        np.zeros(4 * max(terms, 1), np.uint64),
        np.empty(size + SLACK, np.uint8),
        np.empty((terms, 2), np.int64),
    )


_NO_TABLE = _empty_table(0, 0)  # has no room, so it is never written to


@subroutine
def numbered(data: Bytes, edges: Indices, seed: int) -> tuple[Numbers, int]:
    """`Lexicon().add` for kernels, and spans that don't overlap. Also count the distinct."""
    count, zero, capacity = len(edges), np.int64(0), 1
    while capacity < count:
        capacity *= 2
    slots, store = np.zeros(4 * capacity, np.uint64), np.empty(len(data) + SLACK, np.uint8)
    known, numbers = np.empty((capacity, 2), np.int64), np.empty(count, np.int32)
    arguments: Any = (
        slots,
        store,
        known,
        zero,
        seed,
        data,
        edges,
        zero,
        count,
        np.bool_(True),
        numbers,
    )
    return numbers, _look_up(*arguments)[1]


@inlined
def _mixed(bits: Any) -> Any:
    bits *= _MIXERS[0]
    return bits ^ bits >> _u(32)


@inlined
def _key(data: Pointer, start: int, size: int, seed: Any) -> Any:
    if size < 8:
        mask = (_u(1) << _u(8 * size)) - _u(1)
        return eight_bytes(data, start)[0] & mask | _u(size + 1) << _u(56)
    key = seed + _u(size)
    for at in range(start, start + size - 8, 8):
        key = _mixed(_mixed(key) ^ eight_bytes(data, at)[0])
    return _mixed(_mixed(key) ^ eight_bytes(data, start + size - 8)[0]) | _u(1) << _u(63)


@inlined
def _are_equal(first: Pointer, second: Pointer, size: int) -> bool:
    """Compare eight bytes or more."""
    difference = eight_bytes(first, size - 8)[0] ^ eight_bytes(second, size - 8)[0]
    for at in range(0, size - 8, 8):
        difference |= eight_bytes(first, at)[0] ^ eight_bytes(second, at)[0]
    return not difference


@kernel
def _look_up(
    table: NDArray[np.uint64],
    stored: Bytes,
    stored_edges: Indices,
    count: int,
    seed: int,
    buffer: Bytes,
    spans: Indices,
    first: int,
    stop: int,
    adds: bool,
    numbers: Numbers,
) -> tuple[int, int]:
    """Return how far it came before the table was full, and how many terms that holds."""
    slots, store, known = advance(table, 0), advance(stored, 0), advance(stored_edges, 0)
    data, edges, found = advance(buffer, 0), advance(spans, 0), advance(numbers, 0)
    mask, keys, homes = len(table) - 2, np.empty(_BLOCK, np.uint64), np.empty(_BLOCK, np.int64)
    for block in range(first, stop, _BLOCK):
        for lane in range(min(_BLOCK, stop - block)):
            start = edges[2 * (block + lane)]
            keys[lane] = key = _key(data, start, edges[2 * (block + lane) + 1] - start, _u(seed))
            homes[lane] = home = widened(_mixed(key ^ _u(seed)) * _MIXERS[1] >> _u(31)) & mask
            prefetch(slots, home)
        for lane in range(min(_BLOCK, stop - block)):
            term, key, slot, number = block + lane, keys[lane], homes[lane], -1
            text, size = advance(data, edges[2 * term]), edges[2 * term + 1] - edges[2 * term]
            while slots[slot]:
                if slots[slot] == key:
                    other = widened(slots[slot + 1])
                    if size < 8 or (
                        known[2 * other + 1] - known[2 * other] == size
                        and _are_equal(text, advance(store, known[2 * other]), size)
                    ):
                        number = other
                        break
                slot = (slot + 2) & mask
            if number < 0 and adds:
                used = known[2 * count - 1] if count else 0
                if count == len(stored_edges) or used + size + SLACK > len(stored):
                    return term, count
                for at in range(0, size, 8):
                    eight_bytes(store, used + at)[0] = eight_bytes(text, at)[0]
                known[2 * count], known[2 * count + 1] = used, used + size
                slots[slot], slots[slot + 1], number = key, count, count
                count += 1
            found[term] = number
    return stop, count
