"""Checked input, in the form that runners read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.cuda.arrays import on_gpu, to_host
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.scaling import Scaling
from pyml_bp._placement import Demand
from pyml_bp.plan.job import Job

FORWARD_BATCH = 192  # rows; enough to make each fetched weight count, few enough to stay cached
_GPU_BATCHES = 128, 1024, 8192  # few, since each has kernels of its own
_LARGE_BLOCK_CELLS = 2**25
Inputs = Mapping[str, tuple[Features, Scaling | None]]
unscaled = lru_cache(maxsize=16)(Scaling.identity)


@dataclass(slots=True)
class Feed:
    """The rows for one input. They are scaled as each batch is gathered.

    Attributes:
        values: float32 or float64: contiguous rows, which may be on a GPU, or the stored values of
            a CSR matrix.
        structure: For CSR, the column of each value (int32) and the start of each row (int64).
        twins: The `arrays` on a GPU, once a runner has put them there.
    """

    values: NDArray[Any]
    rows: int
    scaling: Scaling
    structure: tuple[NDArray[np.int32], NDArray[np.int64]] | None = None
    twins: list[Any] | None = None
    _addresses: tuple[int, ...] = ()

    @property
    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.values, self.scaling.mean, self.scaling.factor, *(self.structure or ())

    @property
    def size(self) -> int:
        """Its bytes."""
        return sum(each.nbytes for each in self.arrays)

    def addresses(self) -> tuple[int, ...]:
        """Return those of the five `arrays` on the host, or 0."""
        if not self._addresses:
            self.values = to_host(self.values)
            structure = [each.ctypes.data for each in self.structure] if self.structure else (0, 0)
            self._addresses = self.values.ctypes.data, *_addresses_of(self.scaling), *structure
        return self._addresses

    def taken(self, rows: NDArray[np.int64]) -> Any:
        """Return some rows as an array or a sparse matrix, unscaled."""
        if self.structure is None:
            return to_host(self.values[rows])
        from scipy.sparse import csr_array

        return csr_array((self.values, *self.structure), (self.rows, len(self.scaling.mean)))[rows]

    def reordered(self, rows: NDArray[np.int64]) -> "Feed":
        """Return a feed of just these rows."""
        table, dtype = self.taken(rows), self.values.dtype
        if self.structure is None:
            return Feed(np.ascontiguousarray(table), len(rows), self.scaling)
        return _sparse_feed(table, 0, len(rows), self.scaling, dtype)


@lru_cache(maxsize=16)  # asking NumPy would be a tenth of predicting one row
def _addresses_of(scaling: Scaling) -> tuple[int, int]:
    return scaling.mean.ctypes.data, scaling.factor.ctypes.data


Results = dict[str, NDArray[Any]]


@dataclass(slots=True)
class Course:
    """One call of a runner: it takes `count` rows of the feeds, in the `order` if there is one.

    Attributes:
        batch: The rows of a step, in passes of `max_rows` if that is given.
        steps_on: How many rows a result has on each time axis.
        collect: Turns the results into those of the rows that the caller asked for.
    """

    job: Job
    feeds: Mapping[str, Feed]
    order: NDArray[np.int64] | None
    count: int
    batch: int
    max_rows: int | None = None
    steps_on: Mapping[int, int] = field(default_factory=dict)
    collect: Callable[[Results], Results] | None = None


class Feeds(dict[str, Feed]):
    """The feeds of a graph's inputs, by name."""

    @property
    def rows(self) -> int:
        """The number of instances."""
        return next(iter(self.values())).rows

    def lengths(self, name: str) -> NDArray[np.int64] | None:
        """Return how many rows of a feed each instance has, unless each has one."""
        return None

    def count(self, rows: int) -> int:
        """Return how many rows of a kind there are: instances, or steps on an axis."""
        return self.rows

    def demand(self, instances: float, batch: int) -> Demand:
        """Return what it takes to go forward through so many instances."""
        feeds = self.values()
        steps = max(feed.rows for feed in feeds) / self.rows
        density = min(f.values.size / (f.rows * len(f.scaling.mean)) for f in feeds)
        return Demand(instances * steps * density, batch, any(on_gpu(f.values) for f in feeds))

    def courses(
        self,
        job: Job,
        order: NDArray[np.int64],
        batch: int | None,
        max_rows: int | None = None,
        for_gpu: bool = False,
    ) -> Iterator[Course]:
        """Yield what it takes to do `job` on these instances. Predicting needs no `batch`."""
        if batch is None:
            fitting = (each for each in _GPU_BATCHES if each >= len(order))
            batch = next(fitting, _GPU_BATCHES[-1]) if for_gpu else FORWARD_BATCH
        yield Course(self._reading(job), self, order, len(order), batch, max_rows)

    def shown(self, order: NDArray[np.int64]) -> Mapping[Any, Any]:
        """Return these instances' rows of each feed, as monitors see them."""
        return Lazy({name: partial(feed.taken, order) for name, feed in self.items()})

    def _reading(self, job: Job) -> Job:
        return job.reading(frozenset(n for n, feed in self.items() if feed.structure is not None))


