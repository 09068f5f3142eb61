"""Degree centrality."""

import numpy as np

from pyml_array.parameters import choice, flag
from pyml_graph._adjacency import Floats
from pyml_graph._graph import Graph, adjacency


def degree_centrality(
    g: Graph, mode: str = "all", normalized: bool = True, *, weighted: bool = False
) -> Floats:
    """Return each node's number of edges, divided by the number of other nodes if `normalized`.

    In a directed graph, `mode` counts the edges that come "in", go "out", or "all". A loop has two
    ends, and so counts twice in all. With `weighted`, the edges' weights are added up instead.

    >>> degree_centrality(Graph.from_edges([("a", "b"), ("b", "c")]))
    array([0.5, 1. , 0.5])
    """
    mode = choice(mode, "mode", ("all", "in", "out"))
    rows = adjacency(g, "in" if mode == "in" else "out", weighted)
    degrees = rows.strengths()
    if not g.directed:
        nodes, weights = g._loops
        np.add.at(degrees, nodes, weights if len(rows.weights) else 1)
    elif mode == "all":
        degrees += adjacency(g, "in", weighted).strengths()
    if not flag(normalized, "normalized"):
        return degrees
    return degrees / (g.n_nodes - 1) if g.n_nodes > 1 else np.ones(g.n_nodes)
