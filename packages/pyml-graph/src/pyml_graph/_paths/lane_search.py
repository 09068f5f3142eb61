"""Weighted distances from a batch of sources at once, with a vector lane for each at every node.

One run of Dijkstra's algorithm orders the nodes by their distance from the nearest source. Most
edges on shortest paths follow that order, so a few Bellman-Ford sweeps along it settle them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.formula import maximum, minimum, where
from pyml_array.jit import kernel, subroutine
from pyml_array.machine.pointers import unpacked, widened
from pyml_array.machine.vector import lanes, largest, load, native, splat, store, total
from pyml_array.memory import aligned_zeros
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes
from pyml_graph._paths.search import (
    DONE,
    SETTLED,
    WAITING,
    Search,
    add_source,
    explore,
    forget,
    new_search,
    search_bytes,
)
from pyml_graph._paths.sharing import Scratch
from pyml_graph._paths.totals import tally

LANES = 32
GIVEN_UP = -1.0  # in `farthest`, for the sources of a batch that is better searched one by one
_MOST_SCANS = 64  # for each node reached; a sweep that only finds it unchanged counts 1/16
_SWEEPS, _RANK, _UNSETTLED, _EFFORT = range(4, 8)


class LaneSearch(NamedTuple):
    state: NDArray[np.int64]  # that of `ordering`
    ordering: Search
    table: Floats  # a distance for each node and lane
    is_changed: NDArray[np.uint8]  # since its edges were last followed


def _new_search(rows: Adjacency) -> LaneSearch:
    ordering, table = new_search(rows), aligned_zeros(rows.n_nodes * LANES, np.float64)
    table.fill(np.inf)
    return LaneSearch(ordering.state, ordering, table, np.zeros(rows.n_nodes, np.uint8))


IN_LANES = Scratch(_new_search, lambda rows: search_bytes(rows) + 8 * LANES * rows.n_nodes, LANES)


@kernel
def survey_in_lanes(
    adjacency: Adjacency, sources: Nodes, scratch: LaneSearch, totals: Floats, farthest: Floats
) -> None:
    """Add the distances from `sources` to `totals`, and note the `farthest` from each."""
    rows, search, state = unpacked(adjacency), unpacked(scratch.ordering), scratch.state
    budget = SLICE
    while state[DONE] < len(sources) and budget > 0:
        batch = sources[state[DONE] : state[DONE] + LANES]
        if not state[SETTLED]:
            for lane, source in enumerate(batch):
                add_source(True, search, source)
                scratch.table[widened(source) * LANES + lane], scratch.is_changed[source] = 0, 1
            state[_SWEEPS], state[_RANK], state[_UNSETTLED], state[_EFFORT] = 0, 0, len(batch), 0
        if state[WAITING]:
            budget = explore(rows, True, search, batch[0], budget)
        elif state[_UNSETTLED] and state[_EFFORT] < 16 * _MOST_SCANS * state[SETTLED]:
            budget = _sweep(rows, search, scratch.table, scratch.is_changed, budget)
        else:
            _collect(search, scratch.table, scratch.is_changed, batch, totals, farthest)
            forget(True, search)
            state[DONE] += len(batch) - 1


@subroutine
def _sweep(rows: Any, search: Any, table: Floats, is_changed: Any, budget: int) -> int:
    """Go on along the order, or every other time against it, and pass on what has changed."""
    state, kind = search.state, native(table)
    rank, reached, unsettled, scans = state[_RANK], state[SETTLED], state[_UNSETTLED], 0
    width, backwards = lanes(kind), state[_SWEEPS] & 1
    while rank < reached and budget > 0:
        node = widened(search.order[reached - 1 - rank if backwards else rank])
        rank += 1
        budget -= 1
        if not is_changed[node]:
            continue
        is_changed[node], unsettled, scans = 0, unsettled - 1, scans + 1
        for edge in range(rows.starts[node], rows.starts[node + 1]):
            end, gained = widened(rows.ends[edge]), splat(kind, 0.0)
            for lane in range(0, LANES, width):
                offered = load(kind, table, node * LANES + lane, width) + rows.weights[edge]
                known = load(kind, table, end * LANES + lane, width)
                store(table, end * LANES + lane, minimum(offered, known), width)
                gained = where(offered < known, 1.0, gained)
            is_news = (largest(gained) > 0) & (is_changed[end] == 0)
            is_changed[end] += is_news
            unsettled += is_news
            budget -= 2
    state[_EFFORT] += 16 * scans + rank - state[_RANK]
    state[_RANK], state[_UNSETTLED] = rank % reached, unsettled
    state[_SWEEPS] += rank == reached
    return budget


@subroutine
def _collect(
    search: Any, table: Floats, is_changed: Any, batch: Nodes, totals: Floats, farthest: Floats
) -> None:
    """Tally a batch's distances, unless it was given up, and clear them."""
    kind, is_complete = native(table), not search.state[_UNSETTLED]
    width, longest = lanes(kind), np.zeros(LANES)
    for rank in range(search.state[SETTLED]):
        node = widened(search.order[rank])
        counts = sums = most = splat(kind, 0.0)
        for lane in range(0, LANES, width):
            found = load(kind, table, node * LANES + lane, width)
            store(table, node * LANES + lane, splat(kind, np.inf), width)
            counts += where(found < np.inf, 1.0, splat(kind, 0.0))
            found = where(found < np.inf, found, 0.0)
            sums, most = sums + found, maximum(most, found)
            store(longest, lane, maximum(load(kind, longest, lane, width), found), width)
        is_changed[node] = 0
        if is_complete:
            tally(totals, node, total(counts), total(sums), largest(most))
    for lane, source in enumerate(batch):
        farthest[source] = longest[lane] if is_complete else GIVEN_UP
