"""The memory that one plan runs on, on a GPU, and the runs themselves."""

import math
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.cuda.arrays import Mirror
from pyml_array.cuda.device import Gpu
from pyml_bp._feeds import Feed
from pyml_bp.cuda import facts
from pyml_bp.cuda.launcher import Launcher
from pyml_bp.cuda.places import CONSTANTS, HISTORY
from pyml_bp.cuda.program import Program
from pyml_bp.cuda.supply import Supply
from pyml_bp.plan.operations import ARENA, BATCH, GRADIENT, TOTAL
from pyml_bp.plan.steps import LENGTH

_SLICE_SECONDS = 0.1  # between two chances for Ctrl-C
_FIRST_SLICE, _LONGEST_SLICE = 4, 2**14  # passes


class GpuRunner:
    """Runs a plan as the CPU's `Runner` does. It leaves the regions that it changes on the GPU."""

    def __init__(
        self, gpu: Gpu, program: Program, regions: Mapping[str, Mirror], is_tf32: bool
    ) -> None:
        self.plan, self.steps_done = program.plan, 0
        self._gpu, self._program, self._mirrors = gpu, program, regions
        sizes, dtype = program.places.sizes, program.dtype
        self._memory = {name: mirror.twin(gpu) for name, mirror in regions.items()}
        self._memory |= {name: gpu.zeros(sizes[name], dtype) for name in (ARENA, GRADIENT, TOTAL)}
        self._memory |= {name: gpu.zeros(size, np.int32) for name, size in program.tables.items()}
        self._memory[CONSTANTS] = gpu.array(program.constants)
        self._memory[HISTORY] = gpu.room(sizes[HISTORY], dtype)
        addresses = {name: gpu.address(each) for name, each in self._memory.items()}
        self._launcher, self._pace = Launcher(gpu, program, addresses, is_tf32), _FIRST_SLICE

    @property
    def total(self) -> NDArray[Any]:
        return self._gpu.fetch(self._memory[TOTAL])

    def run(
        self,
        feeds: Mapping[str, Feed],
        results: Mapping[str, NDArray[Any]],
        count: int,
        order: NDArray[np.int64] | None = None,
        *,
        batch: int | None = None,
        steps_before: int = 0,
        origin: int = 0,
        seed: int = 0,
        schedule: NDArray[np.float64] | None = None,
        share: bool = True,
    ) -> None:
        gpu, ports, capacity = self._gpu, self._program.ports, self.plan.capacity
        for name, mirror in self._mirrors.items():
            mirror.sent(gpu, to_change=name in self._program.changed)
        supply, batch = Supply(gpu, ports, feeds, order), min(batch or capacity, count)
        rooms = {name: gpu.room(results[name].size, self._program.dtype) for name in ports.results}
        settings = None if schedule is None else gpu.array(schedule)
        passes = count // batch * math.ceil(batch / capacity) + math.ceil(count % batch / capacity)
        done, running, began = 0, 0, time.perf_counter()
        try:
            while done < passes:  # each slice is prepared while the one before it runs
                taken = int(max(1, min(self._pace, passes - done, supply.most_rows / capacity)))
                table = self._passes(np.arange(done, done + taken), count, batch)
                firsts, rows, steps = table[:, [facts.FIRST, facts.ROWS, facts.STEP]].T
                ends_step = table[:, facts.PASS] * capacity + rows == table[:, facts.BATCH_ROWS]
                table[:, facts.SEED], table[:, facts.POSITION] = seed, origin + firsts
                table[:, facts.STEP] += steps_before + 1
                self._point(table, rooms, settings, steps)
                start, stop = int(firsts[0]), int(firsts[-1] + rows[-1])
                coming = [*supply.fill(table, start, stop), gpu.array(table)]
                lengths = {axis: own[start:stop, LENGTH] for axis, own in supply.pieces.items()}
                sizes = self._launcher.sizes(ends_step, rows, lengths)
                began = self._await(running, began)
                with _uninterrupted():
                    in_use, running, done = coming, taken, done + taken
                    self._launcher.launch(gpu.address(in_use[-1]), sizes)
                    self.steps_done = int(steps[-1] + ends_step[-1])
        finally:
            with _uninterrupted():
                self._await(running, began)
                for name, room in rooms.items():
                    gpu.fetch(room, results[name].reshape(-1))

    def _passes(self, numbers: NDArray[np.int64], count: int, batch: int) -> NDArray[np.int64]:
        """Return a row for each of the numbered passes, which says what part of the run it is."""
        table = np.zeros((len(numbers), self._program.ports.width), np.int64)
        capacity, column = self.plan.capacity, table.T
        column[facts.STEP], column[facts.PASS] = divmod(numbers, math.ceil(batch / capacity))
        before, skipped = column[facts.STEP] * batch, column[facts.PASS] * capacity
        column[facts.BATCH_ROWS] = np.minimum(batch, count - before)
        column[facts.ROWS] = np.minimum(capacity, column[facts.BATCH_ROWS] - skipped)
        column[facts.FIRST] = before + skipped
        return table

    def _point(
        self, table: NDArray[np.int64], rooms: Mapping[str, Any], settings: Any, steps: Any
    ) -> None:
        """Enter where each pass finds its step's settings, and where its results go."""
        address = self._gpu.address
        if settings is not None:
            table[:, facts.SCHEDULE] = address(settings) + settings.strides[0] * steps
        for name, (place, (kind, width)) in self._program.ports.results.items():
            skipped = table[:, facts.FIRST] * width * rooms[name].itemsize
            table[:, place] = address(rooms[name]) + (kind == BATCH) * skipped

    def _await(self, running: int, began: float) -> float:
        """Wait for the passes that are running, adjust the pace, and return the time."""
        if running:
            self._gpu.wait()
            fitting = running * _SLICE_SECONDS / (time.perf_counter() - began)
            self._pace = math.ceil(min(fitting, _LONGEST_SLICE))
        return time.perf_counter()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C to the end of the block, so that it can't leave a step half launched."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            signal.raise_signal(signal.SIGINT)
