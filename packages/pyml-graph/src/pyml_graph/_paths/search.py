"""The search from one node: breadth first, or Dijkstra's. It can pause, and go on later."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, subroutine
from pyml_array.machine.pointers import widened
from pyml_graph._adjacency import Adjacency, Floats, Nodes

# The places in `Search.state`.
DONE, SETTLED, WAITING, ARCS = range(4)
_TIE = 1 + 1e-13  # lengths this close are equal but for rounding, like 0.1 + 0.2 and 0.3
_LEFT_THE_HEAP = -1


class Search(NamedTuple):
    """One thread's scratch. Subroutines take it `unpacked`, and the adjacency too."""

    state: NDArray[np.int64]  # sources done; in this search, nodes settled and waiting, and arcs
    distances: Floats
    order: Nodes  # the nodes reached, nearest first
    arcs: NDArray[np.int64]  # edges on shortest paths, as tail << 32 | head, nearest tail first
    arc_distances: Floats  # of each arc's head, by way of that arc
    keys: Floats  # a heap with four children to a parent, padded with infinity
    queued: Nodes  # the node that has each key
    places: NDArray[np.int32]  # the place of each node in the heap
    paths: Floats  # these two are for betweenness
    dependencies: Floats


def new_search(rows: Adjacency) -> Search:
    nodes, edges = rows.n_nodes + 1, len(rows.ends) + 1
    heap = nodes + 4 if len(rows.weights) else 0
    return Search(
        np.zeros(16, np.int64),
        np.full(nodes, np.inf),
        np.empty(nodes, np.uint32),
        np.empty(edges, np.int64),
        np.empty(edges if heap else 0),
        np.full(heap, np.inf),
        np.empty(heap, np.uint32),
        np.zeros(heap, np.int32),
        np.zeros(nodes),
        np.zeros(nodes),
    )


def search_bytes(rows: Adjacency) -> int:
    return 44 * rows.n_nodes + 8 * len(rows.ends) + 8 * len(rows.weights)


@inlined
def add_source(weighted: bool, search: Any, source: int) -> None:
    """Put a node at the distance 0, before the search begins."""
    search.distances[source] = 0.0
    if weighted:
        _put(search, search.state[WAITING], source, 0.0)
    else:
        search.order[search.state[WAITING]] = source
    search.state[WAITING] += 1


@inlined
def explore(rows: Any, weighted: bool, search: Any, source: int, budget: int) -> int:
    """Begin or continue the search from `source`, and return what is left of the `budget`.

    It is complete once no node is waiting. Call `forget` before the next one.
    """
    if not search.state[WAITING]:
        add_source(weighted, search, source)
    return _dijkstra(rows, search, budget) if weighted else _breadth_first(rows, search, budget)


@inlined
def forget(weighted: bool, search: Any) -> None:
    """Undo a complete search, at a cost that depends only on how far it got."""
    for rank in range(search.state[SETTLED]):
        search.distances[search.order[rank]] = np.inf
        if weighted:
            search.places[search.order[rank]] = 0
    search.state[SETTLED] = search.state[ARCS] = 0
    search.state[DONE] += 1


@inlined
def abandon(weighted: bool, search: Any, source: int) -> None:
    """Like `forget`, for a search that may not be complete."""
    for index in range(search.state[ARCS] + 1):
        node = tail_and_head(search.arcs[index - 1])[1] if index else widened(source)
        search.distances[node] = np.inf
        if weighted:
            search.places[node] = 0
    for place in range(search.state[WAITING] if weighted else 0):
        search.keys[place] = np.inf
    search.state[SETTLED] = search.state[WAITING] = search.state[ARCS] = 0
    search.state[DONE] += 1


@inlined
def tail_and_head(arc: int) -> tuple[int, int]:
    return arc >> 32, arc & 0xFFFFFFFF


@subroutine
def _breadth_first(rows: Any, search: Any, budget: int) -> int:
    distances, order, arcs, state = search.distances, search.order, search.arcs, search.state
    settled, reached, n_arcs = state[SETTLED], state[SETTLED] + state[WAITING], state[ARCS]
    while settled < reached and budget > 0:
        node = widened(order[settled])
        settled += 1
        further = distances[node] + 1
        start, stop = widened(rows.starts[node]), widened(rows.starts[node + 1])
        budget -= 1 + stop - start
        # Always writing, and counting only what is wanted, is faster than a branch that is luck.
        for edge in range(start, stop):
            end = rows.ends[edge]
            known = distances[end]
            distances[end] = known if known < further else further
            order[reached], arcs[n_arcs] = end, node << 32 | end
            reached += known > further
            n_arcs += known >= further
    state[SETTLED], state[WAITING], state[ARCS] = settled, reached - settled, n_arcs
    return budget


@subroutine
def _dijkstra(rows: Any, search: Any, budget: int) -> int:
    distances, state = search.distances, search.state
    settled, waiting, n_arcs = state[SETTLED], state[WAITING], state[ARCS]
    while waiting and budget > 0:
        node, distance = widened(search.queued[0]), search.keys[0]
        waiting -= 1
        _replace_top(search, waiting)
        search.order[settled], search.places[node] = node, _LEFT_THE_HEAP
        settled += 1
        start, stop = widened(rows.starts[node]), widened(rows.starts[node + 1])
        budget -= 8 + stop - start
        for edge in range(start, stop):
            end = rows.ends[edge]
            offered, known = distance + rows.weights[edge], distances[end]
            if offered <= known * _TIE and search.places[end] != _LEFT_THE_HEAP:
                search.arcs[n_arcs], search.arc_distances[n_arcs] = node << 32 | end, offered
                n_arcs += 1
                if offered < known:
                    distances[end] = offered
                    is_new = known == np.inf
                    _rise(search, waiting if is_new else widened(search.places[end]), end, offered)
                    waiting += is_new
    state[SETTLED], state[WAITING], state[ARCS] = settled, waiting, n_arcs
    return budget


@subroutine
def drop_detours(search: Any) -> None:
    """Keep only those arcs of a weighted search that no later one has beaten."""
    kept = 0
    for index in range(search.state[ARCS]):
        arc = search.arcs[kept] = search.arcs[index]
        kept += search.arc_distances[index] <= search.distances[tail_and_head(arc)[1]] * _TIE
    search.state[ARCS] = kept


@inlined
def _put(search: Any, place: int, node: int, key: float) -> None:
    search.keys[place], search.queued[place], search.places[node] = key, node, place


@inlined
def _rise(search: Any, place: int, node: int, key: float) -> None:
    while place:
        parent = (place - 1) >> 2
        if search.keys[parent] <= key:
            break
        _put(search, place, search.queued[parent], search.keys[parent])
        place = parent
    _put(search, place, node, key)


@inlined
def _replace_top(search: Any, size: int) -> None:
    """Let the top's place sink to a leaf, and fill it with the entry that is now past `size`."""
    keys = search.keys
    node, key, place = search.queued[size], keys[size], 0
    keys[size] = np.inf
    while 4 * place + 1 < size:
        first = 4 * place + 1
        a, b, c, d = keys[first], keys[first + 1], keys[first + 2], keys[first + 3]
        left, right = b if b < a else a, d if d < c else c
        is_right = right < left  # in arithmetic, as no branch could be predicted
        child = first + 2 * is_right + (is_right & (d < c) | (left <= right) & (b < a))
        _put(search, place, search.queued[child], right if right < left else left)
        place = child
    if size:
        _rise(search, place, node, key)
