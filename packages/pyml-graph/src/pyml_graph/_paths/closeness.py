"""Closeness centrality."""

import numpy as np

from pyml_array.parameters import flag
from pyml_graph._adjacency import Floats
from pyml_graph._graph import Graph, adjacency, opposite
from pyml_graph._paths.layout import laid_out
from pyml_graph._paths.survey import survey


def closeness(
    g: Graph,
    normalized: bool = True,
    *,
    mode: str = "in",
    weighted: bool = True,
    wf_improved: bool = True,
) -> Floats:
    """Return 1 over each node's mean distance from the others that reach it, or 0 if none does.

    Args:
        g: The graph.
        normalized: If False, return 1 over the sum of those distances.
        mode: In a directed graph, use the paths that come "in" to the node, or go "out" of it.
        weighted: Whether the graph's weights, if any, are the edges' lengths.
        wf_improved: Multiply a normalised value by the share of the other nodes that reach it,
            so that a node in a small component does not seem central.

    >>> closeness(Graph.from_edges([("a", "b"), ("b", "c")])).round(2)
    array([0.67, 1.  , 0.67])
    """
    normalized, wf_improved = flag(normalized, "normalized"), flag(wf_improved, "wf_improved")
    layout = laid_out(adjacency(g, opposite(mode), weighted))
    found = survey(layout.rows, np.arange(g.n_nodes, dtype=np.uint32), layout.mostly_short)
    others = found.counts - 1 if normalized else np.ones(g.n_nodes)
    if normalized and wf_improved:
        others *= others / max(g.n_nodes - 1, 1)
    values = np.divide(others, found.sums, out=np.zeros(g.n_nodes), where=found.sums > 0)
    return layout.restored(values / layout.unit)
