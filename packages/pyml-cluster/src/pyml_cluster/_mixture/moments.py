"""All that a Gaussian model needs to know of each cluster's rows."""

from typing import Any, NamedTuple, Self

import numpy as np

from pyml_array.jit import kernel
from pyml_array.machine.vector import load, native, store
from pyml_array.memory import read_only, require_memory
from pyml_array.slices import SLICE_WORK
from pyml_cluster._centres.assignment import Labels
from pyml_cluster._distances.tiles import LANES, Floats


class Moments(NamedTuple):
    """Each cluster's number of rows, their mean, and the summed outer products about it."""

    sizes: Floats
    means: Floats
    scatters: Floats

    @classmethod
    def of(cls, rows: Floats, labels: Labels, count: int) -> Self:
        """Measure the clusters 0 to `count` - 1. An empty one is all zeros."""
        columns = rows.shape[1]
        job = f"the covariances of {count:,} clusters in {columns:,} columns"
        require_memory(64 * count * columns**2, job, "Reduce the columns first, with PCA.")
        moments = cls(
            np.zeros(count), np.zeros((count, columns)), np.zeros((count, columns, columns))
        )
        rows, step = read_only(rows), 1 + SLICE_WORK // columns**2
        for start in range(0, len(rows), step):
            _add_rows(moments, rows[start : start + step], labels[start : start + step])
        return moments

    def take(self, clusters: Any) -> "Moments":
        return Moments(*(field[clusters] for field in self))

    def joined(self, other: "Moments") -> "Moments":
        """Return the moments of the unions, cluster by cluster. Either side may be just one."""
        sizes, gaps = self.sizes + other.sizes, other.means - self.means
        steps = gaps * (other.sizes / sizes)[:, np.newaxis]
        across = (steps * self.sizes[:, np.newaxis])[:, :, np.newaxis] * gaps[:, np.newaxis]
        return Moments(sizes, self.means + steps, self.scatters + other.scatters + across)


def compacted(labels: Any) -> tuple[Labels, int]:
    """Return labels numbered from 0 without gaps, and how many there are."""
    numbers = np.cumsum(np.bincount(labels) > 0, dtype=np.int32)
    return (numbers - np.int32(1))[labels], int(numbers[-1])


@kernel
def _add_rows(moments: Moments, rows: Floats, labels: Labels) -> None:
    """Welford's update, which does not cancel however far a cluster is from zero."""
    sizes, means, scatters = moments
    kind, columns = native(means), rows.shape[1]
    gaps = np.empty(columns)
    for i in range(len(rows)):
        label = labels[i]
        sizes[label] += 1
        share = 1 / sizes[label]
        for a in range(0, columns, LANES):
            mean = load(kind, means, label * columns + a, columns - a)
            gap = load(kind, rows, i * columns + a, columns - a) - mean
            store(gaps, a, gap, columns - a)
            store(means, label * columns + a, mean + gap * share, columns - a)
        for a in range(columns):
            line, factor = (label * columns + a) * columns, gaps[a] * (1 - share)
            for b in range(0, columns, LANES):
                held = load(kind, scatters, line + b, columns - b)
                held += load(kind, gaps, b, columns - b) * factor
                store(scatters, line + b, held, columns - b)
