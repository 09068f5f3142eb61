"""What every way of searching adds up about the distances that lead to a node."""

from typing import Any

from pyml_array.jit import inlined
from pyml_graph._adjacency import Floats
from pyml_graph._paths.search import SETTLED

COUNT, SUM, LONGEST = COLUMNS = range(3)


@inlined
def tally(totals: Floats, node: int, count: float, total: float, longest: float) -> None:
    totals[node, COUNT] += count
    totals[node, SUM] += total
    known = totals[node, LONGEST]
    totals[node, LONGEST] = known if known > longest else longest


@inlined
def tally_search(totals: Floats, search: Any) -> float:
    """Add the distances of a complete search from one source, and return the greatest."""
    distance = 0.0
    for rank in range(search.state[SETTLED]):
        distance = search.distances[search.order[rank]]
        tally(totals, search.order[rank], 1, distance, distance)
    return distance
