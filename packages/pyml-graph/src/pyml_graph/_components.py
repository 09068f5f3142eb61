"""Connected components."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.disjoint_sets import flatten, join, root_of
from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import unpacked, widened
from pyml_array.parameters import choice
from pyml_graph._adjacency import SLICE, Adjacency, Nodes
from pyml_graph._graph import Graph, adjacency

_CLOSED = 2**32 - 1  # later than any pending node
_FEW_EDGES, _SAMPLE = 2, 256  # of each node, and the nodes, by which a giant component is found


def connected_components(g: Graph, connection: str = "weak") -> NDArray[np.int64]:
    """Return the number of each node's component: 0 for the largest, and so on down.

    In a directed graph, a "weak" component ignores directions, and in a "strong" one every node
    can reach every other.

    >>> connected_components(Graph.from_edges([(0, 1), (2, 3), (3, 4)]))
    array([1, 1, 0, 0, 0])
    """
    rows = adjacency(g, "out", False)
    is_strong = choice(connection, "connection", ("weak", "strong")) == "strong" and g.directed
    firsts = _first_of_strong(rows) if is_strong else first_of_weak(rows, adjacency(g, "in", False))
    sizes = np.bincount(firsts)
    heads = np.flatnonzero(sizes)
    numbers = np.empty(len(sizes), np.int64)
    numbers[heads[np.argsort(-sizes[heads], kind="stable")]] = np.arange(len(heads))
    return numbers[firsts]


def first_of_weak(outgoing: Adjacency, incoming: Adjacency) -> Nodes:
    """Return the first node of each node's weak component (Sutton, Ben-Nun and Barak, 2018).

    A few edges of each node join most of a giant component, whose nodes can then be skipped:
    an edge that leaves it is also listed at its other end.
    """
    parents = np.arange(outgoing.n_nodes, dtype=np.uint32)

    def link(sides: list[Adjacency], most: int, skipped: int) -> None:
        for rows in sides:
            for nodes in rows.slices():
                _join(rows, parents, most, skipped, *nodes)
        _flatten(parents)

    giant, every = -1, len(outgoing.ends)
    if every > _FEW_EDGES * len(parents):
        link([outgoing], _FEW_EDGES, giant)
        sizes = np.bincount(parents[:: 1 + len(parents) // _SAMPLE])
        giant = int(sizes.argmax()) if 2 * sizes.max() > sizes.sum() else -1
    needs_both = giant >= 0 and incoming.ends is not outgoing.ends
    link([outgoing, incoming] if needs_both else [outgoing], every, giant)
    return parents


class _Walk(NamedTuple):
    """Tarjan's depth-first search.

    Attributes:
        path, edges: The nodes that are being explored, and the next edge of each.
        pending: The nodes that have no component yet, in order of discovery, from place 1 on.
        lows: The earliest place there that a node is known to reach; 0 if it is not discovered.
    """

    path: Nodes
    edges: Nodes
    pending: Nodes
    lows: Nodes
    firsts: Nodes


def _first_of_strong(rows: Adjacency) -> Nodes:
    walk, state = _Walk(*np.zeros((5, rows.n_nodes + 1), np.uint32)), (0, 0, 0)
    while state[0] < rows.n_nodes:
        state = _walk_on(rows, walk, *state)
    return walk.firsts[:-1]


@kernel
def _walk_on(
    adjacency: Adjacency, arrays: _Walk, seed: int, depth: int, count: int
) -> tuple[int, int, int]:
    """Do a slice of the search from `seed`, with `count` nodes pending, and say how it stands."""
    rows, walk, budget = unpacked(adjacency), unpacked(arrays), SLICE
    while seed < len(adjacency.starts) - 1 and budget > 0:
        if depth:
            node, edge = walk.path[depth], widened(walk.edges[depth])
            stop, low, found = widened(rows.starts[node + 1]), walk.lows[node], -1
            budget -= 1 + stop - edge
            while edge < stop and walk.lows[rows.ends[edge]]:
                low, edge = min(low, walk.lows[rows.ends[edge]]), edge + 1
            budget += stop - edge
            walk.lows[node], walk.edges[depth] = low, edge  # a new node's edge is seen again
            if edge < stop:
                found = widened(rows.ends[edge])
            else:
                depth -= 1
                if walk.pending[low] == node:
                    count = _close(walk, widened(low), count)
        elif walk.lows[seed]:
            seed, found = seed + 1, -1
        else:
            found = seed
        if found >= 0:
            depth, count = depth + 1, count + 1
            walk.path[depth], walk.edges[depth] = found, rows.starts[found]
            walk.pending[count], walk.lows[found] = found, count
    return seed, depth, count


@inlined
def _close(walk: Any, start: int, count: int) -> int:
    """Make a component of the pending nodes from `start` on, and return how many are left."""
    first = walk.pending[start]
    for place in range(start, count + 1):
        first = min(first, walk.pending[place])
    for place in range(start, count + 1):
        walk.firsts[walk.pending[place]], walk.lows[walk.pending[place]] = first, _CLOSED
    return start - 1


@kernel
def _join(rows: Adjacency, parents: Nodes, most: int, skipped: int, start: int, stop: int) -> None:
    for node in range(start, stop):
        if parents[node] == skipped:
            continue
        own, first = root_of(parents, parents[node]), widened(rows.starts[node])
        for edge in range(first, min(first + most, widened(rows.starts[node + 1]))):
            other = root_of(parents, parents[rows.ends[edge]])
            if other != own:
                own = join(parents, own, other)


@kernel
def _flatten(parents: Nodes) -> None:
    flatten(parents)
