"""A shortest path between two nodes, by searches from both that stop where they meet."""

from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import unpacked, widened
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes
from pyml_graph._graph import Graph, adjacency
from pyml_graph._paths.search import (
    ARCS,
    SETTLED,
    WAITING,
    Search,
    abandon,
    add_source,
    drop_detours,
    explore,
    new_search,
    tail_and_head,
)

_TURN = 256  # edges that one side visits before the other may
_LENGTH, _MEETING = range(2)
# Setting scratch up takes far longer than a short search, so the next search takes it over.
_spare: WeakKeyDictionary[Graph, dict[bool, list[Search]]] = WeakKeyDictionary()


def shortest_path(
    g: Graph, source: Hashable, target: Hashable, *, weighted: bool = True
) -> list[Any]:
    """Return the nodes on a shortest path, with both its ends; an empty list if there is none.

    >>> shortest_path(Graph.from_edges([("a", "b", 2), ("b", "c", 3), ("a", "c", 9)]), "a", "c")
    ['a', 'b', 'c']
    """
    sides = adjacency(g, "out", weighted), adjacency(g, "in", weighted)
    ends, weighted = (g.index(source), g.index(target)), len(sides[0].weights) > 0
    spare = _spare.setdefault(g, {})
    searches = spare.pop(weighted, None) or [new_search(rows) for rows in sides]
    best = np.array([np.inf, -1])
    while _approach(sides, (searches[0], searches[1]), ends, best):
        pass
    halves = []
    for search, end in zip(searches, ends, strict=True):
        path = np.empty(search.state[SETTLED] + 1, np.uint32)
        halves.append(path[: _finish(search, weighted, end, int(best[_MEETING]), path)].tolist())
    spare[weighted] = searches
    return g.nodes[_joined(halves[0][::-1], halves[1])].tolist()  # type: ignore[no-any-return]


def _joined(first: list[int], second: list[int]) -> list[int]:
    """Change over at the first node in common: edges of no length can give them several."""
    places = {node: place for place, node in enumerate(second)}
    for place, node in enumerate(first):
        if node in places:
            return first[:place] + second[places[node] :]
    return []


@inlined
def _radius(weighted: bool, search: Search) -> Any:
    """Return the distance of the nearest node that is not settled."""
    if not search.state[WAITING]:
        return np.inf
    return search.keys[0] if weighted else search.distances[search.order[search.state[SETTLED]]]


@kernel
def _approach(
    sides: tuple[Adjacency, Adjacency],
    searches: tuple[Search, Search],
    ends: tuple[int, int],
    best: Floats,
) -> bool:
    """Do a slice of the work, and return whether a path shorter than the `best` may remain."""
    weighted, budget = len(sides[0].weights) > 0, SLICE
    for side in range(2):
        if not searches[side].state[SETTLED] + searches[side].state[WAITING]:
            add_source(weighted, unpacked(searches[side]), ends[side])
    while _radius(weighted, searches[0]) + _radius(weighted, searches[1]) < best[_LENGTH]:
        if budget <= 0:
            return True
        side = int(searches[1].state[WAITING] < searches[0].state[WAITING])
        own, other = searches[side], searches[1 - side]
        before = own.state[SETTLED]
        budget -= _TURN - explore(unpacked(sides[side]), weighted, unpacked(own), ends[side], _TURN)
        for node in own.order[before : own.state[SETTLED]]:
            if own.distances[node] + other.distances[node] < best[_LENGTH]:
                best[_LENGTH], best[_MEETING] = own.distances[node] + other.distances[node], node
    return False


@kernel
def _finish(search: Search, weighted: bool, source: int, node: int, path: Nodes) -> int:
    """Write the path from `node`, if any, back to the source, and return its length."""
    if weighted:
        drop_detours(unpacked(search))
    length = 0
    if node >= 0:
        path[0], length = node, 1
        for index in range(search.state[ARCS] - 1, -1, -1):
            tail, head = tail_and_head(search.arcs[index])
            if head == widened(path[length - 1]):
                path[length] = tail
                length += 1
    abandon(weighted, unpacked(search), source)
    return length
