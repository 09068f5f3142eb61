"""Listing a graph's edges so that they build the very same rows again.

The order within a row breaks ties among paths, and decides how sums are rounded.
"""

from typing import Any

import numpy as np

from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import widened
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes


def listed_edges(outgoing: Adjacency, incoming: Adjacency, count: int) -> tuple[Nodes, Floats]:
    """Return pairs and weights. An edge is due once it is the next in the rows of both its ends."""
    pairs, weights = np.empty((count, 2), np.uint32), np.empty(min(count, len(outgoing.weights)))
    next_out, directed = outgoing.starts.copy(), incoming is not outgoing
    next_in = incoming.starts.copy() if directed else next_out
    stack = np.empty(outgoing.n_nodes + count, np.uint32)  # nodes whose next edge may be due
    stack[: outgoing.n_nodes] = np.arange(outgoing.n_nodes)[::-1]
    height, done = outgoing.n_nodes, 0
    while done < count:
        height, done = _list(
            (outgoing, incoming), (next_out, next_in), directed, stack, height, pairs, weights, done
        )
    return pairs, weights


@inlined
def _next_end(rows: Adjacency, places: Nodes, node: int) -> int:
    if places[node] == rows.starts[node + 1]:
        return -1
    end: int = widened(rows.ends[places[node]])
    return end


@kernel
def _list(
    rows: tuple[Adjacency, Adjacency],
    places: tuple[Nodes, Nodes],
    directed: bool,
    stack: Nodes,
    height: int,
    pairs: Any,
    weights: Floats,
    done: int,
) -> tuple[int, int]:
    (outgoing, incoming), (next_out, next_in) = rows, places
    stop = min(done + SLICE // 4, len(pairs))
    while done < stop:
        source = widened(stack[height - 1])
        target = _next_end(outgoing, next_out, source)
        if target < 0 or _next_end(incoming, next_in, target) != source:
            height -= 1
            continue
        pairs[done, 0], pairs[done, 1] = source, target
        if len(weights) > 0:
            weights[done] = outgoing.weights[next_out[source]]
        done += 1
        next_out[source] += 1
        next_in[target] += directed or source != target
        following = _next_end(incoming, next_in, target)
        if following >= 0:
            stack[height] = following
            height += 1
    return height, done
