"""A graph's weights, and running it forward on rows that have been checked."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.cuda.arrays import Mirror
from pyml_array.cuda.device import Gpu, GpuMemoryError, require_gpu
from pyml_array.memory import aligned_zeros, require_memory, round_up
from pyml_array.threads import parallel_for, threads_for
from pyml_bp._feeds import (
    FORWARD_BATCH,
    Course,
    Feeds,
    Inputs,
    Results,
    block_feed,
    large_blocks,
    stays_sparse,
)
from pyml_bp._placement import Demand, chosen_gpu, require_placement
from pyml_bp._planner import Planner, room_for
from pyml_bp.cpu.few_rows import MOST_ROWS, FewRows, Tables
from pyml_bp.cpu.runner import Runner
from pyml_bp.cpu.workload import SLICE, WORTH_A_THREAD
from pyml_bp.cuda.runner import GpuRunner
from pyml_bp.lumps import Weight
from pyml_bp.plan.job import COST, Job
from pyml_bp.plan.operations import BATCH, WEIGHTS, Shape

AnyRunner = Runner | GpuRunner
_BLOCK_CELLS = 2**20
_MOST_IDLE = 16  # kinds of job and batch whose runners are kept


class Engine:
    """Owns the vector of weights, and the idle runners of the plans that read it.

    Training on a GPU leaves the weights there, and the host's out of date, until `bring_home`.

    Attributes:
        vector: All weights but the borrowed ones, placed by `layout`.
        size: About the number of all weights.
    """

    device, precision = "auto", "exact"

    def __init__(self, planner: Planner) -> None:
        self._planner, self.layout, self.dtype = planner, planner.layout, planner.dtype
        self.vector = self.new_vector(self.layout.size)
        self._regions = {WEIGHTS: self.vector, **planner.borrowed}
        self._mirrors = {name: Mirror(values) for name, values in self._regions.items()}
        self.size = sum(region.size for region in self._regions.values())
        self._idle: dict[tuple[Job, int, int | None], list[Runner]] = {}
        self._few: dict[Job, tuple[int, list[FewRows]]] = {}  # the most rows, and idle runners

    def require_room(self, vectors: int, size: int) -> None:
        """Raise unless so many more vectors of `size` weights fit in memory."""
        job = f"a network of {size:,} weights"
        require_memory(vectors * size * self.dtype.itemsize, job, "Use fewer or smaller layers.")

    def new_vector(self, size: int) -> NDArray[Any]:
        """Return a zero for each of `size` weights."""
        self.require_room(1, size)
        return aligned_zeros(size, self.dtype)

    def view(self, weight: Weight) -> NDArray[Any]:
        """Return a weight's live values."""
        region = self._planner.places[weight].region
        return self.layout.view(weight, self.vector) if region == WEIGHTS else self._regions[region]

    def ordered(self, weights: Iterable[Weight]) -> tuple[Weight, ...]:
        """Return some of the weights in the order in which they lie."""
        return tuple(filter(set(weights).__contains__, self._planner.places))

    @property
    def current(self) -> Any:
        """The latest values of the `vector`, wherever they are."""
        return self._mirrors[WEIGHTS].current

    def bring_home(self) -> None:
        for mirror in self._mirrors.values():
            mirror.bring_home()

    def is_finite(self) -> bool:
        self.bring_home()
        return all(np.isfinite(region).all() for region in self._regions.values())

    @contextmanager
    def undoing(self, failure: type[BaseException], *others: Mirror) -> Iterator[None]:
        """Train inside this block. On `failure`, the weights and the `others` go back."""
        mirrors = [*self._mirrors.values(), *others]
        before = [each.host.copy() for each in mirrors]
        try:
            try:
                yield
            finally:
                for mirror in mirrors:
                    mirror.bring_home()
        except failure:
            for mirror, values in zip(mirrors, before, strict=True):
                mirror.host[:] = values
            raise

    def place(self, device: str, precision: str) -> None:
        """Follow these settings from now on."""
        if device is not self.device or precision is not self.precision:
            require_placement(device, precision)
            self.device, self.precision = device, precision

    def gpu_for(self, demand: Demand) -> Gpu | None:
        """Return the GPU, if that is where this should be done."""
        for mirror in self._mirrors.values():
            if mirror.is_away:
                return require_gpu()
        size = self.size * self.dtype.itemsize
        return chosen_gpu(self.device, demand, self._planner.multiplied, size)

    def runner(
        self,
        job: Job,
        batch: int,
        max_rows: int | None,
        regions: Mapping[str, Mirror],
        gpu: Gpu | None = None,
    ) -> Any:
        """Return a new runner of `job`, on the weights and on `regions`."""
        mirrors = {**self._mirrors, **regions}
        if gpu is not None:
            try:
                program = self._planner.program(job, batch, max_rows, gpu)
                return GpuRunner(gpu, program, mirrors, self.precision == "tf32")
            except GpuMemoryError:
                if self.device != "auto":
                    raise
                self.bring_home()
        arrays = {name: mirror.host for name, mirror in mirrors.items()}
        return Runner(*self._planner.plan(job, batch, max_rows), arrays)

    def forward(self, job: Job, inputs: Inputs, seed: int = 0) -> Results:
        """Return the job's results for every row."""
        tables = _plain_and_few(inputs)
        if results := tables and self._forward_few(job, tables, seed):
            return results
        density, is_there = 1.0, False
        for table, _ in inputs.values():
            rows, is_there = table.shape[0], is_there or table.is_on_gpu
            if table.sparse is not None:
                density = min(density, table.sparse.nnz / math.prod(table.shape))
        if gpu := self.gpu_for(Demand(rows * density, rows, is_there)):
            results = joined(
                [
                    self.evaluate(job, feeds, np.arange(feeds.rows), gpu, seed=seed, origin=start)
                    for start, feeds in large_blocks(inputs, self.dtype)
                ]
            )
        else:
            results = self._in_blocks(job, inputs, rows, seed)
        for result in results.values():
            self.require_finite(result, "row {}".format)
        return results

    def _forward_few(self, job: Job, tables: Tables, seed: int) -> Results | None:
        """None leaves it to the long way, which also says what is wrong with a value."""
        rows = len(next(iter(tables.values()))[0])
        if self.gpu_for(Demand(rows, rows)):
            return None
        if (known := self._few.get(job)) is None:
            if len(self._few) > _MOST_IDLE:
                self._few.clear()
            workload = self._planner.plan(job, FORWARD_BATCH)[1]
            known = self._few[job] = FewRows.room_for(workload, _widths(tables)), []
        room, idle = known
        if rows > room:
            return None
        try:
            few = idle.pop()
        except IndexError:
            few = FewRows(self.runner(job, FORWARD_BATCH, None, {}), _widths(tables), self.dtype)
        results = few.run(tables, rows, seed)
        idle.append(few)
        return results

    def _in_blocks(self, job: Job, inputs: Inputs, rows: int, seed: int) -> Results:
        job = job.reading(frozenset(name for name in inputs if stays_sparse(*inputs[name])))

        def run(runner: Runner, start: int, stop: int) -> None:
            feeds = {
                name: block_feed(*each, self.dtype, start, stop) for name, each in inputs.items()
            }
            parts = {name: result[start:stop] for name, result in results.items()}
            runner.run(
                feeds, parts, stop - start, origin=start, seed=seed, share=stop - start == rows
            )

        def run_block(index: int) -> None:
            with self._borrowed(job) as runner:
                run(runner, index * block, min(rows, (index + 1) * block))

        with self._borrowed(job) as runner:
            results = self.empty_results(runner, {BATCH: rows})
            block = rows if rows <= FORWARD_BATCH else _block_rows(runner, inputs, rows)
            if block >= rows:
                run(runner, 0, rows)
        if block < rows:
            parallel_for(math.ceil(rows / block), run_block)
        return results

    def require_finite(self, result: NDArray[Any], place: Callable[[int], str]) -> None:
        """Raise unless a result is finite. `place` says what a row of it stands for."""
        if not np.isfinite(result).all():
            raise InputError(
                f"the output at {place(np.argwhere(~np.isfinite(result))[0, 0])} is not finite: an "
                f"input or a weight is too large for {self.dtype}, or outside a formula's domain"
            )

    def evaluate(
        self, job: Job, feeds: Feeds, order: NDArray[np.int64], gpu: Gpu | None, **where: Any
    ) -> Results:
        """Return the job's results for the instances that `order` lists."""
        parts = []
        for course in feeds.courses(job, order, None, for_gpu=gpu is not None):
            with self._borrowed(
                course.job, *room_for(course.batch, course.max_rows), gpu
            ) as runner:
                parts.append(self.take(course, runner, **where))
        return joined(parts)

    def one_batch(
        self,
        job: Job,
        feeds: Feeds,
        order: NDArray[np.int64],
        seed: int,
        max_rows: int | None,
        gpu: Gpu | None,
    ) -> Callable[[NDArray[Any]], NDArray[Any]]:
        """Return a function that takes these rows as one batch, at the weights of that moment.

        It writes the mean cost's gradient into its argument, and returns each row's cost.
        """
        (course,) = feeds.courses(job, order, len(order), max_rows)
        kind = course.job, *room_for(course.batch, course.max_rows)
        own = gpu and nullcontext(self.runner(*kind, {}, gpu))

        def run(gradient: NDArray[Any]) -> NDArray[Any]:
            with own or self._borrowed(*kind) as runner:
                costs = self.take(course, runner, seed=seed)[COST]
                gradient[:] = runner.total
            self.bring_home()
            return costs

        return run

    def take(
        self, course: Course, runner: AnyRunner, room: Results | None = None, **where: Any
    ) -> Results:
        """Run a course, and return its results. `where` is for `Runner.run`."""
        results = room or self.empty_results(runner, {BATCH: course.count, **course.steps_on})
        runner.run(course.feeds, results, course.count, course.order, batch=course.batch, **where)
        return results if course.collect is None else course.collect(results)

    def empty_results(self, runner: AnyRunner, rows: Mapping[int, int]) -> Results:
        """Return room for the results, given the rows for `BATCH` and for each time axis."""
        return self.room_for_results(runner.plan.results, rows)

    def room_for_results(self, kinds: Mapping[str, Shape], rows: Mapping[int, int]) -> Results:
        """Likewise, given each result's kind of rows and its width."""
        shapes = {name: (rows[kind], width) for name, (kind, width) in kinds.items()}
        size = sum([height * width for height, width in shapes.values()]) * self.dtype.itemsize
        require_memory(size, f"the output for {rows[BATCH]:,} samples", "Pass them in parts.")
        return {name: np.empty(shape, self.dtype) for name, shape in shapes.items()}

    @contextmanager
    def _borrowed(
        self,
        job: Job,
        batch: int = FORWARD_BATCH,
        max_rows: int | None = None,
        gpu: Gpu | None = None,
    ) -> Iterator[Any]:
        if gpu is not None:  # an idle one would hold its memory for as long as the model lives
            yield self.runner(job, batch, max_rows, {}, gpu)
            return
        if len(self._idle) > _MOST_IDLE:
            self._idle.clear()
        idle = self._idle.setdefault((job, batch, max_rows), [])
        try:
            runner = idle.pop()
        except IndexError:
            runner = self.runner(job, batch, max_rows, {})
        yield runner
        idle.append(runner)


def joined(parts: Sequence[Results]) -> Results:
    """Return the results of several courses as one."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _plain_and_few(inputs: Inputs) -> Tables | None:
    tables = {}
    for name, (table, scaling) in inputs.items():
        if table.shape[0] > MOST_ROWS or table.sparse is not None or table.is_on_gpu:
            return None
        try:
            tables[name] = table.as_matrix(), scaling
        except InputError:  # it knows nothing of gaps
            return None
    return tables


def _widths(tables: Tables) -> dict[str, int]:
    return {name: values.shape[1] for name, (values, _) in tables.items()}


def _block_rows(runner: Runner, inputs: Inputs, rows: int) -> int:
    """Return how many rows a thread takes at a time, so that all get equally many blocks."""
    row_work = runner.workload.per_dense_row + runner.workload.per_step / FORWARD_BATCH
    threads = threads_for(rows * row_work, WORTH_A_THREAD)
    dense = sum(each[0].shape[1] for each in inputs.values() if not stays_sparse(*each))
    most = max(FORWARD_BATCH, min(_BLOCK_CELLS / (1 + dense), SLICE / row_work))
    return math.ceil(rows / round_up(math.ceil(rows / most), threads))
