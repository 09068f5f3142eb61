"""Shortest paths and their lengths."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.pointers import unpacked
from pyml_array.memory import require_memory
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes
from pyml_graph._graph import Graph, adjacency
from pyml_graph._paths.search import (
    ARCS,
    DONE,
    WAITING,
    Search,
    drop_detours,
    explore,
    forget,
    new_search,
    tail_and_head,
)
from pyml_graph._paths.sharing import from_each


def shortest_path_lengths(
    g: Graph, sources: Any = None, *, mode: str = "out", weighted: bool = True
) -> Floats:
    """Return the distance from a source to each of `g.nodes`; infinity where there is no path.

    Args:
        g: The graph.
        sources: One node, for a vector. A list of nodes, or None for all, gives a row for each.
        mode: With "in", return the distances to the sources of a directed graph.
        weighted: Whether the graph's weights, if any, are the edges' lengths.

    >>> shortest_path_lengths(Graph.from_edges([("a", "b", 2), ("b", "c", 3)]), "a")
    array([0., 2., 5.])
    """
    rows = adjacency(g, mode, weighted)
    if sources is None:
        return _distance_rows(rows, np.arange(g.n_nodes, dtype=np.uint32))
    if isinstance(sources, str) or not np.iterable(sources) or sources in g:
        return distances_from(rows, g.index(sources))
    return _distance_rows(rows, np.fromiter(map(g.index, sources), np.uint32))


def shortest_path(
    g: Graph, source: Hashable, target: Hashable, *, weighted: bool = True
) -> list[Any]:
    """Return the nodes on a shortest path, with both its ends; an empty list if there is none.

    >>> shortest_path(Graph.from_edges([("a", "b", 2), ("b", "c", 3), ("a", "c", 9)]), "a", "c")
    ['a', 'b', 'c']
    """
    rows = adjacency(g, "out", weighted)
    start, end = g.index(source), g.index(target)
    search = _searched(rows, start)
    if np.isinf(search.distances[end]):
        return []
    length = _trace_back(search, len(rows.weights) > 0, end)
    return g.nodes[search.order[:length][::-1]].tolist()  # type: ignore[no-any-return]


def distances_from(rows: Adjacency, source: int) -> Floats:
    return _searched(rows, source).distances[:-1]


def _searched(rows: Adjacency, source: int) -> Search:
    search = new_search(rows)
    while _advance(rows, search, source):
        pass
    return search


def _distance_rows(rows: Adjacency, sources: Nodes) -> Floats:
    shape = len(sources), rows.n_nodes
    require_memory(
        8 * shape[0] * shape[1],
        f"a table of {shape[0]:,} by {shape[1]:,} distances",
        "Give fewer sources at a time.",
    )
    distances = np.empty(shape)
    distances[:, :1] = sources[:, np.newaxis]  # each row says where its search starts
    from_each(rows, np.arange(len(sources), dtype=np.uint32), _fill_rows, distances)
    return distances


@kernel
def _advance(rows: Adjacency, search: Search, source: int) -> bool:
    explore(unpacked(rows), len(rows.weights) > 0, unpacked(search), source, SLICE)
    return bool(search.state[WAITING])


@kernel
def _fill_rows(
    adjacency: Adjacency, wanted: Nodes, scratch: Search, _: Floats, distances: Floats
) -> None:
    rows, search, state, budget = unpacked(adjacency), unpacked(scratch), scratch.state, SLICE
    weighted = len(adjacency.weights) > 0
    while state[DONE] < len(wanted) and budget > 0:
        row = distances[wanted[state[DONE]]]
        budget = explore(rows, weighted, search, int(row[0]), budget)
        if not state[WAITING]:
            for node in range(len(row)):
                row[node] = search.distances[node]
            budget -= len(row)
            forget(weighted, search)


@kernel
def _trace_back(search: Search, weighted: bool, node: int) -> int:
    """Write the path from `node` back to the source over `order`, and return its length."""
    if weighted:
        drop_detours(unpacked(search))
    search.order[0], length = node, 1
    for index in range(search.state[ARCS] - 1, -1, -1):
        tail, head = tail_and_head(search.arcs[index])
        if head == search.order[length - 1]:
            search.order[length] = tail
            length += 1
    return length
