"""Counts, sums and maxima of the distances from many sources."""

from typing import NamedTuple

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.pointers import unpacked
from pyml_graph._adjacency import SLICE, Adjacency, Floats, Nodes
from pyml_graph._paths.bit_search import BATCH, IN_BITS, survey_in_bits
from pyml_graph._paths.lane_search import GIVEN_UP, IN_LANES, survey_in_lanes
from pyml_graph._paths.search import DONE, WAITING, Search, explore
from pyml_graph._paths.sharing import ONE_BY_ONE, from_each
from pyml_graph._paths.short_search import survey_if_short
from pyml_graph._paths.shortest import distances_from
from pyml_graph._paths.totals import COLUMNS, COUNT, LONGEST, SUM, tally_and_forget


class Survey(NamedTuple):
    """A value for each node. Only finite distances count, and a source is at 0 from itself."""

    counts: Floats  # of the sources that reach it
    sums: Floats  # of their distances to it
    longest: Floats  # of those distances
    farthest: Floats  # of the distances from it, if it is a source


def survey(rows: Adjacency, sources: Nodes, mostly_short: bool = False) -> Survey:
    """Search from distinct `sources`. It is fastest if those next to each other lie close."""
    found = Survey(*np.zeros((4, rows.n_nodes)))

    def fold(totals: Floats) -> None:
        np.add(found.counts, totals[:, COUNT], out=found.counts)
        np.add(found.sums, totals[:, SUM], out=found.sums)
        np.maximum(found.longest, totals[:, LONGEST], out=found.longest)

    if mostly_short:
        few_parts = ONE_BY_ONE._replace(batch=BATCH, most_parts=2 + rows.n_nodes // 2**19)
        is_alone = rows.degrees()[sources] == 0  # such a source reaches only itself
        found.counts[sources.compress(is_alone)], sources = 1, sources.compress(~is_alone)
        from_each(rows, sources, survey_if_short, found.farthest, len(COLUMNS), fold, few_parts)
        if not len(sources := sources[found.farthest[sources] == GIVEN_UP]):
            return found
    if not len(rows.weights) and len(sources) > 2 * BATCH and _is_thin(rows, sources):
        rows = rows._replace(weights=np.ones(len(rows.ends)))
    advance, scratch = (
        (survey_in_lanes, IN_LANES) if len(rows.weights) else (survey_in_bits, IN_BITS)
    )
    from_each(rows, sources, advance, found.farthest, len(COLUMNS), fold, scratch)
    if len(rest := sources[found.farthest[sources] == GIVEN_UP]):
        from_each(rows, rest, _survey_one_by_one, found.farthest, len(COLUMNS), fold)
    return found


def _is_thin(rows: Adjacency, sources: Nodes) -> bool:
    """Along a chain, each source gets to a node at a level of its own, so bits gain nothing."""
    distances = distances_from(rows, int(sources[len(sources) // 2]))
    levels = distances[distances < np.inf]
    return bool(levels.max() > max(BATCH / 2, len(levels) / 8))


@kernel
def _survey_one_by_one(
    adjacency: Adjacency, sources: Nodes, scratch: Search, totals: Floats, farthest: Floats
) -> None:
    rows, search, state, budget = unpacked(adjacency), unpacked(scratch), scratch.state, SLICE
    while state[DONE] < len(sources) and budget > 0:
        source = sources[state[DONE]]
        budget = explore(rows, True, search, source, budget)
        if not state[WAITING]:
            farthest[source] = tally_and_forget(totals, True, search)
