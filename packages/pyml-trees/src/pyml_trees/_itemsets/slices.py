"""Running a kernel in slices, between which Python notices a Ctrl-C."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

SLICE = 2**22  # steps of an inner loop; some tens of milliseconds
_FIRST_ROWS = 2**20


def until_done(
    kernel: Callable[..., int],
    start: int,
    stop: int,
    *arguments: Any,
    between: Callable[[], object] = lambda: None,
) -> None:
    """Call `kernel(start, stop, *arguments)`, which returns how far it got, until it is done."""
    while start < stop:
        start = kernel(start, stop, *arguments)
        between()


def filled(
    kernel: Callable[..., int],
    start: int,
    stop: int,
    width: int,
    *arguments: Any,
    check: Callable[[int], object],
) -> NDArray[np.int32]:
    """Return the rows that `kernel(start, stop, rows, total, *arguments)` makes.

    The kernel counts all rows in `total[0]` and writes those that fit. So `check` can refuse
    their number before any memory is spent on it.
    """
    rows, total = np.empty((_FIRST_ROWS, width), np.int32), np.zeros(1, np.int64)
    until_done(kernel, start, stop, rows, total, *arguments, between=lambda: check(int(total[0])))
    if total[0] <= len(rows):
        return rows[: total[0]].copy()
    rows = np.empty((total[0], width), np.int32)
    until_done(kernel, start, stop, rows, np.zeros(1, np.int64), *arguments)
    return rows
