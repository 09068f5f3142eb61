"""Connected components."""

import numpy as np
from numpy.typing import NDArray

from pyml_array.disjoint_sets import flatten, join, root_of
from pyml_array.jit import kernel
from pyml_array.parameters import choice
from pyml_graph._adjacency import Adjacency, Nodes
from pyml_graph._graph import Graph, adjacency


def connected_components(g: Graph, connection: str = "weak") -> NDArray[np.int64]:
    """Return the number of each node's component: 0 for the largest, and so on down.

    In a directed graph, a "weak" component ignores directions, and in a "strong" one every node
    can reach every other.

    >>> connected_components(Graph.from_edges([(0, 1), (2, 3), (3, 4)]))
    array([1, 1, 0, 0, 0])
    """
    rows = adjacency(g, "out", False)
    is_strong = choice(connection, "connection", ("weak", "strong")) == "strong" and g.directed
    firsts = _first_of_strong(rows) if is_strong and g.n_nodes else first_of_weak(rows)
    sizes = np.bincount(firsts)
    heads = np.flatnonzero(sizes)
    numbers = np.empty(len(sizes), np.int64)
    numbers[heads[np.argsort(-sizes[heads], kind="stable")]] = np.arange(len(heads))
    return numbers[firsts]


def first_of_weak(rows: Adjacency) -> Nodes:
    """Return the first node of each node's weak component."""
    parents = np.arange(rows.n_nodes, dtype=np.uint32)
    for nodes in rows.slices():
        _join(rows, parents, *nodes)
    _flatten(parents)
    return parents


def _first_of_strong(rows: Adjacency) -> NDArray[np.intp]:
    from scipy.sparse import csgraph

    # SciPy's search may never end if an edge is repeated.
    simple = rows.simplified(np.arange(rows.n_nodes, dtype=np.uint32))
    labels = csgraph.connected_components(simple.matrix(), connection="strong")[1]
    return np.unique(labels, return_index=True)[1][labels]


@kernel
def _join(rows: Adjacency, parents: Nodes, start: int, stop: int) -> None:
    for node in range(start, stop):
        own = root_of(parents, parents[node])
        for edge in range(rows.starts[node], rows.starts[node + 1]):
            other = root_of(parents, parents[rows.ends[edge]])
            if other != own:
                own = join(parents, own, other)


@kernel
def _flatten(parents: Nodes) -> None:
    flatten(parents)
