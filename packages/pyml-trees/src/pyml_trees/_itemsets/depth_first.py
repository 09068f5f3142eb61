"""Running a depth-first search on all threads, and putting what they find into one order."""

import threading
from collections import Counter
from collections.abc import Callable

import numpy as np

from pyml_array.jit import kernel
from pyml_array.progress import progress
from pyml_array.threads import parallel_for, threads_for
from pyml_trees._itemsets.baskets import Baskets, Ints, Longs
from pyml_trees._itemsets.budget import Budget, subsets_of
from pyml_trees._itemsets.frames import ENTRY, HEADER
from pyml_trees._itemsets.trie import Trie
from pyml_trees._itemsets.walk import NEEDED, RECORDED, STATE, Task, Walker

Algorithm = Callable[[Task, Walker], bool]
_RECORDS = 2**16  # in one slice
_WORTH_A_THREAD = 15_000  # items in baskets


def depth_first(
    algorithm: Algorithm,
    baskets: Baskets,
    max_length: int,
    closed: bool,
    budget: Budget,
    between: Callable[[], object] = lambda: None,
) -> Trie:
    """Return the frequent sets; with `closed`, the closed ones and the paths to them.

    Sets that are only on such a path have their counts negated.
    """
    arrays = *baskets.contents, *baskets.holders, baskets.origins, np.zeros(1, np.int64)
    task = Task(*arrays, baskets.min_count, max_length, closed)
    threads = threads_for(len(task.items), _WORTH_A_THREAD)
    found: list[list[Ints]] = [[] for _ in range(threads)]
    lengths: Counter[int] = Counter()
    wanted: Counter[int] = Counter()
    lock, stopped = threading.Lock(), threading.Event()

    def account(records: Ints) -> None:
        lengths.update(_by_length(records[:, 0]))
        if closed:
            wanted.update(_by_length(records[records[:, 2] > 0, 0]))
            budget.check(wanted, passed=lengths.total() - wanted.total())
        else:
            budget.check(lengths | subsets_of(max(lengths, default=0), max_length))
        advance(len(records))
        between()

    def run(thread: int) -> None:
        try:
            walker, unfinished = _new_walker(baskets), True
            while unfinished and not stopped.is_set():
                walker.state[RECORDED] = 0
                unfinished = algorithm(task, walker)
                found[thread].append(walker.records[: walker.state[RECORDED]].copy())
                with lock:
                    account(found[thread][-1])
                if walker.state[NEEDED] > len(walker.stack):
                    walker = _with_more_stack(walker, budget)
        except BaseException:
            stopped.set()
            raise

    try:
        with progress(None, "Searching", " sets") as advance:
            parallel_for(threads, run)
    finally:
        stopped.set()
    return _as_trie(baskets, np.concatenate([part for own in found for part in own]), lengths)


def _by_length(lengths: Ints) -> dict[int, int]:
    return {length: n for length, n in enumerate(np.bincount(lengths).tolist()) if n}


def _new_walker(baskets: Baskets) -> Walker:
    items = len(baskets.names)
    first_frame_and_margin = 2 * HEADER + ENTRY * (items + 1) + baskets.size
    return Walker(
        state=np.zeros(STATE, np.int64),
        stack=np.empty(first_frame_and_margin + 2**16, np.int64),
        tally=np.zeros(items, np.int64),
        path=np.empty(items, np.int64),
        records=np.empty((_RECORDS, 3), np.int32),
    )


def _with_more_stack(walker: Walker, budget: Budget) -> Walker:
    size = 2 * int(walker.state[NEEDED])
    budget.require(8 * size, "The search")
    stack = np.empty(size, np.int64)
    stack[: len(walker.stack)] = walker.stack
    return walker._replace(stack=stack)


def _as_trie(baskets: Baskets, records: Ints, lengths: Counter[int]) -> Trie:
    levels = np.cumsum([0, 1, *(lengths[length] for length in range(1, len(lengths) + 1))])
    parents, items, counts = np.empty((3, levels[-1]), np.int32)
    parents[0], items[0], counts[0] = -1, -1, baskets.size
    roots = np.flatnonzero(records[:, 0] == 1)
    _arrange(
        records, roots[np.argsort(-records[roots, 1])], levels[1:].copy(), parents, items, counts
    )
    return Trie(baskets.names, parents, items, counts, tuple(levels.tolist()))


@kernel
def _arrange(
    records: Ints, roots: Longs, cursors: Longs, parents: Ints, items: Ints, counts: Ints
) -> None:
    """Fill each level from its end, since the walk takes the highest item first."""
    cursors[0] = 0
    for root in roots:
        for index in range(root, len(records)):
            length = records[index, 0]
            if length == 1 and index > root:
                break
            cursors[length] -= 1
            own = cursors[length]
            parents[own], items[own] = cursors[length - 1], records[index, 1]
            counts[own] = records[index, 2]
