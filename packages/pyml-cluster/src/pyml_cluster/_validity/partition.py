"""Rows and their labels, checked and sorted by cluster."""

from functools import cached_property
from typing import Any

import numpy as np

from pyml_array.errors import InputError, counted
from pyml_array.features import Features
from pyml_array.jit import kernel
from pyml_array.machine.vector import load, native, store
from pyml_array.memory import read_only
from pyml_array.targets import as_labels, class_codes, distinct
from pyml_cluster._centres.assignment import costs_at
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import require_distance_matrix
from pyml_cluster._distances.tiles import LANES, Floats
from pyml_cluster._inputs import not_tiny, squarable


class Partition:
    """A clustering to be judged.

    Attributes:
        rows: The rows, or the distances between them, in the caller's order.
        codes: Each row's position in `names`.
        order: The rows' numbers, cluster by cluster.
        bounds: Where each cluster starts in `order`, and where the last ends.
    """

    def __init__(self, rows: Floats, labels: Any, metric: Metric) -> None:
        labels = as_labels(labels, len(rows), "labels")
        if labels.ndim != 1:
            raise InputError(f"labels must have shape ({len(rows)},), got {labels.shape}")
        self.rows, self.metric, self.names = rows, metric.suited_to(rows), distinct(labels)
        if not 1 < len(self.names) < len(rows):
            raise InputError(
                f"labels name {counted(len(self.names), 'cluster')} for "
                f"{counted(len(rows), 'row')}. An index needs at least 2, and fewer than rows"
            )
        self.codes = class_codes(labels, self.names, "labels").astype(np.int32)
        self.sizes = np.bincount(self.codes)
        self.bounds = np.r_[0, np.cumsum(self.sizes)]

    @classmethod
    def of(cls, X: Any, labels: Any, metric: Any = "euclidean", **parameters: Any) -> "Partition":
        """Check the arguments of an index."""
        measure = Metric.of(metric, 2, parameters)
        return cls(checked_rows(X, measure), labels, measure)

    @cached_property
    def order(self) -> Any:
        # NumPy sorts short integers by counting.
        return np.argsort(self.codes.astype(np.min_scalar_type(len(self.sizes))), kind="stable")

    @cached_property
    def centroids(self) -> Floats:
        """Each cluster's mean."""
        if self.metric.is_precomputed:
            raise InputError(
                "with metric='precomputed' there are no centroids. Choose a separation and a "
                "diameter that need none, such as 'single' and 'complete'"
            )
        rows = read_only(squarable(self.rows, "X"))
        origins, sums = np.zeros((2, len(self.sizes), rows.shape[1]))
        _sum_clusters(rows, self.codes, np.zeros(len(self.sizes), bool), origins, sums)
        return np.asarray(origins + sums / self.sizes[:, np.newaxis])

    @cached_property
    def squares(self) -> Floats:
        """Each row's squared Euclidean distance from its centroid."""
        return costs_at(self.rows, self.codes, self.centroids, False)

    @cached_property
    def within(self) -> float:
        """The sum of those."""
        not_tiny(self.rows)
        return float(self.squares.sum())

    @cached_property
    def between(self) -> float:
        """The sum over rows of the squared distance from their centroid to the overall mean."""
        offsets = self.centroids - self.centroids[0]
        offsets -= np.average(offsets, axis=0, weights=self.sizes)
        return float(np.einsum("i,ij,ij", self.sizes, offsets, offsets))


def checked_rows(X: Any, metric: Metric) -> Floats:
    """Return `X` as float64: rows, or a matrix of distances if `metric` says so."""
    rows = metric.read(Features(X))
    if metric.is_precomputed:
        require_distance_matrix(rows)
    return rows


@kernel
def _sum_clusters(rows: Floats, codes: Any, is_seen: Any, origins: Floats, sums: Floats) -> None:
    """Sum the rows less their cluster's first, so that equal rows have an exact mean."""
    kind, columns = native(sums), rows.shape[1]
    for i in range(len(rows)):
        start, is_first = codes[i] * columns, not is_seen[codes[i]]
        is_seen[codes[i]] = True
        for j in range(0, columns, LANES):
            rest = columns - j
            values = load(kind, rows, i * columns + j, rest)
            if is_first:
                store(origins, start + j, values, rest)
            gaps = values - load(kind, origins, start + j, rest)
            store(sums, start + j, load(kind, sums, start + j, rest) + gaps, rest)
