"""Ward, centroid and median linkage of vectors, with no matrix of distances.

Each cluster is a point in a k-d tree, and waits in a queue under the distance to the nearest
cluster that it last saw. Every pair was seen by its younger member, so the first in the queue
whose partner is unchanged is the closest pair (Müllner 2011).
"""

from typing import NamedTuple

import numpy as np

from pyml_array.jit import inlined, kernel
from pyml_array.machine.pointers import advance, unpacked
from pyml_array.progress import progress
from pyml_array.slices import SLICE_WORK
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.tiles import FARTHEST, PANEL, Floats, Norm, slot_start
from pyml_cluster._hierarchy.merges import Merges, room_for_merges
from pyml_cluster._hierarchy.rounds import merge_in_rounds
from pyml_cluster._neighbors.best import replace_farthest
from pyml_cluster._neighbors.index import Index
from pyml_cluster._neighbors.search import Walk, nearest_tagged, new_walk, read_slot
from pyml_cluster._neighbors.tree import Ints, Tree, build_tree, spread_least, widen_boxes

_GONE = 2**62
_NARROW = 16  # columns
_SMALL_TREE = 16 * PANEL  # is not worth building anew


class _Clusters(NamedTuple):
    """A cluster goes by one of its rows. Times count merges.

    Attributes:
        keys, queue: A heap of the negated distances and names, so that the closest is on top.
        changed: When each cluster last grew, or `_GONE`.
        asked: When it found its partner.
    """

    keys: Floats
    queue: Floats
    partners: Ints
    changed: Ints
    asked: Ints
    sizes: Floats
    slots: Ints


def centre_merges(rows: Floats, method: str) -> Merges:
    """Return the merges with squared heights; in order, unless they are Ward's."""
    count, metric = len(rows), Metric.of("euclidean")
    centres = rows - np.sort(rows[:: max(1, count // 32)], axis=0)[min(count, 32) // 2]
    index, merges = Index(metric, centres), room_for_merges(count)
    distances, nearest = index.reduced_query(None, 1)
    keys, partners = distances.ravel(), nearest.ravel()
    sizes = _merge_equal_rows(keys, partners, merges)
    is_ward, is_median = method == "ward", method == "median"
    changed = np.array(sizes > 1, np.int64)
    if is_ward and rows.shape[1] > _NARROW:
        merge_in_rounds(index.norm, centres, sizes, keys, partners, merges)
        changed[:] = 0
    names, changed[sizes == 0] = np.flatnonzero(sizes), _GONE
    done = count - len(names)
    asked, slots = np.zeros((2, count), np.int64)
    queue = names[np.argsort(keys[names], kind="stable")]
    clusters = _Clusters(-keys[queue], -queue.astype(float), partners, changed, asked, sizes, slots)
    with progress(count - 1, "linkage", "merge") as advanced:
        while len(names) > 1:
            tree, order = build_tree(index.norm, centres[names]) if done else index.spatial
            slots[names[order]], tree.ids[: len(names)] = np.arange(len(names)), names[order]
            spread_least(tree, tree.ids)
            tags = _ward_tags(tree, sizes[names[order]] if is_ward else np.ones(len(names)))
            goal = count - (len(names) // 2 if len(names) > _SMALL_TREE else 1)
            searches = max(1, 4 * SLICE_WORK // tree.panels.size)
            while done < goal:
                state = tree, new_walk(tree), tags, clusters, merges
                before = done
                done = _merge(index.norm, *state, (is_ward, is_median), done, goal, searches)
                advanced(done - before)
            names = np.flatnonzero(changed != _GONE)
            centres[names] = tree.panels[slots[names] // PANEL, :, slots[names] % PANEL]
    return merges


def _merge_equal_rows(distances: Floats, nearest: Ints, merges: Merges) -> Floats:
    """Merge each row into the first that equals it, and return the size of each row's cluster."""
    firsts = np.arange(len(nearest))
    repeats = np.flatnonzero((distances == 0) & (nearest < firsts))
    merges.first[: len(repeats)], merges.second[: len(repeats)] = repeats, nearest[repeats]
    firsts[repeats] = nearest[repeats]
    while np.any(firsts[firsts] != firsts):  # rows whose distance underflows can form a chain
        firsts = firsts[firsts]
    return np.bincount(firsts, minlength=len(firsts)).astype(np.float64)


def _ward_tags(tree: Tree, sizes: Floats) -> Floats:
    """Ward's distance is the squared one over the sum of two tags. A node has its largest."""
    tags = np.zeros(len(tree.ids))
    tags[: len(sizes)] = -0.5 / sizes
    spread_least(tree, tags)
    return np.abs(tags)


@kernel
def _merge(
    norm: Norm,
    packed: Tree,
    room: Walk,
    tags: Floats,
    state: _Clusters,
    merges: Merges,
    method: tuple[bool, bool],
    done: int,
    goal: int,
    searches: int,
) -> int:
    """Merge until `goal` merges are done, or so many `searches`. Returns how many are done."""
    tree, walk, clusters = unpacked(packed), unpacked(room), unpacked(state)
    (is_ward, is_median), queued, columns = method, len(state.keys), norm.columns
    while done < goal and searches > 0:
        own = int(-clusters.queue[0])
        if clusters.changed[own] == _GONE:
            replace_farthest(clusters.keys, clusters.queue, queued, -np.inf, -float(own))
            continue
        partner = clusters.partners[own]
        if clusters.changed[partner] <= clusters.asked[own]:
            merges.first[done], merges.second[done] = own, partner
            merges.heights[done] = -clusters.keys[0]
            done += 1
            _join(tree, walk, clusters, own, partner, is_median, columns)
            clusters.changed[own], clusters.changed[partner] = done, _GONE
            if is_ward:
                tags[clusters.slots[own]] = 0.5 / clusters.sizes[own]
        slot = clusters.slots[own]
        read_slot(tree, slot, walk.row, columns)
        tree.panels[slot_start(slot, columns)] = np.inf
        key, nearest = nearest_tagged(
            norm, tree, walk, advance(tags, 0), tags[slot], FARTHEST, True
        )
        tree.panels[slot_start(slot, columns)] = walk.row[0]
        clusters.partners[own], clusters.asked[own] = int(tree.ids[max(nearest, 0)]), done
        replace_farthest(clusters.keys, clusters.queue, queued, -key, -float(own))
        searches -= 1
    return done


@inlined
def _join(
    tree: Tree, walk: Walk, clusters: _Clusters, own: int, other: int, halfway: bool, columns: int
) -> None:
    """Put the joint centre in the slot of the larger cluster, which it is nearer to."""
    sizes = clusters.sizes
    large, small = (own, other) if sizes[own] >= sizes[other] else (other, own)
    share = 0.5 if halfway else sizes[small] / (sizes[own] + sizes[other])
    slot = clusters.slots[large]
    kept, lost = slot_start(slot, columns), slot_start(clusters.slots[small], columns)
    for column in range(columns):
        value = tree.panels[kept + column * PANEL]
        walk.row[column] = value + share * (tree.panels[lost + column * PANEL] - value)
        tree.panels[kept + column * PANEL] = walk.row[column]
    tree.panels[lost] = np.inf
    widen_boxes(tree, slot, walk.row, columns)
    clusters.slots[own], tree.ids[slot] = slot, own
    sizes[own] += sizes[other]
