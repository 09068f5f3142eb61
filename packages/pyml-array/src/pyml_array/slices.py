"""Cutting work into pieces that end soon, so that Ctrl-C is heard and threads can share it."""

from collections.abc import Callable

from pyml_array.memory import round_up
from pyml_array.progress import progress
from pyml_array.threads import free_threads, parallel_for

SLICE_WORK = 2**26  # work is counted in steps of an inner loop, of about a cycle each
_WORTH_A_THREAD, _WORTH_A_BAR = 2**20, 2**31
_PIECES_A_THREAD = 6  # so that threads end together, although pieces differ


def in_slices(
    count: int, work_each: float, body: Callable[[int, int], object], unit: int = 1
) -> None:
    """Call `body(start, stop)` over `count` items on all threads, cut at multiples of `unit`."""
    work, threads = count * work_each, free_threads()
    piece = max(work / _PIECES_A_THREAD / threads, _WORTH_A_THREAD) if threads > 1 else work
    if 0 < work <= min(piece, SLICE_WORK):
        body(0, count)
        return
    step = round_up(max(1, int(min(piece, SLICE_WORK) / max(work_each, 1))), unit)
    starts = range(0, count, step)
    with progress(len(starts), "computing", "block", shown=work > _WORTH_A_BAR) as advance:

        def run(index: int) -> None:
            body(starts[index], min(count, starts[index] + step))
            advance(1)

        parallel_for(len(starts), run)


def in_turns(count: int, work_each: float, body: Callable[[int, int], object], label: str) -> None:
    """Call `body(start, stop)` over `count` rows in order, on this thread."""
    step = max(1, int(SLICE_WORK / work_each))
    with progress(count, label, "row") as advance:
        for start in range(0, count, step):
            body(start, min(count, start + step))
            advance(min(step, count - start))
