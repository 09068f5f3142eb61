"""Searching from many sources on all threads, with a result that does not depend on how many."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from pyml_array.memory import require_memory
from pyml_array.progress import progress
from pyml_array.threads import parallel_for, thread_count
from pyml_graph._adjacency import Adjacency, Floats, Nodes
from pyml_graph._paths.search import DONE, new_search, search_bytes

_MOST_PARTS = 64
_WORTH_A_PART = 2**18  # edges visited


def from_each(
    rows: Adjacency,
    sources: Nodes,
    advance: Callable[[Adjacency, Nodes, Any, Floats, Floats], None],
    shared: Floats,
    columns: int = 0,
    fold: Callable[[Floats], object] = lambda totals: None,
    scratch: tuple[Callable[[Adjacency], Any], Callable[[Adjacency], int]] = (
        new_search,
        search_bytes,
    ),
    batch: int = 1,
) -> None:
    """Deal `sources` into parts by whole batches, and have a kernel search from them.

    `advance(rows, part, search, totals, shared)` does a slice of the work, and counts the part's
    finished sources in `search.state`. It adds to `totals`, which has `columns` for each node and
    belongs to the part. `fold` gets those in the parts' order. `scratch` makes a `search`, and
    tells its size.
    """
    batches = -(-len(sources) // batch)
    work = batches * (rows.n_nodes + len(rows.ends))
    parts = min(batches, _MOST_PARTS, 1 + work // _WORTH_A_PART)
    threads = min(parts, thread_count())
    require_memory(
        threads * (scratch[1](rows) + 16 * columns * rows.n_nodes),
        f"searching this graph on {threads} threads",
        "Use fewer, with set_threads.",
    )
    dealt = np.arange(len(sources)) // batch % max(parts, 1) if parts > 1 else None
    unclaimed, lock, stopped = iter(range(parts)), threading.Lock(), threading.Event()
    finished: dict[int, Floats] = {}
    folded = 0

    def work_on_parts(_: int) -> None:
        nonlocal folded
        try:
            search = scratch[0](rows)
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
