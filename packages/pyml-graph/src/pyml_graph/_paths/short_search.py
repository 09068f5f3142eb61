"""Graphs in which most searches end after a few edges, such as reply trees and fragments."""

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.pointers import unpacked
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes
from pyml_graph._paths.lane_search import GIVEN_UP
from pyml_graph._paths.search import DONE, WAITING, Search, abandon, explore, new_search
from pyml_graph._paths.totals import COLUMNS, tally_and_forget

_SHORT = 512  # edges that a search may visit
_SAMPLE = 64


def are_searches_short(rows: Adjacency) -> bool:
    """Try some sources. A wrong answer costs only time."""
    sample = np.linspace(0, rows.n_nodes - 1, _SAMPLE).astype(np.uint32)
    totals, farthest = np.zeros((rows.n_nodes, len(COLUMNS))), np.zeros(rows.n_nodes)
    survey_if_short(rows, sample, new_search(rows), totals, farthest)
    return bool(np.mean(farthest[sample] == GIVEN_UP) < 0.1)


@kernel
def survey_if_short(
    adjacency: Adjacency, sources: Nodes, scratch: Search, totals: Floats, farthest: Floats
) -> None:
    """Like `survey_in_lanes`, but one by one, and giving up on the searches that go far."""
    rows, search, state, budget = unpacked(adjacency), unpacked(scratch), scratch.state, SLICE
    weighted = len(adjacency.weights) > 0
    while state[DONE] < len(sources) and budget > 0:
        source = sources[state[DONE]]
        budget -= _SHORT - explore(rows, weighted, search, source, _SHORT)
        if state[WAITING]:
            farthest[source] = GIVEN_UP
            abandon(weighted, search, source)
        else:
            farthest[source] = tally_and_forget(totals, weighted, search)
