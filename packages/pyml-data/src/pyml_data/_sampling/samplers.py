"""Streams of instances, and walking through data in batches or side by side."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice, zip_longest
from typing import Any, Self

import numpy as np

from pyml_array import InputError
from pyml_array.parameters import flag, generator, whole
from pyml_data._sampling.dataset import Dataset, Indices, require_function

_STOP_AT_SHORTEST: Any = object()


class _Sampler:
    def __init__(self, max_samples: int | None, name: str | None) -> None:
        self.max_samples = None if max_samples is None else whole(max_samples, "max_samples", 0)
        self.name, self.n_samples = name, 0

    @property
    def finished(self) -> bool:
        """Whether it has run out."""
        return self._left() <= 0

    def take(self, count: int) -> Any:
        """Return the next `count` samples, or as many as are left."""
        return list(islice(self, whole(count, "count", 0)))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.finished:
            raise StopIteration
        sample = self._sample()
        self.n_samples += 1
        return sample

    def __repr__(self) -> str:
        name = "" if self.name is None else f" {self.name!r}"
        return f"<{type(self).__name__}{name}: {self.n_samples:,} drawn>"

    def _left(self) -> float:
        return math.inf if self.max_samples is None else self.max_samples - self.n_samples

    def _sample(self) -> Any:
        raise NotImplementedError


class FunctionSampler(_Sampler):
    """An iterator over what `function()` returns, endless unless `max_samples` is given.

    Attributes:
        n_samples: How many it has given.

    >>> FunctionSampler(lambda: 7, max_samples=3).take(10)
    [7, 7, 7]
    """

    def __init__(
        self, function: Callable[[], Any], max_samples: int | None = None, name: str | None = None
    ) -> None:
        require_function(function, "function")
        super().__init__(max_samples, name)
        self.function = function

    def _sample(self) -> Any:
        return self.function()


class SequenceSampler(_Sampler):
    """An iterator over the rows of `data`, in order. `take` returns the same kind of data.

    Args:
        max_samples: The most rows to give.
        epochs: The most passes over the data. None goes round without end.
    """

    def __init__(
        self,
        data: Any,
        max_samples: int | None = None,
        name: str | None = None,
        *,
        epochs: int | None = 1,
    ) -> None:
        super().__init__(max_samples, name)
        self._rows = Dataset(data)
        self.epochs = None if epochs is None else whole(epochs, "epochs", 0)
        self._ahead = np.arange(0)

    def take(self, count: int) -> Any:
        """Return the next `count` rows, or as many as are left."""
        rows = self._next_rows(int(min(whole(count, "count", 0), max(0, self._left()))))
        self.n_samples += len(rows)
        return self._rows.take(rows)

    def _left(self) -> float:
        size = self._rows.size
        in_all = math.inf if self.epochs is None and size else (self.epochs or 0) * size
        return min(super()._left(), in_all - self.n_samples)

    def _sample(self) -> Any:
        return self._rows.row(int(self._next_rows(1)[0]))

    def _next_rows(self, count: int) -> Indices:
        if count > len(self._ahead):
            epochs = math.ceil((count - len(self._ahead)) / self._rows.size)
            self._ahead = np.concatenate([self._ahead, *(self._epoch() for _ in range(epochs))])
        rows, self._ahead = self._ahead[:count], self._ahead[count:]
        return rows

    def _epoch(self) -> Indices:
        return np.arange(self._rows.size)


class RandomSampler(SequenceSampler):
    """An iterator over the rows of `data`, shuffled anew for each pass. By default it is endless.

    Args:
        max_samples: The most rows to give.
        epochs: The most passes over the data.
        reorder: Takes each pass's shuffled row numbers, and returns them in the order to use.
        random_state: The seed.
    """

    def __init__(
        self,
        data: Any,
        max_samples: int | None = None,
        name: str | None = None,
        *,
        epochs: int | None = None,
        reorder: Callable[[Indices], Any] | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(data, max_samples, name, epochs=epochs)
        if reorder is not None:
            require_function(reorder, "reorder")
        self._reorder, self._rng = reorder, generator(random_state)

    def _epoch(self) -> Indices:
        order = self._rng.permutation(self._rows.size)
        if self._reorder is None:
            return order
        order = np.atleast_1d(self._reorder(order))
        if not np.array_equal(np.sort(order), super()._epoch()):
            raise InputError("reorder must return each of the row numbers that it is given, once")
        return order.astype(np.int64)


def batches(data: Any, size: int, *, drop_last: bool = False) -> Iterator[Any]:
    """Return an iterator over batches of `size` rows. The last may be shorter, unless dropped.

    A table, or a sampler of one, gives tables. Any other iterable gives lists.

    >>> list(batches(range(5), 2))
    [[0, 1], [2, 3], [4]]
    """
    size, drop_last = whole(size, "size", 1), flag(drop_last, "drop_last")
    source = data if _is_stream(data) else SequenceSampler(data)

    def of_tables(sampler: SequenceSampler) -> Iterator[Any]:
        while sampler._left() >= (size if drop_last else 1):
            yield sampler.take(size)

    def of_instances(instances: Iterator[Any]) -> Iterator[Any]:
        while len(batch := list(islice(instances, size))) >= (size if drop_last else 1):
            yield batch

    return of_tables(source) if isinstance(source, SequenceSampler) else of_instances(iter(source))


def map_datasets(
    function: Callable[..., Any], datasets: Iterable[Any], *, impute: Any = _STOP_AT_SHORTEST
) -> Iterator[Any]:
    """Return an iterator over `function(a, b, ...)`, with one instance from each data set.

    It ends with the shortest, or with the longest if `impute` stands in for the missing ones.

    >>> list(map_datasets(lambda *pair: pair, [[0, 1, 2], ["a", "b"]], impute=None))
    [(0, 'a'), (1, 'b'), (2, None)]
    """
    require_function(function, "function")
    streams = [each if _is_stream(each) else Dataset(each, "each data set") for each in datasets]
    if impute is _STOP_AT_SHORTEST:
        return (function(*instances) for instances in zip(*streams, strict=False))
    return (function(*instances) for instances in zip_longest(*streams, fillvalue=impute))


def _is_stream(data: Any) -> bool:
    is_indexed = isinstance(data, Mapping) or hasattr(data, "__getitem__")
    return isinstance(data, Iterator) or (isinstance(data, Iterable) and not is_indexed)
