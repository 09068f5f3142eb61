"""A graph's weights, and running it forward on rows that have been checked."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.features import Features
from pyml_array.memory import aligned_zeros, require_memory, round_up
from pyml_array.scaling import Scaling
from pyml_array.threads import parallel_for, threads_for
from pyml_bp._feeds import FORWARD_BATCH, Course, Feeds, Results, block_feed, stays_sparse
from pyml_bp._planner import Planner, room_for
from pyml_bp.cpu.runner import Runner
from pyml_bp.cpu.workload import SLICE, WORTH_A_THREAD
from pyml_bp.lumps import Weight
from pyml_bp.plan.job import COST, Job
from pyml_bp.plan.operations import BATCH, WEIGHTS

_BLOCK_CELLS = 2**20
_MOST_IDLE = 16  # kinds of job and batch whose runners are kept


class Engine:
    """Owns the vector of weights, and the idle runners of the plans that read it.

    Attributes:
        vector: All weights but the borrowed ones, placed by `layout`.
        size: About the number of all weights.
    """

    def __init__(self, planner: Planner) -> None:
        self._planner, self.layout, self.dtype = planner, planner.layout, planner.dtype
        self.vector = self.new_vector(self.layout.size)
        self._regions = {WEIGHTS: self.vector, **planner.borrowed}
        self.size = sum(region.size for region in self._regions.values())
        self._idle: dict[tuple[Job, int, int | None], list[Runner]] = {}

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

    def is_finite(self) -> bool:
        return all(np.isfinite(region).all() for region in self._regions.values())

    @contextmanager
    def undoing(self, failure: type[BaseException], *others: NDArray[Any]) -> Iterator[None]:
        """Train inside this block. On `failure`, the weights and the `others` go back."""
        arrays = [*self._regions.values(), *others]
        before = [each.copy() for each in arrays]
        try:
            yield
        except failure:
            for array, values in zip(arrays, before, strict=True):
                array[:] = values
            raise

    def runner(
        self, job: Job, batch: int, max_rows: int | None, regions: Mapping[str, NDArray[Any]]
    ) -> Runner:
        """Return a new runner of `job`, on the weights and on `regions`."""
        return Runner(*self._planner.plan(job, batch, max_rows), {**self._regions, **regions})

    def forward(
        self, job: Job, inputs: Mapping[str, tuple[Features, Scaling | None]], seed: int = 0
    ) -> dict[str, NDArray[Any]]:
        """Return the job's results for every row, reading the inputs a block at a time."""
        rows = next(iter(inputs.values()))[0].shape[0]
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
        for result in results.values():
            self.require_finite(result, "row {}".format)
        return results

    def require_finite(self, result: NDArray[Any], place: Callable[[int], str]) -> None:
        """Raise unless a result is finite. `place` says what a row of it stands for."""
        if not np.isfinite(result).all():
            raise InputError(
                f"the output at {place(np.argwhere(~np.isfinite(result))[0, 0])} is not finite: an "
                f"input or a weight is too large for {self.dtype}, or outside a formula's domain"
            )

    def evaluate(self, job: Job, feeds: Feeds, order: NDArray[np.int64], **where: Any) -> Results:
        """Return the job's results for the instances that `order` lists."""
        parts = []
        for course in feeds.courses(job, order, None):
            with self._borrowed(course.job, *room_for(course.batch, course.max_rows)) as runner:
                parts.append(self.take(course, runner, **where))
        return joined(parts)

    def one_batch(
        self, job: Job, feeds: Feeds, order: NDArray[np.int64], seed: int, max_rows: int | None
    ) -> Callable[[NDArray[Any]], NDArray[Any]]:
        """Return a function that takes these rows as one batch, at the weights of that moment.

        It writes the mean cost's gradient into its argument, and returns each row's cost.
        """
        (course,) = feeds.courses(job, order, len(order), max_rows)
        kind = course.job, *room_for(course.batch, course.max_rows)

        def run(gradient: NDArray[Any]) -> NDArray[Any]:
            with self._borrowed(*kind) as runner:
                costs = self.take(course, runner, seed=seed)[COST]
                gradient[:] = runner.total
            return costs

        return run

    def take(
        self, course: Course, runner: Runner, room: Results | None = None, **where: Any
    ) -> Results:
        """Run a course, and return its results. `where` is for `Runner.run`."""
        results = room or self.empty_results(runner, {BATCH: course.count, **course.steps_on})
        runner.run(course.feeds, results, course.count, course.order, batch=course.batch, **where)
        return results if course.collect is None else course.collect(results)

    def empty_results(self, runner: Runner, rows: Mapping[int, int]) -> Results:
        """Return room for the results, given the rows for `BATCH` and for each time axis."""
        shapes = {name: (rows[kind], width) for name, (kind, width) in runner.plan.results.items()}
        size = sum([height * width for height, width in shapes.values()]) * self.dtype.itemsize
        require_memory(size, f"the output for {rows[BATCH]:,} rows", "Pass the rows in parts.")
        return {name: np.empty(shape, self.dtype) for name, shape in shapes.items()}

    @contextmanager
    def _borrowed(
        self, job: Job, batch: int = FORWARD_BATCH, max_rows: int | None = None
    ) -> Iterator[Runner]:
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


def _block_rows(
    runner: Runner, inputs: Mapping[str, tuple[Features, Scaling | None]], rows: int
) -> int:
    """Return how many rows a thread takes at a time, so that all get equally many blocks."""
    row_work = runner.workload.per_dense_row + runner.workload.per_step / FORWARD_BATCH
    threads = threads_for(rows * row_work, WORTH_A_THREAD)
    dense = sum(each[0].shape[1] for each in inputs.values() if not stays_sparse(*each))
    most = max(FORWARD_BATCH, min(_BLOCK_CELLS / (1 + dense), SLICE / row_work))
    return math.ceil(rows / round_up(math.ceil(rows / most), threads))
