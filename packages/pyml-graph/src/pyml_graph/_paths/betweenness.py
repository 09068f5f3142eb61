"""Betweenness centrality, by Brandes's accumulation over the arcs of each search."""

import math
from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.jit import inlined, kernel, subroutine
from pyml_array.machine.pointers import unpacked, widened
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
from pyml_graph._paths.shortest import distances_from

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

    advance = _add_on_lattice if _is_lattice(layout.rows) else _add_dependencies
    from_each(layout.rows, sources, advance, UNWEIGHTED, 1, fold)
    return layout.restored(sums * scale)


def _refuse_free_edges(g: Graph, layout: Layout) -> None:
    for edge in np.flatnonzero(layout.rows.weights == 0)[:1]:
        ends = [layout.rows.origins()[edge], layout.rows.ends[edge]]
        source, target = g.nodes[layout.order[ends]].tolist()
        raise InputError(
            f"betweenness needs lengths above 0, but the edge from {source!r} to {target!r} has "
            "the weight 0. Merge the two nodes, or pass weighted=False"
        )


def _is_lattice(rows: Adjacency) -> bool:
    """On a ring or a full grid, the branches of a search are predictable."""
    if len(rows.weights) or not 1000 < len(rows.ends) < 4 * SLICE:
        return False
    if np.bincount(rows.degrees()).max() < 0.9 * rows.n_nodes:
        return False
    distances = distances_from(rows, 0)
    return bool(distances.max(where=distances < np.inf, initial=0) ** 2 > rows.n_nodes / 4)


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
            _add(search, _count_paths(search), totals)
            forget(weighted, search)


@kernel
def _add_on_lattice(
    adjacency: Adjacency, sources: Nodes, scratch: Search, totals: Floats, _: Floats
) -> None:
    rows, search, state, budget = unpacked(adjacency), unpacked(scratch), scratch.state, SLICE
    while state[DONE] < len(sources) and budget > 0:
        _add(search, _search_and_count(rows, search, sources[state[DONE]]), totals)
        budget -= state[SETTLED] + state[ARCS]
        forget(False, search)


@subroutine
def _search_and_count(rows: Any, search: Any, source: int) -> float:
    """Do a whole breadth-first search, with branches, and `_count_paths` on the way."""
    distances, paths, order = search.distances, search.paths, search.order
    distances[source], paths[source], order[0] = 0.0, 1.0, source
    settled, reached, n_arcs, most = 0, 1, 0, 0.0
    while settled < reached:
        node = order[settled]
        settled += 1
        further, count = distances[node] + 1, paths[node]
        most = most if most > count else count
        for edge in range(rows.starts[node], rows.starts[node + 1]):
            end = rows.ends[edge]
            known = distances[end]
            if known >= further:
                search.arcs[n_arcs] = widened(node) << 32 | end
                n_arcs += 1
                paths[end] += count
                if known > further:
                    distances[end], order[reached] = further, end
                    reached += 1
    search.state[SETTLED], search.state[ARCS] = settled, n_arcs
    return most


@subroutine
def _count_paths(search: Any) -> float:
    """Count the shortest paths to each node, and return the greatest number."""
    paths = search.paths
    paths[search.order[0]], most = 1.0, 0.0
    for index in range(search.state[ARCS]):
        tail, head = tail_and_head(search.arcs[index])
        count = paths[head] = paths[head] + paths[tail]
        most = most if most > count else count
    return most


@inlined
def _add(search: Any, most_paths: float, totals: Floats) -> None:
    """Add to `totals` how much the source depends on each node."""
    paths, dependencies = search.paths, search.dependencies
    if most_paths > _MOST_PATHS:
        _accumulate_in_logarithms(search)
    else:
        for index in range(search.state[ARCS] - 1, -1, -1):
            tail, head = tail_and_head(search.arcs[index])
            dependencies[tail] += paths[tail] / paths[head] * (1 + dependencies[head])
    dependencies[search.order[0]] = 0.0
    for rank in range(search.state[SETTLED]):
        node = search.order[rank]
        totals[node, 0] += dependencies[node]
        paths[node] = dependencies[node] = 0.0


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
