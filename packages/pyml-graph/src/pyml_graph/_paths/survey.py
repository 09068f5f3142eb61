"""Counts, sums and maxima of the distances from many sources."""

from typing import NamedTuple

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.pointers import unpacked
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes
from pyml_graph._paths.bit_search import (
    BATCH,
    COUNT,
    LONGEST,
    SUM,
    bit_search_bytes,
    new_bit_search,
    survey_in_bits,
    tally,
)
from pyml_graph._paths.search import DONE, SETTLED, WAITING, Search, explore, forget
from pyml_graph._paths.sharing import from_each


class Survey(NamedTuple):
    """A value for each node. Only finite distances count, and a source is at 0 from itself."""

    counts: Floats  # of the sources that reach it
    sums: Floats  # of their distances to it
    longest: Floats  # of those distances
    farthest: Floats  # of the distances from it, if it is a source


def survey(rows: Adjacency, sources: Nodes) -> Survey:
    """Search from distinct `sources`. It is fastest if those next to each other lie close."""
    found = Survey(*np.zeros((4, rows.n_nodes)))

    def fold(totals: Floats) -> None:
        np.add(found.counts, totals[:, COUNT], out=found.counts)
        np.add(found.sums, totals[:, SUM], out=found.sums)
        np.maximum(found.longest, totals[:, LONGEST], out=found.longest)

    if len(rows.weights):
        from_each(rows, sources, _survey_one_by_one, found.farthest, 3, fold)
    else:
        scratch = new_bit_search, bit_search_bytes
        from_each(rows, sources, survey_in_bits, found.farthest, 3, fold, scratch, BATCH)
    return found


@kernel
def _survey_one_by_one(
    adjacency: Adjacency, sources: Nodes, scratch: Search, totals: Floats, farthest: Floats
) -> None:
    rows, search, state, budget = unpacked(adjacency), unpacked(scratch), scratch.state, SLICE
    while state[DONE] < len(sources) and budget > 0:
        source = sources[state[DONE]]
        budget = explore(rows, True, search, source, budget)
        if not state[WAITING]:
            for rank in range(state[SETTLED]):
                tally(totals, search.order[rank], 1, search.distances[search.order[rank]])
            farthest[source] = search.distances[search.order[state[SETTLED] - 1]]
            forget(True, search)
