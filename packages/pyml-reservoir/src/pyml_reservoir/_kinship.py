"""Which training rows would give each other away, and so must be left out together."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyml_array.features import Features
from pyml_array.sequences import Sequences
from pyml_reservoir._wiring import Floats, Indices
from pyml_reservoir.overlap import window_order

_BLOCKS, _MOST_BLOCKS, _MOST_TESTED = 8, 512, 4096
_TIME_POINT_REACH = 32  # neighbours have nearly the same state, and often the same errors


@dataclass(frozen=True, eq=False)
class Kinship:
    """Copies and overlapping windows among the rows.

    Attributes:
        originals: The rows that copy no earlier one, in order of time if they have one.
        sources: Each row's position among those.
        reach: How many originals to either side give one away. Unless 0, they are in time order.
        longest: The most rows in a block, and in either of its margins.
    """

    originals: Indices
    sources: Indices
    reach: int
    longest: int = 256

    @classmethod
    def of(cls, data: Sequences | Features, table: Floats) -> Self:
        """`table` holds the predictors of `data`, less any time points that only boot."""
        originals = sources = np.arange(len(table))
        if isinstance(data, Features):
            return cls(originals, sources, _TIME_POINT_REACH)
        if len(np.unique(table.sum(axis=1))) < len(table):
            seen: dict[bytes, int] = {}
            prints = (hashlib.blake2b(row.tobytes()).digest() for row in table)
            sources = np.array([seen.setdefault(each, len(seen)) for each in prints])
            originals = np.unique(sources, return_index=True)[1]
        order, shift = window_order(data, originals)
        reach = shift and -(-data.shape[1] // shift)
        return cls(originals[order], np.argsort(order)[sources], reach)

    def merged(self, table: Floats, targets: Floats) -> tuple[Floats, Floats, Floats | None]:
        """Return each original with the mean target of its copies, and a weight for them."""
        if len(self.originals) == len(table):
            rows = self.originals if (np.diff(self.originals) < 0).any() else slice(None)
            return table[rows], targets[rows], None
        counts = np.bincount(self.sources)
        sums = np.zeros((len(counts), targets.shape[1]))
        np.add.at(sums, self.sources, targets)
        return table[self.originals], sums / counts[:, np.newaxis], counts / counts.mean()

    def blocks(self) -> list[tuple[slice, slice]]:
        """Return runs of originals to predict, each with the wider run to leave out for that."""
        rows = len(self.originals)
        size = min(-(-rows // _BLOCKS), self.longest)
        margin, count = min(self.reach, rows // 5, self.longest), -(-rows // size)
        taken = min(count, _MOST_BLOCKS, _MOST_TESTED // size)
        starts = size * np.linspace(0, count - 1, taken).round().astype(int)
        return [
            (slice(at, min(at + size, rows)), slice(max(at - margin, 0), at + size + margin))
            for at in starts.tolist()
        ]
