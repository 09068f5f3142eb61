"""Ward linkage of wide rows, by merging all reciprocal neighbours at once (Sumengen et al. 2021).

One search at a time would wait for memory. A round's searches share what they read.
"""

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.bits import lowest_one
from pyml_array.machine.pointers import advance
from pyml_array.machine.vector import load, native, store
from pyml_array.memory import aligned_zeros, read_only, round_up
from pyml_array.slices import in_slices
from pyml_cluster._distances.lanes import without_lowest
from pyml_cluster._distances.tiles import (
    LANES,
    MANY,
    PANEL,
    Floats,
    Norm,
    as_panels,
    many_to_panel,
)
from pyml_cluster._hierarchy.merges import Merges
from pyml_cluster._neighbors.best import within
from pyml_cluster._neighbors.tree import Ints

_SEARCHES_PER_MERGE = 16  # rounds that need more use up the credit
_CREDIT = 1000
_SEARCHES_PER_ROUND = 32  # what arranging a round costs


def merge_in_rounds(
    norm: Norm, centres: Floats, sizes: Floats, keys: Floats, partners: Ints, merges: Merges
) -> None:
    """Merge while that pays. Each cluster that is left has its nearest in `partners` and `keys`.

    The arrays are by row, and a row that names no cluster has size 0.
    """
    names, is_stale, credit = np.flatnonzero(sizes), (sizes != 1) | (sizes[partners] != 1), _CREDIT
    while len(names) > 1 and credit > 0:
        # A stale key is a lower bound, and the partner of a far cluster would only change again.
        rank = min(len(names) - 1, len(names) // 8 + 2 * MANY)
        stale = names[is_stale[names] & (keys[names] <= np.partition(keys[names], rank)[rank])]
        _search(norm, centres, sizes, names, stale, keys, partners)
        is_stale[stale] = False
        kept = names[(partners[partners[names]] == names) & (names < partners[names])]
        kept = kept[~is_stale[kept] & ~is_stale[partners[kept]]]
        gone, done = partners[kept], len(sizes) - len(names)
        for column, values in zip(merges, (kept, gone, keys[kept]), strict=True):
            column[done : done + len(kept)] = values
        sizes[kept] += sizes[gone]
        centres[kept] += (sizes[gone] / sizes[kept])[:, None] * (centres[gone] - centres[kept])
        sizes[gone] = 0
        is_stale |= np.isin(partners, (kept, gone), kind="table")
        names = names[sizes[names] > 0]
        credit += _SEARCHES_PER_MERGE * len(kept) - len(stale) - _SEARCHES_PER_ROUND
    _search(norm, centres, sizes, names, names[is_stale[names]], keys, partners)


def _search(
    norm: Norm, centres: Floats, sizes: Floats, names: Ints, stale: Ints, keys: Floats, found: Ints
) -> None:
    panels, tags = as_panels(centres, names), np.ones(round_up(len(names), PANEL))
    tags[: len(names)], keys[stale] = 0.5 / sizes[names], np.inf

    def search(start: int, stop: int) -> None:
        room = aligned_zeros(MANY * PANEL, np.float64)
        for top in range(start, stop, MANY):
            some = stale[top : top + MANY]
            _scan(norm, panels, tags, names, read_only(centres), sizes, some, keys, found, room)

    in_slices(len(stale), panels.size, search, MANY)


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
    kind = native(room)
    for first in range(0, len(names), PANEL):
        panel = advance(panels, first * norm.columns)
        many_to_panel(
            norm, advance(room, 0), advance(centres, 0), advance(stale, 0), len(stale), panel
        )
        for place, own in enumerate(stale):
            found = advance(room, place * PANEL)
            for start in range(0, PANEL, LANES):
                both = load(kind, tags, first + start, LANES) + 0.5 / sizes[own]
                store(found, start, load(kind, found, start, LANES) / both, LANES)
            close = within(found, keys[own])
            while close:
                lane, close = lowest_one(close), without_lowest(close)
                if found[lane] < keys[own] and names[first + lane] != own:
                    keys[own], partners[own] = found[lane], names[first + lane]
