"""What every way of searching adds up about the distances that lead to a node."""

from pyml_array.jit import inlined
from pyml_graph._adjacency import Floats

COUNT, SUM, LONGEST = COLUMNS = range(3)


@inlined
def tally(totals: Floats, node: int, count: float, total: float, longest: float) -> None:
    totals[node, COUNT] += count
    totals[node, SUM] += total
    known = totals[node, LONGEST]
    totals[node, LONGEST] = known if known > longest else longest
