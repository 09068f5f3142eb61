"""Running a kernel over many series: on one scale, in parallel, and ready for Ctrl-C."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.progress import progress
from pyml_array.threads import free_threads, parallel_for
from pyml_ts._series import Floats, Panel

Flag = NDArray[np.int64]  # one cell, which a kernel watches: not 0 means "give up"
_BATCH_SECONDS = 0.01
_EXTREME = 1e150  # beyond this, and below its inverse, a variance is no float64


class Standardized(NamedTuple):
    """`values` is (series - mean) / scale. A constant series becomes 0, with a scale of 1."""

    values: Floats
    mean: Floats
    scale: Floats
    is_constant: NDArray[np.bool_]


def standardized(panel: Panel) -> Standardized:
    """Bring each series to mean 0 and variance 1, leaving its gaps."""
    values = panel.values
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    size, is_constant = np.maximum(highest, -lowest), lowest == highest
    for series in np.flatnonzero((size > _EXTREME) | ((size < 1 / _EXTREME) & (size > 0)))[:1]:
        raise InputError(
            f"{panel.subject(series)} has values of size {size[series]:.0e}, whose squares can't "
            "be computed. Change their unit"
        )
    known = ~np.isnan(values)
    counts = known.sum(axis=1)
    mean = np.where(is_constant, lowest, values.sum(axis=1, where=known) / counts)
    centred = values - mean[:, np.newaxis]
    scale = np.sqrt(np.square(centred).sum(axis=1, where=known) / counts)
    scale[scale == 0] = 1
    centred /= scale[:, np.newaxis]
    return Standardized(centred, mean, scale, is_constant)


def threads_on(count: int) -> int:
    """Return how many of `count` series `in_batches` may have under way at once."""
    return min(count, free_threads())


def in_batches(count: int, seconds_each: float, body: Callable[[int, int, Flag], object]) -> None:
    """Call `body(first, stop, flag)` for ranges of series, given a guess at the time for one."""
    flag = np.zeros(1, np.int64)
    size = max(1, min(int(_BATCH_SECONDS / seconds_each), -(-count // threads_on(count))))
    if seconds_each * count < _BATCH_SECONDS / 10:
        size = count
    firsts = range(0, count, size)
    with progress(count, "Fitting", "series") as advance:

        def run(batch: int) -> None:
            first, stop = firsts[batch], min(firsts[batch] + size, count)
            if not flag[0]:
                body(first, stop, flag)
                advance(stop - first)

        if seconds_each < 2 * _BATCH_SECONDS:
            parallel_for(len(firsts), run)
            return
        # A kernel can't hear Ctrl-C, so this thread only listens, and passes it on.
        with ThreadPoolExecutor(1) as worker:
            try:
                worker.submit(parallel_for, len(firsts), run).result()
            finally:
                flag[0] = 1
