"""Exact nearest neighbours among a set of rows, by whichever way suits them."""

from functools import cached_property
from typing import Any

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.tiles import TILE_ROWS
from pyml_array.memory import read_only, require_memory
from pyml_array.slices import in_slices
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import distance_block
from pyml_cluster._distances.tiles import MANY, PANEL, Floats, as_panels
from pyml_cluster._neighbors.brute import Screen, build_screen, scan, screened
from pyml_cluster._neighbors.search import find_leaves, new_walk, search_tree
from pyml_cluster._neighbors.tree import Ints, Tree, build_tree

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute")
_ALWAYS_TREE, _NEVER_TREE = 4, 64  # columns
_PROBES = 24
_SCREENED_COLUMNS = range(4, 2**17)
_WORTH_A_SCREEN = 16  # queries
_SPARE_CANDIDATES = 4
_CACHED_CELLS = 2**15  # a tree of fewer stays cached, in whatever order the queries come
_BLOCK_CELLS = 2**14


class Index:
    """Prepared rows, and what is built to search them. All ways give the same answers.

    With a precomputed metric, a query is a row of distances to the known rows.
    """

    def __init__(self, metric: Metric, rows: Floats, algorithm: str = "auto") -> None:
        self.metric, self.rows, self.algorithm = metric, read_only(rows), algorithm
        self.norm = metric.norm(rows.shape[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.metric, self.rows, self.algorithm)  # panels depend on the processor

    @cached_property
    def spatial(self) -> tuple[Tree, Ints]:
        """The tree, and the row in each of its slots."""
        return build_tree(self.norm, self.rows)

    @cached_property
    def _panels(self) -> Floats:
        return as_panels(self.rows)

    @cached_property
    def _screen(self) -> Screen:
        return build_screen(self.rows)

    def query(self, queries: Floats | None, k: int) -> tuple[Floats, Ints]:
        """Return the distances and numbers of the `k` nearest rows, nearest first.

        Ties go to the earlier row. With no `queries`, each known row asks, and is not its own
        neighbour.
        """
        values, rows = self.reduced_query(queries, k)
        if self.metric.is_compiled:
            self.metric.finished(values, self.norm.columns)
        return values, rows

    def reduced_query(self, queries: Floats | None, k: int) -> tuple[Floats, Ints]:
        """Do as `query` does, but leave the distances of a compiled metric reduced."""
        asked = self.rows if queries is None else read_only(queries)
        width = k + (queries is None)
        job = f"finding {k:,} neighbours for each of {len(asked):,} rows"
        require_memory(32 * len(asked) * width, job, "Ask for fewer, or for fewer rows at a time.")
        values, rows = np.empty((len(asked), width)), np.empty((len(asked), width))
        if self.metric.is_compiled:
            self._search(asked, values, rows, is_own=queries is None)
        else:
            self._sort_blocks(asked, values, rows)
        cells, numbers = values.reshape(-1), rows.view(np.int64).reshape(-1)
        _number_rows(cells, rows.reshape(-1), numbers, width, k)
        shape, size = (len(asked), k), len(asked) * k
        return cells[:size].reshape(shape), numbers[:size].reshape(shape)

    def share_measured(self, k: int, queries: Floats | None = None) -> float:
        """Estimate what share of the tree's leaves a query for `k` neighbours has to measure."""
        queries = self.rows if queries is None else queries
        sample = read_only(queries[:: -(-len(queries) // _PROBES)].copy())
        tree, out = self.spatial[0], np.empty((2, len(sample), min(k, len(self.rows))))
        norm, which = self.norm, np.arange(len(sample))
        measured = search_tree(norm, tree, new_walk(tree), sample, which, out[0], out[1])
        return measured / len(sample) / len(tree.panels)

    def _search(self, queries: Floats, values: Floats, rows: Floats, is_own: bool) -> None:
        norm, k, cells = self.norm, values.shape[1], self.rows.size
        candidates = k + _SPARE_CANDIDATES + k // 16
        can_screen = norm.is_plain and norm.power == 2 and norm.columns in _SCREENED_COLUMNS
        can_screen &= len(queries) >= _WORTH_A_SCREEN and 32 * candidates < min(
            len(self.rows), 2**13
        )
        cells *= self.metric.cost
        if (share := self._share_if_tree(queries, k, can_screen)) is not None:
            tree = self.spatial[0]
            order = self.spatial[1] if is_own else self._by_leaf(queries)

            def descend(start: int, stop: int) -> None:
                search_tree(norm, tree, new_walk(tree), queries, order[start:stop], values, rows)

            in_slices(len(queries), cells * (4 * share + 1 / 64) + 256 * k, descend)
            return
        left = np.arange(len(queries))
        for keep in (candidates, 4 * candidates) if can_screen else ():
            if len(left) >= _WORTH_A_SCREEN:
                left = self._screened(queries, left, (values, rows), keep)
        if len(left):
            state = norm, self._panels, queries
            work = cells + 256 * k
            in_slices(len(left), work, lambda a, b: scan(*state, left[a:b], values, rows), MANY)

    def _screened(self, queries: Floats, which: Ints, out: tuple[Any, Any], keep: int) -> Ints:
        screen, left = self._screen, []

        def sift(start: int, stop: int) -> None:
            some = which[start:stop]
            left.append(screened(self.norm, screen, self.rows, queries, some, out, keep))

        in_slices(len(which), self.rows.size / 8 + 256 * keep, sift, 8 * TILE_ROWS)
        return np.concatenate(left)

    def _share_if_tree(self, queries: Floats, k: int, can_screen: bool) -> float | None:
        """Return the share of the tree that a query will measure, or None for brute force."""
        columns, is_free = self.norm.columns, self.algorithm == "auto"
        if self.algorithm == "brute" or (is_free and columns > _NEVER_TREE):
            return None
        if len(queries) < _WORTH_A_SCREEN:
            return 1.0
        if columns <= _ALWAYS_TREE:
            return 0.0
        share = self.share_measured(k, queries)
        # Roughly the cycles that a panel takes each way.
        in_tree, in_turn = 4 * columns + 60, (1 if can_screen else 2) * (columns + 4)
        overhead = 600 * k * PANEL / len(self.rows)
        return None if is_free and share * in_tree > in_turn + overhead else share

    def _by_leaf(self, queries: Floats) -> Ints:
        """Order queries so that each finds in the cache what the one before has read."""
        tree, leaves = self.spatial[0], np.arange(len(queries))
        if self.rows.size < _CACHED_CELLS or len(queries) < len(tree.panels):
            return leaves

        def find(start: int, stop: int) -> None:
            find_leaves(self.norm, tree, new_walk(tree), queries[start:stop], leaves[start:stop])

        in_slices(len(queries), 256 * self.norm.columns, find)
        return _counting_order(leaves, np.zeros(len(tree.panels) + 1, np.int64))

    def _sort_blocks(self, queries: Floats, values: Floats, rows: Floats) -> None:
        k, step = values.shape[1], max(1, _BLOCK_CELLS // len(self.rows))
        for start in range(0, len(queries), step):
            block = queries[start : start + step]
            if not self.metric.is_precomputed:
                block = distance_block(self.metric, block, self.rows)
            limits = np.partition(block, k - 1, axis=1)[:, k - 1 : k]
            which, close = np.nonzero(block <= limits)
            order = np.lexsort((block[which, close], which))
            firsts = np.searchsorted(which, np.arange(len(block)))
            nearest = close[order[firsts[:, np.newaxis] + np.arange(k)]]
            values[start : start + step] = np.take_along_axis(block, nearest, axis=1)
            rows[start : start + step] = nearest


@kernel
def _counting_order(keys: Ints, places: Ints) -> Ints:
    for key in keys:
        places[key + 1] += 1
    for key in range(1, len(places)):
        places[key] += places[key - 1]
    order = np.empty(len(keys), np.int64)
    for item in range(len(keys)):
        order[places[keys[item]]] = item
        places[keys[item]] += 1
    return order


@kernel
def _number_rows(values: Floats, rows: Floats, numbers: Ints, width: int, k: int) -> None:
    """Turn `rows` into integers in place. If `width` exceeds `k`, drop each row from its list."""
    if width == k:
        for place in range(len(rows)):
            numbers[place] = int(rows[place])
        return
    for query in range(len(rows) // width):
        source = query * width
        for place in range(query * k, (query + 1) * k):
            source += rows[source] == query
            values[place], numbers[place] = values[source], int(rows[source])
            source += 1
