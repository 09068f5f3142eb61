"""Preparing a graph for many searches."""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.jit import kernel
from pyml_graph._adjacency import Adjacency, Floats, Nodes
from pyml_graph._paths.bit_search import BATCH
from pyml_graph._paths.lane_search import LANES
from pyml_graph._paths.short_search import are_searches_short


class Layout(NamedTuple):
    """A graph without loops and repeats, numbered so that neighbours have numbers close by."""

    rows: Adjacency
    order: Nodes  # the node of the original graph that each number stands for
    unit: float  # the length that a distance of 1 stands for
    mostly_short: bool  # the searches

    def restored(self, values: Floats) -> Floats:
        """Return `values` in the order of the original nodes."""
        original = np.empty_like(values)
        original[self.order] = values
        return original


def laid_out(rows: Adjacency, order: Nodes | None = None) -> Layout:
    """Each batch of numbers is a ball of nodes, so their searches move almost in step."""
    unit = 1.0
    if len(rows.weights) and 0 < rows.weights.min() == rows.weights.max():
        rows, unit = rows.unweighted(), float(rows.weights[0])
    mostly_short = order is None and rows.n_nodes > 8 * BATCH and are_searches_short(rows)
    if order is None:
        order = np.arange(rows.n_nodes, dtype=np.uint32)
        batch = LANES if len(rows.weights) else BATCH
        sizes = (rows.n_nodes,) if mostly_short else (rows.n_nodes, batch)
        for size in sizes if rows.n_nodes > batch else ():
            seeds, order = order, np.empty_like(order)
            _grow_balls(rows, seeds, size, np.zeros(rows.n_nodes, bool), order)
    return Layout(rows.simplified(order), order, unit, mostly_short)


@kernel
def _grow_balls(rows: Adjacency, seeds: Nodes, size: int, taken: Any, order: Nodes) -> None:
    count = 0
    for seed in seeds:
        if taken[seed]:
            continue
        taken[seed], order[count] = True, seed
        expanded, full = count, (count // size + 1) * size
        count += 1
        while expanded < count < full:
            node = order[expanded]
            expanded += 1
            for edge in range(rows.starts[node], rows.starts[node + 1]):
                end = rows.ends[edge]
                if not taken[end] and count < full:
                    taken[end], order[count] = True, end
                    count += 1
