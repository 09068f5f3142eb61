"""Eccentricity, mostly from the searches of a few outlying nodes."""

import numpy as np

from pyml_array.parameters import flag
from pyml_graph._adjacency import Adjacency, Floats, Nodes
from pyml_graph._components import first_of_weak
from pyml_graph._graph import Graph, adjacency, opposite
from pyml_graph._paths.bit_search import BATCH
from pyml_graph._paths.layout import laid_out
from pyml_graph._paths.shortest import distances_from
from pyml_graph._paths.survey import survey

_FIRST_ROUND = 32
_ROUNDING = 1 - 1e-14  # a bound that is met exactly may be missed by this factor


def eccentricity(
    g: Graph, reciprocal: bool = False, *, mode: str = "out", weighted: bool = True
) -> Floats:
    """Return the distance from each node to the farthest one that it reaches.

    Args:
        g: The graph.
        reciprocal: Return 1 over that distance, as a centrality. A distance of 0 stays 0.
        mode: In a directed graph, use the paths that go "out" of the node, or come "in" to it.
        weighted: Whether the graph's weights, if any, are the edges' lengths.

    >>> eccentricity(Graph.from_edges([("a", "b"), ("b", "c")]))
    array([2., 1., 2.])
    """
    reciprocal = flag(reciprocal, "reciprocal")
    layout = laid_out(adjacency(g, mode, weighted))
    forward = backward = layout.rows
    is_small = g.n_nodes <= (2 * _FIRST_ROUND if len(forward.weights) else 4 * BATCH)
    if is_small or layout.mostly_short:
        nodes = np.arange(g.n_nodes, dtype=np.uint32)
        distances = survey(forward, nodes, layout.mostly_short).farthest
    else:
        if g.directed:
            backward = laid_out(adjacency(g, opposite(mode), weighted), layout.order).rows
        distances = _from_the_rim(forward, backward)
    distances = layout.restored(distances * layout.unit)
    return np.divide(1, distances, out=distances, where=distances > 0) if reciprocal else distances


def _from_the_rim(forward: Adjacency, backward: Adjacency) -> Floats:
    """Search back from the nodes farthest from a centre, in growing rounds.

    No node that is left lies farther from `v` than the way through the centre. So `v` is settled
    as soon as one that was searched is as far. Once few are unsettled, each gets its own search.
    """
    centre = _centre(forward, backward)
    from_centre = distances_from(forward, centre)
    to_centre = from_centre if backward is forward else distances_from(backward, centre)
    rim = np.argsort(-from_centre, kind="stable").astype(np.uint32)
    longest = np.zeros(forward.n_nodes)
    unsettled: Nodes = np.flatnonzero(forward.degrees()).astype(np.uint32)
    size = _FIRST_ROUND + int(np.isinf(from_centre).sum())
    searched = 0
    while len(unsettled) > size:
        found = survey(backward, np.sort(rim[searched : searched + size]))
        np.maximum(longest, found.longest, out=longest)
        searched += size
        if searched >= len(rim):
            return longest
        bounds = to_centre[unsettled] + from_centre[rim[searched]]
        if backward is forward:  # the other components were searched in the first round
            bounds[np.isinf(bounds)] = 0
        unsettled = unsettled[longest[unsettled] < bounds * _ROUNDING]
        size = max(
            searched - int(np.isinf(from_centre).sum()), 0 if len(forward.weights) else BATCH
        )
    longest[unsettled] = survey(forward, unsettled).farthest[unsettled]
    return longest


def _centre(forward: Adjacency, backward: Adjacency) -> int:
    """Return a node of the largest component whose eccentricity is low."""
    firsts = first_of_weak(forward, backward)
    in_largest = firsts == np.bincount(firsts).argmax()
    best = centre = int(np.argmax(np.minimum(forward.degrees(), backward.degrees()) * in_largest))
    longest, radius = np.zeros(forward.n_nodes), np.inf
    for _ in range(5):
        distances = distances_from(forward, centre)
        longest[np.isinf(distances)] = np.inf
        outlier = int(np.argmax(np.where(np.isinf(distances), -1, distances)))
        if distances[outlier] < radius:
            best, radius = centre, distances[outlier]
        np.maximum(longest, distances_from(backward, outlier), out=longest)
        if backward is not forward:  # stay among the nodes that can come back
            longest[np.isinf(distances_from(backward, centre))] = np.inf
        centre = int(longest.argmin())
    return best
