"""The lengths of shortest paths."""

from typing import Any

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.pointers import unpacked
from pyml_array.memory import require_memory
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes
from pyml_graph._graph import Graph, adjacency
from pyml_graph._paths.search import (
    DONE,
    WAITING,
    Search,
    explore,
    forget,
    new_search,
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


def distances_from(rows: Adjacency, source: int) -> Floats:
    search = new_search(rows)
    while _advance(rows, search, source):
        pass
    return search.distances[:-1]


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
