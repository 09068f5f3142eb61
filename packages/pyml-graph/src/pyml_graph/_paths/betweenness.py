"""Betweenness centrality, by Brandes's accumulation over the arcs of each search."""

import math
from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.jit import kernel, subroutine
from pyml_array.machine.pointers import unpacked
from pyml_array.parameters import flag, generator, whole
from pyml_graph._adjacency import SLICE, UNWEIGHTED, Adjacency, Floats, Nodes
from pyml_graph._graph import Graph, adjacency
from pyml_graph._paths.layout import Layout, laid_out
from pyml_graph._paths.search import (
    ARCS,
    DONE,
    SETTLED,
    WAITING,
    Search,
    drop_detours,
    explore,
    forget,
    tail_and_head,
)
from pyml_graph._paths.sharing import from_each

_MOST_PATHS = 1e290  # a large grid has more shortest paths than a float can count


def betweenness(
    g: Graph,
    normalized: bool = False,
    *,
    weighted: bool = True,
    k: int | None = None,
    random_state: Any = None,
) -> Floats:
    """Return, summed over pairs of other nodes, the share of their shortest paths through a node.

    Args:
        g: The graph.
        normalized: Divide by the number of such pairs.
        weighted: Whether the graph's weights, if any, are the edges' lengths. None may be 0.
        k: Estimate the sum from the paths that start at so many random nodes.
        random_state: The seed for choosing those.

    >>> betweenness(Graph.from_edges([("a", "b"), ("b", "c")]))
    array([0., 1., 0.])
    """
    layout = laid_out(adjacency(g, "out", weighted))
    _refuse_free_edges(g, layout)
    others = max(g.n_nodes - 1, 1) * max(g.n_nodes - 2, 1)
    scale = 1 / others if flag(normalized, "normalized") else 1 if g.directed else 0.5
    sources, rng = np.arange(g.n_nodes, dtype=np.uint32), generator(random_state)
    if k is not None:
        sources = np.sort(rng.choice(sources, whole(k, "k", 1, g.n_nodes), replace=False))
        scale *= g.n_nodes / len(sources)
    sums = np.zeros(g.n_nodes)

    def fold(totals: Floats) -> None:
        np.add(sums, totals[:, 0], out=sums)

    from_each(layout.rows, sources, _add_dependencies, UNWEIGHTED, 1, fold)
    return layout.restored(sums * scale)


def _refuse_free_edges(g: Graph, layout: Layout) -> None:
    for edge in np.flatnonzero(layout.rows.weights == 0)[:1]:
        ends = [layout.rows.origins()[edge], layout.rows.ends[edge]]
        source, target = g.nodes[layout.order[ends]].tolist()
        raise InputError(
            f"betweenness needs lengths above 0, but the edge from {source!r} to {target!r} has "
            "the weight 0. Merge the two nodes, or pass weighted=False"
        )


@kernel
def _add_dependencies(
    adjacency: Adjacency, sources: Nodes, scratch: Search, totals: Floats, _: Floats
) -> None:
    rows, search, state, budget = unpacked(adjacency), unpacked(scratch), scratch.state, SLICE
    weighted = len(adjacency.weights) > 0
    while state[DONE] < len(sources) and budget > 0:
        budget = explore(rows, weighted, search, sources[state[DONE]], budget)
        if not state[WAITING]:
            if weighted:
                drop_detours(search)
            if not _accumulate(search):
                _accumulate_in_logarithms(search)
            for rank in range(state[SETTLED]):
                node = search.order[rank]
                totals[node, 0] += search.dependencies[node] if rank else 0.0
                search.paths[node] = search.dependencies[node] = 0.0
            forget(weighted, search)


@subroutine
def _accumulate(search: Any) -> bool:
    """Find how much the source depends on each node, unless there are too many paths."""
    paths, dependencies = search.paths, search.dependencies
    paths[search.order[0]], most = 1.0, 0.0
    for index in range(search.state[ARCS]):
        tail, head = tail_and_head(search.arcs[index])
        count = paths[head] = paths[head] + paths[tail]
        most = most if most > count else count
    if most > _MOST_PATHS:
        return False
    for index in range(search.state[ARCS] - 1, -1, -1):
        tail, head = tail_and_head(search.arcs[index])
        dependencies[tail] += paths[tail] / paths[head] * (1 + dependencies[head])
    return True


@subroutine
def _accumulate_in_logarithms(search: Any) -> None:
    logs, dependencies = search.paths, search.dependencies
    for rank in range(search.state[SETTLED]):
        logs[search.order[rank]] = -np.inf if rank else 0.0
    for index in range(search.state[ARCS]):
        tail, head = tail_and_head(search.arcs[index])
        logs[head] = np.logaddexp(logs[head], logs[tail])
    for index in range(search.state[ARCS] - 1, -1, -1):
        tail, head = tail_and_head(search.arcs[index])
        dependencies[tail] += math.exp(logs[tail] - logs[head]) * (1 + dependencies[head])
