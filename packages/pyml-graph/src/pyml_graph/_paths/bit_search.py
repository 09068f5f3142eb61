"""Breadth-first search from a batch of sources at once, with one bit for each at every node."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import kernel, subroutine
from pyml_array.machine.bits import lowest_one
from pyml_array.machine.pointers import unpacked, widened
from pyml_array.memory import aligned_zeros
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes
from pyml_graph._paths.bit_sets import WORDS, nothing, read, size, union, without, write
from pyml_graph._paths.search import DONE
from pyml_graph._paths.sharing import Scratch
from pyml_graph._paths.totals import tally

BATCH = 64 * WORDS
_LEVEL, _ACTIVE, _VISITED = range(1, 4)


class BitSearch(NamedTuple):
    state: NDArray[np.int64]
    seen: NDArray[np.uint64]  # for each node, the sources that have reached it,
    front: NDArray[np.uint64]  # those that did so at this level,
    offers: NDArray[np.uint64]  # and those that its neighbours pass on for the next
    spreading: NDArray[np.uint64]  # the sources that reached any node at this level; then scratch
    active: Nodes  # the nodes with a front
    offered: Nodes  # the nodes with offers
    visited: Nodes  # the nodes that any source has reached
    is_offered: NDArray[np.uint8]
    is_visited: NDArray[np.uint8]


def _new_search(rows: Adjacency) -> BitSearch:
    nodes = rows.n_nodes
    sets = aligned_zeros((3 * nodes + 2, WORDS), np.uint64)
    lists, marks = np.empty((3, nodes + 1), np.uint32), np.zeros((2, nodes), np.uint8)
    fields: Any = *sets[2:].reshape(3, nodes, WORDS), sets[:2], *lists, *marks
    return BitSearch(np.zeros(16, np.int64), *fields)


IN_BITS = Scratch(_new_search, lambda rows: (24 * WORDS + 14) * rows.n_nodes, BATCH)


@kernel
def survey_in_bits(
    adjacency: Adjacency, sources: Nodes, scratch: BitSearch, totals: Floats, farthest: Floats
) -> None:
    """Add the distances from `sources` to `totals`, and note the `farthest` from each."""
    rows, search, state, budget = unpacked(adjacency), unpacked(scratch), scratch.state, SLICE
    while state[DONE] < len(sources) and budget > 0:
        batch = sources[state[DONE] : state[DONE] + BATCH]
        if state[_ACTIVE]:
            n_offered, work = _spread(rows, search)
            budget -= work
        else:
            n_offered, state[_LEVEL] = len(batch), 0
            for bit in range(len(batch)):
                search.offered[bit] = batch[bit]
                search.offers[widened(batch[bit]) * WORDS + bit // 64] = 1 << bit % 64
        before = read(search.spreading, 0)
        _accept(search, n_offered, totals)
        write(search.spreading, 1, without(before, read(search.spreading, 0)))
        for word in range(WORDS):
            ended = search.spreading[WORDS + word]
            while ended:
                farthest[batch[64 * word + lowest_one(ended)]] = state[_LEVEL] - 1
                ended &= ended - np.uint64(1)
        state[_LEVEL] += 1
        if not state[_ACTIVE]:
            _forget(search)
            state[DONE] += len(batch)


@subroutine
def _spread(rows: Any, search: Any) -> tuple[int, int]:
    """Offer each front to the neighbours. Return how many nodes got offers, and the work done."""
    n_offered = work = 0
    for index in range(search.state[_ACTIVE]):
        node = search.active[index]
        front = read(search.front, node)
        start, stop = widened(rows.starts[node]), widened(rows.starts[node + 1])
        work += 1 + stop - start
        for edge in range(start, stop):
            end = rows.ends[edge]
            write(search.offers, end, union(read(search.offers, end), front))
            search.offered[n_offered] = end
            n_offered += 1 - search.is_offered[end]
            search.is_offered[end] = 1
    return n_offered, work


@subroutine
def _accept(search: Any, n_offered: int, totals: Floats) -> None:
    """Make a front of the offers that are new to their node."""
    level, n_visited, n_active = search.state[_LEVEL], search.state[_VISITED], 0
    spreading = nothing()
    for index in range(n_offered):
        node = search.offered[index]
        seen = read(search.seen, node)
        new = without(read(search.offers, node), seen)
        write(search.offers, node, nothing())
        write(search.seen, node, union(seen, new))
        write(search.front, node, new)
        spreading, count = union(spreading, new), size(new)
        search.active[n_active] = search.visited[n_visited] = node
        n_active += count > 0
        n_visited += 1 - search.is_visited[node]
        search.is_offered[node], search.is_visited[node] = 0, 1
        tally(totals, node, count, count * level, float(level * (count > 0)))
    write(search.spreading, 0, spreading)
    search.state[_ACTIVE], search.state[_VISITED] = n_active, n_visited


@subroutine
def _forget(search: Any) -> None:
    for index in range(search.state[_VISITED]):
        write(search.seen, search.visited[index], nothing())
        search.is_visited[search.visited[index]] = 0
    search.state[_VISITED] = 0
