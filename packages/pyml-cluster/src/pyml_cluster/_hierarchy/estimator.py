"""Hierarchical clustering as an estimator."""

from typing import Any, Self

import numpy as np

from pyml_array.errors import InputError
from pyml_array.parameters import choice, real
from pyml_array.registry import register
from pyml_cluster._bases import Clusterer
from pyml_cluster._distances.metrics import Metric
from pyml_cluster._distances.model import MetricModel
from pyml_cluster._distances.tiles import Floats
from pyml_cluster._hierarchy.cutting import cluster_count, cut_tree
from pyml_cluster._hierarchy.linkage import METHODS, linkage
from pyml_cluster._hierarchy.merges import read_linkage
from pyml_cluster._inputs import saved_integers
from pyml_cluster._neighbors.tree import Ints


@register("cluster.AgglomerativeClustering")
class AgglomerativeClustering(Clusterer, MetricModel):
    """Merge the closest clusters, until `n_clusters` are left or `distance_threshold` is reached.

    `linkage` is any method of the function `linkage`. The whole tree and its heights are always
    computed, whatever `compute_full_tree` and `compute_distances` say.

    Attributes:
        labels_: Each row's cluster, numbered in order of appearance.
        linkage_matrix_: The tree, as `linkage` returns it.

    >>> AgglomerativeClustering(2).fit_predict([[0], [9], [1]])
    array([0, 1, 0])
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_full_tree: bool | str = "auto",
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters, self.distance_threshold = n_clusters, distance_threshold
        self.metric, self.metric_params, self.linkage = metric, metric_params, linkage
        self.compute_full_tree, self.compute_distances = compute_full_tree, compute_distances

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster rows, or with `metric="precomputed"` a square matrix of their distances."""
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise InputError("exactly one of n_clusters and distance_threshold must be None")
        method, height = choice(self.linkage, "linkage", METHODS), None
        choice(self.compute_full_tree, "compute_full_tree", ("auto", True, False))
        choice(self.compute_distances, "compute_distances", (True, False))
        with self._all_or_nothing():
            self._forget()
            rows = Metric.of(self.metric, 2, self.metric_params).read(self._learn_columns(X))
            if self.distance_threshold is not None:
                threshold = real(self.distance_threshold, "distance_threshold", 0, np.inf, "[]")
                height = np.nextafter(threshold, 0)  # clusters at the threshold stay apart
            elif len(rows) > 1:
                cluster_count(self.n_clusters, len(rows))
            tree = linkage(rows, method, self.metric, metric_params=self.metric_params)
            if self.distance_threshold == 0:
                self.labels_ = np.arange(len(rows))
            else:
                self.labels_ = cut_tree(tree, self.n_clusters, height)
            self.linkage_matrix_ = tree
        return self

    @property
    def n_clusters_(self) -> int:
        """The number of clusters."""
        self._require_fitted()
        return int(self.labels_.max()) + 1

    @property
    def n_leaves_(self) -> int:
        """The number of rows."""
        self._require_fitted()
        return len(self.labels_)

    @property
    def n_connected_components_(self) -> int:
        """Always 1, since any two clusters may merge."""
        self._require_fitted()
        return 1

    @property
    def children_(self) -> Ints:
        """The two clusters of each merge. Merge i makes cluster `n_leaves_ + i`."""
        self._require_fitted()
        return self.linkage_matrix_[:, :2].astype(np.int64)

    @property
    def distances_(self) -> Floats:
        """The height of each merge."""
        self._require_fitted()
        return self.linkage_matrix_[:, 2]

    def _check_learnt(self) -> None:
        super()._check_learnt()
        rows = len(read_linkage(self.linkage_matrix_, "linkage_matrix_")[1]) + 1
        self.linkage_matrix_ = np.asarray(self.linkage_matrix_, np.float64)
        saved_integers(self.labels_, "labels_", rows, (0, rows))