class Lazy(Mapping[Any, Any]):
    """Values that are worked out only for someone who asks."""

    def __init__(self, makers: Mapping[Any, Callable[[], Any]]) -> None:
        self._makers = makers

    def __getitem__(self, key: Any) -> Any:
        return self._makers[key]()

    def __contains__(self, key: object) -> bool:
        return key in self._makers

    def __iter__(self) -> Iterator[Any]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


def stays_sparse(features: Features, scaling: Scaling | None) -> bool:
    """Return whether these rows reach the network as a sparse matrix."""
    return features.sparse is not None and not (scaling and scaling.centred)


def whole_feed(features: Features, scaling: Scaling | None, dtype: np.dtype) -> Feed:
    """Return all rows as a feed: the caller's own memory if possible, else one copy."""
    rows, columns = features.shape
    if stays_sparse(features, scaling):
        return _sparse_feed(features.sparse, 0, rows, scaling, dtype)
    if (values := features.in_place()) is not None:
        return Feed(values, rows, scaling or unscaled(columns))
    job = f"a dense copy of {features.name}"
    require_memory(rows * columns * dtype.itemsize, job, "Pass it in parts to partial_fit.")
    return Feed((scaling or unscaled(columns)).apply(features, dtype), rows, unscaled(columns))


def block_feed(
    features: Features, scaling: Scaling | None, dtype: np.dtype, start: int, stop: int
) -> Feed:
    """Return some rows as a feed."""
    if stays_sparse(features, scaling):
        return _sparse_feed(features.sparse, start, stop, scaling, dtype)
    return Feed(features.block(start, stop), stop - start, scaling or unscaled(features.shape[1]))


def large_blocks(inputs: Inputs, dtype: np.dtype) -> Iterator[tuple[int, Feeds]]:
    """Yield first rows and feeds: all rows at once, unless they would have to be converted."""
    tables = [table for table, scaling in inputs.values() if not stays_sparse(table, scaling)]
    rows, cells = next(iter(inputs.values()))[0].shape[0], sum(each.shape[1] for each in tables)
    if all(table.in_place() is not None for table in tables):
        yield 0, Feeds({name: whole_feed(*each, dtype) for name, each in inputs.items()})
        return
    for start in range(0, rows, size := max(1, _LARGE_BLOCK_CELLS // cells)):
        stop = min(rows, start + size)
        yield start, Feeds({n: block_feed(*each, dtype, start, stop) for n, each in inputs.items()})


def _sparse_feed(csr: Any, start: int, stop: int, scaling: Scaling | None, dtype: np.dtype) -> Feed:
    indptr = csr.indptr[start : stop + 1].astype(np.int64)
    stored = slice(indptr[0], indptr[-1])
    own_type = csr.dtype if csr.dtype in (np.float32, np.float64) else dtype
    values = np.require(csr.data[stored], own_type, ["C", "A"])
    structure = np.require(csr.indices[stored], np.int32, ["C", "A"]), indptr - indptr[0]
    return Feed(values, stop - start, scaling or unscaled(csr.shape[1]), structure)
