"""Single linkage, as a minimum spanning tree: Borůvka's on the k-d tree, or else Prim's."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyml_array.disjoint_sets import flatten, join, root_of
from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance, unpacked
from pyml_array.memory import read_only
from pyml_array.slices import in_slices
from pyml_cluster._distances.expansion import expand
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.tiles import FARTHEST, PANEL, Floats, Norm
from pyml_cluster._hierarchy.merges import Merges, room_for_merges
from pyml_cluster._neighbors.index import Index
from pyml_cluster._neighbors.search import Walk, nearest_tagged, new_walk, read_slot, search_tree
from pyml_cluster._neighbors.tree import Ints, Tree, spread_least

_ALWAYS_PRIM = 1500  # rows
_LISTED = 6  # neighbours, found at once, which spare most searches of the first rounds
_WORTH_A_TREE = 0.35  # the share of the leaves that two queries measure
_MIXED = _USED_UP = -1.0
_RECALLING = 40  # steps of work for each row


class _Forest(NamedTuple):
    """By slot: each row's nearest in another component, or -1 and a lower bound on its distance.

    Attributes:
        near_slots, near_distances: Each row's nearest few, in whichever component. The last
            distance becomes `_USED_UP` once all are in the row's own.
        tags: For each entry of the tree, the component that has all its rows, if one does.
        bounds: For each component, the shortest edge out of it that is known so far.
    """

    parents: Ints
    tags: Floats
    targets: Ints
    distances: Floats
    bounds: Floats
    winners: Ints
    near_slots: Floats
    near_distances: Floats


def spanning_merges(metric: Metric, X: Floats, count: int) -> Merges:
    """Return the edges for `count` prepared rows, or for a matrix of their distances."""
    index = Index(metric, X) if metric.is_compiled and count > _ALWAYS_PRIM else None
    if index is not None and (share := _share_measured(index)) < _WORTH_A_TREE:
        merges = _boruvka(index, X.size * metric.cost * (2 * share + 1 / 64) + 256)
    else:
        order, reach, predecessor = expand(metric, X, np.zeros(count), np.inf, "linkage")
        merges = Merges(predecessor[order[1:]], order[1:], reach[order[1:]])
    if metric.is_compiled:
        metric.finished(merges.heights, X.shape[1])
    return merges


def _share_measured(index: Index) -> float:
    """Late edges cross the voids between clusters, so probe those too, halfway between rows."""
    rows = index.rows[:: len(index.rows) // 24]
    voids = (rows + np.roll(rows, 7, axis=0)) / 2
    return index.share_measured(2) + index.share_measured(2, voids)


def _boruvka(index: Index, work_each: float) -> Merges:
    (tree, order), count = index.spatial, len(index.rows)
    tags, none = np.full(len(tree.ids), _MIXED), np.full(count, -1)
    lengths, near = np.zeros((2, count)), np.empty((2, count, _LISTED))
    forest = _Forest(np.arange(count), tags, none, lengths[0], lengths[1], none.copy(), *near)
    rows, slots = read_only(np.take(index.rows, order, axis=0)), np.arange(count)
    tree.ids[:count] = slots  # so that searches answer with slots
    spread_least(tree, tree.ids)
    merges, done = room_for_merges(count), 0

    def list_near(start: int, stop: int) -> None:
        search_tree(index.norm, tree, new_walk(tree), rows, slots[start:stop], near[1], near[0])

    def look_out(start: int, stop: int) -> None:
        _look_out(index.norm, tree, new_walk(tree), forest, start, stop)

    in_slices(count, work_each, list_near)
    while done < count - 1:
        _tag_components(tree.starts, forest)
        in_slices(count, _RECALLING, partial(_recall, forest))
        in_slices(count, work_each, look_out)
        done = _join_components(forest, merges, done)
    return Merges(order[merges.first], order[merges.second], merges.heights)


@kernel
def _tag_components(starts: Ints, forest: _Forest) -> None:
    tags = forest.tags
    flatten(forest.parents)
    for slot in range(len(forest.parents)):
        tags[slot], forest.bounds[slot] = forest.parents[slot], FARTHEST
    for level in range(1, len(starts) - 1):
        for node in range((starts[level] - starts[level - 1]) // PANEL):
            below, is_mixed = advance(tags, starts[level - 1] + node * PANEL), False
            for child in range(PANEL):
                is_mixed |= below[child] != below[0]
            tags[starts[level] + node] = _MIXED if is_mixed else below[0]


@kernel
def _recall(packed: _Forest, start: int, stop: int) -> None:
    """Keep or replace each row's target by what is known already, and bound its component."""
    forest = unpacked(packed)
    roots = forest.parents
    for slot in range(start, stop):
        own, target, distance = roots[slot], forest.targets[slot], forest.distances[slot]
        near = advance(forest.near_slots, slot * _LISTED)
        near_distances = advance(forest.near_distances, slot * _LISTED)
        if near_distances[_LISTED - 1] != _USED_UP:
            target, distance = -1, near_distances[_LISTED - 1]
            for place in range(_LISTED - 1, -1, -1):
                is_foreign = roots[int(near[place])] != own
                target = int(near[place]) if is_foreign else target
                distance = near_distances[place] if is_foreign else distance
            near_distances[_LISTED - 1] = _USED_UP if target < 0 else near_distances[_LISTED - 1]
        elif target < 0:
            continue
        elif roots[target] == own:
            target = -1
        forest.targets[slot], forest.distances[slot] = target, distance
        if (target >= 0) & (distance < forest.bounds[own]):  # see `_look_out` on threads
            forest.bounds[own] = distance


@kernel
def _look_out(norm: Norm, packed: Tree, room: Walk, forest: _Forest, start: int, stop: int) -> None:
    # Threads may overwrite each other's bounds. Any is an edge's length, so the shortest is found.
    tree, walk, tags = unpacked(packed), unpacked(room), advance(forest.tags, 0)
    for slot in range(start, stop):
        bound = forest.bounds[int(tags[slot])]
        if forest.targets[slot] < 0 and forest.distances[slot] <= bound:
            read_slot(tree, slot, walk.row, norm.columns)
            distance, target = nearest_tagged(norm, tree, walk, tags, tags[slot], bound, False)
            forest.distances[slot], forest.targets[slot] = distance, target
            if distance < forest.bounds[int(tags[slot])]:
                forest.bounds[int(tags[slot])] = distance


@kernel
def _join_components(forest: _Forest, merges: Merges, done: int) -> int:
    winners, distances = forest.winners, forest.distances
    for slot in range(len(winners)):
        own = int(forest.tags[slot])
        if (forest.targets[slot] >= 0) & (distances[slot] <= forest.bounds[own]):
            rival = winners[own]
            if rival < 0 or distances[slot] < distances[rival]:
                winners[own] = slot
    for own in range(len(winners)):
        slot, winners[own] = winners[own], -1
        if slot >= 0:
            a, b = root_of(forest.parents, slot), root_of(forest.parents, forest.targets[slot])
            if a != b:
                join(forest.parents, a, b)
                merges.first[done], merges.second[done] = slot, forest.targets[slot]
                merges.heights[done] = distances[slot]
                done += 1
    return done
