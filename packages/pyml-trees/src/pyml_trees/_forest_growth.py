"""Handing out a forest's trees: to threads, or in batches to a cluster."""

import itertools
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.jobs import cluster_threads, run_all
from pyml_array.memory import require_memory
from pyml_array.progress import progress
from pyml_array.threads import limited_to, parallel_for, threads_for
from pyml_trees._cart.bootstrap import Bootstrap
from pyml_trees._cart_model import Grow
from pyml_trees._tree import Tree

_ROWS_WORTH_A_THREAD = 1000  # below which a tree is mostly Python, which threads take in turns
_BATCHES_PER_THREAD = 3  # of a cluster: so that they end together, and a lost one costs little
Grown = tuple[list[Tree], NDArray[np.bool_]]


@dataclass(frozen=True, eq=False)
class ForestGrowth:
    """All that a tree depends on, but for its seed.

    Attributes:
        counts: How often each row counts in every tree, if there is no `bag` to draw them.
        reweigh: Turns a tree's counts into its weights.
        watched: The rows of which it matters whether a tree drew them.
        n_jobs: The forest's, since a cluster's workers don't inherit the caller's limit.
    """

    plant: Callable[[], Grow]
    bag: Bootstrap | None
    counts: NDArray[Any]
    reweigh: Callable[[NDArray[Any]], NDArray[Any]] | None
    watched: NDArray[Any]
    n_jobs: int | None

    def grow(self, seeds: list[int]) -> Grown:
        """Return a tree for each seed, and which of the watched rows each learnt from."""
        require_memory(len(seeds) * len(self.watched), "scoring out of bag", "Use fewer trees.")
        with progress(len(seeds), "Growing", "tree") as advance:
            if not (threads := cluster_threads()):
                return self.on_threads(seeds, advance)

            def count(batch: Grown) -> None:
                _require_room(batch[0][0], len(seeds))
                advance(len(batch[0]))

            size = math.ceil(len(seeds) / _BATCHES_PER_THREAD / threads)
            jobs = ((seeds[start : start + size],) for start in range(0, len(seeds), size))
            trees, in_bag = zip(
                *run_all(type(self).on_threads, self, jobs, done=count), strict=True
            )
        return list(itertools.chain(*trees)), np.concatenate(in_bag)

    def on_threads(
        self, seeds: list[int], advance: Callable[[int], object] = lambda _: None
    ) -> Grown:
        rows = len(self.counts)
        in_bag = np.empty((len(seeds), len(self.watched)), bool)
        trees: list[Any] = [None] * len(seeds)
        turns, stop = itertools.count(), threading.Event()

        def work() -> None:
            grow = self.plant()
            while not stop.is_set() and (index := next(turns)) < len(seeds):
                counts = self.counts if self.bag is None else self.bag.counts(seeds[index])
                if len(self.watched):
                    in_bag[index] = counts[self.watched]
                tree = grow(self.reweigh(counts) if self.reweigh else counts, seeds[index], stop)
                tree.stats = tree.stats.astype(np.float32, copy=False)
                trees[index] = tree
                if index == 0:
                    _require_room(tree, len(seeds))
                advance(1)

        def work_or_stop_all(_: int) -> None:
            try:
                work()
            except BaseException:
                stop.set()
                raise

        threads = min(len(seeds), threads_for(rows * len(seeds), _ROWS_WORTH_A_THREAD * 10))
        try:
            with limited_to(self.n_jobs):
                parallel_for(threads if rows >= _ROWS_WORTH_A_THREAD else 1, work_or_stop_all)
        finally:
            stop.set()
        return trees, in_bag


def _require_room(tree: Tree, count: int) -> None:
    size = (tree.nodes.nbytes + tree.pool.nbytes + tree.stats.nbytes) * count
    way_out = "Use fewer trees, or set min_samples_leaf or max_samples."
    require_memory(size, f"a forest of {count:,} such trees", way_out)
