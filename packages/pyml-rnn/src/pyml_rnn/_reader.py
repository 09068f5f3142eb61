"""Checking the caller's sequences against a graph's inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.features import Features
from pyml_array.scaling import Scaling
from pyml_array.sequences import Sequences
from pyml_bp.extending import Feed, Reader, whole_feed
from pyml_bp.lumps import Input, Lump
from pyml_bp.plan.operations import BATCH
from pyml_rnn._feeds import SequenceFeeds
from pyml_rnn._structure import require_lengths, why_whole


class SequenceReader(Reader):
    """Gives `Sequences` for the inputs on a time axis.

    Attributes:
        axes: The axis of each such input.
        why_whole: Why the lumps can't take a sequence in pieces, or nothing if they can.
    """

    def __init__(self, lumps: Sequence[Lump]) -> None:
        super().__init__(lumps)
        require_lengths(lumps)
        self.axes = {name: x.shape[0] for name, x in self.inputs.items() if x.shape[0] < BATCH}
        self.why_whole = why_whole(lumps)

    def read(self, data: Any) -> dict[str, Any]:
        tables, first = super().read(data), dict[int, Sequences]()
        for name, axis in self.axes.items():
            require_same_lengths(first.setdefault(axis, tables[name]), tables[name])
        return tables

    def table(self, values: Any, lump: Input, gaps: bool = False) -> Any:
        if lump.shape[0] == BATCH:
            return super().table(values, lump, gaps)
        return Sequences(values, f"input {lump.name!r}", lump.size, lump.columns)

    def feeds(
        self,
        tables: Mapping[str, Any],
        dtype: np.dtype,
        truncate: int | None = None,
        samples: NDArray[np.intp] | None = None,
        times: slice = slice(0, None),
        scalings: Mapping[str, Scaling | None] | None = None,
    ) -> SequenceFeeds:
        """Return the feeds of all samples or of some, at all times or at some."""
        feeds, lengths = {}, {}
        for name, table in tables.items():
            if name not in self.axes:
                feeds[name] = _some_rows(table, samples, dtype)
                continue

            def convert(steps: Features, name: str = name) -> Feed:
                return whole_feed(self.checked(steps, name), (scalings or {}).get(name), dtype)

            feeds[name] = table.steps(convert, samples, times)
            own = table.lengths if samples is None else table.lengths[samples]
            lengths[self.axes[name]] = np.clip(own, times.start, times.stop) - times.start
        result = SequenceFeeds(feeds, self.axes, lengths, not self.why_whole, truncate)
        result.numbers = samples
        return result


def require_same_lengths(first: Sequences, second: Sequences) -> None:
    """Raise unless each sample has as many steps in both."""
    if len(first) != len(second):
        raise InputError(
            f"{first.name} has {len(first):,} samples, but {second.name} {len(second):,}"
        )
    if (differing := np.flatnonzero(first.lengths != second.lengths)).size:
        sample = differing[0]
        raise InputError(
            f"sample {sample} has {first.lengths[sample]:,} steps in {first.name}, but "
            f"{second.lengths[sample]:,} in {second.name}"
        )


def _some_rows(table: Features | Feed, samples: NDArray[np.intp] | None, dtype: np.dtype) -> Feed:
    feed = table if isinstance(table, Feed) else whole_feed(table, None, dtype)
    return feed if samples is None else feed.reordered(samples)
