"""Getting a run's rows to the GPU: all at once if they fit, or else a slice at a time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.cuda.arrays import on_gpu
from pyml_array.cuda.device import Gpu
from pyml_array.sequences import step_numbers
from pyml_bp._feeds import Feed
from pyml_bp.cuda import facts
from pyml_bp.plan.operations import BATCH
from pyml_bp.plan.steps import LENGTH, SOURCE, axis_feed

_SLICE_BYTES = 2**25


class Supply:
    """Fills in where passes find their rows.

    Attributes:
        pieces: The feed of each axis.
        most_rows: How many rows a slice should have at most.
    """

    def __init__(
        self,
        gpu: Gpu,
        ports: facts.Ports,
        feeds: Mapping[str, Feed],
        order: NDArray[np.int64] | None,
    ) -> None:
        self._gpu, self._ports, self._order = gpu, ports, order
        self._feeds = {name: feeds[name] for name in ports.feeds}
        self.pieces = {axis: feeds[axis_feed(axis)].values for axis in ports.axes}
        absent = [f for f in self._feeds.values() if not f.twins and not on_gpu(f.values)]
        self._streams = not gpu.has_room(sum(feed.size for feed in absent))
        self.most_rows = math.inf
        if self._streams:
            steps = {axis: own[:, LENGTH].mean() for axis, own in self.pieces.items()}
            row_bytes = sum(
                feed.size / feed.rows * steps.get(ports.feeds[name][1], 1)
                for name, feed in self._feeds.items()
            )
            self.most_rows = min(_SLICE_BYTES, gpu.free_bytes() / 8) / row_bytes

    def fill(self, table: NDArray[np.int64], start: int, stop: int) -> list[Any]:
        """Complete the facts of passes over the rows from `start` to `stop`, given their `FIRST`.

        Return the arrays that they point to.
        """
        gpu, feeds, firsts = self._gpu, self._feeds, table[:, facts.FIRST] - start
        order = None if self._order is None else self._order[start:stop]
        pieces, kept = {axis: own[start:stop] for axis, own in self.pieces.items()}, []
        if self._streams:
            rows = {BATCH: np.arange(start, stop) if order is None else order}
            for axis, own in pieces.items():
                rows[axis] = step_numbers(own[:, SOURCE], own[:, LENGTH])
                pieces[axis] = own = own.copy()
                own[:, SOURCE] = np.cumsum(own[:, LENGTH]) - own[:, LENGTH]
            feeds = {n: feed.reordered(rows[self._ports.feeds[n][1]]) for n, feed in feeds.items()}
            table[:, facts.FIRST] = firsts
        elif order is not None:
            kept.append(gpu.array(order))
            table[:, facts.ORDER] = gpu.address(kept[-1]) + order.itemsize * firsts
        for axis, own in pieces.items():
            kept.append(gpu.array(own))
            table[:, self._ports.axes[axis]] = gpu.address(kept[-1]) + own[0].nbytes * firsts
        for name, feed in feeds.items():
            feed.twins = feed.twins or [gpu.array(each) for each in feed.arrays]
            port = [feed.values.itemsize, *map(gpu.address, feed.twins)]
            table[:, self._ports.feeds[name][0] :][:, : len(port)] = port
            kept.append(feed.twins)
        return kept
