"""Searching from many sources on all threads, with a result that does not depend on how many."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pyml_array.memory import require_memory
from pyml_array.progress import progress
from pyml_array.threads import parallel_for, thread_count
from pyml_graph._adjacency import Adjacency, Floats, Nodes
from pyml_graph._paths.search import DONE, new_search, search_bytes

_WORTH_A_PART = 2**18  # edges visited


class Scratch(NamedTuple):
    """What a way of searching needs on each thread."""

    new: Callable[[Adjacency], Any]
    size: Callable[[Adjacency], int]  # in bytes
    batch: int  # the sources that it takes at once
    most_parts: int = 64  # each costs a pass over all nodes


ONE_BY_ONE = Scratch(new_search, search_bytes, 1)


def from_each(
    rows: Adjacency,
    sources: Nodes,
    advance: Callable[[Adjacency, Nodes, Any, Floats, Floats], None],
    shared: Floats,
    columns: int = 0,
    fold: Callable[[Floats], object] = lambda totals: None,
    scratch: Scratch = ONE_BY_ONE,
) -> None:
    """Deal `sources` into parts by whole batches, and have a kernel search from them.

    `advance(rows, part, search, totals, shared)` does a slice of the work, and counts the part's
    finished sources in `search.state`. It adds to `totals`, which has `columns` for each node and
    belongs to the part. `fold` gets those in the parts' order.
    """
    batches = -(-len(sources) // scratch.batch)
    work = batches * (rows.n_nodes + len(rows.ends))
    parts = min(batches, scratch.most_parts, 1 + work // _WORTH_A_PART)
    threads = min(parts, thread_count())
    require_memory(
        threads * (scratch.size(rows) + 16 * columns * rows.n_nodes),
        f"searching this graph on {threads} threads",
        "Use fewer, with set_threads.",
    )
    dealt = np.arange(len(sources)) // scratch.batch % parts if parts > 1 else None
    unclaimed, lock, stopped = iter(range(parts)), threading.Lock(), threading.Event()
    finished: dict[int, Floats] = {}
    folded = 0

    def work_on_parts(_: int) -> None:
        nonlocal folded
        try:
            search = scratch.new(rows)
            for part in unclaimed:
                own = sources if dealt is None else sources[dealt == part]
                totals = np.zeros((rows.n_nodes, columns))
                search.state[DONE] = 0
                while (done := int(search.state[DONE])) < len(own):
                    if stopped.is_set():
                        return
                    advance(rows, own, search, totals, shared)
                    report(int(search.state[DONE]) - done)
                with lock:
                    finished[part] = totals
                    while folded in finished:
                        fold(finished.pop(folded))
                        folded += 1
        except BaseException:
            stopped.set()
            raise

    with progress(len(sources), "shortest paths", "node") as report:
        try:
            parallel_for(threads, work_on_parts)
        finally:
            stopped.set()
