"""Edges as compressed rows, which is what every kernel reads."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import unpacked, widened
from pyml_array.threads import parallel_for

Floats = NDArray[np.float64]
Nodes = NDArray[np.uint32]  # positions in `Graph.nodes`; unsigned, so numba checks no sign
SLICE = 2**22  # edges that a kernel visits before it returns to Python, for Ctrl-C
UNWEIGHTED: Floats = np.empty(0)
_WORTH_A_THREAD = 2**17


class Adjacency(NamedTuple):
    """Node `u` has an edge to each of `ends[starts[u] : starts[u + 1]]`, in no special order."""

    starts: NDArray[np.uint32]
    ends: Nodes
    weights: Floats  # empty if all are 1

    @property
    def n_nodes(self) -> int:
        return len(self.starts) - 1

    def degrees(self) -> NDArray[np.uint32]:
        return self.starts[1:] - self.starts[:-1]

    def origins(self) -> Nodes:
        """Return the node that each of `ends` is reached from."""
        return np.repeat(np.arange(self.n_nodes, dtype=np.uint32), self.degrees())

    def strengths(self) -> Floats:
        """Return the total weight of each node's edges."""
        if not len(self.weights):
            return self.degrees().astype(np.float64)
        return self.times(np.ones(self.n_nodes))

    def times(self, values: Floats) -> Floats:
        """Return the product of this matrix and a vector."""
        product, slices = np.empty(self.n_nodes), self.slices(_WORTH_A_THREAD)
        parallel_for(len(slices), lambda index: _multiply(self, values, product, *slices[index]))
        return product

    def slices(self, edges: int = SLICE) -> list[tuple[int, int]]:
        """Return ranges of nodes with up to about so many `edges` each."""
        return list(pairwise(self.cuts(1 + len(self.ends) // edges).tolist()))

    def cuts(self, parts: int) -> NDArray[np.int64]:
        """Return the bounds of ranges of nodes that have about as many edges each."""
        if parts == 1:
            return np.array([0, self.n_nodes])
        shares = np.arange(parts) * len(self.ends) // parts
        return np.append(np.searchsorted(self.starts, shares.astype(np.uint32)), self.n_nodes)

    def unweighted(self) -> "Adjacency":
        return Adjacency(self.starts, self.ends, UNWEIGHTED)

    def matrix(self) -> Any:
        """Return a SciPy matrix on the same arrays, which its in-place methods would change."""
        from scipy.sparse import csr_array

        weights = self.weights if len(self.weights) else np.ones(len(self.ends))
        arrays = weights, self.ends.view(np.int32), self.starts.view(np.int32)
        return csr_array(arrays, shape=(self.n_nodes, self.n_nodes))

    def among(self, nodes: Nodes) -> "Adjacency":
        """Return the edges between some nodes, which are in order and get new numbers."""
        positions = np.full(self.n_nodes, -1, np.int32)
        positions[nodes] = np.arange(len(nodes))
        part = Adjacency(np.zeros(len(nodes) + 1, np.uint32), *map(np.empty_like, self[1:]))
        for start, stop in np.searchsorted(nodes, self.slices()):
            _select(self, nodes, positions, part, start, stop)
        return Adjacency(part.starts, part.ends[: part.starts[-1]], part.weights[: part.starts[-1]])

    def simplified(self, order: Nodes) -> "Adjacency":
        """Return the nodes in another order, without loops, and with the lightest of repeats."""
        simple = Adjacency(np.zeros_like(self.starts), *map(np.empty_like, self[1:]))
        positions, slots = inverse(order), np.full(self.n_nodes, -1, np.int32)
        done = 0
        while done < self.n_nodes:
            done = _simplify(self, order, positions, slots, simple, done)
        kept = simple.starts[-1]
        return Adjacency(simple.starts, simple.ends[:kept], simple.weights[:kept])


def inverse(order: Nodes) -> Nodes:
    """Return where each node stands in `order`."""
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order), dtype=np.uint32)
    return positions


def compress(
    n_nodes: int, sources: Nodes, targets: Nodes, weights: Floats, both_ways: bool
) -> Adjacency:
    """Sort edges into rows. A loop is stored once, also if the others go `both_ways`."""
    pieces = [slice(start, start + SLICE) for start in range(0, len(sources), SLICE)]
    counts = np.zeros(n_nodes + 1, np.uint32)
    for piece in pieces:
        _count(sources[piece], targets[piece], both_ways, counts[1:])
    starts = counts.cumsum(dtype=np.uint32)
    size = int(starts[-1])
    rows = Adjacency(starts, np.empty(size, np.uint32), np.empty(size if len(weights) else 0))
    free = starts.copy()
    for piece in pieces:
        _scatter(sources[piece], targets[piece], weights[piece], both_ways, free, rows)
    return rows


@inlined
def row_sum(rows: Any, weighted: bool, node: int, values: Any) -> float:
    """Return the weighted sum of `values` over a node's neighbours. `rows` is `unpacked`."""
    total = 0.0
    if weighted:
        for edge in range(rows.starts[node], rows.starts[node + 1]):
            total += rows.weights[edge] * values[rows.ends[edge]]
    else:
        for edge in range(rows.starts[node], rows.starts[node + 1]):
            total += values[rows.ends[edge]]
    return total


@kernel
def _multiply(adjacency: Adjacency, values: Floats, product: Floats, start: int, stop: int) -> None:
    rows, weighted = unpacked(adjacency), len(adjacency.weights) > 0
    for node in range(start, stop):
        product[node] = row_sum(rows, weighted, node, values)


@kernel
def _count(sources: Nodes, targets: Nodes, both_ways: bool, counts: NDArray[np.uint32]) -> None:
    for edge in range(len(sources)):
        counts[sources[edge]] += 1
        if both_ways and sources[edge] != targets[edge]:
            counts[targets[edge]] += 1


@kernel
def _scatter(
    sources: Nodes, targets: Nodes, weights: Floats, both_ways: bool, free: Nodes, rows: Adjacency
) -> None:
    for edge in range(len(sources)):
        origin, end = sources[edge], targets[edge]
        for _ in range(1 + (both_ways and origin != end)):
            slot = free[origin]
            free[origin] = slot + 1
            rows.ends[slot] = end
            if len(weights):
                rows.weights[slot] = weights[edge]
            origin, end = end, origin


@kernel
def _select(
    old: Adjacency, nodes: Nodes, positions: Any, new: Adjacency, start: int, stop: int
) -> None:
    size = widened(new.starts[start])
    for row in range(start, stop):
        for edge in range(old.starts[nodes[row]], old.starts[nodes[row] + 1]):
            end = new.ends[size] = positions[old.ends[edge]]
            if len(old.weights):
                new.weights[size] = old.weights[edge]
            size += end >= 0
        new.starts[row + 1] = size


@kernel
def _simplify(
    old: Adjacency, order: Nodes, positions: Nodes, slots: Any, new: Adjacency, row: int
) -> int:
    """Write rows from `row` on. `slots` says where the latest edge to each node was put."""
    size, visited = widened(new.starts[row]), 0
    while row < len(order) and visited < SLICE:
        for edge in range(old.starts[order[row]], old.starts[order[row] + 1]):
            end = positions[old.ends[edge]]
            visited += 1
            if end == row:
                continue
            if slots[end] < new.starts[row]:
                slots[end], new.ends[size] = size, end
                if len(old.weights):
                    new.weights[size] = old.weights[edge]
                size += 1
            elif len(old.weights):
                new.weights[slots[end]] = min(new.weights[slots[end]], old.weights[edge])
        row += 1
        new.starts[row] = size
    return row
