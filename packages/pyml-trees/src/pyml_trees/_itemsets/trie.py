"""The one form of result that all searches give: a trie of itemsets."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.pointers import advance
from pyml_trees._itemsets.baskets import Ints, Longs
from pyml_trees._itemsets.slices import SLICE, until_done

Itemset = frozenset[Any]
_BATCH = 2**14  # sets that become Python objects in one go


class Links(NamedTuple):
    """The ways from a set to those with one item more or less.

    Attributes:
        children: The children of set `s` are the sets from `children[s]` to `children[s + 1]`.
        subsets: At `starts[s] + p`, set `s` without the item at position `p` of its path.
    """

    items: Ints
    children: Longs
    starts: Longs
    subsets: Ints


@dataclass(frozen=True, eq=False)
class Trie:
    """Each set is its parent plus one item, which is commoner than all of the parent's.

    Set 0 is empty. The others are numbered by length, then by parent, then by item.

    Attributes:
        counts: How many baskets hold each set.
        levels: The sets of `k` items are those from `levels[k]` to `levels[k + 1]`.
    """

    names: NDArray[np.object_]
    parents: Ints
    items: Ints
    counts: Ints
    levels: tuple[int, ...]

    @property
    def longest(self) -> int:
        return len(self.levels) - 2

    def extended(self, parents: Ints, items: Ints, counts: Ints) -> "Trie":
        """Return the trie with one more level."""
        pairs = (self.parents, parents), (self.items, items), (self.counts, counts)
        parents, items, counts = map(np.concatenate, pairs)
        return Trie(self.names, parents, items, counts, (*self.levels, len(items)))

    @cached_property
    def children(self) -> Longs:
        sizes = np.bincount(self.parents + 1, minlength=len(self.parents) + 1)
        return np.cumsum(sizes)  # set 0, whose parent is -1, makes them start at 1

    @cached_property
    def links(self) -> Links:
        """Only for a trie that has all subsets of its sets."""
        lengths = np.repeat(np.arange(self.longest + 1), np.diff(self.levels))
        starts = np.concatenate([[0], np.cumsum(lengths)])
        links = Links(self.items, self.children, starts, np.empty(starts[-1], np.int32))
        until_done(_link, 1, len(self.items), self.parents, *links)
        return links

    def closed(self) -> NDArray[np.bool_]:
        """Return which sets have no superset here with the same count."""
        closed = np.ones(len(self.items), bool)
        for length, sets in self._batches(np.arange(1, len(closed))):
            subsets = self.links.subsets[self.links.starts[sets, None] + np.arange(length)]
            closed[subsets[self.counts[subsets] == self.counts[sets, None]]] = False
        return closed

    def members(self, sets: Longs) -> Iterator[tuple[Any, ...]]:
        """Yield the items of each of `sets`, which must be ascending."""
        for length, batch in self._batches(sets):
            columns = []
            for _ in range(length):
                columns.append(self.names.take(self.items.take(batch)).tolist())
                batch = self.parents.take(batch)
            yield from zip(*columns, strict=True)

    def counts_of(self, sets: Longs) -> dict[Itemset, int]:
        """Return the counts of `sets`, which must be ascending."""
        with no_collection():
            itemsets = map(frozenset, self.members(sets))
            return dict(zip(itemsets, self.counts[sets].tolist(), strict=True))

    def all_counts(self) -> dict[Itemset, int]:
        """Return the counts of all sets but the empty one."""
        result: dict[Itemset, int] = {}
        itemsets = np.full(len(self.items), frozenset(), object)
        with no_collection():
            singles = np.fromiter(map(frozenset, zip(self.names)), object, len(self.names))
            for _, sets in self._batches(np.arange(1, len(self.items))):
                own = slice(sets[0], sets[-1] + 1)
                # A union copies its parent's table, which is twice as fast as filling a new one.
                itemsets[own] = itemsets.take(self.parents[own]) | singles.take(self.items[own])
                result.update(zip(itemsets[own].tolist(), self.counts[own].tolist(), strict=True))
        return result

    def _batches(self, sets: Longs) -> Iterator[tuple[int, NDArray[Any]]]:
        edges = np.searchsorted(sets, self.levels).tolist()
        for length in range(1, self.longest + 1):
            for first in range(edges[length], edges[length + 1], _BATCH):
                yield length, sets[first : min(first + _BATCH, edges[length + 1])]


@contextmanager
def no_collection() -> Iterator[None]:
    """Pause the garbage collector, which would visit all new sets again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@subroutine
def find(values: Any, start: int, stop: int, wanted: int) -> int:
    """Return the position of `wanted` in the ascending `values[start:stop]`, or -1."""
    size = stop - start
    if size <= 0:
        return -1
    while size > 1:
        half = size >> 1
        start += half * (values[start + half] <= wanted)
        size -= half
    return start if values[start] == wanted else -1


@kernel
def _link(
    start: int, stop: int, parents: Ints, items: Ints, children: Longs, starts: Longs, subsets: Ints
) -> int:
    stop = min(stop, start + SLICE // 64)
    values = advance(items, 0)
    for own in range(start, stop):
        parent = parents[own]
        for position in range(starts[parent + 1] - starts[parent]):
            stem = subsets[starts[parent] + position]
            subsets[starts[own] + position] = find(
                values, children[stem], children[stem + 1], values[own]
            )
        subsets[starts[own + 1] - 1] = parent
    return stop
