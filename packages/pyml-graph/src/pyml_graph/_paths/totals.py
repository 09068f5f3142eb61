"""What every way of searching adds up about the distances that lead to a node."""

from typing import Any

import numpy as np

from pyml_array.jit import inlined
from pyml_graph._adjacency import Floats
from pyml_graph._paths.search import SETTLED, forget

COUNT, SUM, LONGEST = COLUMNS = range(3)


@inlined
def tally(totals: Floats, node: int, count: float, total: float, longest: float) -> None:
    totals[node, COUNT] += count
    totals[node, SUM] += total
    known = totals[node, LONGEST]
    totals[node, LONGEST] = known if known > longest else longest


@inlined
def tally_and_forget(totals: Floats, weighted: bool, search: Any) -> float:
    """Add the distances of a complete search from one source, and return the greatest.

    It also does what `forget` does, which saves a short search a second loop.
    """
    distance = 0.0
    for rank in range(search.state[SETTLED]):
        node = search.order[rank]
        distance, search.distances[node] = search.distances[node], np.inf
        tally(totals, node, 1, distance, distance)
        if weighted:
            search.places[node] = 0
    search.state[SETTLED] = 0
    forget(weighted, search)
    return distance
