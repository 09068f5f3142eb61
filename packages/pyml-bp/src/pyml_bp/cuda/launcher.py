"""Starting a program's passes, as replays of a graph wherever they repeat."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyml_array.cuda.blas import WORKSPACE_BYTES, Factor, Workspace, spare_bytes
from pyml_array.cuda.device import Gpu
from pyml_bp.cuda.program import Kernel, Launch, Program, Stepwise
from pyml_bp.cuda.sharing import product_shape
from pyml_bp.plan.operations import BATCH, Operand, Product

_LAUNCHES_PER_GRAPH, _MOST_GRAPHS = 96, 16
Lanes = tuple[int, ...]  # how many sequences are under way at each step


class Sizes(NamedTuple):
    """What the host must know of a pass to launch it. Equal passes share a graph."""

    ends_step: bool
    rows: int
    lanes: tuple[tuple[int, Lanes], ...]  # for each axis


def _all_of(launches: Sequence[Launch]) -> Iterator[Launch]:
    for launch in launches:
        yield launch
        yield from getattr(launch, "launches", ())


class Launcher:
    """Binds a program to the addresses of its regions, which must outlive it."""

    def __init__(
        self, gpu: Gpu, program: Program, addresses: Mapping[str, int], is_tf32: bool
    ) -> None:
        self._gpu, self._program, self._addresses, self._is_tf32 = gpu, program, addresses, is_tf32
        kernels = gpu.kernels(program.source, program.names)
        self._kernels = dict(zip(program.names, kernels, strict=True))
        launches = list(_all_of(program.each_pass + program.update))
        self._pointers = {
            each.name: tuple(np.uint64(addresses[region]) for region in each.regions)
            for each in launches
            if isinstance(each, Kernel)
        }
        products = [each for each in launches if isinstance(each, Product)]
        self._exact = {x.shape[0] for each in products for x in each.reads}  # cuBLAS needs these
        self._stepped = {each.loop.axis for each in launches if isinstance(each, Stepwise)}
        turns = is_tf32 and program.dtype == np.float32 and gpu.is_hopper
        shapes = [
            product_shape(x, program.plan.room) for x in products if turns and x.transposed[0]
        ]
        spare = max(map(spare_bytes, shapes), default=0)
        self._memory = gpu.zeros(WORKSPACE_BYTES + spare if products else 0, np.uint8)
        self._workspace = Workspace(gpu.address(self._memory), spare)
        self._per_graph = 1 if self._stepped else max(1, _LAUNCHES_PER_GRAPH // len(launches))
        self._row_bytes = 8 * program.ports.width
        self._recorded_facts = gpu.zeros((self._per_graph, program.ports.width), np.int64)
        self._graphs: dict[Sizes, Callable[[], None]] = {}
        self._seen: Counter[Sizes] = Counter()

    def sizes(
        self, ends_step: NDArray[np.bool_], rows: NDArray[np.int64], lengths: Mapping[int, Any]
    ) -> list[tuple[Sizes, int]]:
        """Describe consecutive passes, as sizes and how many in a row have them.

        `lengths` has those of their sequences on each axis.
        """
        columns = []
        for axis, own in lengths.items():
            if axis in self._exact:
                passes = np.split(own, np.cumsum(rows)[:-1])
                under_way = (np.bincount(each)[:0:-1].cumsum()[::-1] for each in passes)
                columns.append([(axis, tuple(each.tolist())) for each in under_way])
            elif axis in self._stepped:  # a launch for a step that a pass lacks ends at once
                columns.append([(axis, (0,) * (int(own.max()) + -int(own.max()) % 4))] * len(rows))
        known = rows.tolist() if BATCH in self._exact else [0] * len(rows)
        lanes = zip(*columns, strict=True) if columns else [()] * len(rows)
        runs = itertools.groupby(zip(ends_step.tolist(), known, lanes, strict=True))
        return [(Sizes(*each), len(list(alike))) for each, alike in runs]

    def launch(self, facts: int, passes: Sequence[tuple[Sizes, int]]) -> None:
        """Start passes whose rows of facts lie from this address on."""
        per_graph = self._per_graph
        if len(self._seen) > 64 * _MOST_GRAPHS or len(self._graphs) > _MOST_GRAPHS:
            self._seen.clear()
            self._graphs.clear()
        for sizes, left in passes:
            while left:
                # Recording comes after a plain pass, which has loaded all that it needs.
                count = per_graph if left >= per_graph and self._seen[sizes] > 1 else 0
                if count:
                    self._gpu.copy(self._recorded_facts, facts, count * self._row_bytes)
                    self._graph(sizes)()
                else:
                    self._passes(sizes, facts, count := 1)
                    self._seen[sizes] += 1
                facts, left = facts + count * self._row_bytes, left - count

    def _graph(self, sizes: Sizes) -> Callable[[], None]:
        if sizes not in self._graphs:
            facts = self._gpu.address(self._recorded_facts)
            launch = partial(self._passes, sizes, facts, self._per_graph)
            self._graphs[sizes] = self._gpu.recorded(launch)
        return self._graphs[sizes]

    def _passes(self, sizes: Sizes, facts: int, count: int) -> None:
        program, lanes = self._program, dict(sizes.lanes)
        rows = {BATCH: sizes.rows} | {axis: sum(own) for axis, own in lanes.items()}
        for address in range(facts, facts + count * self._row_bytes, self._row_bytes):
            for launch in program.each_pass + program.update * sizes.ends_step:
                if isinstance(launch, Stepwise):
                    self._loop(launch, address, lanes[launch.loop.axis])
                else:
                    self._start(launch, address, rows)

    def _loop(self, stepwise: Stepwise, facts: int, lanes: Lanes) -> None:
        axis, direction = stepwise.loop.axis, -1 if stepwise.loop.backwards else 1
        times, firsts = range(len(lanes))[::direction], [0, *itertools.accumulate(lanes)]
        if stepwise.wraps:
            self._start(stepwise.launches[-1], facts, {}, times[0] - direction)
        for time in times:
            for launch in stepwise.launches:
                self._start(launch, facts, {axis: lanes[time]}, time, firsts[time])

    def _start(
        self, launch: Any, facts: int, rows: Mapping[int, int], time: int = 0, first: int = 0
    ) -> None:
        if isinstance(launch, Kernel):
            arguments = *self._pointers[launch.name], np.uint64(facts), np.int32(time)
            self._kernels[launch.name](launch.blocks, arguments)
            return
        (a, b), (c,), (flip_a, flip_b) = launch.reads, launch.writes, launch.transposed
        shape = product_shape(launch, rows)
        matrices = (
            self._factor(c, first),
            self._factor(a, first, flip_a),
            self._factor(b, first, flip_b),
        )
        self._gpu.multiply(matrices, shape, self._program.dtype, self._workspace, self._is_tf32)

    def _factor(self, operand: Operand, first: int, transposed: bool = False) -> Factor:
        region, offset, stride = self._program.places[operand]
        if operand.shape[0] < BATCH and not operand.root.is_transient:
            offset += first * stride
        return Factor(
            self._addresses[region] + offset * self._program.dtype.itemsize, stride, transposed
        )
