"""PageRank of a directed graph, in which only the nodes between cycles need iterating.

The unscaled rank of a node is its restart weight plus what flows in. So one pass in the order of
the edges settles the nodes that no cycle leads to, and another those that lead to no cycle.
"""

from typing import Any

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.pointers import unpacked, widened
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes, row_sum
from pyml_graph._pagerank import directed

_WORTH_A_COPY = 0.75  # the most of the nodes and edges that the core may have


def solve(
    outgoing: Adjacency,
    rows: Adjacency,
    strengths: Floats,
    restart: Floats,
    damping: float,
    goal: float,
    max_iter: int,
) -> tuple[Floats, bool]:
    """Like `undirected.solve`, with the `rows` that come in and the `strengths` that go out."""
    spreads = np.divide(damping, strengths, out=np.zeros(len(strengths)), where=strengths > 0)
    inflows, outflows = rows.degrees(), outgoing.degrees()
    upstream = _peeled(outgoing, inflows)
    outflows[upstream] = len(rows.ends) + 1  # so that they are not peeled twice
    downstream = _peeled(rows, outflows) if len(upstream) < rows.n_nodes else upstream[:0]
    inflows[downstream] = 0
    core = np.flatnonzero(inflows).astype(np.uint32)
    if len(core) + int(inflows.sum()) > _WORTH_A_COPY * (rows.n_nodes + len(rows.ends)):
        leaks = 1 - strengths * spreads
        return directed.solve(rows, spreads, leaks, restart, goal, max_iter)
    ranks, shares, converged = restart.copy(), np.zeros(rows.n_nodes), True
    _flow_along(rows, upstream, spreads, ranks, shares)
    _flow_along(rows, core, np.zeros(rows.n_nodes), ranks, shares)
    if arriving := ranks[core].sum():
        inner, own = rows.among(core), spreads[core]
        weights = inner.weights if len(inner.weights) else None
        leaks = 1.0 - own * np.bincount(inner.ends, weights, len(core)).astype(np.float64)
        found, converged = directed.solve(inner, own, leaks, ranks[core] / arriving, goal, max_iter)
        ranks[core] = found = found * (arriving / (found * leaks).sum())
        shares[core] = found * own
    _flow_along(rows, downstream[::-1].copy(), spreads, ranks, shares)
    return ranks, converged


def _peeled(rows: Adjacency, waiting: Nodes) -> Nodes:
    """Take away nodes with no edge `waiting`, and their `rows`, for as long as there are any."""
    ready = np.flatnonzero(waiting == 0)
    order = np.empty(rows.n_nodes + 1, np.uint32)
    order[: len(ready)], done, count = ready, 0, len(ready)
    while done < count:
        done, count = _peel(rows, waiting, order, done, count)
    return order[:count]


def _flow_along(rows: Adjacency, order: Nodes, spreads: Floats, ranks: Floats, shares: Any) -> None:
    while len(order):
        order = order[_flow(rows, order, spreads, ranks, shares) :]


@kernel
def _peel(rows: Adjacency, waiting: Nodes, order: Nodes, done: int, count: int) -> tuple[int, int]:
    budget = SLICE
    while done < count and budget > 0:
        start, stop = widened(rows.starts[order[done]]), widened(rows.starts[order[done] + 1])
        done, budget = done + 1, budget - 1 - (stop - start)
        for edge in range(start, stop):
            end = order[count] = rows.ends[edge]
            waiting[end] -= 1
            count += waiting[end] == 0
    return done, count


@kernel
def _flow(adjacency: Adjacency, order: Nodes, spreads: Floats, ranks: Floats, shares: Any) -> int:
    """Add what flows in to the ranks of the first nodes in `order`, and return to how many."""
    rows, weighted, done, budget = unpacked(adjacency), len(adjacency.weights) > 0, 0, SLICE
    while done < len(order) and budget > 0:
        node = widened(order[done])
        ranks[node] += row_sum(rows, weighted, node, shares)
        shares[node] = ranks[node] * spreads[node]
        done, budget = done + 1, budget - 1 - widened(rows.starts[node + 1] - rows.starts[node])
    return done
