"""Rows and their labels, checked and sorted by cluster."""

from functools import cached_property
from typing import Any

import numpy as np

from pyml_array.errors import InputError, counted
from pyml_array.features import Features
from pyml_array.targets import as_labels, class_codes, distinct
from pyml_cluster._centres.assignment import costs_at
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.pairwise import require_distance_matrix
from pyml_cluster._distances.tiles import Floats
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
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def centroids(self) -> Floats:
        """Each cluster's mean."""
        if self.metric.is_precomputed:
            raise InputError(
                "with metric='precomputed' there are no centroids. Choose a separation and a "
                "diameter that need none, such as 'single' and 'complete'"
            )
        grouped = squarable(self.rows, "X")[self.order]
        firsts = grouped[self.bounds[:-1]]
        grouped -= np.repeat(firsts, self.sizes, axis=0)  # so that equal rows have an exact mean
        means: Floats = firsts + np.add.reduceat(grouped, self.bounds[:-1]) / self.sizes[:, None]
        return means

    @cached_property
    def within(self) -> float:
        """The sum of the squared distances from rows to their centroids."""
        return float(costs_at(not_tiny(self.rows), self.codes, self.centroids, False).sum())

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
