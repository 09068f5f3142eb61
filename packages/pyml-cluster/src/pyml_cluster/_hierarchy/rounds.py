"""Ward linkage of wide rows, by merging all reciprocal neighbours at once (Sumengen et al. 2021).

One search at a time would wait for memory. A round's searches share what they read.
"""

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.bits import lowest_one
from pyml_array.machine.pointers import advance
from pyml_array.machine.vector import load, native, store
from pyml_array.memory import aligned_zeros, round_up
from pyml_cluster._distances.lanes import without_lowest
from pyml_cluster._distances.slices import in_slices
from pyml_cluster._distances.tiles import LANES, PANEL, Floats, Norm, as_panels, to_panel
from pyml_cluster._hierarchy.merges import Merges
from pyml_cluster._neighbors.best import within
from pyml_cluster._neighbors.tree import Ints

_SEARCHES_PER_MERGE = 24  # a round that needs more ends the rounds
_SEARCHES_PER_ROUND = 32  # what arranging a round costs


def merge_in_rounds(
    norm: Norm, centres: Floats, sizes: Floats, keys: Floats, partners: Ints, merges: Merges
) -> None:
    """Merge while that pays. Each cluster that is left has its nearest in `partners` and `keys`.

    The arrays are by row, and a row that names no cluster has size 0.
    """
    names, grown = np.flatnonzero(sizes), sizes != 1
    while len(names) > 1:
        stale = names[grown[names] | grown[partners[names]]]
        _search(norm, centres, sizes, names, stale, keys, partners)
        searches = len(stale) + _SEARCHES_PER_ROUND
        kept = names[(partners[partners[names]] == names) & (names < partners[names])]
        if searches > _SEARCHES_PER_MERGE * len(kept):
            return
        gone, joined, done = partners[kept], len(kept), len(sizes) - len(names)
        for column, values in zip(merges, (kept, gone, keys[kept]), strict=True):
            column[done : done + joined] = values
        sizes[kept] += sizes[gone]
        centres[kept] += (sizes[gone] / sizes[kept])[:, None] * (centres[gone] - centres[kept])
        sizes[gone], grown[:] = 0, False
        grown[kept] = grown[gone] = True
        names = names[sizes[names] > 0]


def _search(
    norm: Norm, centres: Floats, sizes: Floats, names: Ints, stale: Ints, keys: Floats, found: Ints
) -> None:
    panels, tags = as_panels(centres, names), np.ones(round_up(len(names), PANEL))
    tags[: len(names)], keys[stale] = 0.5 / sizes[names], np.inf

    def search(start: int, stop: int) -> None:
        room = aligned_zeros(PANEL, np.float64)
        _scan(norm, panels, tags, names, centres, sizes, stale[start:stop], keys, found, room)

    in_slices(len(stale), panels.size, search, 16)


@kernel
def _scan(
    norm: Norm,
    panels: Floats,
    tags: Floats,
    names: Ints,
    centres: Floats,
    sizes: Floats,
    stale: Ints,
    keys: Floats,
    partners: Ints,
    room: Floats,
) -> None:
    found, kind = advance(room, 0), native(room)
    for first in range(0, len(names), PANEL):
        panel = advance(panels, first * norm.columns)
        for own in stale:
            to_panel(norm, found, advance(centres, own * norm.columns), panel)
            for start in range(0, PANEL, LANES):
                both = load(kind, tags, first + start, LANES) + 0.5 / sizes[own]
                store(found, start, load(kind, found, start, LANES) / both, LANES)
            close = within(found, keys[own])
            while close:
                lane, close = lowest_one(close), without_lowest(close)
                if found[lane] < keys[own] and names[first + lane] != own:
                    keys[own], partners[own] = found[lane], names[first + lane]
